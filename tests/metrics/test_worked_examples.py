"""Small cases whose right values can be checked by hand."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from ginigrove import metrics
from ginigrove.evaluation.intervals import Z
from ginigrove.metrics import ConfusionMatrix, gini_decrease, gini_impurity
from tests.evaluation.arrays import evaluate_arrays


def test_accuracy():
    assert ConfusionMatrix(tp=45, tn=40, fp=7, fn=8).accuracy == 0.85


def test_desert_rain():
    rain = ConfusionMatrix(tp=5, fp=2, fn=3, tn=90)
    assert (rain.accuracy, rain.recall, rain.precision, rain.f1) == (0.95, 5 / 8, 5 / 7, 2 / 3)
    assert (rain.specificity, rain.npv) == (90 / 92, 90 / 93)
    assert rain.cost(fp=1, fn=20) == 62
    assert rain.undefined == {}


def test_fbeta_falls_from_precision_toward_recall():
    matrix = ConfusionMatrix(tp=63 * 71, fp=63 * 29, fn=37 * 71, tn=0)
    values = matrix.fbeta(np.linspace(0, 10, 101))
    assert values[0] == approx(0.71)
    assert (np.diff(values) < 0).all()
    assert 0.63 < values[-1] < 0.631
    assert matrix.fbeta(math.inf) == approx(0.63)


def test_f1_is_the_harmonic_mean():
    matrix = ConfusionMatrix(tp=1, fp=9, fn=4, tn=0)
    assert (100 * matrix.precision, 100 * matrix.recall) == (10, 20)
    assert 100 * matrix.f1 == approx(13.33, abs=0.005)


def test_flagging_everything():
    matrix = ConfusionMatrix.from_labels([1] + [0] * 99, [1] * 100)
    assert (matrix.recall, matrix.precision, matrix.f1) == (1, 0.01, 2 / 101)
    assert matrix.undefined == {"npv": "every row is flagged", "mcc": "every row is flagged"}


def test_gini_of_ten_rows():
    half = [0, 0.18, 0.32, 0.42, 0.48]
    assert gini_impurity([[k, 10 - k] for k in range(11)]) == approx([*half, 0.5, *half[::-1]])
    assert math.isnan(gini_impurity([0, 0]))


def test_gini_decrease():
    assert (gini_impurity([5, 5]), gini_impurity([2, 0]), gini_impurity([3, 5])) == (
        0.5,
        0,
        0.46875,
    )
    assert gini_decrease([2, 0], [3, 5]) == 0.125
    assert gini_decrease([1, 1], [1, 1]) == gini_decrease([0, 0], [3, 5]) == 0


def test_a_split_helps_although_one_child_is_less_pure():
    assert gini_impurity([1, 1]) > gini_impurity([9, 1])
    assert gini_decrease([8, 0], [1, 1]) == approx(0.08)


def test_average_precision_of_tied_scores_is_the_base_rate():
    assert metrics.average_precision_score([1] + [0] * 9, [0.3] * 10) == approx(0.1)


def test_nothing_flagged():
    figures = evaluate_arrays([1, 0, 0, 0], predicted=[0, 0, 0, 0]).to_dict()["metrics"]
    assert figures["f1"]["value"] == 0
    assert figures["precision"]["value"] is None
    assert figures["precision"]["reason"] == "no row is flagged"


def test_no_positive_rows():
    evaluation = evaluate_arrays([0, 0, 0], scores=[0.1, 0.2, 0.9], threshold=0.5)
    assert (evaluation.labels, evaluation.matrix) == ((0, 1), ((2, 1), (0, 0)))
    assert math.isnan(evaluation.metrics["roc_auc"].value)
    assert evaluation.metrics["roc_auc"].reason == "no row is positive"
    with pytest.warns(UserWarning, match="a class has no rows"):
        assert math.isnan(metrics.roc_auc_score([0, 0, 0], [0.1, 0.2, 0.9]))


def test_a_class_that_is_only_predicted():
    evaluation = evaluate_arrays([0, 0, 1, 1], predicted=[0, 2, 1, 1])
    assert evaluation.metrics["balanced_accuracy"].value == 0.75
    assert evaluation.metrics["recall"].value == 0.5
    assert evaluation.averaged["balanced_accuracy"] == (0, 1)
    assert evaluation.averaged["recall"] == (0, 1, 2)


def test_five_of_five_found_is_not_certainty():
    labels = [1] * 5 + [0] * 20
    figures = evaluate_arrays(labels, scores=labels, threshold=0.5).metrics
    assert (figures["recall"].low, figures["recall"].high) == (approx(0.5655, abs=5e-5), 1)
    for name in ("f1", "mcc", "roc_auc", "average_precision"):
        assert figures[name].low < 0.8 < figures[name].value == figures[name].high == 1


def test_the_rare_class_is_positive():
    evaluation = evaluate_arrays(["fraud", "ok", "ok", "ok"], predicted=["ok"] * 4)
    assert (evaluation.positive, evaluation.metrics["recall"].value) == ("fraud", 0)
    assert evaluation.matrix == ((0, 1), (0, 3))


def test_delong_on_graded_scores():
    grades = np.repeat([1, 2, 3, 4, 5] * 2, [37, 20, 3, 8, 4, 2, 12, 1, 8, 18])
    auc = evaluate_arrays([0] * 72 + [1] * 41, scores=grades).metrics["roc_auc"]
    assert auc.value == approx(0.823678861788618, abs=1e-14)
    assert ((auc.high - auc.value) / Z) ** 2 == approx(0.00146991470882363, abs=1e-14)


def test_chunks_merge():
    truth, predicted = np.random.default_rng(0).integers(2, size=(2, 90))
    chunks = (ConfusionMatrix.from_labels(truth[i::30], predicted[i::30]) for i in range(30))
    assert sum(chunks) == ConfusionMatrix.from_labels(truth, predicted)


def test_another_prevalence_follows_bayes_rule():
    restated = ConfusionMatrix(tp=90, fn=10, fp=5, tn=95).at_prevalence(0.01)
    assert restated.precision == approx(0.009 / (0.009 + 0.99 * 0.05))
    assert restated.recall == approx(0.9)


@pytest.mark.parametrize("scale", [1e80, 1e160, 1e300, 1e-80, 1e-170, 1e-300])
def test_only_the_proportions_of_weights_matter(scale):
    random = np.random.default_rng(0)
    (truth, predicted), (scores, weights) = random.integers(2, size=(2, 50)), random.random((2, 50))

    def figures(weights):
        matrix = ConfusionMatrix.from_labels(truth, predicted, sample_weight=weights)
        of_labels = (metrics.matthews_corrcoef, metrics.cohen_kappa_score, metrics.f1_score)
        of_scores = (metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss)
        return [
            *(metric(truth, predicted, sample_weight=weights) for metric in of_labels),
            *(metric(truth, scores, sample_weight=weights) for metric in of_scores),
            *(matrix.mcc, matrix.kappa, matrix.at_prevalence(0.1).mcc),
            *(gini_impurity(weights), gini_decrease(weights[:3], weights[3:6])),
        ]

    assert figures(scale * weights) == approx(figures(weights), rel=1e-12)


def test_labelled_counts_are_matched_by_class():
    left, right, pure = (pd.Series(list(x)).value_counts() for x in ("nnnnyyy", "nyyyyyy", "zz"))
    assert gini_decrease(left, right) == approx(gini_decrease([4, 3], [1, 6]))
    assert gini_decrease(left, pure) == approx(gini_decrease([4, 3, 0], [0, 0, 2]))
    for frame in (pd.DataFrame, pl.DataFrame):
        found = gini_decrease(frame({"n": [4, 2], "y": [3, 0]}), frame({"y": [6, 5], "n": [1, 3]}))
        assert found == approx(gini_decrease([[4, 3], [2, 0]], [[1, 6], [3, 5]]))


def test_predictions_in_other_words_are_warned_of():
    with pytest.warns(UserWarning, match="share no value"):
        ConfusionMatrix.from_labels(["Poor", "Good"], ["positive", "negative"], positive="Poor")
    with pytest.warns(UserWarning, match="share no value"):
        assert metrics.accuracy_score(["Yes", "No"], ["yes", "no"]) == 0
