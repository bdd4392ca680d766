"""Converted trees, checked by scikit-learn's own descent and by counting rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree

from ginigrove.estimators.forest import RandomForestClassifier

pytestmark = pytest.mark.filterwarnings("ignore:The trees learned where")


def make_table(n_classes=2, missing=0.15, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(400, 5)).astype(np.float32)
    X[:, 4] = X[:, 4] > 0  # with NaN, this gives splits of missing against present
    signal = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X))
    y = np.digitize(signal, np.linspace(-1, 1, n_classes + 1)[1:-1])
    X[random.random(X.shape) < missing] = np.nan
    return X, y


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("missing", [0, 0.15])
def test_converted_forest_gives_our_answers(n_classes, missing):
    X, y = make_table(n_classes, missing)
    forest = RandomForestClassifier(12, random_state=0).fit(X, np.array(list("abcde"))[y])
    converted = pickle.loads(pickle.dumps(forest.to_sklearn()))
    new, _ = make_table(seed=1)
    new[:5], new[5:10] = 3e37, -3e37
    assert type(converted) is ensemble.RandomForestClassifier
    np.testing.assert_allclose(converted.predict_proba(new), forest.predict_proba(new), atol=1e-12)
    np.testing.assert_array_equal(converted.classes_, forest.classes_)
    np.testing.assert_allclose(converted.feature_importances_, forest.feature_importances_)
    assert not hasattr(converted, "estimators_samples_")


def test_neighbouring_float32_values_stay_apart():
    X = (np.float32(1).view(np.int32) + np.arange(40, dtype=np.int32)).view(np.float32)[:, None]
    y = np.arange(40) % 2
    forest = RandomForestClassifier(1, bootstrap=False).fit(X, y)
    np.testing.assert_array_equal(forest.to_sklearn().predict(X), y)


def test_every_node_holds_the_counts_of_the_rows_that_reach_it():
    X, y = make_table(3)
    forest = RandomForestClassifier(4, min_samples_leaf=3, random_state=0).fit(X, y)
    for seed, estimator in zip(forest._forest.seeds, forest.estimators_, strict=True):
        draws = forest._forest.samplings[-1].draws(seed)
        reaches = estimator.decision_path(X).toarray().T
        counts = reaches @ (draws[:, None] * np.eye(3)[y])
        shares = counts / counts.sum(axis=1, keepdims=True)
        built = estimator.tree_
        np.testing.assert_array_equal(built.n_node_samples, reaches @ (draws > 0))
        np.testing.assert_array_equal(built.weighted_n_node_samples, counts.sum(axis=1))
        np.testing.assert_allclose(built.value[:, 0], shares)
        np.testing.assert_allclose(built.impurity, 1 - (shares**2).sum(axis=1), atol=1e-12)
        assert built.max_depth == reaches.sum(axis=0).max() - 1


def test_one_tree_equals_the_one_scikit_learn_grows():
    X, y = make_table(3, missing=0)
    arguments = {"max_depth": 3, "max_features": None, "min_samples_leaf": 25}
    forest = RandomForestClassifier(1, bootstrap=False, **arguments).fit(X, y)
    ours = forest.estimators_[0].tree_
    theirs = tree.DecisionTreeClassifier(random_state=0, **arguments).fit(X, y).tree_
    for name in ("children_left", "children_right", "feature", "threshold", "impurity", "value"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)


def test_leaf_numbers_and_paths_match_the_converted_trees():
    X, y = make_table()
    forest = RandomForestClassifier(6, random_state=0).fit(X, y)
    converted = forest.to_sklearn()
    np.testing.assert_array_equal(forest.apply(X), converted.apply(X), strict=True)
    paths, offsets = forest.decision_path(X)
    expected, expected_offsets = converted.decision_path(X)
    assert type(paths) is type(expected)
    np.testing.assert_array_equal(paths.toarray(), expected.toarray())
    np.testing.assert_array_equal(offsets, expected_offsets)


def test_trees_without_a_split():
    X = np.zeros((6, 2))
    forest = RandomForestClassifier(2, bootstrap=False).fit(X, [0, 0, 0, 0, 1, 1])
    np.testing.assert_allclose(forest.to_sklearn().predict_proba(X)[0], [2 / 3, 1 / 3])
    paths, _ = forest.decision_path(X)
    np.testing.assert_array_equal(paths.toarray(), np.ones((6, 2)))


def test_categories_are_refused_by_name_but_still_have_paths():
    X = pd.DataFrame({"colour": ["red", "green", "blue", "green"] * 5})
    forest = RandomForestClassifier(1, bootstrap=False).fit(X, X["colour"] == "green")
    with pytest.raises(ValueError, match=r"'colour'.*categories.*tree_text") as refusal:
        forest.to_sklearn()
    assert isinstance(refusal.value, AttributeError)
    paths, _ = forest.decision_path(X)
    np.testing.assert_array_equal(paths.toarray()[:2], [[1, 1, 0], [1, 0, 1]])


def test_numbers_that_float32_merges_are_named():
    forest = RandomForestClassifier(1, bootstrap=False)
    forest.fit(pd.DataFrame({"key": [2**60, 2**60 + 1]}), [0, 1])
    with pytest.raises(ValueError, match="'key'"):
        forest.to_sklearn()
    forest.fit(pd.DataFrame({"second": [1_700_000_000, 1_700_000_001]}), [0, 1])
    with pytest.warns(UserWarning, match="'second'"):
        forest.to_sklearn()
