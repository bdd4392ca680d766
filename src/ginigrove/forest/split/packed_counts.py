"""Two classes with whole-number weights: the counts of a set of rows, packed in one word.

The word holds three fields: rows, weight, and weight of the second class. Adding two words adds
all three, so a histogram update is a single addition.
"""

import numpy as np

from ginigrove.forest.split.gini import two_class_gains
from ginigrove.forest.split.keys import HIGHEST_KEY
from ginigrove.forest.split.workspace import NO_GAIN, Cut, Node, Scratch, UnpackedCounts
from ginigrove.runtime.jit.compile import inline, routine, signed
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    Lanes,
    floats,
    int32s,
    int64s,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    maximum,
    minimum,
    store,
    where,
)

BITS = 21  # per field of a 64-bit word
SHORT_BITS = 10  # per field of a 32-bit one, for nodes of little weight
FIELD = (1 << BITS) - 1
SHORT_FIELD = (1 << SHORT_BITS) - 1


@inline
def pack(counts: UnpackedCounts) -> Lanes:
    return int64s(counts.rows) | int64s(counts.weight) << BITS | int64s(counts.second) << 2 * BITS


@inline
def pack_short(counts: UnpackedCounts) -> Lanes:
    return counts.rows | counts.weight << SHORT_BITS | counts.second << 2 * SHORT_BITS


@inline
def unpack(counts: Lanes) -> UnpackedCounts:
    rows, weight = int32s(counts) & FIELD, int32s(counts >> BITS) & FIELD
    return UnpackedCounts(rows, weight, int32s(counts >> 2 * BITS))


@inline
def unpack_short(counts: Lanes) -> UnpackedCounts:
    weight = counts >> SHORT_BITS & SHORT_FIELD
    return UnpackedCounts(counts & SHORT_FIELD, weight, counts >> 2 * SHORT_BITS)


@inline
def legal_gains(left: UnpackedCounts, node: Node) -> Lanes:
    """The gains of eight cuts, or NO_GAIN where a child would be too small."""
    fewer_rows = minimum(left.rows, node.size - left.rows)
    less_weight = minimum(left.weight, int(node.weight) - left.weight)
    is_legal = (fewer_rows >= node.min_rows) & (less_weight >= int(np.ceil(node.min_weight)))
    gains = two_class_gains(left.weight, left.second, node.counts >> 2 * BITS, node, node.options)
    return where(is_legal, gains, NO_GAIN)


@inline
def pick_cut(best_gains: Lanes, count: int, floor: float, scratch: Scratch) -> Cut:
    """The best of the scored candidates. Its key is looked up only if it reaches `floor`."""
    gain = lane_max(best_gains)
    keys = int32s(HIGHEST_KEY)
    if gain >= floor:
        for start in range(0, count, WIDTH):
            is_best = load(scratch.cut_gains, start) == gain
            keys = minimum(keys, where(is_best, load(scratch.cut_keys, start), HIGHEST_KEY))
    return Cut(gain, signed(lane_min(keys)))


@routine
def best_listed_cut(count: int, node: Node, floor: float, scratch: Scratch) -> Cut:
    """The best candidate in `cut_keys`, given the left side of each in `cut_counts`."""
    best = floats(NO_GAIN)
    for start in range(0, count, WIDTH):
        # Lanes past the last candidate become an empty left side, which is never legal.
        counts = where(lane_numbers() < count - start, load(scratch.cut_counts, start), 0)
        block = legal_gains(unpack(counts), node)
        store(scratch.cut_gains, start, block)
        best = maximum(best, block)
    return pick_cut(best, count, floor, scratch)
