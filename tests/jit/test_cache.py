"""The compile cache, on a copy of `runtime/` with tiny kernels beside it."""

import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import ginigrove
from ginigrove.runtime.jit import cache

ANSWER = """
from ginigrove.runtime.jit.compile import kernel
from ginigrove.second.step import step

@kernel
def answer(number: int) -> int:
    return step(number)
"""
STEP = """
from ginigrove.runtime.jit.compile import inline
from ginigrove.third import constants

@inline
def step(number):
    return number + constants.STEP
"""
OTHER = """
from ginigrove.runtime.jit.compile import kernel

@kernel
def other(number: int) -> int:
    return -number
"""
ASK = """
import sys
from concurrent.futures import ThreadPoolExecutor
from ginigrove.first.entry import answer
print(*set(ThreadPoolExecutor(4).map(answer, [10] * 4)))
assert "numba" not in sys.modules
"""
needs_owners = pytest.mark.skipif(sys.platform == "win32", reason="files show no owner or mode")


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "ginigrove"
    runtime = Path(ginigrove.__file__).with_name("runtime")
    shutil.copytree(runtime, package / "runtime", ignore=shutil.ignore_patterns("built"))
    sources = {"first/entry": ANSWER, "second/step": STEP, "third/constants": "STEP = 1"}
    for name, source in (sources | {"__init__": ""}).items():
        (package / name).parent.mkdir(exist_ok=True)
        (package / f"{name}.py").write_text(source)
    return package


def start(package, script=ASK):
    """With no home folder, so that the cache is the temporary one."""
    names = set(os.environ) - {"NUMBA_CACHE_DIR", "XDG_CACHE_HOME"}
    variables = {name: os.environ[name] for name in names}
    variables |= dict.fromkeys(["HOME", "USERPROFILE"], str(package / "__init__.py"))
    variables |= {"TMPDIR": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.Popen(
        [sys.executable, "-c", script], cwd=package.parent, env=variables, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
    )  # fmt: skip


def finish(process):
    """The answer, and how often it said that it was compiling."""
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return int(output), errors.count("is compiling")


def cached(package):
    return sorted(file.name.split("-")[0] for file in package.parent.glob("ginigrove-*/*-*"))


@needs_owners
def test_of_eight_processes_one_compiles_and_an_edit_recompiles_only_what_reaches_it(package):
    (package / "third/other.py").write_text(OTHER)
    assert sorted(map(finish, [start(package) for _ in range(8)])) == [(11, 0)] * 7 + [(11, 1)]
    assert cached(package) == ["answer", "other"]
    (package / "third/unrelated.py").write_text("STEP = 5")
    assert finish(start(package)) == (11, 0)
    (package / "third/constants.py").write_text("STEP = 2")
    assert finish(start(package)) == (12, 1)
    assert cached(package) == ["answer", "answer", "other"]


def test_an_edit_after_the_import_is_not_filed_under_the_old_source(package):
    edit = "open('ginigrove/third/constants.py', 'w').write('STEP = 3')"
    _, errors = start(package, ASK.replace("print(", f"{edit}; print(")).communicate()
    assert "Start Python again" in errors
    assert finish(start(package)) == (13, 0)


def test_checked_kernels_raise_at_the_first_stray_item(package, monkeypatch):
    (package / "first/entry.py").write_text("""
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.lanes import lane_sum, load
from ginigrove.runtime.jit.pointers import Int64s, pointers

@kernel
def answer(numbers: Int64s, start: int) -> int:
    return lane_sum(load(pointers(numbers), start))
""")
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    script = "import numpy; from ginigrove.first.entry import answer\n"
    script += "for start in (1, 2): print(answer(numpy.arange(9), start))"
    output, errors = start(package, script).communicate()
    assert (output, errors.splitlines()[-1]) == ("36\n", "IndexError: in the kernel answer")


@pytest.mark.parametrize(
    "line",
    [
        "from ginigrove.a.b import name",
        "from ginigrove.a import b as name",
        "from ginigrove.a import (\n    other,\n    b,\n)",
        "import ginigrove.a.b",
        "def late():\n    from ginigrove.a.b import name",
        "from ginigrove.c import name",
    ],
)
def test_every_form_of_import_is_followed(line, tmp_path, monkeypatch):
    def digest(source):
        (tmp_path / "a/b.py").write_text(source)
        cache._read_source.cache_clear()
        return cache.sources_digest(tmp_path / "kernel.py")

    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    for name, source in {"a/b": "", "c/__init__": "import ginigrove.a.b", "kernel": line}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.py").write_text(source)
    assert digest("name = 1") == digest("name = 1") != digest("name = 2")
    cache._read_source.cache_clear()


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """What a new process would load, where each compilation gives the next number."""

    def compile_versions(versions, levels, keep):
        keep(versions[0].file_name(levels[0]), zlib.compress(b"%d" % next(numbers)))

    def fetch():
        monkeypatch.setattr(cache, "_compiled", {})
        return int(cache.machine_code(cache.Version("module", "name", 0, "digest")))

    numbers = iter(range(1, 9))
    monkeypatch.setattr(cache, "all_versions", list)
    monkeypatch.setattr(cache, "compile_versions", compile_versions)
    monkeypatch.setattr(cache.tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return fetch


def test_a_damaged_file_is_compiled_again(fetch, tmp_path):
    assert [fetch(), fetch()] == [1, 1]
    (file,) = tmp_path.glob("cache/*/name-*")
    file.write_bytes(file.read_bytes()[:-1])
    assert [fetch(), fetch()] == [2, 2]


@needs_owners
@pytest.mark.parametrize("place", ["cache/*", "cache/*/name-*"])
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_code_that_others_can_write_is_not_loaded(fetch, tmp_path, place, mode):
    assert fetch() == 1
    next(tmp_path.glob(place)).chmod(mode)
    assert [fetch(), fetch()] == [2, 2]


@needs_owners
def test_a_folder_of_another_user_is_not_used(fetch, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda user=os.getuid() + 1: user)  # noqa: B008
    assert [fetch(), fetch()] == [1, 2]
    assert not list(tmp_path.glob("*/*/*"))


def test_with_nowhere_to_write_the_code_stays_in_memory(fetch, tmp_path):
    for name in ("cache", "temporary"):
        (tmp_path / name).touch()
    assert [fetch(), fetch()] == [1, 2]
