"""One row's class shares as a step function of one numeric column, with the others held fixed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.cells import Cells, rank_table, read_cells
from ginigrove.forest.explain.descent import child_of
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import (
    ALL_VALUES,
    is_split,
    leaf_entries,
    leaf_weight,
    left_child,
    split_column,
    split_threshold,
)
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.pointers import Float64s, Float64s2D, Int64s

Floats = NDArray[np.float64]


class Steps(NamedTuple):
    starts: Floats  # They ascend from minus infinity. A step holds the values above its start.
    shares: Floats  # Steps by classes.

    def at(self, values: Floats) -> Floats:
        return self.shares[self.starts.searchsorted(values) - 1]


class _Reached(NamedTuple):
    """Nodes that some value of the column leads to: those above `lows`, and up to `highs`."""

    nodes: Int64s
    lows: Float64s
    highs: Float64s


def _room(size: int) -> _Reached:
    return _Reached(np.empty(size, np.int64), np.empty(size), np.empty(size))


class StepFinder:
    """Finds the steps of one row after another. One thread uses it at a time."""

    def __init__(self, trees: Trees, n_classes: int) -> None:
        self._trees, self._n_classes, self._ranks = trees, n_classes, rank_table(trees.level_ranks)
        self._pending = _room(int(np.diff(trees.first_node).max()))
        self._leaves = _room(len(trees.nodes))

    def steps(self, matrix: Matrix, row: int, column: int) -> Steps:
        trees = self._trees
        cells = read_cells(matrix, slice(row, row + 1), np.zeros(0, np.int32))
        count = _reach(trees, cells, self._ranks, column, self._pending, self._leaves)
        places, lows = self._leaves.nodes[:count], self._leaves.lows[:count]
        is_first = lows == -np.inf
        leaves, entries = leaf_entries(nodes := trees.nodes[places])
        entries += trees.first_entry[is_first.cumsum() - 1][leaves]
        shares = np.zeros((count, self._n_classes))
        shares[leaves, trees.entry_class[entries]] = trees.entry_weight[entries]
        shares /= leaf_weight(nodes)[:, None] * trees.n_trees
        # Each leaf takes over from the one before it in its tree.
        shares[1:] -= shares[:-1] * ~is_first[1:, None]
        order = lows.argsort()
        starts = lows[order]
        is_last = np.append(starts[1:] > starts[:-1], True)
        return Steps(starts[is_last], shares[order].cumsum(axis=0)[is_last].clip(0, 1))


@kernel
def _reach(
    trees: Trees, cells: Cells, ranks: Float64s2D, column: int, pending: _Reached, leaves: _Reached
) -> int:
    """List each tree's leaves that the row can reach, by rising values. Return their number."""
    count = 0
    for tree in range(len(trees.first_node) - 1):
        first, n_pending = trees.first_node[tree], 1
        pending.nodes[0], pending.lows[0], pending.highs[0] = first, -np.inf, ALL_VALUES
        while n_pending:
            n_pending -= 1
            place, low = pending.nodes[n_pending], pending.lows[n_pending]
            high = pending.highs[n_pending]
            while is_split(trees.nodes[place]):
                node = trees.nodes[place]
                cut, place = split_threshold(node), first + left_child(node)
                if split_column(node) != column:
                    place = first + child_of(node, cells, ranks[tree], 0)
                elif cut <= low:
                    place += 1
                elif cut < high:
                    pending.nodes[n_pending], pending.lows[n_pending] = place + 1, cut
                    pending.highs[n_pending], high = high, cut
                    n_pending += 1
            leaves.nodes[count], leaves.lows[count] = place, low
            count += 1
    return count
