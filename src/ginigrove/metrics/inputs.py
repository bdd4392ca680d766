"""Checks that turn a caller's numbers into arrays the formulas can trust."""

from collections.abc import Sized
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ginigrove.runtime.errors import InputError

Array = NDArray[Any]


def as_numbers(values: ArrayLike, name: str) -> Array:
    """Convert the values to float64, in any shape, and refuse any that is not finite."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers have no order")
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from error
    finite = np.isfinite(numbers)
    if not finite.all():
        raise InputError(
            f"{name} has missing (NaN) or infinite values: {finite.size - finite.sum():,} of "
            f"{finite.size:,}. Drop those rows, or give them finite values."
        )
    return numbers


def as_scores(values: ArrayLike, rows: int, name: str = "scores") -> Array:
    """Check that there is one finite score for each row, or for each row and class."""
    scores = as_numbers(values, name)
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    if scores.ndim not in (1, 2):
        raise InputError(
            f"{name} has shape {scores.shape}. Give one score a row, or one column a class."
        )
    check_length(scores, rows, name)
    return scores


def rescaled(weights: Array) -> Array:
    """Scale the weights by a power of two, so that a product of four sums is a finite float."""
    exponent = int(np.frexp(weights.max(initial=0))[1])
    return weights if abs(exponent) < 100 else np.ldexp(weights, 99 - exponent)


def as_weights(values: ArrayLike | None, rows: int) -> Array | None:
    if values is None:
        return None
    weights = as_numbers(values, "sample_weight")
    if weights.ndim != 1:
        raise InputError(f"sample_weight has shape {weights.shape}. Give one weight a row.")
    check_length(weights, rows, "sample_weight")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError("sample_weight must be zero or more, with at least one weight above zero.")
    return weights


def check_length(values: Sized, rows: int, name: str) -> None:
    if len(values) != rows:
        raise InputError(
            f"The lengths differ: {rows:,} true labels, but {len(values):,} in {name}. "
            "Give one of each for every row."
        )


def check_probabilities(scores: Array, name: str) -> None:
    if scores.min() < 0 or scores.max() > 1:
        raise InputError(
            f"{name} runs from {scores.min():g} to {scores.max():g}. "
            "Give probabilities, between 0 and 1."
        )


def check_choice(value: object, name: str, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Choose from {', '.join(map(repr, choices))}.")


def check_confidence(confidence: float | None) -> None:
    if confidence is not None and not (isinstance(confidence, Real) and 0.5 <= confidence < 1):
        raise InputError(
            f"The confidence is {confidence!r}. Give a number from 0.5 to below 1, such as 0.95, "
            "or turn it off to take floors at face value."
        )


def check_prevalence(prevalence: float | None) -> None:
    if prevalence is not None and not (isinstance(prevalence, Real) and 0 < prevalence < 1):
        raise InputError(
            f"The prevalence is {prevalence!r}. Give a share between 0 and 1, such as 0.02."
        )
