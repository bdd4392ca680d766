"""Sampling weights, against scikit-learn, repeated rows and sums over groups."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.sample import Sample, SampleByLevel
from ginigrove.metrics.confusion import cell_of_rows
from ginigrove.runtime.errors import InputError
from tests.evaluation.arrays import compare_arrays, evaluate_arrays
from tests.evaluation.choosing import choose_threshold
from tests.evaluation.rows import numbers, three_classes, two_classes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
WEIGHTS = np.random.default_rng(1).lognormal(size=400) * (np.arange(400) % 7 > 0)
WHOLE = np.random.default_rng(2).choice([0, 3, 4, 5], 400)
LEVELS = np.arange(400) % 3


@pytest.mark.parametrize("make", [two_classes, three_classes])
def test_figures_equal_scikit_learns(make):
    truth, scores = make()
    binary = scores.ndim == 1
    weights = np.where(scores == scores.min(), 0, WEIGHTS) if binary else WEIGHTS
    result = evaluate_arrays(
        truth, scores=scores, weights=weights, threshold=0.3 if binary else None
    )
    predicted = scores >= 0.3 if binary else scores.argmax(axis=1)
    labels, given = (truth, predicted), {"sample_weight": weights}
    averaged = given | {"average": "binary" if binary else "macro"}
    members = truth if binary else np.eye(3)[truth]
    expected = {
        "f1": metrics.f1_score(*labels, **averaged),
        "precision": metrics.precision_score(*labels, **averaged),
        "recall": metrics.recall_score(*labels, **averaged),
        "accuracy": metrics.accuracy_score(*labels, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(*labels, **given),
        "mcc": metrics.matthews_corrcoef(*labels, **given),
        "kappa": metrics.cohen_kappa_score(*labels, **given),
        "roc_auc": metrics.roc_auc_score(members, scores, **given),
        "average_precision": metrics.average_precision_score(members, scores, **given),
        "brier": np.average(((members - scores) ** 2).reshape(400, -1).sum(1), weights=weights),
    }
    assert {name: result.metrics[name].value for name in expected} == pytest.approx(expected, 1e-11)
    assert np.array_equal(result.matrix, metrics.confusion_matrix(*labels))
    assert np.allclose(result.weighted.matrix, metrics.confusion_matrix(*labels, **given))
    assert Performance.from_dict(result.to_dict()) == result


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0.3, "goal": "cost:fp=1,fn=3", "review": "f4"},
        {"goal": "f1"},
        {"goal": "top:10%", "prevalence": 0.05},
        {"goal": "precision:0.6", "confidence": None},
        {"goal": "cost:fp=2,fn=amount"},
        {"goal": "balanced-accuracy", "classes": [0, 1, 2]},
    ],
)
def test_whole_weights_give_the_figures_of_repeated_rows(options):
    truth, scores = (three_classes if "classes" in options else two_classes)()

    def evaluated(rows, weights=None):
        columns = {
            "cost_columns": {"amount": 9 * WEIGHTS[rows]},
            "by": {"a": ("xyz", LEVELS[rows])},
        }
        return evaluate_arrays(
            truth[rows], scores=scores[rows], weights=weights, **columns, **options
        )

    weighted, repeated = evaluated(slice(None), WHOLE), evaluated(np.repeat(np.arange(400), WHOLE))
    assert (weighted.threshold, weighted.weighted.matrix) == (repeated.threshold, repeated.matrix)
    point = "/face_value" if weighted.corrected else "/value"
    first, second = (
        {key: x for key, x in numbers(each.to_dict()).items() if key.endswith(point)}
        for each in (weighted, repeated)
    )
    first, second = ({k: x for k, x in each.items() if "gaps" not in k} for each in (first, second))
    assert len(first) > 20 and first == pytest.approx(second, abs=1e-9)


@pytest.mark.parametrize("weights", [WEIGHTS, WHOLE])
@pytest.mark.parametrize("goal", ["f1", "precision:0.5", "cost:0/1=3"])
def test_the_unit_of_the_weights_changes_nothing(goal, weights):
    truth, scores = (three_classes if "/" in goal else two_classes)()
    options = {"goal": goal, "abstain": "accuracy:0.85", "groups": np.arange(400) // 2}
    options["by"] = {"a": ("xyz", LEVELS)}
    small, large = (
        evaluate_arrays(truth, scores=scores, weights=weights * unit, **options).to_dict()
        for unit in (0.01, 100)
    )
    assert large.pop("weighted")["total"] == pytest.approx(1e4 * small.pop("weighted")["total"])
    assert numbers(small) == pytest.approx(numbers(large), abs=1e-9)


def test_equal_weights_are_no_weights():
    truth, scores = two_classes()
    weighted = evaluate_arrays(truth, scores=scores, weights=np.full(400, 0.3))
    assert weighted.metrics == evaluate_arrays(truth, scores=scores).metrics


def test_sampled_negatives_give_the_samples_interval_at_the_populations_odds():
    truth, scores = two_classes()
    weights = np.where(truth, 1, 20)
    result = evaluate_arrays(truth, predicted=scores >= 0.6, weights=weights)
    c, precision = result.confusion, result.metrics["precision"]
    ends = np.array(binomtest(c.tp, c.tp + c.fp).proportion_ci(method="wilson"))
    assert (precision.low, precision.high) == pytest.approx(ends / (ends + 20 * (1 - ends)))
    prevalence = np.average(truth, weights=weights)
    for goal in ("precision:0.08", "npv:0.99", "recall:0.8"):
        restated = choose_threshold(truth, scores, goal, prevalence=prevalence)
        assert choose_threshold(truth, scores, goal, weights).threshold == restated.threshold


def test_variances_by_level_equal_sums_over_groups():
    truth, scores = two_classes()
    groups = np.random.default_rng(3).integers(150, size=400)
    flagged, weights = groups % 2 == 0, WEIGHTS + 0.1
    levels = SampleByLevel(Sample(Groups(groups), weights), LEVELS, 3)
    means, variances = levels.means(scores)
    effects = levels.rates(cell_of_rows(truth, flagged)).by_level("flagged").design_effect
    for level in range(3):
        rows = level == LEVELS
        count = len(set(groups[rows]))

        def squares(values, rows=rows, count=count):
            terms = weights[rows] * (values[rows] - np.average(values[rows], weights=weights[rows]))
            return (np.bincount(groups[rows], terms) ** 2).sum() * count / (
                count - 1
            ), terms @ terms

        assert means[level] == pytest.approx(np.average(scores[rows], weights=weights[rows]))
        assert variances[level] == pytest.approx(squares(scores)[0] / weights[rows].sum() ** 2)
        assert effects[level] == pytest.approx(np.divide(*squares(flagged)))


def test_a_comparison_is_weighted():
    truth, scores = two_classes()
    rival = np.where(WEIGHTS > 2, 1 - scores, scores)
    result = compare_arrays(truth, {"a": scores, "b": rival}, weights=WEIGHTS, threshold=0.4)
    (auc,) = (each for each in result.differences if each.metric == "roc_auc")
    first, second = (
        metrics.roc_auc_score(truth, s, sample_weight=WEIGHTS) for s in (scores, rival)
    )
    assert auc.value == pytest.approx(first - second) and auc.better == "a"


@pytest.mark.parametrize("positive", [1, None])
def test_calibration_is_weighted_and_free_of_the_unit(positive):
    truth, raw = three_classes()
    weights = WEIGHTS * np.where(truth == 0, 10, 1)
    small, large = (Calibrator.fit(truth, raw, positive, weights * unit) for unit in (1, 100))
    probability = small.calibrated(small.deciding(raw))
    members = np.eye(3)[truth] if positive is None else truth == 1
    assert np.average(probability - members, 0, weights) == pytest.approx(0, abs=1e-5)
    assert large.calibrated(large.deciding(raw)) == pytest.approx(probability, abs=1e-9)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], "-2 in row 2"),
        ([1, 1, np.nan], "no value in row 3"),
        ([np.inf, 1, 1], "inf in row 1"),
        ([0, 0, 0], "Every weight is 0"),
        ([1, 1], "lengths differ"),
        (["a", "b", "c"], "must hold numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        evaluate_arrays([0, 1, 1], scores=[0.1, 0.5, 0.7], weights=weights)
