"""What a missing cell adds to the log odds, in a column that had none in training.

The mean of a column's terms would not do. For a rare class, the probability at the mean log odds
lies far below the mean probability. So the term is the one that keeps each class's mean
probability as it is, when the column is left blank in every row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ginigrove.forest.fit.subsample import sample_by_class
from ginigrove.learners.fit.task import Task
from ginigrove.learners.member import Floats, Inputs, Member, class_shares

_SCORED_ROWS, _SAMPLE_ROWS = 3_000, 250
_MOST_STEPS, _TOLERANCE = 20, 1e-3
_LEAST_SHARE = 1e-12


class ScoredSample(NamedTuple):
    """A few training rows that stand for all of them."""

    inputs: Inputs
    weights: Floats  # They add up to 1.
    log_odds: Floats  # Rows by outputs.


def scored_sample(member: Member, task: Task) -> ScoredSample:
    """Draw and score a few rows that stand for all, with extra rows that point to a rare class."""
    rows = sample_by_class(task.codes, _SCORED_ROWS, np.random.default_rng(task.seed))
    codes, inputs = task.codes[rows], task.inputs
    weights = task.weights[rows] * np.bincount(task.codes)[codes] / np.bincount(codes)[codes]
    log_odds = member.log_odds(inputs.take(rows), task.threads)
    shares = class_shares(log_odds)
    lifts = (shares / _mean_shares(log_odds, weights / weights.sum())).mean(axis=1)
    order = np.argsort(lifts, kind="stable")
    ends = np.cumsum((weights * lifts)[order])
    steps = (np.arange(_SAMPLE_ROWS) + 0.5) / _SAMPLE_ROWS * ends[-1]
    chosen, draws = np.unique(order[ends.searchsorted(steps)], return_counts=True)
    weights = draws / lifts[chosen]
    return ScoredSample(inputs.take(rows[chosen]), weights / weights.sum(), log_odds[chosen])


def missing_offsets(task: Task, sample: ScoredSample, blanked: Callable[[int], Floats]) -> Floats:
    """Return the term for a missing cell, as columns by outputs. It is 0 where training had any.

    `blanked` gives the sample's log odds when one column is missing.
    """
    matrix, wanted = task.inputs.matrix, _mean_shares(sample.log_odds, sample.weights)
    offsets = np.zeros((matrix.n_columns, sample.log_odds.shape[1]))
    for column in np.flatnonzero(~np.isnan(matrix.cells).any(axis=0)).tolist():
        log_odds = blanked(column)
        # This is iterative proportional fitting of the classes' mean probabilities.
        for _ in range(_MOST_STEPS):
            gaps = np.log(wanted / _mean_shares(log_odds + offsets[column], sample.weights))
            if np.abs(gaps).max() < _TOLERANCE:
                break
            offsets[column] += np.diff(gaps) if task.n_classes == 2 else gaps
    return offsets


def _mean_shares(log_odds: Floats, weights: Floats) -> Floats:
    return np.maximum(np.einsum("r,rc->c", weights, class_shares(log_odds)), _LEAST_SHARE)
