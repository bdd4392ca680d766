"""Sampling weights, of which only the proportions matter."""

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array, rescaled
from ginigrove.runtime.errors import InputError

_BITS = 42


def checked_amounts(values: ArrayLike, name: str) -> Array:
    """Return weights or costs as floats, and refuse any that is missing, infinite or negative."""
    try:
        amounts = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from error
    if amounts.ndim != 1:
        raise InputError(f"{name} has shape {amounts.shape}. Give one number a row.")
    if not (sound := (amounts >= 0) & (amounts < np.inf)).all():
        row = int(sound.argmin())
        found = "no value" if np.isnan(amounts[row]) else f"{amounts[row]:g}"
        raise InputError(f"{name} has {found} in row {row + 1:,}. Give finite numbers, 0 or more.")
    return amounts


def relative_weights(weights: Array) -> Array:
    """Scale the weights so that those above 0 average 1, and round away any trace of their unit."""
    weights = rescaled(np.asarray(weights, dtype=np.float64))
    fractions, exponents = np.frexp(weights / weights[weights > 0].mean())
    return np.ldexp(np.rint(np.ldexp(fractions, _BITS)), exponents - _BITS)


def effective_sizes(weights: Array | None, members: Array) -> tuple[float, float] | None:
    """The `effective_rows` of the members and of the other rows, if there are weights."""
    if weights is None:
        return None
    return effective_rows(weights[members]), effective_rows(weights[~members])


def effective_rows(weights: Array) -> float:
    """The number of equal rows that would give as precise a mean (Kish, 1965)."""
    return float(np.nan_to_num(ratio(weights.sum() ** 2, (weights**2).sum())))
