"""Sending rows down one tree, as they are or with one column taken from another row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.cells import Cells, goes_right
from ginigrove.forest.trees import Trees
from ginigrove.runtime.jit.compile import kernel
from ginigrove.runtime.jit.lanes import WIDTH, append_chosen, bits, lane_numbers, load
from ginigrove.runtime.jit.pointers import Buffer, pointers

_FLOCK = 256  # trips that descend together, so that their cache misses overlap


class Trips(NamedTuple):
    rows: Buffer
    donors: Buffer  # the row that lends its cells
    origins: Buffer  # the origin whose cells are lent; -1 for none
    places: Buffer  # the node reached


class _Flock(NamedTuple):
    ranks: Buffer
    descending: Buffer  # trips
    children: Buffer  # of the node that each has reached


def leaves_of(tree: Trees, cells: Cells, ranks: Buffer, rows: NDArray[np.int32]) -> Buffer:
    trips = Trips(rows, rows, np.full_like(rows, -1), np.zeros_like(rows))
    return _finish(tree, cells, ranks, trips).places


def detours(
    tree: Trees, cells: Cells, ranks: Buffer, rows: Buffer, donors: Buffer, depth: int
) -> tuple[NDArray[np.int32], Trips]:
    """For each row and origin where the donor's cells change the leaf, a trip to the new leaf.

    Also each trip's index in `rows`.
    """
    n_origins = int(cells.origins.max()) + 1
    items, origins, places = np.empty((3, len(rows) * min(depth, n_origins) + 1), np.int32)
    count = _branch_off(
        tree.nodes, cells, ranks, rows, donors, np.full(n_origins, -1), items, origins, places
    )
    items = items[:count]
    trips = Trips(rows[items], donors[items], origins[:count], places[:count])
    return items, _finish(tree, cells, ranks, trips)


def _finish(tree: Trees, cells: Cells, ranks: Buffer, trips: Trips) -> Trips:
    _descend(tree.nodes, cells, trips, _Flock(ranks, *np.zeros((2, _FLOCK + WIDTH), np.int32)))
    return trips


def class_shares(tree: Trees, leaves: Buffer, labels: Buffer) -> NDArray[np.float64]:
    """Each leaf's share of the class beside it."""
    shares = np.zeros(len(leaves))
    _look_up_shares(tree.nodes, tree.entry_class, tree.entry_weight, leaves, labels, shares)
    return shares


@kernel
def _descend(nodes: Buffer, cells: Cells, trips: Trips, flock: _Flock) -> None:
    size = len(trips.rows)
    cells, trips, flock = pointers(cells), pointers(trips), pointers(flock)
    for first in range(0, size, _FLOCK):
        count = min(_FLOCK, size - first)
        for item in range(count):
            flock.descending[item] = first + item
            flock.children[item] = nodes[np.uint32(trips.places[first + item])].child
        while count:
            # Apart from the steps, each of which would otherwise wait for the one before.
            kept = 0
            for start in range(0, count, WIDTH):
                goes_on = (load(flock.children, start) > 0) & (lane_numbers() < count - start)
                some = load(flock.descending, start)
                kept = append_chosen(flock.descending, kept, some, bits(goes_on))
            count = kept
            for item in range(count):
                trip = flock.descending[item]
                node, row = nodes[np.uint32(trips.places[trip])], trips.rows[trip]
                is_lent = cells.origins[node.slot >> 1] == trips.origins[trip]
                row += (trips.donors[trip] - row) * is_lent
                place = node.child + goes_right(node, cells, flock.ranks, row)
                trips.places[trip], flock.children[item] = place, nodes[np.uint32(place)].child


@kernel
def _branch_off(
    nodes: Buffer,
    cells: Cells,
    ranks: Buffer,
    rows: Buffer,
    donors: Buffer,
    last_item: Buffer,
    items: Buffer,
    origins: Buffer,
    places: Buffer,
) -> int:
    """Follow each row's own path, and note where each origin first sends its donor elsewhere."""
    cells, count = pointers(cells), 0
    for item in range(len(rows)):
        node = nodes[0]
        while node.child > 0:
            own = goes_right(node, cells, ranks, rows[item])
            lent = goes_right(node, cells, ranks, donors[item])
            origin = np.uint32(cells.origins[node.slot >> 1])
            is_new = (own != lent) & (last_item[origin] != item)
            items[count], origins[count], places[count] = item, origin, node.child + lent
            last_item[origin] += is_new * (item - last_item[origin])
            count += is_new
            node = nodes[np.uint32(node.child + own)]
    return count


@kernel
def _look_up_shares(
    nodes: Buffer, classes: Buffer, weights: Buffer, leaves: Buffer, labels: Buffer, shares: Buffer
) -> None:
    for item in range(len(leaves)):
        leaf = nodes[leaves[item]]
        for entry in range(leaf.slot, leaf.slot - leaf.child):
            shares[item] += (classes[entry] == labels[item]) * weights[entry] / leaf.value
