"""Reading CSV and its relatives block by block, with every cell kept as text.

Polars parses each regular block (see `regular_csv`). Any other goes through the `csv` module,
which copes with stray quotes and can say which line is ragged.
"""

import csv
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted
from ginigrove.tables.io.decoding import Decoder
from ginigrove.tables.io.header import SAMPLE_ROWS, Header, Row, find_header
from ginigrove.tables.io.regular_csv import parse_regular
from ginigrove.tables.io.stray_rows import (
    MOST_FOOTER_ROWS,
    footer_notice,
    is_footer,
    without_stray_rows,
)
from ginigrove.tables.limits import MAX_FIELD_CHARACTERS, batch_scale
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

_SAMPLE_BYTES = 1 << 18
_FEWEST_SAMPLE_LINES = 20
_JSON_OR_MARKUP = re.compile(
    r'(\s*(//|/\*|```).*\n)?\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*<(\?xml|!doctype|html[\s>])', re.I
)


def read_delimited(
    stream: IO[bytes], source: str, options: ReadOptions, hints: Sequence[str], block_bytes: int
) -> Iterator[Table]:
    """The rows of a text file, in batches of about `block_bytes`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS + 1))
    decoder = Decoder(stream, source, options, block_bytes)
    reader = _CsvReader(decoder, source, options)
    try:
        header = reader.read_header(hints)
        yield from without_stray_rows(reader.batches(header), header)
    except UnicodeError as error:
        raise decoder.failure() from error
    except csv.Error as error:
        raise InputError(
            f"A field on line {reader.line} of {source} is longer than the limit of "
            f"{MAX_FIELD_CHARACTERS:,} characters. Shorten it, or close its quote."
        ) from error


def guess_separator(lines: Sequence[str]) -> str:
    """The separator that splits most lines into the same number of fields."""

    def merit(separator: str) -> tuple[float, int]:
        try:
            rows = [row for row in _records(lines, separator) if row]
        except csv.Error:
            return 0, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return count / max(len(rows), 1), width

    shares = {separator: merit(separator)[0] for separator in "\t;|,"}
    # Commas are common inside fields, so on a tie the first of the others wins.
    best = max(shares, key=shares.__getitem__)
    if shares[best] > 0.25:
        return best
    share, width = merit(" ")
    return " " if share > 0.9 and width > 2 else ","


def _records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _with_padding(cells: list[str], record: str, separator: str) -> list[str]:
    """The record's cells with their leading spaces, which Polars keeps and `_records` skips."""
    if separator == " " or not (record.startswith(" ") or f"{separator} " in record):
        return cells
    if ' "' in record:
        # Only the spaces before an opening quote go.
        rest = f"[^{re.escape(separator)}]"
        record = re.sub(f' *("[^"]*(?:""[^"]*)*"{rest}*)|({rest}+)', r"\1\2", record)
    return next(csv.reader([record], delimiter=separator))


def _lines(block: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(block), "utf-8", newline="")


class _CsvReader:
    def __init__(self, decoder: Decoder, source: str, options: ReadOptions) -> None:
        self._decoder, self._source, self._options = decoder, source, options
        self._blocks: Iterator[bytes] = filter(None, decoder)
        self.line = 1
        """The number of the first line that has not been parsed."""
        self._separator = ","
        self._ragged_count, self._first_ragged = 0, 0
        self._footer: list[Row] = []

    def read_header(self, hints: Sequence[str]) -> Header:
        """Find the separator and the header, and stop at the first line of data."""
        lines, rest = self._take_sample()
        if lines and lines[0].count("\0") > 1:
            raise self._decoder.failure()
        if lines and _JSON_OR_MARKUP.match("".join(lines[:4])):
            raise InputError(
                f"{self._source} is markup, or JSON that is below other text or not in UTF-8. "
                "Save the table as CSV, Parquet, or plain JSON in UTF-8."
            )
        above = (self._options.header_row or 1) - 1
        self._separator = self._options.separator or guess_separator(lines[above:])
        sample = [row for row, _ in self._rows(deque(lines), more=iter(()))]
        header = find_header(sample, self._options, hints, self._source)
        self._decoder.size *= batch_scale(len(header.names))
        starts = (row.position for row in sample if row.position >= header.data_from)
        self.line = next(starts, self.line)
        first = "".join(lines[self.line - 1 :]).encode() + rest
        self._blocks = itertools.chain([first], self._blocks)
        return header

    def batches(self, header: Header) -> Iterator[Table]:
        """Yield a table for each block, and then an empty one that carries any warnings."""
        for block in self._blocks:
            # Blank lines at the end are common, and should not cost the block its speed.
            rows = block.rstrip(b"\r\n") if block.endswith((b"\n\n", b"\n\r\n")) else block
            if parsed := parse_regular(rows, self._separator, header):
                self._refuse_held_rows(header)
                frame, ends = parsed
                positions = np.append(0, ends[:-1]) + self.line
                self.line += int(ends[-1]) + max(block.count(b"\n", len(rows)) - 1, 0)
            else:
                frame, positions = self._parse_irregular(block, header)
            yield self._table(frame, positions, header)
        notices = list(self._decoder.notices)
        if self._ragged_count:
            action = "Skipped" if self._options.ragged == "skip" else "Padded or cut"
            message = (
                f"{action} {counted(self._ragged_count, 'row')} with too few or too many "
                f"fields, from line {self._first_ragged} of {self._source}."
            )
            notices.append(Notice(Code.RAGGED_ROWS, message, count=self._ragged_count))
        if self._footer:
            place = f"line {self._footer[0].position} of {self._source}"
            notices.append(footer_notice(len(self._footer), self._footer[0].cells[0], place))
        if notices:
            yield self._table(frame.clear(), positions[:0], header, *notices)

    def _table(
        self, frame: pl.DataFrame, positions: np.ndarray, header: Header, *notices: Notice
    ) -> Table:
        details = {
            "encoding": self._decoder.encoding or "utf-8",
            "separator": {"\t": "tab", " ": "space"}.get(self._separator, f"'{self._separator}'"),
            "header": f"on line {header.row.position}" if header.row else "absent",
        }
        return Table(
            frame, self._source, positions, self._options, details, notices, "CSV", self._separator
        )

    def _take_sample(self) -> tuple[list[str], bytes]:
        """The first lines, and the rest of the block that they end in."""
        above, size = self._options.header_row or 0, 0
        lines: list[str] = []
        for block in self._blocks:
            start = size
            for line in _lines(block):
                lines.append(line)
                size += len(line.encode())
                wanted = SAMPLE_ROWS if size < _SAMPLE_BYTES else _FEWEST_SAMPLE_LINES
                if len(lines) >= above + wanted:
                    return lines, block[size - start :]
        return lines, b""

    def _rows(self, waiting: deque[str], more: Iterator[bytes]) -> Iterator[tuple[Row, list[str]]]:
        """Each row with its lines. A quoted field may run on into the blocks of `more`."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            while waiting:
                taken.append(waiting.popleft())
                yield taken[-1]
                if taken and not waiting:
                    waiting.extend(_lines(next(more, b"")))

        for cells in _records(lines(), self._separator):
            yield Row(self.line, cells), taken
            self.line += len(taken)
            taken.clear()

    def _parse_irregular(self, block: bytes, header: Header) -> tuple[pl.DataFrame, np.ndarray]:
        fields, positions, width = [], [], len(header.names)
        for (position, cells), lines in self._rows(deque(_lines(block)), self._blocks):
            if len(lines) > 1 or (cells and cells[-1].endswith(("\n", "\r"))):
                self._check_quotes(lines)
            record = "".join(lines)
            if len(record) > MAX_FIELD_CHARACTERS and max(map(len, cells)) > MAX_FIELD_CHARACTERS:
                raise csv.Error
            # With one column, a blank line is an empty row, and is reported as one.
            if record.strip(" \r\n\x1a") or width == 1:
                fitted = self._fit(_with_padding(cells, record, self._separator), header)
                if fitted is not None:
                    fields += fitted
                    positions.append(position)
        texts = pl.Series(fields, dtype=pl.String).replace("", None)
        columns = {name: texts.gather_every(width, at) for at, name in enumerate(header.names)}
        return pl.DataFrame(columns), np.array(positions, dtype=np.int64)

    def _check_quotes(self, lines: list[str]) -> None:
        """Refuse a quote that was never closed, which would swallow the rows after it."""
        try:
            next(_records(lines, self._separator, strict=True))
        except csv.Error as error:
            raise InputError(
                f"A quote opens on line {self.line} of {self._source} and is not closed. "
                "Close it or remove it."
            ) from error

    def _fit(self, cells: list[str], header: Header) -> list[str] | None:
        """Return the row's cells, cut or padded to the table's width, or None to skip the row."""
        width = len(header.names)
        valid = len(cells) in header.widths and not "".join(cells[width:]).strip()
        is_filled = bool("".join(cells).strip())
        if valid and is_filled:
            self._refuse_held_rows(header)
        elif is_filled and self._options.ragged == "stop":
            # Short rows may close the table, as long as no valid one follows them.
            self._footer.append(Row(self.line, cells))
            fits = len(cells) < width and len(self._footer) <= MOST_FOOTER_ROWS
            if not fits or not is_footer(self._footer[0].cells, width):
                self._refuse_held_rows(header)
            return None
        elif is_filled:
            self._ragged_count += 1
            self._first_ragged = self._first_ragged or self.line
            if self._options.ragged == "skip":
                return None
        return cells[:width] + [""] * (width - len(cells))

    def _refuse_held_rows(self, header: Header) -> None:
        """Refuse the rows that were held back as a footer, which have turned out to be ragged."""
        if self._footer:
            position, cells = self._footer[0]
            raise InputError(
                f"Line {position} of {self._source} has {counted(len(cells), 'field')} "
                f"where the table has {len(header.names)}. Correct it, or give --ragged skip to "
                "leave such rows out, or --ragged fit to pad or cut them."
            )
