"""Records, from a list of dicts, a JSON array or JSON Lines, as a table."""

import codecs
import datetime
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import IO, Any, cast

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import whole_characters
from ginigrove.tables.io.frames import series_of_values
from ginigrove.tables.io.nested import with_fields
from ginigrove.tables.limits import MAX_LINE_BYTES, check_width
from ginigrove.tables.names import usable_names
from ginigrove.tables.table import Table

Record = Mapping[Any, Any]

_LONG_READ = 8 << 20


def are_records(data: Any) -> bool:
    """Whether the data are a list of dicts. An empty list counts as one."""
    if not isinstance(data, list | tuple) or (data and not isinstance(data[0], Mapping)):
        return False
    for place, record in enumerate(data, 1):
        if not isinstance(record, dict | Mapping):
            raise InputError(f"Record {place} is a {type(record).__name__}. Give each as a dict.")
    return True


def records_table(
    records: Sequence[Record], source: str, lines: Any = None, **fields: Any
) -> Table:
    """Make a table with a column for each key, and null where a record lacks that key."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(keys), source)
    names, notices = usable_names(map(str, keys))
    columns, objects, zones = [], {}, {}
    for name, key in zip(names, keys, strict=True):
        values = [each.get(key) for each in records]
        columns.append(series_of_values(name, values))
        kinds = set(map(type, values))
        if any(issubclass(kind, Mapping) for kind in kinds):
            objects[name] = values
        if any(issubclass(kind, datetime.datetime) for kind in kinds):
            zones[name] = next(filter(None, (getattr(v, "tzinfo", None) for v in values)), None)
    frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=len(records))
    positions = np.array(range(1, len(records) + 1) if lines is None else lines, np.int64)
    table = Table(frame, source, positions, notices=tuple(notices), records=records, **fields)
    table = replace(table, zones={name: zone for name, zone in zones.items() if zone})
    return with_fields(table, objects)


def read_json_array(content: bytes, source: str, **fields: Any) -> Table:
    """The table of a file that holds one array of objects."""
    try:
        records = _parsed(content)
    except UnicodeError as error:
        raise InputError(f"{source} is JSON, but not in UTF-8. Save it in UTF-8.") from error
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno} of {source} is not valid JSON ({error.msg}). Correct it."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"A value in {source} is too long or too deep. Remove it.") from error
    for place, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"Item {place} of {source} is not an object. Give one for each row.")
    return records_table(records, source, format="JSON", **fields)


def read_json_lines(
    stream: IO[bytes], source: str, block_bytes: int | None, **fields: Any
) -> Iterator[Table]:
    """Yield one table or, with `block_bytes`, one for the lines that have arrived at each moment.

    Each of those has `records` but no columns, since the keys to come are not known.
    """
    records, lines, line = list[Record](), list[int](), 0
    for block in _whole_lines(stream, source, block_bytes or _LONG_READ):
        for text in block:
            line += 1
            if text.strip():
                records.append(_record(text, line, source))
                lines.append(line)
                if line == 1 and _is_whole_table(records[0]):
                    raise InputError(
                        f"{source} has a whole table in one JSON object, where each key holds a "
                        "list of values. Write an object for each row, as pandas does with "
                        'to_json(orient="records").'
                    )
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


def _parsed(text: bytes) -> Any:
    # msgspec is quicker, but refuses the NaN that Python's own `json.dumps` writes.
    value = json.loads(text.removeprefix(codecs.BOM_UTF8).decode())
    if b"\\ud" in text or b"\\uD" in text:
        return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))
    return value


def _is_whole_table(record: Record) -> bool:
    """Whether the object holds columns, as from pandas' `to_json`, or a list of all the rows."""
    by_row = [isinstance(cells, dict) and "".join(cells).isdigit() for cells in record.values()]
    by_list = [isinstance(cells, list) for cells in record.values()]
    return bool(record) and (all(by_row) or all(by_list))


def _record(text: bytes, line: int, source: str) -> Record:
    try:
        if isinstance(record := _parsed(text), dict):
            return record
        fault = "not an object"
    except UnicodeError:
        fault = "not UTF-8 text"
    except (ValueError, RecursionError) as error:
        fault = f"not valid JSON ({getattr(error, 'msg', 'too long or too deep')})"
    raise InputError(
        f"Line {line} of {source} is {fault}. Give one whole object on each line, or one array."
    )
