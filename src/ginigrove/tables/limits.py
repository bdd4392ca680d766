"""The largest input accepted. Each is far above real tables and stops a misread file early."""

from ginigrove.runtime.errors import InputError

MAX_COLUMNS = 100_000
MAX_CLASSES = 1_000
MAX_FIELD_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 64 << 20
_BYTES_PER_CELL = 4


def batch_scale(columns: int) -> int:
    """Return the factor that enlarges a wide table's batches, which each cost time per column."""
    return min(max(columns // 200, 1), 16)


def batch_rows(rows: int, columns: int, batch_bytes: int | None) -> int:
    """How many rows of a typed table make a batch; all of them if `batch_bytes` is None."""
    if batch_bytes is None:
        return max(rows, 1)
    return max(batch_bytes * batch_scale(columns) // (_BYTES_PER_CELL * max(columns, 1)), 1)


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"There are {columns:,} columns in {source}, and the limit is {MAX_COLUMNS:,}. "
            "Check that each case is a row, or remove columns."
        )
