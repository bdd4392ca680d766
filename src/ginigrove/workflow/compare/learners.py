"""The forest beside the usual alternatives: the same rows, folds, calibration and goal."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.goals import DEFAULT_GOAL, Floor, Goal, Top, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.records import to_json
from ginigrove.runtime.text import counted
from ginigrove.tables.checks.guards import few_positives
from ginigrove.workflow.compare.baselines import Fitted, Sample, baselines
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import (
    LabelledRows,
    TrainingRows,
    read_test_rows,
    read_training_rows,
)
from ginigrove.workflow.inputs.splits import Fold, splits_of
from ginigrove.workflow.model.decision import labels_of
from ginigrove.workflow.results.evaluation import Comparison, described
from ginigrove.workflow.results.report_data import ReportData, labelled_scores
from ginigrove.workflow.train.fitting import choose_recipe

FOREST, MAJORITY = "forest", "majority"
_WARM_UP_ROWS = 1_000
# Below this, OpenMP's threads mostly wait for each other, and on a busy machine for many seconds.
_FEWEST_CELLS_TO_SHARE = 200_000


@dataclass(frozen=True)
class Learner:
    description: str
    fit_seconds: float
    """The mean over its fits, with preprocessing."""
    meets_goal: bool
    """False if it misses the goal's floor, or if the goal's figure is undefined."""


@dataclass(frozen=True)
class LearnerComparison:
    comparison: Comparison
    models: dict[str, Learner]
    warnings: tuple[Notice, ...]

    def verdict(self) -> dict[str, list[str]]:
        """The other models by how they stand to the forest.

        Meeting the goal comes first. Where neither of a pair meets it, there is nothing to say.
        """
        verdict: dict[str, list[str]] = {"better": [], "indistinguishable": [], "worse": []}
        for d in self.comparison.differences:
            able = [name for name in (d.first, d.second) if self.models[name].meets_goal]
            if able and d.first == FOREST and d.metric == self.comparison.metric:
                winner = d.better if len(able) == 2 else able[0]
                side = {FOREST: "worse", None: "indistinguishable"}.get(winner, "better")
                verdict[side].append(d.second)
        return verdict

    def to_dict(self) -> dict[str, Any]:
        own = {"verdict": self.verdict(), "models": self.models, "warnings": self.warnings}
        return self.comparison.to_dict() | to_json(own)


class _Run(NamedTuple):
    """Calibrated scores: the positive class's, or else a column a class."""

    held_out: Scores
    tested: Scores | None
    description: str
    fit_seconds: float


def compare_models(source: Any, options: TrainOptions) -> LearnerComparison:
    rows = read_training_rows(source, options)
    test, splits = read_test_rows(rows, options), splits_of(rows, options.seed)
    trial = _Trial(rows, splits, test, options)
    notices = [*rows.notices, *(test.notices if test else ())]
    if rows.positive is not None:
        positives = int(trial.codes.sum())
        notices += few_positives(rows.classes[rows.positive], positives, rows.target)
    runs, is_small = {}, math.prod(rows.features.shape) < _FEWEST_CELLS_TO_SHARE
    threads = 1 if is_small else options.threads
    for name, fit in {FOREST: None, **baselines()}.items():
        with threadpool_limits(threads), _noting_convergence(name, notices):
            runs[name] = trial.run(name, fit)
    runs[MAJORITY] = trial.majority()

    comparison = trial.compare(runs)
    goal, models = parse_goal(options.goal or DEFAULT_GOAL), {}
    for name, evaluation in comparison.evaluations.items():
        meets_goal = _meets_goal(evaluation, comparison.metric, goal)
        models[name] = Learner(runs[name].description, runs[name].fit_seconds, meets_goal)
        notices += [replace(n, message=f"{name}: {n.message}") for n in evaluation.warnings]
    return LearnerComparison(comparison, models, tuple(notices))


class _Trial:
    """The rows and splits that every model faces."""

    def __init__(
        self,
        rows: TrainingRows,
        splits: Sequence[Fold],
        test: LabelledRows | None,
        options: TrainOptions,
    ) -> None:
        self.rows, self.splits, self.test, self.options = rows, splits, test, options
        self.held_out = np.sort(np.concatenate([split.held_out for split in splits]))
        # With a positive class, all that is asked of a model is that class against the rest.
        is_cut = rows.positive is not None
        self.codes = (rows.codes == rows.positive).astype(np.int32) if is_cut else rows.codes
        self.n_classes = 2 if is_cut else len(rows.classes)

    def run(self, name: str, baseline: Callable[[Sample], Fitted] | None) -> _Run:
        """Fit and score a baseline, or without one the forest."""
        rows = self.rows
        jobs = [(fitted, rows.features[held_out]) for fitted, held_out in self.splits]
        if self.test is not None:
            jobs.append((np.arange(len(rows.codes)), self.test.features))
        if baseline is None:  # so that loading or compiling its kernels is not timed
            some = np.arange(0, len(rows.codes), 1 + len(rows.codes) // _WARM_UP_ROWS)
            self._fit_forest(some, replace(self.options, trees=1, tune=False))
        scores, seconds = [], 0.0
        for done, (fitted, features) in enumerate(jobs):
            report_progress(f"Fitting {name}", done, len(jobs))
            start = time.perf_counter()
            if baseline is None:
                model = self._fit_forest(fitted, self.options)
            else:
                model = self._fit_baseline(fitted, baseline)
            seconds += time.perf_counter() - start
            scores.append(model.score(features))

        order = np.argsort(np.concatenate([split.held_out for split in self.splits]))
        raw = np.concatenate(scores[: len(self.splits)])[order]
        scale = Calibrator.fit(self.codes[self.held_out], raw, None if rows.positive is None else 1)
        tested = None if self.test is None else scale.calibrated(scale.deciding(scores[-1]))
        held_out = scale.calibrated(scale.deciding(raw))
        return _Run(held_out, tested, model.description, seconds / len(jobs))

    def majority(self) -> _Run:
        learned = np.unique(np.concatenate([split.fitted for split in self.splits]))
        votes = np.eye(self.n_classes)[np.bincount(self.codes[learned]).argmax()]
        vote = votes if self.rows.positive is None else votes[1]
        held_out = np.full((len(self.held_out), *vote.shape), vote)
        tested = None if self.test is None else np.full((len(self.test.codes), *vote.shape), vote)
        return _Run(held_out, tested, "always the commonest class", 0.0)

    def compare(self, runs: dict[str, _Run]) -> Comparison:
        """Held-out rows choose each threshold. Test rows, if there are any, give the figures."""
        rows, options = self.rows, self.options
        shared: dict[str, Any] = {
            "classes": rows.classes,
            "positive": None if rows.positive is None else rows.classes[rows.positive],
            "goal": options.goal,
            "seed": options.seed,
            "confidence": options.confidence,
            "prevalence": options.prevalence,
            "target": rows.target,
        }
        truth = labels_of(rows.classes, rows.codes[self.held_out])
        groups = None if rows.groups is None else rows.groups[self.held_out]
        fixed = {} if rows.positive is None else {MAJORITY: 0.5}
        chosen: dict[str, Performance] = {}
        if self.test is None:
            scores = {name: run.held_out for name, run in runs.items()}
        else:
            for name in [name for name in runs if name != MAJORITY and fixed]:
                chosen[name] = evaluate_arrays(
                    truth, scores=runs[name].held_out, groups=groups, **shared
                )
            fixed |= {name: e.threshold for name, e in chosen.items() if e.threshold is not None}
            truth, groups = labels_of(rows.classes, self.test.codes), self.test.groups
            scores = {name: run.tested for name, run in runs.items() if run.tested is not None}
        source = "cv" if self.test is None and rows.times is None else "test"
        compared = compare_arrays(
            truth, scores, threshold=fixed, groups=groups, source=source, **shared
        )
        evaluations = {}
        for name, judged in compared.evaluations.items():
            if before := chosen.get(name):
                notices = (*before.warnings, *judged.warnings)
                judged = replace(
                    judged, floor=before.floor, stability=before.stability, warnings=notices
                )
            # One score for all rows makes no curve.
            own = (
                None
                if name == MAJORITY
                else labelled_scores(judged, truth, scores[name], rows.classes)
            )
            evaluations[name] = described(
                judged,
                reading=rows.reading,
                columns=rows.columns,
                basis=self._basis(),
                _backing=ReportData(own),
            )
        return Comparison(compared.metric, evaluations, compared.differences)

    def _basis(self) -> str:
        count = counted(len(self.held_out), "row")
        if self.rows.times is None:
            basis = (
                f"{len(self.splits)}-fold cross-validation on {count}, in the same folds for all"
            )
        else:
            basis = f"the latest {count}, scored by models of the earlier ones"
        if self.test is None:
            return basis
        beforehand = f". Each was calibrated, and any threshold chosen, beforehand by {basis}"
        return f"{counted(len(self.test.codes), 'test row')} that no model saw{beforehand}"

    def _fit_forest(self, fitted: NDArray[np.intp], options: TrainOptions) -> Fitted:
        """It learns every class even when one is positive, since that is what `train` does."""
        rows, part = self.rows, self.rows.part(fitted)
        forest = choose_recipe(part, options).fit(part)

        def score(features: pl.DataFrame) -> NDArray[np.float64]:
            scores = _widened(forest.predict_proba(features), forest.classes_, len(rows.classes))
            if rows.positive is None:
                return scores
            return np.column_stack([1 - scores[:, rows.positive], scores[:, rows.positive]])

        return Fitted(score, f"the forest of ginigrove train, {counted(len(forest), 'tree')}")

    def _fit_baseline(self, fitted: NDArray[np.intp], fit: Callable[[Sample], Fitted]) -> Fitted:
        groups = None if self.rows.groups is None else self.rows.groups[fitted]
        present, codes = np.unique(self.codes[fitted], return_inverse=True)
        model = Fitted(lambda features: np.ones((len(features), 1)), "one class to learn from")
        if len(present) > 1:
            features = self.rows.features[fitted]
            model = fit(Sample(features, codes.astype(np.int32), groups, int(self.options.seed)))
        return model._replace(score=lambda new: _widened(model.score(new), present, self.n_classes))


def _widened(scores: Scores, present: NDArray[Any], n_classes: int) -> NDArray[np.float64]:
    """A class that the fit never saw scores 0."""
    widened = np.zeros((len(scores), n_classes))
    widened[:, present] = scores
    return widened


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
