"""Getting scores for rows from trees that never saw them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.growth import Grow
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote_some
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.inputs.splits import Fold, splits_of
from ginigrove.workflow.train.fitting import (
    Recipe,
    choose_recipe,
    expected_warnings_ignored,
    name_classes,
)

_UNSCORED_SHARE_ALLOWED = 0.05


class Validation(NamedTuple):
    rows: NDArray[np.intp]
    scores: NDArray[np.float64]
    """A column for each class."""
    source: str
    basis: str
    """What these rows are, in words."""
    notices: tuple[Notice, ...] = ()


def fit_and_validate(
    rows: TrainingRows, options: TrainOptions, grow: Grow
) -> tuple[RandomForestClassifier, Validation]:
    """The forest of all the rows, and the scores that calibrate it and choose its threshold."""
    if rows.times is None:
        recipe = choose_recipe(rows.part(), options, grow)
        forest = recipe.fit(rows.part())
        validation = _out_of_bag(forest.oob_decision_function_, rows, recipe.fixed_at(forest))
    else:
        (split,) = splits_of(rows, options.seed)
        basis = (
            f"the latest {counted(len(split.held_out), 'row')}, scored by a forest of the "
            f"{len(split.fitted):,} earlier ones (the saved forest then learned from all)"
        )
        recipe = choose_recipe(rows.part(split.fitted), options, grow)
        validation = Validation(*_held_out_scores(rows, [split], recipe), "test", basis)
        forest = recipe.fit(rows.part())
    name_classes(forest, rows.classes)
    return forest, validation


def _held_out_scores(
    rows: TrainingRows, splits: Sequence[Fold], recipe: Recipe
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The held-out rows in order, each scored by a forest of its split's other rows."""
    scores = np.zeros((len(rows.codes), len(rows.classes)))
    for fitted, held_out in splits:
        forest = recipe.fit(rows.part(fitted))
        with expected_warnings_ignored():
            scores[held_out[:, None], forest.classes_] = forest.predict_proba(
                rows.features[held_out]
            )
    scored = np.sort(np.concatenate([split.held_out for split in splits]))
    return scored, scores[scored]


def _out_of_bag(scores: NDArray[np.float64], rows: TrainingRows, recipe: Recipe) -> Validation:
    scored = np.flatnonzero(~np.isnan(scores[:, 0]))
    unscored = len(scores) - len(scored)
    counts = np.bincount(rows.codes[scored], minlength=len(rows.classes))
    lost = [label for label, count in zip(rows.classes, counts, strict=True) if not count]
    whose = "it" if rows.groups is None else "its group"
    if lost or unscored > _UNSCORED_SHARE_ALLOWED * len(scores):
        splits = splits_of(rows, recipe.options.seed)
        which = f"every row of {quote_some(lost)}" if lost else counted(unscored, "row")
        message = (
            f"Every tree learned from {which}, which leaves no out-of-bag score, so the "
            "threshold and the figures come from cross-validation instead."
        )
        basis = (
            f"{len(splits)}-fold cross-validation on {counted(len(scores), 'row')}, each scored "
            f"by a forest that never saw {whose}"
        )
        notice = Notice("cross_validated", message, count=unscored)
        return Validation(*_held_out_scores(rows, splits, recipe), "cv", basis, (notice,))
    basis = (
        f"{counted(len(scored), 'training row')}, each scored out of bag (OOB), by the trees "
        f"that never saw {whose}"
    )
    message = (
        f"The figures leave out {counted(unscored, 'row')} that every tree learned from. "
        "More --trees would score them."
    )
    notices = (Notice("unscored_rows", message, count=unscored),) if unscored else ()
    return Validation(scored, scores[scored], "oob", basis, notices)
