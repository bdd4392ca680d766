"""Two classes with whole-number weights: a set of rows as one word, and the gain of a cut.

A tally holds three fields: rows, weight, and weight of the second class. Adding two tallies adds
all three, so a histogram update is a single addition.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.split.entropy import two_class_gains
from ginigrove.forest.split.keys import HIGHEST_KEY
from ginigrove.forest.split.rules import Rules
from ginigrove.forest.split.workspace import NO_GAIN, Cut, Node, Scratch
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

BITS = 21  # per field of a 64-bit tally
SHORT_BITS = 10  # per field of a 32-bit one, for light nodes
FIELD = (1 << BITS) - 1
SHORT_FIELD = (1 << SHORT_BITS) - 1


class TallyFields(NamedTuple):
    rows: Lanes
    weight: Lanes
    second: Lanes


@inline
def pack(counts: TallyFields) -> Lanes:
    return int64s(counts.rows) | int64s(counts.weight) << BITS | int64s(counts.second) << 2 * BITS


@inline
def pack_short(counts: TallyFields) -> Lanes:
    return counts.rows | counts.weight << SHORT_BITS | counts.second << 2 * SHORT_BITS


@inline
def unpack(tallies: Lanes) -> TallyFields:
    rows, weight = int32s(tallies) & FIELD, int32s(tallies >> BITS) & FIELD
    return TallyFields(rows, weight, int32s(tallies >> 2 * BITS))


@inline
def unpack_short(tallies: Lanes) -> TallyFields:
    weight = tallies >> SHORT_BITS & SHORT_FIELD
    return TallyFields(tallies & SHORT_FIELD, weight, tallies >> 2 * SHORT_BITS)


@inline
def gains(left_weight: Lanes, left_second: Lanes, node: Node, rules: Rules | None) -> Lanes:
    """The gain of each cut, legal or not; 0 where a side is empty."""
    second = node.tally >> 2 * BITS
    if rules is not None and rules.is_entropy:
        return two_class_gains(left_weight, left_second, int(node.weight), second, rules)
    left = floats(left_weight)
    excess = floats(left_second) * node.weight - left * float(second)
    return (excess + excess) * excess / maximum(left * (node.weight - left), 1.0)


@inline
def legal_gains(left: TallyFields, node: Node) -> Lanes:
    fewer_rows = minimum(left.rows, node.size - left.rows)
    less_weight = minimum(left.weight, int(node.weight) - left.weight)
    is_legal = (fewer_rows >= node.min_rows) & (less_weight >= int(np.ceil(node.min_weight)))
    return where(is_legal, gains(left.weight, left.second, node, node.rules), NO_GAIN)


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
    """The best candidate in `cut_keys`, given the left side of each in `cut_tallies`."""
    best = floats(NO_GAIN)
    for start in range(0, count, WIDTH):
        # Lanes past the last candidate become an empty left side, which is never legal.
        tallies = where(lane_numbers() < count - start, load(scratch.cut_tallies, start), 0)
        block = legal_gains(unpack(tallies), node)
        store(scratch.cut_gains, start, block)
        best = maximum(best, block)
    return pick_cut(best, count, floor, scratch)
