"""docs/running.md says what the code declares."""

import pytest
from ranks import TESTS
from runs import run, table

from pnbody.config.run_file import InputFile
from pnbody.config.settings import Settings, option_name
from pnbody.core.keys import keys_of

PAGE = "".join((TESTS.parent / f"docs/{name}.md").read_text("utf-8") for name in ("running", "run-files"))


def rows(declaration, spelling):
    return [f"| `{spelling(name, key).strip()}` | {key.help} |" for name, key in keys_of(declaration).items()]


@pytest.mark.parametrize(
    "expected",
    [
        rows(Settings, lambda name, key: f"{option_name(name)} {key.placeholder}"),
        rows(InputFile, lambda name, _: name),
    ],
)
def test_the_tables_match_the_declarations(expected):
    body = "\n".join(["|---|---|", *expected, "\n"])
    assert body in PAGE, f"The table should read:\n{body}"


def test_every_column_is_explained(tmp_path):
    run("plummer", tmp_path / "out", "--bodies 100 --steps 1")
    for name in ("diagnostics.csv", "timings.csv"):
        columns = table(tmp_path / "out" / name).dtype.names
        assert [column for column in columns if f"`{column.removesuffix('_seconds')}`" not in PAGE] == []
