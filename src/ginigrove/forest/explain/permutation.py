"""Importances that average zero on noise, from the rows that each tree left out.

Permutation importance is how far the share that a tree gives to a row's true class falls when one
column is taken from another out-of-bag row. Classes count equally, so a rare one is not drowned.

More trees do not make up for few rows, so the interval has two parts: the spread between trees,
and that between folds of rows, where a group is never divided.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.cells import rank_table, read_cells
from ginigrove.forest.explain.descent import class_shares, leaves_of, permuted_leaves
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.forest.fit.subsample import class_quota
from ginigrove.forest.importance import corrected_gini
from ginigrove.forest.structure import tree_structure
from ginigrove.forest.trees import Trees
from ginigrove.runtime.distributions import t_quantile
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.threads import blocks, map_in_threads

Floats = NDArray[Any]

_FOLDS = 64
_FULL_CLASS_ROWS = 20  # A smaller class counts in proportion, or its few rows would decide it all.
_TREES_AT_ONCE = 64
_FEWEST_SHARED_ROWS = 3_000  # With fewer rows, threads only wait for the GIL.
# A tree is tried on one in this many of the table's rows, within these bounds, and a few of those
# are also permuted. Each tree draws its own, so the forest still covers the sample many times.
_TRIED_ONE_IN, _FEWEST_TRIED, _MOST_TRIED = 16, 800, 20_000
_PERMUTED_ONE_IN = 4
# The folds show a row's effect as a test case. It also helps to grow the trees that test the other
# rows, which can double that effect, and so multiply its variance by four.
_VARIANCE_FACTOR = 4


class Importances(NamedTuple):
    """A forest's out-of-bag importances. They are NaN if no tree left a row out."""

    corrected_gini: Floats  # There is one for each column.
    permutation: Floats  # There is one for each origin.
    margin: Floats  # Half the width of the permutation importance's 95% interval.


class _TreeImportances(NamedTuple):
    """What one tree adds to the importances."""

    corrected_gini: Floats
    origins: NDArray[np.intp]  # The origins whose permutation changed a leaf.
    falls: Floats  # Those origins by folds: the weighted fall in the true class's share.
    weights: Floats  # The weight of each fold.


class _TestRows(NamedTuple):
    """The out-of-bag rows that one tree is tried on."""

    rows: NDArray[np.int32]
    permuted: NDArray[np.intp]  # The indices into `rows` of those that are permuted.
    donors: NDArray[np.int32]  # The donor of each permuted row.
    weights: Floats  # The weight of each permuted row.


class _PermutationTest:
    """Measures the trees one at a time, on a sample that is prepared once."""

    def __init__(
        self, trees: Trees, sample: OutOfBagSample, origins: NDArray[np.int32], seed: int
    ) -> None:
        self.trees, self.sample, self.seed = trees, sample, seed
        self.cells = read_cells(sample.matrix, slice(None), origins)
        self.n_origins = int(origins.max()) + 1
        self.class_weights = np.minimum(sample.class_rows / _FULL_CLASS_ROWS, 1)
        wanted = sample.class_rows.sum() // _TRIED_ONE_IN
        self.tried_rows = int(np.clip(wanted, _FEWEST_TRIED, _MOST_TRIED))
        self.class_starts = sample.labels.searchsorted(np.arange(sample.n_classes + 1))
        # Dealing units out in the sample's order spreads each class evenly over the folds.
        _, first_row, unit = np.unique(sample.units, return_index=True, return_inverse=True)
        self.folds = np.argsort(np.argsort(first_row))[unit] % _FOLDS
        weights = self.class_weights[sample.labels] / np.bincount(sample.labels)[sample.labels]
        by_unit = np.bincount(unit, weights)
        self.effective_units = by_unit.sum() ** 2 / np.square(by_unit).sum()

    def measure(self, index: int) -> _TreeImportances | None:
        draw = self._draw(index)
        if draw is None:
            return None
        tree, cells, labels = self.trees.tree(index), self.cells, self.sample.labels[draw.rows]
        ranks, structure = rank_table(tree.level_ranks[0]), tree_structure(tree)
        leaves = leaves_of(tree, cells, ranks, draw.rows)
        corrected = corrected_gini(tree, structure, leaves, labels, cells.n_columns)

        rows, leaves, labels = (by_row[draw.permuted] for by_row in (draw.rows, leaves, labels))
        depth = int(structure.depths.max())
        items, moved = permuted_leaves(tree, cells, ranks, rows, draw.donors, depth)
        falls = class_shares(tree, leaves, labels)[items]
        falls -= class_shares(tree, moved.places, labels[items])
        is_used, folds = np.bincount(moved.origins) > 0, self.folds[rows]
        used = is_used.nonzero()[0]
        places = (is_used.cumsum() - 1)[moved.origins] * _FOLDS + folds[items]
        sums = np.bincount(places, falls * draw.weights[items], len(used) * _FOLDS)
        return _TreeImportances(
            corrected, used, sums.reshape(-1, _FOLDS), np.bincount(folds, draw.weights, _FOLDS)
        )

    def _draw(self, index: int) -> _TestRows | None:
        left_out = self.sample.left_out_by(index)
        if not len(left_out):
            return None
        random = np.random.default_rng([self.seed, index])
        starts = left_out.searchsorted(self.class_starts)
        counts = starts[1:] - starts[:-1]
        tried = np.minimum(counts, class_quota(counts, self.tried_rows))
        permuted = np.minimum(tried, class_quota(tried, self.tried_rows // _PERMUTED_ONE_IN))
        labels = np.arange(len(counts)).repeat(tried)
        in_class = np.arange(len(labels)) - (tried.cumsum() - tried)[labels]
        # Each class is in random order, so a run from a random start is a fair sample of it.
        places = (random.random(len(counts)) * counts).astype(np.intp)[labels] + in_class
        rows = left_out[starts[labels] + places % counts[labels]]
        chosen = (in_class < permuted[labels]).nonzero()[0]
        # Donors follow the table's class shares, and not the sample's.
        ends = (self.sample.class_rows * (counts > 0)).cumsum()
        for_class, for_row = random.random((2, len(chosen)))
        donor_classes = ends.searchsorted(for_class * ends[-1], side="right")
        donors = left_out[starts[donor_classes] + (for_row * counts[donor_classes]).astype(np.intp)]
        weights = (self.class_weights / np.maximum(permuted, 1))[labels[chosen]]
        return _TestRows(rows.astype(np.int32), chosen, donors.astype(np.int32), weights)


def unbiased_importances(
    trees: Trees, sample: OutOfBagSample, origins: NDArray[np.int32], seed: int, threads: int
) -> Importances:
    """Corrected Gini and permutation importance. Columns of one origin are permuted together."""
    test = _PermutationTest(trees, sample, origins, seed)
    threads = threads if len(sample.labels) >= _FEWEST_SHARED_ROWS else 1
    corrected, n_trees = np.zeros(sample.matrix.n_columns), 0
    falls, weights = np.zeros((test.n_origins, _FOLDS)), np.zeros(_FOLDS)
    tree_sums, tree_squares, draw_squares = np.zeros((3, test.n_origins))
    for some in blocks(trees.n_trees, max(_TREES_AT_ONCE, threads)):
        for part in filter(None, map_in_threads(test.measure, range(trees.n_trees)[some], threads)):
            n_trees += 1
            corrected += part.corrected_gini
            falls[part.origins] += part.falls
            weights += part.weights
            in_tree = part.falls.sum(axis=1) / part.weights.sum()
            tree_sums[part.origins] += in_tree
            tree_squares[part.origins] += in_tree**2
            residuals = part.falls - in_tree[:, None] * part.weights
            draw_squares[part.origins] += np.square(residuals).sum(axis=1)
        report_progress("Weighing columns", some.stop, trees.n_trees)

    n_folds = np.count_nonzero(weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = falls.sum(axis=1) / weights.sum()
        # What single trees' draws add to the folds' spread is already in the trees' spread.
        squares = np.square(falls - mean[:, None] * weights).sum(axis=1) - draw_squares
        of_rows = np.maximum(squares, 0) / weights.sum() ** 2 * n_folds / (n_folds - 1)
        of_trees = np.maximum(tree_squares - tree_sums**2 / n_trees, 0) / n_trees / (n_trees - 1)
        freedom = min(test.effective_units, n_folds, n_trees) - 1
        margin = t_quantile(0.975, freedom) * np.sqrt(_VARIANCE_FACTOR * of_rows + of_trees)
        return Importances(corrected / n_trees, mean, margin)
