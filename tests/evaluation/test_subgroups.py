"""Each level's figures, and which gaps are named."""

import math

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from tests.evaluation.arrays import evaluate_arrays
from tests.evaluation.rows import three_classes, two_classes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_level_has_the_figures_of_its_rows_alone():
    truth, scores = two_classes()
    codes = np.arange(400) % 3 - 1
    by = {"region": (["north", "south", "empty"], codes)}
    *levels, empty = evaluate_arrays(truth, scores=scores, threshold=0.3, by=by).by["region"].levels
    for code, level in enumerate(levels):
        rows = codes == code
        alone = evaluate_arrays(truth[rows], scores=scores[rows], threshold=0.3).metrics
        assert (level.rows, level.positives) == (rows.sum(), truth[rows].sum())
        for name in ("flagged", "precision", "recall", "specificity"):
            assert vars(level.metrics[name]) == pytest.approx(vars(alone[name]))
        assert level.metrics["calibration"].value == pytest.approx((truth - scores)[rows].mean())
    assert empty.rows == 0 and all(math.isnan(each.value) for each in empty.metrics.values())


def test_one_odd_level_is_named_and_the_others_are_not():
    truth, scores = two_classes(6000)
    codes = np.arange(6000) % 4
    by = {"odd": ("abcd", codes), "even": ("ab", np.arange(6000) // 3000)}
    scores = np.where(codes == 2, scores / 3, scores)
    found = evaluate_arrays(truth, scores=scores, threshold=0.25, by=by).by
    assert {gap.level for gap in found["odd"].gaps} == {"c"} and not found["even"].gaps
    gaps = {gap.metric: gap for gap in found["odd"].gaps}
    assert gaps["recall"].rest == pytest.approx((scores >= 0.25)[truth & (codes != 2)].mean())
    assert gaps["calibration"].value > 0.1


def test_a_gap_has_the_p_value_of_the_g_test_times_the_number_of_tests():
    right = np.r_[np.arange(100) < 60, np.arange(300) < 240]
    truth = np.arange(400) % 3
    by = {"a": ("xy", (np.arange(400) >= 100) * 1), "b": ("xyz", truth)}
    result = evaluate_arrays(truth, predicted=np.where(right, truth, (truth + 1) % 3), by=by)
    (gap,) = result.by["a"].gaps
    expected = chi2_contingency([[60, 40], [240, 60]], lambda_="log-likelihood").pvalue
    assert (gap.level, gap.metric, gap.value, gap.rest) == ("x", "accuracy", 0.6, 0.8)
    assert gap.p_value == pytest.approx(4 * expected, rel=0.02)


def test_copies_of_rows_make_a_gap_only_if_their_groups_are_not_given():
    truth, scores = three_classes(200)
    rows = np.repeat(np.arange(200), 50)
    options = {"scores": scores[rows], "by": {"a": ("wxyz", rows % 4)}}
    assert evaluate_arrays(truth[rows], **options).by["a"].gaps
    assert not evaluate_arrays(truth[rows], groups=rows, **options).by["a"].gaps


@pytest.mark.parametrize("groups", [None, [0, 0, 1, 1, 2, 3]])
def test_levels_of_one_row_or_no_weight_have_wide_intervals_and_no_gap(groups):
    result = evaluate_arrays(
        [0, 1, 1, 0, 1, 0],
        scores=[0, 1, 0.5, 0.5, 0.2, 0.9],
        weights=[1, 2, 1, 3, 0, 1],
        groups=groups,
        by={"a": ("vwxyz", np.array([0, 1, 2, 2, 3, 4]))},
    )
    for level in result.by["a"].levels:
        for name, each in level.metrics.items():
            assert math.isnan(each.value) or each.low <= each.value <= each.high
            assert math.isnan(each.value) or each.high - each.low > 0.5, (level.level, name)
    assert not result.by["a"].gaps
