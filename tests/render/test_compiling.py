from pnbody_render import compiling


def doubled(values):
    return 2 * values


def compile_and_call():
    kernel = compiling.kernel(doubled)
    assert kernel(3) == 6
    return "cached" if kernel.stats.cache_hits else "compiled"


def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "CACHE", tmp_path)
    assert [compile_and_call(), compile_and_call()] == ["compiled", "cached"]
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    assert [compile_and_call(), compile_and_call()] == ["compiled", "cached"]


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(compiling, "CACHE", tmp_path / "file/cache")
    assert [compile_and_call(), compile_and_call()] == ["compiled", "compiled"]
