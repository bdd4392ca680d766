"""Records, from a list of dicts or from JSON Lines, as a table."""

import codecs
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, Any, cast

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.tables.io.frames import series_of_values
from ginigrove.tables.limits import MAX_LINE_BYTES, check_width
from ginigrove.tables.names import usable_names
from ginigrove.tables.table import Table

Record = Mapping[Any, Any]

_LONG_READ = 8 << 20


def are_records(data: Any) -> bool:
    """Whether it is a list of dicts. An empty list is one."""
    if not isinstance(data, list | tuple) or (data and not isinstance(data[0], Mapping)):
        return False
    for place, record in enumerate(data, 1):
        if not isinstance(record, dict | Mapping):
            raise InputError(f"Record {place} is a {type(record).__name__}. Give each as a dict.")
    return True


def records_table(
    records: Sequence[Record], source: str, lines: Any = None, **fields: Any
) -> Table:
    """A column for each key, with null where a record lacks it."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(keys), source)
    names, notices = usable_names(map(str, keys))
    pairs = zip(names, keys, strict=True)
    columns = [series_of_values(name, [each.get(key) for each in records]) for name, key in pairs]
    frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=len(records))
    positions = np.array(range(1, len(records) + 1) if lines is None else lines, np.int64)
    return Table(frame, source, positions, notices=tuple(notices), records=records, **fields)


def read_json_lines(
    stream: IO[bytes], source: str, block_bytes: int | None, **fields: Any
) -> Iterator[Table]:
    """One table or, with `block_bytes`, one for the lines that have arrived at each moment.

    Each of those has `records` but no columns, since the keys to come are not known.
    """
    records, lines, line = list[Record](), list[int](), 0
    for block in _whole_lines(stream, source, block_bytes or _LONG_READ):
        for text in block:
            line += 1
            if text.strip():
                records.append(_record(text, line, source))
                lines.append(line)
        if block_bytes and records:
            frame, positions = pl.DataFrame(height=len(records)), np.array(lines, np.int64)
            yield Table(frame, source, positions, format="JSON Lines", records=records, **fields)
            records, lines = [], []
    if not block_bytes:
        yield records_table(records, source, lines, format="JSON Lines", **fields)


def _whole_lines(stream: IO[bytes], source: str, size: int) -> Iterator[list[bytes]]:
    rest = b""
    # Unlike `read`, this returns what a pipe holds now.
    while chunk := cast(io.BufferedReader, stream).read1(size):
        *lines, rest = (rest + chunk).split(b"\n")
        yield lines
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"A line of {source} is longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
                "Write one record on each line."
            )
    yield [rest]


def _record(text: bytes, line: int, source: str) -> Record:
    try:
        # msgspec is quicker, but refuses the NaN that Python's own `json.dumps` writes.
        record = json.loads(text.removeprefix(codecs.BOM_UTF8).decode())
        if b"\\ud" in text or b"\\uD" in text:
            json.dumps(record, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
        if isinstance(record, dict):
            return record
        fault = "not an object"
    except UnicodeError:
        fault = "not UTF-8 text"
    except (ValueError, RecursionError) as error:
        fault = f"not valid JSON ({getattr(error, 'msg', 'too long or too deep')})"
    raise InputError(
        f"Line {line} of {source} is {fault}. JSON Lines has one whole object on each line."
    )
