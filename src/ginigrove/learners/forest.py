"""The forest, or a single tree, as a member."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.storage import Arrays, trees_from_arrays, trees_to_arrays
from ginigrove.forest.trees import Trees
from ginigrove.learners.member import Contributions, Floats, Inputs, Ints, class_shares, require

if TYPE_CHECKING:
    from ginigrove.forest.explain.shapley import TreeExplainer

SHARE_OFFSET = 0.005  # It keeps the log odds of a unanimous vote finite.


@dataclass(frozen=True, eq=False)
class ForestMember:
    kind: ClassVar[str] = "forest"
    forest: Forest
    n_classes: int

    @property
    def trees(self) -> Trees:
        return self.forest.trees

    def shares(self, inputs: Inputs, threads: int) -> Floats:
        """Return the trees' mean class shares, as rows by classes."""
        return self.forest.predictor.probabilities(inputs.matrix, threads)

    def log_odds(self, inputs: Inputs, threads: int) -> Floats:
        return forest_log_odds(self.shares(inputs, threads))

    def share_contributions(
        self, inputs: Inputs, origins: Ints, classes: Ints, threads: int
    ) -> Contributions:
        """Exact SHAP values of each row's share of its class in `classes`."""
        values = self._explainer.values(inputs.matrix, origins, classes, threads)
        return Contributions(values, self._explainer.base[classes])

    @cached_property
    def _explainer(self) -> "TreeExplainer":
        from ginigrove.forest.explain.shapley import TreeExplainer

        return TreeExplainer(self.forest.trees, self.n_classes)

    def contributions(
        self, inputs: Inputs, origins: Ints, outputs: Ints, threads: int
    ) -> Contributions:
        """The SHAP values of a row's share, all stretched alike to add up to its log odds."""
        classes = outputs + 1 if self.n_classes == 2 else outputs
        values, base = self.share_contributions(inputs, origins, classes, threads)
        change = values.sum(axis=1)
        change[np.abs(change) < 1e-9] = 1e-9  # The ratio below is then the slope at the base.
        start, end = (_log_odds(share, self.n_classes) for share in (base, base + change))
        return Contributions(values * ((end - start) / change)[:, None], start)

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        # The thread count changes no result, and so must not change the file.
        parameters = dict(sorted(vars(self.forest.parameters).items())) | {"n_jobs": None}
        return {"parameters": parameters}, trees_to_arrays(self.forest.trees)

    @classmethod
    def from_arrays(
        cls, stored: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
    ) -> Self:
        trees = trees_from_arrays(arrays, encoding.level_counts, n_classes)
        parameters = ForestParameters(**stored["parameters"] | {"n_jobs": -1})
        require(parameters.n_estimators == trees.n_trees, "the forest has another number of trees")
        return cls(Forest(TreePredictor(trees, n_classes), encoding, parameters), n_classes)


def forest_log_odds(shares: Floats) -> Floats:
    """Convert class shares, as rows by classes, to log odds, as rows by outputs."""
    return _log_odds(shares[:, 1:] if shares.shape[1] == 2 else shares, shares.shape[1])


def forest_shares(log_odds: Floats) -> Floats:
    """Convert log odds back to class shares. Rounding restores the ties, and exact 0 and 1."""
    padded = class_shares(log_odds)
    return (padded * (1 + SHARE_OFFSET * padded.shape[1]) - SHARE_OFFSET).round(12).clip(0, 1) + 0.0


def _log_odds(share: Floats, n_classes: int) -> Floats:
    odds = share + SHARE_OFFSET
    return np.log(odds / (1 + SHARE_OFFSET - share) if n_classes == 2 else odds)
