"""Recalibrating, budgets by the period, retraining like an old model, and who changes."""

import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import ginigrove
from ginigrove.workflow.predict import batches
from tests.workflow.helpers import customers, dated, saved_bytes, three_classes, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def reloaded(model, folder):
    model.save(folder / "m.grove")
    return ginigrove.load(folder / "m.grove")


@pytest.fixture(scope="module")
def model():
    return train(customers(1_500, cuts=(1.5,)))


OTHER_SITE = customers(2_000, 1, cuts=(0.6,), noise=1.2)


@pytest.mark.parametrize("method", ["intercept", "slope"])
def test_recalibration_is_a_logistic_regression_on_the_old_log_odds(model, method, tmp_path):
    new = reloaded(model.decide(data=OTHER_SITE, recalibrate=method), tmp_path)
    before, after = (own.predict(OTHER_SITE)["probability"].to_numpy() for own in (model, new))
    truth = (OTHER_SITE["y"] == "fraud").to_numpy()
    assert before.mean() < 0.6 * truth.mean()
    assert after.mean() == pytest.approx(truth.mean(), abs=1e-3)
    slope = LogisticRegression(C=np.inf).fit(logit(before)[:, None], truth).coef_.item()
    fitted = np.polyfit(logit(before), logit(after), 1)[0]
    assert slope < 0.8 and fitted == pytest.approx(slope if method == "slope" else 1, abs=0.02)
    record = new.evaluation.recalibration
    assert (record.method, record.rows) == (method, 2_000)
    assert (record.mean_before, record.mean_after) == pytest.approx((before.mean(), after.mean()))
    brier = new.evaluation.metrics["brier"]
    assert brier.value > brier.face_value == pytest.approx(np.mean((after - truth) ** 2))


def test_costs_by_row_update_the_intercept_unless_told_otherwise(model):
    def flagged(**options):
        new = model.decide("cost:fp=40,fn=age", data=OTHER_SITE, **options)
        return (new.predict(OTHER_SITE)["prediction"] == "fraud").sum()

    assert flagged() == flagged(recalibrate="intercept") > 1.5 * flagged(recalibrate="off")
    assert model.decide("f2", data=OTHER_SITE).evaluation.recalibration is None
    with pytest.raises(ginigrove.InputError, match="needs fresh labelled rows"):
        model.decide("f2", recalibrate="slope")


def test_many_classes_are_recalibrated_to_their_new_shares():
    fresh = customers(1_000, 1, ("low", "mid", "top"), (-1.2, 0.0))
    new = train(three_classes()).decide(data=fresh, recalibrate="intercept")
    shares = [(fresh["y"] == label).mean() for label in new.classes]
    np.testing.assert_allclose(new.predict_proba(fresh).mean(axis=0), shares, atol=1e-3)


@pytest.mark.parametrize(("period", "every"), [("day", "1d"), ("week", "1w"), ("month", "1mo")])
def test_a_budget_takes_the_best_rows_of_each_period(period, every, tmp_path, monkeypatch):
    model = reloaded(train(dated(1_500), time="day", goal=f"top:3/{period}"), tmp_path)
    rows = dated(700, 1, date(2025, 12, 1), 75)
    monkeypatch.setattr(batches, "_CELLS_AT_ONCE", 300)
    scored = rows.hstack(model.predict(rows))
    place = (-pl.col("probability")).rank("ordinal").over(pl.col("day").dt.truncate(every))
    flagged = scored["prediction"] == "fraud"
    assert flagged.equals(scored.select(place <= 3).to_series())
    figures = ginigrove.evaluate(rows, model=model).confusion
    assert figures.tp + figures.fp == flagged.sum() == model.monitor(rows).flagged.rows
    assert figures.tp == (flagged & (rows["y"] == "fraud")).sum()
    with pytest.raises(ginigrove.InputError, match="no column 'day'"):
        model.predict(rows.drop("day"))


def test_a_backtest_gives_each_period_the_whole_budget():
    e = train(dated(1_500), time="day", goal="top:20", backtest=3).evaluation
    flags = [level.rows * level.metrics["flagged"].value for level in e.by["period"].levels]
    assert flags == pytest.approx([20, 20, 20]) and e.periods == 3


def test_a_budget_by_the_month_needs_dates():
    with pytest.raises(ginigrove.InputError, match="needs --time"):
        train(dated(300), goal="top:5/month")
    with pytest.raises(ginigrove.InputError, match="needs dates"):
        train(dated(300), goal="top:5/month", time="age")


def test_like_gives_the_model_that_the_same_options_would(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    options = {"goal": "recall:0.8", "time": "day", "gap": "7d", "drop": "age", "by": "city"}
    options |= {"increasing": "amount", "seed": 3, "params": {"max_depth": 4}, "positive": "fraud"}
    old = train(dated(600), cutoff="2025-05-01", **options)
    rows = dated(600, 1, date(2026, 1, 1))
    assert saved_bytes(ginigrove.train(rows, like=old)) == saved_bytes(train(rows, **options))
    # A value that is the default still counts as given.
    again = ginigrove.train(rows, like=old, goal="f1", seed=0)
    assert saved_bytes(again) == saved_bytes(train(rows, **options | {"goal": "f1", "seed": 0}))


def test_like_keeps_the_kinds_and_the_positive_class():
    code = pl.col("age") % 4
    old = train(customers().with_columns(code=code.cast(pl.String).replace("3", "X")))
    rows = customers(seed=1, cuts=(-1,)).with_columns(code=code % 3)
    fresh, new = train(rows), ginigrove.train(rows, like=old)
    assert (fresh.positive, fresh.evaluation.columns["code"]) == ("ok", "number")
    assert (new.positive, new.evaluation.columns["code"]) == ("fraud", "category")
    assert ginigrove.train(rows, like=old, number="code").evaluation.columns["code"] == "number"
    for column, other in ("day", "age"), ("day", "city"), ("age", "city"):
        with pytest.raises(ginigrove.InputError, match=f"'{column}' held .* for the old model"):
            ginigrove.train(dated(200).with_columns(**{column: other}), like=train(dated(200)))


def test_like_says_which_columns_came_and_went():
    old = train(customers().with_columns(note=pl.col("age") * 2), drop=["age", "note"])
    rows = customers(seed=1).with_columns(outcome=pl.col("y")).drop("city")

    def used(**given):
        new = ginigrove.train(rows, like=old, **given)
        told = [n.column for n in new.evaluation.warnings if n.code == "changed_columns"]
        return {entry["column"] for entry in new.importance}, told

    assert used() == ({"amount"}, ["city", "outcome"])
    assert used(keep="age") == ({"amount", "age"}, ["city", "outcome"])
    assert used(drop="outcome") == ({"amount", "age"}, ["city", "age"])
    assert used(use="age") == ({"age"}, [])
    with pytest.raises(ginigrove.InputError, match="has 'day' as its --time"):
        ginigrove.train(customers(), like=train(dated(400), time="day"))


def test_like_takes_a_frame_of_test_rows_and_an_iterator_of_columns():
    old = train(dated(400), time="day", backtest=2)
    new = ginigrove.train(dated(400, 1), like=old, test=dated(150, 2), drop=iter(["age"]))
    assert new.evaluation.rows == 150 and new.evaluation.columns["age"] == "ignored"


def test_like_keeps_a_fixed_threshold_and_serves_compare(model):
    old, rows = model.decide(threshold=0.25), customers(200, 1)
    assert ginigrove.train(rows, like=old).threshold == 0.25
    assert ginigrove.train(rows, like=old, goal="f2").evaluation.goal == "f2"
    compared = ginigrove.compare(rows, like=model.decide("f2"))
    assert compared.metric == "f2" and compared.train().positive == "fraud"


def test_like_takes_a_model_that_records_no_options():
    folder = Path(__file__).parents[1] / "released" / "format_1"
    old, rows = ginigrove.load(folder / "model.grove"), pl.read_csv(folder / "rows.csv")
    labels = pl.Series(old.evaluation.target, [old.classes[n % 3] for n in range(len(rows))])
    new = ginigrove.train(rows.with_columns(labels), like=old).evaluation
    assert old.provenance is None
    assert (new.goal, new.positive) == (old.evaluation.goal, old.positive)
    assert {e["column"] for e in new.importance} == {e["column"] for e in old.importance}
    with pytest.raises(ginigrove.InputError, match="none of the columns"):
        ginigrove.train(pl.DataFrame([labels, labels.alias("other")]), like=old, group=False)


def test_against_sets_the_old_models_own_answers_beside_the_new():
    rows = customers(300, 2).drop("y")
    old = train(customers(), drop="city", goal="top:40")
    new = train(customers(800, 1))
    found, before = new.predict(rows, against=old, reasons=2), old.predict(rows)
    assert found["previous_prediction"].equals(before["prediction"])
    assert found["previous_probability"].equals(before["probability"])
    assert found["changed"].equals(found["prediction"] != before["prediction"])
    assert found["change_reason_1"].is_not_null().equals(found["changed"])
    # Only the new model knows that the risk is higher in this city.
    raised = found.filter("changed", rows["city"] == "cat", prediction="fraud")
    assert len(raised) > 10
    for reasons in raised.select("^change_reason_.$").iter_rows():
        assert any(own.startswith("city = cat (+0.00 to +0.") for own in reasons)
        ends = (re.search(r"\((\S+) to (\S+)\)", own).groups() for own in reasons)
        first, second = (abs(float(after) - float(before)) for before, after in ends)
        assert first > second - 0.02  # The effects are written with two digits.
    with pytest.raises(ginigrove.InputError, match="same classes"):
        new.predict(rows, against=train(three_classes()))


@pytest.fixture(scope="module")
def watched():
    rare = pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("kiosk"))
    shops = pl.coalesce(rare, pl.format("s{}", pl.int_range(pl.len()) % 30)).alias("shop")
    return train(dated(5_000).with_columns(shops), trees=60, tune=False), shops


def later(shops, **changes):
    return dated(3_000, 1, date(2025, 7, 1), 92).with_columns(shops).with_columns(**changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"age": pl.col("age") * 1.5}, "higher values"),
        ({"age": pl.col("age") - 12}, "lower values"),
        ({"amount": pl.col("amount") * 2}, "more varied values"),
        ({"shop": pl.when(pl.col("age") > 55).then(pl.lit("kiosk")).otherwise("shop")}, "more of"),
        ({"day": pl.col("day").dt.offset_by("-5y")}, "dates before all of training"),
    ],
)
def test_the_monitor_names_the_direction_and_what_to_do(watched, changes, words):
    result = watched[0].monitor(later(watched[1], **changes).drop("y"))
    assert result.alarm and result.shifted == tuple(changes)
    assert result.columns[0].change.startswith(words)
    assert any("--like" in step for step in result.advice)


def test_a_rounding_error_is_no_shift():
    def rows(seed):
        return customers(3_000, seed).with_columns(rate=(pl.col("age") % 5 + 1) / 10)

    model = train(rows(0), trees=60, tune=False)
    for moved in (pl.col("rate") - 1e-9, pl.col("rate") + 1e-9, pl.col("rate") * (1 - 1e-7)):
        assert not model.monitor(rows(1).with_columns(moved)).shifted
    assert model.monitor(rows(1).with_columns(pl.col("rate") + 0.05)).shifted == ("rate",)


def test_labels_that_show_a_collapse_raise_an_alarm(watched):
    model, rows = watched[0], later(watched[1])
    assert not model.monitor(rows).alarm
    result = model.monitor(rows.with_columns(pl.col("y").shuffle(0)))
    assert result.alarm and not result.shifted
    assert set(result.labelled.fallen) == {"precision", "recall"}
