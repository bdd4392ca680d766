"""Small tables whose right answer is known."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from ginigrove import RandomForestClassifier


def one_tree(X, y, **arguments):
    return RandomForestClassifier(1, bootstrap=False, max_features=None, **arguments).fit(X, y)


def column(values, kind=None):
    return np.array(values, kind)[:, None]


@pytest.mark.parametrize(
    "x",
    [
        column([1700000000, 1700000001]),
        column([1e-9, 3e-9]),
        column([1.0, np.nextafter(1.0, 2)]),
        column([0.0, 5e-324]),
        column([1.7e308, 1.79e308]),
        column([-1.79e308, 1.79e308]),
        column([2**62, 2**62 + 1]),
        column([2**64 - 2, 2**64 - 1], np.uint64),
        pd.DataFrame({"key": [-(2**62) - 1, -(2**62)], "other": [0.5, 0.5]}),
        pl.DataFrame({"key": [2**62, 2**62 + 1], "other": [0.5, 0.5]}),
    ],
)
def test_distinct_values_stay_distinct(x):
    assert one_tree(x, [0, 1]).predict(x).tolist() == [0, 1]


def test_minus_zero_is_zero():
    assert one_tree(column([-0.0, 0.0, 0.5]), [0, 1, 1]).predict_proba([[0.0]]).tolist() == [
        [0.5] * 2
    ]


def test_a_rare_tail_is_separated():
    x = column(range(10_000))
    y = x[:, 0] >= 9_990
    forest = one_tree(x, y)
    assert forest.score(x, y) == 1 and forest[0].tree_.node_count == 3


def test_a_split_of_no_gain_is_taken_so_that_xor_is_learned():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert one_tree(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ([1, 2, 3], [0, 1, 0], [0, 0.5, 0.5]),  # the lower of two equal cuts
        ([1, 2, np.nan], [0, 1, 2], [0, 0.5, 0.5]),  # missing on the right, then the lowest cut
        ([1, 2, np.nan, np.nan], [0, 1, 0, 1], [0, 2 / 3, 2 / 3, 2 / 3]),
    ],
)
def test_ties_go_to_missing_on_the_right_and_then_to_the_lowest_cut(x, y, expected):
    shares = one_tree(column(x), y, max_depth=1).predict_proba(column(x))
    np.testing.assert_allclose(shares[:, 1], expected)


def test_drawing_goes_on_past_constant_columns():
    y = np.arange(40) % 2
    X = np.column_stack([np.ones((40, 30)), y])
    forest = RandomForestClassifier(20, max_features=1, bootstrap=False).fit(X, y)
    np.testing.assert_array_equal(forest.predict_proba(X)[:, 1], y)


def test_rows_never_left_out_are_nan_and_unscored():
    x, y = column([0, 0, 0, 0, 1, 1, 1, 1]), np.repeat([0, 1], 4)
    with pytest.warns(UserWarning, match="do not have OOB"):
        forest = RandomForestClassifier(1, oob_score=True, random_state=0).fit(x, y)
    unscored = np.isnan(forest.oob_decision_function_).all(axis=1)
    assert set(np.flatnonzero(unscored)) == set(forest.estimators_samples_[0])
    assert y[unscored].any() and forest.oob_score_ == 1


def test_a_class_in_every_bag_is_named():
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.array(["ok"] * 198 + ["fraud"] * 2)
    forest = RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match=r"\['fraud'\].*cross-validate"):
        forest.fit(X, y)
    assert all({198, 199} <= set(bag) for bag in forest.estimators_samples_)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_rows_of_no_weight_are_ignored(bootstrap):
    x, y = column(range(6)), [0, 2, 2, 2, 2, 1]
    forest = RandomForestClassifier(20, bootstrap=bootstrap, random_state=0)
    shares = forest.fit(x, y, [1, 0, 0, 0, 0, 1]).predict_proba(x)
    assert np.allclose(shares.sum(axis=1), 1) and not shares[:, 2].any()
    with pytest.raises(ValueError, match="zero"):
        forest.fit(x, y, np.zeros(6))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_weights_does_not_matter(scale):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(60, 2)), random.integers(0, 2, 60), random.random(60)
    forest = RandomForestClassifier(1, bootstrap=False, max_depth=3, random_state=0)
    expected = forest.fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(forest.fit(X, y, weights * scale).predict_proba(X), expected)


@pytest.mark.parametrize(("y", "expected"), [([0, 0, 0, 1, 1], 0), ([0, 0, 1, 1, 1], 1)])
def test_a_first_missing_value_follows_the_larger_child(y, expected):
    assert one_tree(column([1, 2, 3, 4, 5]), y).predict([[np.nan]]) == expected


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_levels_keep_their_meaning_and_a_new_one_is_missing(frame):
    animals = frame({"animal": ["ant", "bee", "cat", "cat", None] * 8})
    forest = RandomForestClassifier(10, random_state=0).fit(animals, [0, 1, 0, 1, 1] * 8)
    batch = forest.predict_proba(animals)
    np.testing.assert_array_equal(forest.predict_proba(frame({"animal": ["cat"]})), batch[[2]])
    with pytest.warns(UserWarning, match="'animal'.*'dog'"):
        np.testing.assert_array_equal(forest.predict_proba(frame({"animal": ["dog"]})), batch[[4]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_in_another_order_are_refused(frame):
    X = frame({"a": [0, 1], "b": [1, 0]})
    with pytest.raises(ValueError, match="same order"):
        one_tree(X, [0, 1]).predict(X[["b", "a"]])


@pytest.mark.parametrize("labels", [["20", "10"], [9, -5], [True, False]])
def test_classes_are_sorted_and_keep_their_type(labels):
    forest = one_tree(column([0, 1]), labels, class_weight="balanced")
    assert forest.classes_.tolist() == sorted(labels)
    assert forest.predict(column([0, 1])).tolist() == labels
    assert forest.classes_.dtype == np.array(labels).dtype


def test_one_class_and_constant_columns():
    forest = RandomForestClassifier(3).fit(column([1, 2, 3]), ["a"] * 3)
    assert forest.predict_proba([[0]]).tolist() == [[1]]
    assert forest.feature_importances_.tolist() == [0]
    assert one_tree(np.ones((4, 2)), [0, 1, 0, 1]).feature_importances_.tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_300_classes_take_no_memory_of_nodes_times_classes():
    y = np.random.default_rng(0).permutation(300).repeat(4)
    forest = one_tree(column(range(1200)), y)
    np.testing.assert_array_equal(forest.predict(column(range(1200))), y)
    assert len(pickle.dumps(forest)) < 599 * 300 / 4


def test_a_tree_thousands_deep():
    x, y = column(range(6000)), np.arange(6000) % 2
    forest = one_tree(x, y)
    assert forest.score(x, y) == 1 and forest[0].get_depth() > 2000


@pytest.mark.parametrize("cell", [np.inf, -np.inf])
def test_infinity_is_refused(cell):
    with pytest.raises(ValueError, match="infinity"):
        one_tree(column([0, cell]), [0, 1])
    with pytest.raises(ValueError, match="infinity"):
        one_tree(column([0, 1]), [0, 1]).predict(column([cell]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_thousand_levels_of_noise_do_not_leak_into_out_of_bag_scores(n_classes):
    random, aucs = np.random.default_rng(0), []
    forest = RandomForestClassifier(40, oob_score=True, categorical_features=[0], random_state=0)
    for _ in range(6):
        X = np.column_stack([random.integers(0, 1000, 6000), random.normal(size=6000)])
        y = random.integers(0, n_classes, 6000)
        aucs.append(roc_auc_score(y == 1, forest.fit(X, y).oob_decision_function_[:, 1]))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.012)  # about three standard errors
