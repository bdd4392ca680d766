"""A node's rows: counting their classes for the search, and dividing them between the children."""

from typing import NamedTuple

from ginigrove.forest.split.keys import HIGHEST_KEY, MISSING
from ginigrove.forest.split.options import SplitOptions
from ginigrove.forest.split.packed_counts import (
    BITS,
    HALF_BITS,
    HALF_FIELD,
    SHORT_FIELD,
    pack,
    pack_short,
)
from ginigrove.forest.split.workspace import (
    NOT_PACKED,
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
    highest_left: int  # The highest rank on the left that is not missing, or else MISSING.
    lowest_right: int  # The lowest such rank on the right, or else HIGHEST_KEY.
    has_missing: bool


@inline
def pack_two_classes(node: Node, max_draws: int, sample: SortedLabels, scratch: Scratch) -> Node:
    """Pack each row's counts. A node of more classes, or too many draws, comes back unchanged."""
    first, second = label_of(node.rows[0], sample), label_of(node.rows[node.size - 1], sample)
    first_end, second_start = sample.class_start[first + 1], sample.class_start[second]
    total, second_size = int64s(0), 0
    for start in range(0, node.size, WIDTH):
        rows, inside = load(node.rows, start), lane_numbers() < node.size - start
        if bits(inside & (rows >= first_end) & (rows < second_start)):
            return node
        is_second = inside & (rows >= second_start)
        draws = where(inside, load(node.draws, start), 0)
        own = UnpackedCounts(int32s(inside), draws, where(is_second, draws, 0))
        store(scratch.items.counts, start, pack(own))
        store(scratch.items.short_counts, start, pack_short(own))
        total = total + (int64s(draws) | int64s(own.second) << 32)
        second_size += count_bits(bits(is_second))
    n_second, n_draws = divmod(lane_sum(total), 1 << 32)
    if n_draws > max_draws:
        return node
    counts, first_size = node.size | n_draws << BITS | n_second << 2 * BITS, node.size - second_size
    factors = sample.label_factors[first], sample.label_factors[second]
    weight = n_draws * factors[0] + n_second * (factors[1] - factors[0])
    rare_start = 0 if first_size < second_size else first_size
    packed = counts, rare_start, min(first_size, second_size), factors
    return with_totals(node, node.size, weight, 2, n_draws <= SHORT_FIELD, packed)


@inline
def row_weight(row: int, draws: int, sample: SortedLabels) -> float:
    weight = draws * sample.label_factors[sample.labels[row]]
    return weight * sample.weights[row] if sample.is_weighted else weight


@inline
def weigh_lanes(node: Node, item: int, label: int, sample: SortedLabels) -> tuple[Lanes, int]:
    """The weights of the next rows that have this label, and how many those are."""
    rows = load(node.rows, item)
    inside = (rows < sample.class_start[label + 1]) & (lane_numbers() < node.size - item)
    weights = floats(where(inside, load(node.draws, item), 0)) * sample.label_factors[label]
    if sample.is_weighted:
        weights = weights * take(sample.weights, rows)
    return weights, count_bits(bits(inside))


@routine
def weigh_classes(node: Node, sample: SortedLabels, scratch: Scratch) -> Node:
    """Number the node's classes from 0, and note each row's class, weight and short counts."""
    items, n_classes, item, weight = scratch.items, 0, 0, 0.0
    while item < node.size:
        label = label_of(node.rows[item], sample)
        class_weights = floats(0)
        for start in range(item, node.size + 1, WIDTH):
            weights, count = weigh_lanes(node, start, label, sample)
            store(items.classes, start, n_classes)
            store(items.weights, start, weights)
            class_weights = class_weights + weights
            if count < WIDTH:
                break
        item = items.class_ends[n_classes] = start + count
        scratch.class_totals[n_classes] = lane_sum(class_weights)
        scratch.class_factors[n_classes] = sample.label_factors[label]
        weight += lane_sum(class_weights)
        n_classes += 1
    # The last lanes are filled with rows that add nothing.
    store(items.classes, node.size, 0)
    store(items.weights, node.size, 0)
    n_draws = int32s(0)
    for start in range(0, node.size, WIDTH):
        inside = int32s(lane_numbers() < node.size - start)
        draws = where(inside > 0, load(node.draws, start), 0)
        store(items.short_counts, start, inside | draws << HALF_BITS)
        store(items.rows, start, floats(inside))
        n_draws = n_draws + draws
    is_short = lane_sum(n_draws) <= HALF_FIELD
    return with_totals(node, node.size, weight, n_classes, is_short, NOT_PACKED)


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
    return with_totals(node, node.size, node.weight, options.n_classes, False, NOT_PACKED)


@inline
def divide(
    node: Node, key: int, missing_right: bool, has_places: bool, scratch: Scratch
) -> Division:
    """Put the left child's rows first, going by `scratch.keys` and keeping the order on each side.

    This overwrites up to eight rows past the node, so their node must already be grown.
    """
    missing_as = HIGHEST_KEY if missing_right else MISSING
    highest_left, lowest_right = int32s(MISSING), int32s(HIGHEST_KEY)
    left_size, right_size, missing = 0, 0, 0
    for start in range(0, node.size, WIDTH):
        rows, draws = load(node.rows, start), load(node.draws, start)
        ranks, inside = load(scratch.keys, start), lane_numbers() < node.size - start
        missing |= bits(inside & (ranks == MISSING))
        ranks = where(ranks == MISSING, missing_as, ranks)
        is_left, is_right = inside & (ranks <= key), inside & (ranks > key)
        highest_left = maximum(highest_left, where(is_left, ranks, MISSING))
        lowest_right = minimum(lowest_right, where(is_right, ranks, HIGHEST_KEY))
        if has_places:
            places = load(node.places, start)
            append_chosen(node.places, left_size, places, bits(is_left))
            append_chosen(scratch.right_places, right_size, places, bits(is_right))
        append_chosen(node.draws, left_size, draws, bits(is_left))
        left_size = append_chosen(node.rows, left_size, rows, bits(is_left))
        append_chosen(scratch.right_draws, right_size, draws, bits(is_right))
        right_size = append_chosen(scratch.right_rows, right_size, rows, bits(is_right))
    for start in range(0, right_size, WIDTH):
        store(node.rows, left_size + start, load(scratch.right_rows, start))
        store(node.draws, left_size + start, load(scratch.right_draws, start))
        if has_places:
            store(node.places, left_size + start, load(scratch.right_places, start))
    return Division(left_size, lane_max(highest_left), lane_min(lowest_right), missing != 0)
