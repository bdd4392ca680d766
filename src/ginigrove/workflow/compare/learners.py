"""The learners of `train` beside the usual rivals: the same rows, folds, calibration and goal."""

import inspect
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

from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.goals import DEFAULT_GOAL, Floor, Goal, Top, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.learners.fit.task import FittedMember, Rows, by_folds
from ginigrove.learners.forest import ForestMember
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.text import counted
from ginigrove.workflow.compare.baselines import FittedBaseline, LearnerInput, baselines
from ginigrove.workflow.compare.result import FOREST, MAJORITY, Learner, LearnerComparison
from ginigrove.workflow.inputs.arrays import with_arrays
from ginigrove.workflow.inputs.matrix import feature_inputs
from ginigrove.workflow.inputs.options import TrainOptions, from_arguments, read_options
from ginigrove.workflow.inputs.rows import read_test_rows, read_training_rows
from ginigrove.workflow.model.decision import (
    HeldOutData,
    choose_and_evaluate,
    labels_of,
    scored_rows,
    training_record,
)
from ginigrove.workflow.results.evaluation import (
    Comparison,
    ReportData,
    as_evaluation,
    labelled_scores,
    warnings_of,
)
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.train.blending import MEMBERS, fit_member, task_of, weigh_members
from ginigrove.workflow.train.fitting import fit_with_options, scarcity_notices
from ginigrove.workflow.train.training import fit_model, train
from ginigrove.workflow.train.unbagged import fit_tree, fit_unbagged_forest

_WARM_UP_ROWS = 1_000
# Below this, OpenMP's threads mostly wait for each other, and on a busy machine for many seconds.
_FEWEST_CELLS_TO_SHARE = 200_000


def compare(data: Any, target: Any, **options: Any) -> LearnerComparison:
    """Set the forest beside the other learners of `train`, an SVM and XGBoost.

    Parameters
    ----------
    data, target, **options
        As in `train`. With `learner="tree"`, the single tree takes part too.

    Returns
    -------
    LearnerComparison
        It has `evaluations` by name, their paired `differences` and a `verdict` on the forest.
        `winner` is the best learner of `train`, and `train()` returns it as a `Model`.

    Examples
    --------
    >>> result = ginigrove.compare("churn.csv", "Churn", goal="f2")  # doctest: +SKIP
    >>> result.winner  # doctest: +SKIP
    'blend'
    >>> result.train().save("churn.grove")  # doctest: +SKIP
    """
    call = inspect.signature(train).bind(data, target, **options)
    call.apply_defaults()
    given = with_arrays(data, call.arguments, reading := read_options(call.arguments["reading"]))
    result = compare_models(given["data"], from_arguments(TrainOptions, given, reading=reading))
    warn_caller(result.warnings)
    return result


class _Run(NamedTuple):
    """One learner's raw scores for the validation rows and any test rows, and their calibration."""

    held_out: HeldOutData
    calibrator: Calibrator
    description: str
    fit_seconds: float


def compare_models(source: Any, options: TrainOptions) -> LearnerComparison:
    experiment, unconverged = _Experiment(source, options), list[Notice]()
    rows, test, runs = experiment.rows, experiment.test, experiment.run_learners()
    is_small = math.prod(rows.features.shape) < _FEWEST_CELLS_TO_SHARE
    for name, fit in baselines().items():
        threads = threadpool_limits(1 if is_small else options.threads)
        with threads, _noting_convergence(name, unconverged):
            runs[name] = experiment.run_baseline(name, fit)
    inputs = input_paths(source)
    comparison = experiment.compare(runs, (*inputs, *input_paths(options.test)))
    goal = parse_goal(options.goal or DEFAULT_GOAL)
    fits = {name: (run.description, run.fit_seconds) for name, run in runs.items()}
    fits[MAJORITY] = "always the commonest class", 0.0
    models = {
        name: Learner(*fits[name], _meets_goal(evaluation, comparison.metric, goal))
        for name, evaluation in comparison.evaluations.items()
    }
    forest, learners = runs[FOREST].held_out, {n: comparison.evaluations[n] for n in runs}
    notices = (
        *rows.notices,
        *(test.notices if test else ()),
        *scarcity_notices(rows, forest.validation, forest.test),
        *unconverged,
        *warnings_of(replace(comparison, evaluations=learners), str),
    )
    return LearnerComparison(
        **vars(comparison), models=models, warnings=notices,
        _source=os.fspath(source) if isinstance(source, str | os.PathLike) else None,
        _options=options, _fit=partial(fit_model, rows, inputs=inputs),
    )  # fmt: skip


class _Experiment:
    """The rows and folds that every learner faces."""

    def __init__(self, source: Any, options: TrainOptions) -> None:
        rows = read_training_rows(source, options)
        self.rows, self.test, self.options = rows, read_test_rows(rows, options), options
        self.task = task_of(rows, options)
        self.folds = self.task.folds
        self.held_out = np.sort(np.concatenate([held_out for _, held_out in self.folds]))
        # With a positive class, a baseline learns only that class against the rest.
        is_cut = rows.positive is not None
        self.codes = (rows.codes == rows.positive).astype(np.int32) if is_cut else rows.codes
        self.n_classes = 2 if is_cut else len(rows.classes)

    def run_learners(self) -> dict[str, _Run]:
        """Each member is fitted once, and serves every learner that has it."""
        rows, task, options = self.rows, self.task, self.options
        fits: dict[str, Callable[[], FittedMember | None]] = {FOREST: self._fit_forest}
        fits |= {kind: partial(fit_member, kind, task) for kind in ("logistic", "boosted", "words")}
        if options.learner == "tree":
            fits["tree"] = partial(fit_tree, rows, options, task)
        # So that loading or compiling the forest's kernels is not timed.
        some = np.arange(0, len(rows.codes), 1 + len(rows.codes) // _WARM_UP_ROWS)
        fit_with_options(
            rows.encoded.take(some), replace(options, trees=1, tune=False, params=None)
        )
        members, seconds, runs = {}, {}, {}
        for name, fit in fits.items():
            start = time.perf_counter()
            if member := fit():
                members[name], seconds[name] = member, time.perf_counter() - start
        for learner in (name for name in MEMBERS if name == "blend" or name in members):
            own = [
                n
                for n in (*(MEMBERS[learner] if learner == "blend" else [learner]), "words")
                if n in members
            ]
            parts = {members[name].member.kind: members[name] for name in own}
            blend, _, scores = weigh_members(parts, rows, task, learner)
            tested = self.test and blend.scores(
                feature_inputs(self.test.features, blend.encoding), task.threads
            )
            weights = " + ".join(f"{w:.2f} {kind}" for kind, w in blend.facts.weights.items())
            description = members[learner].description if len(own) == 1 else weights
            each_fold = sum(seconds[name] for name in own) / len(self.folds)
            runs[learner] = self._run(self._cut(scores), self._cut(tested), description, each_fold)
        return runs

    def run_baseline(self, name: str, fit: Callable[[LearnerInput], FittedBaseline]) -> _Run:
        rows, test = self.rows, self.test
        jobs = [(fitted, rows.features[held_out]) for fitted, held_out in self.folds]
        if test is not None:
            jobs.append((np.arange(len(rows.codes)), test.features))
        scores, seconds = [], 0.0
        for done, (fitted, features) in enumerate(jobs):
            report_progress(f"Fitting {name}", done, len(jobs))
            start = time.perf_counter()
            model = self._fit_baseline(fitted, fit)
            seconds += time.perf_counter() - start
            scores.append(model.score(features))
        order = np.argsort(np.concatenate([held_out for _, held_out in self.folds]))
        raw = np.concatenate(scores[: len(self.folds)])[order]
        return self._run(raw, scores[-1], model.description, seconds / len(jobs))

    def _run(self, raw: Scores, tested: Any, description: str, seconds: float) -> _Run:
        rows, test, scored = self.rows, self.test, self.held_out
        positive, weights = None if rows.positive is None else 1, rows.metadata.take(scored).weights
        own = Calibrator.fit(self.codes[scored], raw, positive, weights)
        held_out = HeldOutData(
            training_record(self.options, "cv" if rows.times is None else "test", "", len(scored)),
            scored_rows(rows, own.deciding(raw), scored),
            scored_rows(test, own.deciding(tested)) if test else None,
            np.empty(0, np.uint32),
        )
        return _Run(held_out, replace(own, positive=rows.positive), description, seconds)

    def _cut(self, scores: Any) -> Any:
        """A learner's scores as a baseline gives them. It learns every class, as in `train`."""
        if scores is None or (positive := self.rows.positive) is None:
            return scores
        return np.column_stack([1 - scores[:, positive], scores[:, positive]])

    def compare(self, runs: dict[str, _Run], inputs: tuple[Any, ...]) -> Comparison:
        """Each learner is evaluated as `train` evaluates it, and then they are paired."""
        rows, options, first = self.rows, self.options, runs[FOREST].held_out
        results, scores, data, final = {}, {}, {}, first.test or first.validation
        truth, metadata = labels_of(rows.classes, final.codes), final.metadata
        for name, (held_out, calibrator, *_) in runs.items():
            results[name], _ = choose_and_evaluate(
                held_out, calibrator, rows.classes, options.goal, None
            )
            scores[name] = calibrator.calibrated((held_out.test or held_out.validation).scores)
            data[name] = labelled_scores(
                results[name], truth, scores[name], rows.classes, metadata.weights
            )
        # A threshold that was chosen on these same rows is chosen again, so as to be corrected for.
        rules = {
            name: DecisionRule.of(e, rows.classes) for name, e in results.items() if first.test
        }
        compared = compare_arrays(
            truth,
            scores | {MAJORITY: self._majority_scores(len(truth))},
            classes=rows.classes,
            positive=results[FOREST].positive,
            goal=options.goal,
            threshold={} if rows.positive is None else {MAJORITY: 0.5},
            rules=rules,
            groups=final.groups,
            weights=metadata.weights,
            cost_columns=metadata.cost_columns,
            seed=options.seed,
            confidence=options.confidence,
            prevalence=options.prevalence,
            source=results[FOREST].source,
        )
        facts = {"target": rows.target, "reading": rows.reading, "columns": rows.columns}
        evaluations = {
            name: as_evaluation(
                result, ReportData(data.get(name), inputs=inputs), basis=self._basis(), **facts
            )
            for name, result in (compared.evaluations | results).items()
        }
        return replace(Comparison(**vars(compared)), evaluations=evaluations)

    def _majority_scores(self, n_rows: int) -> Scores:
        learned = np.unique(np.concatenate([fitted for fitted, _ in self.folds]))
        votes = np.eye(self.n_classes)[
            np.bincount(self.codes[learned], self.task.weights[learned]).argmax()
        ]
        vote = votes if self.rows.positive is None else votes[1]
        return np.full((n_rows, *vote.shape), vote)

    def _basis(self) -> str:
        count = counted(len(self.held_out), "row")
        if self.rows.times is None:
            basis = f"{len(self.folds)}-fold cross-validation on {count}, in the same folds for all"
        else:
            basis = self.rows.times.describe("model")
        if self.test is None:
            return basis
        beforehand = f". Each was calibrated, and any threshold chosen, beforehand by {basis}"
        return f"{counted(len(self.test.codes), 'test row')} that no model saw{beforehand}"

    def _fit_forest(self) -> FittedMember:
        """On the same folds as the others, and not out of bag."""
        rows, options, data = self.rows, self.options, self.rows.encoded
        if not options.params.get("bootstrap", True):
            return fit_unbagged_forest(rows, options, self.task)
        parts, forests = [fitted for fitted, _ in self.folds], list[ForestMember]()
        for fitted in parts + [np.arange(len(rows.codes))] * (self.test is not None):
            report_progress("Fitting forest", len(forests), len(parts) + (self.test is not None))
            forest = fit_with_options(data.take(fitted), options).forest
            forests.append(ForestMember(forest, data.n_classes))
        description = f"the forest of ginigrove train, {counted(forest.trees.n_trees, 'tree')}"
        return by_folds(self.task, forests[-1], forests[: len(parts)], description)

    def _fit_baseline(
        self, fitted: Rows, fit: Callable[[LearnerInput], FittedBaseline]
    ) -> FittedBaseline:
        rows, data = self.rows, self.rows.encoded.take(fitted)
        present, codes = np.unique(self.codes[fitted], return_inverse=True)
        model = FittedBaseline(lambda new: np.ones((len(new), 1)), "one class to learn from")
        if len(present) > 1:
            sign = -1 if rows.positive == 0 else 1
            directions = None if data.directions is None else sign * np.array(data.directions)
            given = codes.astype(np.int32), data.groups, self.task.seed, data.weights, directions
            model = fit(LearnerInput(rows.features[fitted], *given))
        # A class that the fit never saw scores 0.
        return model._replace(score=lambda new: model.score(new) @ np.eye(self.n_classes)[present])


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
    """Other libraries' warnings advise on arguments that a user of this command cannot set."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        message = f"{name}: Its solver did not fully converge, so its figures may be a little low."
        notices.append(Notice("not_converged", message))
