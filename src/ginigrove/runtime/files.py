"""Writing that never leaves half a file, and never replaces an input or another kind of file."""

import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import printable

PathLike = str | os.PathLike[str]
_TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".gz", ".jsonl", ".ndjson")
FileKind = Literal[
    "a model", "a report", "an ONNX file", "an SQL file", "a table", "another kind of file"
]
# How each kind of file begins, and then its usual name, for a file that begins in no such way.
_OPENINGS: dict[FileKind, bytes] = {
    "a model": rb'(?s).{8}\{"__metadata__":\{"ginigrove":',
    "a report": rb"(?i)\s*<(!doctype )?html",
    "an ONNX file": rb"\x08[\x01-\x1f][\x12\x3a]",
    "an SQL file": rb"-- A ginigrove model\.",
    "a table": rb"PAR1|\x1f\x8b|[^<\0\n]*[,;\t][^\0\n]*\n",
}
_SUFFIXES: dict[FileKind, tuple[str, ...]] = {
    "a model": (".grove",),
    "a report": (".html", ".htm"),
    "an ONNX file": (".onnx",),
    "an SQL file": (".sql",),
    "a table": _TABLE_SUFFIXES,
}
_OPENING_BYTES = 4096
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


def user_path(name: PathLike) -> Path:
    """Return the path with `~` expanded. `Path.expanduser` raises on a name like ~$book.xlsx."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def input_paths(*sources: Any) -> tuple[Path, ...]:
    """Return the absolute path of each source that names a file, and skip frames and arrays."""
    files = [source for source in sources if isinstance(source, str | os.PathLike)]
    return tuple(user_path(file).absolute() for file in files)


def output_path(
    output: PathLike, inputs: Collection[PathLike] = (), kind: FileKind | None = None
) -> Path:
    """Return `output` as a path. Raise `InputError` if it cannot be written, or is an input.

    Give the `kind` that will be written, to refuse a file of another kind before any slow work.
    """
    path = user_path(output)
    try:
        if not (folder := path.parent).is_dir():
            raise InputError(f"The folder {folder} does not exist. Create it, or name another.")
        with suppress(FileNotFoundError):
            path.stat()  # `exists` would hide a looping link
        sources = [source for source in map(Path, inputs) if source.exists()]
        if path.exists() and (fault := _why_not_replace(path, sources)):
            raise InputError(f"The output {path} is {fault}. Name another file.")
        if kind is not None:
            _check_same_kind(path, kind)
        if sys.platform == "win32" and path.exists():
            _check_not_held(path)
        # Only trying tells for sure: permissions say nothing of a read-only disk.
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error, "Name another file.") from error
    return path


def _check_not_held(path: Path) -> None:
    """Refuse, before any long work, a file that Windows would not let us replace."""
    try:
        path.open("r+b").close()
    except PermissionError as error:
        raise _unwritable(path, error, write_remedy(error)) from error


def write_remedy(error: OSError) -> str:
    """What to tell a user whose output could not be written."""
    if isinstance(error, PermissionError):
        return "If it is open in another program, such as Excel, close it. Or name another file."
    return "Free some space, or name another file."


def _why_not_replace(path: Path, inputs: list[Path]) -> str | None:
    if not path.is_file():
        return "a folder" if path.is_dir() else "not an ordinary file"
    if any(map(path.samefile, inputs)):
        return "also an input"
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    if is_table and any(source.resolve() in path.resolve().parents for source in inputs):
        return "a table in the input folder"
    return None


def _check_same_kind(path: Path, kind: FileKind) -> None:
    if path.exists() and path.stat().st_size and (found := _kind_of(path, path.name)) != kind:
        raise InputError(
            f"The output {printable(str(path))} is {found}, and would be replaced by {kind}. "
            "Name another file, or remove that one first."
        )


def _kind_of(path: Path, name: str) -> FileKind:
    """The kind of the file at `path`, which has or will have the given `name`."""
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    kinds = [kind for kind, pattern in _OPENINGS.items() if re.match(pattern, opening)]
    kinds += [kind for kind, suffixes in _SUFFIXES.items() if name.lower().endswith(suffixes)]
    return next(iter(kinds), "another kind of file" if b"\0" in opening else "a table")


def export_kind(output: PathLike) -> FileKind:
    is_sql = os.fspath(output).lower().endswith(_SUFFIXES["an SQL file"])
    return "an SQL file" if is_sql else "an ONNX file"


def report_path(output: PathLike, inputs: Collection[PathLike]) -> Path:
    if not os.fspath(output).lower().endswith(_SUFFIXES["a report"]):
        raise InputError(
            f"The report is a web page, and cannot be called {os.fspath(output)!r}. "
            "Give a name that ends in .html."
        )
    return output_path(output, inputs, "a report")


@contextmanager
def atomic_output(output: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which becomes `output` only if the block succeeds.

    Raises `InputError` if what the block wrote would replace a file of another kind.
    """
    path = output_path(output).resolve()
    draft = path.with_name(f".ginigrove-{os.urandom(8).hex()}.tmp")
    with cleanup_on_termination():
        try:
            draft.touch(0o600 if path.exists() else 0o666, exist_ok=False)
            yield draft
            _check_same_kind(path, _kind_of(draft, path.name))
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
    """Write each file atomically, and replace none until all of them have been written."""
    try:
        with ExitStack() as drafts:
            for path, content in contents.items():
                drafts.enter_context(atomic_output(path)).write_bytes(content)
    except OSError as error:
        raise _unwritable(path, error, write_remedy(error)) from error


def _unwritable(path: Path, error: OSError, remedy: str) -> InputError:
    return InputError(f"Cannot write {printable(str(path))}: {error.strerror or error}. {remedy}")
