"""The entry point for judging one model's output against the true labels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from ginigrove.evaluation.evaluator import Evaluator
from ginigrove.evaluation.goals import Goal
from ginigrove.evaluation.results import Performance
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import encode, encode_pair
from ginigrove.runtime.errors import InputError


def evaluate_arrays(
    y_true: ArrayLike,
    *,
    scores: ArrayLike | None = None,
    predicted: ArrayLike | None = None,
    classes: Iterable[Any] | None = None,
    positive: Any = None,
    goal: str | Goal | None = None,
    threshold: float | None = None,
    groups: ArrayLike | None = None,
    repeats: Array | None = None,
    seed: int = 0,
    confidence: float | None = 0.95,
    prevalence: float | None = None,
    target: str | None = None,
    source: str = "test",
) -> Performance:
    """Judge `scores` (the positive class's, or a column for each of `classes`) or `predicted`.

    With no `threshold`, one is chosen for `goal` on these rows and the figures are corrected for
    that. With one, `goal` only adds its own figure. `classes` may name classes that have no rows.
    `confidence` is that of a floor, None for face value; intervals are always 95%.

    With `repeats`, and then no `groups`, each item stands for that many rows. Its score is the
    lowest of a bin that reaches up to the next one.
    """
    if (scores is None) == (predicted is None):
        raise InputError("Give either scores or predicted labels, and not both.")
    if predicted is not None and threshold is not None:
        raise InputError("Predicted labels have no threshold to set. Give scores instead.")
    truth, guessed = (encode(y_true), None) if predicted is None else encode_pair(y_true, predicted)
    task = Evaluator.checked(
        truth, classes, positive, goal, groups, seed, confidence, prevalence, target, source
    )
    task = replace(task, truth=task.truth._replace(repeats=repeats))
    if guessed is not None:
        return task.judge_labels(guessed)
    assert scores is not None
    return task.judge_scores(scores, threshold)[0]
