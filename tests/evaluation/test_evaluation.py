"""The shape of an evaluation, its stored form, the positive class, and bad input."""

import datetime
import json
import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ginigrove import metrics
from ginigrove.evaluation.results import Performance
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError, Notice
from tests.evaluation.arrays import compare_arrays, evaluate_arrays

pytestmark = pytest.mark.filterwarnings("error")
TRUTH, SCORES = ["ok", "fraud", "ok", "fraud", "ok"], [0.1, 0.9, 0.5, 0.4, 0.2]
GOALS = "f1 f0 mcc balanced-accuracy recall:0.9 precision:0.8 npv:0.99 specificity:1 top:5%"


def stored(evaluation):
    return json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))


def test_the_json_shape():
    data = stored(evaluate_arrays(TRUTH, scores=SCORES, positive="fraud", target="y", source="oob"))
    expected = {
        "rows": 5,
        "target": "y",
        "positive": "fraud",
        "classes": {"fraud": 2, "ok": 3},
        "goal": "f1",
        "source": "oob",
        "labels": ["fraud", "ok"],
        "matrix": [[2, 0], [1, 2]],
        "threshold": 0.3,
        "confusion": {"tp": 2, "fp": 1, "fn": 0, "tn": 2},
        "corrected": True,
        "warnings": [],
    }
    assert {key: data[key] for key in expected} == expected
    assert data["metrics"]["f1"]["value"] < data["metrics"]["f1"]["face_value"] == 0.8


@pytest.mark.parametrize("goal", [*GOALS.split(), "cost:fp=0,fn=2"])
def test_tiny_and_degenerate_inputs_stay_sound(goal):
    random = np.random.default_rng(0)
    for rows in (1, 2, 2, 3, 3, 4, 5, 8, 8, 30):
        truth, scores = random.integers(2, size=rows), random.integers(3, size=rows) / 2
        groups = np.arange(rows) // 2 if rows in (4, 8) else None
        prevalence = 0.01 if rows > 4 and 0 < truth.mean() < 1 else None
        options = {"goal": goal, "groups": groups, "prevalence": prevalence}
        result = evaluate_arrays(truth, scores=scores, **options)
        assert Performance.from_dict(stored(result)) == result
        assert result.confusion == metrics.ConfusionMatrix.from_labels(
            truth, scores >= result.threshold
        )
        for figure in result.metrics.values():
            assert figure.reason or figure.low <= figure.value <= figure.high
        if result.stability:
            assert result.stability.low <= result.threshold <= result.stability.high
        json.dumps(compare_arrays(truth, {"a": scores, "b": -scores}, **options).to_dict())


def test_numpy_values_undefined_figures_and_undecodable_text_survive_storage():
    result = replace(
        evaluate_arrays([0, 1, 2, 2], scores=np.eye(3)[[0, 2, 2, 2]], goal="cost:1/*=5"),
        prevalence=np.float32(0.5),
        target="caf\udce9",
        warnings=(Notice("identifier", "Ignored.", column="id", count=3),),
    )
    loaded = Performance.from_dict(stored(result) | {"added_later": 1})
    assert loaded == result
    assert loaded.warnings == result.warnings
    assert (loaded.positive, loaded.threshold, loaded.confusion) == (None, None, None)
    assert loaded.metrics["cost"].value == 5 / 4
    assert math.isnan(loaded.per_class[1].precision.value)


@pytest.mark.parametrize(
    "damage",
    [
        {"rows": "5"},
        {"rows": 6},
        {"threshold": math.inf},
        {"threshold": True},
        {"source": "guess"},
        {"positive": "cat"},
        {"matrix": [[2, 0, 1, 2]]},
        {"matrix": [[2, 1], [0, 2]]},
        {"confusion": {"tp": 2}},
        {"confusion": None},
        {"labels": [[], {}]},
        {"metrics": {}},
        {"metrics": {"f1": 0.8}},
        {"warnings": ["text"]},
        {"prevalence": math.nan},
    ],
)
def test_malformed_storage_is_refused(damage):
    data = stored(evaluate_arrays(TRUTH, scores=SCORES, positive="fraud"))
    with pytest.raises(InputError, match="malformed"):
        Performance.from_dict(data | damage)


def test_the_seed_alone_decides_the_intervals():
    random = np.random.default_rng(0)
    truth, scores = random.integers(2, size=500), random.random(500)
    first = evaluate_arrays(truth, scores=scores, seed=1)
    assert first == evaluate_arrays(truth[::-1], scores=scores[::-1], seed=1)
    assert first != evaluate_arrays(truth, scores=scores, seed=2)


def test_a_fixed_threshold_is_not_corrected():
    result = evaluate_arrays(TRUTH, scores=SCORES, positive="fraud", threshold=0.5, goal="f2")
    assert (result.threshold, result.corrected, result.stability) == (0.5, False, None)
    assert result.metrics["f2"].value == result.metrics["f2"].face_value == 0.5


def test_a_prevalence_acts_like_more_negative_rows():
    random = np.random.default_rng(0)
    truth = np.arange(400) < 200
    scores = random.normal(size=400) + 2 * truth
    rows = np.repeat(np.arange(400), np.where(truth, 1, 19))
    restated = evaluate_arrays(truth, scores=scores, prevalence=0.05)
    repeated = evaluate_arrays(truth[rows], scores=scores[rows])
    assert (
        restated.threshold == repeated.threshold > evaluate_arrays(truth, scores=scores).threshold
    )
    for name, figure in repeated.metrics.items():
        assert restated.metrics[name].face_value == pytest.approx(figure.face_value)


def test_one_class_against_the_rest():
    scores = np.array([[0.1, 0.1, 0.8], [0.2, 0.7, 0.1], [0.9, 0.1, 0.0]])
    result = evaluate_arrays(list("abc"), scores=scores, classes=list("cba"), positive="a")
    assert (result.labels, result.matrix) == (("not a", "a"), ((2, 0), (0, 1)))
    assert result.classes == {"a": 1, "b": 1, "c": 1}


def test_classes_that_only_the_model_or_only_the_rows_have():
    result = evaluate_arrays(list("abd"), scores=np.eye(3), classes=list("abc"))
    assert result.labels == tuple("abcd")
    assert result.matrix[3] == (0, 0, 1, 0)
    absent = evaluate_arrays(["ok"], scores=[1], classes=["ok", "bad"], positive="bad", threshold=1)
    assert (absent.labels, absent.matrix) == (("bad", "ok"), ((0, 0), (1, 0)))


def test_models_of_three_classes_are_compared():
    truth = np.arange(300) % 3
    noise = np.random.default_rng(0).normal(size=(300, 3))
    comparison = compare_arrays(truth, {"noise": noise, "good": noise + 2 * np.eye(3)[truth]})
    assert {difference.better for difference in comparison.differences} == {"good"}


def test_labels_of_any_type():
    days = [datetime.date(2020, 1, day) for day in (1, 1, 2)]
    assert stored(evaluate_arrays(days, predicted=days))["positive"] == "2020-01-02"
    categories = pd.Series(TRUTH, dtype="category")
    assert metrics.f1_score(categories, np.array(TRUTH), pos_label="fraud") == 1


@pytest.mark.parametrize(
    ("labels", "counts", "named", "expected"),
    [
        ([0, 1], [1, 9], None, 1),
        ([-1, 1], [1, 9], None, 1),
        ([False, True], [1, 9], None, True),
        (["No", "Yes"], [1, 9], None, "Yes"),
        (["No"], [9], None, "Yes"),
        ([0.0], [9], None, 1.0),
        ([False], [9], "true", True),
        (["a", "b"], [1, 9], None, "a"),
        (["a", "b"], [5, 5], None, "b"),
        ([1, 2], [9, 1], None, 2),
        ([0, 1, 2], [5, 1, 5], None, None),
        ([0, 1, 2], [5, 1, 5], "2", 2),
        (["Yes", "yes"], [1, 1], "Yes", "Yes"),
        (["007", "7"], [1, 1], 7, "7"),
    ],
)
def test_the_positive_class(labels, counts, named, expected):
    found = choose_positive(labels, counts, named)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positive": None}, "Name the positive class.*'fraud', 'ok'"),
        ({"positive": "cat"}, "'cat' does not occur. Choose from 'fraud', 'ok'"),
        ({"scores": SCORES[:4]}, "5 true labels, but 4 in scores"),
        ({"scores": [*SCORES[:4], math.nan]}, r"missing \(NaN\) or infinite values: 1 of 5"),
        ({"scores": TRUTH}, "must hold numbers"),
        ({"scores": np.ones((5, 3))}, "3 columns for the classes"),
        ({"scores": None}, "either scores or predicted"),
        ({"scores": None, "predicted": [0, 1, 0, 1, 0]}, "mix int and str"),
        ({"scores": None, "predicted": TRUTH, "threshold": 0.5}, "no threshold"),
        ({"y_true": [0, 1, 0, 1, 0], "scores": None, "predicted": SCORES}, "look like scores"),
        ({"y_true": [*TRUTH[:4], None]}, "missing values in y_true"),
        ({"y_true": [*TRUTH[:4], math.nan]}, "missing values in y_true"),
        ({"y_true": pd.array([*TRUTH[:4], None], dtype="string")}, "missing values in y_true"),
        ({"y_true": [0, 1, 0, 1, math.nan]}, "missing values in y_true"),
        ({"y_true": []}, "no rows"),
        ({"y_true": list("abcab"), "positive": None}, "Name it with --positive"),
        ({"goal": "cost:ok/fraud=2"}, "cost:fp=1,fn=20"),
        ({"threshold": math.nan}, "one finite number"),
        ({"groups": [1] * 5}, "at least two groups"),
        ({"confidence": 95}, "such as 0.95"),
        ({"prevalence": 0}, "between 0 and 1"),
        ({"seed": -1}, "whole number"),
        ({"source": "train"}, "'oob', 'cv', 'test'"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        evaluate_arrays(**{"y_true": TRUTH, "scores": SCORES, "positive": "fraud"} | changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.f1_score(TRUTH, TRUTH), "pos_label=1 does not occur"),
        (lambda: metrics.f1_score([0, 1, 2], [0, 1, 2]), "'macro', 'micro'"),
        (lambda: metrics.f1_score([0, 1], [0, 1], sample_weight=[0, 0]), "above zero"),
        (lambda: metrics.fbeta_score([0, 1], [0, 1], beta=-1), "0 or more"),
        (lambda: metrics.roc_curve(TRUTH, SCORES), "Choose from 'fraud', 'ok'"),
        (lambda: metrics.roc_auc_score([0, 1, 2], np.eye(3)), "'ovr' or 'ovo'"),
        (lambda: metrics.log_loss([0, 1], [0.2, 1.2]), "between 0 and 1"),
        (lambda: metrics.gini_impurity([-1, 2]), "0 or more"),
        (lambda: metrics.ConfusionMatrix(tp=-1, fp=0, fn=0, tn=0), "tp is -1"),
    ],
)
def test_bad_arguments_name_the_valid_ones(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predicted": ["ok"] * 5}, "predicted as 'fraud', so recall there is 0.$"),
        ({"scores": SCORES, "threshold": 0}, "predicted as 'ok'"),
        ({"predicted": ["no", "yes", "no", "yes", "no"]}, "'fraud'.*truly 'no', 'yes'"),
        ({"predicted": [x.upper() for x in TRUTH], "positive": None}, "'fraud', 'ok'.*'FRAUD'"),
        ({"y_true": list("abcab"), "scores": np.eye(3)[[0, 1, 1, 0, 1]], "positive": None}, "'c'"),
    ],
)
def test_a_class_that_is_never_predicted_is_named(options, message):
    (notice,) = evaluate_arrays(**{"y_true": TRUTH, "positive": "fraud"} | options).warnings
    assert notice.code == "never_predicted" and re.search(message, notice.message)
