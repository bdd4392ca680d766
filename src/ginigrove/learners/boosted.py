"""Boosted trees, held as a forest's `Trees`, so that its kernels descend, explain and store them.

Those trees have a class for each output, and one more. A leaf gives its own output a share that is
linear in its value, and the spare class the rest. Log odds are then linear in the mean shares.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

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


@dataclass(frozen=True, eq=False)
class BoostedMember:
    """Log odds are `offsets + scale * shares`."""

    kind: ClassVar[str] = "boosted"
    predictor: TreePredictor
    offsets: Floats  # by output
    scale: float

    @property
    def trees(self) -> Trees:
        return self.predictor.trees

    def log_odds(self, inputs: Inputs, threads: int) -> Floats:
        shares = self.predictor.probabilities(inputs.matrix, threads)
        return self.offsets + self.scale * shares[:, :-1]

    def contributions(
        self, inputs: Inputs, origins: Ints, outputs: Ints, threads: int
    ) -> Contributions:
        from ginigrove.forest.explain.shapley import shapley_values

        n_classes = len(self.offsets) + 1
        values = shapley_values(self.trees, inputs.matrix, origins, outputs, n_classes, threads)
        return Contributions(self.scale * values, self._base()[outputs])

    def _base(self) -> Floats:
        """As `base_values` gives it, but without a step for each of thousands of trees."""
        trees, starts = self.trees, self.trees.first_entry
        totals = np.add.reduceat(trees.entry_weight, starts[:-1]).repeat(np.diff(starts))
        shares = np.bincount(trees.entry_class, trees.entry_weight / totals, len(self.offsets) + 1)
        return self.offsets + self.scale * shares[:-1] / trees.n_trees

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        own = {"offsets": self.offsets, "scale": np.array([self.scale])}
        return {}, trees_to_arrays(self.trees) | own

    @classmethod
    def from_arrays(
        cls, stored: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
    ) -> Self:
        n_outputs = count_outputs(n_classes)
        trees = trees_from_arrays(arrays, encoding.level_counts, n_outputs + 1)
        offsets = checked_floats(arrays, "offsets", n_outputs)
        scale = checked_floats(arrays, "scale", 1).item()
        return cls(TreePredictor(trees, n_outputs + 1), offsets, scale)
