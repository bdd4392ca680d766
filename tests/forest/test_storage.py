import numpy as np
import pytest

from ginigrove import RandomForestClassifier
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.storage import trees_from_arrays, trees_to_arrays


@pytest.fixture(scope="module")
def fitted():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(80, 2)), random.integers(0, 6, 80)])
    X[random.random(X.shape) < 0.1] = np.nan
    forest = RandomForestClassifier(4, min_samples_leaf=2, categorical_features=[2], random_state=0)
    forest.fit(X, random.integers(0, 3, 80))
    return forest._forest.trees, forest._encode(X)


def shares(trees, matrix):
    return TreePredictor(trees, 3).probabilities(matrix, 1)


def test_trees_come_back_with_the_same_answers(fitted):
    trees, matrix = fitted
    restored = trees_from_arrays(trees_to_arrays(trees), matrix.levels, 3)
    np.testing.assert_array_equal(shares(restored, matrix), shares(trees, matrix))


def test_altered_arrays_are_refused_or_still_form_trees(fitted):
    trees, matrix = fitted
    random, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        arrays = trees_to_arrays(trees)
        name = random.choice(list(arrays))
        array = arrays[name]
        first, second = random.integers(len(array), size=2)
        if (change := random.integers(3)) == 0:
            array[first] = random.choice([0, 1, 2, 3, 6, 255])
        elif change == 1:
            array[first], array[second] = array[second], array[first]
        else:
            arrays[name] = array[:first]
        try:
            restored = trees_from_arrays(arrays, matrix.levels, 3)
        except ValueError:
            refused += 1
        else:
            assert change != 2, f"a shortened {name} was accepted"
            np.testing.assert_allclose(shares(restored, matrix).sum(axis=1), 1)
    assert 500 < refused < 1500


def test_monotonic_trees_keep_their_order_exactly_and_their_bits_in_a_file():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(400, 2)), random.exponential(size=400)
    y = X[:, 0] + random.normal(size=400) > 0
    forest = RandomForestClassifier(9, monotonic_cst=[1, 0], bootstrap=False, random_state=0)
    trees = forest.fit(X, y, weights)._forest.trees
    assert not trees.entry_rows.all() and not trees.entry_weight.all()
    grid = np.column_stack([np.tile(np.sort(X[:, 0]), 40), X[:40, 1].repeat(400)])
    shares = forest.predict_proba(grid)
    assert np.diff(shares[:, 1].reshape(40, 400)).min() == 0
    loaded = trees_from_arrays(trees_to_arrays(trees), np.zeros(2, np.int64), 2)
    assert np.array_equal(TreePredictor(loaded, 2).probabilities(forest._encode(grid), 1), shares)
