"""Where a kernel's machine code comes from: the wheel, the user's cache, or the compiler.

Each file is named by a hash of all that its code depends on, so stale code is never found.
"""

import contextlib
import functools
import hashlib
import importlib
import logging
import os
import pickle
import re
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, NamedTuple

from ginigrove.runtime.jit.loader import PLATFORM, cpu_level

CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
BUILT = Path(__file__).with_name("built")

_PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(?:from|import) ginigrove([\w.]*)(?: import (\([^)]*|.*))?", re.M)
_COMPILERS = 2  # the two versions of the kernel that grows a tree are most of the work
_compiled: dict[str, bytes | str] = {}  # by file name: the code, or why it did not compile
_thread_locks: dict[int, threading.Lock] = {}  # by process, as a fork may copy one that is held


class Version(NamedTuple):
    """One kernel with one signature."""

    module: str
    name: str
    number: int
    digest: str  # of its sources

    def file_name(self, level: str) -> str:
        key = hashlib.sha256(repr((*self, level, PLATFORM, CHECKS_BOUNDS)).encode()).hexdigest()
        return f"{self.name.strip('_')}-{level}-{key[:32]}"


def sources_digest(file: str) -> str:
    """A hash of a module, of the compiler, and of all that they import from ginigrove."""
    hashes, waiting = {}, [Path(file), Path(__file__).with_name("compiler.py")]
    while waiting:
        if (path := waiting.pop()) not in hashes:
            hashes[path], imported = _read_source(path, path.stat().st_mtime_ns)
            waiting += imported
    return hashlib.sha256(b"".join(hashes.values())).hexdigest()


@functools.cache
def _read_source(path: Path, _modified: int) -> tuple[bytes, list[Path]]:
    """Its hash, and the files that it imports. Parsing it would slow every start."""
    source, files = path.read_text(encoding="utf-8"), []
    for home, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*home.split("."))
        files.append(place.with_suffix(".py"))
        if place.is_dir():
            for name in ["__init__", *re.findall(r"\w+", names)]:
                files += [place / f"{name}.py", place / name / "__init__.py"]
    return hashlib.sha256(source.encode()).digest(), [file for file in files if file.is_file()]


def machine_code(version: Version) -> bytes:
    """Its object file for this processor. If there is none, every kernel that lacks one is
    compiled, so that the user waits once."""
    if not (code := _find(version, None) or _find(version, folder := _cache_folder())):
        versions = dict.fromkeys([*all_versions(), version])
        with _one_at_a_time(folder):
            if missing := [item for item in versions if not _find(item, folder)]:
                _announce_compilation()
                compile_versions(missing, [cpu_level()], functools.partial(_keep, folder))
        code = _find(version, folder) or "its source changed after the import. Start Python again."
    if isinstance(code, str):
        raise RuntimeError(f"Cannot compile {version.module}.{version.name}: {code}")
    return zlib.decompress(code)


def all_versions() -> list[Version]:
    """Those of every kernel in the package. Modules that import most, which take longest, lead."""
    sources = {}
    for path in sorted(_PACKAGE.rglob("*.py")):
        parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
        if all(map(str.isidentifier, parts)):  # editors leave copies under other names
            sources[".".join(parts)] = path.read_text(encoding="utf-8")
    return [
        version
        for module in sorted(sources, key=lambda module: -len(_IMPORT.findall(sources[module])))
        for name in re.findall(r"^@kernel\ndef (\w+)", sources[module], re.M)
        for version in getattr(importlib.import_module(module), name).versions
    ]


def compile_versions(
    versions: Sequence[Version], levels: Sequence[str], keep: Callable[[str, bytes | str], None]
) -> None:
    """Call `keep` with each file's name, and with its content or else the compiler's complaint.

    Numba runs in processes of its own, where the user's Numba settings and ours cannot meet.
    """
    command = [sys.executable, "-Pm", "ginigrove.runtime.jit.compiler", *levels]
    variables = {name: text for name, text in os.environ.items() if not name.startswith("NUMBA_")}
    variables["NUMBA_BOUNDSCHECK"] = str(int(CHECKS_BOUNDS))
    variables["PYTHONPATH"] = os.pathsep.join(map(str, [*sys.path, _PACKAGE.parent]))
    turns = iter(waiting := list(versions))

    def feed_compiler(_: int) -> None:
        compiler: Any = Popen(command, stdin=PIPE, stdout=PIPE, env=variables)
        with compiler:
            for version in turns:
                pickle.dump(version, compiler.stdin)
                compiler.stdin.flush()
                if not compiler.stdout.peek():
                    raise RuntimeError(f"The compiler ended with status {compiler.wait()}")
                for name, code in pickle.load(compiler.stdout):
                    keep(name, code)
            compiler.kill()  # closing its input is not enough, if we have forked meanwhile

    with ThreadPoolExecutor(_COMPILERS) as pool:
        try:
            list(pool.map(feed_compiler, range(min(_COMPILERS, len(versions)))))
        finally:
            waiting.clear()  # so that Ctrl-C waits only for the kernels in hand


def _find(version: Version, folder: Path | None) -> bytes | str | None:
    name = version.file_name(cpu_level())
    for place in filter(None, [BUILT, folder]):
        with contextlib.suppress(OSError, zlib.error), (place / name).open("rb") as file:
            if place is BUILT or _is_private(os.fstat(file.fileno())):
                zlib.decompress(code := file.read())  # a damaged file fails its checksum
                return code
    return _compiled.get(name)


def _keep(folder: Path | None, name: str, code: bytes | str) -> None:
    _compiled[name] = code
    if folder and isinstance(code, bytes):
        with contextlib.suppress(OSError):
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(code)
            Path(draft.name).replace(folder / name)


def _cache_folder() -> Path | None:
    """A folder that only this user can write to: in the user's cache, or else a temporary one."""
    cache = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    for parent in (Path(cache).expanduser, tempfile.gettempdir):
        with contextlib.suppress(OSError, RuntimeError):
            folder = Path(parent(), f"ginigrove-{_user()}")
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if _is_private(folder.lstat()) and os.access(folder, os.W_OK):
                return folder
    return None


def _user() -> int:
    return 0 if sys.platform == "win32" else os.geteuid()


def _is_private(status: os.stat_result) -> bool:
    """Windows shows neither owner nor mode here, and gives each user both folders of their own."""
    return sys.platform == "win32" or (status.st_uid == _user() and not status.st_mode & 0o022)


@contextlib.contextmanager
def _one_at_a_time(folder: Path | None) -> Iterator[None]:
    """Wait for any thread or process that is compiling. Without a lock, work is only repeated."""
    with _thread_locks.setdefault(os.getpid(), threading.Lock()), contextlib.ExitStack() as held:
        if folder and sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                fcntl.lockf(held.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX)
        yield


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("ginigrove").warning(
        "ginigrove is compiling for this processor, which takes about half a minute. "
        "Later runs reuse the result."
    )
