"""Training rows to the members of any learner, their weights, and held-out scores of the whole."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ginigrove.forest.explain.sample import bags_of
from ginigrove.forest.fit.fitter import Grow
from ginigrove.learners.blend import Blend
from ginigrove.learners.fit.task import FittedMember, Rows, Task
from ginigrove.learners.forest import ForestMember, forest_log_odds
from ginigrove.learners.member import Floats, Inputs
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import fold
from ginigrove.runtime.text import counted, quote_some
from ginigrove.runtime.threads import count_threads
from ginigrove.tables.checks.guards import sparse_levels
from ginigrove.workflow.explain.samples import Sample, bagged_sample, held_out_sample
from ginigrove.workflow.inputs.matrix import feature_inputs
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.inputs.splits import folds, splits_of
from ginigrove.workflow.model.decision import (
    ScoredRows,
    TrainingRecord,
    scored_rows,
    training_record,
)
from ginigrove.workflow.train.fitting import fit_and_validate, with_copies
from ginigrove.workflow.train.unbagged import fit_tree, fit_unbagged_forest

MEMBERS = {
    "forest": ("forest",),
    "tree": ("forest",),
    "logistic": ("logistic",),
    "boosted": ("boosted",),
    "blend": ("forest", "logistic", "boosted"),
}
"""Of each learner. Free text adds `words` to any."""


class FittedLearner(NamedTuple):
    blend: Blend
    validation: ScoredRows
    """Held-out raw scores, for every class."""
    sample: Sample
    """For `diagnose`."""
    record: TrainingRecord


def fit_learner(rows: TrainingRows, options: TrainOptions, grow: Grow | None) -> FittedLearner:
    data, kinds = rows.encoded, MEMBERS[options.learner]
    is_bagged = options.learner != "tree" and options.params.get("bootstrap", True)
    has_text = "text" in rows.schema.kinds.values()
    members, notices, source = {}, _notices(rows, options), "cv"
    if "forest" in kinds and is_bagged:
        bagged, validation, record = fit_and_validate(rows, options, grow)
        notices, forest = [*notices, *record.notices], bagged.forest
        record = replace(record, notices=tuple(notices))
        forest = forest if rows.originals is None else with_copies(forest, rows.originals)
        if len(kinds) == 1 and not has_text:
            sample = bagged_sample(data, bagged.in_bag, record.seed)
            return FittedLearner(
                Blend.of_forest(forest, data.n_classes), validation, sample, record
            )
        # Only out-of-bag scores leave rows out here and there.
        scored = ~np.isnan(bagged.scores[:, 0]) if record.source == "oob" else slice(None)
        shares = np.full_like(bagged.scores, np.nan)
        shares[scored if rows.times is None else rows.times.held_out] = validation.scores
        members["forest"] = _out_of_bag(ForestMember(forest, data.n_classes), bagged.in_bag, shares)
        source = record.source
    task = task_of(rows, options)
    if "forest" in kinds and not is_bagged:
        fit = fit_tree if options.learner == "tree" else fit_unbagged_forest
        members["forest"] = fit(rows, options, task)
    for kind in (*kinds, "words"):
        if kind != "forest" and (member := fit_member(kind, task)):
            members[kind] = member
    blend, held_out, scores = weigh_members(members, rows, task, options.learner)
    blend = replace(blend, n_jobs=options.threads or -1)
    kept = [members[member.kind] for member in blend.members]
    basis = _basis(rows, task, len(held_out), source == "oob" and blend.forest is not None)
    record = training_record(
        options, "test" if rows.times else "cv", basis, len(rows.codes), notices
    )
    drawn = held_out_sample(task, kept, held_out, rows.groups)
    return FittedLearner(blend, scored_rows(rows, scores, held_out), drawn, record)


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


def fit_member(kind: str, task: Task) -> FittedMember | None:
    """The logistic, boosted or words member. None for words, if there are none to learn from."""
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
) -> tuple[Blend, Rows, Floats]:
    """Their blend, the rows that all of them held out, and the blend's raw scores for those."""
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
        tuple(members[kind].member for kind in kept), tuple(kept.values()),
        tuple(intercept.tolist()), rows.encoded.encoding, task.n_classes, learner,
        tuple(kind for kind in members if kind not in kept),
    )  # fmt: skip
    return blend, held_out, blend.scores_of(summed)


def _out_of_bag(member: ForestMember, in_bag: np.ndarray, shares: Floats) -> FittedMember:
    def score(inputs: Inputs, rows: Rows) -> Floats:
        forest, bags = member.forest, bags_of(in_bag, rows)
        return forest_log_odds(forest.predictor.probabilities(inputs.matrix, forest.threads, bags))

    return FittedMember(member, score, forest_log_odds(shares), "")


def _basis(rows: TrainingRows, task: Task, n_rows: int, is_out_of_bag: bool) -> str:
    if rows.times is not None:
        return f"{rows.times.describe('model')} (the saved model then learned from all)"
    whose = "it" if rows.groups is None else "its group"
    return (
        f"{len(task.folds)}-fold cross-validation on {counted(n_rows, 'row')}, each scored by a "
        f"model that never saw {whose}{' (the forest out of bag)' if is_out_of_bag else ''}"
    )


def for_learner(options: TrainOptions) -> TrainOptions:
    """Without the options that have no bearing on its learner."""
    if options.learner == "tree":
        params = {k: v for k, v in options.params.items() if k not in ("bootstrap", "max_samples")}
        return replace(options, trees=None, bagging="uniform", params=params)
    if "forest" not in MEMBERS[options.learner]:
        return replace(options, trees=None, bagging="uniform", params=None)
    return options if options.params.get("bootstrap", True) else replace(options, bagging="uniform")


def _notices(rows: TrainingRows, options: TrainOptions) -> list[Notice]:
    """Of options that changed nothing, and of columns that mislead a single tree."""
    used = for_learner(options)
    idle = [f"--{n}" for n in ("trees", "bagging") if getattr(used, n) != getattr(options, n)]
    idle += [f"--param {name}" for name in options.params if name not in used.params]
    messages = [f"--learner {options.learner} has no use for {', '.join(idle)}."] if idle else []
    texts = {fold(name) for name, kind in rows.schema.kinds.items() if kind == "text"}
    if len(named := {fold(name): name for name in options.reading.text}) > len(texts):
        others = quote_some([name for key, name in named.items() if key not in texts])
        messages.append(
            f"--text changed nothing for {others}, which the model does not learn from."
        )
    notices = [Notice("unused_option", message) for message in messages]
    return notices + (sparse_levels(rows.features) if options.learner == "tree" else [])
