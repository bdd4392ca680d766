"""The cuts of one column, by buckets, for any classes and weights. `search` explains the method.

Classes are numbered within the node, so the work shrinks as the nodes grow purer. A histogram has a
line for each class, then one for rows and one for weight. Lanes run along a line, across cuts. Its
first eight places hold no bucket, and the last of them holds what lies left of all its buckets.
"""

from ginigrove.forest.split.best_cut import NO_GAIN, best_gain, offer_cuts
from ginigrove.forest.split.gini import (
    BOUND_SLACK,
    many_class_bounds,
    many_class_gains,
    right_weights,
)
from ginigrove.forest.split.keys import Buckets, last_keys, sort_open_buckets
from ginigrove.forest.split.monotonic import obeys_constraint
from ginigrove.forest.split.options import SplitOptions, count_outputs
from ginigrove.forest.split.settings import SearchPaths
from ginigrove.forest.split.workspace import Node, Scratch, padded
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    Lanes,
    add_at,
    bits,
    count_bits,
    floats,
    int32s,
    lane_numbers,
    load,
    maximum,
    minimum,
    running_sum,
    store,
    where,
)
from ginigrove.runtime.jit.pointers import Buffer, advance

_EDGE = WIDTH - 1
_SHORT_LINE = 2 * WIDTH


@inline
def legal_class_gains(
    lefts: Buffer,
    stride: int,
    rows: Lanes,
    weight: Lanes,
    node: Node,
    scratch: Scratch,
    options: SplitOptions | None,
) -> Lanes:
    """The gains of eight cuts, or NO_GAIN if a child would be too small or break a constraint.

    `lefts` holds each class's weight on their left, `stride` apart.
    """
    right_weight = right_weights(weight, node)
    is_legal = minimum(rows, node.size - rows) >= node.min_rows
    is_legal = is_legal & (minimum(weight, right_weight) >= node.min_weight)
    if options is not None and options.is_monotonic:
        second = load(lefts, stride)
        right_share = minimum(maximum(scratch.class_totals[1] - second, 0.0) / right_weight, 1.0)
        is_legal = is_legal & obeys_constraint(minimum(second / weight, 1.0), right_share, options)
    gains = many_class_gains(lefts, stride, weight, scratch.class_totals, node, options)
    return where(is_legal, gains, NO_GAIN)


@routine
def search_many_classes(
    buckets: Buckets, node: Node, turn: int, paths: SearchPaths, scratch: Scratch
) -> None:
    histogram, stride = scratch.class_histogram, WIDTH + padded(buckets.size)
    if buckets.size == 1:  # One open bucket is a plain sort.
        scratch.bucket_is_open[0] = 1
    else:
        _fill_histogram(buckets, stride, node, scratch)
        for start in range(0, buckets.size, WIDTH):
            gains = _sum_and_score(advance(histogram, start), stride, node, scratch)
            offer_cuts(gains, last_keys(start, buckets), turn, scratch)
    if buckets.size == 1 or (buckets.shift > 0 and _open_buckets(buckets, stride, node, scratch)):
        _search_open_buckets(buckets, stride, node, turn, paths, scratch)
    if buckets.size > 1:
        for start in range(0, (node.n_classes + 2) * stride, WIDTH):
            store(histogram, start, 0)


@inline
def _fill_histogram(buckets: Buckets, stride: int, node: Node, scratch: Scratch) -> None:
    histogram, items = scratch.class_histogram, scratch.items
    rows = advance(histogram, node.n_classes * stride)
    counts_rows = buckets.shift > 0 or node.min_rows > 1
    for first in range(0, node.items, WIDTH):
        places = ((load(scratch.keys, first) - buckets.low) >> buckets.shift) + WIDTH
        for output in range(count_outputs(node.options)):
            classes = load(items.classes, output * padded(node.size) + first)
            add_at(histogram, classes * stride + places, (0,), items.weights, first)
        if counts_rows:
            add_at(rows, places, (0,), items.rows, first)
    if not counts_rows:
        # The search then needs to know only that both end buckets hold rows.
        rows[WIDTH], rows[_EDGE + buckets.size] = 1, node.size - 1


@inline
def _sum_and_score(lines: Buffer, stride: int, node: Node, scratch: Scratch) -> Lanes:
    """Make running totals of the first eight buckets in `lines`, and score the cut after each."""
    weight, rows = floats(0), floats(0)
    for start in range(0, (node.n_classes + 1) * stride, stride):
        weight = weight + rows
        rows = running_sum(load(lines, start + WIDTH)) + lines[start + _EDGE]
        store(lines, start + WIDTH, rows)
    weight = weight / count_outputs(node.options)
    store(lines, (node.n_classes + 1) * stride + WIDTH, weight)
    lefts = advance(lines, WIDTH)
    return legal_class_gains(lefts, stride, rows, weight, node, scratch, node.options)


@inline
def _open_buckets(buckets: Buckets, stride: int, node: Node, scratch: Scratch) -> bool:
    """Mark the buckets whose bound reaches the best gain, and return whether there are any."""
    floor, any_open = best_gain(scratch) / BOUND_SLACK, 0
    for start in range(0, buckets.size, WIDTH):
        edges = advance(scratch.class_histogram, _EDGE + start)
        rows = advance(edges, node.n_classes * stride)
        bounds = many_class_bounds(edges, stride, advance(rows, stride), scratch.class_totals, node)
        is_open = (load(rows, 1) - load(rows, 0) > 1) & (bounds >= floor)
        store(scratch.bucket_is_open, start, int32s(is_open))
        any_open |= bits(is_open)
    return any_open != 0


@inline
def _search_open_buckets(
    buckets: Buckets, stride: int, node: Node, turn: int, paths: SearchPaths, scratch: Scratch
) -> None:
    """Sort the items of the marked buckets, and score the cuts among eight of them at a time."""
    items, lines = scratch.items, scratch.class_left
    count, place, previous = sort_open_buckets(node.items, buckets, paths, scratch), 0, -1
    while place < count:
        keys = load(scratch.order_keys, place)
        bucket = (scratch.order_keys[place] - buckets.low) >> buckets.shift
        inside = (lane_numbers() < count - place) & (keys - buckets.low >> buckets.shift == bucket)
        for line in range(node.n_classes + 1):
            edge = scratch.class_histogram[line * stride + _EDGE + bucket]
            start = line * _SHORT_LINE
            lines[start + _EDGE] = lines[start + WIDTH + _EDGE] if bucket == previous else edge
            store(lines, start + WIDTH, 0)
        for lane in range(count_bits(bits(inside))):
            item = scratch.order[place + lane]
            for output in range(count_outputs(node.options)):
                line = items.classes[output * padded(node.size) + item]
                lines[line * _SHORT_LINE + WIDTH + lane] = items.weights[item]
            lines[node.n_classes * _SHORT_LINE + WIDTH + lane] = items.rows[item]
        gains = _sum_and_score(lines, _SHORT_LINE, node, scratch)
        is_cut = inside & (keys < load(scratch.order_keys, place + 1))
        offer_cuts(where(is_cut, gains, NO_GAIN), keys, turn, scratch)
        place, previous = place + count_bits(bits(inside)), bucket
