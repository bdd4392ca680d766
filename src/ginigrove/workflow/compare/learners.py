"""The forest beside the usual alternatives: the same rows, folds, calibration and goal."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.goals import DEFAULT_GOAL, Floor, Goal, Top, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.report.content import Content
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.records import to_json
from ginigrove.runtime.text import counted
from ginigrove.workflow.compare.baselines import FittedLearner, LearnerInput, baselines
from ginigrove.workflow.inputs.matrix import feature_matrix
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import read_test_rows, read_training_rows
from ginigrove.workflow.inputs.splits import splits_of
from ginigrove.workflow.model.decision import (
    HeldOutData,
    ScoredRows,
    choose_and_evaluate,
    labels_of,
    training_record,
)
from ginigrove.workflow.results.evaluation import (
    Comparison,
    ReportData,
    as_evaluation,
    labelled_scores,
    result_content,
    warnings_of,
)
from ginigrove.workflow.results.notices import thinned
from ginigrove.workflow.train.fitting import fit_with_options, scarcity_notices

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
    """One learner's raw scores for the validation rows and any test rows, and their calibration."""

    held_out: HeldOutData
    calibrator: Calibrator
    description: str
    fit_seconds: float


def compare_models(source: Any, options: TrainOptions) -> LearnerComparison:
    experiment, runs, unconverged = _Experiment(source, options), {}, list[Notice]()
    rows, test = experiment.rows, experiment.test
    is_small = math.prod(rows.features.shape) < _FEWEST_CELLS_TO_SHARE
    for name, fit in {FOREST: None, **baselines()}.items():
        threads = threadpool_limits(1 if is_small else options.threads)
        with threads, _noting_convergence(name, unconverged):
            runs[name] = experiment.run(name, fit)
    comparison, goal = experiment.compare(runs), parse_goal(options.goal or DEFAULT_GOAL)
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
    return LearnerComparison(comparison, models, notices)


def comparison_content(result: LearnerComparison, verdict: str) -> Content:
    """What its report shows. The forest comes first, and is in every pair."""
    content = result_content(result.comparison)
    by_name = {entry.name: entry for entry in content.entries}
    pairs = tuple(d for d in result.comparison.differences if d.first == FOREST)
    return replace(
        content,
        entries=tuple(
            replace(by_name[name], description=model.description)
            for name, model in result.models.items()
        ),
        warnings=tuple(thinned(result.warnings)),
        comparison=replace(result.comparison, differences=pairs),
        verdict=verdict,
    )


class _Experiment:
    """The rows and folds that every learner faces."""

    def __init__(self, source: Any, options: TrainOptions) -> None:
        rows = read_training_rows(source, options)
        self.rows, self.test, self.options = rows, read_test_rows(rows, options), options
        self.folds = splits_of(rows, options.seed)
        self.held_out = np.concatenate([fold.held_out for fold in self.folds])
        # With a positive class, a baseline learns only that class against the rest.
        is_cut = rows.positive is not None
        self.codes = (rows.codes == rows.positive).astype(np.int32) if is_cut else rows.codes
        self.n_classes = 2 if is_cut else len(rows.classes)

    def run(self, name: str, baseline: Callable[[LearnerInput], FittedLearner] | None) -> _Run:
        """Fit and score a baseline, or without one the forest."""
        rows, test = self.rows, self.test
        jobs = [(fitted, rows.features[held_out]) for fitted, held_out in self.folds]
        if test is not None:
            jobs.append((np.arange(len(rows.codes)), test.features))
        if baseline is None:  # so that loading or compiling its kernels is not timed
            some = np.arange(0, len(rows.codes), 1 + len(rows.codes) // _WARM_UP_ROWS)
            self._fit_forest(some, trees=1, tune=False)
        scores, seconds = [], 0.0
        for done, (fitted, features) in enumerate(jobs):
            report_progress(f"Fitting {name}", done, len(jobs))
            start = time.perf_counter()
            model = self._fit_baseline(fitted, baseline) if baseline else self._fit_forest(fitted)
            seconds += time.perf_counter() - start
            scores.append(model.score(features))
        raw = np.concatenate(scores[: len(self.folds)])[np.argsort(self.held_out)]
        scored = np.sort(self.held_out)
        own = Calibrator.fit(self.codes[scored], raw, None if rows.positive is None else 1)
        groups = None if rows.groups is None else rows.groups[scored]
        held_out = HeldOutData(
            training_record(self.options, "cv" if rows.times is None else "test", "", len(scored)),
            ScoredRows(rows.codes[scored], own.deciding(raw), groups),
            ScoredRows(test.codes, own.deciding(scores[-1]), test.groups) if test else None,
            np.empty(0, np.uint32),
        )
        calibrator = replace(own, positive=rows.positive)
        return _Run(held_out, calibrator, model.description, seconds / len(jobs))

    def compare(self, runs: dict[str, _Run]) -> Comparison:
        """Each learner is evaluated as `train` evaluates its forest, and then they are paired."""
        rows, options, first = self.rows, self.options, runs[FOREST].held_out
        results, scores, data, final = {}, {}, {}, first.test or first.validation
        truth = labels_of(rows.classes, final.codes)
        for name, (held_out, calibrator, *_) in runs.items():
            results[name], _ = choose_and_evaluate(
                held_out, calibrator, rows.classes, options.goal, None
            )
            scores[name] = calibrator.calibrated((held_out.test or held_out.validation).scores)
            data[name] = labelled_scores(results[name], truth, scores[name], rows.classes)
        # A threshold that was chosen on these same rows is chosen again, so as to be corrected for.
        fixed = {
            n: e.threshold for n, e in results.items() if first.test and e.threshold is not None
        }
        compared = compare_arrays(
            truth,
            scores | {MAJORITY: self._majority_scores(len(truth))},
            classes=rows.classes,
            positive=results[FOREST].positive,
            goal=options.goal,
            threshold=fixed if rows.positive is None else fixed | {MAJORITY: 0.5},
            groups=final.groups,
            seed=options.seed,
            confidence=options.confidence,
            prevalence=options.prevalence,
            source=results[FOREST].source,
        )
        facts = {"target": rows.target, "reading": rows.reading, "columns": rows.columns}
        evaluations = {
            name: as_evaluation(result, ReportData(data.get(name)), basis=self._basis(), **facts)
            for name, result in (compared.evaluations | results).items()
        }
        return Comparison(compared.metric, evaluations, compared.differences)

    def _majority_scores(self, n_rows: int) -> Scores:
        learned = np.unique(np.concatenate([fold.fitted for fold in self.folds]))
        votes = np.eye(self.n_classes)[np.bincount(self.codes[learned]).argmax()]
        vote = votes if self.rows.positive is None else votes[1]
        return np.full((n_rows, *vote.shape), vote)

    def _basis(self) -> str:
        count = counted(len(self.held_out), "row")
        if self.rows.times is None:
            basis = f"{len(self.folds)}-fold cross-validation on {count}, in the same folds for all"
        else:
            basis = f"the latest {count}, scored by models of the earlier ones"
        if self.test is None:
            return basis
        beforehand = f". Each was calibrated, and any threshold chosen, beforehand by {basis}"
        return f"{counted(len(self.test.codes), 'test row')} that no model saw{beforehand}"

    def _fit_forest(self, fitted: NDArray[np.intp], **changes: Any) -> FittedLearner:
        """It learns every class even when one is positive, since that is what `train` does."""
        positive, options = self.rows.positive, replace(self.options, **changes)
        forest = fit_with_options(self.rows.encoded.take(fitted), options).forest

        def score(features: pl.DataFrame) -> NDArray[np.float64]:
            matrix = feature_matrix(features, forest.encoding)
            scores = forest.predictor.probabilities(matrix, forest.threads)
            if positive is None:
                return scores
            return np.column_stack([1 - scores[:, positive], scores[:, positive]])

        trees = counted(forest.trees.n_trees, "tree")
        return FittedLearner(score, f"the forest of ginigrove train, {trees}")

    def _fit_baseline(
        self, fitted: NDArray[np.intp], fit: Callable[[LearnerInput], FittedLearner]
    ) -> FittedLearner:
        groups = None if self.rows.groups is None else self.rows.groups[fitted]
        present, codes = np.unique(self.codes[fitted], return_inverse=True)
        model = FittedLearner(lambda new: np.ones((len(new), 1)), "one class to learn from")
        if len(present) > 1:
            features, seed = self.rows.features[fitted], int(self.options.seed)
            model = fit(LearnerInput(features, codes.astype(np.int32), groups, seed))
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
