"""Where no random draw or tie is involved, one tree must be scikit-learn's own."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.datasets import make_classification

from ginigrove import RandomForestClassifier

X, Y = make_classification(600, 6, n_informative=4, flip_y=0.2, random_state=0)
X = X.astype(np.float32)
NEW = np.random.default_rng(0).normal(size=(300, 6)).astype(np.float32)
WEIGHTS = np.random.default_rng(1).integers(2**11, 2**13, 600) / 2**12  # sums of these are exact
THREE = (Y + (X[:, 0] > 1)) % 3


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    ("y", "arguments"),
    [
        (Y, {}),
        (THREE, {"max_leaf_nodes": 9}),
        (THREE, {"ccp_alpha": 0.01}),
        (Y, {"ccp_alpha": 0.006, "max_leaf_nodes": 14}),
        (THREE, {"min_impurity_decrease": 0.01}),
        (Y, {"min_weight_fraction_leaf": 0.08, "class_weight": {0: 3}}),
        (THREE, {"min_samples_split": 0.2, "class_weight": "balanced"}),
        (Y, {"monotonic_cst": [1, 0, -1, 0, 1, -1]}),
        (Y, {"monotonic_cst": [1, 0, -1, 0, 1, -1], "max_leaf_nodes": 7}),
        (np.column_stack([Y, THREE]), {"class_weight": [{0: 2}, {2: 3}], "ccp_alpha": 0.004}),
    ],
)
def test_one_tree(criterion, y, arguments):
    shared = {"bootstrap": False, "max_features": None, "min_samples_leaf": 15, **arguments}
    ours, theirs = (
        forest(1, criterion=criterion, random_state=0, **shared).fit(X, y, WEIGHTS)
        for forest in (RandomForestClassifier, ensemble.RandomForestClassifier)
    )
    # Rounding can make scikit-learn split a pure node, which changes no answer.
    impurities = [np.sort(i[i > 1e-9]) for i in (ours[0].tree_.impurity, theirs[0].tree_.impurity)]
    assert len(impurities[0]) == len(impurities[1]) > 3
    for own, expected in zip(ours.predict_proba(NEW), theirs.predict_proba(NEW), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-12)
    np.testing.assert_array_equal(ours.predict(NEW), theirs.predict(NEW))
    if "monotonic_cst" not in arguments:
        np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
        np.testing.assert_allclose(*impurities)


@pytest.mark.parametrize(
    "convert",
    [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array, sparse.dok_matrix],
)
def test_sparse_and_dense_input_give_one_forest(convert):
    cells = X * (np.abs(X) > 1)
    dense = RandomForestClassifier(30, oob_score=True, random_state=0).fit(cells, Y)
    thin = RandomForestClassifier(30, oob_score=True, random_state=0).fit(convert(cells), Y)
    np.testing.assert_array_equal(thin.predict_proba(convert(NEW)), dense.predict_proba(NEW))
    np.testing.assert_array_equal(thin.oob_decision_function_, dense.oob_decision_function_)
    np.testing.assert_array_equal(thin.apply(convert(cells)), dense.apply(cells))


def test_repeated_and_stored_zero_cells_of_a_sparse_matrix():
    cells = sparse.csr_array(([1.0, 2, 0, 1, -1, 3], [0] * 6, [0, 2, 3, 5, 6, 6]), shape=(5, 1))
    forest = RandomForestClassifier(1, bootstrap=False).fit(cells, [1, 0, 1, 0, 0])
    np.testing.assert_allclose(
        forest.predict_proba(cells)[:, 1], [1 / 2, 1 / 3, 1 / 3, 1 / 2, 1 / 3]
    )
    assert cells.nnz == 6


def test_a_sparse_matrix_too_large_to_be_dense():
    rows = np.arange(40_000)
    columns = np.where(rows % 2, 0, rows * 12)
    cells = sparse.csr_array((1.0 + rows % 2, (rows, columns)), shape=(40_000, 500_000))
    forest = RandomForestClassifier(2, max_features=None, random_state=0).fit(cells, rows % 2)
    np.testing.assert_array_equal(forest.predict(cells[1:400]), rows[1:400] % 2)


def test_growing_in_steps_equals_growing_at_once_with_categories():
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.array(list("abc"))[THREE]})
    stepped = RandomForestClassifier(20, warm_start=True, random_state=0).fit(frame, Y)
    stepped.set_params(n_estimators=45, oob_score=True).fit(frame, Y)
    whole = RandomForestClassifier(45, oob_score=True, random_state=0).fit(frame, Y)
    np.testing.assert_array_equal(stepped.oob_decision_function_, whole.oob_decision_function_)
    np.testing.assert_array_equal(stepped.estimators_samples_, whole.estimators_samples_)


def test_a_warm_start_on_other_rows_keeps_the_meaning_of_classes_and_columns():
    forest = RandomForestClassifier(5, warm_start=True, random_state=0).fit(X, THREE)
    old = forest.predict_proba(NEW)
    forest.set_params(n_estimators=10).fit(X[THREE == 2], THREE[THREE == 2])
    np.testing.assert_allclose(forest.predict_proba(NEW), (old + np.array([0, 0, 1])) / 2)
    for cells, labels in [(X, THREE + 1), (X[:, :2], THREE)]:
        with pytest.raises(ValueError, match=r"warm_start|features"):
            forest.set_params(n_estimators=15).fit(cells, labels)
    assert len(forest) == 10


@pytest.mark.parametrize("y", [THREE, np.column_stack([Y, THREE])])
def test_assigning_trees_merges_and_cuts_forests(y):
    gapped = np.where(np.abs(X) < 0.1, np.nan, X)
    ours = RandomForestClassifier(3, min_samples_leaf=4, random_state=0).fit(gapped, y)
    theirs = ensemble.RandomForestClassifier(4, max_leaf_nodes=30, random_state=0).fit(gapped, y)
    ours.estimators_ += theirs.estimators_[:3]
    theirs.estimators_ = ours.estimators_
    theirs.n_estimators = len(ours)
    for restored in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        np.testing.assert_allclose(
            np.hstack(restored.predict_proba(gapped)), np.hstack(theirs.predict_proba(gapped))
        )
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    with pytest.raises(ValueError, match="columns and classes"):
        ours.estimators_ = ensemble.RandomForestClassifier(1).fit(X[:, :2], y).estimators_


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_estimators": 0}, {"criterion": "mse"}, {"max_depth": 1.5}, {"min_samples_leaf": 1.0},
        {"min_samples_split": 1}, {"max_features": "auto"}, {"max_leaf_nodes": 1}, {"n_jobs": 0},
        {"ccp_alpha": -1}, {"max_samples": 0}, {"class_weight": "even"}, {"bootstrap": "yes"},
        {"class_weight": [{0: 1}]}, {"class_weight": {5: 1}}, {"monotonic_cst": [1]},
        {"monotonic_cst": [2] * 6}, {"bootstrap": False, "oob_score": True}, {"verbose": -1},
        {"bootstrap": False, "max_samples": 9}, {"random_state": "seed"}, {"warm_start": None},
    ],
)  # fmt: skip
def test_invalid_arguments_raise_the_same_type(arguments):
    with pytest.raises(Exception) as expected:
        ensemble.RandomForestClassifier(**arguments).fit(X, Y)
    with pytest.raises(expected.type):
        RandomForestClassifier(**arguments).fit(X, Y)
