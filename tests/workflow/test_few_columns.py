"""--use and --max-columns."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.workflow.train import elimination
from tests.workflow import helpers
from tests.workflow.helpers import codes, customers, saved_bytes, three_classes

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")
train = partial(helpers.train, threads=1)


def noise(rows, columns, seed=0):
    return pl.DataFrame(np.random.default_rng(seed + 9).normal(size=(rows, columns)))


def used(model):
    return {entry["column"] for entry in model.importance}


def test_use_is_the_opposite_of_drop():
    rows = customers().with_row_index("id")
    kept, dropped = train(rows, use=["Amount", "city"]), train(rows, drop=["id", "age"])
    assert kept.predict(rows).equals(dropped.predict(rows)) and "identifier" not in codes(kept)
    assert used(train(rows, use=["id", "age"])) == {"id", "age"}
    for options, message in [
        ({"use": "age", "drop": "age"}, "both --use and --drop"),
        ({"use": "y"}, "is the target"),
        ({"use": "ag"}, "Did you mean 'age'"),
    ]:
        with pytest.raises(ginigrove.InputError, match=message):
            train(rows, **options)


def test_use_still_keeps_a_customers_rows_together():
    rows = customers().with_columns(customer_id=pl.int_range(400) // 4 + 5_000)
    assert train(rows, use="amount").evaluation.groups == 100


def test_the_columns_that_matter_are_kept_and_alone_are_needed(tmp_path):
    rows = customers(600).hstack(noise(600, 2))
    train(rows, max_columns=2, increasing="column_0").save(tmp_path / "m.grove")
    model = ginigrove.load(tmp_path / "m.grove")
    selection = model.evaluation.selection
    assert selection.kept == {"amount": 1, "city": 1} and used(model) == {"amount", "city"}
    assert [step.columns for step in selection.steps] == [1, 2, 3, 4, 5]
    one, two = (step.metrics["roc_auc"].value for step in selection.steps[:2])
    assert one < two == pytest.approx(model.evaluation.metrics["roc_auc"].value, abs=0.02)
    plain = train(rows, use=["amount", "city"])
    narrow = rows.select("amount", "city")
    scores = (own.forest.predict_proba(own.features(narrow)) for own in (model, plain))
    assert np.array_equal(*scores)
    assert "selection" in model.figures()
    assert len(ginigrove.train(rows, like=model, max_columns=None).importance) == 5


def test_the_choice_does_not_flatter_noise(monkeypatch):
    monkeypatch.setattr(elimination, "_TRIAL_TREES", (30, 100))
    monkeypatch.setattr(elimination, "_FOLDS_OF_FEW", 5)
    rows = noise(120, 400).with_columns(y=pl.int_range(120) % 2)
    model = train(rows, max_columns=5, learner="logistic")
    honest = model.evaluation.metrics["roc_auc"]
    flattered = train(rows, use=used(model), learner="logistic").evaluation.metrics["roc_auc"]
    assert honest.low < 0.5 < honest.high and flattered.low > 0.6
    assert "no_signal" in codes(model)
    sizes = [step.columns for step in model.evaluation.selection.steps]
    assert sizes == [*range(1, 11), 12, 15, 19, 25, 50, 100, 200, 400]


@pytest.mark.parametrize(
    "options",
    [{"time": "at", "backtest": 2}, {"group": "at", "weight": "w"}, {"test": customers(99, 1)}],
    ids=["time", "group", "test"],
)
def test_it_works_with_each_way_of_holding_rows_out(options):
    rows = customers(300).with_columns(at=pl.int_range(300) // 3, w=pl.col("age") % 3 + 1)
    model = train(rows, max_columns=1, trees=20, params={"min_samples_leaf": 10}, **options)
    assert used(model) == {"amount"} and model.evaluation.metrics["roc_auc"].value > 0.75
    assert model.evaluation.rows == {"time": 150, "group": 300, "test": 99}[next(iter(options))]


def test_many_classes_and_any_number_of_threads(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    one, two = (train(three_classes(200), max_columns=2, trees=10, threads=n) for n in (1, 2))
    assert saved_bytes(one) == saved_bytes(two) and "amount" in used(one)
    with pytest.raises(ginigrove.InputError, match="does not take --max-columns"):
        ginigrove.compare(customers(), "y", max_columns=2)


def test_too_few_cases_for_the_columns_is_a_warning():
    rows = noise(400, 38).with_columns(y=pl.int_range(400) < 39)
    assert "many_columns" in codes(train(rows))
    assert "many_columns" not in codes(train(rows, use=rows.columns[:7]))
    assert "many_columns" not in codes(train(rows.with_columns(y=pl.int_range(400) < 195)))
