"""Boosted trees, held as a forest's `Trees`, so that its kernels descend, explain and store them.

Those trees have a class for each output, and one more. A leaf gives its own output a share that is
linear in its value, and the spare class the rest. Log odds are then linear in the mean shares.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.storage import Arrays, trees_from_arrays, trees_to_arrays
from ginigrove.forest.trees import Trees
from ginigrove.learners.member import (
    Contributions,
    Floats,
    Inputs,
    Ints,
    checked_floats,
    count_outputs,
)

if TYPE_CHECKING:
    from ginigrove.forest.explain.shapley import TreeExplainer


@dataclass(frozen=True, eq=False)
class BoostedMember:
    """Boosted trees, whose log odds are `offsets + scale * shares` plus terms for missing cells."""

    kind: ClassVar[str] = "boosted"
    predictor: TreePredictor
    offsets: Floats  # There is one for each output.
    scale: float
    missing: Floats  # The term for a missing cell, as columns by outputs.

    @property
    def trees(self) -> Trees:
        return self.predictor.trees

    def log_odds(self, inputs: Inputs, threads: int) -> Floats:
        shares = self.predictor.probabilities(inputs.matrix, threads)
        log_odds = self.offsets + self.scale * shares[:, :-1]
        for column, rows in self._missing_cells(inputs):
            log_odds[rows] += self.missing[column]
        return log_odds

    def contributions(
        self, inputs: Inputs, origins: Ints, outputs: Ints, threads: int
    ) -> Contributions:
        values = self.scale * self._explainer.values(inputs.matrix, origins, outputs, threads)
        for column, rows in self._missing_cells(inputs):
            values[rows, origins[column]] += self.missing[column, outputs[rows]]
        return Contributions(values, self._base[outputs])

    @cached_property
    def _explainer(self) -> "TreeExplainer":
        from ginigrove.forest.explain.shapley import TreeExplainer

        return TreeExplainer(self.trees, len(self.offsets) + 1)

    def _missing_cells(self, inputs: Inputs) -> list[tuple[int, NDArray[np.bool_]]]:
        """Each column that has missing cells, with the mask of their rows."""
        is_missing = np.isnan(inputs.matrix.cells)
        columns = is_missing.any(axis=0).nonzero()[0].tolist()
        return [(column, is_missing[:, column]) for column in columns]

    @cached_property
    def _base(self) -> Floats:
        """Return the mean log odds in one pass, where `base_values` would loop over the trees."""
        trees, starts = self.trees, self.trees.first_entry
        totals = np.add.reduceat(trees.entry_weight, starts[:-1]).repeat(np.diff(starts))
        shares = np.bincount(trees.entry_class, trees.entry_weight / totals, len(self.offsets) + 1)
        return self.offsets + self.scale * shares[:-1] / trees.n_trees

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        own = {"offsets": self.offsets, "scale": np.array([self.scale]), "missing": self.missing}
        return {}, trees_to_arrays(self.trees) | own

    @classmethod
    def from_arrays(
        cls, stored: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
    ) -> Self:
        n_outputs = count_outputs(n_classes)
        trees = trees_from_arrays(arrays, encoding.level_counts, n_outputs + 1)
        offsets = checked_floats(arrays, "offsets", n_outputs)
        scale = checked_floats(arrays, "scale", 1).item()
        missing = np.zeros((encoding.n_columns, n_outputs))
        if "missing" in arrays:  # Format 2 has no such terms.
            missing = checked_floats(arrays, "missing", *missing.shape)
        return cls(TreePredictor(trees, n_outputs + 1), offsets, scale, missing)
