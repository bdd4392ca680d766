"""ONNX Runtime against our own prediction."""

import sys

import numpy as np
import pandas as pd
import pytest

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.evaluation.calibration import Calibration, ClassCalibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.export import onnx_builder
from ginigrove.export.onnx_graph import build_onnx
from ginigrove.learners.blend import Blend
from ginigrove.runtime.errors import InputError

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

STEEP = Calibration(3.0, 8.0, -1.0)


def make_table(n_classes=2, kind=np.float32, seed=0):
    """Columns 1 and 4 are level numbers; most of the second's 150 levels miss some bag."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(600, 5)).round(1)
    X[:, 1], X[:, 3], X[:, 4] = np.arange(600) % 4, X[:, 3] > 0, random.permutation(600) % 150
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + np.sin(X[:, 4]) + random.normal(size=600)
    X[:, :4][random.random((600, 4)) < 0.15] = np.nan
    return X.astype(kind), np.digitize(signal, np.linspace(-1, 1, n_classes + 1)[1:-1])


def cut_at(positive, score):
    return Calibrator(positive, STEEP, None), float(STEEP.apply([score])[0])


def as_onnx(forest, calibrator, threshold, goal, *arguments):
    classes = forest.classes_.tolist()
    blend, rule = (
        Blend.of_forest(forest._forest, len(classes)),
        DecisionRule(goal, threshold, classes),
    )
    return build_onnx(blend, classes, calibrator, rule, *arguments)


def run(model, X):
    onnx.checker.check_model(onnx.load_from_string(model), full_check=True)
    session = onnxruntime.InferenceSession(model)
    return session.run(None, {"features": X})


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(
    ("given", "kind"),
    [(np.float32, np.float32), (np.float64, np.float32), (np.float64, np.float64)],
)
@pytest.mark.parametrize("categories", [None, [1, 4]])
@pytest.mark.parametrize("leaf_rows", [1, 5])
def test_a_cut_with_missing_values_and_categories(given, kind, categories, leaf_rows):
    X, y = make_table(kind=given)  # With one decimal, many cuts fall on the values of new rows.
    forest = RandomForestClassifier(
        20, min_samples_leaf=leaf_rows, categorical_features=categories, random_state=0
    ).fit(X, y)
    new, _ = make_table(kind=given, seed=1)
    new[:8, 4] = [np.nan, -1, -0.5, 150, 2.5, 1e30, 149, 0]
    new[:2, 0], new[2:4, 1] = [3e38, -3e38], [4, -1]
    scores = forest.predict_proba(new)[:, 0]
    cut = cut_at(0, 0.45)
    prediction, probability = run(as_onnx(forest, *cut, None, {}, kind), new.astype(kind))
    np.testing.assert_allclose(probability, STEEP.apply(scores), rtol=0, atol=1e-9)
    np.testing.assert_array_equal(prediction == 0, scores >= 0.45)
    assert leaf_rows > 1 or np.any(scores == 0.45)


@pytest.mark.parametrize("costs", [None, (1 - np.eye(4)) * [[1], [5], [2], [1]]])
def test_many_classes(costs):
    X, y = make_table(4)
    forest = RandomForestClassifier(
        17, min_samples_leaf=3, categorical_features=[1, 4], random_state=0
    ).fit(X, np.array([-5, 0, 7, 9])[y])
    calibration = ClassCalibration(1.7, (0.3, -0.2, 0.0, -0.1))
    choice = Calibrator(None, None, calibration)
    new, _ = make_table(seed=1)
    goal = None if costs is None else "cost:0/*=5,7/*=2"
    prediction, probability = run(as_onnx(forest, choice, None, goal, {}), new)
    expected = calibration.apply(forest.predict_proba(new))
    chosen = expected.argmax(axis=1) if costs is None else (expected @ costs).argmin(axis=1)
    np.testing.assert_allclose(probability, expected, rtol=0, atol=1e-7)
    np.testing.assert_array_equal(prediction, forest.classes_[chosen])


@pytest.mark.parametrize("rows", [0, 1])
def test_trees_without_a_split_and_tiny_batches(rows):
    X = np.zeros((4, 2), np.float32)
    forest = RandomForestClassifier(2, bootstrap=False, categorical_features=[0])
    forest.fit(X, [False, True, True, True])
    prediction, probability = run(as_onnx(forest, *cut_at(1, 0.5), None, {}), X[:rows])
    assert prediction.dtype == bool and prediction.tolist() == [True] * rows
    np.testing.assert_allclose(probability, STEEP.apply([0.75] * rows))


def test_what_cannot_be_exported_is_refused(monkeypatch):
    cut, forest = cut_at(1, 0.5), RandomForestClassifier(3, random_state=0)
    with pytest.raises(InputError, match="'key'"):
        as_onnx(forest.fit(pd.DataFrame({"key": [2**60, 2**60 + 1]}), [0, 1]), *cut, None, {})
    forest.fit(*make_table())
    monkeypatch.setattr(onnx_builder, "_MOST_BYTES", 1000)
    with pytest.raises(InputError, match="fewer or smaller"):
        as_onnx(forest, *cut, None, {})
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"ginigrove\[onnx\]"):
        as_onnx(forest, *cut, None, {})
