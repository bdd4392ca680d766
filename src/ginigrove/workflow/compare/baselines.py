"""The usual alternatives to a forest, from their own libraries, each with the input that suits it.

Each is fitted on a `LearnerInput` and returns a function from rows to class scores between 0 and 1.
"""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit, softmax
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC

from ginigrove.forest.fit.subsample import sample_by_class
from ginigrove.runtime.threads import blocks
from ginigrove.workflow.inputs.splits import folds

Cells = NDArray[np.float64]

_MOST_ONE_HOT_LEVELS = 32
_LARGEST_CELL = 1e37  # XGBoost works in float32
_CELLS_AT_ONCE = 1 << 22

_ROWS_A_COEFFICIENT = 10  # of the rarest class, below which the likelihood alone overfits
_FAINT_RIDGE = 1e4  # one-hot columns are collinear, and a class may be separable
_MOST_HESSIAN_SIZE, _MOST_HESSIAN_WORK = 2_000, 2e10

_MOST_SVM_ROWS, _FEWEST_SVM_ROWS, _MOST_SVM_WORK = 10_000, 1_000, 1e10

_LEARNING_RATE, _MOST_ROUNDS, _PATIENCE = 0.1, 500, 20
_FEWEST_ROWS_TO_STOP_ON, _ROUNDS_WITHOUT_STOPPING = 50, 100


@dataclass(frozen=True)
class LearnerInput:
    features: pl.DataFrame
    codes: NDArray[np.int32]
    """From 0, with at least two classes and no gap."""
    groups: NDArray[np.int64] | None
    seed: int

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1


class FittedLearner(NamedTuple):
    score: Callable[[pl.DataFrame], Cells]
    description: str


def baselines() -> dict[str, Callable[[LearnerInput], FittedLearner]]:
    chosen = {"logistic": fit_logistic, "svm": fit_svm}
    try:
        # Loaded now, so that loading is not timed and a thread limit reaches it.
        importlib.import_module("xgboost")
    except (ImportError, ValueError):  # the second where it lacks OpenMP, as is usual on macOS
        return chosen | {"boosting": fit_histogram_boosting}
    return chosen | {"xgboost": fit_xgboost}


def fit_logistic(sample: LearnerInput) -> FittedLearner:
    cells, prepare = _prepare(sample, scaled=True)
    size = cells.shape[1] * (sample.n_classes if sample.n_classes > 2 else 1)
    has_rows = np.bincount(sample.codes).min() >= _ROWS_A_COEFFICIENT * cells.shape[1]
    is_small = size <= _MOST_HESSIAN_SIZE and len(cells) * size**2 <= _MOST_HESSIAN_WORK
    model = LogisticRegression(
        C=_FAINT_RIDGE if has_rows else 1.0, solver="newton-cholesky" if is_small else "newton-cg"
    ).fit(cells, sample.codes)
    description = (
        f"logistic regression by {'IRLS' if is_small else 'Newton-CG'}, "
        f"{'maximum likelihood' if has_rows else 'with a ridge for want of rows'}"
    )
    return FittedLearner(lambda features: model.predict_proba(prepare(features)), description)


def fit_svm(sample: LearnerInput) -> FittedLearner:
    """Fitting takes time in the square of the rows, so a large table is sampled."""
    cells, prepare = _prepare(sample, scaled=True)
    affordable = int(math.sqrt(_MOST_SVM_WORK / cells.shape[1]))
    size = min(_MOST_SVM_ROWS, max(_FEWEST_SVM_ROWS, affordable))
    kept = np.sort(sample_by_class(sample.codes, size, np.random.default_rng(sample.seed)))
    cells, gamma = cells[kept], 1 / (cells.var(axis=0).sum() or 1)
    model = SVC(gamma=gamma, class_weight="balanced").fit(cells, sample.codes[kept])

    def score_block(block: Cells) -> Cells:
        if sample.n_classes > 2:
            return softmax(model.decision_function(block), axis=1)
        # The decision function, but as matrix products, which are many times faster than libsvm.
        kernel = rbf_kernel(block, model.support_vectors_, gamma)
        margins = kernel @ model.dual_coef_[0] + model.intercept_[0]
        return expit(np.column_stack([-margins, margins]))

    def score(features: pl.DataFrame) -> Cells:
        rows, width = prepare(features), max(len(model.support_), sample.n_classes**2)
        parts = blocks(len(rows), max(1, _CELLS_AT_ONCE // width))
        return np.concatenate([score_block(rows[part]) for part in parts])

    sampled = f", on a sample of {len(kept):,} rows" if len(kept) < len(sample.codes) else ""
    return FittedLearner(score, f"RBF support vector machine{sampled}")


def fit_xgboost(sample: LearnerInput) -> FittedLearner:
    import xgboost

    cells, prepare = _prepare(sample, scaled=False)
    stops = _rows_to_stop_on(sample)
    model = xgboost.XGBClassifier(
        n_estimators=_MOST_ROUNDS if stops.any() else _ROUNDS_WITHOUT_STOPPING,
        early_stopping_rounds=_PATIENCE if stops.any() else None,
        learning_rate=_LEARNING_RATE,
        random_state=sample.seed,
    )
    watched = [(cells[stops], sample.codes[stops])] if stops.any() else None
    model.fit(cells[~stops], sample.codes[~stops], eval_set=watched, verbose=False)
    rounds = model.best_iteration + 1 if stops.any() else _ROUNDS_WITHOUT_STOPPING
    return FittedLearner(
        lambda features: model.predict_proba(prepare(features)), f"XGBoost, {rounds} rounds"
    )


def fit_histogram_boosting(sample: LearnerInput) -> FittedLearner:
    cells, prepare = _prepare(sample, scaled=False)
    stops = _rows_to_stop_on(sample)
    cells[:, np.isnan(cells[~stops]).all(axis=0)] = 0  # an empty column cannot be binned
    model = HistGradientBoostingClassifier(
        max_iter=_MOST_ROUNDS if stops.any() else _ROUNDS_WITHOUT_STOPPING,
        early_stopping=bool(stops.any()),
        n_iter_no_change=_PATIENCE,
        learning_rate=_LEARNING_RATE,
        l2_regularization=1.0,  # as in XGBoost; with none, a rare class can diverge
        random_state=sample.seed,
    )
    watched = {"X_val": cells[stops], "y_val": sample.codes[stops]} if stops.any() else {}
    model.fit(cells[~stops], sample.codes[~stops], **watched)
    description = (
        f"scikit-learn's histogram boosting, {model.n_iter_} rounds "
        "(for XGBoost, install ginigrove[compare])"
    )
    return FittedLearner(lambda features: model.predict_proba(prepare(features)), description)


def _prepare(
    sample: LearnerInput, *, scaled: bool
) -> tuple[Cells, Callable[[pl.DataFrame], Cells]]:
    """The sample's cells as numbers, and the function that treats other rows alike."""
    levels = np.array([len(getattr(kind, "categories", ())) for kind in sample.features.dtypes])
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
    cells = columns.fit_transform(_as_cells(sample.features), sample.codes)
    return cells, lambda features: columns.transform(_as_cells(features))


def _as_cells(features: pl.DataFrame) -> Cells:
    cells = features.select(pl.all().to_physical().cast(pl.Float64)).to_numpy()
    return cells.clip(-_LARGEST_CELL, _LARGEST_CELL)


def _rows_to_stop_on(sample: LearnerInput) -> NDArray[np.bool_]:
    """About a tenth of the rows, in whole groups, or none if that would be too few to go by."""
    fold = folds(sample.codes, sample.groups, sample.seed)[0].held_out
    units = fold if sample.groups is None else sample.groups[fold]
    stops = np.zeros(len(sample.codes), bool)
    stops[fold[np.isin(units, np.unique(units)[::2])]] = True
    stops &= np.isin(sample.codes, sample.codes[~stops])  # every class must be left to learn from
    is_telling = stops.sum() >= _FEWEST_ROWS_TO_STOP_ON and np.ptp(sample.codes[stops]) > 0
    return stops & is_telling
