"""The rows and folds that every member is fitted on, and what a fit gives back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.learners.member import Floats, Inputs, Ints, Member, count_outputs

Indices = NDArray[np.intp]


class Task(NamedTuple):
    inputs: Inputs
    codes: Ints
    n_classes: int
    weights: Floats  # The rows' weights, which are 1 on average.
    # For each column, 1 or -1 if class 1 may only rise or fall with it, and otherwise 0.
    directions: NDArray[np.int_]
    folds: Sequence[tuple[Indices, Indices]]  # Each has the rows to fit, and those held out.
    # For each row, its part of a random division that keeps groups whole, whatever the time.
    parts: Indices
    seed: int
    threads: int

    def fitted_rows(self, with_all: bool) -> list[Indices]:
        """List the rows that each fold fits on and, if `with_all`, lastly all the rows."""
        fitted = [rows for rows, _ in self.folds]
        return [*fitted, np.arange(len(self.codes))] if with_all else fitted


class FittedMember(NamedTuple):
    member: Member
    score_held_out: Callable[[Inputs, Indices], Floats]
    """Scores inputs that stand for the given training rows, by models that never saw those rows."""
    log_odds: Floats
    """The held-out log odds of every training row, or NaN for a row that was never held out."""
    description: str
    own_scale: Floats | None = None
    """Log odds of the training rows that are spread as `member` spreads those of new rows.

    It is None where `log_odds` are so already, as the folds' models are much like `member`.
    """


def by_folds(
    task: Task, member: Member, of_folds: Sequence[Member], description: str
) -> FittedMember:
    """Make a `FittedMember` of `member`. The models `of_folds` score its held-out rows."""
    fold_of_row = np.full(len(task.codes), -1)
    for number, (_, held_out) in enumerate(task.folds):
        fold_of_row[held_out] = number

    def score(inputs: Inputs, rows: Indices) -> Floats:
        log_odds = np.full((len(rows), count_outputs(task.n_classes)), np.nan)
        for number, model in enumerate(of_folds):
            if len(own := np.flatnonzero(fold_of_row[rows] == number)):
                log_odds[own] = model.log_odds(inputs.take(own), task.threads)
        return log_odds

    return FittedMember(member, score, score(task.inputs, np.arange(len(task.codes))), description)


def log_loss(log_odds: Floats, codes: Ints, weights: Floats) -> tuple[float, Floats]:
    """Return the weighted sum of the rows' log losses, and the rows' errors.

    `log_odds` and the errors are rows by outputs. An error is a probability minus its truth, which
    is the gradient of the row's loss.
    """
    n_rows, n_outputs = log_odds.shape
    # The scores are classes by rows, since NumPy is slow to reduce a short last axis.
    scores = np.zeros((max(n_outputs, 2), n_rows))
    scores[-n_outputs:] = log_odds.T
    scores -= scores.max(axis=0)
    is_true = codes == np.arange(len(scores))[:, None]
    shares = np.exp(scores)
    totals = shares.sum(axis=0)
    loss = weights @ (np.log(totals) - (scores * is_true).sum(axis=0))
    return float(loss), (shares[-n_outputs:] / totals - is_true[-n_outputs:]).T
