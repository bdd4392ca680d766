"""Importances that average zero on noise, from the rows that each tree left out.

Permutation importance is how far the share that a tree gives to a row's true class falls when one
column is taken from another out-of-bag row. Classes count equally, so a rare one is not drowned.

More trees do not make up for few rows, so the interval has two parts: the spread between trees,
and that between folds of rows, where a group is never divided.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ginigrove.forest.explaining.corrected_gini import corrected_gini
from ginigrove.forest.explaining.descent import class_shares, detours, leaves_of
from ginigrove.forest.explaining.routes import outline, rank_table, read_cells
from ginigrove.forest.explaining.sample import OutOfBagSample, class_quota
from ginigrove.forest.trees import Trees
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.threads import blocks, map_in_threads

Floats = NDArray[np.float64]

_FOLDS = 64
_FULL_CLASS_ROWS = 20  # a smaller class counts in proportion, or its few rows would decide it all
_TREES_AT_ONCE = 64
# A tree permutes one in this many of the table's rows, within these bounds. Each tree draws its
# own, so the forest still covers the sample many times.
_PERMUTED_ONE_IN, _FEWEST_PERMUTED, _MOST_PERMUTED = 40, 400, 4_000
# The folds show a row's effect as a test case. It also helps to grow the trees that test other
# rows, and for a column of noise that effect is as large again.
_ROLES_OF_A_ROW = 2


class Importances(NamedTuple):
    """NaN when no tree left a row out."""

    corrected_gini: Floats  # by column
    permutation: Floats  # by origin
    margin: Floats  # half of its 95% interval


class _Measured(NamedTuple):
    """One tree's part."""

    corrected_gini: Floats
    origins: NDArray[np.intp]  # those that changed a leaf
    falls: Floats  # of those, by folds: weighted sums
    weights: Floats  # by fold


class _Plan:
    def __init__(
        self, trees: Trees, sample: OutOfBagSample, origins: NDArray[np.int32], seed: int
    ) -> None:
        self.trees, self.sample, self.seed = trees, sample, seed
        self.cells = read_cells(sample.matrix, slice(None), origins)
        self.n_origins = int(origins.max()) + 1
        self.class_weights = np.minimum(sample.class_rows / _FULL_CLASS_ROWS, 1)
        wanted = sample.class_rows.sum() // _PERMUTED_ONE_IN
        self.permuted_rows = int(np.clip(wanted, _FEWEST_PERMUTED, _MOST_PERMUTED))
        # Dealing units out in the sample's order spreads each class evenly over the folds.
        _, first_row, unit = np.unique(sample.units, return_index=True, return_inverse=True)
        self.folds = np.argsort(np.argsort(first_row))[unit] % _FOLDS
        weights = self.class_weights[sample.labels] / np.bincount(sample.labels)[sample.labels]
        weights = np.bincount(unit, weights)
        self.effective_folds = min(weights.sum() ** 2 / np.square(weights).sum(), _FOLDS)

    def measure(self, index: int) -> _Measured | None:
        rows = self.sample.left_out_by(index).astype(np.int32)
        if not len(rows):
            return None
        tree, labels, n_classes = self.trees.tree(index), self.sample.labels, self.sample.n_classes
        ranks, shape = rank_table(tree.level_ranks[0]), outline(tree.nodes, tree.first_node)
        leaves, labels = leaves_of(tree, self.cells, ranks, rows), labels[rows]
        corrected = corrected_gini(tree, shape, leaves, labels, self.cells.n_columns, n_classes)

        chosen, donors, weights = self._draw(labels, np.random.default_rng([self.seed, index]))
        depth, labels, folds = int(shape.depths.max()), labels[chosen], self.folds[rows[chosen]]
        items, trips = detours(tree, self.cells, ranks, rows[chosen], rows[donors], depth)
        falls = class_shares(tree, leaves[chosen], labels)[items]
        falls -= class_shares(tree, trips.places, labels[items])
        is_used = np.bincount(trips.origins, minlength=self.n_origins) > 0
        used = np.flatnonzero(is_used)
        places = (np.cumsum(is_used) - 1)[trips.origins] * _FOLDS + folds[items]
        sums = np.bincount(places, falls * weights[items], len(used) * _FOLDS)
        return _Measured(
            corrected, used, sums.reshape(-1, _FOLDS), np.bincount(folds, weights, _FOLDS)
        )

    def _draw(
        self, labels: NDArray[np.int32], random: np.random.Generator
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
        """Among a tree's out-of-bag rows: those to permute, a donor for each, and their weights."""
        counts = np.diff(np.searchsorted(labels, np.arange(self.sample.n_classes + 1, dtype="i4")))
        starts = np.cumsum(counts) - counts
        taken = np.minimum(counts, class_quota(counts, self.permuted_rows))
        own = np.repeat(np.arange(len(counts)), taken)
        # Each class is in random order, so a run from a random start is a fair sample of it.
        chosen = starts[own] + (np.arange(len(own)) + random.integers(1 << 40)) % counts[own]
        # Donors follow the table's class shares, and not the sample's.
        ends = np.cumsum(self.sample.class_rows * (counts > 0))
        lending = np.searchsorted(ends, random.integers(ends[-1], size=len(own)), side="right")
        donors = starts[lending] + (random.random(len(own)) * counts[lending]).astype(np.intp)
        return chosen, donors, self.class_weights[own] / taken[own]


def unbiased_importances(
    trees: Trees, sample: OutOfBagSample, origins: NDArray[np.int32], seed: int, threads: int
) -> Importances:
    """Columns of the same origin are permuted together."""
    plan = _Plan(trees, sample, origins, seed)
    corrected, n_trees = np.zeros(sample.matrix.n_columns), 0
    falls, weights = np.zeros((plan.n_origins, _FOLDS)), np.zeros(_FOLDS)
    tree_sums, tree_squares = np.zeros((2, plan.n_origins))
    for some in blocks(trees.n_trees, max(_TREES_AT_ONCE, threads)):
        for part in filter(None, map_in_threads(plan.measure, range(trees.n_trees)[some], threads)):
            n_trees += 1
            corrected += part.corrected_gini
            falls[part.origins] += part.falls
            weights += part.weights
            in_tree = part.falls.sum(axis=1) / part.weights.sum()
            tree_sums[part.origins] += in_tree
            tree_squares[part.origins] += in_tree**2
        report_progress("Weighing columns", some.stop, trees.n_trees)

    n_folds = np.count_nonzero(weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = falls.sum(axis=1) / weights.sum()
        surprises = (falls - mean[:, None] * weights) / weights.sum()
        of_rows = np.square(surprises).sum(axis=1) * n_folds / (n_folds - 1)
        of_trees = np.maximum(tree_squares - tree_sums**2 / n_trees, 0) / n_trees / (n_trees - 1)
        freedom = min(plan.effective_folds, n_folds, n_trees) - 1
        margin = stdtrit(freedom, 0.975) * np.sqrt(_ROLES_OF_A_ROW * of_rows + of_trees)
        return Importances(corrected / n_trees, mean, margin)
