"""Each tree's own order of a category's levels, which turns the category into a numeric column.

The order comes from the tree's in-bag rows alone: one made from all rows would carry the labels of
out-of-bag rows into the tree. Levels are sorted by their share of the second class, or beyond two
classes by the first principal component of their class shares (Coppersmith, Hong and Hosking,
1999). A level that is not in the bag counts as missing.

A tree that sees every row and column is grown as in the textbook: its shares are not smoothed, so
the order holds the root's best division of the levels (Breiman and others, 1984). Beyond two
classes that division is found by trying them all, where levels are few.
"""

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.grow.bagging import Bag
from ginigrove.forest.split.partition import row_weight
from ginigrove.forest.split.ranking import READ_AHEAD, OrderedColumns, RankedColumns
from ginigrove.forest.split.workspace import SortedLabels
from ginigrove.runtime.jit.compile import inline, kernel, signed, unsigned
from ginigrove.runtime.jit.pointers import Buffer, Float64s2D, Int32s, advance, pointers

# Each level is given this many rows with the bag's class shares, so that a level seen once or
# twice sorts near the middle and not at an end.
SMOOTHING_ROWS = 10.0
MOST_LEVELS_TRIED = 12  # in every division


class LevelOrder:
    """Orders all category columns at once, as a step for each would hold the GIL for too long.

    Their codes are numbered through: each column's missing value, and then its levels.
    """

    def __init__(
        self, ranked: RankedColumns, levels: Buffer, n_rows: int, max_ordered: int, is_exact: bool
    ) -> None:
        size = np.where(levels > 0, n_rows << ranked.width_log, 0)
        start = np.where(levels > 0, np.cumsum(size) - size, -1)
        self.columns = OrderedColumns(np.zeros(size.sum() + READ_AHEAD, np.uint8), start)
        self._ranked, self._is_exact = ranked, is_exact
        n_codes = levels[levels > 0] + 1
        self._owners = np.repeat(np.arange(len(n_codes)), n_codes)
        self._is_ordered = (n_codes - 1 <= max_ordered)[self._owners]
        self._is_level = np.diff(self._owners, prepend=-1) == 0

    def rank(self, sample: SortedLabels, bag: Bag) -> NDArray[np.int32]:
        """Fill `columns`, and return the rank of every level of every category column."""
        ranks = np.zeros(len(self._owners), np.int32)
        if not len(ranks):
            return ranks
        weights = np.zeros((len(ranks), len(sample.class_start) - 1))
        _weigh_codes(self._ranked, self.columns, sample, bag, weights)
        class_weights = weights[: self._owners.searchsorted(1)].sum(axis=0)
        present = np.flatnonzero(self._is_level & (weights.sum(axis=1) > 0))
        owners, prior = self._owners[present], class_weights * (SMOOTHING_ROWS / len(bag.rows))
        scores, ordered = np.zeros(len(present)), self._is_ordered[present]
        score, totals = (_exact_scores, class_weights) if self._is_exact else (_score_levels, prior)
        scores[ordered] = score(weights[present[ordered]], owners[ordered], totals)
        by_score = np.lexsort((scores, owners))
        ranks[present[by_score]] = np.arange(1, len(present) + 1) - owners.searchsorted(owners)
        _look_up(self._ranked, self.columns, len(sample.labels), ranks)
        return ranks[self._is_level]


def _score_levels(weights: Buffer, owners: Buffer, prior: Buffer) -> NDArray[np.float64]:
    """`weights` is levels by classes."""
    level_weights = weights.sum(axis=1)
    shares = (weights + prior) / (level_weights + prior.sum())[:, None]
    scores = shares[:, -1].copy()
    if len(prior) > 2:
        for own in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
            if len(own) > 1:
                scores[own] = _first_component(shares[own], level_weights[own])
    return scores


def _exact_scores(weights: Buffer, owners: Buffer, totals: Buffer) -> NDArray[np.float64]:
    """`totals` are the class weights of all rows, those with a missing level too."""
    scores = _score_levels(weights, owners, np.zeros_like(totals))
    for own in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
        if len(totals) > 2 and 2 < len(own) <= MOST_LEVELS_TRIED:
            # Each subset of the levels against the others and the missing rows.
            chosen = np.arange(1, 1 << len(own))[:, None] >> np.arange(len(own)) & 1
            inside = np.einsum("sl,lc->sc", chosen, weights[own])
            sides = np.maximum([inside, totals - inside], np.finfo(np.float64).tiny)
            purity = (sides * (sides / sides.sum(axis=2, keepdims=True))).sum(axis=(0, 2))
            scores[own] += (np.ptp(scores[own]) + 1) * chosen[purity.argmax()]
    return scores


def _first_component(shares: Buffer, weights: Buffer) -> NDArray[np.float64]:
    # einsum sums in a fixed order, where a matrix product would depend on BLAS's threads.
    weights = weights / weights.sum()
    centred = shares - np.einsum("l,lc->c", weights, shares)
    covariance = np.einsum("lc,ld->cd", centred * weights[:, None], centred)
    axis = np.linalg.eigh(covariance).eigenvectors[:, -1].round(9)
    return np.einsum("lc,c->l", shares, axis * np.sign(axis[np.abs(axis).argmax()]))


@inline
def _code_at(codes: Buffer, row: int, width_log: int) -> int:
    code = 0
    for byte in range(1 << width_log):
        code |= signed(codes[(row << width_log) + byte]) << 8 * byte
    return code


@kernel
def _weigh_codes(
    ranked: RankedColumns,
    ordered: OrderedColumns,
    sample: SortedLabels,
    bag: Bag,
    weights: Float64s2D,
) -> None:
    n_columns, size = len(ordered.start), len(bag.rows)
    ranked, sample, bag, first_code = pointers(ranked), pointers(sample), pointers(bag), 0
    for column in range(n_columns):
        if ordered.start[column] < 0:
            continue
        codes, width_log = advance(ranked.ranks, ranked.start[column]), ranked.width_log[column]
        for item in range(size):
            row = signed(bag.rows[item])
            code = _code_at(codes, row, width_log) if width_log else signed(codes[row])
            cell = unsigned(first_code + code), unsigned(sample.labels[row])
            weights[cell] += row_weight(row, bag.draws[item], sample)
        first_code += ranked.top[column] + 1


@kernel
def _look_up(ranked: RankedColumns, ordered: OrderedColumns, n_rows: int, ranks: Int32s) -> None:
    n_columns, ranked, ordered = len(ordered.start), pointers(ranked), pointers(ordered)
    for column in range(n_columns):
        if ordered.start[column] < 0:
            continue
        codes, width_log = advance(ranked.ranks, ranked.start[column]), ranked.width_log[column]
        target = advance(ordered.ranks, ordered.start[column])
        if width_log == 0:
            for row in range(n_rows):
                target[row] = ranks[codes[row]]
        else:
            for row in range(n_rows):
                rank = ranks[unsigned(_code_at(codes, row, width_log))]
                for byte in range(1 << width_log):
                    target[(row << width_log) + byte] = rank >> 8 * byte
        ranks = ranks[ranked.top[column] + 1 :]
