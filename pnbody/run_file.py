"""Run files: settings, and either an input file or the components to make. Written ones read back equal."""

import os
import shlex
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from pnbody.errors import InputError
from pnbody.keys import key, keys_of, read_table, respell, suggestion, text
from pnbody.models import Component
from pnbody.scenarios import SCENARIOS
from pnbody.settings import NOT_RECORDED, Settings


@dataclass(frozen=True)
class InputFile:
    input: str | None = key(
        text, "PATH", "A file of bodies. A relative path starts at the run file's folder."
    )
    checksum: str | None = key(
        text, "sha256:HEX", "If given, an input file with another checksum is refused."
    )


@dataclass(frozen=True)
class RunFile:
    source: Path  # what the user named: a run file, or a file of bodies
    settings: Settings = field(default_factory=Settings)
    input: Path | None = None
    checksum: str | None = None
    components: tuple[Component, ...] = ()

    def parts(self) -> dict[str, tuple]:
        """The run file's arrays of tables."""
        return {"component": self.components}

    def as_table(self) -> dict[str, Any]:
        """What `from_table` reads."""
        table = {"input": self.input and str(self.input.resolve()), "checksum": self.checksum}
        settings = {name: value for name, value in asdict(self.settings).items() if name not in NOT_RECORDED}
        if isinstance(self.settings.softening, dict):
            settings["softening"] = ",".join(f"{kind}={eps}" for kind, eps in self.settings.softening.items())
        parts = {name: [_given(asdict(each)) for each in part] for name, part in self.parts().items() if part}
        return _given(table | settings) | parts

    def as_toml(self) -> str:
        table = self.as_table()
        parts = [(name, each) for name in self.parts() for each in table.pop(name, [])]
        return "\n".join(
            [tomli_w.dumps(table), *(f"[[{name}]]\n{tomli_w.dumps(each)}" for name, each in parts)]
        )


def _given(table: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if value is not None}


def find(source: str) -> RunFile:
    """The run that a scenario's name, a run file's path or the path of a file of bodies stands for."""
    path = SCENARIOS.get(source, Path(source))
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on some bad names)
        raise InputError(f"{source}: no such file, and no such scenario. {suggestion(source, SCENARIOS)}")
    if path.is_dir():
        raise InputError(
            f"{source}: this is a folder. Name a run file or a file of bodies in it, "
            f"or go on with its run: pnbody run --resume --out {shlex.quote(source)}"
        )
    run = read(path) if path.suffix.lower() == ".toml" else RunFile(path, input=path)
    if run.input:
        _check_recordable(run.input)
    return run


def _check_recordable(path: Path) -> None:
    try:
        os.path.realpath(path).encode()
    except UnicodeEncodeError:
        raise InputError(
            f"{path}: its full path is not UTF-8, so run.toml cannot record it. Rename or move the file."
        ) from None


def read(path: Path) -> RunFile:
    return from_table(_toml(path), path)


def from_table(table: dict[str, Any], path: Path) -> RunFile:
    place = str(path)
    table = respell(table, [*keys_of(Settings), *keys_of(InputFile), "component"], place)
    components = _components(table.pop("component", []), place)
    about_input = {name: table.pop(name) for name in keys_of(InputFile) if name in table}
    file = InputFile(**read_table(InputFile, about_input, place))
    if bool(file.input) == bool(components):
        raise InputError(
            f'{place}: give the bodies either as input = "FILE" or as [[component]] tables. '
            "`pnbody scenarios plummer` prints an example."
        )
    if file.checksum and not file.input:
        raise InputError(f"{place}: there is a checksum but no input. Remove it.")
    input_path = path.parent / os.path.expanduser(file.input) if file.input else None  # noqa: PTH111
    return RunFile(path, Settings().updated(table, place), input_path, file.checksum, components)


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from error


def _components(tables: Any, place: str) -> tuple[Component, ...]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{place}: start each component with the line [[component]], in double brackets.")
    components = []
    for number, table in enumerate(tables, 1):
        where = f"{place}, component {number}"
        # TOML puts a line that is added at the end of a file into the last table.
        if strays := [name for name in table if name in keys_of(Settings)]:
            raise InputError(
                f'{where}: "{strays[0]}" is a key of the run. Move it above the first [[component]].'
            )
        components.append(Component(**read_table(Component, table, where)))
    return tuple(components)
