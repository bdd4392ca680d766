"""Copies count once, separate events all count, and a table that could be either is refused."""

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import read_training_rows
from tests.workflow.helpers import codes, customers, quietly, train

ROWS = customers(300)
FRAUD = ROWS.filter(y="fraud")
COPIES = {
    "a few, ten times": [ROWS[:15]] * 10,
    "oversampled until the rare class is common": [
        FRAUD.sample(400, with_replacement=True, seed=0)
    ],
    "a join": [ROWS[np.repeat(np.arange(300), np.random.default_rng(0).poisson(1, 300))]],
}


def read(table, **options):
    return read_training_rows(table, TrainOptions(target="y", **options))


def with_ids(table):
    return table.with_columns(case_id=pl.format("c{}", pl.int_range(pl.len())))


@pytest.fixture(scope="module")
def plain():
    return train(ROWS, tune=False)


def assert_same_model(model, plain, copies):
    found = [(n.code, n.count) for n in model.evaluation.warnings if n.code != "identifier"]
    assert found == [("duplicates", copies)]
    assert model.evaluation.metrics == plain.evaluation.metrics
    assert model.predict(customers(seed=1)).equals(plain.predict(customers(seed=1)))


@pytest.mark.parametrize("kind", COPIES)
def test_without_evidence_the_user_says_what_equal_rows_are(plain, kind):
    table = pl.concat([ROWS, *COPIES[kind]])
    with pytest.raises(ginigrove.InputError, match=r"--repeats events.*--repeats copies") as stop:
        train(table, tune=False)
    assert "original rows" in str(stop.value) or not kind.startswith("oversampled")
    assert_same_model(train(table, tune=False, repeats="copies"), plain, len(table) - 300)
    assert len(read(table, repeats="events").codes) == len(table)


@pytest.mark.parametrize("kind", COPIES)
def test_a_repeated_id_means_copies_and_distinct_ids_or_times_mean_events(plain, kind):
    table = pl.concat([ROWS, *COPIES[kind]])
    joined = table.join(with_ids(ROWS), ROWS.columns, maintain_order="left")
    assert_same_model(train(joined, tune=False), plain, len(table) - 300)
    assert len(read(joined, drop="case_id").codes) == 300
    assert len(read(with_ids(table)).codes) == len(table)
    assert len(read(table.with_row_index("order_id")).codes) == len(table)
    timed = table.with_columns(at=pl.int_range(pl.len()) * 7.5).sample(fraction=1, shuffle=True)
    assert len(read(timed, time="at").codes) == len(read(timed, drop="at").codes) == len(table)


@pytest.mark.parametrize("name", ["Unnamed: 0", "index", "n"])
def test_a_row_number_is_no_evidence(name):
    table = pl.concat([ROWS, *COPIES["oversampled until the rare class is common"]])
    with pytest.raises(ginigrove.InputError, match="--repeats"):
        read(table.with_row_index(name))


def test_two_ids_that_contradict_each_other_are_no_evidence():
    joined = with_ids(ROWS)[np.append(np.arange(300), np.flatnonzero(ROWS["y"] == "fraud"))]
    with pytest.raises(ginigrove.InputError, match="--repeats"):
        read(joined.with_row_index("line_id"))


def test_a_table_that_is_repeated_evenly_counts_once(plain):
    assert_same_model(train(pl.concat([ROWS] * 3), tune=False), plain, 600)


def test_a_few_equal_rows_all_count():
    table = customers(3000)
    assert len(read(pl.concat([table, table[:60]])).codes) == 3060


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
    assert len(read(table, group="case").codes) == len(read(table, time="case").codes) == 600
    assert len(read(table.with_columns(pl.col("case") % 300), time="case").codes) == 300


def test_compare_counts_copies_once():
    result = quietly(ginigrove.compare, pl.concat([ROWS] * 3), "y", trees=10, tune=False)
    assert result.evaluations["forest"].rows == 300 and "duplicates" in codes(result)


def coarse(kind, random, rows):
    if kind == "few categories":
        x = random.integers(0, 3, (rows, 3))
    elif kind == "sparse cells":
        x = random.integers(0, 4, (rows, 5))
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
        "sparse cells",
        "many skewed categories",
        "a product's details",
        "columns that move together",
        "unused accounts",
        "a designed experiment",
    ],
)
def test_rows_that_are_equal_by_chance_all_count(kind, noise):
    for seed, rows in enumerate([640, 640, 6400]):
        random = np.random.default_rng(seed)
        features, signal = coarse(kind, random, rows)
        found = read(features.with_columns(y=signal + noise * random.normal(size=rows) > 1))
        assert len(found.codes) == rows and found.groups is None, seed


def test_a_class_that_follows_a_rule_is_not_taken_as_oversampled():
    x = np.random.default_rng(0).integers(0, 4, (8000, 5))
    table = pl.DataFrame(x).with_columns(y=(x[:, 0] == x[:, 1]) & (x[:, 1] == x[:, 2]))
    assert len(read(table).codes) == 8000


def test_a_coarse_table_repeated_whole_keeps_its_chance_repeats():
    random = np.random.default_rng(0)
    features, signal = coarse("many skewed categories", random, 2000)
    table = features.with_columns(y=signal + random.normal(size=2000) > 1)
    assert read(pl.concat([table] * 3)).features.equals(read(table).features)


@pytest.mark.parametrize(("levels", "rows", "added"), [(5, 1000, 700), (4, 3000, 1500)])
def test_a_class_oversampled_at_random_shows_among_coarse_columns(levels, rows, added):
    random = np.random.default_rng(0)
    x = random.integers(0, levels, (rows, 5))
    labels = x[:, 0] + 2 * random.normal(size=rows) > 4.5
    drawn = np.append(np.arange(rows), random.choice(np.flatnonzero(labels), added))
    table = pl.DataFrame(x).with_columns(y=labels)[drawn]
    with pytest.raises(ginigrove.InputError, match="original rows"):
        read(table)
    kept = read(table, repeats="copies").codes
    assert np.bincount(kept) == pytest.approx(np.bincount(labels), rel=0.15)


def oversampled(method, columns, decimals, times):
    random = np.random.default_rng(columns)
    x = (random.normal(size=(1500, columns)) * np.geomspace(1, 50, columns)).round(decimals)
    labels = x[:, 0] + random.normal(size=1500) > 1.8
    rare = x[labels]
    starts = random.integers(len(rare), size=int(times * len(rare)))
    if method == "smote":
        nearest = ((rare[:, None] - rare) ** 2).sum(axis=2).argsort(axis=1)
        ends = nearest[starts, random.integers(1, 6, len(starts))]
        made = rare[starts] + random.random((len(starts), 1)) * (rare[ends] - rare[starts])
    else:
        made = rare[starts] + 0.02 * x.std(axis=0) * random.normal(size=(len(starts), columns))
    table = pl.DataFrame(np.vstack([x, made.round(decimals)]))
    return table.with_columns(y=np.append(labels, np.ones(len(made), bool))), int(labels.sum())


@pytest.mark.parametrize("method", ["smote", "noise"])
@pytest.mark.parametrize(("columns", "decimals", "times"), [(4, 12, 8), (6, 3, 3), (20, 12, 2)])
def test_near_copies_stop_the_run_and_can_be_taken_out(method, columns, decimals, times):
    table, real = oversampled(method, columns, decimals, times)
    assert len(read(table[:1500]).codes) == 1500
    with pytest.raises(ginigrove.InputError, match=r"SMOTE.*--repeats.*original rows"):
        read(table)
    assert read(table, repeats="copies").codes.sum() == pytest.approx(real, rel=0.25)


def frequency_table():
    random = np.random.default_rng(0)
    x = random.integers(0, 3, (3000, 2))
    rows = pl.DataFrame(x).with_columns(y=x[:, 0] + 2 * random.normal(size=3000) > 3)
    rows = rows.sort(rows.columns)
    return rows, rows.group_by(rows.columns, maintain_order=True).len("cases")


def test_a_frequency_table_gives_the_model_of_the_rows_that_it_counts():
    rows, counts = frequency_table()
    expected = train(rows, test=rows)
    for role in ("count", "weight"):
        model = train(counts, test=counts, **{role: "cases"})
        assert model.evaluation.metrics == expected.evaluation.metrics
        assert model.evaluation.rows == 3000 and model.evaluation.columns["cases"] == "count"
        assert ("frequency_table" in codes(model)) == (role == "weight")


@pytest.mark.parametrize(("count", "fault"), [(1.5, "whole"), (-1, "negative"), (1e9, "between")])
def test_bad_counts_are_refused(count, fault):
    with pytest.raises(ginigrove.InputError, match=fault):
        read(frequency_table()[1].with_columns(cases=count), count="cases")
