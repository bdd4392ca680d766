"""The compile cache, on a copy of `runtime/` with tiny kernels beside it."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import ginigrove
from ginigrove.runtime.jit import cache, versions
from ginigrove.runtime.jit.targets import HOST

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
VERSION = versions.Version("module", "name", 0, "digest")
LIBRARY = f"cache/*/name-*{HOST.library_suffix}"
pytestmark = pytest.mark.skipif(not find_spec("numba"), reason="compiling needs Numba")
needs_owners = pytest.mark.skipif(sys.platform == "win32", reason="files show no owner or mode")


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "ginigrove"
    runtime = Path(ginigrove.__file__).with_name("runtime")
    shutil.copytree(
        runtime,
        package / "runtime",
        ignore=shutil.ignore_patterns("built"),
        copy_function=shutil.copy,
    )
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
    return sorted(
        file.name.split("-")[0]
        for file in package.parent.glob(f"ginigrove-*/*{HOST.library_suffix}")
    )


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
        versions._read_source.cache_clear()
        return versions.sources_digest(tmp_path / "kernel.py")

    monkeypatch.setattr(versions, "_PACKAGE", tmp_path)
    for name, source in {"a/b": "", "c/__init__": "import ginigrove.a.b", "kernel": line}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.py").write_text(source)
    assert digest("name = 1") == digest("name = 1") != digest("name = 2")
    versions._read_source.cache_clear()


@pytest.mark.parametrize("tool", ["numba", "llvmlite"])
def test_another_version_of_the_compiler_gives_another_file(tool, tmp_path, monkeypatch):
    def file_name(release):
        (tmp_path / tool / "_version.py").write_text(f"version = {release}")
        versions._compiler_version.cache_clear()
        return VERSION.file_name("generic", HOST)

    (tmp_path / tool).mkdir()
    (tmp_path / tool / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, tool, raising=False)
    names = [file_name(1), file_name(1), file_name(2)]
    versions._compiler_version.cache_clear()
    assert names[0] == names[1] != names[2]


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """What a new process would load, where each compilation gives the next number."""

    def compile_versions(missing, levels, keep):
        keep(missing[0].file_name(levels[0], HOST), b"%d" % next(numbers))

    def fetch():
        cache._folder_for_this_run.cache_clear()
        return int(cache.cached_library(VERSION, "generic").read_bytes())

    numbers = iter(range(11, 19))
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(cache, "all_versions", list)
    monkeypatch.setattr(cache, "compile_versions", compile_versions)
    monkeypatch.setattr(cache, "link", lambda objects, target: objects[0])
    monkeypatch.setattr(cache.tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    yield fetch
    cache._folder_for_this_run.cache_clear()


def test_a_damaged_file_is_compiled_again(fetch, tmp_path):
    assert [fetch(), fetch()] == [11, 11]
    (file,) = tmp_path.glob(LIBRARY)
    file.write_bytes(file.read_bytes()[:-1])
    assert [fetch(), fetch()] == [12, 12]


@needs_owners
@pytest.mark.parametrize("place", ["cache/*", LIBRARY])
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_code_that_others_can_write_is_not_loaded(fetch, tmp_path, place, mode):
    assert fetch() == 11
    next(tmp_path.glob(place)).chmod(mode)
    assert [fetch(), fetch()] == [12, 12]


@needs_owners
def test_folders_of_another_user_are_not_used(fetch, tmp_path):
    for parent in ("cache", "temporary"):
        # Only root can give a folder away, but a link is refused by the same check.
        (tmp_path / parent / "theirs").mkdir(parents=True)
        (tmp_path / parent / f"ginigrove-{os.geteuid()}").symlink_to("theirs")
    assert [fetch(), fetch()] == [11, 12]
    assert not list(tmp_path.glob("*/theirs/*"))


@needs_owners
def test_a_file_of_another_user_is_not_sound(fetch, tmp_path, monkeypatch):
    fetch()
    (file,) = tmp_path.glob(LIBRARY)
    assert cache._is_sound(file)
    monkeypatch.setattr(cache, "_user", lambda: os.geteuid() + 1)
    assert not cache._is_sound(file)


def test_without_a_cache_folder_the_temporary_one_serves(fetch, tmp_path):
    (tmp_path / "cache").touch()
    assert [fetch(), fetch()] == [11, 11]


def test_the_kernels_of_a_wheel_are_not_compiled_again(fetch, monkeypatch):
    monkeypatch.setattr(cache, "all_versions", lambda: [VERSION._replace(name="built", digest="")])
    assert fetch() == 11


def test_without_numba_the_remedy_is_named(fetch, monkeypatch):
    monkeypatch.setattr(cache.importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ginigrove.InputError, match=r"needs numba.*pip install --editable"):
        fetch()
