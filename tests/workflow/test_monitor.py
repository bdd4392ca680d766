"""The check without labels, against counts and figures worked out from the rows themselves."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import ginigrove
from ginigrove.cli import main
from ginigrove.tables.columns.drift import bins_of, count_in_bins, profile_of
from ginigrove.tables.columns.schema import Column
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.monitor.columns import Reference, _signed_roots
from ginigrove.workflow.monitor.counts import check_flagged
from ginigrove.workflow.predict import batches
from tests.workflow.helpers import codes, customers, three_classes, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def table(rows, seed):
    """`amount` and `city` matter. `gain` is mostly 0, and `shop` has many rare levels."""
    random = np.random.default_rng(seed + 100)
    return customers(rows, seed).with_columns(
        gain=random.lognormal(0, 0.5, rows) * (random.random(rows) < 0.15),
        shop=pl.Series(random.integers(0, 700, rows)).cast(pl.String) + "x",
        day=np.datetime64("2024-01-01") + 366 * seed + np.sort(random.integers(0, 85, rows)),
    )


@pytest.fixture(scope="module")
def model():
    return train(table(2000, 0), trees=60, tune=False, positive="fraud", keep="shop")


LATER = table(2000, 1)
UNLABELLED = LATER.drop("y")


def lost(name, share=0.15):
    return pl.when(pl.Series(np.random.default_rng(5).random(len(LATER)) >= share)).then(name)


def test_later_dates_and_chance_levels_raise_no_alarm(model):
    result, predicted = model.monitor(UNLABELLED), model.predict(LATER)
    assert not result.alarm and result.labelled is None
    assert {each.column: each.unseen for each in result.columns}["shop"] > 0.02
    flagged, chance = predicted["prediction"] == "fraud", predicted["probability"]
    confusion = model.evaluation.confusion
    assert result.flagged.rows == flagged.sum()
    assert result.flagged.expected == pytest.approx(confusion.tp + confusion.fp)
    assert result.implied["precision"] == pytest.approx(chance.filter(flagged).mean())
    assert result.implied["recall"] == pytest.approx(chance.filter(flagged).sum() / chance.sum())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("amount") * 1.5, "more varied"),
        (pl.col("gain") * 1.5, "higher"),
        (lost("amount"), "more missing"),
        (lost("city"), "more missing"),
        (lost("day"), "more missing"),
        (lost("city").otherwise(pl.lit("dog")), "more unseen"),
        (lost("shop", 0.7).otherwise(pl.col("shop") + "new"), "more unseen"),
    ],
)
def test_a_shifted_column_is_named_alone(model, change, words):
    result = model.monitor(UNLABELLED.with_columns(change))
    assert result.alarm and result.shifted == (change.meta.output_name(),)
    assert words in result.columns[0].change


def test_psi_and_the_ranking_by_effect(model):
    shifted = UNLABELLED.with_columns(pl.col("age") + 30, pl.col("amount") + 0.4)
    result = model.monitor(shifted)
    amount, age = result.columns[:2]
    assert result.shifted == ("amount", "age") and age.psi > amount.psi
    before, after = (model.predict(rows)["probability"] for rows in (UNLABELLED, shifted))
    assert amount.probability_change == pytest.approx(after.mean() - before.mean(), rel=0.3)
    undone = model.predict(shifted.with_columns(UNLABELLED["age"]))["probability"]
    assert age.effect == pytest.approx((after - undone).abs().mean(), rel=0.4)
    assert result.flagged.shifted

    recoded = UNLABELLED.with_columns(lost("city", 0.3).otherwise(pl.lit("cat")))
    p, q = (np.unique(t["city"], return_counts=True)[1] / 2000 for t in (table(2000, 0), recoded))
    assert model.monitor(recoded).columns[0].psi == pytest.approx(((q - p) * np.log(q / p)).sum())


def test_batches_change_nothing(model, monkeypatch):
    budgeted = model.decide("top:100")
    whole = budgeted.monitor(LATER, by="day")
    monkeypatch.setattr(batches, "_CELLS_AT_ONCE", 900)
    parts = budgeted.monitor(LATER, by="day")
    assert (parts.flagged.rows, parts.flagged.expected, parts.alarm) == (100, None, False)
    assert sum(period.flagged.rows for period in parts.by["day"]) == 100
    rounded = [
        json.loads(json.dumps(each.to_dict()), parse_float=lambda text: round(float(text), 9))
        for each in (whole, parts)
    ]
    assert rounded[0] == rounded[1]


@pytest.mark.parametrize("shape", ["blank", "pending", "dropped", "filled in", "near the cut"])
def test_labels_of_flagged_rows_alone_give_no_recall(model, shape):
    predicted = model.predict(LATER)
    flagged, is_case = predicted["prediction"] == "fraud", LATER["y"] == "fraud"
    seen = flagged | ((predicted["probability"] > 0.2) & (shape == "near the cut"))
    other = {"pending": "pending", "filled in": "ok"}.get(shape)
    rows = LATER.with_columns(pl.when(seen).then("y").otherwise(pl.lit(other)))
    result = model.monitor(rows.filter(flagged) if shape == "dropped" else rows)
    assert result.labelled.precision.value == pytest.approx(is_case.filter(flagged).mean())
    assert np.isnan(result.labelled.recall.value) and "selective_labels" in codes(result)
    assert not result.implied["recall"] > 0.95


def test_whole_labels_give_recall(model):
    flagged, result = model.predict(LATER)["prediction"] == "fraud", model.monitor(LATER)
    expected = flagged.filter(LATER["y"] == "fraud").mean()
    assert result.labelled.recall.value == pytest.approx(expected)
    assert model.decide(threshold=0).monitor(LATER).labelled.recall.value == 1


def test_sampled_negatives_are_judged_as_the_rows_they_stand_for():
    def sampled(rows):
        kept = rows.filter((pl.col("y") == "fraud") | (pl.int_range(pl.len()) % 4 == 0))
        return kept.with_columns(w=pl.when(pl.col("y") == "fraud").then(1).otherwise(4))

    rows, live = sampled(customers(4000)), customers(3000, 1)
    options = {"tune": False, "positive": "fraud", "review": "recall:0.9"}
    weighted, plain = train(rows, weight="w", **options), train(rows.drop("w"), **options)
    restated = plain.decide(prevalence=(rate := (live["y"] == "fraud").mean()))
    assert "amount" in plain.monitor(live).shifted
    for model, later in [(weighted, live), (weighted, sampled(live)), (restated, live)]:
        result = model.monitor(later)
        assert not result.alarm and result.decisions[0].decision == "review"
        assert result.implied["positive_rate"] == pytest.approx(rate, abs=0.03)
        assert "flag_rate" not in [notice.code for notice in predicted_notices(model, later)]
    assert restated.monitor(live.with_columns(pl.col("amount") * 1.5)).shifted == ("amount",)

    # An older file has no counts by class.
    column = state_of(restated).predictor.schema.used[0]
    column = replace(column, profile=replace(column.profile, positives=()))
    reference = Reference.of(column, len(rows), 1, rate, (rows["y"] == "fraud").mean())
    for added, is_shifted in {0: False, 2: True}.items():
        counts = np.append(count_in_bins(column.profile.cuts, live["amount"] + added), 0)
        assert reference.compare(counts / 3000, 3000, 0.01).shifted == is_shifted


def predicted_notices(model, rows):
    flagged = (model.predict(rows)["prediction"] == model.positive).sum()
    return check_flagged(model.evaluation, len(rows), flagged)[1]


def test_predict_warns_only_of_a_gap_that_is_sure_and_large(model):
    share = check_flagged(model.evaluation, 1, 0)[0]
    for rows, factor, warns in [(25, 1.6, 0), (10**7, 1.1, 0), (2000, 1.7, 1), (2000, 0.5, 1)]:
        assert len(check_flagged(model.evaluation, rows, round(rows * share * factor))[1]) == warns


def test_few_noisy_trees_raise_no_alarm():
    def noise(rows, seed):
        cells = np.random.default_rng(seed).normal(size=(rows, 6))
        return pl.DataFrame(cells[:, 1:]).with_columns(y=cells[:, 0] > 0.5)

    model = train(noise(3000, 0), trees=30, tune=False, goal="top:10%")
    result = model.monitor(later := noise(6000, 1))
    as_if_many = result.flagged.judged(replace(model.evaluation, forest=None), 6000, 6000)
    assert as_if_many.shifted and not result.alarm
    with pytest.raises(ginigrove.InputError, match="name of a column"):
        model.monitor(later, weight=later["y"])


def test_many_classes():
    model = train(three_classes(1000), tune=False, abstain="accuracy:0.75", confidence=None)
    later = three_classes(1000, 1)
    result, predicted = model.monitor(later), model.predict(later)
    assert not result.alarm and result.flagged is None
    assert result.decisions[-1].rows == predicted["undecided"].sum() > 0
    assert result.implied["accuracy"] == pytest.approx(predicted["confidence"].mean())
    result = model.monitor(later.with_columns(pl.col("amount") + 1))
    assert {each.label for each in result.decisions if each.shifted} >= {"low", "top"}


def test_training_rows_are_recognised(model):
    result = model.monitor(table(2000, 0))
    assert not result.alarm and "duplicates" in codes(result)


def test_a_released_model_can_be_monitored():
    from tests.tables.format_1.make import table as released_table

    model = ginigrove.load(Path(__file__).parents[1] / "tables" / "format_1" / "frame.grove")
    later = pl.DataFrame(released_table(1))
    assert not model.monitor(later).alarm
    name = model.importance[0]["column"]
    assert name in model.monitor(later.with_columns(pl.lit(None).alias(name))).shifted


def test_the_command_by_period_with_a_report(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.grove")
    is_march = pl.col("day").dt.month() == 3
    city = pl.when(is_march).then(pl.lit("<b>\x1b")).otherwise("city").alias("city")
    UNLABELLED.with_columns(city, region=city).write_csv("shifted.csv")
    UNLABELLED.write_csv("same.csv")

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(["monitor", "m.grove", *words])
        return ended.value.code, *capsys.readouterr()

    status, out, _ = run("same.csv", "--by", "day")
    assert status == 0 and out.startswith("No alarm")
    status, out, _ = run("shifted.csv", "--by", "DAY", "--json")
    alarms = {period["level"]: period["shifted"] for period in json.loads(out)["by"]["day"]}
    assert status == 1 and alarms == {"2025-01": [], "2025-02": [], "2025-03": ["city"]}
    manual = (Path(__file__).parents[2] / "docs" / "monitor.md").read_text(encoding="utf-8")
    keys = [key for part in (json.loads(out), json.loads(out)["columns"][0]) for key in part]
    assert set(keys) <= set(re.findall(r"`(\w+)`", manual))
    status, out, _ = run("shifted.csv", "--by", "region", "--report", "m.html")
    page = Path("m.html").read_text(encoding="utf-8")
    assert status == 1 and "\x1b" not in out + page and '<bdi class="name">&lt;b&gt;' in page
    model.monitor(LATER[::35], by="city").report("few.html")  # some periods have no range
    assert run("same.csv", "--report", "same.csv")[0] == 2
    assert "'nothing'" in run("same.csv", "--by", "nothing")[2]


def test_bins_of_rows_agree_with_their_counts():
    random = np.random.default_rng(0)
    numbers = pl.Series(random.poisson(1, 500) * 1.0).scatter([3, 4], None)
    levels = (
        pl.Series(random.integers(0, 30, 500)).cast(pl.String).cast(pl.Enum([*map(str, range(30))]))
    )
    for values in (numbers, levels.scatter([7], None)):
        profile, names = profile_of(values[:100]), ("any",) * (values.dtype == pl.Enum)
        bins = bins_of(Column("x", "number", names, profile=profile), values)
        counts = np.bincount(bins, minlength=len(profile.counts))
        np.testing.assert_array_equal(counts, count_in_bins(profile.cuts, values))


@pytest.mark.parametrize("cells", [(0, 100, 15, 85), (5, 5000, 4, 40), (300, 700, 380, 620)])
def test_the_p_value_is_near_fishers(cells):
    before, after = np.reshape(cells, (2, 2)).astype(float)
    (z,) = _signed_roots(np.array([[1.0, 0.0]]), before, after)
    exact = stats.fisher_exact([before, after], alternative="less").pvalue
    assert z == pytest.approx(stats.norm.isf(exact), rel=0.06)


@pytest.mark.parametrize(("trained", "later"), [(40, 3000), (3000, 25), (300, 300)])
def test_p_values_hold_for_unshifted_columns(trained, later):
    random, p_values = np.random.default_rng(0), []
    for run in range(200):
        values = random.lognormal(size=trained + later)
        values = pl.Series(values * (random.random(len(values)) < [1, 0.1][run % 2]))
        profile = profile_of(values[:trained])
        reference = Reference.of(Column("x", "number", profile=profile), trained, 1, None, None)
        counts = np.append(count_in_bins(profile.cuts, values[trained:]), 0)
        p_values.append(reference.compare(counts / later, later, 0.05).p_value)
    assert np.mean(np.array(p_values) < 0.05) <= 0.05


def test_by_allows_options_about_other_columns():
    random = np.random.default_rng(0)
    x, shop = random.normal(size=400), random.integers(3, size=400)
    table = pl.DataFrame({"x": x, "shop": shop, "half": ["a", "b"] * 200, "y": x > 0.5})
    model = ginigrove.train(table, "y", trees=10, tune=False, category="shop")
    periods = model.monitor(table, by="half", category="shop", number="x").by["half"]
    assert [(period.level, period.rows) for period in periods] == [("a", 200), ("b", 200)]
