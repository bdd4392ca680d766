"""Writing rows as CSV, Parquet or JSON Lines.

The output appears only once every batch has succeeded, except for JSON Lines on standard output.
"""

import gzip
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, cast

import msgspec
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import PathLike, atomic_output, write_remedy
from ginigrove.runtime.text import BIDI_CONTROLS, printable, quote_some
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text, fit_for_python, is_opaque

_UNWRITABLE = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".json", ".zip")
_FORMULA = r"^[\s\x00]*[-=+@]|^[\t\r]"
# A signed number or a lone sign cannot call anything.
_HARMLESS = r"^\s*[-+]+\s*$|^\s*[-+]\p{Sc}?[\d.,'\s]+(?:[eE][-+]?\d+)?\s*[%\p{Sc}]?\s*$"
_CONTROLS = [chr(code) for code in (*range(32), *range(127, 160)) if chr(code) not in "\t\n\r"]
# JSON leaves these as they are, though a terminal may act on them and `splitlines` breaks at some.
_UNESCAPED = re.compile(f"[\\x7f-\\x9f\\u2028\\u2029{BIDI_CONTROLS}]")


def check_added_names(table: Table, added: Iterable[str]) -> None:
    given = set(table.frame.columns).union(*(table.records or ()))
    if taken := [name for name in added if name in given]:
        raise InputError(
            f"There is already a column {quote_some(taken)} in {table.source}. "
            "Give --prefix to name the new columns differently."
        )


def with_added(table: Table, added: pl.DataFrame) -> pl.DataFrame:
    """The rows as they were read, followed by the new columns."""
    check_added_names(table, added.columns)
    return table.frame.drop(list(table.parents)).hstack(added)


def lines_with_added(table: Table, added: Sequence[dict[str, Any]]) -> bytes:
    """JSON Lines of the table's records as they were read, each followed by its new keys."""
    check_added_names(table, added[0])
    pairs = zip(table.records or (), added, strict=True)
    return _json_lines([{**record, **new} for record, new in pairs])


def is_json_lines(output: PathLike) -> bool:
    return str(output).lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def check_format(output: PathLike) -> None:
    if str(output).lower().endswith(_UNWRITABLE):
        raise InputError(
            f"Cannot write the format of {output}. Name a .jsonl, .csv or .parquet file."
        )


def write_rows(batches: Iterable[pl.DataFrame], output: PathLike | None = None) -> None:
    """Write one batch or more. The name picks the format; None or `-` is CSV on standard output."""
    name = "-" if output is None else str(output).lower()
    check_format(output or "-")
    if is_json_lines(name):
        return write_lines((_json_lines(_plain_records(batch)) for batch in batches), output)
    with _as_input_error(output):
        if output is None or name == "-":
            _write_standard_output(batches)
        elif name.endswith((".parquet", ".pq")):
            with atomic_output(output) as draft:
                _write_parquet(batches, draft)
        else:
            with _text_file(output) as file:
                separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
                _write_csv(batches, file, separator, [])


def write_lines(blocks: Iterable[bytes], output: PathLike | None) -> None:
    """Write the blocks to `output` or, if that is None, to standard output as each is ready."""
    with _as_input_error(output), _text_file(output) if output else nullcontext() as file:
        for block in blocks:
            (file or sys.stdout.buffer).write(block)
            sys.stdout.flush()


@contextmanager
def _text_file(output: PathLike) -> Iterator[IO[bytes]]:
    is_zipped = str(output).lower().endswith(".gz")
    with (
        atomic_output(output) as draft,
        draft.open("wb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) if is_zipped else file as out,
    ):
        yield cast(IO[bytes], out)


def _plain_records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Convert a frame to records, with dates and durations as the text that a CSV would hold."""
    frame = frame.with_columns(fit_for_python(c) for c in frame if c.dtype.is_nested())
    return frame.with_columns(as_text(c) for c in frame if c.dtype.is_temporal()).to_dicts()


def _json_lines(records: list[dict[str, Any]]) -> bytes:
    text = msgspec.json.Encoder(enc_hook=str).encode_lines(records).decode()
    return _UNESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


@contextmanager
def _as_input_error(output: PathLike | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {output or 'the output'}: {error.strerror or error}. "
            f"{write_remedy(error)}"
        ) from error


def _write_standard_output(batches: Iterable[pl.DataFrame]) -> None:
    if sys.stdout is None:
        raise InputError("Standard output is closed. Name a file with -o.")
    # Held back on disk, so that a fault late in the input leaves no partial output in a pipe.
    with tempfile.TemporaryFile() as held:
        on_terminal = ["\r", *BIDI_CONTROLS] if sys.stdout.isatty() else []
        _write_csv(batches, held, ",", [*_CONTROLS, *on_terminal])
        held.seek(0)
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            shutil.copyfileobj(held, sys.stdout.buffer)
        else:
            sys.stdout.writelines(line.decode() for line in held)
        sys.stdout.flush()


def _write_parquet(batches: Iterable[pl.DataFrame], draft: Path) -> None:
    # Polars cannot append to a file, so the batches wait on disk and are then streamed into one.
    with tempfile.TemporaryDirectory(prefix=".ginigrove-", dir=draft.parent) as folder:
        parts = []
        for index, batch in enumerate(batches):
            parts.append(Path(folder, f"{index}.parquet"))
            with _as_os_error():
                batch.write_parquet(parts[-1], compression="lz4", statistics=False)
        with _as_os_error():
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(draft)


@contextmanager
def _as_os_error() -> Iterator[None]:
    # Polars reports a full disk as an error of its own.
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition(": ")[2]) from error


def _write_csv(
    batches: Iterable[pl.DataFrame], file: IO[bytes], separator: str, controls: list[str]
) -> None:
    for index, batch in enumerate(batches):
        if index == 0:
            names = _escaped(pl.Series(batch.columns, dtype=pl.String), controls)
            file.write(_csv(pl.DataFrame([names.to_list()], orient="row"), separator))
        file.write(_csv(_with_escapes(batch, controls), separator))


def _csv(frame: pl.DataFrame, separator: str) -> bytes:
    return frame.write_csv(include_header=False, separator=separator).encode()


def _with_escapes(frame: pl.DataFrame, controls: list[str]) -> pl.DataFrame:
    kinds, rows = (pl.String, pl.Categorical, pl.Enum, pl.Duration), frame.height
    texts = [as_text(cells) for cells in frame if cells.dtype in kinds or is_opaque(cells.dtype)]
    if not texts:
        return frame
    # End to end, many columns cost no more than one long one.
    joined = _escaped(pl.concat(texts), controls)
    return frame.with_columns(
        joined.slice(n * rows, rows).alias(c.name) for n, c in enumerate(texts)
    )


def _escaped(texts: pl.Series, controls: list[str]) -> pl.Series:
    """Escape the cells, so that neither a spreadsheet nor a terminal will run them."""
    if (formula := texts.str.contains(_FORMULA)).any():
        formula = (formula & ~texts.str.contains(_HARMLESS)).fill_null(False)
        texts = ("'" + texts).zip_with(formula, texts)
    if controls and texts.str.contains(r"[\p{Cc}\p{Cf}]").any():
        texts = texts.str.replace_many(controls, [printable(control) for control in controls])
    return texts
