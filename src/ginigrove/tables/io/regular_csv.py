"""Parsing a block of CSV with Polars, if the block follows RFC 4180.

Polars alone is not enough: it pads a short row without a word, refuses a stray quote, and knows
no line numbers. The `csv` module alone is over ten times slower. So blocks are checked here first.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.tables.io.header import Header
from ginigrove.tables.limits import MAX_FIELD_CHARACTERS

_QUOTE, _FEED, _RETURN = b'"\n\r'


def parse_regular(
    block: bytes, separator: str, header: Header
) -> tuple[pl.DataFrame, NDArray[np.int64]] | None:
    """Parse a block quickly into text cells and each row's last line. Return None if irregular."""
    names, quoted = header.names, b'"' in block
    if not block or separator == " " or len(names) == 1:
        return None
    if b"\r" in block and _has_bare_return(block):
        if quoted:
            return None
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    block = block if block.endswith(b"\n") else block + b"\n"
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE) if quoted else np.empty(0, np.intp)
    if not _quotes_are_regular(codes, quotes, ord(separator)):
        return None
    # Polars makes a column of each field in the first row, which for millions takes gigabytes.
    if _first_row_width(block, quotes, separator) not in header.widths:
        return None
    nulls = "" if (np.diff(quotes) == 1).any() else None  # An empty field is null, even in quotes.
    try:
        frame = pl.read_csv(
            block, has_header=False, separator=separator, infer_schema=False, null_values=nulls
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    height, width = frame.shape
    if any(cells.count() for cells in frame[:, len(names) :]):
        return None
    # Polars refuses a long row but pads a short one, which then ends in a null.
    may_be_short = frame.to_series(width - 1).has_nulls()
    if may_be_short and _count_unquoted(codes, quotes, ord(separator)) != height * (width - 1):
        return None
    ends, step = np.arange(height), MAX_FIELD_CHARACTERS // 2
    spans_lines = quoted and np.count_nonzero(codes == _FEED) > height
    if spans_lines:
        ends = np.flatnonzero(np.searchsorted(quotes, np.flatnonzero(codes == _FEED)) % 2 == 0)
    has_long_line = any(block.find(b"\n", at, at + step) < 0 for at in range(0, len(block), step))
    if spans_lines or has_long_line:
        lengths = pl.concat(frame.get_columns()).str.len_chars()
        if len(ends) != height or (lengths > MAX_FIELD_CHARACTERS).any():
            return None
    frame = frame[:, : len(names)] if width > len(names) else frame
    frame.columns = names
    return frame, ends + 1


def _first_row_width(block: bytes, quotes: NDArray[np.intp], separator: str) -> int:
    end = block.find(b"\n")
    while (before := int(np.searchsorted(quotes, end))) % 2:
        end = block.find(b"\n", quotes[before])
    return _count_unquoted(np.frombuffer(block, np.uint8, end), quotes[:before], ord(separator)) + 1


def _has_bare_return(block: bytes) -> bool:
    codes = np.frombuffer(block, np.uint8)
    return block.endswith(b"\r") or bool(((codes[:-1] == _RETURN) & (codes[1:] != _FEED)).any())


def _quotes_are_regular(codes: NDArray[np.uint8], quotes: NDArray[np.intp], separator: int) -> bool:
    """Whether every quote opens a field, closes one, or is doubled inside one."""
    if len(quotes) % 2:
        return False
    is_edge = np.zeros(256, dtype=bool)
    is_edge[[separator, _QUOTE, _FEED, _RETURN]] = True
    # Before the block's first byte comes index -1, its closing line feed.
    return bool(is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[quotes[1::2] + 1]].all())


def _count_unquoted(codes: NDArray[np.uint8], quotes: NDArray[np.intp], code: int) -> int:
    if not len(quotes):
        return int(np.count_nonzero(codes == code))
    found = np.flatnonzero(codes == code)
    before = np.searchsorted(found, quotes)
    return len(found) - int((before[1::2] - before[::2]).sum())
