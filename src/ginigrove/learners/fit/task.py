"""The rows and folds that every member is fitted on, and what a fit gives back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.learners.member import Floats, Inputs, Ints, Member, count_outputs

Rows = NDArray[np.intp]


class Task(NamedTuple):
    inputs: Inputs
    codes: Ints
    n_classes: int
    weights: Floats  # 1 on average
    directions: NDArray[np.int_]  # by column: 1 or -1 where class 1 may only rise or fall, else 0
    folds: Sequence[tuple[Rows, Rows]]  # the rows to fit, and those held out
    parts: Rows  # by row: its part of a random division that keeps groups whole, whatever the time
    seed: int
    threads: int

    @property
    def holds_out_all(self) -> bool:
        """False for folds by time, whose models never learn from the latest rows."""
        return sum(len(held_out) for _, held_out in self.folds) == len(self.codes)


class FittedMember(NamedTuple):
    member: Member
    score_held_out: Callable[[Inputs, Rows], Floats]
    """Log odds of inputs that stand for these training rows, by models that never saw those."""
    log_odds: Floats
    """The same for every training row as it is. NaN for a row that was never held out."""
    description: str


def by_folds(
    task: Task, member: Member, of_folds: Sequence[Member], description: str
) -> FittedMember:
    """`member` is the one to keep. `of_folds` score the rows that each fold holds out."""
    fold_of_row = np.full(len(task.codes), -1)
    for number, (_, held_out) in enumerate(task.folds):
        fold_of_row[held_out] = number

    def score(inputs: Inputs, rows: Rows) -> Floats:
        log_odds = np.full((len(rows), count_outputs(task.n_classes)), np.nan)
        for number, model in enumerate(of_folds):
            if len(own := np.flatnonzero(fold_of_row[rows] == number)):
                log_odds[own] = model.log_odds(inputs.take(own), 1)
        return log_odds

    return FittedMember(member, score, score(task.inputs, np.arange(len(task.codes))), description)


def log_losses(log_odds: Floats, codes: Ints) -> Floats:
    """By row, from rows by outputs."""
    if log_odds.shape[1] == 1:
        return np.logaddexp(0, np.where(codes == 1, -1, 1) * log_odds[:, 0])
    return np.logaddexp.reduce(log_odds, axis=1) - log_odds[np.arange(len(codes)), codes]
