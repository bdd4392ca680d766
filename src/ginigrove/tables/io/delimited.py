"""CSV and its relatives, block by block, with every cell kept as text.

Polars parses a block that is provably regular. Any other goes through the `csv` module, which
copes with stray quotes and can say which line is ragged.
"""

import csv
import io
import itertools
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.io.decoding import Decoder
from ginigrove.tables.io.header import SAMPLE_ROWS, Header, Row, find_header
from ginigrove.tables.io.regular_csv import parse_regular
from ginigrove.tables.io.stray_rows import MOST_FOOTER_ROWS, is_footer, without_stray_rows
from ginigrove.tables.limits import MAX_FIELD_CHARACTERS, batch_scale
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

_SAMPLE_BYTES = 1 << 18
_FEWEST_SAMPLE_LINES = 20


def read_delimited(
    stream: IO[bytes], source: str, options: ReadOptions, hints: Sequence[str], block_bytes: int
) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS + 1))
    reader = _Reader(Decoder(stream, source, options.encoding, block_bytes), source, options)
    header = reader.read_header(hints)
    return without_stray_rows(reader.batches(header), header)


def guess_separator(lines: Sequence[str]) -> str:
    """The separator that splits most lines into the same number of fields."""

    def merit(separator: str) -> tuple[float, int]:
        try:
            rows = [row for row in _records(iter(lines), separator) if row]
        except csv.Error:
            return 0, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0, 0
        width, count = widths.most_common(1)[0]
        return count / len(rows), width

    merits = {separator: merit(separator) for separator in "\t;|,"}
    # Commas are common inside fields, so another separator that does as well is the real one.
    best = max(merits, key=lambda separator: (merits[separator][0], separator != ","))
    if merits[best][0] > 0.25:
        return best
    share, width = merit(" ")
    return " " if share > 0.9 and width > 2 else ","


def _records(lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


class _Reader:
    def __init__(self, decoder: Decoder, source: str, options: ReadOptions) -> None:
        self._decoder, self._source, self._options = decoder, source, options
        self._blocks: Iterator[bytes] = filter(None, decoder)
        self._line = 1
        self._separator = ","
        self._ragged_count, self._first_ragged = 0, 0
        self._footer: list[Row] = []

    def read_header(self, hints: Sequence[str]) -> Header:
        """Settle the separator and the header, and stop at the first line of data."""
        lines, rest = self._take_sample()
        if lines and lines[0].count("\0") > 1:
            raise self._decoder.failure()
        if len(lines) > 0 and lines[0].lstrip().startswith(("{", "[{", "<?xml", "<!DOC", "<html")):
            raise InputError(f"{self._source} is JSON or markup. Save the table as CSV or Parquet.")
        above = (self._options.header_row or 1) - 1
        self._separator = self._options.separator or guess_separator(lines[above:])
        sample, position = [], 1
        consumed: list[str] = []
        try:
            for cells in _records(_recorded(iter(lines), consumed), self._separator):
                sample.append(Row(position, cells))
                position = len(consumed) + 1
        except csv.Error as error:
            raise self._too_long(position) from error
        header = find_header(sample, self._options, hints, self._source)
        self._decoder.size *= batch_scale(len(header.names))
        starts = (row.position for row in sample if row.position >= header.data_from)
        self._line = next(starts, position)
        first = b"".join(("".join(lines[self._line - 1 :]).encode(), rest))
        self._blocks = itertools.chain([first], self._blocks)
        return header

    def batches(self, header: Header) -> Iterator[Table]:
        for block in self._blocks:
            # Blank lines at the end are common, and should not cost the block its speed.
            rows = block.rstrip(b"\r\n") if block.endswith((b"\n\n", b"\n\r\n")) else block
            parsed = parse_regular(rows, self._separator, header.names, header.widths)
            if parsed is None:
                frame, positions = self._parse_irregular(block, header)
            else:
                frame, starts = parsed
                self._refuse_early_footer(header)
                positions = starts[:-1] + self._line
                self._line += int(starts[-1]) + max(block.count(b"\n", len(rows)) - 1, 0)
            yield self._table(frame, positions, header)
        if self._ragged_count:
            action = "Skipped" if self._options.ragged == "skip" else "Padded or cut"
            message = (
                f"{action} {counted(self._ragged_count, 'row')} with too few or too many "
                f"fields, from line {self._first_ragged} of {self._source}."
            )
            yield self._told(header, Notice("ragged_rows", message, count=self._ragged_count))
        if self._footer:
            first, count = self._footer[0], len(self._footer)
            message = (
                f"Skipped {counted(count, 'row')} of totals or notes ({quote(first.cells[0])}), "
                f"from line {first.position} of {self._source}."
            )
            yield self._told(header, Notice("skipped_rows", message, count=count))

    def _told(self, header: Header, notice: Notice) -> Table:
        empty = pl.DataFrame(schema=dict.fromkeys(header.names, pl.String))
        return self._table(empty, np.empty(0, np.int64), header, notice)

    def _table(
        self, frame: pl.DataFrame, positions: np.ndarray, header: Header, *notices: Notice
    ) -> Table:
        details = {
            "format": "CSV",
            "encoding": self._decoder.encoding or "utf-8",
            "separator": {"\t": "tab", " ": "space"}.get(self._separator, f"'{self._separator}'"),
            "header": f"on line {header.row.position}" if header.row else "absent",
        }
        return Table(
            frame,
            self._source,
            positions,
            self._options,
            details,
            notices,
            format="CSV",
            separator=self._separator,
        )

    def _take_sample(self) -> tuple[list[str], bytes]:
        """The first lines, and the rest of the block that they end in."""
        above = self._options.header_row or 0
        lines: list[str] = []
        size = 0
        for block in self._blocks:
            used = 0
            try:
                for line in io.TextIOWrapper(io.BytesIO(block), "utf-8", newline=""):
                    lines.append(line)
                    used += len(line.encode())
                    wanted = SAMPLE_ROWS if size + used < _SAMPLE_BYTES else _FEWEST_SAMPLE_LINES
                    if len(lines) >= above + wanted:
                        return lines, block[used:]
            except UnicodeError as error:
                raise self._decoder.failure() from error
            size += used
        return lines, b""

    def _parse_irregular(self, block: bytes, header: Header) -> tuple[pl.DataFrame, np.ndarray]:
        waiting = self._split_lines(block)
        record: list[str] = []

        def lines() -> Iterator[str]:
            # A quoted field may run on into the next block.
            while waiting or self._refill(waiting):
                yield waiting.popleft()

        records = _records(_recorded(lines(), record), self._separator)
        rows, positions = [], []
        while waiting:
            record.clear()
            try:
                cells = next(records)
            except csv.Error as error:
                raise self._too_long(self._line) from error
            if len(record) > 1 or (cells and cells[-1].endswith(("\n", "\r"))):
                self._check_quotes(record)
            # With one column, a blank line is an empty row, to be told of like any other.
            is_row = record[0].strip(" \r\n\x1a") or len(header.names) == 1
            if is_row and (fitted := self._fit(cells, header)) is not None:
                rows.append(fitted)
                positions.append(self._line)
            self._line += len(record)
        frame = pl.DataFrame(rows, dict.fromkeys(header.names, pl.String), orient="row")
        return frame.select(pl.all().replace("", None)), np.array(positions, dtype=np.int64)

    def _refill(self, waiting: deque[str]) -> bool:
        waiting.extend(self._split_lines(next(self._blocks, b"")))
        return bool(waiting)

    def _split_lines(self, block: bytes) -> deque[str]:
        try:
            return deque(io.StringIO(block.decode(), newline=""))
        except UnicodeError as error:
            raise self._decoder.failure() from error

    def _check_quotes(self, record: list[str]) -> None:
        """Refuse a quote that was never closed, which would swallow the rows after it."""
        try:
            next(_records(iter(record), self._separator, strict=True))
        except csv.Error as error:
            raise InputError(
                f"A quote opens on line {self._line} of {self._source} and is not closed. "
                "Close it or remove it."
            ) from error

    def _fit(self, cells: list[str], header: Header) -> list[str] | None:
        width = len(header.names)
        if max(map(len, cells), default=0) > MAX_FIELD_CHARACTERS:
            raise self._too_long(self._line)
        sound = len(cells) in header.widths and not "".join(cells[width:]).strip()
        is_filled = bool("".join(cells).strip())
        if sound and is_filled:
            self._refuse_early_footer(header)
        elif is_filled:
            if self._options.ragged == "stop":
                self._hold_as_footer(Row(self._line, cells), header)
                return None
            self._ragged_count += 1
            self._first_ragged = self._first_ragged or self._line
            if self._options.ragged == "skip":
                return None
        return cells[:width] + [""] * (width - len(cells))

    def _hold_as_footer(self, row: Row, header: Header) -> None:
        """A short row may close the table, as long as no sound one follows it."""
        width = len(header.names)
        fits = len(row.cells) < width and len(self._footer) < MOST_FOOTER_ROWS
        if not fits or not (self._footer or is_footer(row.cells, width)):
            raise self._ragged([*self._footer, row][0], width)
        self._footer.append(row)

    def _refuse_early_footer(self, header: Header) -> None:
        if self._footer:
            raise self._ragged(self._footer[0], len(header.names))

    def _ragged(self, row: Row, width: int) -> InputError:
        return InputError(
            f"Line {row.position} of {self._source} has {counted(len(row.cells), 'field')} "
            f"where the table has {width}. Correct it, or give --ragged skip to leave "
            "such rows out, or --ragged fit to pad or cut them."
        )

    def _too_long(self, line: int) -> InputError:
        return InputError(
            f"A field on line {line} of {self._source} is longer than the limit of "
            f"{MAX_FIELD_CHARACTERS:,} characters. Shorten it, or close its quote."
        )


def _recorded(lines: Iterator[str], seen: list[str]) -> Iterator[str]:
    for line in lines:
        seen.append(line)
        yield line
