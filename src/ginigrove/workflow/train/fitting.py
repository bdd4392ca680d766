"""How a forest is fitted: with the user's options, and with what tuning chose."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.growth import Grow, Growth
from ginigrove.forest.grow.grower import grow_forest
from ginigrove.tables.columns.labels import Label
from ginigrove.workflow.inputs.options import UNTUNED_TREES, TrainOptions
from ginigrove.workflow.inputs.rows import Part
from ginigrove.workflow.train.tuning import (
    Hyperparameters,
    choose_shape,
    grow_until_settled,
    new_forest,
)

# What the estimator says of these, `train` either says better or has brought about itself.
_EXPECTED_WARNINGS = "Some inputs do not have OOB|Column .* not seen in training|The number of uniq"


@dataclass(frozen=True)
class Recipe:
    options: TrainOptions
    shape: Hyperparameters
    grow: Grow = grow_forest

    def fit(self, rows: Part) -> RandomForestClassifier:
        """A forest with out-of-bag scores."""
        with expected_warnings_ignored():
            growth = Growth(new_forest(self.options, self.shape), *rows, self.grow)
            if self.options.trees is None and self.options.tune:
                return grow_until_settled(growth)
            numbers = range(self.options.trees or UNTUNED_TREES)
            trees = growth.trees(numbers)
            return growth.finish(trees, growth.votes(numbers, trees))

    def fixed_at(self, forest: RandomForestClassifier) -> "Recipe":
        """For further forests with as many trees."""
        return replace(self, options=replace(self.options, trees=len(forest)))


def choose_recipe(rows: Part, options: TrainOptions, grow: Grow = grow_forest) -> Recipe:
    with expected_warnings_ignored():
        return Recipe(
            options, choose_shape(rows, options) if options.tune else Hyperparameters(), grow
        )


def name_classes(forest: RandomForestClassifier, classes: Sequence[Label]) -> None:
    """It was fitted on codes, as scikit-learn takes a label such as 0.5 for a regression target."""
    forest.classes_ = np.array(classes, object if isinstance(classes[0], str) else None)


@contextmanager
def expected_warnings_ignored() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
        yield
