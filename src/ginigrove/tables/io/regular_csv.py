"""The quick way through a block of CSV, taken only where it must agree with the careful one."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.tables.limits import MAX_FIELD_CHARACTERS

_QUOTE, _FEED, _RETURN = b'"\n\r'


def parse_regular(
    block: bytes, separator: str, names: list[str], widths: frozenset[int]
) -> tuple[pl.DataFrame, NDArray[np.int64]] | None:
    """The rows, and the line each starts on from 0 followed by the line count; else None."""
    if not block or separator == " " or len(names) == 1:
        return None
    quoted = b'"' in block
    if b"\r" in block and _has_bare_return(block):
        if quoted:
            return None
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not block.endswith(b"\n"):
        block += b"\n"
    codes = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE) if quoted else np.empty(0, np.intp)
    if not _quotes_are_regular(codes, quotes, ord(separator)):
        return None
    try:
        frame = pl.read_csv(
            block, has_header=False, separator=separator, infer_schema=False, glob=False
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    if frame.width not in widths or any(
        cells.null_count() < frame.height for cells in frame[:, len(names) :]
    ):
        return None
    # Polars refuses a long row but pads a short one, which then ends in a null.
    if frame.to_series(frame.width - 1).has_nulls():
        separators = _count_unquoted(codes, quotes, ord(separator))
        if separators != frame.height * (frame.width - 1):
            return None
    starts = np.arange(frame.height + 1, dtype=np.int64)
    if quoted:
        feeds = np.flatnonzero(codes == _FEED)
        ends = np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)
        if (
            len(ends) != frame.height
            or np.diff(feeds[ends], prepend=0).max() > MAX_FIELD_CHARACTERS
        ):
            return _if_fields_fit(frame, names, ends)
        starts[1:] = ends + 1
    elif _may_have_long_line(block):
        return _if_fields_fit(frame, names, starts[:-1])
    return _named(frame, names), starts


def _if_fields_fit(
    frame: pl.DataFrame, names: list[str], ends: NDArray[np.int64]
) -> tuple[pl.DataFrame, NDArray[np.int64]] | None:
    longest = frame.select(pl.all().str.len_chars().max().fill_null(0)).row(0)
    if len(ends) != frame.height or max(longest) > MAX_FIELD_CHARACTERS:
        return None
    return _named(frame, names), np.concatenate([[0], ends + 1])


def _named(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    frame = frame[:, : len(names)] if frame.width > len(names) else frame
    frame.columns = names
    return frame


def _may_have_long_line(block: bytes) -> bool:
    step = MAX_FIELD_CHARACTERS // 2
    return any(block.find(b"\n", start, start + step) < 0 for start in range(0, len(block), step))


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
