"""Sending rows down one tree, as they are or with one origin's cells taken from a donor row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.cells import Cells
from ginigrove.forest.nodes import (
    Nodes,
    entry_span,
    goes_right,
    is_split,
    leaf_weight,
    left_child,
    split_column,
)
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import inline, kernel, unsigned
from ginigrove.runtime.jit.lanes import WIDTH, append_chosen, bits, lane_numbers, load
from ginigrove.runtime.jit.pointers import Buffer, Float64s, Int32s, Int32s2D, Int64s, pointers

_BATCH = 256  # So many rows descend together, so that their cache misses overlap.


class PermutedRows(NamedTuple):
    rows: Int32s
    donors: Int32s  # The row that gives its cells.
    origins: Int32s  # The origin whose cells are replaced, or -1 for none.
    places: Int32s  # The node that the row has reached.


def leaves_of(tree: Trees, cells: Cells, ranks: Buffer, rows: NDArray[np.int32]) -> Buffer:
    unchanged = PermutedRows(rows, rows, np.full_like(rows, -1), np.zeros_like(rows))
    _descend(tree.nodes, cells, ranks, unchanged, *np.zeros((2, _BATCH + WIDTH), np.int32))
    return unchanged.places


def permuted_leaves(
    tree: Trees, cells: Cells, ranks: Buffer, rows: Buffer, donors: Buffer, depth: int
) -> tuple[NDArray[np.int32], PermutedRows]:
    """Find each row and origin whose donor changes the path. Return row indices and new leaves."""
    n_origins = int(cells.origins.max()) + 1
    found = np.empty((3, len(rows) * min(depth, n_origins) + 1), np.int32)
    count = _branch_off(tree.nodes, cells, ranks, rows, donors, np.full(n_origins, -1), found)
    items, origins, places = found[:, :count]
    permuted = PermutedRows(rows[items], donors[items], origins, places)
    _descend(tree.nodes, cells, ranks, permuted, *np.zeros((2, _BATCH + WIDTH), np.int32))
    return items, permuted


def class_shares(tree: Trees, leaves: Buffer, labels: Buffer) -> NDArray[np.float64]:
    """The share that each of `leaves` gives to the matching class in `labels`."""
    shares = np.zeros(len(leaves))
    _look_up_shares(tree, leaves, labels, shares)
    return shares


@inline
def child_of(node: Buffer, cells: Cells, ranks: Buffer, row: int) -> int:
    cell = row * cells.n_columns + split_column(node)
    return left_child(node) + goes_right(node, cells.numbers[cell] + ranks[cells.levels[cell]])


@kernel
def _descend(
    nodes: Nodes, cells: Cells, ranks: Float64s, own: PermutedRows, active: Int32s, at_split: Int32s
) -> None:
    """Move `own.places` down to leaves. The last two arguments are scratch."""
    size = len(own.rows)
    cells, own = pointers(cells), pointers(own)
    ranks, active, at_split = pointers(ranks), pointers(active), pointers(at_split)
    for first in range(0, size, _BATCH):
        count = min(_BATCH, size - first)
        for item in range(count):
            active[item], at_split[item] = first + item, is_split(nodes[own.places[first + item]])
        while count:
            # Dropping finished rows in the loop below would make each step wait for the last.
            kept = 0
            for start in range(0, count, WIDTH):
                goes_on = (load(at_split, start) > 0) & (lane_numbers() < count - start)
                kept = append_chosen(active, kept, load(active, start), bits(goes_on))
            count = kept
            for item in range(count):
                index = active[item]
                node, row = nodes[unsigned(own.places[index])], own.rows[index]
                is_replaced = cells.origins[split_column(node)] == own.origins[index]
                child = child_of(node, cells, ranks, row + (own.donors[index] - row) * is_replaced)
                own.places[index], at_split[item] = child, is_split(nodes[unsigned(child)])


@kernel
def _branch_off(
    nodes: Nodes,
    cells: Cells,
    ranks: Float64s,
    rows: Int32s,
    donors: Int32s,
    last_item: Int64s,
    found: Int32s2D,
) -> int:
    """Follow each row's path to where each origin first sends its donor elsewhere.

    List the row's index, the origin and the donor's node in `found`, and return their number.
    """
    cells, count = pointers(cells), 0
    items, origins, places = found[0], found[1], found[2]
    for item in range(len(rows)):
        node = nodes[0]
        while is_split(node):
            own = child_of(node, cells, ranks, rows[item])
            other = child_of(node, cells, ranks, donors[item])
            origin = unsigned(cells.origins[split_column(node)])
            is_new = (own != other) & (last_item[origin] != item)
            items[count], origins[count], places[count] = item, origin, other
            last_item[origin] += is_new * (item - last_item[origin])
            count += is_new
            node = nodes[unsigned(own)]
    return count


@kernel
def _look_up_shares(tree: Trees, leaves: Int32s, labels: Int32s, shares: Float64s) -> None:
    for item in range(len(leaves)):
        leaf = tree.nodes[leaves[item]]
        for entry in range(*entry_span(leaf)):
            is_own = tree.entry_class[entry] == labels[item]
            shares[item] += is_own * tree.entry_weight[entry] / leaf_weight(leaf)
