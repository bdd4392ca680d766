"""Copied rows count once, and rows that are equal by chance all count."""

import numpy as np
import polars as pl
import pytest

from ginigrove.tables.checks.copies import original_rows
from ginigrove.workflow.compare import learners
from ginigrove.workflow.inputs.options import TrainOptions
from tests.workflow.helpers import codes, customers, train

ROWS = customers(300)
FRAUD = ROWS.filter(y="fraud")
COPIES = {
    "a few, ten times": [ROWS[:15]] * 10,
    "all, three times": [ROWS] * 2,
    "oversampled until the rare class is common": [
        FRAUD.sample(400, with_replacement=True, seed=0)
    ],
    "a join": [ROWS[np.repeat(np.arange(300), np.random.default_rng(0).poisson(1, 300))]],
}


@pytest.fixture(scope="module")
def plain():
    return train(ROWS, tune=False)


@pytest.mark.parametrize("kind", COPIES)
def test_copies_give_the_plain_tables_model_and_figures(plain, kind):
    table = pl.concat([ROWS, *COPIES[kind]])
    model, new = train(table, tune=False), customers(seed=1)
    assert [(n.code, n.count) for n in model.evaluation.warnings] == [
        ("duplicates", len(table) - 300)
    ]
    assert model.evaluation.metrics == plain.evaluation.metrics
    assert model.predict(new).equals(plain.predict(new))


def test_a_copy_has_its_originals_score_and_a_bag_names_the_users_rows(plain):
    places = np.repeat(np.arange(300), 2)
    forest, expected = train(ROWS[places], tune=False).forest, plain.forest
    np.testing.assert_array_equal(
        forest.oob_decision_function_, expected.oob_decision_function_[places]
    )
    np.testing.assert_array_equal(
        forest.estimators_samples_[0], 2 * expected.estimators_samples_[0]
    )


def test_copies_are_found_under_a_new_row_number_and_hide_no_identifier():
    table = pl.concat([ROWS.with_columns(name=pl.format("n{}x", pl.int_range(300)))] * 3)
    found = train(table.with_row_index("id"), tune=False).evaluation
    assert found.rows == 300 and found.columns["id"] == found.columns["name"] == "ignored"


def test_a_group_or_another_time_says_that_equal_rows_are_separate_cases():
    table = pl.concat([ROWS] * 2).with_columns(case=pl.int_range(600))
    assert train(table, group="case", tune=False).evaluation.rows == 600
    assert train(table, time="case", tune=False).evaluation.training_rows == 600
    assert (
        train(table.with_columns(pl.col("case") % 300), time="case").evaluation.training_rows == 300
    )


def test_compare_counts_copies_once(monkeypatch):
    monkeypatch.setattr(learners, "baselines", dict)
    options = TrainOptions(target="y", trees=10, tune=False)
    result = learners.compare_models(pl.concat([ROWS] * 3), options)
    assert result.evaluations["forest"].rows == 300 and "duplicates" in codes(result)


def coarse(kind, random, rows):
    if kind == "few categories":
        x = random.integers(0, 3, (rows, 3))
    elif kind == "many skewed categories":
        x = random.geometric(0.6, (rows, 8))
    elif kind == "a product's details":
        x = random.random((rows // 15, 4))[random.integers(rows // 15, size=rows)]
    elif kind == "columns that move together":
        x = (random.normal(size=(rows, 1)) * 2 + random.normal(size=(rows, 8)) * 0.3).round()
    elif kind == "unused accounts":
        x = random.exponential(size=(rows, 20)) * (random.random((rows, 1)) < 0.6)
    elif kind == "a designed experiment":
        x = np.tile(np.indices((4, 4, 4)).reshape(3, -1).T, (rows // 64, 1))
    signal = (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()
    return pl.DataFrame(x), signal


@pytest.mark.parametrize("noise", [0.3, 2])
@pytest.mark.parametrize(
    "kind",
    [
        "few categories",
        "many skewed categories",
        "a product's details",
        "columns that move together",
        "unused accounts",
        "a designed experiment",
    ],
)
def test_rows_that_are_equal_by_chance_are_no_copies(kind, noise):
    for seed, rows in enumerate([640, 640, 6400]):
        random = np.random.default_rng(seed)
        features, signal = coarse(kind, random, rows)
        labels = (signal + noise * random.normal(size=rows) > 1).astype(np.int32)
        assert original_rows(features, labels) is None, seed


def test_a_coarse_table_repeated_whole_keeps_its_chance_repeats():
    random = np.random.default_rng(0)
    features, signal = coarse("many skewed categories", random, 2000)
    labels = (signal + random.normal(size=2000) > 1).astype(np.int32)
    originals = original_rows(pl.concat([features] * 3), np.tile(labels, 3))
    assert np.unique(originals).tolist() == list(range(2000))


def test_a_class_oversampled_at_random_shows_among_coarse_columns():
    random = np.random.default_rng(0)
    x = random.integers(0, 5, (1000, 5))
    labels = (x[:, 0] + 2 * random.normal(size=1000) > 4.5).astype(np.int32)
    rows = np.append(np.arange(1000), random.choice(np.flatnonzero(labels), 700))
    kept = np.unique(original_rows(pl.DataFrame(x[rows]), labels[rows]))
    assert np.bincount(labels[rows[kept]]) == pytest.approx(np.bincount(labels), rel=0.15)
