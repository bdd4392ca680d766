"""The records that the stages of tree growth hand to each other, and one thread's scratch."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ginigrove.forest.split.options import SplitOptions
from ginigrove.runtime.jit.compile import inline, signed
from ginigrove.runtime.jit.lanes import WIDTH, Lanes
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s, Int64s, aligned_zeros

MAX_BUCKETS = 4096
# Copies of a histogram spare neighbouring rows from waiting on one counter.
COPIES, COPY_STRIDE = 4, 1024 + WIDTH
_MOST_DIGITS = 256  # A radix sort has at most so many digits.
_LABELS_IN_CACHE = 2048


class SortedLabels(NamedTuple):
    """The training rows, sorted by class. A row weighs its draws times the two factors here."""

    labels: Int32s
    class_start: Int64s  # The first row of each class, and then the number of rows.
    weights: Float64s  # Each row's weight. It is read only if `is_weighted`.
    is_weighted: bool
    # The label of every `1 << label_shift`th row. Unlike `labels`, it stays in the cache.
    some_labels: Int32s
    label_shift: int
    label_factors: Float64s  # The weight of each label, for the tree that is growing.


def sorted_labels(labels: Buffer, n_labels: int, weights: Buffer | None) -> SortedLabels:
    shift = (len(labels) // _LABELS_IN_CACHE).bit_length()
    starts = np.searchsorted(labels, np.arange(n_labels + 1))
    by_row = np.empty(0) if weights is None else weights
    some = labels[:: 1 << shift].copy()
    return SortedLabels(labels, starts, by_row, weights is not None, some, shift, np.ones(n_labels))


@inline
def with_factors(sample: SortedLabels, label_factors: Buffer) -> SortedLabels:
    return SortedLabels(*sample[:-1], label_factors)


@inline
def label_of(row: int, sample: SortedLabels) -> int:
    label = signed(sample.some_labels[row >> sample.label_shift])
    while row >= sample.class_start[label + 1]:
        label += 1
    return label


class ColumnRanks(NamedTuple):
    """One column of `RankedColumns`."""

    ranks: Buffer
    stride_log: int  # Rows are 2 ** stride_log bytes apart.
    width_log: int
    top: int


class Node(NamedTuple):
    """The node being split. Its rows ascend, so each class is one run of them."""

    rows: Buffer
    draws: Buffer  # How often each of the rows is in the bag.
    places: Buffer  # Each row's place in the columns' ranks, which is the row unless in a block.
    size: int
    weight: float
    n_classes: int
    min_rows: int  # The fewest rows that a child may have.
    min_weight: float
    is_weighted: bool  # This is as in `SortedLabels`.
    options: SplitOptions | None
    items: int  # The number of items to search, which are the rows unless the column is sparse.
    has_short_counts: bool  # Whether the node's draws are few enough for short counts.
    # The rest is only for two classes whose counts are packed; see `packed_counts`.
    counts: int  # The packed counts of the whole node, or 0 if they are not packed.
    rare_start: int  # This and the next give the run of items of the class that has fewer.
    rare_size: int
    factors: tuple[float, float]  # The weight of one draw of each class.


Packed = tuple[int, int, int, tuple[float, float]]  # The last four fields of a node.
NOT_PACKED = (0, 0, 0, (1.0, 1.0))


class UnpackedCounts(NamedTuple):
    """The fields of eight packed counts, or of one."""

    rows: Lanes
    draws: Lanes
    second: Lanes  # The draws of the second class.


class Items(NamedTuple):
    """What a search adds up: rows, or the zeros of a sparse column."""

    counts: Int64s  # The packed counts, for two classes.
    short_counts: Int32s
    classes: Int32s  # They are numbered within the node. Each output has `padded(node.size)`.
    weights: Float64s
    rows: Float64s  # The number of rows that each item stands for.
    class_ends: Int32s  # For each class, the item after its last.


class Scratch(NamedTuple):
    # These have an item for each row of the node, and room to spare for loops over lanes.
    items: Items
    sparse_items: Items
    keys: Int32s
    order: Int32s
    order_keys: Int32s
    spare: Int32s
    spare_keys: Int32s
    right_rows: Int32s
    right_draws: Int32s
    right_places: Int32s
    # These have an item for each candidate cut.
    cut_keys: Int32s
    cut_counts: Int64s
    # These have the best cut that each lane has seen in this node; see `best_cut`.
    best_gains: Float64s
    best_cuts: Int64s
    # These have an item for each bucket. Both histograms are all zeros between searches.
    histogram: Int64s
    class_histogram: Float64s
    edges: Int64s  # The packed counts on the left of each bucket.
    bucket_is_open: Int32s
    digit_counts: Int32s
    # These have an item for each class in the node.
    class_totals: Float64s
    class_factors: Float64s
    class_counts: Int32s  # Lanes of running sums of short counts, for each of eight items.
    class_sums: Float64s  # The same running sums, of weights.
    class_left: Float64s  # A histogram of eight cuts.


def new_scratch(
    n_rows: int, top_rank: int, is_sparse: bool, n_labels: int, n_classes: int, n_outputs: int
) -> Scratch:
    rows = max(n_rows, _MOST_DIGITS) + 4 * WIDTH
    buckets = min(top_rank + 2, MAX_BUCKETS) + 2 * WIDTH
    classes = n_classes + WIDTH
    whole, long, real = (partial(aligned_zeros, kind) for kind in (np.int32, np.int64, np.float64))

    def new_items(rows: int) -> Items:
        by_output = whole(rows * n_outputs)
        return Items(long(rows), whole(rows), by_output, real(rows), real(rows), whole(n_labels))

    return Scratch(
        items=new_items(rows),
        sparse_items=new_items(rows if is_sparse else 0),
        keys=whole(rows),
        order=whole(rows),
        order_keys=whole(rows),
        spare=whole(rows),
        spare_keys=whole(rows),
        right_rows=whole(rows),
        right_draws=whole(rows),
        right_places=whole(rows),
        cut_keys=whole(rows + buckets),
        cut_counts=long(rows + buckets),
        best_gains=real(WIDTH),
        best_cuts=long(WIDTH),
        histogram=long(max(COPIES * COPY_STRIDE, buckets)),
        class_histogram=real(buckets * (n_classes + 2)),
        edges=long(buckets),
        bucket_is_open=whole(buckets),
        digit_counts=whole(rows),
        class_totals=real(classes + n_labels),
        class_factors=real(classes + n_labels),
        class_counts=whole(WIDTH * WIDTH * n_classes),
        class_sums=real(WIDTH * WIDTH * n_classes),
        class_left=real(2 * WIDTH * classes),
    )


@inline
def with_totals(
    node: Node, items: int, weight: float, n_classes: int, is_short: bool, packed: Packed
) -> Node:
    return Node(
        node.rows, node.draws, node.places, node.size, weight, n_classes, node.min_rows,
        node.min_weight, node.is_weighted, node.options, items, is_short, *packed,
    )  # fmt: skip


@inline
def padded(count: int) -> int:
    """Round up to whole lanes."""
    return (count + WIDTH - 1) & -WIDTH
