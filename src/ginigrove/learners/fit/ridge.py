"""Logistic regression by SciPy's L-BFGS, with its L2 penalty chosen on held-out folds.

The loss is that of scikit-learn's `LogisticRegression`, which would need the whole design matrix in
memory, and a copy for each fold. Here the folds share one design and differ only in row weights.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.sparse.linalg import aslinearoperator

from ginigrove.learners.fit.task import Indices, Task, log_loss
from ginigrove.learners.member import Floats, count_outputs
from ginigrove.runtime.jit.lanes import WIDTH
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.threads import blocks, map_in_threads, stop_if_cancelled

_ROWS_TO_CHOOSE_ON = 2_000  # Further folds are fitted only at the chosen penalty.
_STEP, _MOST_STEPS = 4.0, 6
_LEAST_GAIN = 0.001  # A step counts if it cuts the log loss by this share.
_STAND_IN_WEIGHT = 0.01
_MOST_WHITENED_TERMS = 1_000
_MOST_ITERATIONS = 200
_PLAIN_TOLERANCE = 1e-4  # This bounds the gradient of the mean loss, as in scikit-learn.
# These bound the whitened gradient, in standard errors. Beyond two classes, a tighter bound takes
# three times the steps and hardly lowers the held-out loss.
_TWO_CLASS_TOLERANCE, _MANY_CLASS_TOLERANCE = 0.02, 0.1


class Linear(NamedTuple):
    coefficients: Floats  # The columns of the design by outputs.
    intercept: Floats  # There is one for each output.


class _Problem(NamedTuple):
    """What all the fits of one table share."""

    design: Any
    signs: Floats
    task: Task
    gram: Floats | None


def fit_ridge(
    design: Any,
    signs: Floats,
    task: Task,
    start: float,
    adapt: Callable[[Floats, Indices], Floats] | None = None,
) -> tuple[Linear, list[Linear], float]:
    """Return the fit on all rows, the fit on each fold, and the `C` found by a search from `start`.

    `design` is CSR or a `SplineDesign`. A coefficient keeps the sign that `signs` gives it, if that
    is not 0. `adapt` makes the ridge adaptive: it takes the coefficients and the rows of a first
    fit, and returns a scale for each term.
    """
    if sparse.issparse(design):
        design = aslinearoperator(design)
    sizes = np.cumsum([len(held_out) for _, held_out in task.folds])
    n_trials = 1 + int(sizes[:-1].searchsorted(_ROWS_TO_CHOOSE_ON))
    parts = task.fitted_rows(with_all=True)
    problem = _Problem(design, signs, task, _gram_matrix(design, task.weights))
    fits: dict[float, list[Linear]] = {}
    # Each fold has its own scales and warm start, or its held-out rows would have a part in them.
    scales = [np.ones(len(signs))] * len(parts)
    latest: dict[int, Linear] = {}

    def fit(part: int, c: float) -> Linear:
        if adapt and part not in latest:
            latest[part] = _fit(problem, parts[part], start, scales[part], None)
            scales[part] = adapt(latest[part].coefficients, parts[part])
        latest[part] = _fit(problem, parts[part], c, scales[part], latest.get(part))
        return latest[part]

    def fit_each(some: range, c: float) -> list[Linear]:
        return map_in_threads(lambda part: fit(part, c), some, task.threads)

    def loss(c: float) -> float:
        report_progress("Choosing a penalty", len(fits), 0)
        fits[c], total = fit_each(range(n_trials), c), 0.0
        for (coefficients, intercept), (_, rows) in zip(fits[c], task.folds, strict=False):
            log_odds = design.matmat(coefficients)[rows] + intercept
            total += log_loss(log_odds, task.codes[rows], task.weights[rows])[0]
        return total

    best, least = start, loss(start)
    for step in (_STEP, 1 / _STEP):
        while len(fits) <= _MOST_STEPS:
            new = loss(best * step)
            if not new < least * (1 - _LEAST_GAIN):
                break
            best, least = best * step, new
        if best != start:
            break
    *later, whole = fit_each(range(n_trials, len(parts)), best)
    return whole, fits[best] + later, best


def _gram_matrix(design: Any, weights: Floats) -> Floats | None:
    """Return the mean product of each two terms, with the intercept last, or None if too large."""
    size = design.shape[1] + 1
    if size > _MOST_WHITENED_TERMS:
        return None
    gram = np.eye(size)
    for some in blocks(size, WIDTH):
        terms = design.matmat(gram[:-1, some]) + gram[-1, some]
        terms *= weights[:, None] / weights.sum()
        gram[:-1, some], gram[-1, some] = design.rmatmat(terms), terms.sum(axis=0)
    return gram


def _fit(
    problem: _Problem, rows: Indices, c: float, scales: Floats, start: Linear | None
) -> Linear:
    """Fit these rows, and fit them again without any term whose coefficient has the wrong sign."""
    task = problem.task
    weights = np.zeros(len(task.codes))
    weights[rows] = task.weights[rows]
    # Without whitening, the search would stop with much of a warm start still in place.
    if start is None or problem.gram is None:
        priors = np.log(np.bincount(task.codes, weights, task.n_classes) + _STAND_IN_WEIGHT)
        intercept = np.diff(priors) if task.n_classes == 2 else priors - priors.mean()
        start = Linear(np.zeros((len(scales), count_outputs(task.n_classes))), intercept)
    while True:
        start = _solve(problem, weights, c, scales, start)
        is_wrong = start.coefficients[:, 0] * problem.signs < 0
        if not is_wrong.any():
            return start
        scales = np.where(is_wrong, 0, scales)


def _solve(problem: _Problem, weights: Floats, c: float, scales: Floats, start: Linear) -> Linear:
    """Minimise the loss. A term's penalty is divided by its scale squared, so 0 leaves it out."""
    design, _, task, gram = problem
    # A faint row of zeros for each class gives a finite fit to a class that these rows lack.
    codes = np.concatenate([task.codes, np.arange(task.n_classes)], dtype=np.int32)
    weights = np.append(weights, np.full(task.n_classes, _STAND_IN_WEIGHT))
    total_weight = weights.sum()
    weights /= total_weight
    penalties = np.append(np.full(len(scales), 1 / (c * total_weight)), 0)[:, None]
    zeros = np.zeros((task.n_classes, len(start.intercept)))
    # A point holds the coefficients over their scales, and last the intercept.
    factors = np.append(scales, 1)[:, None]
    origin = np.vstack(start) / np.where(factors > 0, factors, np.inf)

    def loss_and_errors(point: Floats) -> tuple[float, Floats]:
        log_odds = np.vstack([design.matmat((factors * point)[:-1]), zeros]) + point[-1]
        return log_loss(log_odds, codes, weights)

    whitening, tolerance = None, _PLAIN_TOLERANCE
    if gram is not None:
        # Neighbouring ramps are so alike that plain L-BFGS takes hundreds of steps. It searches in
        # coordinates that whiten an estimate of the Hessian, in which all rows have one curvature.
        curvature = (weights @ np.square(loss_and_errors(origin)[1])).mean()
        hessian = curvature * factors * gram * factors.T + np.diagflat(penalties)
        whitening = lapack.dtrtri(np.linalg.cholesky(hessian), lower=True)[0]
        tolerance = _TWO_CLASS_TOLERANCE if task.n_classes == 2 else _MANY_CLASS_TOLERANCE
        tolerance /= np.sqrt(total_weight)

    def point_at(step: Floats) -> Floats:
        step = step.reshape(origin.shape)
        return origin + (step if whitening is None else whitening.T @ step)

    def objective(step: Floats) -> tuple[float, Floats]:
        stop_if_cancelled()
        point = point_at(step)
        loss, errors = loss_and_errors(point)
        errors *= weights[:, None]
        slopes = np.vstack([design.rmatmat(errors[: len(task.codes)]), errors.sum(axis=0)])
        slopes = factors * slopes + penalties * point
        slopes = slopes if whitening is None else whitening @ slopes
        return loss + (penalties * point**2).sum() / 2, slopes.ravel()

    options = {"maxiter": _MOST_ITERATIONS, "gtol": tolerance, "ftol": 0, "maxls": 50}
    found = minimize(objective, np.zeros(origin.size), jac=True, method="L-BFGS-B", options=options)
    fitted = factors * point_at(found.x)
    return Linear(fitted[:-1], fitted[-1])
