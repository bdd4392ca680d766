"""The kernel that grows a batch of trees, each depth first from an explicit stack."""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from ginigrove.forest.grow.bagging import Bags
from ginigrove.forest.grow.blocks import Blocks, block_columns, fill_block, tier_of
from ginigrove.forest.grow.levels import order_columns
from ginigrove.forest.nodes import (
    ALL_VALUES,
    leaf_weight,
    left_child,
    missing_goes_right,
    set_leaf,
    set_split,
    set_threshold,
    split_column,
)
from ginigrove.forest.split.best_cut import NO_GAIN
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
from ginigrove.forest.split.ranking import CopiedColumns, RankedColumns
from ginigrove.forest.split.search import ColumnDraw, column_at, find_split, read_keys
from ginigrove.forest.split.settings import SearchPaths, Settings
from ginigrove.forest.split.sparse import forget_node, index_node
from ginigrove.forest.split.workspace import (
    NOT_PACKED,
    Node,
    Scratch,
    SortedLabels,
    label_of,
    with_factors,
)
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel, signed
from ginigrove.runtime.jit.lanes import WIDTH, floats, lane_sum
from ginigrove.runtime.jit.pointers import (
    Buffer,
    Int32s,
    Int32s2D,
    Int64s,
    UInt8s,
    UInt64s,
    advance,
    pointers,
)
from ginigrove.runtime.random import uniform

_EPSILON = float(np.finfo(np.float64).eps)
_PENDING = np.dtype([(name, np.int32) for name in ("node", "start", "size", "depth", "n_constant")])
_Pending: TypeAlias = Annotated[Any, _PENDING, 1]


class TreeScratch(NamedTuple):
    """What a tree needs while it grows, with room for the largest that its rows allow."""

    columns: Int32s  # The column numbers, for `ColumnDraw`.
    categories: Int64s  # The category columns, and then -1.
    n_rows: int  # The number of rows in the table.
    pending: _Pending  # The stack of nodes to grow.
    parents: Int32s  # The node of each split.
    neighbours: Int32s  # For each split, the two ranks on either side of its cut.
    has_missing: UInt8s  # For each split, whether any of its rows lacks a value in its column.


def new_tree_scratch(n_rows: int, levels: Buffer) -> TreeScratch:
    return TreeScratch(
        columns=np.empty(len(levels), np.int32),
        categories=np.append(np.flatnonzero(levels), -1),
        n_rows=n_rows,
        pending=np.empty(n_rows + 1, _PENDING),
        parents=np.empty(n_rows, np.int32),
        neighbours=np.empty(2 * n_rows, np.int32),
        has_missing=np.empty(n_rows, np.uint8),
    )


class _Tree(NamedTuple):
    """One tree's bag, and its part of the batch's `Trees`."""

    rows: Buffer  # Each pending node owns a stretch of these.
    draws: Buffer
    size: int
    weight: float
    code_ranks: Buffer
    nodes: Buffer
    entry_class: Buffer
    entry_weight: Buffer
    entry_rows: Buffer


@kernel
def grow(
    ranked: RankedColumns,
    ordered: CopiedColumns,
    sample: SortedLabels,
    bags: Bags,
    code_ranks: Int32s2D,
    streams: UInt64s,
    settings: Settings,
    paths: SearchPaths,
    options: SplitOptions | None,
    stop: UInt8s,
    scratch: Scratch,
    blocks: Blocks,
    work: TreeScratch,
    trees: Trees,
) -> None:
    """Grow a tree for each bag into `trees`, unless `stop[0]` gets set. It uses up the bags."""
    for number in range(len(streams)):
        node, entry = trees.first_node[number], trees.first_entry[number]
        tree = _Tree(
            bags.rows[number], bags.draws[number], bags.sizes[number], bags.weights[number],
            code_ranks[number], trees.nodes[node:], trees.entry_class[entry:],
            trees.entry_weight[entry:], trees.entry_rows[entry:],
        )  # fmt: skip
        draw = ColumnDraw(work.columns, len(work.columns), settings.max_features, streams[number:])
        n_nodes, n_entries = _grow_tree(
            pointers(ranked), pointers(ordered),
            pointers(with_factors(sample, bags.label_factors[number])), pointers(draw), settings,
            paths, pointers(options), stop, pointers(scratch), pointers(blocks), pointers(work),
            pointers(tree),
        )  # fmt: skip
        trees.first_node[number + 1] = node + n_nodes
        trees.first_entry[number + 1] = entry + n_entries


@inline
def _grow_tree(
    ranked: RankedColumns, ordered: CopiedColumns, sample: SortedLabels, draw: ColumnDraw,
    settings: Settings, paths: SearchPaths, options: SplitOptions | None, stop: Buffer,
    scratch: Scratch, blocks: Blocks, work: TreeScratch, tree: _Tree,
) -> tuple[int, int]:  # fmt: skip
    """Grow one tree, and return its numbers of nodes and entries."""
    for number in range(draw.size):
        draw.columns[number] = number
    for tier in range(blocks.n_tiers):
        blocks.first_held[tier] = tree.size
    codes = CopiedColumns(ranked.ranks, ranked.start, 0)
    order_columns(codes, ordered, work.n_rows, ranked, work.categories, tree.code_ranks)
    min_weight = settings.min_leaf_share * tree.weight
    min_decrease = (settings.min_decrease - _EPSILON) * tree.weight * count_outputs(options)

    _set_pending(work.pending[0], 0, 0, tree.size, 0, 0)
    n_pending, n_nodes, n_entries = 1, 1, 0
    while n_pending and not stop[0]:
        n_pending -= 1
        task = work.pending[n_pending]
        start, size, depth = task.start, signed(task.size), task.depth
        record = tree.nodes[task.node]
        rows, draws = advance(tree.rows, start), advance(tree.draws, start)
        tier = tier_of(size, blocks)
        in_block = tier < blocks.n_tiers
        places = advance(blocks.places, start) if in_block else rows
        node = Node(
            rows, draws, places, size, 0.0, 0, settings.min_leaf_rows, min_weight,
            sample.is_weighted, options, size, False, *NOT_PACKED,
        )  # fmt: skip
        is_mixed = rows[size - 1] >= sample.class_start[label_of(rows[0], sample) + 1]
        if is_mixed and size >= settings.min_split_rows and depth < settings.max_depth:
            copied = block_columns(tier, draw.size, blocks) if in_block else ordered
            if in_block and start < blocks.first_held[tier]:  # Nodes grow from right to left.
                blocks.first_held[tier] = start
                fill_block(tier, rows, places, size, ranked, blocks)
                order_columns(copied, copied, size, ranked, work.categories, tree.code_ranks)
            enter_node(task.node, options)
            node = _count_classes(node, sample, paths, scratch, options)
            split = find_split(node, task.n_constant, draw, ranked, copied, paths, scratch)
            is_worth = split.gain > NO_GAIN and split.gain >= min_decrease * node.weight
            if is_worth:
                column = column_at(split.column, ranked, copied)
                read_keys(split.column, column, node, scratch, options)
            if options is not None and options.is_sparse:
                forget_node(node, options)
            if is_worth:
                division = divide(node, split.key, split.missing_right, in_block, scratch)
                left = division.left_size
                # With nothing to learn from, missing values follow the majority.
                missing_right = split.missing_right if division.has_missing else 2 * left <= size
                work.neighbours[n_nodes - 1] = division.highest_left
                work.neighbours[n_nodes] = division.lowest_right
                work.parents[n_nodes // 2] = task.node
                work.has_missing[n_nodes // 2] = division.has_missing
                set_split(record, split.column, 0.0, missing_right, n_nodes)
                bound_children(node, left, split.column, n_nodes, sample, options)
                # The right child comes off the stack first, as `divide` requires.
                for side in range(2):
                    _set_pending(
                        work.pending[n_pending + side], n_nodes + side, start + side * left,
                        size - left if side else left, depth + 1, split.n_constant,
                    )  # fmt: skip
                n_pending, n_nodes = n_pending + 2, n_nodes + 2
                continue
        n_entries = _make_leaf(record, node, n_entries, sample, tree)
    if settings.draws_missing_side:
        _draw_missing_sides(n_nodes // 2, draw.stream, work, tree.nodes)
    # Thresholds are looked up in a loop of their own, where the cache misses overlap.
    for split_number in range(n_nodes // 2):
        record = tree.nodes[work.parents[split_number]]
        sides = advance(work.neighbours, 2 * split_number)
        threshold = _threshold(sides[0], sides[1], split_column(record), ranked, ordered)
        set_threshold(record, threshold)
    return n_nodes, n_entries


@inline
def _draw_missing_sides(n_splits: int, stream: Buffer, work: TreeScratch, nodes: Buffer) -> None:
    """Where a split saw no missing value, draw a side for one, with the children's weights as odds.

    The mean of many trees then averages over the unknown value. The draws come after the last
    split is chosen, so they change no split.
    """
    for split_number in range(n_splits - 1, -1, -1):
        record = nodes[work.parents[split_number]]
        left = left_child(record)
        right_weight = leaf_weight(nodes[left + 1])
        weight = leaf_weight(nodes[left]) + right_weight
        drawn = uniform(stream) * weight < right_weight
        side = missing_goes_right(record) if work.has_missing[split_number] else drawn
        # Until its threshold is set, a split holds its weight there, as a leaf does.
        set_split(record, split_column(record), weight, side, left)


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
        node = pack_two_classes(node, paths.max_packed_draws, sample, scratch)
    if not node.counts:
        node = weigh_classes(node, sample, scratch)
    if options is not None and options.is_sparse:
        index_node(node, scratch, options)
    if options is not None and options.n_outputs > 1:
        node = weigh_outputs(node, sample, scratch, options)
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
    ordered: CopiedColumns,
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
    record: Buffer, node: Node, first_entry: int, sample: SortedLabels, tree: _Tree
) -> int:
    """Write an entry for each class in the node, and return the next free entry."""
    entry, item, total = first_entry, 0, 0.0
    while item < node.size:
        label, first_item = label_of(node.rows[item], sample), item
        weights = floats(0)
        for start in range(item, node.size + 1, WIDTH):
            more, count = weigh_lanes(node, start, label, sample)
            weights = weights + more
            if count < WIDTH:
                break
        weight, item = lane_sum(weights), start + count
        tree.entry_class[entry], tree.entry_weight[entry] = label, weight
        tree.entry_rows[entry] = item - first_item
        total += weight
        entry += 1
    set_leaf(record, total, first_entry, entry - first_entry)
    return entry
