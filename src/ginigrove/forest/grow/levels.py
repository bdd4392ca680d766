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

from ginigrove.forest.grow.bagging import Bags
from ginigrove.forest.split.partition import row_weight
from ginigrove.forest.split.ranking import READ_AHEAD, CopiedColumns, RankedColumns
from ginigrove.forest.split.workspace import SortedLabels, with_factors
from ginigrove.runtime.jit.compile import inline, kernel, signed, unsigned
from ginigrove.runtime.jit.pointers import Buffer, Float64s2D, advance, pointers

# Each level is given this many rows with the bag's class shares, so that a level seen once or
# twice sorts near the middle and not at an end.
SMOOTHING_ROWS = 10.0
MOST_LEVELS_TRIED = 12  # Every division of up to so many levels is tried.


class LevelOrder:
    """Orders all categories of a batch of trees at once, to hold the GIL only briefly.

    Their codes are numbered through: each column's missing value, and then its levels.
    """

    def __init__(
        self, ranked: RankedColumns, levels: Buffer, n_rows: int, max_ordered: int, is_exact: bool
    ) -> None:
        size = np.where(levels > 0, n_rows << ranked.width_log, 0)
        start = np.where(levels > 0, np.cumsum(size) - size, -1)
        self.columns = CopiedColumns(np.zeros(size.sum() + READ_AHEAD, np.uint8), start)
        self._ranked, self._is_exact = ranked, is_exact
        n_codes = levels[levels > 0] + 1
        self._owners = np.repeat(np.arange(len(n_codes)), n_codes)
        self._is_ordered = (n_codes - 1 <= max_ordered)[self._owners]
        self.is_level = np.diff(self._owners, prepend=-1) == 0

    def rank(self, sample: SortedLabels, bags: Bags) -> NDArray[np.int32]:
        """Return each tree's rank for each level, and 0 for a missing value, as trees by codes."""
        ranks = np.zeros((len(bags.sizes), len(self._owners)), np.int32)
        if not ranks.size:
            return ranks
        weights = np.zeros((*ranks.shape, len(sample.label_factors)))
        _weigh_codes(self._ranked, self.columns, sample, bags, weights.reshape(ranks.size, -1))
        totals = weights[:, : self._owners.searchsorted(1)].sum(axis=1)
        trees, codes = np.nonzero(self.is_level & (weights.sum(axis=2) > 0))
        owners = trees * len(self._owners) + self._owners[codes]
        scores, ordered = np.zeros(len(codes)), self._is_ordered[codes]
        score = _exact_scores if self._is_exact else _score_levels
        totals *= 1 if self._is_exact else SMOOTHING_ROWS / bags.sizes[:, None]
        own = trees[ordered]
        scores[ordered] = score(weights[own, codes[ordered]], owners[ordered], totals[own])
        order = np.lexsort((scores, owners))
        ranks[trees, codes[order]] = np.arange(1, len(codes) + 1) - owners.searchsorted(owners)
        return ranks


def _score_levels(weights: Buffer, owners: Buffer, prior: Buffer) -> NDArray[np.float64]:
    """Score the levels for sorting. `weights` and `prior` are levels by classes."""
    level_weights = weights.sum(axis=1)
    shares = (weights + prior) / (level_weights + prior.sum(axis=1))[:, None]
    scores = shares[:, -1].copy()
    if prior.shape[1] > 2:
        for own in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
            if len(own) > 1:
                scores[own] = _first_component(shares[own], level_weights[own])
    return scores


def _exact_scores(weights: Buffer, owners: Buffer, totals: Buffer) -> NDArray[np.float64]:
    """Score the levels so that their order holds the best division.

    `totals` are the class weights of all rows, those with a missing level too.
    """
    scores = _score_levels(weights, owners, np.zeros_like(totals))
    for own in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1):
        if totals.shape[1] > 2 and 2 < len(own) <= MOST_LEVELS_TRIED:
            # Try each subset of the levels against the others and the missing rows.
            chosen = np.arange(1, 1 << len(own))[:, None] >> np.arange(len(own)) & 1
            inside = np.einsum("sl,lc->sc", chosen, weights[own])
            sides = np.maximum([inside, totals[own[0]] - inside], np.finfo(np.float64).tiny)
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
def _code_at(codes: Buffer, place: int, width_log: int) -> int:
    code = 0
    for byte in range(1 << width_log):
        code |= signed(codes[place + byte]) << 8 * byte
    return code


@kernel
def _weigh_codes(
    ranked: RankedColumns,
    ordered: CopiedColumns,
    sample: SortedLabels,
    bags: Bags,
    weights: Float64s2D,
) -> None:
    """Add each bag's weights to `weights`, which is one tree's codes after another, by classes."""
    ranked, first_code = pointers(ranked), 0
    for tree, size in enumerate(bags.sizes):
        rows, draws = pointers(bags.rows[tree]), pointers(bags.draws[tree])
        own = pointers(with_factors(sample, bags.label_factors[tree]))
        for column in range(len(ordered.start)):
            if ordered.start[column] < 0:
                continue
            codes, width_log = advance(ranked.ranks, ranked.start[column]), ranked.width_log[column]
            for item in range(size):
                row = signed(rows[item])
                place = row << width_log
                code = _code_at(codes, place, width_log) if width_log else signed(codes[row])
                cell = unsigned(first_code + code), unsigned(own.labels[row])
                weights[cell] += row_weight(row, draws[item], own)
            first_code += ranked.top[column] + 1


@inline
def order_columns(
    source: CopiedColumns,
    target: CopiedColumns,
    n_rows: int,
    ranked: RankedColumns,
    categories: Buffer,
    ranks: Buffer,
) -> None:
    """Turn the codes of each category into its ranks in one tree, from `LevelOrder.rank`."""
    first_code, done = 0, 0
    while categories[done] >= 0:
        column, done = categories[done], done + 1
        own, width_log = advance(ranks, first_code), ranked.width_log[column]
        codes = advance(source.ranks, source.start[column])
        written, stride_log = advance(target.ranks, target.start[column]), target.stride_log
        if width_log == 0:
            for row in range(n_rows):
                written[row << stride_log] = own[codes[row << stride_log]]
        else:
            for row in range(n_rows):
                place = row << max(stride_log, width_log)
                rank = own[_code_at(codes, place, width_log)]
                for byte in range(1 << width_log):
                    written[place + byte] = rank >> 8 * byte
        first_code += ranked.top[column] + 1
