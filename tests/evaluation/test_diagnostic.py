"""The diagnostic table, deciles and McNemar's test, against SciPy and scikit-learn."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from ginigrove.metrics.formulas import Counts, net_benefit
from tests.evaluation.arrays import compare_arrays, evaluate_arrays
from tests.evaluation.rows import two_classes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CELLS = {"y_true": [1, 0, 1, 0], "predicted": [1, 1, 0, 0]}


def ends(estimate):
    return pytest.approx((estimate.value, estimate.low, estimate.high), rel=1e-6)


def test_ratios_from_four_counts():
    found = evaluate_arrays(**CELLS, repeats=np.array([26, 14, 15, 58])).metrics
    odds = stats.contingency.odds_ratio([[26, 15], [14, 58]], kind="sample")
    for name, cases in (("positive", (26, 41, 14, 72)), ("negative", (15, 41, 58, 72))):
        risk = stats.contingency.relative_risk(*cases)
        expected = (risk.relative_risk, *risk.confidence_interval())
        assert ends(found[f"{name}_likelihood_ratio"]) == expected
    assert ends(found["diagnostic_odds_ratio"]) == (odds.statistic, *odds.confidence_interval())
    assert found["youden"].value == pytest.approx(26 / 41 + 58 / 72 - 1)


def test_an_empty_cell_leaves_a_ratio_undefined_or_at_zero_with_an_interval():
    found = evaluate_arrays(**CELLS, repeats=np.array([20, 5, 0, 30])).metrics
    assert found["negative_likelihood_ratio"].low == 0 < found["negative_likelihood_ratio"].high < 1
    assert (
        math.isnan(found["diagnostic_odds_ratio"].value) and found["diagnostic_odds_ratio"].reason
    )


def test_an_infinite_ratio_keeps_its_lower_limit():
    found = evaluate_arrays(**CELLS, repeats=np.array([10, 0, 2, 20])).metrics
    odds, error = 10.5 * 20.5 / (0.5 * 2.5), math.sqrt(1 / 10.5 + 1 / 0.5 + 1 / 2.5 + 1 / 20.5)
    assert found["diagnostic_odds_ratio"].low == pytest.approx(odds / math.exp(1.959964 * error))
    ratio = found["positive_likelihood_ratio"]
    assert math.isnan(ratio.value) and ratio.low > 1 and f"{ratio.low:.3g}" in ratio.reason


def test_figures_answer_to_their_clinical_names():
    made = evaluate_arrays(**CELLS, repeats=np.array([26, 14, 15, 58]))
    for result in (made, type(made).from_dict(made.to_dict())):
        assert result.metrics["sensitivity"].value == result.confusion.sensitivity == 26 / 41
        assert result.metrics["ppv"].value == result.confusion.ppv == 26 / 40
        assert "ppv" not in result.to_dict()["metrics"]
    with pytest.raises(KeyError):
        made.metrics["auroc"]


@pytest.mark.parametrize("rows", [400, 60_000])
def test_figures_of_probabilities(rows):
    truth, scores = two_classes(rows)
    scores = scores ** np.random.default_rng(0).uniform(1, 2, rows)
    found = evaluate_arrays(truth, scores=scores, threshold=0.3).metrics
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    fit.fit(logit(scores)[:, None], truth)
    assert found["calibration_slope"].value == pytest.approx(fit.coef_[0, 0], abs=1e-5)
    shifted = 1 / (1 + np.exp(-logit(scores) - found["calibration_intercept"].value))
    assert shifted.mean() == pytest.approx(truth.mean(), abs=1e-6)
    assert found["brier"].value == pytest.approx(metrics.brier_score_loss(truth, scores))
    assert found["ks"].value == pytest.approx(
        stats.ks_2samp(scores[truth], scores[~truth]).statistic
    )


def test_calibration_intervals_are_those_of_statsmodels():
    found = evaluate_arrays(two_classes()[0], scores=two_classes()[1] ** 2).metrics
    # From GLM(family=Binomial()) in statsmodels 0.15.0; the intercept's fit has an offset.
    assert ends(found["calibration_slope"]) == (0.6951612, 0.53612107, 0.85420132)
    assert ends(found["calibration_intercept"]) == (1.35292539, 1.06875627, 1.6370945)


@pytest.mark.parametrize(
    ("scores", "options"),
    [
        ([0.1, 0.2, 0.8, 0.9], {}),
        ([0.5, 0.5, 0.5, 0.5], {}),
        ([0, 1, 0, 1], {}),
        ([0.1, 0.7, 0.3, 0.9], {"source": "oob"}),
        ([0.1, 0.7, 0.3, 0.9], {"calibrated_here": True}),
    ],
)
def test_a_slope_that_the_rows_cannot_show_is_undefined(scores, options):
    slope = evaluate_arrays([0, 0, 1, 1], scores=scores, **options).metrics["calibration_slope"]
    assert math.isnan(slope.value) and slope.reason


def test_deciles_share_tied_rows_in_proportion():
    truth, scores = two_classes()
    tied = np.array([truth[scores == score].mean() for score in np.sort(scores)[::-1]])
    found = tied.reshape(10, 40).sum(axis=1)
    for each in evaluate_arrays(truth, scores=scores).deciles:
        own, above = found[each.decile - 1], found[: each.decile].sum()
        assert each.lowest_score == np.sort(scores)[-40 * each.decile]
        assert each.positive_rate.value == pytest.approx(own / 40)
        assert each.lift.value == pytest.approx(own / 40 / truth.mean())
        assert each.gain.value == pytest.approx(above / truth.sum())
        assert each.cumulative_lift.value == pytest.approx(above / 40 / each.decile / truth.mean())


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (7, 7), (5, 0), (12, 25), (1, 2)])
def test_mcnemar_is_the_sign_test_on_the_rows_that_differ(wins, losses):
    rows = np.arange(100)
    truth = rows % 2 == 0
    predicted = {"a": truth ^ (rows < losses), "b": truth ^ (rows >= 100 - wins)}
    (test,) = compare_arrays(truth, predicted=predicted).mcnemar
    expected = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert (test.only_first_right, test.only_second_right) == (wins, losses)
    assert test.p_value == pytest.approx(expected)


def test_net_benefit_is_zero_for_flagging_all_at_the_prevalence():
    assert net_benefit(Counts(20, 80, 0, 0), 0.2) == pytest.approx(0)
    assert net_benefit(Counts(26, 14, 15, 58), 0.25) == pytest.approx(26 / 113 - 14 / 113 / 3)
