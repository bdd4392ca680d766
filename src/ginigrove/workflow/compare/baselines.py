"""The rivals that `train` does not offer, from their own libraries, each with its own input.

Each is fitted on a `LearnerInput`, and gives a function from cells to class scores between 0 and 1.
`fit_baseline` makes a member of it, so that it goes through the stages of `train`.
"""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC

from ginigrove.forest.fit.subsample import sample_by_class
from ginigrove.forest.matrix import Matrix
from ginigrove.learners.fit.task import FittedMember, Task, by_folds
from ginigrove.learners.member import Inputs
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.threads import blocks
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.inputs.splits import folds

Cells = NDArray[np.float64]

_MOST_ONE_HOT_LEVELS = 32
_LARGEST_CELL = 1e37  # XGBoost works in float32
_LEAST_SCORE = 1e-12  # which a class gets if the fit never saw it
_CELLS_AT_ONCE = 1 << 22

_MOST_SVM_ROWS, _FEWEST_SVM_ROWS, _MOST_SVM_WORK = 10_000, 1_000, 1e10

_LEARNING_RATE, _MOST_ROUNDS, _PATIENCE = 0.1, 500, 20
_FEWEST_ROWS_TO_STOP_ON, _ROUNDS_WITHOUT_STOPPING = 50, 100


@dataclass(frozen=True)
class LearnerInput:
    matrix: Matrix
    codes: NDArray[np.int32]
    """From 0, with at least two classes and no gap."""
    groups: NDArray[np.int64] | None
    seed: int
    weights: Cells | None = None
    directions: Cells | None = None
    """By feature: 1 or -1 where class 1 may only rise or fall, and else 0."""

    def weights_of(self, rows: Any) -> Cells | None:
        return None if self.weights is None else self.weights[rows]

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1


class FittedBaseline(NamedTuple):
    score: Callable[[Matrix], Cells]
    description: str


@dataclass(frozen=True)
class _BaselineMember:
    """A fitted baseline, with as much of a `Member` as a comparison needs."""

    kind: str
    model: FittedBaseline
    spread: Cells
    """For each class that it learned, how its score is shared among the table's classes."""

    def log_odds(self, inputs: Inputs, threads: int) -> Cells:
        logs = np.log(np.maximum(self.model.score(inputs.matrix) @ self.spread, _LEAST_SCORE))
        return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs


def fit_baseline(
    name: str,
    fit: Callable[[LearnerInput], FittedBaseline],
    rows: TrainingRows,
    with_all: bool,
    task: Task,
) -> FittedMember:
    """Fit a baseline on each fold and, if `with_all`, on all the rows.

    With a positive class, it learns only that class against the rest.
    """
    codes, spread, directions = rows.codes, np.eye(task.n_classes), rows.directions
    if rows.positive is not None:
        codes, own = (codes == rows.positive).astype(np.int32), spread[rows.positive]
        spread = np.array([(1 - own) / (task.n_classes - 1), own])
    signs = None if directions is None else np.array(directions) * (1 if rows.positive else -1)
    parts, members = task.fitted_rows(with_all), list[Any]()
    for fitted in parts:
        report_progress(f"Fitting {name}", len(members), len(parts))
        data = rows.encoded.take(fitted)
        present, own_codes = np.unique(codes[fitted], return_inverse=True)
        model = FittedBaseline(lambda new: np.ones((new.n_rows, 1)), "one class to learn from")
        if len(present) > 1:
            given = own_codes.astype(np.int32), data.groups, task.seed, data.weights, signs
            model = fit(LearnerInput(data.matrix, *given))
        members.append(_BaselineMember(name, model, spread[present]))
    return by_folds(task, members[-1], members[: len(task.folds)], model.description)


def baselines() -> dict[str, Callable[[LearnerInput], FittedBaseline]]:
    chosen = {"svm": fit_svm}
    try:
        # Loaded now, so that loading is not timed and a thread limit reaches it.
        importlib.import_module("xgboost")
    except (ImportError, ValueError):  # the second where it lacks OpenMP, as is usual on macOS
        return chosen | {"boosting": fit_histogram_boosting}
    return chosen | {"xgboost": fit_xgboost}


def fit_svm(sample: LearnerInput) -> FittedBaseline:
    """Fit an RBF support vector machine. Its time is quadratic, so a large table is sampled."""
    cells, prepare = _prepare(sample, scaled=True)
    affordable = int(math.sqrt(_MOST_SVM_WORK / cells.shape[1]))
    size = min(_MOST_SVM_ROWS, max(_FEWEST_SVM_ROWS, affordable))
    kept = np.sort(sample_by_class(sample.codes, size, np.random.default_rng(sample.seed)))
    cells, gamma = cells[kept], 1 / (cells.var(axis=0).sum() or 1)
    model = SVC(gamma=gamma, class_weight="balanced")
    model.fit(cells, sample.codes[kept], sample.weights_of(kept))

    def score_block(block: Cells) -> Cells:
        if sample.n_classes > 2:
            return softmax(model.decision_function(block), axis=1)
        # The decision function, but as matrix products, which are many times faster than libsvm.
        kernel = rbf_kernel(block, model.support_vectors_, gamma)
        margins = kernel @ model.dual_coef_[0] + model.intercept_[0]
        return expit(np.column_stack([-margins, margins]))

    def score(features: Matrix) -> Cells:
        rows, width = prepare(features), max(len(model.support_), sample.n_classes**2)
        parts = blocks(len(rows), max(1, _CELLS_AT_ONCE // width))
        return np.concatenate([score_block(rows[part]) for part in parts])

    sampled = f", on a sample of {len(kept):,} rows" if len(kept) < len(sample.codes) else ""
    free = "" if sample.directions is None else ", without the constraints"
    return FittedBaseline(score, f"RBF support vector machine{sampled}{free}")


def fit_xgboost(sample: LearnerInput) -> FittedBaseline:
    import xgboost

    cells, prepare = _prepare(sample, scaled=False)
    stops = _rows_to_stop_on(sample)
    model = xgboost.XGBClassifier(
        n_estimators=_MOST_ROUNDS if stops.any() else _ROUNDS_WITHOUT_STOPPING,
        early_stopping_rounds=_PATIENCE if stops.any() else None,
        learning_rate=_LEARNING_RATE,
        monotone_constraints=_constraints(sample, cells),
        random_state=sample.seed,
    )
    watched: dict[str, Any] = {"eval_set": [(cells[stops], sample.codes[stops])]}
    watched["sample_weight_eval_set"] = [sample.weights_of(stops)]
    model.fit(
        cells[~stops], sample.codes[~stops], sample_weight=sample.weights_of(~stops), verbose=False,
        **watched if stops.any() else {},
    )  # fmt: skip
    rounds = model.best_iteration + 1 if stops.any() else _ROUNDS_WITHOUT_STOPPING
    return FittedBaseline(
        lambda features: model.predict_proba(prepare(features)), f"XGBoost, {rounds} rounds"
    )


def fit_histogram_boosting(sample: LearnerInput) -> FittedBaseline:
    cells, prepare = _prepare(sample, scaled=False)
    stops = _rows_to_stop_on(sample)
    cells[:, np.isnan(cells[~stops]).all(axis=0)] = 0  # an empty column cannot be binned
    model = HistGradientBoostingClassifier(
        max_iter=_MOST_ROUNDS if stops.any() else _ROUNDS_WITHOUT_STOPPING,
        early_stopping=bool(stops.any()),
        n_iter_no_change=_PATIENCE,
        learning_rate=_LEARNING_RATE,
        l2_regularization=1.0,  # as in XGBoost; with none, a rare class can diverge
        monotonic_cst=_constraints(sample, cells),
        random_state=sample.seed,
    )
    watched = {
        "X_val": cells[stops],
        "y_val": sample.codes[stops],
        "sample_weight_val": sample.weights_of(stops),
    }
    model.fit(
        cells[~stops],
        sample.codes[~stops],
        sample.weights_of(~stops),
        **watched if stops.any() else {},
    )
    description = (
        f"scikit-learn's histogram boosting, {model.n_iter_} rounds "
        "(for XGBoost, install ginigrove[compare])"
    )
    return FittedBaseline(lambda features: model.predict_proba(prepare(features)), description)


def _constraints(sample: LearnerInput, cells: Cells) -> tuple[int, ...] | None:
    """Return the monotone direction of each column of unscaled `cells`, whose numbers are first."""
    if sample.directions is None:
        return None
    of_numbers = sample.directions[sample.matrix.levels == 0]
    return tuple(np.pad(of_numbers, (0, cells.shape[1] - len(of_numbers))).astype(int).tolist())


def _prepare(sample: LearnerInput, *, scaled: bool) -> tuple[Cells, Callable[[Matrix], Cells]]:
    """Return the sample's cells as numbers, and a function that encodes other rows alike."""
    levels = sample.matrix.levels
    # Centred even for trees, as float32 would merge large values that lie close, such as times.
    numbers: Any = RobustScaler(with_scaling=False)
    # The labels of a row and its group are kept out of its encoding, which other folds give.
    splits = folds(sample.codes, sample.groups, sample.seed)
    by_label: Any = TargetEncoder(
        target_type="binary" if sample.n_classes == 2 else "multiclass",
        cv=splits if len(splits) > 1 else folds(sample.codes, None, sample.seed),
    )
    if scaled:
        imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        numbers, by_label = (make_pipeline(step, StandardScaler()) for step in (imputer, by_label))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer(
        [
            ("numbers", numbers, levels == 0),
            ("few_levels", one_hot, (levels > 0) & (levels <= _MOST_ONE_HOT_LEVELS)),
            ("many_levels", by_label, levels > _MOST_ONE_HOT_LEVELS),
        ]
    )
    cells = columns.fit_transform(_as_cells(sample.matrix), sample.codes)
    return cells, lambda features: columns.transform(_as_cells(features))


def _as_cells(matrix: Matrix) -> Cells:
    return matrix.cells.clip(-_LARGEST_CELL, _LARGEST_CELL)


def _rows_to_stop_on(sample: LearnerInput) -> NDArray[np.bool_]:
    """Mark about a tenth of the rows, in whole groups, for early stopping, or none if too few."""
    fold = folds(sample.codes, sample.groups, sample.seed)[0].held_out
    units = fold if sample.groups is None else sample.groups[fold]
    stops = np.zeros(len(sample.codes), bool)
    stops[fold[np.isin(units, np.unique(units)[::2])]] = True
    stops &= np.isin(sample.codes, sample.codes[~stops])  # every class must be left to learn from
    is_telling = stops.sum() >= _FEWEST_ROWS_TO_STOP_ON and np.ptp(sample.codes[stops]) > 0
    return stops & is_telling
