"""The kernel that grows one tree, depth first, from an explicit stack."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from ginigrove.forest.nodes import (
    ALL_VALUES,
    NODE,
    Nodes,
    set_leaf,
    set_split,
    set_threshold,
    split_column,
)
from ginigrove.forest.split.keys import HIGHEST_KEY, MISSING
from ginigrove.forest.split.monotonic import bound_children, enter_node
from ginigrove.forest.split.options import SplitOptions, allows_packing, count_outputs
from ginigrove.forest.split.partition import (
    divide,
    pack_two_classes,
    weigh_classes,
    weigh_lanes,
    weigh_outputs,
)
from ginigrove.forest.split.ranking import OrderedColumns, RankedColumns
from ginigrove.forest.split.search import ColumnDraw, column_to_divide, find_split
from ginigrove.forest.split.settings import SearchPaths, Settings
from ginigrove.forest.split.sparse import index_node
from ginigrove.forest.split.workspace import NO_GAIN, Node, Scratch, SortedLabels, label_of
from ginigrove.runtime.jit.compile import inline, kernel, signed
from ginigrove.runtime.jit.lanes import WIDTH, floats, lane_sum
from ginigrove.runtime.jit.pointers import (
    Buffer,
    Float64s,
    Int32s,
    UInt8s,
    UInt64s,
    advance,
    pointers,
)

_EPSILON = float(np.finfo(np.float64).eps)
_PENDING = np.dtype([(name, np.int32) for name in ("node", "start", "size", "depth", "n_constant")])
_Pending: TypeAlias = Annotated[Any, _PENDING, 1]


class TreeBuffers(NamedTuple):
    """A tree while it grows, with room for the largest that its rows allow."""

    rows: Int32s  # the bag; each pending node owns a stretch of it
    draws: Int32s
    columns: Int32s  # for `ColumnDraw`
    pending: _Pending  # the stack of nodes to grow
    nodes: Nodes
    parents: Int32s  # by split: its node
    neighbours: Int32s  # two a split: the ranks on either side of its cut
    entry_class: Int32s
    entry_weight: Float64s
    entry_rows: Int32s


def new_tree_buffers(n_rows: int, n_columns: int) -> TreeBuffers:
    return TreeBuffers(
        rows=np.zeros(n_rows + 2 * WIDTH, np.int32),
        draws=np.zeros(n_rows + 2 * WIDTH, np.int32),
        columns=np.empty(n_columns, np.int32),
        pending=np.empty(n_rows + 1, _PENDING),
        nodes=np.empty(2 * n_rows, NODE),
        parents=np.empty(n_rows, np.int32),
        neighbours=np.empty(2 * n_rows, np.int32),
        entry_class=np.empty(n_rows, np.int32),
        entry_weight=np.empty(n_rows),
        entry_rows=np.empty(n_rows, np.int32),
    )


@kernel
def grow(
    ranked: RankedColumns,
    ordered: OrderedColumns,
    sample: SortedLabels,
    bag_size: int,
    tree_weight: float,
    settings: Settings,
    paths: SearchPaths,
    options: SplitOptions | None,
    stream: UInt64s,
    stop: UInt8s,
    scratch: Scratch,
    tree: TreeBuffers,
) -> tuple[int, int]:
    """Grow `tree`, unless `stop[0]` gets set. Return its numbers of nodes and entries."""
    n_columns = len(tree.columns)
    ranked, ordered, sample = pointers(ranked), pointers(ordered), pointers(sample)
    scratch, tree, options = pointers(scratch), pointers(tree), pointers(options)
    for number in range(n_columns):
        tree.columns[number] = number
    draw = pointers(ColumnDraw(tree.columns, n_columns, settings.max_features, stream))
    min_rows, min_weight = settings.min_leaf_rows, settings.min_leaf_share * tree_weight
    min_decrease = (settings.min_decrease - _EPSILON) * tree_weight * count_outputs(options)

    _set_pending(tree.pending[0], 0, 0, bag_size, 0, 0)
    n_pending, n_nodes, n_entries = 1, 1, 0
    while n_pending and not stop[0]:
        n_pending -= 1
        task = tree.pending[n_pending]
        start, size, depth = task.start, signed(task.size), task.depth
        record = tree.nodes[task.node]
        rows, draws = advance(tree.rows, start), advance(tree.draws, start)
        node = Node(rows, draws, size, 0.0, 0, min_rows, min_weight, options, size, 0, 0, 0)
        is_mixed = rows[size - 1] >= sample.class_start[label_of(rows[0], sample) + 1]
        if is_mixed and size >= settings.min_split_rows and depth < settings.max_depth:
            enter_node(task.node, options)
            node = _count_classes(node, sample, paths, scratch, options)
            split = find_split(node, task.n_constant, draw, ranked, ordered, paths, scratch)
            if split.cut.gain > NO_GAIN and split.cut.gain >= min_decrease * node.weight:
                column = column_to_divide(split.column, node, ranked, ordered, paths, options)
                division = divide(node, column, split.cut.key, split.missing_right, scratch)
                left = division.left_size
                # With nothing to learn from, missing values follow the majority.
                missing_right = split.missing_right if division.has_missing else 2 * left <= size
                tree.neighbours[n_nodes - 1] = division.highest_left
                tree.neighbours[n_nodes] = division.lowest_right
                tree.parents[n_nodes // 2] = task.node
                set_split(record, split.column, 0.0, missing_right, n_nodes)
                bound_children(node, left, split.column, n_nodes, sample, options)
                # The right child comes off the stack first, as `divide` requires.
                for side in range(2):
                    _set_pending(
                        tree.pending[n_pending + side], n_nodes + side, start + side * left,
                        size - left if side else left, depth + 1, split.n_constant,
                    )  # fmt: skip
                n_pending, n_nodes = n_pending + 2, n_nodes + 2
                continue
        n_entries = _make_leaf(record, node, n_entries, sample, tree)
    # Thresholds are looked up in a loop of their own, where the cache misses overlap.
    for split_number in range(n_nodes // 2):
        record = tree.nodes[tree.parents[split_number]]
        sides = advance(tree.neighbours, 2 * split_number)
        threshold = _threshold(sides[0], sides[1], split_column(record), ranked, ordered)
        set_threshold(record, threshold)
    return n_nodes, n_entries


@inline
def _count_classes(
    node: Node,
    sample: SortedLabels,
    paths: SearchPaths,
    scratch: Scratch,
    options: SplitOptions | None,
) -> Node:
    """Count the node's classes, in the form that its search needs."""
    if not sample.is_weighted and allows_packing(options):
        node = pack_two_classes(node, paths.max_packed_weight, sample, scratch)
    if not node.counts:
        node = weigh_classes(node, sample, scratch)
    if options is not None and options.n_outputs > 1:
        node = weigh_outputs(node, sample, scratch, options)
    if options is not None and options.is_sparse:
        index_node(node, sample, scratch, options)
    return node


@inline
def _set_pending(task: Buffer, node: int, start: int, size: int, depth: int, constant: int) -> None:
    task.node, task.start, task.size = node, start, size
    task.depth, task.n_constant = depth, constant


@inline
def _threshold(
    highest_left: int,
    lowest_right: int,
    column: int,
    ranked: RankedColumns,
    ordered: OrderedColumns,
) -> float:
    """The threshold between two ranks: halfway between their values."""
    if lowest_right == HIGHEST_KEY:
        return ALL_VALUES
    if highest_left == MISSING:
        return -np.inf
    if ordered.start[column] >= 0:
        return (highest_left + lowest_right) / 2
    values = advance(ranked.values, ranked.first_value[column])
    below, above = values[highest_left - 1], values[lowest_right - 1]
    halfway = below / 2 + above / 2
    # Between adjacent floats, halfway rounds to one of them.
    return halfway if below <= halfway < above else below


@inline
def _make_leaf(
    record: Buffer, node: Node, first_entry: int, sample: SortedLabels, tree: TreeBuffers
) -> int:
    """Write an entry for each class in the node, and return the next free entry."""
    entry, item, total = first_entry, 0, 0.0
    while item < node.size:
        label, first_item = label_of(node.rows[item], sample), item
        weights, count = floats(0), WIDTH
        while count == WIDTH:
            more, count = weigh_lanes(node, item, sample.class_start[label + 1], sample)
            weights, item = weights + more, item + count
        weight = lane_sum(weights)
        tree.entry_class[entry], tree.entry_weight[entry] = label, weight
        tree.entry_rows[entry] = item - first_item
        total += weight
        entry += 1
    set_leaf(record, total, first_entry, entry - first_entry)
    return entry
