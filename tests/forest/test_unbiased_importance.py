"""Corrected Gini and permutation importance, against plain loops and on known designs."""

import numpy as np
import pytest

from ginigrove import RandomForestClassifier
from ginigrove.forest.explain import sample as sample_module
from ginigrove.forest.explain.cells import rank_table, read_cells
from ginigrove.forest.explain.descent import class_shares, permuted_leaves
from ginigrove.forest.explain.permutation import unbiased_importances
from ginigrove.forest.fit.subsample import class_quota
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor


def sample_of(forest, X, y, groups):
    in_bag = forest._forest.redraw_bags(len(y))
    return sample_module.out_of_bag_sample(forest._encode(X), y, groups, in_bag, 0)


def importances(forest, X, y, groups=None, origins=None, threads=1):
    origins = np.array(range(X.shape[1]) if origins is None else origins, np.int32)
    sample = sample_of(forest, X, y, groups)
    return unbiased_importances(forest._forest.trees, sample, origins, 0, threads)


def strobl(seed, rows, chances=(0.5, 0.5), repeats=1, trees=20, **arguments):
    """Strobl et al. (2007). `chances` are of the class 1, at each level of the 2-level column."""
    random, size = np.random.default_rng([1, seed]), rows // repeats
    X = np.c_[random.normal(size=size), random.integers(0, [2, 4, 10, 20], (size, 4))]
    y = (random.random(size) < np.take(chances, X[:, 1].astype(int))).astype(np.int32)
    X, y = X.repeat(repeats, axis=0), y.repeat(repeats)
    groups = np.arange(rows) // repeats if repeats > 1 else None
    forest = RandomForestClassifier(
        trees, categorical_features=[1, 2, 3, 4], random_state=seed, **arguments
    ).fit(X, y, groups=groups)
    return forest.feature_importances_, *importances(forest, X, y, groups)


def replicate(times, *arguments, **keywords):
    """Gini, corrected Gini, permutation and its margin: each is replicates by columns."""
    return np.array([strobl(seed, *arguments, **keywords) for seed in range(times)]).swapaxes(0, 1)


def averages_zero(values):
    return np.all(np.abs(values.mean(axis=0)) < 3.5 * values.std(axis=0) / len(values) ** 0.5)


@pytest.mark.parametrize(
    "design",
    [
        {"rows": 120},
        {"rows": 400, "chances": (0.08, 0.08), "bagging": "balanced"},
        {"rows": 400, "repeats": 4},
    ],
)
def test_on_a_coin_flip_only_plain_gini_is_biased(design):
    gini, corrected, permutation, margin = replicate(60, trees=15, **design)
    assert np.all(np.diff(gini.mean(axis=0)[1:]) > 0)
    assert gini[:, 0].mean() > 3 * gini[:, 1].mean()
    assert averages_zero(corrected)
    assert averages_zero(permutation)
    assert np.mean(np.abs(permutation) <= margin) >= 0.93
    assert np.all(margin.mean(axis=0) < 5 * permutation.std(axis=0))


WITH_SIGNAL = [
    {"rows": 400, "chances": (0.3, 0.7)},
    {"rows": 1500, "chances": (0.005, 0.07)},
    {"rows": 800, "chances": (0.01, 0.12), "bagging": "balanced"},
]


@pytest.mark.parametrize("design", WITH_SIGNAL)
def test_the_two_level_column_comes_first_when_it_has_the_signal(design):
    gini, corrected, permutation, _ = replicate(30, trees=30, **design)
    assert gini.mean(axis=0).argmax() != 1
    for values in (corrected, permutation):
        assert np.mean(values.argmax(axis=1) == 1) >= 0.8
        assert averages_zero(values[:, [0, 2, 3, 4]])


@pytest.mark.slow
@pytest.mark.parametrize("design", WITH_SIGNAL)
def test_the_interval_of_a_real_importance_covers_its_mean(design):
    _, _, permutation, margin = replicate(300, trees=30, **design)
    assert np.mean(np.abs(permutation[:, 1] - permutation[:, 1].mean()) <= margin[:, 1]) >= 0.92


def test_more_trees_do_not_shrink_the_interval_to_nothing():
    few, many = (strobl(0, 200, (0.3, 0.7), trees=trees)[3][1] for trees in (40, 1000))
    assert many > few / 1.5


def test_repeating_rows_within_groups_does_not_narrow_the_interval():
    once, repeated = (replicate(8, 100 * n, (0.2, 0.8), repeats=n, trees=60)[3] for n in (1, 8))
    assert repeated[:, 1].mean() > 0.75 * once[:, 1].mean()


def test_sampling_a_large_table_keeps_the_rare_class_and_the_answer(monkeypatch):
    random = np.random.default_rng(0)
    X = random.random((30_000, 3))
    y = (X[:, 1] > 0.998).astype(np.int32)
    forest = RandomForestClassifier(20, max_features=None, random_state=0).fit(X, y)
    monkeypatch.setattr(sample_module, "_SAMPLE_ROWS", 2000)
    sample = sample_of(forest, X, y, None)
    assert np.bincount(sample.labels).tolist() == [2000 - y.sum(), y.sum()]
    found = importances(forest, X, y)
    np.testing.assert_allclose(found.permutation, [0, 0.5, 0], atol=0.02)
    np.testing.assert_allclose(found.corrected_gini, [0, 1, 0], atol=0.05)


def test_noise_averages_zero_when_classes_are_sampled_at_different_rates(monkeypatch):
    monkeypatch.setattr(sample_module, "_SAMPLE_ROWS", 200)
    _, corrected, permutation, _ = replicate(80, 1500, (0.05, 0.05), trees=10)
    assert averages_zero(corrected)
    assert averages_zero(permutation)


def mixed_forest(n_classes, trees):
    random = np.random.default_rng(n_classes)
    X = np.c_[random.normal(size=(900, 3)), random.integers(0, 150, 900)]
    y = np.argsort(np.argsort(X[:, 0] + X[:, 1] + X[:, 3] % 2)) * n_classes // 900
    X[random.random(X.shape) < 0.1] = np.nan
    forest = RandomForestClassifier(
        trees, min_samples_leaf=2, categorical_features=[3], random_state=0
    )
    return forest.fit(X, y), X, y.astype(np.int32)


@pytest.mark.parametrize("n_classes", [2, 9, 300])
def test_corrected_gini_matches_its_formula(n_classes):
    forest, X, y = mixed_forest(n_classes, 1)
    tree, draws = forest._forest.trees, forest._forest.samplings[-1].draws(forest._forest.seeds[0])
    leaves = forest._forest.predictor.leaves(forest._encode(X), 1)[0]
    ratios = np.bincount(y, draws) / np.maximum(np.bincount(y, draws == 0), 1)
    weights, decreases, uncorrected = [draws, ratios[y] * (draws == 0)], np.zeros(4), []

    def visit(place):
        _, child, slot = tree.nodes[place].tolist()
        if child < 0:
            return np.array([np.bincount(y, w * (leaves == place), n_classes) for w in weights])
        left, right = visit(child), visit(child + 1)
        sizes = left.sum(axis=1), right.sum(axis=1)
        with np.errstate(invalid="ignore"):
            gaps = left / sizes[0][:, None] - right / sizes[1][:, None]
            factors = sizes[0] * sizes[1] / (sizes[0] + sizes[1])
        uncorrected.append(factors[0] * gaps[0] @ gaps[0])
        decreases[slot // 2] += np.nan_to_num(factors[1] * gaps[0] @ gaps[1])
        return left + right

    visit(0)
    found = importances(forest, X, y)
    np.testing.assert_allclose(found.corrected_gini, decreases / sum(uncorrected), atol=1e-12)


def test_permuted_leaves_end_where_a_row_with_the_donors_cells_would():
    forest, X, y = mixed_forest(5, 1)
    tree, matrix, origins = (
        forest._forest.trees,
        forest._encode(X),
        np.array([0, 1, 0, 2], np.int32),
    )
    rows = np.arange(900, dtype=np.int32)
    donors = np.random.default_rng(0).permutation(rows)
    cells, ranks = read_cells(matrix, slice(None), origins), rank_table(tree.level_ranks[0])
    items, moved = permuted_leaves(tree, cells, ranks, rows, donors, depth=100)
    for origin in range(3):
        mixed = Matrix(
            np.where(origins == origin, matrix.cells[donors], matrix.cells), matrix.levels
        )
        leaves, own = forest._forest.predictor.leaves(matrix, 1)[0], moved.origins == origin
        leaves[items[own]] = moved.places[own]
        np.testing.assert_array_equal(leaves, forest._forest.predictor.leaves(mixed, 1)[0])
        scores = TreePredictor(tree, 5).probabilities(mixed, 1)[rows, y]
        np.testing.assert_allclose(class_shares(tree, leaves, y), scores)


def test_permutation_matches_shuffling_whole_columns():
    forest, X, y = mixed_forest(3, 60)
    matrix, origins, falls = forest._encode(X), np.array([0, 1, 0, 2]), np.zeros((60, 3))
    random = np.random.default_rng(0)
    for index, seed in enumerate(forest._forest.seeds):
        left_out = forest._forest.samplings[-1].draws(seed) == 0
        cells, labels, tree = matrix.cells[left_out], y[left_out], forest._forest.trees.tree(index)
        for origin in range(3):
            shuffled = np.where(origins == origin, random.permutation(cells), cells)
            for sign, rows in [(1, cells), (-1, shuffled)]:
                scores = TreePredictor(tree, 3).probabilities(Matrix(rows, matrix.levels), 1)
                falls[index, origin] += sign * np.mean(
                    [scores[labels == c, c].mean() for c in range(3)]
                )
    found = importances(forest, X, y, origins=origins)
    assert found.permutation[0] > 0.1
    np.testing.assert_allclose(found.permutation, falls.mean(axis=0), atol=0.012)


def test_without_out_of_bag_rows_nothing_is_claimed():
    X, y = np.arange(8.0)[:, None], np.arange(8, dtype=np.int32) // 4
    forest = RandomForestClassifier(3, bootstrap=False).fit(X, y)
    assert np.isnan(importances(forest, X, y)).all()


@pytest.mark.parametrize(
    ("sizes", "total", "taken"),
    [([5, 1000], 100, [5, 95]), ([60, 1000], 100, [50, 50]), ([0, 3, 9], 100, [0, 3, 9])],
)
def test_small_classes_stay_whole(sizes, total, taken):
    assert np.minimum(sizes, class_quota(np.array(sizes), total)).tolist() == taken
