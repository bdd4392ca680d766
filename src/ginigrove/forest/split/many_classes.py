"""The best cut of one column, for any classes and weights. `search` explains the method.

Classes are numbered within the node, so the work shrinks as the nodes grow purer. Lanes run across
classes, and those past the last class hold zeros.
"""

from ginigrove.forest.split.gini import ROUNDING, many_class_bound, many_class_gain
from ginigrove.forest.split.keys import Buckets, sort_open_buckets
from ginigrove.forest.split.monotonic import obeys_constraint
from ginigrove.forest.split.options import SplitOptions, count_outputs
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.forest.split.workspace import NO_GAIN, Cut, Items, Node, Scratch, better, padded
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    add_at,
    floats,
    lane_numbers,
    lane_sum,
    load,
    store,
    where,
)
from ginigrove.runtime.jit.pointers import Buffer, advance

# Rounding must never close a bucket that holds the best cut.
_BOUND_SLACK = 1 + 1e-9


@inline
def _legal_gain(
    left: Buffer, left_rows: int, left_weight: float, node: Node, totals: Buffer,
    options: SplitOptions | None,
) -> float:  # fmt: skip
    """The gain of a cut, or NO_GAIN if a child would be too small or break a constraint."""
    right_weight = max(node.weight - left_weight, node.weight * ROUNDING)
    has_rows = min(left_rows, node.size - left_rows) >= node.min_rows
    is_legal = has_rows & (min(left_weight, right_weight) >= node.min_weight)
    if options is not None:
        if options.is_monotonic:
            right_share = min(max(totals[1] - left[1], 0.0) / right_weight, 1.0)
            is_legal &= obeys_constraint(min(left[1] / left_weight, 1.0), right_share, options)
        if not is_legal:
            return NO_GAIN
    gain = many_class_gain(left, left_weight, totals, node, options)
    return gain if is_legal else NO_GAIN


@routine
def search_many_classes(
    buckets: Buckets, node: Node, items: Items, floor: float, paths: SearchPaths, scratch: Scratch
) -> Cut:
    if buckets.size == 1:
        # One open bucket is a plain sort.
        scratch.bucket_is_open[0] = 1
        return _scan_open_buckets(buckets, node, items, paths, scratch)

    _fill_histogram(buckets, node, items, scratch)
    best = _scan_boundaries(buckets, node, scratch)
    if buckets.shift and _open_buckets(buckets, max(floor, best.gain), node, scratch):
        best = better(best, _scan_open_buckets(buckets, node, items, paths, scratch))

    stride = padded(node.n_classes)
    for start in range(stride, (buckets.size + 1) * stride, WIDTH):
        store(scratch.class_histogram, start, 0)
    for start in range(0, buckets.size, WIDTH):
        store(scratch.bucket_rows, start + 1, 0)
    return best


@inline
def _fill_histogram(buckets: Buckets, node: Node, items: Items, scratch: Scratch) -> None:
    """Add up each bucket's class weights and rows. Bucket `b` has index `b + 1`; 0 stays empty."""
    counts_rows = buckets.shift > 0 or node.min_rows > 1
    for first in range(0, node.items, WIDTH):
        places = ((load(scratch.keys, first) - buckets.low) >> buckets.shift) + 1
        for output in range(count_outputs(node.options)):
            classes = load(items.classes, output * padded(node.size) + first)
            cells = places * padded(node.n_classes) + classes
            add_at(scratch.class_histogram, cells, 0, items.weights, first)
        if counts_rows:
            add_at(scratch.bucket_rows, places, 0, items.rows, first)
    if not counts_rows:
        # The scan then needs to know only that both end buckets hold rows.
        scratch.bucket_rows[1], scratch.bucket_rows[buckets.size] = 1, node.size - 1


@inline
def _scan_boundaries(buckets: Buckets, node: Node, scratch: Scratch) -> Cut:
    """Score the cut after each bucket. Afterwards item `b` of `class_histogram`, `bucket_rows` and
    `bucket_weights` holds all that lies left of bucket `b`."""
    stride = padded(node.n_classes)
    best_gain, best_bucket, rows = NO_GAIN, 0, 0
    for bucket in range(buckets.size):
        before = advance(scratch.class_histogram, bucket * stride)
        left, weights = advance(before, stride), floats(0)
        for start in range(0, stride, WIDTH):
            summed = load(before, start) + load(left, start)
            store(left, start, summed)
            weights = weights + summed
        weight = lane_sum(weights) / count_outputs(node.options)
        rows += scratch.bucket_rows[bucket + 1]
        scratch.bucket_rows[bucket + 1], scratch.bucket_weights[bucket + 1] = rows, weight
        gain = _legal_gain(left, rows, weight, node, scratch.class_totals, node.options)
        best_bucket = bucket if gain > best_gain else best_bucket
        best_gain = gain if gain > best_gain else best_gain
    return Cut(best_gain, buckets.low + ((best_bucket + 1) << buckets.shift) - 1)


@inline
def _open_buckets(buckets: Buckets, floor: float, node: Node, scratch: Scratch) -> bool:
    """Mark the buckets whose bound reaches `floor`, and return whether there are any."""
    any_open = False
    for bucket in range(buckets.size):
        edge = advance(scratch.class_histogram, bucket * padded(node.n_classes))
        weights = advance(scratch.bucket_weights, bucket)
        bound = many_class_bound(edge, weights, scratch.class_totals, node, node.options)
        rows = scratch.bucket_rows[bucket + 1] - scratch.bucket_rows[bucket]
        is_open = (rows > 1) & (bound * _BOUND_SLACK >= floor)
        scratch.bucket_is_open[bucket] = is_open
        any_open |= is_open
    return any_open


@routine
def _scan_open_buckets(
    buckets: Buckets, node: Node, items: Items, paths: SearchPaths, scratch: Scratch
) -> Cut:
    """Sort the items of the marked buckets, and return the best cut among them."""
    stride, left = padded(node.n_classes), scratch.class_left
    best_gain, best_key = NO_GAIN, 0
    previous, rows, weight = -1, 0, 0.0
    for place in range(sort_open_buckets(node.items, buckets, paths, scratch)):
        item, key = scratch.order[place], scratch.order_keys[place]
        bucket = (key - buckets.low) >> buckets.shift
        before = left
        if bucket != previous:
            before = advance(scratch.class_histogram, bucket * stride)
            rows, weight = scratch.bucket_rows[bucket], scratch.bucket_weights[bucket]
        previous = bucket
        rows, weight = rows + items.rows[item], weight + items.weights[item]
        for start in range(0, stride, WIDTH):
            # By lanes, since a vector load stalls on a number just stored alone.
            summed = load(before, start)
            for output in range(count_outputs(node.options)):
                own = items.classes[output * padded(node.size) + item] - start
                summed = summed + where(lane_numbers() == own, floats(items.weights[item]), 0)
            store(left, start, summed)
        gain = _legal_gain(left, rows, weight, node, scratch.class_totals, node.options)
        gain = gain if key != scratch.order_keys[place + 1] else NO_GAIN
        best_key = key if gain > best_gain else best_key
        best_gain = gain if gain > best_gain else best_gain
    return Cut(best_gain, best_key)
