"""The members' weights: not negative, and fitted by log loss on their held-out log odds."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ginigrove.learners.fit.task import Indices, Task, log_loss
from ginigrove.learners.member import Floats

# The pull toward equal weights, in units of one row's loss. It matters only with few rows.
_PULL = 1.0
_LEAST_SHARE = 0.05  # A member with less of the weighted spread is not worth its time and space.


class Stack(NamedTuple):
    weights: Floats  # The weight of each member, which is 0 for one that is left out.
    intercept: Floats  # There is one for each output.
    log_odds: Floats  # Rows by outputs, each from weights that were fitted without the row's part.


def fit_stack(log_odds: Floats, rows: Indices, task: Task) -> Stack:
    """Fit the members' weights to held-out `log_odds`, which are members by rows by outputs."""
    held_out, parts = np.empty_like(log_odds[0]), task.parts[rows]
    for part in np.unique(parts):
        weights, intercept = _fit(log_odds[:, parts != part], rows[parts != part], task)
        held_out[parts == part] = np.tensordot(weights, log_odds[:, parts == part], 1) + intercept
    return Stack(*_fit(log_odds, rows, task), held_out)


def _fit(log_odds: Floats, rows: Indices, task: Task) -> tuple[Floats, Floats]:
    n_members, _, n_outputs = log_odds.shape
    codes, row_weights = task.codes[rows], task.weights[rows]
    even = np.full(n_members, 1 / n_members)
    mean = np.tensordot(row_weights, log_odds, (0, 1)) / max(row_weights.sum(), 1e-9)
    # Centred, a change of weights leaves the mean log odds as they are, and the search is quick.
    centred, start = log_odds - mean[:, None], np.append(even, even @ mean)
    pulls = np.append(np.full(n_members, _PULL), np.full(n_outputs, 1e-3))

    def loss(point: Floats) -> tuple[float, Floats]:
        summed = np.tensordot(point[:n_members], centred, 1) + point[n_members:]
        value, errors = log_loss(summed, codes, row_weights)
        errors *= row_weights[:, None]
        slopes = np.append(np.tensordot(centred, errors, 2), errors.sum(axis=0))
        return value + pulls @ (point - start) ** 2, slopes + 2 * pulls * (point - start)

    def solve(is_kept: Floats) -> Floats:
        bounds = [(0, None if kept else 0) for kept in is_kept] + [(None, None)] * n_outputs
        return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x

    point = solve(even)
    sways = point[:n_members] * np.sqrt(np.tensordot(row_weights, centred**2, (0, 1)).sum(axis=1))
    if not sways.any():  # No member knows anything, so any of them will do.
        return np.eye(n_members)[0], np.zeros(n_outputs)
    if not (is_kept := sways >= _LEAST_SHARE * sways.sum()).all():
        point = solve(is_kept)
    return point[:n_members], point[n_members:] - point[:n_members] @ mean
