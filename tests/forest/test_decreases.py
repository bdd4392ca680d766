"""Impurity decreases and pruning against scikit-learn's, and importances of a known design."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from ginigrove import RandomForestClassifier
from ginigrove.forest.explain.permutation import unbiased_importances
from ginigrove.forest.explain.sample import out_of_bag_sample


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 11])
@pytest.mark.parametrize("pruning", [{}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.01}])
def test_pruned_trees_and_importances_match_scikit_learn(criterion, n_classes, pruning):
    random = np.random.default_rng(n_classes)
    X, weights = random.normal(size=(600, 3)).astype(np.float32), random.uniform(1, 2, 600)
    y = np.argsort(np.argsort(X[:, 0] + X[:, 1] ** 2 + random.normal(size=600))) * n_classes // 600
    # Fractional weights and large leaves leave no ties, so there is only one right tree.
    arguments = {"criterion": criterion, "min_samples_leaf": 15, "max_features": None, **pruning}
    ours = RandomForestClassifier(1, bootstrap=False, **arguments).fit(X, y, weights)
    theirs = DecisionTreeClassifier(**arguments).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 11])
def test_a_column_that_is_the_class_takes_all_of_the_importance(n_classes):
    random, y = np.random.default_rng(0), np.arange(2200) * n_classes // 2200
    X = np.column_stack([random.normal(size=len(y)), y])
    forest = RandomForestClassifier(20, max_features=None, categorical_features=[1], random_state=0)
    in_bag = forest.fit(X, y)._forest.redraw_bags(len(y))
    sample = out_of_bag_sample(forest._encode(X), y, None, in_bag, 0)
    found = unbiased_importances(forest._forest.trees, sample, np.arange(2, dtype=np.int32), 0, 1)
    np.testing.assert_allclose(found.corrected_gini, [0, 1], atol=1e-12)
    # A donor has the row's own class one time in `n_classes`. The standard error is below 0.008.
    np.testing.assert_allclose(found.permutation, [0, 1 - 1 / n_classes], atol=0.02)
