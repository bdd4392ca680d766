"""A node's rows: counting their classes for the search, and dividing them between the children."""

from typing import NamedTuple

from ginigrove.forest.split.keys import HIGHEST_KEY, MISSING, gather_lanes
from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.packed_counts import BITS, pack, pack_short
from ginigrove.forest.split.workspace import (
    NOT_PACKED,
    ColumnRanks,
    Node,
    Scratch,
    SortedLabels,
    UnpackedCounts,
    label_of,
    padded,
    with_totals,
)
from ginigrove.runtime.jit.compile import inline, routine
from ginigrove.runtime.jit.lanes import (
    WIDTH,
    Lanes,
    append_chosen,
    bits,
    count_bits,
    floats,
    int32s,
    int64s,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    load,
    maximum,
    minimum,
    store,
    take,
    where,
)
from ginigrove.runtime.jit.pointers import advance


class Division(NamedTuple):
    left_size: int
    highest_left: int  # among ranks that are not missing; MISSING if there is none
    lowest_right: int  # likewise; HIGHEST_KEY if there is none
    has_missing: bool


@inline
def pack_two_classes(node: Node, max_weight: int, sample: SortedLabels, scratch: Scratch) -> Node:
    """Pack each row's counts. A node of more classes, or too much weight, comes back unchanged."""
    first_end = sample.class_start[label_of(node.rows[0], sample) + 1]
    second_start = sample.class_start[label_of(node.rows[node.size - 1], sample)]
    weights, seconds = int64s(0), int64s(0)
    first_size, second_size = 0, 0
    for start in range(0, node.size, WIDTH):
        rows, inside = load(node.rows, start), lane_numbers() < node.size - start
        is_second = inside & (rows >= second_start)
        draws = where(inside, load(node.draws, start), 0)
        own = UnpackedCounts(int32s(inside), draws, where(is_second, draws, 0))
        store(scratch.counts, start, pack(own))
        store(scratch.short_counts, start, pack_short(own))
        weights, seconds = weights + int64s(draws), seconds + int64s(own.second)
        first_size += count_bits(bits(inside & (rows < first_end)))
        second_size += count_bits(bits(is_second))
    weight = lane_sum(weights)
    if first_size + second_size != node.size or weight > max_weight:
        return node
    counts = node.size | weight << BITS | lane_sum(seconds) << 2 * BITS
    rare_start = 0 if first_size < second_size else first_size
    rare_size = min(first_size, second_size)
    return with_totals(node, node.size, float(weight), 2, (counts, rare_start, rare_size))


@inline
def row_weight(row: int, draws: int, sample: SortedLabels) -> float:
    return draws * sample.weights[row] if sample.is_weighted else float(draws)


@inline
def weigh_lanes(node: Node, item: int, end_row: int, sample: SortedLabels) -> tuple[Lanes, int]:
    """The weights of the next rows that lie before `end_row`, and how many those are."""
    rows = load(node.rows, item)
    inside = (rows < end_row) & (lane_numbers() < node.size - item)
    weights = floats(where(inside, load(node.draws, item), 0))
    if sample.is_weighted:
        weights = weights * take(sample.weights, rows)
    return weights, count_bits(bits(inside))


@routine
def weigh_classes(node: Node, sample: SortedLabels, scratch: Scratch) -> Node:
    """Number the node's classes from 0, and note each row's class and weight."""
    n_classes, item, weight = 0, 0, 0.0
    while item < node.size:
        end = sample.class_start[label_of(node.rows[item], sample) + 1]
        class_weights, count = floats(0), WIDTH
        while count == WIDTH:
            weights, count = weigh_lanes(node, item, end, sample)
            store(scratch.items.classes, item, n_classes)
            store(scratch.items.weights, item, weights)
            store(scratch.items.rows, item, 1)
            class_weights = class_weights + weights
            item += count
        scratch.class_totals[n_classes] = lane_sum(class_weights)
        weight += lane_sum(class_weights)
        n_classes += 1
    # The last lanes are filled with rows that add nothing.
    store(scratch.items.classes, node.size, 0)
    store(scratch.items.weights, node.size, 0)
    store(scratch.items.rows, node.size, 0)
    store(scratch.class_totals, n_classes, 0)
    return with_totals(node, node.size, weight, n_classes, NOT_PACKED)


@routine
def weigh_outputs(
    node: Node, sample: SortedLabels, scratch: Scratch, options: SplitOptions
) -> Node:
    """After `weigh_classes`, turn each row's combination of classes into one class an output."""
    for start in range(0, options.n_classes, WIDTH):
        store(scratch.class_totals, start, 0)
    for output in range(options.n_outputs):
        classes = advance(scratch.items.classes, output * padded(node.size))
        for item in range(node.size):
            label = sample.labels[node.rows[item]]
            classes[item] = options.label_classes[label * options.n_outputs + output]
            scratch.class_totals[classes[item]] += scratch.items.weights[item]
        store(classes, node.size, 0)
    return with_totals(node, node.size, node.weight, options.n_classes, NOT_PACKED)


@inline
def divide(
    node: Node, column: ColumnRanks, key: int, missing_right: bool, scratch: Scratch
) -> Division:
    """Put the left child's rows first, keeping the order on each side.

    This overwrites up to eight rows past the node, so their node must already be grown.
    """
    missing_as = HIGHEST_KEY if missing_right else MISSING
    highest_left, lowest_right = int32s(MISSING), int32s(HIGHEST_KEY)
    left_size, right_size, missing = 0, 0, 0
    for start in range(0, node.size, WIDTH):
        store(scratch.keys, start, gather_lanes(column, node.rows, start))
    for start in range(0, node.size, WIDTH):
        rows, draws = load(node.rows, start), load(node.draws, start)
        ranks, inside = load(scratch.keys, start), lane_numbers() < node.size - start
        missing |= bits(inside & (ranks == MISSING))
        ranks = where(ranks == MISSING, missing_as, ranks)
        is_left, is_right = inside & (ranks <= key), inside & (ranks > key)
        highest_left = maximum(highest_left, where(is_left, ranks, MISSING))
        lowest_right = minimum(lowest_right, where(is_right, ranks, HIGHEST_KEY))
        append_chosen(node.draws, left_size, draws, bits(is_left))
        left_size = append_chosen(node.rows, left_size, rows, bits(is_left))
        append_chosen(scratch.right_draws, right_size, draws, bits(is_right))
        right_size = append_chosen(scratch.right_rows, right_size, rows, bits(is_right))
    for start in range(0, right_size, WIDTH):
        store(node.rows, left_size + start, load(scratch.right_rows, start))
        store(node.draws, left_size + start, load(scratch.right_draws, start))
    return Division(left_size, lane_max(highest_left), lane_min(lowest_right), missing != 0)
