"""The learners of `train` beside the usual rivals: the same rows, folds, calibration and goal."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ginigrove.evaluation.goals import Floor, Goal, Top
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.learners.fit.task import FittedMember, Task, by_folds
from ginigrove.learners.forest import ForestMember
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.text import counted
from ginigrove.workflow.compare.baselines import baselines, fit_baseline
from ginigrove.workflow.compare.result import FOREST, MAJORITY, Learner, LearnerComparison
from ginigrove.workflow.inputs.arrays import training_call
from ginigrove.workflow.inputs.later import read_test_rows
from ginigrove.workflow.inputs.options import TRAIN_ALONE, TrainOptions
from ginigrove.workflow.inputs.rows import LabelledRows, TrainingRows, read_training_rows
from ginigrove.workflow.model.decision import (
    HeldOutData,
    TrainingRecord,
    calibrate,
    calibrated_rows,
    choose_and_evaluate,
    validation_rows,
)
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluating import compare_rows
from ginigrove.workflow.results.evaluation import (
    Comparison,
    ReportData,
    as_evaluation,
    report_data,
    warnings_of,
)
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.results.scored import ScoredRows, scored_rows
from ginigrove.workflow.train.blending import (
    MEMBERS,
    bagged_member,
    fit_in_time,
    fit_member,
    task_of,
    weigh_members,
)
from ginigrove.workflow.train.fitting import fit_and_validate, fit_with_options
from ginigrove.workflow.train.leakage import leakage_notices
from ginigrove.workflow.train.retraining import with_old_options
from ginigrove.workflow.train.training import held_out_data
from ginigrove.workflow.train.unbagged import fit_tree, fit_unbagged_forest

_WARM_UP_ROWS = 1_000
# Below this, OpenMP's threads mostly wait for each other, and on a busy machine for many seconds.
_FEWEST_CELLS_TO_SHARE = 200_000


def compare(data: Any, target: Any = None, **options: Any) -> LearnerComparison:
    """Set the forest beside the other learners of `train`, an SVM and XGBoost.

    Parameters
    ----------
    data, target, **options
        As in `train`. With `learner="tree"`, the single tree takes part too. It takes neither
        `max_columns` nor `proxies`.

    Returns
    -------
    LearnerComparison
        It has `evaluations` by name, their paired `differences` and a `verdict` on the forest.
        `winner` is the best learner of `train`, and `train()` returns it as a `Model`.

    Examples
    --------
    >>> import ginigrove
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> result = ginigrove.compare(X, y == 2, trees=20, tune=False)
    >>> "majority" in result.verdict["worse"]
    True
    >>> result.train().evaluation.learner.name == result.winner
    True
    """
    result = compare_models(*training_call(data, with_old_options({"target": target} | options)))
    warn_caller(result.warnings)
    return result


class _Run(NamedTuple):
    """One learner, calibrated, with its held-out scores."""

    predictor: Predictor
    held_out: HeldOutData
    description: str
    fit_seconds: float


def compare_models(source: Any, options: TrainOptions) -> LearnerComparison:
    """Take every learner through the stages of `train`, on the same folds, and pair them."""
    for name in TRAIN_ALONE:
        if getattr(options, name) is not None:
            raise InputError(
                f"`compare` does not take --{name.replace('_', '-')}, whether it is given or comes "
                "from --like. Give it to `train`, with each --learner in turn."
            )
    rows = read_training_rows(source, options)
    test, task, unconverged = read_test_rows(rows), task_of(rows, options), list[Notice]()
    members, seconds = _fit_members(rows, task, test is not None, unconverged)
    parts: dict[str, tuple[str, ...]] = {name: (name,) for name in members if name != "words"}
    own = [name for name in MEMBERS if name in parts or name == "blend"]
    parts = {name: parts.get(name, MEMBERS["blend"]) for name in (*own, *parts)}
    runs = {}
    for name, kinds in parts.items():
        kinds += ("words",) if "words" in members and name in own else ()
        each_fold = sum(seconds[kind] for kind in kinds) / len(task.folds)
        runs[name] = _run(name, [members[kind] for kind in kinds], rows, task, test, each_fold)
    inputs = input_paths(source)
    comparison = _paired(runs, rows, task, (*inputs, *input_paths(*options.other_inputs)))
    fits = {name: (run.description, run.fit_seconds) for name, run in runs.items()}
    fits[MAJORITY] = "always the commonest class", 0.0
    models = {
        name: Learner(*fits[name], _meets_goal(each, comparison.metric, options.goal_or_default))
        for name, each in comparison.evaluations.items()
    }
    learners = replace(
        comparison, evaluations={name: comparison.evaluations[name] for name in runs}
    )
    return LearnerComparison(
        **vars(comparison),
        models=models,
        warnings=(*warnings_of(learners, str), *_leaks(runs[FOREST], rows), *unconverged),
        _source=os.fspath(source) if isinstance(source, str | os.PathLike) else None,
        _options=options,
        _rows=rows,
    )


def _fit_members(
    rows: TrainingRows, task: Task, is_tested: bool, unconverged: list[Notice]
) -> tuple[dict[str, FittedMember], dict[str, float]]:
    """Fit each member once, for every learner that has it, and time it.

    A model of all the rows is needed only if `is_tested`, to score the test rows.
    """
    options = rows.options
    fits: dict[str, Callable[[Task], FittedMember | None]] = {
        FOREST: partial(_fit_forest, rows, is_tested),
        **{kind: partial(fit_member, kind) for kind in ("logistic", "boosted", "words")},
        **({"tree": partial(fit_tree, rows, options)} if options.learner == "tree" else {}),
    }
    fits |= {
        name: partial(fit_baseline, name, fit, rows, is_tested) for name, fit in baselines().items()
    }
    # Loading or compiling the forest's kernels must not be timed.
    some = np.arange(0, len(rows.codes), 1 + len(rows.codes) // _WARM_UP_ROWS)
    fit_with_options(rows.encoded.take(some), replace(options, trees=1, tune=False, params=None))
    is_small = math.prod(rows.features.shape) < _FEWEST_CELLS_TO_SHARE
    members, seconds = {}, dict[str, float]()

    def timed(name: str, task: Task) -> FittedMember | None:
        start, member = time.perf_counter(), fits[name](task)
        seconds.setdefault(name, time.perf_counter() - start)
        return member

    for name in fits:
        # A baseline is never saved, and a bagged forest takes its own scale from its bags.
        is_scaled = name not in baselines() or is_tested
        is_scaled &= not (name == FOREST and options.params.get("bootstrap", True))
        with (
            threadpool_limits(1 if is_small else options.threads),
            _noting_convergence(name, unconverged),
        ):
            member = (
                fit_in_time(partial(timed, name), rows, task) if is_scaled else timed(name, task)
            )
        if member:
            members[name] = member
    return members, seconds


def _fit_forest(rows: TrainingRows, is_tested: bool, task: Task) -> FittedMember:
    """Fit the forest so that it is judged on the other learners' folds, and not out of bag."""
    options, data = rows.options, rows.encoded
    if not options.params.get("bootstrap", True):
        return fit_unbagged_forest(rows, options, task)
    if rows.times is not None:
        return bagged_member(rows, *fit_and_validate(rows, options, None))
    parts, forests = task.fitted_rows(is_tested), list[ForestMember]()
    for fitted in parts:
        report_progress("Fitting forest", len(forests), len(parts))
        forest = fit_with_options(data.take(fitted), options).forest
        forests.append(ForestMember(forest, data.n_classes))
    description = f"the forest of ginigrove train, {counted(forest.trees.n_trees, 'tree')}"
    return by_folds(task, forests[-1], forests[: len(task.folds)], description)


def _run(
    name: str,
    fits: list[FittedMember],
    rows: TrainingRows,
    task: Task,
    test: LabelledRows | None,
    seconds: float,
) -> _Run:
    """Weigh and calibrate one learner's members, as `train` does."""
    blend, scored, scores = weigh_members({fit.member.kind: fit for fit in fits}, rows, task, name)
    calibrator, validation = calibrate(scored_rows(rows, scores, scored), rows.positive)
    predictor = Predictor(rows.schema, blend, rows.classes, calibrator)
    if rows.times is None:
        source, count = "cv", counted(len(scored), "row")
        basis = f"{len(task.folds)}-fold cross-validation on {count}, in the same folds for all"
    else:
        source, basis = "test", rows.times.describe("model")
    record = TrainingRecord(source, basis, len(rows.codes))
    weights = " + ".join(f"{weight:.2f} {kind}" for kind, weight in blend.facts.weights.items())
    description = fits[0].description if len(fits) == 1 else weights
    return _Run(
        predictor, held_out_data(predictor, validation, record, rows, test), description, seconds
    )


def _paired(runs: dict[str, _Run], rows: TrainingRows, task: Task, inputs: Any) -> Comparison:
    """Evaluate each learner as `train` does, and add the differences and the majority baseline."""
    decided = {
        n: choose_and_evaluate(r.held_out, r.predictor, rows.target) for n, r in runs.items()
    }
    # Test rows that one learner has to set aside are set aside for all.
    aside = [held_out for _, held_out in decided.values() if held_out.test is None]
    if aside and runs[FOREST].held_out.test:
        for name, (predictor, held_out, *_) in runs.items():
            held_out = replace(held_out, record=aside[0].record, test=None)
            decided[name] = choose_and_evaluate(held_out, predictor, rows.target)
    rivals = {}
    for name, (evaluation, held_out) in decided.items():
        # A threshold that was chosen on these same rows is chosen again, so as to be corrected for.
        own = validation_rows(held_out, runs[name].predictor)
        if held_out.test is not None:
            own = calibrated_rows(held_out.test, runs[name].predictor)
            own = replace(own, rule=DecisionRule.of(evaluation, rows.classes))
        metadata = replace(own.metadata, by={})
        rivals[name] = replace(own, metadata=metadata, unlabelled=None, n_unlabelled=0)
    rivals[MAJORITY] = _majority(rivals[FOREST], rows, task)
    settings = replace(rows.options, review=None, abstain=None)
    paired = compare_rows(rivals, settings, {} if rows.positive is None else {MAJORITY: 0.5})
    evaluations = {name: evaluation for name, (evaluation, _) in decided.items()}
    basis = evaluations[FOREST].basis
    evaluations[MAJORITY] = replace(paired.evaluations[MAJORITY], basis=basis, warnings=())
    for name, each in evaluations.items():
        data = ReportData(None if name == MAJORITY else report_data(each).rows, inputs=inputs)
        evaluations[name] = as_evaluation(each, data, reading=rows.reading, columns=rows.columns)
    return replace(paired, evaluations=evaluations)


def _majority(others: ScoredRows, rows: TrainingRows, task: Task) -> ScoredRows:
    """Score the same rows as `others` by always giving the commonest class."""
    learned = np.unique(np.concatenate([fitted for fitted, _ in task.folds]))
    totals = np.bincount(rows.codes[learned], task.weights[learned], len(rows.classes))
    vote = np.eye(len(totals))[totals.argmax()]
    if rows.positive is not None:
        vote = np.array(float(2 * totals[rows.positive] > totals.sum()))
    return replace(others, scores=np.full((len(others.codes), *vote.shape), vote), rule=None)


def _leaks(run: _Run, rows: TrainingRows) -> list[Notice]:
    """Return the leakage warnings that `train` would give for this learner."""
    shares = dict.fromkeys(rows.schema.required, 0.0)
    if (forest := run.predictor.blend.forest) is not None:
        for column, share in zip(rows.schema.origins.values(), forest.importances(1), strict=True):
            shares[column] += share
    return leakage_notices(rows, run.held_out.validation, shares)


def _meets_goal(evaluation: Performance, metric: str, goal: Goal) -> bool:
    if math.isnan(evaluation.metrics[metric].value):
        return False
    if isinstance(goal, Top):
        return goal.share == 1 or evaluation.metrics["flagged"].face_value < 1
    if not isinstance(goal, Floor):
        return True
    if evaluation.floor is not None:
        return evaluation.floor.supported
    return evaluation.metrics[goal.metric].value >= goal.floor


@contextmanager
def _noting_convergence(name: str, notices: list[Notice]) -> Iterator[None]:
    """Replace other libraries' convergence warnings, whose advice a user cannot follow, by ours."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        message = f"{name}: Its solver did not fully converge, so its figures may be a little low."
        notices.append(Notice(Code.NOT_CONVERGED, message))
