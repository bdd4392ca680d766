"""Fitting the members of any learner, their weights, and the held-out scores of their blend."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ginigrove.evaluation.matching import matched_quantiles
from ginigrove.forest.explain.sample import bags_of
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import Grow
from ginigrove.learners.blend import Blend
from ginigrove.learners.fit.task import FittedMember, Indices, Task
from ginigrove.learners.forest import ForestMember, forest_log_odds
from ginigrove.learners.member import Floats, Inputs
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted
from ginigrove.runtime.threads import count_threads
from ginigrove.tables.checks.guards import sparse_levels
from ginigrove.workflow.explain.samples import DiagnosticSample, bagged_sample, held_out_sample
from ginigrove.workflow.inputs.matrix import feature_inputs
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.inputs.splits import folds, splits_of
from ginigrove.workflow.model.decision import TrainingRecord
from ginigrove.workflow.results.scored import ScoredRows, scored_rows
from ginigrove.workflow.train.fitting import BaggedForest, fit_and_validate, with_copies
from ginigrove.workflow.train.unbagged import fit_tree, fit_unbagged_forest

MEMBERS = {
    "forest": ("forest",),
    "tree": ("forest",),
    "logistic": ("logistic",),
    "boosted": ("boosted",),
    "blend": ("forest", "logistic", "boosted"),
}
"""The members of each learner. A text column adds the `words` member."""


class FittedLearner(NamedTuple):
    blend: Blend
    validation: ScoredRows
    """Held-out raw scores, for every class."""
    sample: DiagnosticSample
    """The rows on which `diagnose` explains the model."""
    record: TrainingRecord
    scored: Any = slice(None)
    """The places of the validation rows among the training rows."""


def fit_learner(rows: TrainingRows, options: TrainOptions, grow: Grow | None) -> FittedLearner:
    data, kinds = rows.encoded, MEMBERS[options.learner]
    is_bagged = options.learner != "tree" and options.params.get("bootstrap", True)
    has_text = "text" in rows.schema.kinds.values()
    members = {}
    notices, source = _notices(rows, options), "cv"
    if "forest" in kinds and is_bagged:
        bagged, validation, record = fit_and_validate(rows, options, grow)
        notices, source = [*notices, *record.notices], record.source
        if len(kinds) == 1 and not has_text:
            blend = Blend.of_forest(_numbered_forest(bagged, rows), data.n_classes)
            sample = bagged_sample(data, bagged.in_bag, options.seed)
            record = replace(record, notices=tuple(notices))
            return FittedLearner(blend, validation, sample, record, _scored(rows, bagged, record))
        members["forest"] = bagged_member(rows, bagged, validation, record)
    task = task_of(rows, options)
    fits: dict[str, Callable[[Task], FittedMember | None]] = {}
    if "forest" in kinds and not is_bagged:
        fit = fit_tree if options.learner == "tree" else fit_unbagged_forest
        fits["forest"] = partial(fit, rows, options)
    fits |= {kind: partial(fit_member, kind) for kind in (*kinds, "words") if kind != "forest"}
    for kind, fit_on in fits.items():
        if member := fit_in_time(fit_on, rows, task):
            members[kind] = member
    blend, held_out, scores = weigh_members(members, rows, task, options.learner)
    blend = replace(blend, n_jobs=options.threads or -1)
    kept = [members[member.kind] for member in blend.members]
    basis = _basis(rows, task, len(held_out), source == "oob" and blend.forest is not None)
    source = "test" if rows.times else "cv"
    record = TrainingRecord(source, basis, len(rows.codes), tuple(notices))
    drawn = held_out_sample(task, kept, held_out, rows.groups)
    return FittedLearner(blend, scored_rows(rows, scores, held_out), drawn, record, held_out)


def task_of(rows: TrainingRows, options: TrainOptions) -> Task:
    data, parts = rows.encoded, np.zeros(len(rows.codes), np.intp)
    for number, (_, held_out) in enumerate(folds(rows.codes, rows.groups, options.seed)):
        parts[held_out] = number
    return Task(
        Inputs(data.matrix, feature_inputs(rows.features, data.encoding).texts),
        data.codes,
        data.n_classes,
        np.ones(len(parts)) if data.weights is None else data.weights,
        np.array(data.directions or [0] * data.matrix.n_columns),
        splits_of(rows, options.seed),
        parts,
        int(options.seed),
        count_threads(options.threads or -1),
    )


def fit_in_time(
    fit: Callable[[Task], FittedMember | None], rows: TrainingRows, task: Task
) -> FittedMember | None:
    """Fit a member. With folds by time, judge it on those, but keep one fitted on random folds."""
    judged = fit(task)
    if judged is None or rows.times is None:
        return judged
    splits = folds(rows.codes, rows.times.units(True, task.seed), task.seed)
    kept = fit(task._replace(folds=splits))
    assert kept is not None
    own_scale = kept.log_odds if kept.own_scale is None else kept.own_scale
    return judged._replace(member=kept.member, own_scale=own_scale)


def fit_member(kind: str, task: Task) -> FittedMember | None:
    """Fit the logistic, boosted or words member.

    Return None if there are no words to learn from.
    """
    if kind == "words" and not task.inputs.texts:
        return None
    # Imported only now, as the forest needs no scikit-learn.
    from ginigrove.learners.fit.boosting import fit_boosted
    from ginigrove.learners.fit.splines import fit_logistic
    from ginigrove.learners.fit.text import fit_words

    # Folds share the threads. A sum that BLAS divided among them would depend on their number.
    with threadpool_limits(1):
        return {"logistic": fit_logistic, "boosted": fit_boosted, "words": fit_words}[kind](task)


def weigh_members(
    members: Mapping[str, FittedMember], rows: TrainingRows, task: Task, learner: str
) -> tuple[Blend, Indices, Floats]:
    """Return the members' blend, the rows that all of them held out, and those rows' raw scores."""
    log_odds = np.array([each.log_odds for each in members.values()])
    held_out = np.flatnonzero(~np.isnan(log_odds).any(axis=(0, 2)))
    weights, summed = np.ones(1), log_odds[0, held_out]
    intercept = np.zeros(0 if [*members] == ["forest"] else summed.shape[1])
    if len(members) > 1:
        from ginigrove.learners.fit.stacking import fit_stack

        with threadpool_limits(1):
            weights, intercept, summed = fit_stack(log_odds[:, held_out], held_out, task)
    kept = {kind: w for kind, w in zip(members, weights.tolist(), strict=True) if w}
    blend = Blend(
        members=tuple(members[kind].member for kind in kept),
        weights=tuple(kept.values()),
        intercept=tuple(intercept.tolist()),
        encoding=rows.encoded.encoding,
        n_classes=task.n_classes,
        learner=learner,
        left_out=tuple(kind for kind in members if kind not in kept),
    )
    scores, fits = blend.scores_of(summed), [members[kind] for kind in kept]
    if any(each.own_scale is not None for each in fits):
        scales = (each.log_odds if each.own_scale is None else each.own_scale for each in fits)
        reference = blend.scores_of(blend.summed(own[held_out] for own in scales))
        if blend.learner == "tree" and blend.lone_forest:
            # The way through log odds changes the last bits, and rows of a leaf must tie exactly.
            reference = blend.scores(task.inputs.take(held_out), task.threads)
        scores = matched_quantiles(
            scores, reference, task.codes[held_out], task.weights[held_out], task.seed
        )
    return blend, held_out, scores


def bagged_member(
    rows: TrainingRows, bagged: BaggedForest, validation: ScoredRows, record: TrainingRecord
) -> FittedMember:
    """Wrap a bagged forest and its held-out scores as a member of a blend."""
    forest, shares = _numbered_forest(bagged, rows), np.full_like(bagged.scores, np.nan)
    shares[_scored(rows, bagged, record)] = validation.scores

    def score(inputs: Inputs, some: Indices) -> Floats:
        bags = bags_of(bagged.in_bag, some)
        return forest_log_odds(forest.predictor.probabilities(inputs.matrix, forest.threads, bags))

    description = f"the forest of ginigrove train, {counted(forest.trees.n_trees, 'tree')}"
    return FittedMember(
        ForestMember(forest, shares.shape[1]), score, forest_log_odds(shares), description
    )


def _scored(rows: TrainingRows, bagged: BaggedForest, record: TrainingRecord) -> Any:
    if rows.times is not None:
        return rows.times.held_out
    # Only out-of-bag scores leave rows out here and there.
    return ~np.isnan(bagged.scores[:, 0]) if record.source == "oob" else slice(None)


def _numbered_forest(bagged: BaggedForest, rows: TrainingRows) -> Forest:
    return bagged.forest if rows.originals is None else with_copies(bagged.forest, rows.originals)


def _basis(rows: TrainingRows, task: Task, n_rows: int, is_out_of_bag: bool) -> str:
    if rows.times is not None:
        return f"{rows.times.describe('model')} (the saved model then learned from all)"
    whose = "it" if rows.groups is None else "its group"
    return (
        f"{len(task.folds)}-fold cross-validation on {counted(n_rows, 'row')}, each scored by a "
        f"model that never saw {whose}{' (the forest out of bag)' if is_out_of_bag else ''}"
    )


def for_learner(options: TrainOptions) -> TrainOptions:
    """Return the options without those that have no bearing on their learner."""
    if options.learner == "tree":
        params = {k: v for k, v in options.params.items() if k not in ("bootstrap", "max_samples")}
        return replace(options, trees=None, bagging="uniform", params=params)
    if "forest" not in MEMBERS[options.learner]:
        return replace(options, trees=None, bagging="uniform", params=None)
    return options if options.params.get("bootstrap", True) else replace(options, bagging="uniform")


def _notices(rows: TrainingRows, options: TrainOptions) -> list[Notice]:
    """Warn of options that changed nothing, and of columns that mislead a single tree."""
    used = for_learner(options)
    idle = [f"--{n}" for n in ("trees", "bagging") if getattr(used, n) != getattr(options, n)]
    idle += [f"--param {name}" for name in options.params if name not in used.params]
    message = f"--learner {options.learner} has no use for {', '.join(idle)}."
    notices = [Notice(Code.UNUSED_OPTION, message)] if idle else []
    return notices + (sparse_levels(rows.features) if options.learner == "tree" else [])
