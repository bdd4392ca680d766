"""Each tree's own order of a category's levels, which turns the category into a numeric column.

The order comes from the tree's in-bag rows alone: one made from all rows would carry the labels of
out-of-bag rows into the tree. Levels are sorted by their share of the second class, or beyond two
classes by the first principal component of their class shares (Coppersmith, Hong and Hosking,
1999). A level that is not in the bag counts as missing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.bagging import Bag
from ginigrove.forest.nodes import row_weight
from ginigrove.forest.ranking import READ_AHEAD, RankedColumns
from ginigrove.forest.workspace import Sample
from ginigrove.runtime.compile import kernel, unsigned
from ginigrove.runtime.pointers import Buffer

# Each level is given this many rows with the bag's class shares, so that a level seen once or
# twice sorts near the middle and not at an end.
SMOOTHING_ROWS = 10.0


class OrderedColumns(NamedTuple):
    """One tree's ranks for the category columns, laid out as in `RankedColumns`."""

    ranks: Buffer
    start: Buffer  # by column; -1 for a numeric one


def new_ordered_columns(ranked: RankedColumns, levels: Buffer, n_rows: int) -> OrderedColumns:
    size = np.where(levels > 0, n_rows << ranked.width_log, 0)
    start = np.where(levels > 0, np.cumsum(size) - size, -1)
    return OrderedColumns(np.zeros(size.sum() + READ_AHEAD, np.uint8), start)


def order_levels(
    ranked: RankedColumns, sample: Sample, bag: Bag, ordered: OrderedColumns
) -> NDArray[np.int32]:
    """Fill `ordered`, and return the rank of every level of every category column."""
    n_rows, n_classes = len(sample.labels), len(sample.class_start) - 1
    level_ranks = [np.empty(0, np.int32)]
    for column in np.flatnonzero(ordered.start >= 0).tolist():
        kind = f"<u{1 << ranked.width_log[column]}"
        codes = np.frombuffer(ranked.ranks, kind, n_rows, ranked.start[column])
        weights = np.zeros((ranked.top[column] + 1, n_classes))
        _weigh_levels(codes, sample, bag, weights)
        ranks = _rank_levels(weights, len(bag.rows))
        _look_up(codes, ranks, np.frombuffer(ordered.ranks, kind, n_rows, ordered.start[column]))
        level_ranks.append(ranks[1:])
    return np.concatenate(level_ranks)


def _rank_levels(weights: NDArray[np.float64], n_bag_rows: int) -> NDArray[np.int32]:
    """`weights` is codes by classes, where code 0 is missing and keeps rank 0."""
    class_weights, level_weights = weights.sum(axis=0), weights.sum(axis=1)
    present = level_weights[1:].nonzero()[0] + 1
    prior = class_weights * (SMOOTHING_ROWS / n_bag_rows)
    shares = (weights[present] + prior) / (level_weights[present] + prior.sum())[:, None]
    if len(prior) <= 2 or len(present) <= 1:
        scores = shares[:, -1]
    else:
        scores = _first_component(shares, level_weights[present])
    ranks = np.zeros(len(weights), np.int32)
    ranks[present[scores.argsort(kind="stable")]] = np.arange(1, len(present) + 1)
    return ranks


def _first_component(shares: Buffer, weights: Buffer) -> NDArray[np.float64]:
    # einsum sums in a fixed order, where a matrix product would depend on BLAS's threads.
    weights = weights / weights.sum()
    centred = shares - np.einsum("l,lc->c", weights, shares)
    covariance = np.einsum("lc,ld->cd", centred * weights[:, None], centred)
    axis = np.linalg.eigh(covariance).eigenvectors[:, -1].round(9)
    return np.einsum("lc,c->l", shares, axis * np.sign(axis[np.abs(axis).argmax()]))


@kernel
def _weigh_levels(codes: Buffer, sample: Sample, bag: Bag, weights: Buffer) -> None:
    for item, draws in enumerate(bag.draws):
        row = unsigned(bag.rows[item])
        weights[codes[row], unsigned(sample.labels[row])] += row_weight(row, draws, sample)


@kernel
def _look_up(codes: Buffer, ranks: Buffer, target: Buffer) -> None:
    for row in range(len(codes)):
        target[row] = ranks[codes[row]]
