"""`--max-columns`: recursive feature elimination, by the permutation importance of quick forests.

The method follows Gregorutti, Michel and Saint-Pierre (2017). It is repeated inside every fold, as
Ambroise and McLachlan (2002) advise, so that no row helps to choose the columns that score it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.matching import matched_quantiles
from ginigrove.evaluation.results import Estimate
from ginigrove.forest.explain.permutation import unbiased_importances
from ginigrove.forest.fit.fitter import Grow
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.forest.matrix import Matrix
from ginigrove.learners.member import Floats
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.progress import as_part_of
from ginigrove.runtime.text import counted, quote_some
from ginigrove.workflow.explain.features import column_numbers
from ginigrove.workflow.explain.samples import bagged_sample
from ginigrove.workflow.inputs.matrix import TrainingData, feature_inputs
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.periods import Fold
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.inputs.splits import FOLDS, splits_of
from ginigrove.workflow.model.decision import calibrate
from ginigrove.workflow.results.evaluating import evaluate_rows
from ginigrove.workflow.results.facts import Selection, SelectionStep
from ginigrove.workflow.results.scored import scored_rows
from ginigrove.workflow.train.blending import FittedLearner, fit_learner
from ginigrove.workflow.train.fitting import fit_forest

# Few rows need more folds, or the figures would describe a model of far fewer.
_FEW_ROWS, _FOLDS_OF_FEW = 2_000, 10
_TRIAL_ROWS, _TRIAL_TREES = 20_000, (100, 400)
_SINGLY_UP_TO, _BY_QUARTERS_UP_TO = 10, 32
_OF_BAGS = (Code.UNSCORED_ROWS, Code.CROSS_VALIDATED)  # These speak of out-of-bag figures.
# Under five cases a column, Vittinghoff and McCulloch (2007) found regressions often unsound.
_CASES_A_COLUMN, _FEW_COLUMNS = 5, 5


class _Trial(NamedTuple):
    names: list[str]
    scores: Floats
    """The class shares of the held-out rows."""


class Elimination:
    """The columns that are left at each step, on all the rows and inside each fold."""

    def __init__(self, rows: TrainingRows, options: TrainOptions) -> None:
        assert options.max_columns is not None
        self._rows, self._options = rows, options
        self._texts = [name for name, kind in rows.schema.kinds.items() if kind == "text"]
        self._size = min(options.max_columns, len(rows.schema.used))
        if len(self._texts) > self._size:
            raise InputError(
                f"The text of {quote_some(self._texts)} is always kept. Give a larger "
                "--max-columns, or fewer --text columns."
            )
        n_folds = _FOLDS_OF_FEW if len(rows.codes) <= _FEW_ROWS else FOLDS
        self._folds = splits_of(rows, options.seed, n_folds)
        self._parameters: dict[int, ForestParameters] = {}
        everything = np.arange(len(rows.codes))
        self._of_all, *self._of_folds = (
            {len(trial.names): trial for trial in self._trials(number, fold)}
            for number, fold in enumerate([Fold(everything, everything[:1]), *self._folds])
        )
        self.chosen_rows = self._with_only(self._of_all)
        """The training rows, with the columns that the model is to have."""

    def _with_only(self, trials: dict[int, _Trial]) -> TrainingRows:
        return self._rows.without(set(self._rows.schema.required) - set(trials[self._size].names))

    def _trials(self, number: int, fold: Fold) -> Iterator[_Trial]:
        """Fit a quick forest, drop its weakest columns, and so on down to one column."""
        rows, seed, names = self._rows, int(self._options.seed), self._rows.schema.required
        rates = class_rates(np.bincount(rows.codes[fold.fitted]), _TRIAL_ROWS)
        chance = np.random.default_rng(seed).random(len(fold.fitted))
        data = rows.encoded.take(fold.fitted[chance < rates[rows.codes[fold.fitted]]])
        held_out = rows.encoded.take(fold.held_out).matrix
        origins, kept = column_numbers(rows.schema), np.arange(len(names))
        for size in _sizes(len(names), self._size, max(len(self._texts), 1)):
            kept = np.sort(kept[:size])
            is_own = np.isin(origins, kept)
            own = _narrowed(data, is_own)
            progress = "Choosing columns", number, len(self._folds) + 1
            with as_part_of(*progress):
                # The settings are tuned once for each size, and the folds share them.
                untuned = None if size in self._parameters else ()
                forest, in_bag, _ = fit_forest(own, self._start(size), untuned=untuned)
            self._parameters[size], threads = forest.parameters, forest.threads
            matrix = Matrix(held_out.cells[:, is_own], own.matrix.levels)
            scores = forest.predictor.probabilities(matrix, threads)
            yield _Trial([names[place] for place in kept], scores)
            if size > 1:
                places = kept.searchsorted(origins[is_own]).astype(np.int32)
                sample = bagged_sample(own, in_bag, seed)
                with as_part_of(*progress):
                    _, falls, _ = unbiased_importances(forest.trees, sample, places, seed, threads)
                # The forest sees only a text's length, so it cannot judge the text.
                is_other = np.array([names[place] not in self._texts for place in kept])
                kept = kept[np.lexsort((-np.nan_to_num(falls), is_other))]

    def _start(self, size: int) -> ForestParameters:
        return self._parameters.get(size) or ForestParameters(
            n_estimators=int(np.clip(4 * size, *_TRIAL_TREES)),
            oob_score=True,
            n_jobs=self._options.threads or -1,
            random_state=int(self._options.seed),
        )

    def validated(self, fitted: FittedLearner, grow: Grow | None) -> FittedLearner:
        """Replace the held-out scores by those of each fold's own columns and model."""
        rows, options = self._rows, self._options
        if self._size == len(rows.schema.used):
            return fitted
        scores, scale = np.full((2, len(rows.codes), len(rows.classes)), np.nan)
        scale[fitted.scored] = fitted.validation.scores
        for number, (fold, trials) in enumerate(zip(self._folds, self._of_folds, strict=True)):
            own = self._with_only(trials)
            with as_part_of("Testing the choice", number, len(self._folds)):
                blend = fit_learner(own.take(fold.fitted), options, grow).blend
            inputs = feature_inputs(own.features[fold.held_out], blend.encoding)
            scores[fold.held_out] = blend.scores(inputs, 1)
        held_out, weights = self._held_out, rows.metadata.weights
        # Each fold's model has a scale of its own. Periods are matched as one, since they drift.
        for some in [held_out] if rows.times else [fold.held_out for fold in self._folds]:
            own_weights = None if weights is None else weights[some]
            scores[some] = matched_quantiles(
                scores[some], scale[some], rows.codes[some], own_weights, options.seed
            )
        record = fitted.record
        if rows.times is None:
            basis = (
                f"{len(self._folds)}-fold cross-validation on {counted(len(held_out), 'row')}, "
                "with the columns chosen anew inside each fold"
            )
            notices = tuple(own for own in record.notices if own.code not in _OF_BAGS)
            record = replace(record, source="cv", basis=basis, notices=notices)
        validation = scored_rows(rows, scores[held_out], held_out)
        return fitted._replace(validation=validation, record=record, scored=held_out)

    @property
    def _held_out(self) -> NDArray[np.intp]:
        return np.sort(np.concatenate([fold.held_out for fold in self._folds]))

    def selection(self) -> Selection:
        """Describe the choice, with the quick forests' figures at each number of columns."""
        smaller: list[str] = []
        steps = []
        for size, trial in sorted(self._of_all.items()):
            added = tuple(name for name in trial.names if name not in smaller)
            steps.append(SelectionStep(size, added, self._figures(size)))
            smaller = trial.names
        chosen = [name for step in steps if step.columns <= self._size for name in step.added]
        by_folds = [trials[self._size].names for trials in self._of_folds]
        kept = {name: float(np.mean([name in own for own in by_folds])) for name in chosen}
        return Selection(kept, str(self._options.goal_or_default), tuple(steps))

    def _figures(self, size: int) -> dict[str, Estimate]:
        rows, held_out = self._rows, self._held_out
        scores = np.empty((len(rows.codes), len(rows.classes)))
        for fold, trials in zip(self._folds, self._of_folds, strict=True):
            scores[fold.held_out] = trials[size].scores
        calibrator, own = calibrate(scored_rows(rows, scores[held_out], held_out), rows.positive)
        own = replace(
            own,
            scores=calibrator.calibrated(own.scores),
            metadata=replace(own.metadata, by={}),
            positive=None if rows.positive is None else rows.classes[rows.positive],
            source="test" if rows.times else "cv",
            calibrated_here=True,
        )
        result = evaluate_rows(own, replace(self._options, review=None, abstain=None))
        return {name: result.metrics[name] for name in ("roc_auc", result.goal_metric)}


def many_columns_notices(rows: TrainingRows, n_rows: int) -> list[Notice]:
    """Warn if there are few cases for each column. `rows` may be a sample of the `n_rows`."""
    counts, n_columns = np.bincount(rows.codes), len(rows.schema.used)
    own = counts.max() if rows.positive is None else counts[rows.positive]
    cases = int(len(rows.codes) - own if rows.positive is None else min(own, len(rows.codes) - own))
    if (
        n_rows > len(rows.codes)
        or n_columns <= _FEW_COLUMNS
        or cases >= _CASES_A_COLUMN * n_columns
    ):
        return []
    message = (
        f"There are only {counted(cases, 'case')} for {n_columns:,} columns, so another sample "
        "could give quite another model. Add rows, or keep fewer columns with --use or "
        f"--max-columns {max(cases // (2 * _CASES_A_COLUMN), 1)}."
    )
    return [Notice(Code.MANY_COLUMNS, message, count=cases)]


def _sizes(n_columns: int, wanted: int, least: int) -> list[int]:
    """List the numbers of columns to try, from all down to `least`, with `wanted` among them."""
    sizes = [n_columns]
    while (last := sizes[-1]) > least:
        step = last // 2 if last > _BY_QUARTERS_UP_TO else last // 4
        stops = [stop for stop in (wanted, _SINGLY_UP_TO, least) if stop < last]
        sizes.append(last - 1 if last <= _SINGLY_UP_TO else max(last - step, *stops))
    return sizes


def _narrowed(data: TrainingData, is_kept: NDArray[np.bool_]) -> TrainingData:
    """Return some features, with no constraints. The encoding is stale, but no trial reads it."""
    matrix = Matrix(data.matrix.cells[:, is_kept], data.matrix.levels[is_kept])
    return data._replace(matrix=matrix, directions=None)
