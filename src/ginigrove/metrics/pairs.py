"""Counting the rightly ordered pairs among millions of scores, with only the smaller class sorted.

Every score is looked up among that class's scores. An index says where to look: the range of the
scores' bits is cut into cells, and each cell into as many slots as it holds sorted scores. A slot
then holds about one, however the scores are spread, so eight lanes nearly always settle the place.
"""

from typing import NamedTuple

import numpy as np

from ginigrove.metrics.inputs import Array
from ginigrove.runtime.jit.compile import inline, kernel, signed
from ginigrove.runtime.jit.lanes import WIDTH, bits, count_bits, load
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int64s, UInt32s, pointers
from ginigrove.runtime.threads import blocks, map_in_threads

_CELLS, _BATCH, _ROWS_A_TASK, _THREADS = 1 << 12, 256, 1 << 19, 2


class _Index(NamedTuple):
    size: int
    ordered: Float64s  # The sorted scores, followed by lanes of infinity.
    first_in_cell: Int64s  # Each of these two counts the sorted scores that come before.
    first_in_slot: UInt32s


def count_doubled_wins(is_positive: Array, scores: Array, positives: int) -> int:
    """Count two for each positive above a negative, and one for a tie. Both classes must occur."""
    negatives, scores = len(scores) - positives, np.ascontiguousarray(scores)
    size = min(positives, negatives)
    ordered = np.append(scores.compress(is_positive == (positives == size)), [np.inf] * WIDTH)
    ordered.sort()
    index = _Index(size, ordered, np.zeros(_CELLS + 2, np.int64), np.zeros(size + 2, np.uint32))
    _fill_index(index)

    def count(rows: slice) -> int:
        return _count_below(scores[rows], index, np.empty(2 * _BATCH, np.int64), np.empty(_BATCH))

    # Whatever their order, the pairs within the sorted class add its size squared.
    below = sum(map_in_threads(count, list(blocks(len(scores), _ROWS_A_TASK)), _THREADS)) - size**2
    return 2 * positives * negatives - below if positives == size else below


@kernel
def _fill_index(index: _Index) -> None:
    index = pointers(index)
    span = _span(index)
    for item in range(index.size):
        index.first_in_cell[int(_position(index.ordered[item], span)) + 1] += 1
    for cell in range(_CELLS + 1):
        index.first_in_cell[cell + 1] += index.first_in_cell[cell]
    for item in range(index.size):
        index.first_in_slot[_slot(index.ordered[item], span, index) + 1] += 1
    for slot in range(index.size + 1):
        index.first_in_slot[slot + 1] += index.first_in_slot[slot]


@kernel
def _count_below(scores: Float64s, index: _Index, places: Int64s, ends: Float64s) -> int:
    """For each of `scores`, count two for each sorted score below it and one for each equal one."""
    index, slots, firsts = pointers(index), pointers(places), pointers(places[_BATCH:])
    span, total = _span(index), 0
    for start in range(0, len(scores), _BATCH):
        # Each read that misses the cache has a short loop of its own, so that many overlap.
        some = scores[start : start + _BATCH]
        for item, score in enumerate(some):
            slots[item] = _slot(score, span, index)
        for item in range(len(some)):
            firsts[item] = index.first_in_slot[slots[item]]
        for item in range(len(some)):
            ends[item] = max(index.ordered[firsts[item]], index.ordered[firsts[item] + WIDTH - 1])
        for item, score in enumerate(some):
            if ends[item] > score:
                near = load(index.ordered, firsts[item])
                total += count_bits(bits(near < score) << WIDTH | bits(near <= score))
                total += 2 * firsts[item]
            else:
                end = signed(index.first_in_slot[slots[item] + 1])
                total += _bisect(index.ordered, firsts[item], end, score, False)
                total += _bisect(index.ordered, firsts[item], end, score, True)
    return total


@inline
def _span(index: _Index) -> tuple[int, int, float]:
    """Return the lowest key, the highest key, and the number of cells from one key to the next."""
    low, high = _key(index.ordered[0]), _key(index.ordered[index.size - 1])
    return low, high, _CELLS / (high - low + 1)


@inline
def _key(score: float) -> int:
    """Return a whole number that never falls as the score rises. Both zeros have the same one."""
    word = signed(np.float64(score + 0.0).view(np.int64))
    return (word ^ (word >> 63 & 2**63 - 1)) >> 1


@inline
def _position(score: float, span: tuple[int, int, float]) -> float:
    """Return the score's cell, with its place inside that cell as the fraction."""
    return (min(max(_key(score), span[0]), span[1]) - span[0]) * span[2]


@inline
def _slot(score: float, span: tuple[int, int, float], index: _Index) -> int:
    position = _position(score, span)
    first, end = index.first_in_cell[int(position)], index.first_in_cell[int(position) + 1]
    return first + int((position - int(position)) * (end - first))


@inline
def _bisect(ordered: Buffer, first: int, end: int, score: float, counts_equal: bool) -> int:
    """Find the place of the score in a crowded slot, which is most often one long tie."""
    if ordered[first] == ordered[end - 1]:
        return end if counts_equal or ordered[first] < score else first
    while first < end:
        middle = first + end >> 1
        if ordered[middle] < score or (counts_equal and ordered[middle] == score):
            first = middle + 1
        else:
            end = middle
    return first
