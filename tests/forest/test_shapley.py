"""Our TreeSHAP against the definition of a Shapley value, and against shap."""

import itertools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.integrate import simpson

from ginigrove import RandomForestClassifier
from ginigrove.forest.explain import shapley
from ginigrove.forest.explain.node_shares import longest_paths
from ginigrove.forest.storage import trees_from_arrays, trees_to_arrays


def explained(forest, X, classes, origins=None, threads=1):
    trees, n_classes = forest._forest.trees, forest.n_classes_
    origins = np.arange(X.shape[1], dtype=np.int32) if origins is None else origins
    arguments = forest._encode(X), origins, classes.astype(np.int32), n_classes, threads
    return shapley.shapley_values(trees, *arguments), shapley.base_values(trees, n_classes)[classes]


def one_tree():
    return RandomForestClassifier(1, bootstrap=False, max_features=None, random_state=0)


def mixed_table(seed, rows, n_classes):
    random = np.random.default_rng(seed)
    X = np.c_[random.normal(size=(rows, 3)), random.integers(0, [3, 25], (rows, 2))]
    y = (X[:, 0] * X[:, 1] > 0) + X[:, 3] + (random.random(rows) < 0.3) + X[:, 4] // 9
    X[random.random(X.shape) < 0.15] = np.nan
    return X, y.astype(int) % n_classes


def expected_share(tree, place, row, known, label):
    """The weight under a node, and its score when only the `known` columns of `row` are."""
    value, child, slot = tree.nodes[place].tolist()
    if child < 0:
        entries = slice(slot, slot - child)
        return value, tree.entry_weight[entries][tree.entry_class[entries] == label].sum() / value
    sides = [expected_share(tree, child + side, row, known, label) for side in (0, 1)]
    weight, cell = sides[0][0] + sides[1][0], row[slot // 2]
    if slot // 2 in known:
        return weight, sides[slot % 2 if np.isnan(cell) else int(cell > value)][1]
    return weight, sum(w * score for w, score in sides) / weight


def by_definition(forest, cells, origins, label):
    players, counts = max(origins) + 1, forest._forest.encoding.level_counts
    values = np.zeros(players)
    for tree in map(forest._forest.trees.tree, range(forest.n_estimators)):
        row = cells.copy()
        for column in np.flatnonzero((counts > 0) & ~np.isnan(cells)):
            row[column] = tree.level_ranks[0, counts[:column].sum() + int(cells[column])] or np.nan
        worth = {}
        for team in itertools.product([0, 1], repeat=players):
            known = {column for column, origin in enumerate(origins) if team[origin]}
            worth[team] = expected_share(tree, 0, row, known, label)[1]
        for team, player in itertools.product(worth, range(players)):
            if not team[player]:
                gain = worth[(*team[:player], 1, *team[player + 1 :])] - worth[team]
                values[player] += gain / players / math.comb(players - 1, sum(team))
    return values / forest.n_estimators


@pytest.mark.parametrize("origins", [[0, 1, 2, 3, 4], [0, 0, 1, 2, 2]])
@pytest.mark.parametrize(("n_classes", "leaf_rows"), [(2, 1), (4, 3)])
def test_values_match_the_definition_with_categories_and_missing(origins, n_classes, leaf_rows):
    X, y = mixed_table(n_classes, 100, n_classes)
    forest = RandomForestClassifier(
        3, min_samples_leaf=leaf_rows, categorical_features=[3, 4], random_state=0
    ).fit(X, y)
    assert not forest._forest.trees.level_ranks.all(), "some level should be outside a bag"
    values, _ = explained(forest, X[:12], y[:12], np.array(origins, np.int32))
    cells = forest._encode(X[:12]).cells
    expected = [by_definition(forest, cells[row], origins, y[row]) for row in range(12)]
    np.testing.assert_allclose(values, expected, atol=1e-13)


def test_values_match_shap_on_paths_of_many_columns():
    shap = pytest.importorskip("shap")
    random = np.random.default_rng(0)
    X = (random.random((1500, 60)) < 0.08) * random.integers(1, 4, (1500, 60)).astype(float)
    y = (X[:, :30].sum(axis=1) + random.normal(size=1500)).clip(0, 8).astype(int) // 3
    forest = RandomForestClassifier(4, max_depth=28, random_state=0).fit(X, y)
    theirs = shap.TreeExplainer(forest.to_sklearn())
    values, base = explained(forest, X[:40], y[:40])
    expected = theirs.shap_values(X[:40])[np.arange(40), :, y[:40]]
    np.testing.assert_allclose(values, expected, atol=1e-8)
    np.testing.assert_allclose(base, theirs.expected_value[y[:40]], atol=1e-12)


@pytest.mark.parametrize("depth", [200, 1000])
def test_a_chain_of_distinct_columns_has_its_known_values(depth):
    # Any one of the columns makes a row positive, so each split peels off one row.
    X = np.r_[np.eye(depth), np.zeros((1, depth))]
    y = np.r_[np.ones(depth, int), 0]
    forest = one_tree().fit(X, y)
    assert len(forest._forest.trees.nodes) == 2 * depth + 1
    rows = np.r_[X[-1:], X[:3], np.ones((1, depth))]
    values, base = explained(forest, rows, np.zeros(5, int))
    np.testing.assert_allclose(values.sum(axis=1) + base, [1, 0, 0, 0, 0], atol=1e-10)
    # For the row of zeros, only one leaf counts: a product game, integrated here by Simpson's rule.
    splits = forest._forest.trees.nodes[forest._forest.trees.nodes["child"] > 0]
    passing, t = 1 - 1 / np.arange(depth + 1, 1, -1), np.linspace(0, 1, 801)[:, None]
    factors = passing + t * (1 - passing)
    integrands = (1 - passing) / factors * factors.prod(axis=1, keepdims=True)
    expected = simpson(integrands, x=t[:, 0], axis=0)
    np.testing.assert_allclose(values[0, splits["slot"] // 2], expected, rtol=1e-8)


def test_values_add_up_on_a_tree_thousands_deep():
    X = np.c_[np.arange(3000.0), np.arange(3000.0)[::-1]]
    y = np.arange(3000) % 2
    forest = one_tree().fit(X, y)
    assert forest.to_sklearn().estimators_[0].get_depth() > 2000
    values, base = explained(forest, X[::29], np.ones(104, int))
    np.testing.assert_allclose(values.sum(axis=1) + base, y[::29], atol=1e-10)


def test_values_add_up_for_hundreds_of_classes_in_several_groups_of_trees(monkeypatch):
    monkeypatch.setattr(shapley, "_GROUP_NODES", 1500)
    X, _ = mixed_table(0, 1200, 2)
    y = np.arange(1200) % 300
    forest = RandomForestClassifier(
        5, min_samples_leaf=2, categorical_features=[4], bagging="stratified", random_state=0
    ).fit(X, y)
    values, base = explained(forest, X[:70], y[:70])
    scores = forest.predict_proba(X[:70])[np.arange(70), y[:70]]
    np.testing.assert_allclose(values.sum(axis=1) + base, scores, atol=1e-12)


def test_a_row_has_the_same_bits_alone_and_on_any_threads():
    X, y = mixed_table(1, 300, 3)
    forest = RandomForestClassifier(8, categorical_features=[3], random_state=0).fit(X, y)
    together, _ = explained(forest, X, y)
    for threads in (2, 7):
        values, _ = explained(forest, X, y, threads=threads)
        np.testing.assert_array_equal(values, together)
    np.testing.assert_array_equal(explained(forest, X[41:42], y[41:42])[0], together[41:42])


def wide_forest(n_columns, n_classes=3):
    random = np.random.default_rng(n_columns)
    X = (random.random((600, n_columns)) < 4 / n_columns) * random.integers(1, 4, (600, n_columns))
    y = random.integers(0, n_classes, 600)
    return RandomForestClassifier(6, random_state=0).fit(X, y), X, y


@pytest.mark.parametrize("n_columns", [10, 24, 45, 90])  # 8, 16, 24 and 48 points
def test_the_bits_do_not_depend_on_how_the_work_is_divided(monkeypatch, n_columns):
    monkeypatch.setattr(shapley, "_GROUP_NODES", 1000)
    forest, X, y = wide_forest(n_columns, 2)
    X, y = X[:150], y[:150]
    together, base = explained(forest, X, y)
    scores = forest.predict_proba(X)[np.arange(150), y]
    np.testing.assert_allclose(together.sum(axis=1) + base, scores, atol=1e-12)
    for threads in (1, 3):
        alone, _ = explained(forest, X[41:42], y[41:42], threads=threads)
        assert alone.tobytes() == together[41:42].tobytes()
    monkeypatch.setattr(shapley, "_MAX_CREDITS", 4 * n_columns)
    monkeypatch.setattr(shapley, "_VALUES_AT_ONCE", 1)
    assert explained(forest, X, y, threads=2)[0].tobytes() == together.tobytes()


def test_a_kept_explainer_follows_the_class_and_pickles_nothing_that_it_prepared():
    forest, X, y = wide_forest(24)
    expected, _ = explained(forest, X[:20], y[:20])
    # A file holds the nodes in another order, which must not change a bit.
    levels, origins = np.zeros(24, np.int64), np.arange(24, dtype=np.int32)
    trees = trees_from_arrays(trees_to_arrays(forest._forest.trees), levels, 3)
    explainer = shapley.TreeExplainer(trees, 3)
    unused = pickle.dumps(explainer)

    def explain(row):
        matrix, classes = forest._encode(X[row : row + 1]), y[row : row + 1].astype(np.int32)
        return explainer.values(matrix, origins, classes, 1)[0]

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(explain, range(20))), expected)
    assert pickle.dumps(explainer) == unused


@pytest.mark.parametrize("n_columns", [10, 64, 90])
def test_the_bound_on_a_paths_columns_is_never_too_low(n_columns):
    forest, X, _ = wide_forest(n_columns)
    depth, most_columns = 0, 0
    for tree in forest.to_sklearn().estimators_:
        for path in tree.decision_path(X).toarray().astype(bool):
            columns = tree.tree_.feature[path & (tree.tree_.children_left > 0)]
            depth, most_columns = max(depth, len(columns)), max(most_columns, len(set(columns)))
    found_depth, bound = longest_paths(forest._forest.trees)
    assert found_depth == depth
    assert bound == most_columns if n_columns <= 64 else most_columns <= bound <= depth


def test_a_tree_with_no_split_leaves_all_to_the_base_value():
    forest = one_tree().fit(np.ones((4, 2)), [0, 0, 0, 1])
    values, base = explained(forest, np.ones((2, 2)), np.array([0, 1]))
    assert not values.any()
    assert base.tolist() == [0.75, 0.25]
