"""The best cut of one column, for any classes and weights. `splitting` explains the method.

Classes are numbered within the node, so the work shrinks as the nodes grow purer. Lanes run across
classes, and those past the last class hold zeros.
"""

from ginigrove.forest.keys import Buckets, last_key, sort_open_buckets
from ginigrove.forest.settings import SearchPaths
from ginigrove.forest.workspace import NO_GAIN, Cut, Node, Scratch, better, padded
from ginigrove.runtime.compile import inline, routine
from ginigrove.runtime.lanes import (
    WIDTH,
    Lanes,
    add_at,
    floats,
    lane_numbers,
    lane_sum,
    load,
    maximum,
    store,
    where,
)
from ginigrove.runtime.pointers import advance

# With fractional weights, a side far lighter than this share of the node is lost in rounding.
_ROUNDING = 2.0**-52
# Rounding must never close a bucket that holds the best cut.
_BOUND_SLACK = 1 + 1e-9


@inline
def _legal_gain(squares: Lanes, left_rows: int, left_weight: float, node: Node) -> float:
    right_weight = max(node.weight - left_weight, node.weight * _ROUNDING)
    is_legal = (min(left_rows, node.size - left_rows) >= node.min_rows) & (
        min(left_weight, right_weight) >= node.min_weight
    )
    gain = lane_sum(squares) / (left_weight * right_weight)
    return gain if is_legal else NO_GAIN


@inline
def _squared_excess(left: Lanes, left_weight: Lanes, totals: Lanes, node: Node) -> Lanes:
    excess = left * node.weight - totals * left_weight
    return excess * excess


@inline
def _gain_against_rest(left: Lanes, left_weight: Lanes, totals: Lanes, node: Node) -> Lanes:
    """Each class's part of the gain; 0 where a side is empty."""
    sides = left_weight * maximum(node.weight - left_weight, node.weight * _ROUNDING)
    return where(sides > 0, _squared_excess(left, left_weight, totals, node) / sides, 0.0)


@routine
def search_many_classes(
    buckets: Buckets, node: Node, floor: float, paths: SearchPaths, scratch: Scratch
) -> Cut:
    stride = padded(node.n_classes)
    if buckets.size == 1:
        # One open bucket is a plain sort.
        scratch.bucket_is_open[0] = 1
        return _scan_open_buckets(buckets, node, paths, scratch)

    for first in range(0, node.size, WIDTH):
        places = ((load(scratch.keys, first) - buckets.low) >> buckets.shift) + 1
        cells = places * stride + load(scratch.classes, first)
        add_at(scratch.class_histogram, cells, 0, scratch.weights, first)
        add_at(scratch.bucket_rows, places, 0, scratch.short_tallies, first)
    best = _scan_boundaries(buckets, node, scratch)
    if buckets.shift and _open_buckets(buckets, max(floor, best.gain), node, scratch):
        best = better(best, _scan_open_buckets(buckets, node, paths, scratch))

    for start in range(stride, (buckets.size + 1) * stride, WIDTH):
        store(scratch.class_histogram, start, 0)
    for start in range(0, buckets.size, WIDTH):
        store(scratch.bucket_rows, start + 1, 0)
    return best


@inline
def _scan_boundaries(buckets: Buckets, node: Node, scratch: Scratch) -> Cut:
    """Score the cut after each bucket. Afterwards item `b` of `class_histogram`, `bucket_rows` and
    `bucket_weights` holds all that lies left of bucket `b`."""
    stride = padded(node.n_classes)
    best_gain, best_bucket, left_rows = NO_GAIN, 0, 0
    for bucket in range(buckets.size):
        before = advance(scratch.class_histogram, bucket * stride)
        weights = floats(0)
        for start in range(0, stride, WIDTH):
            left = load(before, start) + load(before, stride + start)
            store(before, stride + start, left)
            weights = weights + left
        left_weight = lane_sum(weights)
        left_rows += scratch.bucket_rows[bucket + 1]
        scratch.bucket_rows[bucket + 1], scratch.bucket_weights[bucket + 1] = left_rows, left_weight
        squares = floats(0)
        for start in range(0, stride, WIDTH):
            left, totals = load(before, stride + start), load(scratch.class_totals, start)
            squares = squares + _squared_excess(left, floats(left_weight), totals, node)
        gain = _legal_gain(squares, left_rows, left_weight, node)
        best_bucket = bucket if gain > best_gain else best_bucket
        best_gain = gain if gain > best_gain else best_gain
    return Cut(best_gain, last_key(buckets, best_bucket))


@inline
def _open_buckets(buckets: Buckets, floor: float, node: Node, scratch: Scratch) -> bool:
    """Mark the buckets in which a cut could reach `floor`. Are there any?

    The gain is a sum over classes of one class against the rest, and each term has two corners.
    """
    stride = padded(node.n_classes)
    any_open = False
    for bucket in range(buckets.size):
        edge = advance(scratch.class_histogram, bucket * stride)
        bounds = floats(0)
        for start in range(0, stride, WIDTH):
            before, after = load(edge, start), load(edge, stride + start)
            totals, inside = load(scratch.class_totals, start), after - before
            own_left = inside + scratch.bucket_weights[bucket]
            rest_left = scratch.bucket_weights[bucket + 1] - inside
            bounds = bounds + maximum(
                _gain_against_rest(after, own_left, totals, node),
                _gain_against_rest(before, rest_left, totals, node),
            )
        rows = scratch.bucket_rows[bucket + 1] - scratch.bucket_rows[bucket]
        is_open = (rows > 1) & (lane_sum(bounds) * _BOUND_SLACK >= floor)
        scratch.bucket_is_open[bucket] = is_open
        any_open |= is_open
    return any_open


@routine
def _scan_open_buckets(buckets: Buckets, node: Node, paths: SearchPaths, scratch: Scratch) -> Cut:
    stride = padded(node.n_classes)
    best_gain, best_key = NO_GAIN, 0
    previous, left_rows, left_weight = -1, 0, 0.0
    for item in range(sort_open_buckets(node.size, buckets, paths, scratch)):
        row, key = scratch.order[item], scratch.order_keys[item]
        bucket = (key - buckets.low) >> buckets.shift
        before = scratch.class_left
        if bucket != previous:
            before = advance(scratch.class_histogram, bucket * stride)
            left_rows, left_weight = scratch.bucket_rows[bucket], scratch.bucket_weights[bucket]
        previous = bucket
        left_rows += 1
        left_weight += scratch.weights[row]
        squares = floats(0)
        for start in range(0, stride, WIDTH):
            is_own_class = lane_numbers() == scratch.classes[row] - start
            left = load(before, start) + where(is_own_class, floats(scratch.weights[row]), 0)
            store(scratch.class_left, start, left)
            totals = load(scratch.class_totals, start)
            squares = squares + _squared_excess(left, floats(left_weight), totals, node)
        gain = _legal_gain(squares, left_rows, left_weight, node)
        gain = gain if key != scratch.order_keys[item + 1] else NO_GAIN
        best_key = key if gain > best_gain else best_key
        best_gain = gain if gain > best_gain else best_gain
    return Cut(best_gain, best_key)
