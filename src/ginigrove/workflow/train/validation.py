"""Scores for the training rows from trees that never saw them: out of bag, by folds or by time."""

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import Grow, poorly_scored_classes
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.checks.guards import FEW_POSITIVES, few_positives
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.inputs.splits import splits_of
from ginigrove.workflow.model.decision import ScoredRows, TrainingRecord, training_record
from ginigrove.workflow.train.fitting import BaggedForest, fit_forest, fit_with_options


def fit_and_validate(
    rows: TrainingRows, options: TrainOptions, grow: Grow | None
) -> tuple[BaggedForest, ScoredRows, TrainingRecord]:
    """The forest of all the rows, held-out scores for every class, and where those came from."""
    data = rows.encoded
    if rows.times is None:
        bagged = fit_with_options(data, options, grow)
        return bagged, *_out_of_bag(bagged, rows, options, grow)
    ((earlier, later),) = splits_of(rows, options.seed)
    forest = fit_with_options(data.take(earlier), options, grow).forest
    basis = (
        f"the latest {counted(len(later), 'row')}, scored by a forest of the "
        f"{len(earlier):,} earlier ones (the saved forest then learned from all)"
    )
    validation, parameters = _scored(rows, later, _scores(forest, data, later)), forest.parameters
    del forest
    bagged = fit_forest(data, parameters, grow, counted=options.tune and options.trees is None)
    return bagged, validation, training_record(options, "test", basis, len(rows.codes))


def _scores(forest: Forest, data: TrainingData, some: NDArray[np.intp]) -> NDArray[np.float64]:
    return forest.predictor.probabilities(data.take(some).matrix, forest.threads)


def _scored(rows: TrainingRows, some: NDArray[np.intp], scores: NDArray[np.float64]) -> ScoredRows:
    return ScoredRows(rows.codes[some], scores, None if rows.groups is None else rows.groups[some])


def _out_of_bag(
    bagged: BaggedForest, rows: TrainingRows, options: TrainOptions, grow: Grow | None
) -> tuple[ScoredRows, TrainingRecord]:
    data, is_scored = rows.encoded, ~np.isnan(bagged.scores[:, 0])
    scored, unscored = np.flatnonzero(is_scored), int(np.count_nonzero(~is_scored))
    whose = "it" if rows.groups is None else "its group"
    if len(poor := poorly_scored_classes(rows.codes, is_scored)):
        splits, scores = splits_of(rows, options.seed), np.zeros_like(bagged.scores)
        for fitted, held_out in splits:
            forest = fit_forest(data.take(fitted), bagged.forest.parameters, grow).forest
            scores[held_out] = _scores(forest, data, held_out)
        share = "too many rows" if np.isin(rows.codes[scored], poor).any() else "every row"
        message = (
            f"Every tree learned from {share} of {quote_some(rows.classes[c] for c in poor)}, "
            "which leaves no out-of-bag score, so the threshold and the figures come from "
            "cross-validation instead."
        )
        basis = (
            f"{len(splits)}-fold cross-validation on {counted(len(scores), 'row')}, each scored "
            f"by a forest that never saw {whose}"
        )
        notices = [Notice("cross_validated", message, count=unscored)]
        record = training_record(options, "cv", basis, len(scores), notices)
        return ScoredRows(rows.codes, scores, rows.groups), record
    basis = (
        f"{counted(len(scored), 'training row')}, each scored out of bag (OOB), by the trees "
        f"that never saw {whose}"
    )
    message = (
        f"The figures leave out {counted(unscored, 'row')} that every tree learned from. "
        "More --trees would score them."
    )
    notices = [Notice("unscored_rows", message, count=unscored)] if unscored else []
    record = training_record(options, "oob", basis, len(rows.codes), notices)
    return _scored(rows, scored, bagged.scores[scored]), record


def scarcity_notices(
    rows: TrainingRows, validation: ScoredRows, test: ScoredRows | None
) -> list[Notice]:
    """Too few positives in all, or else among the rows behind the threshold or the figures."""
    if rows.positive is None:
        return []
    label, total = rows.classes[rows.positive], int(np.count_nonzero(rows.codes == rows.positive))
    if notices := few_positives(label, total, rows.target):
        return notices
    for name, part in {"held-out": validation, "test": test}.items():
        if part and (count := int(part.counts(len(rows.classes))[rows.positive])) < FEW_POSITIVES:
            some = f"only {counted(count, name + ' row')}" if count else f"no {name} rows"
            message = (
                f"The class {quote(label)} has {some}, so the figures are uncertain. "
                "Go by their intervals, and add rows if you can."
            )
            return [Notice("few_positives", message, rows.target, count)]
    return []
