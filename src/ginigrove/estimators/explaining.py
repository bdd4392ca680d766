"""A fitted estimator's importances and Shapley values, for the layers that may not look inside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.forest.explain.sample import OutOfBagSample, sample_by_class
from ginigrove.forest.explain.shapley import base_values, shapley_values
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import Trees
from ginigrove.runtime.threads import map_in_threads

_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 10_000_000
_FEWEST_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Explainer:
    forest: RandomForestClassifier

    @property
    def trees(self) -> Trees:
        return self.forest._trees

    @property
    def threads(self) -> int:
        return effective_n_jobs(self.forest.n_jobs)

    def levels(self, column: int) -> list[Any]:
        """A category's levels, by their number in the matrix. Empty for a numeric column."""
        return self.forest._encoding.levels.get(column, [])

    def level_ranks(self, tree: int, column: int) -> NDArray[np.int32]:
        counts = self.forest._encoding.level_counts
        return self.trees.level_ranks[tree, counts[:column].sum() :][: counts[column]]

    def large_integers(self, column: int) -> NDArray[Any] | None:
        """The values that the matrix holds positions in, where float64 would merge them."""
        return self.forest._encoding.large_integers.get(column)

    def shapley(
        self, X: Any, classes: NDArray[np.int32], origins: NDArray[np.int32] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Rows by origins, and each row's base value. They add up to its score for its class."""
        matrix, n_classes = self.forest._encode(X), self.forest.n_classes_
        origins = np.arange(matrix.n_columns, dtype=np.int32) if origins is None else origins
        if classes.shape != (matrix.n_rows,) or not np.isin(classes, range(n_classes)).all():
            raise ValueError(f"Give each row a class from 0 to {n_classes - 1}.")
        classes = classes.astype(np.int32)
        values = shapley_values(self.trees, matrix, origins, classes, n_classes, self.threads)
        return values, base_values(self.trees, n_classes)[classes]

    def out_of_bag_sample(
        self, X: Any, labels: NDArray[np.int32], groups: NDArray[Any] | None, seed: int
    ) -> OutOfBagSample:
        """`X` is the array or Polars frame that the forest was fitted on, in this process."""
        size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // X.shape[1], _FEWEST_SAMPLE_ROWS))
        rows = sample_by_class(labels, size, np.random.default_rng(seed))
        matrix = self.forest._encode(X[rows])

        def in_bag(tree_seed: int) -> NDArray[np.uint8]:
            return np.packbits(self.forest._sampling.draws(tree_seed)[rows] > 0, bitorder="little")

        return OutOfBagSample(
            Matrix(matrix.take_rows(slice(None)), matrix.levels),
            labels[rows].astype(np.int32),
            rows if groups is None else groups[rows],
            np.array(map_in_threads(in_bag, self.forest._seeds, self.threads)),
            np.bincount(labels, minlength=self.forest.n_classes_),
        )
