"""Writing that never leaves half a file and never replaces an input."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ginigrove.runtime.errors import InputError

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
