"""Writing that never leaves half a file and never replaces an input."""

import os
import secrets
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import printable

PathLike = str | os.PathLike[str]
_TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".gz")


def check_output(output: PathLike, inputs: Collection[PathLike] = ()) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    path = Path(output)
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or name another.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"The output {path} is not an ordinary file. Name another.")
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"The output {path} is also an input. Name another file.")
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    if is_table and any(Path(source).resolve() in path.resolve().parents for source in inputs):
        raise InputError(f"The output {path} is a table in the input folder. Name another file.")


@contextmanager
def atomic_output(output: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which becomes `output` only if the block succeeds."""
    check_output(output)
    path = Path(output).resolve()
    draft = path.with_name(f".ginigrove-{secrets.token_hex(8)}.tmp")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Name another file.") from error
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def input_paths(*sources: Any) -> tuple[Path, ...]:
    files = [source for source in sources if isinstance(source, str | os.PathLike)]
    return tuple(Path(file).expanduser().absolute() for file in files)


def output_path(output: PathLike, inputs: Collection[PathLike]) -> Path:
    path = Path(output).expanduser()
    try:
        check_output(path, inputs)
        # Only trying tells for sure: permissions say nothing of a read-only disk.
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error, "Name another file.") from error
    return path


def report_path(output: PathLike, inputs: Collection[PathLike]) -> Path:
    if not os.fspath(output).lower().endswith((".html", ".htm")):
        raise InputError(
            f"The report is a web page, and cannot be called {os.fspath(output)!r}. "
            "Give a name that ends in .html."
        )
    return output_path(output, inputs)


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
