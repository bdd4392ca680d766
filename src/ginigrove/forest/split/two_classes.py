"""The cuts of one column in a node of two classes, by buckets. `search` explains the method."""

from ginigrove.forest.split.best_cut import best_gain, offer_cuts
from ginigrove.forest.split.gini import BOUND_SLACK, two_class_bounds
from ginigrove.forest.split.keys import MISSING, Buckets, last_keys, sort_open_buckets
from ginigrove.forest.split.packed_counts import has_leaf_limits, legal_gains, node_counts, unpack
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.forest.split.workspace import COPIES, COPY_STRIDE, ColumnRanks, Node, Scratch
from ginigrove.runtime.jit.compile import inline, routine, signed
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    Lanes,
    add_at,
    bits,
    gather_bytes,
    int32s,
    lane_numbers,
    load,
    load_shifted,
    running_sum,
    store,
    where,
)


@inline
def _has_copies(n_buckets: int, node: Node) -> bool:
    """Whether merging copies of the histogram would pay."""
    return n_buckets <= COPY_STRIDE and node.items >= 8 * n_buckets


@inline
def _count(buckets: Lanes, offset: int, has_copies: bool, first: int, scratch: Scratch) -> None:
    counts = scratch.items.counts
    if has_copies:
        offsets = offset, offset + COPY_STRIDE, offset + 2 * COPY_STRIDE, offset + 3 * COPY_STRIDE
        add_at(scratch.histogram, buckets, offsets, counts, first)
    else:
        add_at(scratch.histogram, buckets, (offset,), counts, first)


@routine
def _list_boundaries(buckets: Buckets, has_copies: bool, scratch: Scratch) -> None:
    """List the cut after each bucket with the counts on its left, and clear the histogram."""
    histogram, before = scratch.histogram, 0
    for start in range(0, buckets.size, WIDTH):
        merged = load(histogram, start)
        store(histogram, start, 0)
        if has_copies:
            for copy in range(1, COPIES):
                merged = merged + load(histogram, copy * COPY_STRIDE + start)
                store(histogram, copy * COPY_STRIDE + start, 0)
        store(scratch.cut_counts, start, running_sum(merged) + before)
        store(scratch.cut_keys, start, last_keys(start, buckets))
        before = scratch.cut_counts[start + WIDTH - 1]


@routine
def _offer_listed(count: int, node: Node, turn: int, scratch: Scratch) -> None:
    """Score the candidates in `cut_keys`, given the left side of each in `cut_counts`."""
    for start in range(0, count, WIDTH):
        # Lanes past the last candidate become an empty left side, which is never legal.
        counts = where(lane_numbers() < count - start, load(scratch.cut_counts, start), 0)
        offer_cuts(legal_gains(unpack(counts), node), load(scratch.cut_keys, start), turn, scratch)


@routine
def search_by_counting(column: ColumnRanks, node: Node, turn: int, scratch: Scratch) -> bool:
    """Search a one-byte column, with a bucket per rank. Return whether it varies."""
    size = column.top + 1
    has_copies = _has_copies(size, node)
    for first in range(0, node.size, WIDTH):
        # A constant shift is free, as part of the address. Only a block spreads bytes apart.
        if column.stride_log:
            _count(gather_bytes(column.ranks, node.places, first, 2), 0, has_copies, first, scratch)
        else:
            _count(gather_bytes(column.ranks, node.places, first, 0), 0, has_copies, first, scratch)
    _list_boundaries(Buckets(MISSING, 0, size), has_copies, scratch)

    left = scratch.cut_counts
    key = column.ranks[signed(node.places[0]) << column.stride_log]
    if left[key] - (left[key - 1] if key else 0) == node.counts:
        return False
    missing = left[MISSING]
    if missing:
        _offer_listed(size, node, turn + 1, scratch)
        for start in range(0, size, WIDTH):
            store(left, start, load(left, start) - missing)
    _offer_listed(size if missing else size - 1, node, turn, scratch)
    return True


@routine
def search_by_buckets(
    buckets: Buckets, node: Node, turn: int, paths: SearchPaths, scratch: Scratch
) -> None:
    has_copies = _has_copies(buckets.size, node)
    for first in range(0, node.items, WIDTH):
        own = load_shifted(scratch.keys, first, buckets.shift)
        _count(own, -(buckets.low >> buckets.shift), has_copies, first, scratch)
    _list_boundaries(buckets, has_copies, scratch)
    _offer_listed(buckets.size - 1, node, turn, scratch)
    if buckets.shift and _open_buckets(buckets, node, scratch):
        _offer_listed(_list_inner_cuts(buckets, node, paths, scratch), node, turn, scratch)


@inline
def _open_buckets(buckets: Buckets, node: Node, scratch: Scratch) -> bool:
    """Mark the buckets whose bound reaches the best gain, and return whether there are any."""
    left, edges = scratch.cut_counts, scratch.edges
    for start in range(0, buckets.size, WIDTH):
        store(edges, start + 1, load(left, start))
    # A bucket of one class peaks at an end, which was scored, unless a limit forbids that end.
    least_mix = 0 if has_leaf_limits(node) else 1
    floor, any_open = best_gain(scratch) / BOUND_SLACK, 0
    for start in range(0, buckets.size, WIDTH):
        before = unpack(load(edges, start))
        inside = unpack(load(left, start) - load(edges, start))
        bound = two_class_bounds(before, inside, node_counts(node), node)
        is_mixed = (inside.draws - inside.second >= least_mix) & (inside.second >= least_mix)
        is_open = (bound >= floor) & (inside.rows > 1) & is_mixed
        store(scratch.bucket_is_open, start, int32s(is_open))
        any_open |= bits(is_open)
    return any_open != 0


@inline
def _list_inner_cuts(buckets: Buckets, node: Node, paths: SearchPaths, scratch: Scratch) -> int:
    """List a candidate after each distinct key in the open buckets, and return their number."""
    count, left, previous = 0, 0, -1
    for item in range(sort_open_buckets(node.items, buckets, paths, scratch)):
        key = scratch.order_keys[item]
        bucket = (key - buckets.low) >> buckets.shift
        edge = scratch.edges[bucket]
        left = (left if bucket == previous else edge) + scratch.items.counts[scratch.order[item]]
        scratch.cut_keys[count], scratch.cut_counts[count] = key, left
        count += key != scratch.order_keys[item + 1]
        previous = bucket
    return count
