"""Every split against brute force, on each search path."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

from ginigrove import RandomForestClassifier
from ginigrove.forest.fit import fitter as forest_module
from ginigrove.forest.grow import grower
from ginigrove.forest.grow.grower import grow_forest
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import split_column
from ginigrove.forest.split import ranking
from ginigrove.forest.split.settings import SearchPaths
from tests.forest.twin import Twin

NEVER = 10**9
BUCKETS = SearchPaths(max_compare_work=-NEVER, min_count_rows=NEVER, max_sort_rows=0)
COARSE = BUCKETS._replace(min_bucket_bits=2, max_bucket_bits=2, max_exact_buckets=1)
PATHS = {
    "default": SearchPaths(),
    "comparing": SearchPaths(max_compare_work=NEVER, min_count_rows=NEVER),
    "blocks, and sparse cells by row": SearchPaths(
        least_block_rows=5, block_growth=3, sparse_row_cost=1 / NEVER
    ),
    "counting in a block": SearchPaths(least_block_rows=40, min_count_rows=-NEVER),
    "sparse cells by column": SearchPaths(sparse_row_cost=NEVER),
    "counting": SearchPaths(min_count_rows=-NEVER),
    "a bucket a rank": BUCKETS._replace(min_bucket_bits=10),
    "bounded buckets": COARSE,
    "fine bounded buckets": COARSE._replace(min_bucket_bits=5, max_bucket_bits=5),
    "radix sort": COARSE._replace(max_quadratic_sort=0),
    "unpacked": SearchPaths(max_packed_draws=0),
    "unpacked bounded buckets": COARSE._replace(max_packed_draws=0),
    "unpacked plain sort": BUCKETS._replace(max_packed_draws=0, max_sort_rows=NEVER),
}


def make_table(random, n_classes, missing=True):
    n_rows = random.choice([12, 90, 330], p=[0.15, 0.45, 0.4])
    X = np.column_stack([
        random.normal(size=n_rows),
        random.normal(size=n_rows).round(1),
        random.integers(0, 4, n_rows),
        random.exponential(size=n_rows) * (random.random(n_rows) < 0.3),
        random.integers(0, random.choice([3, 40, 400]), n_rows),
        np.full(n_rows, 7.0),
    ])  # fmt: skip
    signal = X @ random.normal(size=6) / X.std(axis=0).clip(1).mean() + random.normal(size=n_rows)
    shares = np.cumsum(random.dirichlet(np.full(n_classes, 2)))[:-1]
    y = np.digitize(signal, np.quantile(signal, shares))
    if missing:
        X[random.random(X.shape) < random.choice([0, 0, 0.1, 0.6], 6)] = np.nan
    return X, y


def random_arguments(random, n_rows):
    limits = [
        {},
        {"min_samples_leaf": int(random.integers(2, 12))},
        {"min_weight_fraction_leaf": random.uniform(0.01, 0.2)},
        {"min_samples_split": 9, "max_depth": 5},
        {"min_impurity_decrease": 0.004},
    ]
    weights = random.exponential(size=n_rows) * (random.random(n_rows) < 0.9)
    arguments, weights = [
        ({}, None),
        ({}, weights),
        ({"max_samples": 2500}, None),
        ({"class_weight": "balanced_subsample"}, None),
        ({"bootstrap": False}, None),
        ({"bootstrap": False}, weights),
    ][random.integers(6)]
    arguments |= random.choice(limits) | {"max_features": int(random.integers(1, 7))}
    return arguments | {"random_state": int(random.integers(2**31))}, weights


def check_on_every_path(monkeypatch, X, y, weights, arguments, convert=np.asarray):
    checked = set()
    monkeypatch.setattr(ranking, "_MIN_COPIED_BYTES", 0)
    for paths in PATHS.values():
        monkeypatch.setattr(forest_module, "grow_forest", partial(grow_forest, paths=paths))
        forest = RandomForestClassifier(1, **arguments).fit(convert(X), y, weights)
        # Paths differ only where rounding breaks a tie, so most trees need no second look.
        if (
            fingerprint := b"".join(part.tobytes() for part in forest._forest.trees)
        ) not in checked:
            checked.add(fingerprint)
            n_splits = Twin(forest, 0, X, y, weights).check()
            assert 2 * n_splits + 1 == len(forest._forest.trees.nodes)


@pytest.mark.parametrize(("n_classes", "n_tables"), [(2, 70), (3, 20), (8, 10), (9, 10), (30, 10)])
def test_gini(monkeypatch, n_classes, n_tables):
    random = np.random.default_rng(n_classes)
    for _ in range(n_tables):
        X, y = make_table(random, n_classes)
        arguments, weights = random_arguments(random, len(y))
        arguments["categorical_features"] = [[], [2, 4]][random.integers(2)]
        check_on_every_path(monkeypatch, X, y, weights, arguments)


@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_entropy(monkeypatch, n_classes):
    random = np.random.default_rng(n_classes)
    for _ in range(15):
        X, y = make_table(random, n_classes)
        arguments, weights = random_arguments(random, len(y))
        check_on_every_path(monkeypatch, X, y, weights, arguments | {"criterion": "entropy"})


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 10])
def test_sparse_columns(monkeypatch, criterion, n_classes):
    random = np.random.default_rng(n_classes)
    for _ in range(10):
        X, y = make_table(random, n_classes, missing=False)
        monkeypatch.setattr(ranking, "_LEAST_DENSE_SHARE", random.choice([0.1, 2]))
        X *= random.random(X.shape) < random.choice([0.03, 0.3, 1], 6)
        arguments, weights = random_arguments(random, len(y))
        arguments["criterion"] = criterion
        check_on_every_path(monkeypatch, X, y, weights, arguments, sparse.csr_array)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
def test_several_outputs(monkeypatch, criterion, convert):
    monkeypatch.setattr(ranking, "_LEAST_DENSE_SHARE", 0.9)
    random = np.random.default_rng(0)
    for _ in range(6):
        X, y = make_table(random, 7, missing=convert is np.asarray)
        y = np.column_stack([y, y % 2, random.integers(0, 3, len(y))])
        arguments, weights = random_arguments(random, len(y))
        arguments |= {"criterion": criterion, "class_weight": None}
        check_on_every_path(monkeypatch, X, y, weights, arguments, convert)


def test_monotonic_constraints(monkeypatch):
    random = np.random.default_rng(0)
    for _ in range(15):
        X, y = make_table(random, 2)
        arguments, _ = random_arguments(random, len(y))
        # Whole weights keep the comparisons of shares with their bounds free of rounding.
        arguments |= {"monotonic_cst": [1, *random.integers(-1, 2, 5)], "class_weight": None}
        check_on_every_path(monkeypatch, X, y, None, arguments)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("arguments", [{}, {"class_weight": "balanced_subsample"}])
def test_a_tree_in_a_batch_is_the_tree_alone(monkeypatch, n_classes, arguments):
    X, y = make_table(np.random.default_rng(4), n_classes)
    arguments = arguments | {"categorical_features": [2, 4], "min_weight_fraction_leaf": 0.01}
    forest = RandomForestClassifier(12, random_state=0, **arguments)
    together = [part.tobytes() for part in forest.fit(X, y)._forest.trees]
    assert Twin(forest, 6, X, y).check() > 0
    monkeypatch.setattr(grower, "_ROWS_A_BATCH", 1)
    assert [part.tobytes() for part in forest.fit(X, y)._forest.trees] == together


@pytest.mark.parametrize("spacing", [1e-3, 2.0**-52])
def test_ranks_of_numbers_that_differ_only_in_their_last_bits(spacing):
    random = np.random.default_rng(0)
    cells = (1.5 + spacing * random.integers(0, 90, (200, 1))) * random.integers(-1, 2, (200, 1))
    ranked = ranking.rank_columns(Matrix(cells, np.zeros(1, np.int64)), np.arange(200), 1)
    values, ranks = np.unique(cells[:, 0], return_inverse=True)
    assert np.array_equal(ranked.values, values) and np.array_equal(ranked.ranks[:200], ranks + 1)


def test_buckets_that_share_a_bit_of_the_sieve(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 1))
    paths = COARSE._replace(min_bucket_bits=9, max_bucket_bits=9)
    monkeypatch.setattr(forest_module, "grow_forest", partial(grow_forest, paths=paths))
    for n_classes in (2, 3):
        y = random.integers(0, n_classes, len(X))
        forest = RandomForestClassifier(1, max_depth=1, bootstrap=False).fit(X, y)
        assert Twin(forest, 0, X, y).check() == 1


def test_of_equal_columns_the_one_drawn_first_is_taken():
    X, y, taken = np.arange(4.0).repeat(3).reshape(4, 3), np.array([0, 0, 1, 1]), set()
    for seed in range(12):
        forest = RandomForestClassifier(1, bootstrap=False, max_features=3, random_state=seed)
        assert Twin(forest.fit(X, y), 0, X, y).check() == 1
        taken.add(split_column(forest._forest.trees.nodes[0]))
    assert taken == {0, 1, 2}


def test_the_twin_notices_a_worse_cut():
    X, y = np.arange(40.0)[:, None], np.arange(40) >= 25
    forest = RandomForestClassifier(1, bootstrap=False).fit(X, y)
    assert Twin(forest, 0, X, y).check() == 1
    forest._forest.trees.nodes["value"][0] -= 1
    with pytest.raises(AssertionError):
        Twin(forest, 0, X, y).check()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_root_of_a_table_with_four_byte_ranks(n_classes):
    random = np.random.default_rng(n_classes)
    x = random.normal(size=80_000)
    y = (np.abs(x + random.normal(size=len(x))) * 1.5).astype(int) % n_classes
    forest = RandomForestClassifier(1, bootstrap=False, max_depth=1).fit(x[:, None], y)
    order = np.argsort(x)
    left = np.cumsum(np.eye(n_classes)[y[order]], axis=0)
    purity = sum((side**2).sum(1) / side.sum(1) for side in (left[:-1], left[-1] - left[:-1]))
    assert np.count_nonzero(x <= forest._forest.trees.nodes["value"][0]) == purity.argmax() + 1
