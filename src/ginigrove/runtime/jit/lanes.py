"""Eight numbers worked on at once, for kernels that must be vectorised.

LLVM's own vectoriser needs long loops, and most nodes of a tree are short. `Lanes` is an LLVM
vector, which becomes AVX, SSE or NEON code to suit the processor. Arithmetic and comparisons act
lane by lane, and a plain number stands for eight copies of itself.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.pointers import Buffer, intrinsic

WIDTH = 8
Lanes: TypeAlias = Any

# (number, or lanes of whole numbers that are not negative): lanes of that type.
int32s, int64s, floats = map(intrinsic, ["int32s", "int64s", "floats"])
# (a, b): the larger or smaller in each lane; `b` where either is NaN.
maximum, minimum = map(intrinsic, ["maximum", "minimum"])
# (lanes): one number.
lane_sum, lane_max, lane_min = map(intrinsic, ["lane_sum", "lane_max", "lane_min"])
running_sum = intrinsic("running_sum")  # (lanes): as `np.cumsum`
reinterpret = intrinsic("reinterpret")  # (lanes): the bits of floats as int64s, or the reverse
lane_numbers = intrinsic("lane_numbers")  # (): 0, 1, ..., 7
where = intrinsic("where")  # (mask, a, b): as in NumPy
permute = intrinsic("permute")  # (values, order): values[order[lane]]
bits = intrinsic("bits")  # (mask): a number from 0 to 255, with lane 0 as its lowest bit
# (number): as `int.bit_count` and `int.bit_length`.
count_bits, bit_length = map(intrinsic, ["count_bits", "bit_length"])

load = intrinsic("load")  # (buffer, index): buffer[index : index + 8]
store = intrinsic("store")  # (buffer, index, values): buffer[index : index + 8] = values
take = intrinsic("take")  # (buffer, places): buffer[places[lane]]
# (buffer, places, start): buffer[places[start + lane]], quicker than `take` of a `load`.
take_listed = intrinsic("take_listed")
# (data, indices, start, shift): 1 or 4 bytes, from byte `indices[start + lane] << shift` of `data`.
gather_bytes, gather_words = map(intrinsic, ["gather_bytes", "gather_words"])
# (buffer, start, shift): `load` and `>>`, but a number at a time, which is how `add_at` needs them.
load_shifted = intrinsic("load_shifted")
# (target, places, offsets, values, start): target[places[lane] + offset] += values[start + lane].
# The lanes take turns through the tuple of offsets.
add_at = intrinsic("add_at")

# For each mask of lanes, the order that brings the chosen ones to the front.
_CHOSEN_FIRST = np.array(
    [sorted(range(WIDTH), key=lambda lane: not mask >> lane & 1) for mask in range(1 << WIDTH)],
    np.uint8,
).ravel()

_FRACTION_BITS = 52
_BIAS = 1023
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ONE = _BIAS << _FRACTION_BITS
_LEAST_NORMAL = 2.0**-1022
_LOG_2 = math.log(2)


@inline
def append_chosen(target: Buffer, size: int, values: Lanes, chosen: int) -> int:
    """Append the lanes whose bit is set, and return the new size. It writes eight items."""
    store(target, size, permute(values, int32s(load(_CHOSEN_FIRST, chosen * WIDTH))))
    return size + count_bits(chosen)


@routine
def log(values: Lanes) -> Lanes:
    """The natural logarithm of positive, finite floats, within two units of the last place.

    The C library's `log` takes one number at a time, and its last bit varies between systems.
    """
    is_tiny = values < _LEAST_NORMAL
    pattern = reinterpret(where(is_tiny, values * 2.0**_FRACTION_BITS, values))
    # Write each value as m * 2**exponent, with m between the roots of a half and of two.
    biased = (pattern + (_ONE - _ROOT_HALF)) >> _FRACTION_BITS
    excess = reinterpret(pattern + _ONE - (biased << _FRACTION_BITS)) - 1.0  # m - 1
    exponent = floats(int32s(biased)) - where(is_tiny, floats(_BIAS + _FRACTION_BITS), _BIAS)
    # With s = (m - 1) / (m + 1), log m = 2s + s (2s^2/3 + 2s^4/5 + ...), and 2s = (m - 1)(1 - s).
    s = excess / (excess + 2.0)
    square, series = s * s, floats(0.0)
    for odd in range(21, 1, -2):
        series = (series + 2.0 / odd) * square
    return exponent * _LOG_2 + (excess - s * (excess - series))
