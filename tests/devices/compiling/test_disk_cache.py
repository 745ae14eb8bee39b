from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sources import SAXPY, run_python

from workbench.devices.compiling import disk_cache
from workbench.devices.compiling.headers import Headers
from workbench.devices.compiling.program import Program


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path / "cache"))
    return disk_cache.folder()


def fetch(key, made):
    return disk_cache.cached((key,), lambda: {"code": made})["code"]


def test_a_hit_writes_nothing(folder):
    assert fetch("a", b"first") == b"first"
    before = [(path, path.stat().st_mtime_ns) for path in folder.iterdir()]
    assert fetch("a", b"second") == b"first"
    assert [(path, path.stat().st_mtime_ns) for path in folder.iterdir()] == before
    assert (fetch(None, b"1"), fetch(None, b"2")) == (b"1", b"2")


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b.replace(b"first", b"worst")]
)
def test_damage_is_a_miss(folder, damage):
    fetch("a", b"first")
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert (fetch("a", b"again"), fetch("a", b"third")) == (b"again", b"again")


def test_a_cache_that_cannot_be_written_is_no_error(folder):
    folder.parent.write_text("a file is in the way")
    assert fetch("a", b"made") == b"made"


def test_the_oldest_entries_go_past_the_size_limit(folder, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_MIB", "1")
    for key in range(100):
        fetch(str(key), bytes(40_000))
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20
    assert (fetch("99", b"") != b"", fetch("0", b"")) == (True, b"")
    monkeypatch.setenv("WORKBENCH_CACHE_MIB", "1GB")
    with pytest.raises(ValueError, match="WORKBENCH_CACHE_MIB"):
        fetch("new", b"")


def test_every_input_is_in_the_key(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "outer.h").write_text('#include "inner.h"')
    (tmp_path / "sub" / "inner.h").write_text("1")
    source = '#include "sub/outer.h"'
    base = Program(source, "k.cu", "k", headers=Headers.of(source, [tmp_path]))
    changes = [
        {},
        {"source": base.source + " "},
        {"entry": "k<int>"},
        {"defines": (("T", "int"),)},
        {"options": ("--use_fast_math",)},
        {"max_registers": 32},
    ]
    digests = {replace(base, **change).digest for change in changes}
    (tmp_path / "sub" / "inner.h").write_text("2")
    assert (
        len(digests | {replace(base, headers=Headers.of(source, [tmp_path])).digest})
        == len(changes) + 1
    )
    assert replace(base, headers=Headers.of("#include HEADER")).digest is None


@pytest.mark.nvrtc
def test_another_architecture_is_a_miss():
    from workbench.devices.cuda.compiling import nvrtc

    for arch in ("sm_80", "sm_90"):
        assert f".target {arch}" in nvrtc.compile_kernel(Program(SAXPY, "k.cu", "saxpy"), arch).ptx


def test_processes_share_one_cache(device):
    code = f"""
import workbench as wb
y = wb.get_device().xp.ones(1, "f")
wb.kernel({SAXPY!r})[1](2.0, y, y, 1)
print(wb.to_numpy(y)[0])
"""
    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(lambda _: run_python(code, WORKBENCH_DEVICE=device.name), range(4))
        assert [run.stdout for run in runs] == ["3.0\n"] * 4
