"""Fitting the forest, and getting scores for rows from trees that never saw them."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.runtime.errors import Notice
from ginigrove.tables.text import counted, quote_some
from ginigrove.workflow.options import TrainOptions
from ginigrove.workflow.rows import TrainingRows
from ginigrove.workflow.splits import Split, splits_of

_UNSCORED_SHARE_ALLOWED = 0.05
# What the estimator says of these, this module either says better or has brought about itself.
_EXPECTED_WARNINGS = "Some inputs do not have OOB|Column .* not seen in training|The number of uniq"


class Validation(NamedTuple):
    rows: NDArray[np.intp]
    scores: NDArray[np.float64]
    """A column for each class."""
    source: str
    basis: str
    """What these rows are, in words."""
    notices: tuple[Notice, ...] = ()


def fit_and_validate(
    rows: TrainingRows, options: TrainOptions
) -> tuple[RandomForestClassifier, Validation]:
    """The forest of all the rows, and the scores that calibrate it and choose its threshold."""
    if rows.times is None:
        forest = fit_forest(rows.features, rows.codes, rows.groups, options, out_of_bag=True)
        validation = _out_of_bag(forest.oob_decision_function_, rows, options)
    else:
        (split,) = splits_of(rows, options.seed)
        basis = (
            f"the latest {counted(len(split.held_out), 'row')}, scored by a forest of the "
            f"{len(split.fitted):,} earlier ones (the saved forest then learned from all)"
        )
        validation = Validation(*held_out_scores(rows, [split], options), "test", basis)
        forest = fit_forest(rows.features, rows.codes, rows.groups, options)
    # It was fitted on codes, as scikit-learn takes a label such as 0.5 for a regression target.
    forest.classes_ = np.array(rows.classes, object if isinstance(rows.classes[0], str) else None)
    return forest, validation


def fit_forest(
    features: pl.DataFrame,
    codes: NDArray[np.int32],
    groups: NDArray[np.int64] | None,
    options: TrainOptions,
    *,
    out_of_bag: bool = False,
) -> RandomForestClassifier:
    forest = RandomForestClassifier(
        int(options.trees),
        oob_score=out_of_bag,
        n_jobs=options.threads or -1,
        random_state=int(options.seed),
        bagging=options.bagging,
    )
    with _expected_warnings_ignored():
        return forest.fit(features, codes, groups=groups)


def held_out_scores(
    rows: TrainingRows, splits: Sequence[Split], options: TrainOptions
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The held-out rows in order, each scored by a forest of its split's other rows."""
    scores = np.zeros((len(rows.codes), len(rows.classes)))
    for fitted, held_out in splits:
        groups = None if rows.groups is None else rows.groups[fitted]
        forest = fit_forest(rows.features[fitted], rows.codes[fitted], groups, options)
        with _expected_warnings_ignored():
            scores[held_out[:, None], forest.classes_] = forest.predict_proba(
                rows.features[held_out]
            )
    scored = np.sort(np.concatenate([split.held_out for split in splits]))
    return scored, scores[scored]


def _out_of_bag(
    scores: NDArray[np.float64], rows: TrainingRows, options: TrainOptions
) -> Validation:
    scored = np.flatnonzero(~np.isnan(scores[:, 0]))
    unscored = len(scores) - len(scored)
    counts = np.bincount(rows.codes[scored], minlength=len(rows.classes))
    lost = [label for label, count in zip(rows.classes, counts, strict=True) if not count]
    whose = "it" if rows.groups is None else "its group"
    if lost or unscored > _UNSCORED_SHARE_ALLOWED * len(scores):
        splits = splits_of(rows, options.seed)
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
        return Validation(*held_out_scores(rows, splits, options), "cv", basis, (notice,))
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


@contextmanager
def _expected_warnings_ignored() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
        yield
