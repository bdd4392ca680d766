"""What-if values, against brute force through `predict`."""

import numpy as np
import polars as pl
import pytest

import ginigrove
from tests.workflow.helpers import customers, three_classes, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def coarse(rows):
    """Amounts have one decimal, so that every value can be tried. Some are missing."""
    amount = pl.when(pl.col("age") % 11 != 0).then(pl.col("amount").round(1) + 4).round(1)
    return rows.with_columns(amount.alias("amount"))


def check_by_brute_force(model, trained, column, step):
    rows = coarse(customers(25, 1)).drop("y")
    found = model.predict(rows, what_if=column)
    low, high = trained[column].min(), trained[column].max()
    grid = (np.arange(round(low / step), round(high / step) + 1) * step).round(6)
    for row, own in zip(rows.iter_slices(1), found.iter_rows(named=True), strict=True):
        value = own[f"what_if_{column}"]
        tried = row[[0] * len(grid)].with_columns(pl.Series(column, grid))
        changing = grid[model.predict(tried)["prediction"].ne_missing(own["prediction"]).to_numpy()]
        assert (value is None) == (len(changing) == 0)
        if value is not None:
            assert value in changing
            if (origin := row[column].item()) is not None:
                assert abs(value - origin) == pytest.approx(np.abs(changing - origin).min())
    return found[f"what_if_{column}"].count()


@pytest.mark.parametrize("learner", ginigrove.learners.LEARNERS)
def test_no_nearer_value_changes_the_decision(learner):
    rows = coarse(customers(300))
    model = train(rows, learner=learner, trees=15)
    assert check_by_brute_force(model, rows, "amount", 0.1) > 10
    check_by_brute_force(model, rows, "age", 1)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (three_classes, {}),
        (three_classes, {"learner": "boosted", "positive": "mid"}),
        (customers, {"abstain": "accuracy:0.9", "confidence": None}),
        (customers, {"goal": "cost:fp=4,fn=amount", "learner": "logistic"}),
    ],
)
def test_other_rules_are_searched_too(make, options):
    rows = coarse(make(300)).fill_null(4.0)
    model = train(rows, trees=15, **options)
    if "goal" in options:  # A cost cannot be missing.
        new = coarse(customers(25, 1)).drop_nulls().drop("y")
        found = model.predict(new, what_if="amount")
        again = model.predict(new.with_columns(amount=found["what_if_amount"]).drop_nulls())
        assert len(again) > 10 and (again["prediction"] != found.drop_nulls()["prediction"]).all()
    else:
        assert check_by_brute_force(model, rows, "amount", 0.1) > 10


def test_a_level_is_one_that_changes_the_decision_if_any_does():
    model, rows = train(customers()), customers(200, 1).drop("y")
    found = model.predict(rows, what_if=["city", "AMOUNT"])
    changes = {
        city: model.predict(rows.with_columns(city=pl.lit(city)))["prediction"]
        != found["prediction"]
        for city in ("ant", "bee", "cat")
    }
    for place, level in enumerate(found["what_if_city"]):
        assert level in ([city for city in changes if changes[city][place]] or [None])
    assert 0 < found["what_if_city"].count() < len(rows)
    for place in range(5):
        record = model.predict(rows.row(place, named=True), what_if=["city", "amount"])
        assert record == found.row(place, named=True)


def test_a_question_with_no_answer_is_refused():
    model, rows = train(customers(), drop="age"), customers(5, 1)
    with pytest.raises(ginigrove.InputError, match="no column 'age'"):
        model.predict(rows, what_if="age")
    with pytest.raises(ginigrove.InputError, match="depends on the other rows"):
        model.decide("top:3").predict(rows, what_if="amount")
