"""A fitted forest: its trees, the meaning of its columns, and how it was grown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.grow.bagging import Sampling
from ginigrove.forest.importance import impurity_importance
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import Trees
from ginigrove.runtime.threads import count_threads


@dataclass(frozen=True, eq=False)
class Forest:
    predictor: TreePredictor
    encoding: Encoding
    parameters: ForestParameters
    # The seed and the sampling of each tree, unless some trees were loaded or assigned.
    seeds: Sequence[int] = ()
    samplings: Sequence[Sampling] = ()
    # `train` keeps each training row's out-of-bag scores here, and their accuracy.
    out_of_bag: tuple[NDArray[np.float64], float] | None = None

    @property
    def trees(self) -> Trees:
        return self.predictor.trees

    @property
    def threads(self) -> int:
        return count_threads(self.parameters.n_jobs)

    @property
    def knows_bags(self) -> bool:
        return len(self.samplings) == self.trees.n_trees

    def importances(self, threads: int) -> NDArray[np.float64]:
        """Each column's share of the decrease in impurity."""
        is_entropy = self.parameters.criterion != "gini"
        return impurity_importance(self.trees, self.encoding.n_columns, is_entropy, threads)

    def redraw_bags(self, n_rows: int) -> NDArray[np.uint8]:
        """Draw each tree's bag again from its seed, as trees by rows in packed bits.

        A tree of another table may have seen any row.
        """
        if not self.knows_bags:
            raise ValueError("oob_score needs bags, which loaded or assigned trees do not have.")
        bags = (
            sampling.draws(seed) > 0 if sampling.n_rows == n_rows else np.ones(n_rows, bool)
            for sampling, seed in zip(self.samplings, self.seeds, strict=True)
        )
        return np.array([np.packbits(bag, bitorder="little") for bag in bags])
