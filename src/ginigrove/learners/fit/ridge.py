"""scikit-learn's logistic regression, with its L2 penalty chosen on held-out folds."""

import warnings
from collections.abc import Sequence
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
_MOST_NEWTON_TERMS, _MOST_ITERATIONS = 400, 200


class Linear(NamedTuple):
    coefficients: Floats  # columns of the design by outputs
    intercept: Floats  # by output


def fit_ridge(
    design: Any, signs: Floats, task: Task, start: float
) -> tuple[Linear, list[Linear], float]:
    """The fit of all rows, that of each fold, and `C`, the search for which begins at `start`.

    `design` is dense or CSR. A coefficient keeps the sign that `signs` gives it, if that is not 0.
    """
    sizes = np.cumsum([len(held_out) for _, held_out in task.folds])
    trials = task.folds[: 1 + int(sizes.searchsorted(_ROWS_TO_CHOOSE_ON))]
    fits: dict[float, list[Linear]] = {}

    def fit_each(parts: Sequence[Rows], c: float) -> list[Linear]:
        return map_in_threads(lambda rows: _fit(design, signs, task, rows, c), parts, task.threads)

    def loss(c: float) -> float:
        report_progress("Choosing a penalty", len(fits), 0)
        fits[c], total = fit_each([fitted for fitted, _ in trials], c), 0.0
        for (coefficients, intercept), (_, rows) in zip(fits[c], trials, strict=True):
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
        others = [fitted for fitted, _ in task.folds[len(trials) :]]
        whole, *later = fit_each([np.arange(len(task.codes)), *others], best)
    return whole, fits[best] + later, best


def _fit(design: Any, signs: Floats, task: Task, rows: Rows, c: float) -> Linear:
    # A faint row of zeros for each class gives a finite fit to one that these rows lack.
    zeros = np.zeros((task.n_classes, design.shape[1]), design.dtype)
    stack = sparse.vstack if sparse.issparse(design) else np.vstack
    cells = stack([design[rows], sparse.csr_array(zeros) if sparse.issparse(design) else zeros])
    codes = np.append(task.codes[rows], np.arange(task.n_classes))
    weights = np.append(task.weights[rows], np.full(task.n_classes, _STAND_IN_WEIGHT))
    n_outputs = count_outputs(task.n_classes)
    is_narrow = len(signs) * n_outputs <= _MOST_NEWTON_TERMS and not sparse.issparse(design)
    solver = "newton-cholesky" if is_narrow else "lbfgs"
    model = LogisticRegression(C=c, solver=solver, max_iter=_MOST_ITERATIONS)
    coefficients, free = np.zeros((len(signs), n_outputs)), np.ones(len(signs), bool)
    while free.any():
        model.fit(cells if free.all() else cells[:, np.flatnonzero(free)], codes, weights)
        coefficients[free] = model.coef_.T
        is_wrong = coefficients[:, 0] * signs < 0
        if not is_wrong.any():
            return Linear(coefficients, model.intercept_.astype(np.float64))
        coefficients[is_wrong], free = 0, free & ~is_wrong
    return Linear(coefficients, np.diff(np.log(np.bincount(codes, weights))))
