"""Every descent against the one rule in `nodes`, above all where cells nearly equal thresholds."""

import numpy as np
import pytest

from ginigrove import RandomForestClassifier
from ginigrove.forest.explain.cells import rank_table, read_cells
from ginigrove.forest.explain.descent import leaves_of
from ginigrove.forest.explain.shapley import base_values, shapley_values
from ginigrove.forest.nodes import (
    ALL_VALUES,
    entry_span,
    goes_right,
    is_split,
    leaf_weight,
    left_child,
    level_values,
    missing_goes_right,
    new_splits,
    split_column,
    split_threshold,
)
from ginigrove.forest.predict import layout, traversal

pytestmark = pytest.mark.filterwarnings("ignore:Column")


def plain_leaves(tree, matrix):
    """Each row's leaf by `goes_right`, and nothing quicker."""
    values = np.array(matrix.cells, float)
    by_column = np.split(level_values(tree.level_ranks[0]), np.cumsum(matrix.levels)[:-1])
    for column in np.flatnonzero(matrix.levels):
        known = ~np.isnan(values[:, column])
        values[known, column] = by_column[column][values[known, column].astype(int)]
    places = np.zeros(len(values), int)
    while len(rows := np.flatnonzero(is_split(tree.nodes[places]))):
        nodes = tree.nodes[places[rows]]
        places[rows] = left_child(nodes) + goes_right(nodes, values[rows, split_column(nodes)])
    return places


def plain_shares(trees, matrix, n_classes):
    sums = np.zeros((matrix.n_rows, n_classes))
    for tree in map(trees.tree, range(trees.n_trees)):
        for own, leaf in zip(sums, tree.nodes[plain_leaves(tree, matrix)], strict=True):
            entries = slice(*entry_span(leaf))
            own[tree.entry_class[entries]] += tree.entry_weight[entries] / leaf_weight(leaf)
    return sums / trees.n_trees


def make_table(random, n_rows, missing):
    X = np.column_stack([
        random.normal(size=n_rows).round(1),
        1.7e9 + random.integers(0, 300, n_rows),
        random.normal(size=n_rows) * 1e300,
        random.integers(-3, 4, n_rows) * 5e-324,
        np.zeros(n_rows),
        random.integers(-2, 3, n_rows) * 2,
        random.zipf(1.4, n_rows) % 60,
    ])  # fmt: skip
    X[random.random(X.shape) < missing] = np.nan
    return X


def forest_and_hard_rows(n_classes, missing, categories):
    """Most of the new rows have a cell at a threshold, or one float away from it."""
    random = np.random.default_rng(n_classes)
    forest = RandomForestClassifier(
        7, min_samples_split=5, categorical_features=categories, random_state=0
    ).fit(make_table(random, 300, missing), random.integers(0, n_classes, 300))
    new = make_table(random, 700, missing)
    splits = random.choice(forest._forest.trees.nodes[is_split(forest._forest.trees.nodes)], 500)
    for row, column, cut in zip(new, split_column(splits), split_threshold(splits), strict=False):
        if column not in categories and abs(cut) < 1e308:
            row[column] = np.nextafter(cut, random.choice([-np.inf, cut, np.inf]))
    return forest, new


@pytest.mark.parametrize("missing_right", [False, True])
@pytest.mark.parametrize(
    ("threshold", "expected"), [(1.0, [0, 0, 1]), (ALL_VALUES, [0, 0, 0]), (-np.inf, [1, 1, 1])]
)
def test_the_rule(threshold, expected, missing_right):
    (node,) = new_splits(np.array([3]), threshold, missing_right, 1)
    values = np.array([-ALL_VALUES, 1.0, ALL_VALUES, np.nan])
    assert goes_right(node, values).tolist() == [*expected, missing_right]
    assert (split_column(node), missing_goes_right(node)) == (3, missing_right)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(("categories", "link_bits"), [([], 31), ([5, 6], 31), ([6], 0)])
def test_prediction_follows_the_rule(monkeypatch, n_classes, missing, categories, link_bits):
    monkeypatch.setattr(layout, "_LINK_BITS", link_bits)
    monkeypatch.setattr(traversal, "_MAX_BLOCK_ROWS", 300)
    forest, new = forest_and_hard_rows(n_classes, missing, categories)
    expected = plain_shares(forest._forest.trees, forest._encode(new), n_classes)
    for size in (1, 3, 60, 700):
        np.testing.assert_array_equal(forest.predict_proba(new[:size]), expected[:size])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_explanations_follow_the_rule(n_classes):
    forest, new = forest_and_hard_rows(n_classes, 0.1, [5, 6])
    trees, matrix, origins = forest._forest.trees, forest._encode(new), np.arange(7, dtype=np.int32)
    rows, cells = np.arange(len(new), dtype=np.int32), read_cells(matrix, slice(None), origins)
    for tree in map(trees.tree, range(trees.n_trees)):
        leaves = leaves_of(tree, cells, rank_table(tree.level_ranks[0]), rows)
        np.testing.assert_array_equal(leaves, plain_leaves(tree, matrix))
    classes = rows % n_classes
    values = shapley_values(trees, matrix, origins, classes, n_classes, 1)
    np.testing.assert_allclose(
        base_values(trees, n_classes)[classes] + values.sum(axis=1),
        plain_shares(trees, matrix, n_classes)[rows, classes],
        atol=1e-12,
    )
