"""The cuts of a small node, or of a column with few keys: each row is compared with eight
candidates at a time, with no branch and no sorting."""

from ginigrove.forest.split.best_cut import offer_cuts
from ginigrove.forest.split.many_classes import legal_class_gains
from ginigrove.forest.split.packed_counts import (
    HALF_BITS,
    HALF_FIELD,
    has_leaf_limits,
    legal_gains,
    unpack_short,
)
from ginigrove.forest.split.workspace import Node, Scratch
from ginigrove.runtime.jit.compile import inline
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    Lanes,
    floats,
    int32s,
    lane_numbers,
    load,
    store,
    where,
)
from ginigrove.runtime.jit.pointers import Buffer, hold


@inline
def count_candidates(span: int, node: Node) -> int:
    """The length of the shortest list of keys that is sure to hold the best cut."""
    has_rare_run = node.rare_size > 0 and not has_leaf_limits(node)
    return min(span, 2 * node.rare_size if has_rare_run else node.items)


@inline
def search_by_comparing(low: int, span: int, node: Node, turn: int, scratch: Scratch) -> None:
    """Offer the cuts of a column, by comparing each row with each candidate.

    Lanes past the last candidate hold stale keys, which are cuts too and get their true gain.
    """
    count, candidates = count_candidates(span, node), scratch.cut_keys
    if node.items <= (count + WIDTH - 1) & -WIDTH:
        candidates = scratch.keys
    elif count == span:
        for start in range(0, count, WIDTH):
            store(candidates, start, lane_numbers() + (low + start))
    else:
        # The gain is convex along a run of one class, so it peaks next to a row of the other.
        for below in range(2):
            for start in range(0, node.rare_size, WIDTH):
                keys = load(scratch.keys, node.rare_start + start)
                store(candidates, below * node.rare_size + start, keys - below)
    for start in range(0, count, WIDTH):
        keys = load(candidates, start)
        if node.counts:
            gains = legal_gains(unpack_short(_count_left(keys, node, scratch)), node)
        else:
            gains = _many_class_gains(keys, node, scratch)
        offer_cuts(gains, keys, turn, scratch)


@inline
def _count_left(candidates: Lanes, node: Node, scratch: Scratch) -> Lanes:
    """The short counts on the left of each candidate."""
    left = int32s(0)
    for first in range(0, node.items, WIDTH):
        keys, counts = hold(scratch.keys, first), hold(scratch.items.short_counts, first)
        for lane in range(WIDTH):
            left = left + where(candidates < keys[lane], 0, int32s(counts[lane]))
    return left


@inline
def _many_class_gains(candidates: Lanes, node: Node, scratch: Scratch) -> Lanes:
    items, before, weight = scratch.items, floats(0), floats(0)
    if node.is_weighted:
        _add_up(candidates, items.weights, floats(0), scratch.class_sums, node, scratch)
        counts = _count_left(candidates, node, scratch)
    else:
        kept = scratch.class_counts
        counts = _add_up(candidates, items.short_counts, int32s(0), kept, node, scratch)
    for label in range(node.n_classes):
        last = items.class_ends[label] - 1
        place = (items.classes[last & -WIDTH] * WIDTH + (last & WIDTH - 1)) * WIDTH
        if node.is_weighted:
            after = load(scratch.class_sums, place)
            own = after - before
        else:
            after = floats(load(scratch.class_counts, place) >> HALF_BITS)
            own = (after - before) * scratch.class_factors[label]
        store(scratch.class_left, label * WIDTH, own)
        before, weight = after, weight + own
    rows = floats(counts & HALF_FIELD)
    return legal_class_gains(scratch.class_left, WIDTH, rows, weight, node, scratch, node.options)


@inline
def _add_up(
    candidates: Lanes, values: Buffer, zeros: Lanes, sums: Buffer, node: Node, scratch: Scratch
) -> Lanes:
    """Sum the values on the left of each candidate, and keep the running sums in `sums`.

    Items are sorted by class, so only the sums at each class's last item are needed. Keeping eight
    items' sums under the class of the first saves those, and takes room only by classes.
    """
    left = zeros
    for first in range(0, node.items, WIDTH):
        keys, own = hold(scratch.keys, first), hold(values, first)
        kept = hold(sums, scratch.items.classes[first] * WIDTH * WIDTH)
        for lane in range(WIDTH):
            left = where(candidates < keys[lane], left, left + own[lane])
            store(kept, lane * WIDTH, left)
    return left
