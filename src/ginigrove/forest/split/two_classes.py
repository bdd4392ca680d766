"""The best cut of one column in a node of two classes. `search` explains the method."""

from ginigrove.forest.split.gini import two_class_bounds
from ginigrove.forest.split.keys import MISSING, Buckets, sort_open_buckets
from ginigrove.forest.split.packed_counts import (
    BITS,
    best_listed_cut,
    legal_gains,
    pick_cut,
    unpack,
    unpack_short,
)
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.forest.split.workspace import (
    CONSTANT,
    NO_GAIN,
    ColumnRanks,
    Cut,
    Node,
    Scratch,
    better,
    padded,
)
from ginigrove.runtime.jit.compile import inline, routine, signed
from ginigrove.runtime.jit.lanes import (
    COPIES,
    WIDTH,
    add_at,
    bits,
    floats,
    gather_bytes,
    int32s,
    lane_numbers,
    load,
    maximum,
    store,
    where,
)


@inline
def has_leaf_limits(node: Node) -> bool:
    return node.min_rows > 1 or node.min_weight > 1


@inline
def count_candidates(span: int, node: Node) -> int:
    """The length of the shortest list of keys that is sure to hold the best cut."""
    return min(span, node.size if has_leaf_limits(node) else 2 * node.rare_size)


@inline
def _list_candidates(low: int, span: int, count: int, node: Node, scratch: Scratch) -> None:
    if count == span:
        for start in range(0, count, WIDTH):
            store(scratch.cut_keys, start, lane_numbers() + (low + start))
    elif count == node.size:
        for start in range(0, count, WIDTH):
            store(scratch.cut_keys, start, load(scratch.keys, start))
    else:
        # The gain is convex along a run of one class, so it peaks next to a row of the other.
        for below in range(2):
            for start in range(0, node.rare_size, WIDTH):
                keys = load(scratch.keys, node.rare_start + start)
                store(scratch.cut_keys, below * node.rare_size + start, keys - below)


@inline
def search_by_comparing(low: int, span: int, node: Node, floor: float, scratch: Scratch) -> Cut:
    """The best cut of a small node, by comparing every row with eight candidates at a time.

    Lanes past the last candidate hold stale keys. Those are cuts too, and get their true gain.
    """
    count = count_candidates(span, node)
    _list_candidates(low, span, count, node, scratch)
    best = floats(NO_GAIN)
    for start in range(0, count, WIDTH):
        candidates, left = load(scratch.cut_keys, start), int32s(0)
        for first in range(0, node.size, WIDTH):
            for lane in range(WIDTH):
                counts = int32s(scratch.short_counts[first + lane])
                left = left + where(candidates < scratch.keys[first + lane], 0, counts)
        block = legal_gains(unpack_short(left), node)
        store(scratch.cut_gains, start, block)
        best = maximum(best, block)
    return pick_cut(best, count, floor, scratch)


@inline
def _copy_stride(n_buckets: int, node: Node) -> int:
    """The distance between copies of the histogram; 0 where merging them would not pay."""
    return padded(n_buckets) if node.size >= 8 * n_buckets else 0


@routine
def _list_boundaries(buckets: Buckets, stride: int, scratch: Scratch) -> None:
    """List the cut after each bucket with the counts on its left, and clear the histogram."""
    histogram = scratch.histogram
    for start in range(0, stride, WIDTH):
        merged = load(histogram, start)
        for copy in range(1, COPIES):
            merged = merged + load(histogram, copy * stride + start)
            store(histogram, copy * stride + start, 0)
        store(histogram, start, merged)
    left = 0
    for start in range(0, buckets.size, WIDTH):
        for lane in range(WIDTH):
            left += histogram[start + lane]
            scratch.cut_counts[start + lane] = left
        store(histogram, start, 0)
        ends = lane_numbers() + (start + 1) << buckets.shift
        store(scratch.cut_keys, start, ends + (buckets.low - 1))


@routine
def search_by_counting(
    column: ColumnRanks, node: Node, floor: float, scratch: Scratch
) -> tuple[Cut, bool]:
    """The best cut of a one-byte column, with a bucket per rank, and whether missing goes right."""
    size = column.top + 1
    stride = _copy_stride(size, node)
    for first in range(0, node.size, WIDTH):
        ranks = gather_bytes(column.ranks, node.rows, first, column.stride_log)
        add_at(scratch.histogram, ranks, stride, scratch.counts, first)
    _list_boundaries(Buckets(MISSING, 0, size), stride, scratch)

    left = scratch.cut_counts
    key = column.ranks[signed(node.rows[0]) << column.stride_log]
    if left[key] - (left[key - 1] if key else 0) == node.counts:
        return Cut(CONSTANT, 0), False
    missing_left = best_listed_cut(size, node, floor, scratch)
    missing = left[MISSING]
    if missing:
        for start in range(0, size, WIDTH):
            store(left, start, load(left, start) - missing)
        missing_right = best_listed_cut(size, node, floor, scratch)
        if missing_right.gain >= missing_left.gain:
            return missing_right, True
    return missing_left, False


@routine
def search_by_buckets(
    buckets: Buckets, node: Node, floor: float, paths: SearchPaths, scratch: Scratch
) -> Cut:
    stride = _copy_stride(buckets.size, node)
    for first in range(0, node.size, WIDTH):
        places = (load(scratch.keys, first) - buckets.low) >> buckets.shift
        add_at(scratch.histogram, places, stride, scratch.counts, first)
    _list_boundaries(buckets, stride, scratch)
    best = best_listed_cut(buckets.size, node, floor, scratch)
    if buckets.shift and _open_buckets(buckets, max(floor, best.gain), node, scratch):
        count = _list_inner_cuts(buckets, node, paths, scratch)
        best = better(best, best_listed_cut(count, node, floor, scratch))
    return best


@inline
def _open_buckets(buckets: Buckets, floor: float, node: Node, scratch: Scratch) -> bool:
    """Mark the buckets whose bound reaches `floor`, and return whether there are any."""
    left, edges = scratch.cut_counts, scratch.edges
    for start in range(0, buckets.size, WIDTH):
        store(edges, start + 1, load(left, start))
    # A bucket of one class peaks at an end, which was scored, unless a limit forbids that end.
    least_mix = 0 if has_leaf_limits(node) else 1
    any_open = 0
    for start in range(0, buckets.size, WIDTH):
        before = unpack(load(edges, start))
        inside = unpack(load(left, start) - load(edges, start))
        bound = two_class_bounds(before, inside, node.counts >> 2 * BITS, node)
        is_mixed = (inside.weight - inside.second >= least_mix) & (inside.second >= least_mix)
        is_open = (bound >= floor) & (inside.rows > 1) & is_mixed
        store(scratch.bucket_is_open, start, int32s(is_open))
        any_open |= bits(is_open)
    return any_open != 0


@inline
def _list_inner_cuts(buckets: Buckets, node: Node, paths: SearchPaths, scratch: Scratch) -> int:
    """List a candidate after each distinct key in the open buckets, and return their number."""
    count, left, previous = 0, 0, -1
    for item in range(sort_open_buckets(node.size, buckets, paths, scratch)):
        key = scratch.order_keys[item]
        bucket = (key - buckets.low) >> buckets.shift
        edge = scratch.edges[bucket]
        left = (left if bucket == previous else edge) + scratch.counts[scratch.order[item]]
        scratch.cut_keys[count], scratch.cut_counts[count] = key, left
        count += key != scratch.order_keys[item + 1]
        previous = bucket
    return count
