"""A forest fitted a batch of trees at a time, so that out-of-bag scores can steer it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.out_of_bag import score_out_of_bag
from ginigrove.estimators.parameters import resolve_settings
from ginigrove.estimators.sampling import in_bag_bits, plan_training
from ginigrove.forest.grow.grower import TrainingSet, grow_forest
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.split.settings import Settings
from ginigrove.forest.trees import Trees

Grow = Callable[[TrainingSet, Settings, Sequence[int], int], Trees]


class Votes(NamedTuple):
    """What some trees say of the rows that they never saw."""

    sums: NDArray[np.float64]  # rows by classes
    voters: NDArray[np.int32]

    def means(self) -> NDArray[np.float64]:
        """NaN for a row that every tree saw."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.voters[:, None]

    def plus(self, other: "Votes") -> "Votes":
        return Votes(self.sums + other.sums, self.voters + other.voters)


class Growth:
    """Ranks the table once for any number of batches. `grow` may send the work elsewhere."""

    def __init__(
        self, forest: RandomForestClassifier, X: Any, y: Any, groups: Any, grow: Grow = grow_forest
    ) -> None:
        self.forest, self._grow, self._threads = forest, grow, forest._threads()
        self._matrix, self._target = forest._learn_columns(X, y), forest._learn_classes(y)
        self._data, self._sampling = plan_training(
            forest, self._matrix, self._target, None, groups, self._threads
        )
        self._bags: dict[range, tuple[NDArray[np.uint8], NDArray[np.int32]]] = {}

    @property
    def labels(self) -> NDArray[np.int32]:
        """Each row's column in the votes."""
        return self._target.codes[:, 0]

    def trees(self, numbers: range) -> Trees:
        """Those of the trees that `forest.fit` would grow with its present arguments."""
        settings = resolve_settings(self.forest, self._matrix.n_rows, self._matrix.n_columns)
        return self._grow(self._data, settings, self._seeds(numbers), self._threads)

    def votes(self, numbers: range, trees: Trees) -> Votes:
        if numbers not in self._bags:
            self._bags[numbers] = self._draw_bags(numbers)
        in_bag, voters = self._bags[numbers]
        router = TreePredictor(trees, len(self.forest.classes_))
        means = router.probabilities(self._matrix, self._threads, in_bag)
        return Votes(np.where(voters[:, None] > 0, means * voters[:, None], 0.0), voters)

    def finish(self, trees: Trees, votes: Votes) -> RandomForestClassifier:
        """The fitted forest of `trees`, which are those numbered from 0."""
        forest = self.forest.set_params(n_estimators=trees.n_trees, oob_score=True)
        forest._trees, forest._seeds = trees, self._seeds(range(trees.n_trees))
        forest._samplings = [self._sampling] * trees.n_trees
        forest.oob_decision_function_, forest.oob_score_ = score_out_of_bag(
            votes.means(), self._target, True
        )
        return forest

    def _seeds(self, numbers: range) -> list[int]:
        return self.forest._draw_seeds(numbers.stop)[numbers.start :]

    def _draw_bags(self, numbers: range) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        n_rows, samplings = self._matrix.n_rows, [self._sampling] * len(numbers)
        in_bag = in_bag_bits(samplings, self._seeds(numbers), n_rows, self._threads)
        voters = np.zeros(n_rows, np.int32)
        for bag in in_bag:
            voters += np.unpackbits(~bag, count=n_rows, bitorder="little")
        return in_bag, voters
