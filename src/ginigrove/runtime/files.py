"""Writing that never leaves half a file and never replaces an input."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import printable

PathLike = str | os.PathLike[str]
_TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".gz")
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


def user_path(name: PathLike) -> Path:
    """With `~` expanded. `Path.expanduser` would raise on a name such as ~$book.xlsx."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def input_paths(*sources: Any) -> tuple[Path, ...]:
    """The absolute paths of those `sources` that name a file, and are not frames or arrays."""
    files = [source for source in sources if isinstance(source, str | os.PathLike)]
    return tuple(user_path(file).absolute() for file in files)


def output_path(output: PathLike, inputs: Collection[PathLike] = ()) -> Path:
    """`output` as a path. Raises `InputError` if it cannot be written, or is one of `inputs`."""
    path = user_path(output)
    try:
        if not (folder := path.parent).is_dir():
            raise InputError(f"The folder {folder} does not exist. Create it, or name another.")
        with suppress(FileNotFoundError):
            path.stat()  # `exists` would hide a looping link
        sources = [source for source in map(Path, inputs) if source.exists()]
        if path.exists() and (fault := _why_not_replace(path, sources)):
            raise InputError(f"The output {path} is {fault}. Name another file.")
        # Only trying tells for sure: permissions say nothing of a read-only disk.
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error, "Name another file.") from error
    return path


def _why_not_replace(path: Path, inputs: list[Path]) -> str | None:
    if not path.is_file():
        return "a folder" if path.is_dir() else "not an ordinary file"
    if any(map(path.samefile, inputs)):
        return "also an input"
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    if is_table and any(source.resolve() in path.resolve().parents for source in inputs):
        return "a table in the input folder"
    return None


def report_path(output: PathLike, inputs: Collection[PathLike]) -> Path:
    if not os.fspath(output).lower().endswith((".html", ".htm")):
        raise InputError(
            f"The report is a web page, and cannot be called {os.fspath(output)!r}. "
            "Give a name that ends in .html."
        )
    return output_path(output, inputs)


@contextmanager
def atomic_output(output: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which becomes `output` only if the block succeeds."""
    path = output_path(output).resolve()
    draft = path.with_name(f".ginigrove-{os.urandom(8).hex()}.tmp")
    with cleanup_on_termination():
        try:
            draft.touch(0o600 if path.exists() else 0o666, exist_ok=False)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # there is no old file, or the disk keeps no permissions
                _copy_access(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    """Give `new` the permissions, group and owner of `old`, as far as this user may."""
    wanted, found = old.stat(), new.stat()
    # Until the group is the same, its members get no more than everyone does.
    new.chmod(wanted.st_mode & (0o707 | (wanted.st_mode & 0o007) << 3))
    if found.st_gid != wanted.st_gid:
        os.chown(new, -1, wanted.st_gid)
    shutil.copystat(old, new)  # unlike `copymode`, it copies an access control list
    os.utime(new)
    if found.st_uid != wanted.st_uid:
        os.chown(new, wanted.st_uid, -1)


@contextmanager
def cleanup_on_termination() -> Iterator[None]:
    """Let the block's `finally` clauses run before SIGTERM or SIGHUP ends the process.

    A signal that the program handles or ignores is left alone. Only the main thread can do this.
    """
    received: list[int] = []

    def unwind(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second must not cut the cleaning short
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _STOP_SIGNALS if is_main and signal.getsignal(each) is signal.SIG_DFL]
    try:
        for each in taken:
            signal.signal(each, unwind)
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def write_files(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced until all of them have been written."""
    try:
        with ExitStack() as drafts:
            for path, content in contents.items():
                drafts.enter_context(atomic_output(path)).write_bytes(content)
    except OSError as error:
        raise _unwritable(path, error, "Free some space, or name another file.") from error


def _unwritable(path: Path, error: OSError, remedy: str) -> InputError:
    return InputError(f"Cannot write {printable(str(path))}: {error.strerror or error}. {remedy}")
