"""Writing that never leaves half a file and never replaces an input."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import printable

PathLike = str | os.PathLike[str]
_TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".gz")


def input_paths(*sources: Any) -> tuple[Path, ...]:
    """The absolute paths of those `sources` that name a file, and are not frames or arrays."""
    files = [source for source in sources if isinstance(source, str | os.PathLike)]
    return tuple(Path(file).expanduser().absolute() for file in files)


def output_path(output: PathLike, inputs: Collection[PathLike] = ()) -> Path:
    """`output` as a path. Raises `InputError` if it cannot be written, or is one of `inputs`."""
    path = Path(output).expanduser()
    try:
        if not path.parent.is_dir():
            raise InputError(
                f"The folder {path.parent} does not exist. Create it, or name another."
            )
        if path.exists() and (fault := _why_not_replace(path, list(map(Path, inputs)))):
            raise InputError(f"The output {path} is {fault}. Name another file.")
        # Only trying tells for sure: permissions say nothing of a read-only disk.
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error, "Name another file.") from error
    return path


def _why_not_replace(path: Path, inputs: list[Path]) -> str | None:
    if not path.is_file():
        return "a folder" if path.is_dir() else "not an ordinary file"
    if any(source.exists() and path.samefile(source) for source in inputs):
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
    try:
        draft.touch(exist_ok=False)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
