"""Two classes with whole-number draws: the counts of a set of rows, packed in one word.

The word holds three fields: rows, draws, and draws of the second class. Adding two words adds all
three, so a histogram update is a single addition. Short counts do the same in 32 bits. Those of a
node of many classes have two fields, rows and draws.
"""

from ginigrove.forest.split.best_cut import NO_GAIN
from ginigrove.forest.split.gini import two_class_gains, two_class_weights
from ginigrove.forest.split.workspace import Node, UnpackedCounts
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.lanes import Lanes, int32s, int64s, minimum, where

BITS = 21  # The bits in each field of a 64-bit word.
SHORT_BITS = 10  # The bits in each field of a 32-bit word, for nodes of few draws.
HALF_BITS = 15  # The same, for the two fields of a node of many classes.
FIELD = (1 << BITS) - 1
SHORT_FIELD = (1 << SHORT_BITS) - 1
HALF_FIELD = (1 << HALF_BITS) - 1


@inline
def pack(counts: UnpackedCounts) -> Lanes:
    return int64s(counts.rows) | int64s(counts.draws) << BITS | int64s(counts.second) << 2 * BITS


@inline
def pack_short(counts: UnpackedCounts) -> Lanes:
    return counts.rows | counts.draws << SHORT_BITS | counts.second << 2 * SHORT_BITS


@inline
def unpack(counts: Lanes) -> UnpackedCounts:
    rows, draws = int32s(counts) & FIELD, int32s(counts >> BITS) & FIELD
    return UnpackedCounts(rows, draws, int32s(counts >> 2 * BITS))


@inline
def unpack_short(counts: Lanes) -> UnpackedCounts:
    draws = counts >> SHORT_BITS & SHORT_FIELD
    return UnpackedCounts(counts & SHORT_FIELD, draws, counts >> 2 * SHORT_BITS)


@inline
def node_counts(node: Node) -> UnpackedCounts:
    return UnpackedCounts(node.size, node.counts >> BITS & FIELD, node.counts >> 2 * BITS)


@inline
def has_leaf_limits(node: Node) -> bool:
    return node.min_rows > 1 or node.min_weight > min(node.factors[0], node.factors[1])


@inline
def legal_gains(left: UnpackedCounts, node: Node) -> Lanes:
    """The gains of eight cuts, or NO_GAIN where a child would be too small."""
    gains = two_class_gains(left.draws, left.second, node_counts(node), node, node.options)
    is_legal = minimum(left.rows, node.size - left.rows) >= node.min_rows
    if node.min_weight > 0:
        weight = two_class_weights(left.draws, left.second, node)
        is_legal = is_legal & (minimum(weight, node.weight - weight) >= node.min_weight)
    return where(is_legal, gains, NO_GAIN)
