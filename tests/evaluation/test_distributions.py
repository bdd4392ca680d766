"""The distribution functions give SciPy's answers."""

import math

import numpy as np
import pytest
from scipy import special, stats

from ginigrove.runtime.distributions import expit, incomplete_beta, t_quantile, t_tail

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("degrees", [1, 2, 3, 4.5, 9, 99, 5_000, 3_000_000, math.inf])
def test_students_t(degrees):
    # The logarithm of the gamma function loses digits as it grows.
    tolerance = 1e-7 if 5_000 < degrees < math.inf else 1e-10
    for t in (-30, -2, 0, 0.3, 1, 1.7, 1.96, 4, 12):
        assert t_tail(t, degrees) == pytest.approx(stats.t.sf(t, degrees), rel=tolerance, abs=0)
    for share in (1e-6, 0.025, 0.5, 0.6, 0.95, 0.975, 0.9995):
        expected = stats.t.ppf(share, degrees)
        assert t_quantile(share, degrees) == pytest.approx(expected, rel=tolerance, abs=1e-15)


def test_one_observation_has_no_quantile():
    assert math.isnan(t_quantile(0.975, 0))


@pytest.mark.parametrize("rate", [0, 1e-6, 0.01, 0.5, 0.8, 0.999, 1])
@pytest.mark.parametrize(
    ("trials", "tolerance"), [(1, 1e-12), (40, 1e-12), (1e4, 1e-9), (1e7, 1e-6)]
)
def test_the_binomial_tail_of_whole_and_fractional_counts(rate, trials, tolerance):
    spread = math.sqrt(trials * rate * (1 - rate)) + 1
    drawn = trials * rate + spread * np.random.default_rng(0).uniform(-6, 6, 200)
    successes = np.clip(np.append(drawn, drawn.round()), 0.01, trials)
    arguments = successes, trials - successes + 1, rate
    np.testing.assert_allclose(incomplete_beta(*arguments), special.betainc(*arguments), tolerance)
    assert incomplete_beta(np.empty(0), np.empty(0), rate).shape == (0,)


def test_expit():
    log_odds = np.append(np.linspace(-700, 700, 10_001), [-np.inf, -1e4, 1e4, np.inf])
    np.testing.assert_allclose(expit(log_odds), special.expit(log_odds), rtol=1e-15)
