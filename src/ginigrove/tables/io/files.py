"""Reading one file, or standard input, with the reader that its content calls for."""

import io
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, cast

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import user_path
from ginigrove.runtime.text import printable
from ginigrove.tables.io.archives import COMPRESSIONS, decompressed, zipped_table
from ginigrove.tables.io.delimited import read_delimited
from ginigrove.tables.io.formats import HEAD_BYTES, format_of, refuse_other_formats
from ginigrove.tables.io.parquet import read_feather, read_parquet
from ginigrove.tables.io.records import read_json_array, read_json_lines
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

_WHOLE_BLOCK_BYTES = 8 << 20
_MOST_LAYERS = 4


@dataclass(frozen=True)
class _OpenFile:
    stream: IO[bytes]
    source: str
    path: Path | None
    """The ordinary file that has exactly the stream's bytes, if there is one."""
    head: bytes = b""
    notices: tuple[Notice, ...] = ()


def read_file(
    path: str,
    options: ReadOptions,
    hints: Sequence[str],
    batch_bytes: int | None,
    as_they_arrive: bool = False,
) -> Iterator[Table]:
    """The rows of the file, or of standard input for `-`, in one batch or more."""
    source = "standard input" if path == "-" else printable(path)
    try:
        with ExitStack() as stack:
            file = _unpacked(_opened(path, source, stack), stack)
            notices = file.notices
            for table in _tables(file, options, hints, batch_bytes, as_they_arrive):
                yield replace(table, notices=(*notices, *table.notices))
                notices = ()
    except FileNotFoundError as error:
        raise InputError(f"The file {source} does not exist. Check its path.") from error
    except (EOFError, zlib.error) as error:
        raise InputError(f"{source} is damaged or cut short. Copy it again.") from error
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot read {source}: {reason}. Name a readable file.") from error


def _opened(path: str, source: str, stack: ExitStack) -> _OpenFile:
    if path == "-":
        return _OpenFile(sys.stdin.buffer, source, None)
    try:
        file = user_path(path)
        stream = stack.enter_context(file.open("rb"))
    except ValueError as error:  # No file can have this name.
        raise FileNotFoundError from error
    return _OpenFile(stream, source, file if file.is_file() else None)


def _unpacked(file: _OpenFile, stack: ExitStack) -> _OpenFile:
    """The file inside any compression or ZIP archive, with its `head`."""
    for _ in range(_MOST_LAYERS):
        file = _with_head(file)
        kind = format_of(file.head)
        if kind in COMPRESSIONS:
            stream = stack.enter_context(decompressed(file.stream, kind, file.source))
            file = replace(file, stream=stream, path=None)
        elif kind == "ZIP":
            archive = file.stream if file.path else io.BytesIO(file.stream.read())
            if (member := stack.enter_context(zipped_table(archive, file.source))) is None:
                archive.seek(0)
                return replace(file, stream=archive)
            stream, source, notices = member
            file = _OpenFile(stream, source, None, notices=(*file.notices, *notices))
        else:
            return file
    raise InputError(f"{file.source} is packed too many times over. Unpack it first.")


def _with_head(file: _OpenFile) -> _OpenFile:
    """Return the file with its first bytes in `head`, and its stream still at the beginning."""
    if file.path:
        head = file.stream.read(HEAD_BYTES)
        file.stream.seek(0)
        return replace(file, head=head)
    stream, head = cast(io.BufferedReader, file.stream), b""
    while len(head) < HEAD_BYTES and (chunk := stream.read1(HEAD_BYTES)):
        head += chunk
        # A pipe of JSON Lines may wait for its first answer before it sends more.
        if b"\n" in head and format_of(head) == "JSON Lines":
            break
    return replace(file, stream=io.BufferedReader(_Replayed(head, stream)), head=head)


class _Replayed(io.RawIOBase):
    """A stream that cannot seek, with the bytes that were taken from it put back."""

    def __init__(self, head: bytes, rest: io.BufferedReader) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._head.readinto(buffer):
            return count
        chunk = self._rest.read1(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


def _tables(
    file: _OpenFile,
    options: ReadOptions,
    hints: Sequence[str],
    batch_bytes: int | None,
    as_they_arrive: bool,
) -> Iterator[Table]:
    stream, source, kind = file.stream, file.source, format_of(file.head)
    if kind is None:
        refuse_other_formats(file.head, source, may_be_binary=options.encoding is None)
        yield from read_delimited(stream, source, options, hints, batch_bytes or _WHOLE_BLOCK_BYTES)
        return
    tables: Iterable[Table]
    if kind == "Parquet":
        tables = read_parquet(file.path or stream.read(), source, options, batch_bytes)
    elif kind in ("Feather", "Arrow stream"):
        tables = [read_feather(stream.read(), source, options, is_stream=kind != "Feather")]
    elif kind == "JSON Lines":
        arriving = batch_bytes if as_they_arrive else None
        tables = read_json_lines(stream, source, arriving, options=options)
    elif kind == "JSON":
        tables = [read_json_array(stream.read(), source, options=options)]
    elif kind in ("ZIP", "xls"):
        from ginigrove.tables.io.workbook import read_workbook

        tables = read_workbook(io.BytesIO(stream.read()), source, options, hints, kind == "xls")
    else:
        from ginigrove.tables.io.statistics import read_statistics

        tables = [read_statistics(stream.read(), kind, file.path, source, options)]
    for table in tables:
        yield from table.batches(batch_bytes)
