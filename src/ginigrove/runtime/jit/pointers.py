"""Arrays as kernels take them, and as bare pointers inside kernels.

An array costs seven words in every call and a wraparound test in every subscript; a pointer costs
one word and no test. With NUMBA_BOUNDSCHECK=1 the arrays stay arrays and every access is checked,
which is how the tests show that the kernels stay inside their buffers.
"""

from ctypes import addressof, c_char
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

# An array of any type, or a pointer to its first item once it has passed through `pointers`.
Buffer: TypeAlias = Any
# What Python hands to a kernel must name its dtype and dimensions, and be C-contiguous.
Bools: TypeAlias = Annotated[Any, np.bool_, 1]
UInt8s: TypeAlias = Annotated[Any, np.uint8, 1]
UInt32s: TypeAlias = Annotated[Any, np.uint32, 1]
UInt64s: TypeAlias = Annotated[Any, np.uint64, 1]
Int32s: TypeAlias = Annotated[Any, np.int32, 1]
Int64s: TypeAlias = Annotated[Any, np.int64, 1]
Float64s: TypeAlias = Annotated[Any, np.float64, 1]
UInt8s2D: TypeAlias = Annotated[Any, np.uint8, 2]
Int32s2D: TypeAlias = Annotated[Any, np.int32, 2]
Int64s2D: TypeAlias = Annotated[Any, np.int64, 2]
Float64s2D: TypeAlias = Annotated[Any, np.float64, 2]


CACHE_LINE = 64


def aligned_zeros(dtype: Any, length: int) -> Buffer:
    """An array of zeros that begins on a cache line, as a store across two lines is slow."""
    size = length * np.dtype(dtype).itemsize
    room: Buffer = np.zeros(size + CACHE_LINE, np.uint8)
    return np.frombuffer(room, dtype, length, -addressof(c_char.from_buffer(room)) % CACHE_LINE)


class Intrinsic(NamedTuple):
    """A stand-in for the function of this name in `intrinsics`, which only kernels can call."""

    name: str


intrinsic: Any = Intrinsic
# (record): the same named tuple, with each flat array of numbers in it replaced by a pointer.
pointers = intrinsic("pointers")
advance = intrinsic("advance")  # (buffer, items): buffer[items:]
# Like `advance`, but the pointer is kept in a register.
# A tight loop is quicker if it needs no index register.
hold = intrinsic("hold")
