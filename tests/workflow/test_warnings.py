"""Each guard fires on the mistake that it is for, and stays quiet without it."""

import warnings

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.tables.checks.overlap import row_digests
from tests.workflow.helpers import codes, customers, quietly, three_classes, train

ROWS, NEW = customers(), customers(seed=1)
IS_FRAUD = (ROWS["y"] == "fraud").to_numpy()
NOISE = np.random.default_rng(5).normal(size=400)


@pytest.fixture(scope="module")
def model():
    return train(ROWS)


def codes_raised(work, *arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work(*arguments, **keywords)
    return [getattr(warning.message, "code", warning.message) for warning in caught]


@pytest.mark.parametrize("make", [customers, three_classes])
@pytest.mark.parametrize("seed", range(4))
def test_ordinary_tables_raise_no_warning_of_any_kind(make, seed):
    rows, new = make(seed=seed), make(seed=seed + 10)
    assert codes_raised(ginigrove.train, rows, "y", trees=40, test=new) == []
    model = train(rows)
    assert codes_raised(model.predict, new) == []
    assert codes_raised(ginigrove.evaluate, new, model=model) == []


@pytest.mark.parametrize(
    ("code", "frame", "options"),
    [
        ("identifier", ROWS.with_columns(customer_id=pl.int_range(400) + 1000), {}),
        ("leakage", ROWS.with_columns(refund=IS_FRAUD * (5 + NOISE)), {}),
        ("duplicates", pl.concat([ROWS, ROWS.filter(y="fraud")]), {"repeats": "copies"}),
        ("duplicates", ROWS, {"test": pl.concat([NEW, ROWS[:150]])}),
        ("duplicates", ROWS, {"test": NEW, "group": "age"}),
        ("few_positives", customers(100), {}),
        ("few_positives", ROWS, {"test": NEW[:80]}),
        ("missing_target", ROWS.with_columns(y=pl.when(pl.int_range(400) > 2).then("y")), {}),
        ("few_groups", ROWS.with_columns(site=pl.int_range(400) % 6), {"group": "site"}),
        ("floor_unsupported", ROWS, {"goal": "precision:0.999"}),
        ("unscored_rows", ROWS, {"trees": 9}),
    ],
)
def test_a_mistake_in_training_raises_its_own_code_and_no_other(code, frame, options):
    assert codes_raised(ginigrove.train, frame, "y", **{"trees": 40} | options) == [code]


@pytest.mark.parametrize("copies", [1, 3])
def test_a_leak_that_needs_a_second_column_is_found(copies):
    rows = pl.concat([customers(1200, noise=3)] * copies)
    shift = rows["city"].replace_strict({"ant": 0, "bee": 1, "cat": 1})
    model = train(rows.with_columns(balance=(rows["y"] == "fraud") + shift), trees=60)
    *others, leak = model.evaluation.warnings
    assert [n.code for n in others] == ["duplicates"] * (copies > 1)
    assert (leak.code, leak.column) == ("leakage", "balance") and "rest on 'bal" in leak.message


def test_groups_end_the_flattery_of_repeated_customers():
    random, who = np.random.default_rng(0), np.arange(900) // 6
    traits = random.normal(size=(150, 3))[who] + random.normal(0, 0.01, (900, 3))
    rows = pl.DataFrame(traits).with_columns(customer_id=who, y=random.integers(0, 2, 150)[who])
    flattered, honest = train(rows, group=False), train(rows)
    assert flattered.evaluation.metrics["roc_auc"].value > 0.95
    assert "grouped" in codes(honest)
    assert honest.evaluation.metrics["roc_auc"].value < 0.65
    assert "duplicates" not in codes(honest)
    assert "no_signal" in codes(honest)


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("unseen_category", {"city": pl.col("city").replace("ant", "dog").head(5)}),
        ("matched_spelling", {"city": pl.col("city").str.to_uppercase()}),
        ("unparsed_value", {"age": pl.lit("unknown")}),
        ("drift", {"amount": pl.col("amount") * 100}),
        ("drift", {"age": None}),
    ],
)
def test_a_mistake_at_prediction_raises_its_code(model, code, change):
    rows = NEW.sort("city").head(5) if code == "unseen_category" else NEW
    expected = [code, "flag_rate"] if "amount" in change else [code]
    assert codes_raised(model.predict, rows.with_columns(**change)) == expected


def test_a_model_knows_its_training_rows_in_any_order_and_among_others(model, tmp_path):
    model.save(tmp_path / "model.grove")
    pl.concat([NEW, ROWS.reverse()]).write_csv(tmp_path / "all.csv")
    result = quietly(ginigrove.evaluate, tmp_path / "all.csv", model=tmp_path / "model.grove")
    assert [(n.code, n.count) for n in result.warnings] == [("duplicates", 400)]


def test_coarse_rows_that_repeat_by_chance_are_not_duplicates():
    rows, new = (frame.select(pl.col("amount").round(1), "city", "y") for frame in (ROWS, NEW))
    assert codes(train(rows, test=new)) == []


def test_row_digests_never_change_and_tell_rows_apart():
    def by_hand(row):
        state = 0
        for bits in np.array(row).view(np.uint64).tolist():
            state ^= bits
            for _ in range(2):
                state = (state ^ state >> 32) * 0x9E3779B97F4A7C15 % 2**64
        return state >> 32

    frame = pl.DataFrame({"a": [1.5, -0.0], "b": [None, 7]})
    assert row_digests(frame).tolist() == sorted(map(by_hand, [(1.5, np.inf), (0.0, 7.0)]))
    grid = pl.DataFrame(np.indices((20, 20, 20)).reshape(3, -1).T)
    assert len(set(row_digests(grid))) == 8000


def test_a_floor_that_fails_on_new_rows_is_told():
    shifted = NEW.with_columns(amount=pl.col("amount") - 1.5)
    assert "floor_missed" in codes(train(ROWS, goal="recall:0.7", test=shifted))
    model = train(ROWS, goal="recall:0.7", test=NEW)
    assert codes(model) == []
    assert "floor_missed" in codes_raised(ginigrove.evaluate, shifted, model=model)


def test_scores_for_the_other_class_are_told():
    scores = ROWS["amount"].to_numpy()
    assert "inverted_scores" in codes_raised(ginigrove.evaluate, IS_FRAUD, scores=-scores)
    assert codes_raised(ginigrove.evaluate, IS_FRAUD, scores=scores) == []


def test_train_and_the_threshold_classifier_fall_back_to_folds_by_one_rule():
    """With seven trees some 4% of rows are in every bag, and one class may pass 5% alone."""
    sources, X = set(), ROWS.select("amount", "age")
    for seed in range(12):
        model = train(X.with_columns(y=IS_FRAUD), trees=7, tune=False, seed=seed)
        unscored = np.isnan(model.forest.oob_decision_function_[:, 0])
        worst = max(unscored[IS_FRAUD].mean(), unscored[~IS_FRAUD].mean())
        forest = ginigrove.RandomForestClassifier(7, random_state=seed)
        with warnings.catch_warnings(action="ignore"):
            source = ginigrove.ThresholdClassifier(forest).fit(X, IS_FRAUD).source_
        assert model.evaluation.source == source == ("cv" if worst > 0.05 else "oob")
        sources.add((source, unscored.mean() > 0.05))
    assert {("oob", False), ("cv", False)} <= sources


def test_balanced_bagging_tells_of_a_tiny_class():
    rows = three_classes(900)
    rows[[0, 1, 2, 3], "y"] = "tiny"
    assert "small_bags" in codes(train(rows, bagging="balanced", tune=False))
    assert "small_bags" not in codes(train(rows[4:], bagging="balanced", tune=False))


def test_a_time_column_is_a_feature_only_if_kept():
    rows = ROWS.with_columns(week=pl.int_range(400) // 10)
    assert train(rows, time="week", tune=False).evaluation.columns["week"] == "time"
    model = train(rows, time="week", keep="week", tune=False)
    assert "week" in model.features(rows).columns and model.evaluation.source == "test"
