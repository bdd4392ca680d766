"""The distribution functions that a command needs, without the time that importing SciPy takes."""

import math
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

normal_quantile = NormalDist().inv_cdf
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def expit(log_odds: ArrayLike) -> NDArray[np.float64]:
    """The logistic function."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.negative(log_odds)))


def t_tail(t: float, degrees: float = math.inf) -> float:
    """P(T > t) for Student's T. With infinite degrees of freedom it is the normal tail."""
    if degrees == math.inf:
        return math.erfc(t / math.sqrt(2)) / 2
    beyond = float(incomplete_beta(degrees / 2, 0.5, degrees / (degrees + t * t))) / 2
    return beyond if t >= 0 else 1 - beyond


@cache
def t_quantile(probability: float, degrees: float = math.inf) -> float:
    """The t with P(T <= t) = `probability`. NaN with no degrees of freedom."""
    t = normal_quantile(probability)
    if not 0 < degrees < math.inf:
        return t if degrees > 0 else math.nan
    peak = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2))
    peak /= math.sqrt(degrees * math.pi)
    # Newton's method cannot overshoot, as the tail is convex beyond the normal quantile.
    step = math.inf
    while abs(step) > 1e-7 * max(abs(t), 1):
        excess = t_tail(abs(t), degrees) - min(probability, 1 - probability)
        step = excess / peak * (1 + t * t / degrees) ** ((degrees + 1) / 2)
        t += step if probability > 0.5 else -step
    return t


def incomplete_beta(a: Any, b: Any, x: float) -> NDArray[np.float64]:
    """The regularised I_x(a, b), for positive a and b of one shape.

    It is the binomial tail: the chance of `a` or more successes in `a + b - 1` trials at rate `x`.
    """
    if not 0 < x < 1:
        return np.full(np.shape(a), float(x >= 1))
    log_beta = _log_gamma(a) + _log_gamma(b) - _log_gamma(a + b)
    front = np.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)
    # The continued fraction converges fast only below the mean; symmetry gives the rest.
    above = x > (a + 1) / (a + b + 2)
    a, b, at = np.where(above, (b, a, np.full_like(front, 1 - x)), (a, b, np.full_like(front, x)))
    tail = front / a * _continued_fraction(a, b, at)
    return np.where(above, 1 - tail, tail)


def _continued_fraction(a: Any, b: Any, x: Any) -> Any:
    """Evaluate the incomplete beta function's continued fraction (DLMF 8.17.22, Lentz's method)."""
    m, c, moving = 0, 1.0, np.True_
    value = d = 1 / (1 - (a + b) * x / (a + 1))
    while moving.any():
        m += 1
        even, odd = m * (b - m) / (a + 2 * m - 1), -(a + m) * (a + b + m) / (a + 2 * m + 1)
        for term in (even * x / (a + 2 * m), odd * x / (a + 2 * m)):
            c, d = 1 + term / c, 1 / (1 + term * d)
            value = value * (c * d)
        moving = moving & (abs(c * d - 1) > 1e-14)
    return value
