"""scikit-learn's logistic regression, with its L2 penalty chosen on held-out folds."""

import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from ginigrove.learners.fit.task import Rows, Task, log_losses
from ginigrove.learners.member import Floats, count_outputs
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.threads import map_in_threads

_ROWS_TO_CHOOSE_ON = 2_000  # further folds are fitted only at the chosen penalty
_STEP, _MOST_STEPS = 4.0, 6
_LEAST_GAIN = 0.001  # of the log loss, for a step to count
_STAND_IN_WEIGHT = 0.01
_LEAST_SPREAD = 0.1  # of the mean is added to each column's, so that none is ever shut out
_MOST_NEWTON_TERMS, _MOST_ITERATIONS = 400, 200


class Linear(NamedTuple):
    coefficients: Floats  # columns of the design by outputs
    intercept: Floats  # by output


def fit_ridge(
    design: Any, signs: Floats, task: Task, start: float, origins: Rows | None = None
) -> tuple[Linear, list[Linear], float]:
    """The fit of all rows, that of each fold, and `C`, the search for which begins at `start`.

    `design` is dense or CSR. A coefficient keeps the sign that `signs` gives it, if that is not 0.
    `origins` numbers the table's column behind each term, and makes the ridge adaptive: a first fit
    finds which columns count, and the penalty then falls mostly on the others.
    """
    sizes = np.cumsum([len(held_out) for _, held_out in task.folds])
    n_trials = 1 + int(sizes[:-1].searchsorted(_ROWS_TO_CHOOSE_ON))
    parts = [*(fitted for fitted, _ in task.folds), np.arange(len(task.codes))]
    fits: dict[float, list[Linear]] = {}

    # Each fold has a first fit of its own, or its held-out rows would help to pick the columns.
    @cache
    def scales(part: int) -> Floats:
        even = np.ones(len(signs))
        if origins is None:
            return even
        first = _fit(design, signs, task, parts[part], start, even)
        return _scales(design[parts[part]], first.coefficients, origins)

    def fit_each(some: range, c: float) -> list[Linear]:
        return map_in_threads(
            lambda part: _fit(design, signs, task, parts[part], c, scales(part)), some, task.threads
        )

    def loss(c: float) -> float:
        report_progress("Choosing a penalty", len(fits), 0)
        fits[c], total = fit_each(range(n_trials), c), 0.0
        for (coefficients, intercept), (_, rows) in zip(fits[c], task.folds, strict=False):
            log_odds = design[rows] @ coefficients + intercept
            total += float(task.weights[rows] @ log_losses(log_odds, task.codes[rows]))
        return total

    # Their advice is about arguments that the user cannot set, and the folds show any harm.
    with warnings.catch_warnings(action="ignore"):
        best, least = start, loss(start)
        for step in (_STEP, 1 / _STEP):
            while len(fits) <= _MOST_STEPS and (new := loss(best * step)) < least * (
                1 - _LEAST_GAIN
            ):
                best, least = best * step, new
            if best != start:
                break
        *later, whole = fit_each(range(n_trials, len(parts)), best)
    return whole, fits[best] + later, best


def _scales(design: Any, coefficients: Floats, origins: Rows) -> Floats:
    """By term: the root of how far its column moves the log odds. Their mean square is 1."""
    variances = np.zeros(origins[-1] + 1)
    for own in coefficients.T:
        effects = design @ sparse.csr_array((own, (np.arange(len(own)), origins)))
        variances += (effects**2).mean(axis=0) - effects.mean(axis=0) ** 2
    spreads = np.sqrt(variances.clip(0))
    spreads += _LEAST_SPREAD * spreads.mean() or 1
    return np.sqrt(spreads / spreads.mean())[origins]


def _fit(design: Any, signs: Floats, task: Task, rows: Rows, c: float, scales: Floats) -> Linear:
    """A term's penalty is over the square of its scale."""
    # A faint row of zeros for each class gives a finite fit to one that these rows lack.
    zeros = np.zeros((task.n_classes, design.shape[1]), design.dtype)
    stack = sparse.vstack if sparse.issparse(design) else np.vstack
    padding = sparse.csr_array(zeros) if sparse.issparse(design) else zeros
    cells: Any = stack([design[rows], padding])
    if sparse.issparse(cells):
        cells.data *= scales[cells.indices]
    else:
        cells *= scales.astype(cells.dtype)
    codes = np.append(task.codes[rows], np.arange(task.n_classes))
    weights = np.append(task.weights[rows], np.full(task.n_classes, _STAND_IN_WEIGHT))
    n_outputs = count_outputs(task.n_classes)
    is_narrow = len(signs) * n_outputs <= _MOST_NEWTON_TERMS and not sparse.issparse(design)
    solver = "newton-cholesky" if is_narrow else "lbfgs"
    model = LogisticRegression(C=c, solver=solver, max_iter=_MOST_ITERATIONS)
    coefficients, free = np.zeros((len(signs), n_outputs)), np.ones(len(signs), bool)
    while free.any():
        model.fit(cells if free.all() else cells[:, np.flatnonzero(free)], codes, weights)
        coefficients[free] = model.coef_.T * scales[free, None]
        is_wrong = coefficients[:, 0] * signs < 0
        if not is_wrong.any():
            return Linear(coefficients, model.intercept_.astype(np.float64))
        coefficients[is_wrong], free = 0, free & ~is_wrong
    return Linear(coefficients, np.diff(np.log(np.bincount(codes, weights))))
