"""Files that a command writes: checked before any slow work, then written all or none."""

import os
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import PathLike, atomic_output, check_output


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
    from ginigrove.tables.text import printable

    return InputError(f"Cannot write {printable(str(path))}: {error.strerror or error}. {remedy}")
