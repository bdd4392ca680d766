"""The largest input accepted. Each is far above real tables and stops a misread file early."""

from ginigrove.runtime.errors import InputError

MAX_COLUMNS = 100_000
MAX_CLASSES = 1_000
MAX_FIELD_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 64 << 20


def batch_scale(columns: int) -> int:
    """How many times larger a wide table's batches are, since each costs time per column."""
    return min(max(columns // 200, 1), 16)


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"There are {columns:,} columns in {source}, and the limit is {MAX_COLUMNS:,}. "
            "Check that each case is a row, or remove columns."
        )
