"""Compiles the kernels that the user's cache lacks, for a clone's first run or for a wheel.

Each file is named by a hash of all that its code depends on, so stale code is never found.
"""

import atexit
import contextlib
import functools
import importlib.util
import logging
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.jit.linker import link, needs_zig
from ginigrove.runtime.jit.targets import HOST, Target
from ginigrove.runtime.jit.versions import CHECKS_BOUNDS, Version, all_versions

_COMPILERS = 2  # the two versions of the kernel that grows a tree are most of the work
_complaints: dict[str, str] = {}  # why a kernel did not compile, by the name of its file
_thread_locks: dict[int, threading.Lock] = {}  # by process, as a fork may copy one that is held


def cached_library(version: Version, level: str) -> Path:
    """The path of a shared library that holds this version of a kernel.

    If there is none, every kernel that lacks one is compiled, so that the user waits once.
    """
    folder = _cache_folder()

    def path(item: Version) -> Path:
        return folder / (item.file_name(level, HOST) + HOST.library_suffix)

    def keep(name: str, code: bytes | str) -> None:
        if isinstance(code, str):
            _complaints[name] = code
        else:
            _store(folder / (name + HOST.library_suffix), link([code], HOST))

    if _is_sound(path(version)):
        return path(version)
    # A version without a hash came with the wheel.
    paths = {item: path(item) for item in [*all_versions(), version] if item.digest}
    with _one_at_a_time(folder):
        untried = [item for item in paths if paths[item].stem not in _complaints]
        if missing := [item for item in untried if not _is_sound(paths[item])]:
            _check_tools()
            _announce_compilation()
            compile_versions(missing, [level], keep)
        if _is_sound(path(version)):
            return path(version)
    edited = "its source changed after the import. Start Python again."
    complaint = _complaints.get(path(version).stem, edited)
    raise RuntimeError(f"Cannot compile {version.module}.{version.name}: {complaint}")


def wheel_objects(targets: Sequence[Target]) -> dict[Target, list[bytes]]:
    """For each target, the object files of every kernel at each level that its wheel holds."""
    folder, versions = _cache_folder(), all_versions()

    def paths(version: Version, target: Target) -> list[Path]:
        return [folder / f"{version.file_name(level, target)}.o" for level in target.wheel_levels]

    def is_compiled(version: Version) -> bool:
        return all(_is_sound(path) for target in targets for path in paths(version, target))

    def keep(name: str, code: bytes | str) -> None:
        if isinstance(code, str):
            raise RuntimeError(f"Cannot compile {name}: {code}")
        _store(folder / f"{name}.o", code)

    compile_versions([item for item in versions if not is_compiled(item)], None, keep, targets)
    return {
        target: [path.read_bytes() for version in versions for path in paths(version, target)]
        for target in targets
    }


def compile_versions(
    versions: Sequence[Version],
    levels: Sequence[str] | None,
    keep: Callable[[str, bytes | str], None],
    targets: Sequence[Target] = (HOST,),
) -> None:
    """Call `keep` with each object file's name, and its content or else the compiler's complaint.

    If `levels` is None, each target gets the levels that its wheel holds. Numba runs in processes
    of its own, where the user's Numba settings and ours cannot meet.
    """
    wanted = [(level, target) for target in targets for level in levels or target.wheel_levels]
    command = [sys.executable, "-Pm", "ginigrove.runtime.jit.compiler"]
    variables = {name: text for name, text in os.environ.items() if not name.startswith("NUMBA_")}
    variables["NUMBA_BOUNDSCHECK"] = str(int(CHECKS_BOUNDS))
    variables["PYTHONPATH"] = os.pathsep.join(map(str, [*sys.path, Path(__file__).parents[3]]))
    waiting = list(reversed(versions))

    def take_turns() -> Iterator[Version]:
        with contextlib.suppress(IndexError):
            while True:
                yield waiting.pop()

    def feed_compiler(_: int) -> None:
        compiler: Any = Popen(command, stdin=PIPE, stdout=PIPE, env=variables)
        with compiler:
            try:
                for version in take_turns():
                    pickle.dump((version, wanted), compiler.stdin)
                    compiler.stdin.flush()
                    if not compiler.stdout.peek():
                        raise RuntimeError(f"The compiler ended with status {compiler.wait()}")
                    for name, code in pickle.load(compiler.stdout):
                        keep(name, code)
            finally:
                waiting.clear()  # after a failure, the other compiler stops too
                compiler.kill()  # closing its input is not enough, if we have forked meanwhile

    with ThreadPoolExecutor(_COMPILERS) as pool:
        try:
            list(pool.map(feed_compiler, range(min(_COMPILERS, len(versions)))))
        finally:
            waiting.clear()  # so that Ctrl-C waits only for the kernels in hand


def _check_tools() -> None:
    tools = ["numba", "ziglang"] if needs_zig(HOST) else ["numba"]
    if missing := [tool for tool in tools if not importlib.util.find_spec(tool)]:
        raise InputError(
            f"This copy of ginigrove compiles its kernels on first use, which needs "
            f"{' and '.join(missing)}. In the clone, run `python -m pip install --editable .`"
        )


def _is_sound(path: Path) -> bool:
    """Whether a file is there, whole, and safe from other users. A cut library would crash."""
    try:
        is_whole = _checksum_path(path).read_bytes() == _checksum(path.read_bytes())
        return is_whole and _is_private(path.lstat())
    except OSError:
        return False


def _store(path: Path, code: bytes) -> None:
    if _is_sound(path):  # it may be in use, and then Windows cannot replace it
        return
    for place, content in [(path, code), (_checksum_path(path), _checksum(code))]:
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(place)


def _checksum(code: bytes) -> bytes:
    return b"%08x" % zlib.crc32(code)


def _checksum_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc")


def _cache_folder() -> Path:
    """A folder that only this user can write to: in the user's cache, or else a temporary one."""
    cache = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    for parent in (Path(cache).expanduser, tempfile.gettempdir):
        with contextlib.suppress(OSError, RuntimeError):
            folder = Path(parent(), f"ginigrove-{_user()}").absolute()
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if _is_private(folder.lstat()) and os.access(folder, os.W_OK) and _may_run(folder):
                return folder
    return _folder_for_this_run()


@functools.cache
def _folder_for_this_run() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="ginigrove."))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _user() -> int:
    if sys.platform == "win32":
        return 0
    return os.geteuid()


def _is_private(status: os.stat_result) -> bool:
    """Whether no other user can write to a file or folder.

    Windows shows neither owner nor mode here, and gives each user both folders of their own.
    """
    return sys.platform == "win32" or (status.st_uid == _user() and not status.st_mode & 0o022)


def _may_run(folder: Path) -> bool:
    """Whether libraries load from this folder. They do not on a disk mounted with `noexec`."""
    return sys.platform != "linux" or not os.statvfs(folder).f_flag & os.ST_NOEXEC


@contextlib.contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    """Wait for any thread or process that is compiling. Without a lock, work is only repeated."""
    with _thread_locks.setdefault(os.getpid(), threading.Lock()), contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            _lock(held.enter_context((folder / "lock").open("a")).fileno())
        yield


def _lock(descriptor: int) -> None:
    """Wait for the lock on a file. Closing the file releases it."""
    if sys.platform == "win32":
        import msvcrt

        while True:
            with contextlib.suppress(PermissionError):
                return msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            time.sleep(0.1)
    else:
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_EX)


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("ginigrove").warning(
        "ginigrove is compiling for this processor, which takes about half a minute. "
        "Later runs reuse the result."
    )
