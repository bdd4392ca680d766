"""The records that the stages of tree growth hand to each other, and one thread's scratch."""

from typing import NamedTuple

import numpy as np

from ginigrove.forest.split.options import SplitOptions
from ginigrove.runtime.jit.compile import inline, signed
from ginigrove.runtime.jit.lanes import COPIES, WIDTH, Lanes
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s, Int64s

MAX_BUCKETS = 4096
_LABELS_IN_CACHE = 2048
NO_GAIN = -1.0  # a legal cut gains 0 or more
CONSTANT = -2.0  # in place of a gain: the column has one value in this node


class SortedLabels(NamedTuple):
    """The training rows, sorted by class."""

    labels: Int32s
    class_start: Int64s  # the first row of each class, then the number of rows
    weights: Float64s  # a factor on a row's draws; read only if `is_weighted`
    is_weighted: bool
    # The label of every `1 << label_shift`th row. Unlike `labels`, it stays in the cache.
    some_labels: Int32s
    label_shift: int


def sorted_labels(labels: Buffer, n_labels: int) -> SortedLabels:
    shift = (len(labels) // _LABELS_IN_CACHE).bit_length()
    class_start = np.searchsorted(labels, np.arange(n_labels + 1))
    return SortedLabels(
        labels, class_start, np.empty(0), False, labels[:: 1 << shift].copy(), shift
    )


@inline
def label_of(row: int, sample: SortedLabels) -> int:
    label = signed(sample.some_labels[row >> sample.label_shift])
    while row >= sample.class_start[label + 1]:
        label += 1
    return label


class ColumnRanks(NamedTuple):
    """One column of `RankedColumns`."""

    ranks: Buffer
    stride_log: int  # rows are 2 ** stride_log bytes apart
    width_log: int
    top: int


class Node(NamedTuple):
    """The node being split. Its rows ascend, so each class is one run of them."""

    rows: Buffer
    draws: Buffer  # how often each of them is in the bag
    size: int
    weight: float
    n_classes: int
    min_rows: int  # that a child may have
    min_weight: float
    options: SplitOptions | None
    items: int  # that the search goes through: its rows, unless the column is sparse
    # Only for two classes whose counts are packed (see `packed_counts`):
    counts: int  # of the whole node; 0 elsewhere
    rare_start: int  # the run of rows of the class that has fewer
    rare_size: int


Packed = tuple[int, int, int]  # the last three fields of a node
NOT_PACKED = (0, 0, 0)


class UnpackedCounts(NamedTuple):
    """The fields of eight packed counts."""

    rows: Lanes
    weight: Lanes
    second: Lanes  # the weight of the second class


class Cut(NamedTuple):
    """Rows with a rank up to `key` go left. `gini` defines the gain."""

    gain: float
    key: int


class Items(NamedTuple):
    """What the search over many classes adds up: rows, or a label's zeros in a sparse column."""

    classes: Int32s  # numbered within the node; a stretch of `padded(node.size)` for each output
    weights: Float64s
    rows: Int32s  # that it stands for


class Scratch(NamedTuple):
    # By row of the node. Loops over lanes run past the end, so each has room to spare.
    keys: Int32s
    items: Items
    counts: Int64s
    short_counts: Int32s
    order: Int32s
    order_keys: Int32s
    spare: Int32s
    spare_keys: Int32s
    right_rows: Int32s
    right_draws: Int32s
    # By candidate cut.
    cut_keys: Int32s
    cut_counts: Int64s
    cut_gains: Float64s
    # By bucket. Both histograms are all zeros between searches.
    histogram: Int64s
    class_histogram: Float64s
    edges: Int64s  # the packed counts left of each bucket
    bucket_rows: Int32s
    bucket_weights: Float64s
    bucket_is_open: Int32s
    digit_counts: Int32s
    # By class in the node.
    class_totals: Float64s
    class_left: Float64s


def new_scratch(n_rows: int, n_labels: int, n_classes: int, n_outputs: int) -> Scratch:
    """Pages that a fit never touches cost no memory, so every buffer has its worst-case size."""
    rows = max(n_rows, MAX_BUCKETS) + 4 * WIDTH
    buckets = MAX_BUCKETS + 2 * WIDTH
    classes = n_classes + WIDTH
    return Scratch(
        keys=np.zeros(rows, np.int32),
        items=Items(np.zeros(rows * n_outputs, np.int32), np.zeros(rows), np.zeros(rows, np.int32)),
        counts=np.zeros(rows, np.int64),
        short_counts=np.zeros(rows, np.int32),
        order=np.zeros(rows, np.int32),
        order_keys=np.zeros(rows, np.int32),
        spare=np.zeros(rows, np.int32),
        spare_keys=np.zeros(rows, np.int32),
        right_rows=np.zeros(rows, np.int32),
        right_draws=np.zeros(rows, np.int32),
        cut_keys=np.zeros(rows, np.int32),
        cut_counts=np.zeros(rows, np.int64),
        cut_gains=np.zeros(rows),
        histogram=np.zeros(COPIES * buckets, np.int64),
        class_histogram=np.zeros(buckets * classes),
        edges=np.zeros(buckets, np.int64),
        bucket_rows=np.zeros(buckets, np.int32),
        bucket_weights=np.zeros(buckets),
        bucket_is_open=np.zeros(buckets, np.int32),
        digit_counts=np.zeros(rows, np.int32),
        class_totals=np.zeros(classes + n_labels),
        class_left=np.zeros(classes),
    )


@inline
def with_totals(node: Node, items: int, weight: float, n_classes: int, packed: Packed) -> Node:
    return Node(
        node.rows, node.draws, node.size, weight, n_classes, node.min_rows, node.min_weight,
        node.options, items, *packed,
    )  # fmt: skip


@inline
def padded(count: int) -> int:
    """Round up to whole lanes."""
    return (count + WIDTH - 1) & -WIDTH


@inline
def better(a: Cut, b: Cut) -> Cut:
    """The higher gain, and on a tie the lower key, so that every search path agrees."""
    return b if b.gain > a.gain or (b.gain == a.gain and b.key < a.key) else a
