"""Weights, costs, subgroups, constraints, settings, periods and arrays, through `train`."""

import datetime
import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

import ginigrove
from ginigrove import InputError
from ginigrove.tables.io.reading import read_table
from ginigrove.workflow.inputs.forest_settings import parse_params
from ginigrove.workflow.inputs.metadata import MetadataColumns
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.periods import read_periods
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.storage import unpack
from tests.workflow import helpers
from tests.workflow.helpers import codes, customers, quietly, saved_bytes, three_classes

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")
START = datetime.date(2024, 1, 1)
train = functools.partial(helpers.train, tune=False)


def ledger(rows=400, seed=0):
    random = np.random.default_rng(seed + 100)
    return customers(rows, seed).with_columns(
        w=random.integers(1, 6, rows),
        Balance=random.lognormal(3, 1.5, rows).round(2),
        day=pl.Series([START + datetime.timedelta(int(d)) for d in random.integers(0, 366, rows)]),
    )


def reopened(model, tmp_path):
    model.save(tmp_path / "model.grove")
    return ginigrove.load(tmp_path / "model.grove")


def test_weighted_figures_are_scikit_learns_on_the_test_rows():
    new = ledger(seed=1)
    model = train(ledger(), weight="w", test=new)
    scored, truth, found = model.predict(new), new["y"] == "fraud", model.evaluation.metrics
    flags, weights = scored["prediction"] == "fraud", {"sample_weight": new["w"]}
    assert found["f1"].value == pytest.approx(metrics.f1_score(truth, flags, **weights))
    assert found["roc_auc"].value == pytest.approx(
        metrics.roc_auc_score(truth, scored["probability"], **weights)
    )
    assert model.evaluation.columns["w"] == "weight" and "w" not in model.features(new).columns
    assert "unweighted" in codes(train(ledger(), weight="w", test=new.drop("w")))


def test_weights_undo_the_sampling_of_negatives():
    whole, new = customers(6000, cuts=(2.0,)), customers(6000, 1, cuts=(2.0,))
    sample = whole.filter((pl.col("y") == "fraud") | (pl.int_range(pl.len()) % 10 == 0))
    sample = sample.with_columns(w=1 + 9 * (pl.col("y") == "ok"))
    weighted, plain = train(sample, weight="w"), train(sample.drop("w"))
    rate = (whole["y"] == "fraud").mean()
    assert weighted.predict(new)["probability"].mean() == pytest.approx(rate, rel=0.2)
    assert plain.predict(new)["probability"].mean() > 2 * rate


def test_the_unit_of_the_weights_changes_nothing():
    table = ledger().with_columns(pl.col("w") / 7)
    one, other = (train(table.with_columns(pl.col("w") * k), weight="w") for k in (1, 100))
    assert one.threshold == other.threshold
    assert np.allclose(*(m.predict(table)["probability"] for m in (one, other)), atol=1e-9)
    for name, figure in one.evaluation.metrics.items():
        twin = other.evaluation.metrics[name]
        ends = (twin.value, twin.low, twin.high)
        assert (figure.value, figure.low, figure.high) == pytest.approx(ends, nan_ok=True), name


def test_a_row_of_weight_zero_is_as_if_absent():
    table = ledger().with_columns(pl.col("w") - 1)
    models = [train(rows, weight="w") for rows in (table, table.filter(pl.col("w") > 0))]
    assert saved_bytes(models[0]) == saved_bytes(models[1])
    with pytest.raises(InputError, match="Every row of the class 'fraud' has a weight of 0 in 'w'"):
        train(table.with_columns(w=1 * (pl.col("y") == "ok")), weight="w")


@pytest.mark.parametrize("cell", ["-1", "", "heavy", "inf", "1e200"])
@pytest.mark.parametrize("option", [{"weight": "w"}, {"goal": "cost:fp=1,fn=2*w"}])
def test_a_bad_weight_or_cost_is_named_with_its_line(tmp_path, cell, option):
    cells = ledger()["w"].cast(pl.String).scatter(5, cell)
    ledger().with_columns(cells).write_csv(tmp_path / "rows.csv")
    with pytest.raises(InputError, match=r"'w'.*line 7 of"):
        train(tmp_path / "rows.csv", **option)


def test_row_costs_decide_by_expected_loss_and_outlive_the_file(tmp_path):
    new = ledger(seed=1)
    model = reopened(train(ledger(), goal="cost:fp=5,fn=0.5*balance", by="city"), tmp_path)
    scored = model.predict(new)
    p = scored["probability"].to_numpy()
    saving = p * 0.5 * new["Balance"].to_numpy() - (1 - p) * 5
    assert np.allclose(scored["expected_saving"], saving)
    assert ((scored["prediction"] == "fraud") == (saving > 0)).all()
    direct = train(ledger(), goal="cost:fp=9,fn=Balance", by="city").evaluation
    decided = model.decide("f1").decide("cost:fp=9,fn=Balance").evaluation
    # The model keeps each balance to within 0.55%.
    assert decided.metrics["cost"].value == pytest.approx(direct.metrics["cost"].value, rel=0.0055)
    with pytest.raises(InputError, match="does not keep the column 'age'"):
        model.decide("cost:fp=1,fn=age")


def levels_of(cells, **reading):
    table = read_table(pl.DataFrame({"c": cells}), ginigrove.tables.options.ReadOptions(**reading))
    labels, numbers = MetadataColumns(by=("c",)).read(table).by["c"]
    return [labels[number] for number in numbers]


def test_subgroups_are_months_quantile_bands_or_values():
    days = ["2024-01-31", "2024-02-01", None, "1969-12-31"]
    assert levels_of(days) == ["2024-01", "2024-02", "(missing)", "1969-12"]
    assert levels_of([2, 1, None, 10]) == ["2", "1", "(missing)", "10"]
    assert levels_of(["north", "North ", "north", "south"]) == ["north"] * 3 + ["south"]
    assert levels_of([*map(str, range(30)), "about 4"])[-1] == "(missing or unreadable)"
    bands = [f"{low} to {low + 19}" for low in range(1, 101, 20) for _ in range(20)]
    assert levels_of(np.arange(1, 101)) == bands
    assert levels_of([0] * 80 + list(range(1, 21))) == ["0"] * 80 + ["1 to 20"] * 20
    assert len(set(levels_of(np.arange(100), category=["c"]))) == 100
    with pytest.raises(InputError, match="'c' has 400 levels"):
        levels_of([f"shop {n}" for n in range(400)])


def test_a_subgroup_column_may_be_left_out_of_the_model():
    new = ledger(seed=1)
    model = train(ledger(), by="city", drop="city", test=new)
    flagged = new.with_columns(flag=model.predict(new.drop("city"))["prediction"] == "fraud")
    rates = dict(flagged.group_by("city").agg(pl.col("flag").mean()).rows())
    found = {at.level: at.metrics["flagged"].value for at in model.evaluation.by["city"].levels}
    assert found == pytest.approx(rates)


@pytest.mark.parametrize(("positive", "weight"), [("fraud", None), ("ok", "w")])
def test_the_probability_is_monotone_on_a_grid_for_every_row(tmp_path, positive, weight):
    holes = pl.when(pl.int_range(pl.len()) % 9 > 0)
    table = ledger(600).with_columns(holes.then("age"), holes.then("city"))
    options = {"increasing": "age", "decreasing": ["balance"], "weight": weight, "tune": True}
    model = reopened(train(table, positive=positive, **options), tmp_path)
    rows = ledger(150, 1).with_columns(holes.then("amount"))
    for column, sign, grid in [
        ("age", 1, np.arange(15, 85)),
        ("Balance", -1, 1.2 ** np.arange(45)),
    ]:
        tried = rows.drop(column).join(
            pl.DataFrame({column: grid}), how="cross", maintain_order="left_right"
        )
        steps = np.diff(model.predict(tried)["probability"].to_numpy().reshape(150, -1)) * sign
        assert steps.min() >= 0 and steps.max() > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"increasing": "city"}, "'city' is read as category"),
        ({"increasing": "age", "drop": "age"}, "'age' is not among the columns in use"),
        ({"increasing": "age", "decreasing": "AGE"}, "under both"),
        ({"decreasing": "aeg"}, "no column 'aeg'.*--decreasing"),
        ({"params": {"depth": 3}}, "cannot set 'depth'.*max_depth"),
        ({"params": {"max_depth": 0}}, "'max_depth' parameter"),
        ({"params": {"n_estimators": 7}}, "--trees and --param n_estimators"),
        ({"params": {"monotonic_cst": [1]}}, "--increasing"),
        ({"gap": "3d"}, "--gap needs --time"),
        ({"time": "day", "cutoff": "01/07/2024"}, "year first"),
        ({"time": "day", "cutoff": "2025-07-01"}, "no rows from it on.*2024-01-0"),
        ({"time": "day", "gap": "3m"}, "3mo"),
        ({"time": "day", "gap": "2y"}, "may not have arrived"),
        ({"time": "day", "gap": "2y", "as_of": "2030-01-01"}, "leaves no rows"),
        ({"time": "age", "gap": "2d"}, "holds numbers"),
        ({"time": "w", "backtest": 5}, "too few distinct times"),
        ({"by": "y"}, "is the target"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        train(ledger(), **options)


def test_constraints_need_two_classes():
    with pytest.raises(InputError, match="need two classes"):
        train(three_classes(), increasing="age")


def test_tuning_leaves_a_fixed_setting_alone():
    noisy = customers(1500, noise=2.5).drop("city")
    train = helpers.train
    assert train(noisy).forest.min_samples_leaf > 3
    forest = train(noisy, params={"min_samples_leaf": 2, "criterion": "entropy"}).forest
    assert (forest.min_samples_leaf, forest.criterion) == (2, "entropy")
    shallow = train(noisy, trees=None, params={"max_depth": np.int64(2), "n_estimators": 9}).forest
    assert [tree.get_depth() for tree in shallow.estimators_] == [2] * 9


@pytest.mark.parametrize(
    "text",
    [
        "max_features=None", "max_features=0.5", "max-samples=0.5", "class_weight=balanced",
        "class_weight=balanced_subsample", "bootstrap=false", "max_leaf_nodes=8", "ccp_alpha=1e-2",
        "min_samples_leaf=0.05",
    ],
)  # fmt: skip
def test_every_kind_of_setting_trains_and_is_saved(tmp_path, text):
    ((name, value),) = (params := parse_params([text])).items()
    model = reopened(train(ledger(), trees=20, params=params, weight="w"), tmp_path)
    assert model.forest.get_params()[name] == value
    assert model.evaluation.metrics["roc_auc"].value > 0.75


def periods_of(times, name="t", **options):
    table = read_table(pl.DataFrame({name: times}))
    return read_periods(table, name, TrainOptions(target="y", time=name, **options))


@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
def test_no_fold_learns_from_its_period_or_from_the_gap(spelling):
    days = ledger()["day"]
    given = days if spelling is None else days.dt.strftime(spelling)
    periods = periods_of(given, "date", cutoff=datetime.date(2024, 7, 1), gap="30 days", backtest=3)
    assert periods.held_out.tolist() == (days >= datetime.date(2024, 7, 1)).arg_true().to_list()
    for (fitted, held_out), label in zip(periods.folds, periods.labels, strict=True):
        first, last = days[held_out].min(), days[held_out].max()
        assert fitted.tolist() == (days < first - datetime.timedelta(30)).arg_true().to_list()
        assert label == f"{first} to {last}"
        assert len(held_out) == pytest.approx(len(periods.held_out) / 3, abs=5)


def test_numbers_serve_as_times():
    ((fitted, held_out),) = periods_of(np.arange(20) / 2, cutoff=7.5, gap=2).folds
    assert (fitted.tolist(), held_out.tolist()) == (list(range(11)), list(range(15, 20)))


def test_a_backtest_shows_the_period_in_which_the_model_fails():
    table = ledger(1600)
    is_late = pl.col("day") >= datetime.date(2024, 11, 1)
    table = table.with_columns(pl.when(is_late).then(-pl.col("amount")).otherwise("amount"))
    periods = train(table, time="day", backtest=3).evaluation.by["period"]
    precision = [level.metrics["precision"].value for level in periods.levels]
    assert min(precision[:2]) > 0.5 > 0.2 > precision[2]
    assert periods.gaps[0].level == periods.levels[2].level


def test_fresh_rows_set_the_threshold_and_leave_the_probabilities(tmp_path):
    model, fresh = train(ledger(), weight="w", test=ledger(seed=2)), ledger(seed=1)
    decided = reopened(model.decide("f2", data=fresh, by="city"), tmp_path)
    probability = model.predict(fresh)["probability"]
    assert decided.predict(fresh)["probability"].equals(probability)
    direct = ginigrove.evaluate(
        fresh["y"], scores=probability, goal="f2", weight=fresh["w"], positive="fraud"
    )
    assert decided.threshold == direct.threshold
    assert decided.evaluation.metrics["f2"] == direct.metrics["f2"]
    assert decided.decide("f1").evaluation.by.keys() == {"city"}
    assert decided.provenance["digests"].keys() == {"training", "decision"}
    assert "duplicates" in codes(model.decide(data=ledger()))
    with pytest.raises(InputError, match="No row of --data is 'fraud'"):
        model.decide(data=fresh.filter(pl.col("y") == "ok"))


def test_fresh_rows_of_another_base_rate_do_not_move_restated_probabilities():
    model, fresh = train(customers(), prevalence=0.01), customers(seed=1, cuts=(0.0,))
    before, after = (m.predict(fresh) for m in (model, model.decide(data=fresh)))
    assert np.allclose(before["restated_probability"], after["restated_probability"])


def test_arrays_train_the_model_that_their_table_does():
    table = ledger().select("amount", "age", "y", "w")
    expected = train(table, weight="w").predict(table)["probability"].to_list()
    X, y, w = table.select("amount", "age"), table["y"], table["w"]
    frames = pd.DataFrame(X.to_dict()), pd.Series(y, name="y"), w.to_list()
    for rows, labels, weights in [(X.to_numpy(), y.to_numpy(), w.to_numpy()), (X, y, w), frames]:
        model = train(rows, labels, weight=weights)
        assert list(model.predict(rows)["probability"]) == expected
    for rows in (X, X.to_numpy()):
        assert train(rows, y, test=(rows[:50], y[:50].to_list())).evaluation.rows == 50
    with pytest.raises(InputError, match="The target has 399 values"):
        train(X, y[1:])


def test_provenance_tells_the_options_and_the_table(tmp_path, monkeypatch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    table = ledger()
    table.write_csv(tmp_path / "rows.csv", separator=";")
    model = reopened(train(tmp_path / "rows.csv", goal="f2", seed=3, threads=1), tmp_path)
    found = model.provenance
    assert found["options"] == {"goal": "f2", "seed": 3, "target": "y", "trees": 40, "tune": False}
    assert found["version"] == ginigrove.__version__
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(found["time"])
    assert datetime.timedelta(0) <= age < datetime.timedelta(hours=1)
    assert train(table).provenance["digests"] == found["digests"]
    changed = table.with_columns(table["age"].clone().scatter(7, 99))
    assert train(changed).provenance["digests"] != found["digests"]
    assert quietly(model.decide, threshold=0.4).provenance["options"]["threshold"] == 0.4


@pytest.mark.parametrize(
    "options",
    [
        {"weight": "w"}, {"goal": "cost:fp=1,fn=Balance"}, {"goal": "top:20"}, {"by": "city"},
        {"review": "npv:0.9"}, {"increasing": "age"}, {"params": {"max_depth": 3}},
        {"time": "day", "gap": 3}, {"time": "day", "backtest": 2}, {"abstain": "accuracy:0.9"},
        {"learner": "logistic"}, {"learner": "tree"}, {"time": "day", "goal": "f2"},
    ],
)  # fmt: skip
def test_a_model_with_any_option_is_saved_again_as_it_was(options, tmp_path):
    model = train(ledger(), trees=None if "learner" in options else 15, **options)
    assert unpack(saved_bytes(model), "")[0]["format"] == 3
    again = reopened(model, tmp_path)
    assert saved_bytes(again) == saved_bytes(model)
    assert state_of(again).predictor.rule == state_of(model).predictor.rule


def test_labels_only_for_high_scores_choose_no_threshold_and_give_no_figures():
    model, new = train(customers(800)), customers(800, 1)
    scored, coin = model.predict(new), np.random.default_rng(0).random(800)
    is_flagged = (scored["prediction"] == "fraud").to_numpy()
    only, mostly, at_random = (
        new.with_columns(pl.when(pl.Series(kept)).then("y"))
        for kept in (is_flagged, is_flagged | (coin < 0.2), coin < 0.4)
    )
    for rows in (only, mostly, new.filter(is_flagged)):
        with pytest.raises(InputError, match="cannot choose a threshold"):
            model.decide("recall:0.9", data=rows)
        assert "selective_labels" in codes(train(customers(800), test=rows))
    assert train(customers(800), test=only).evaluation.metrics == model.evaluation.metrics
    assert "selective_labels" not in codes(train(customers(800), test=at_random))
    assert model.decide("f2", data=at_random).evaluation.rows == (coin < 0.4).sum()
    budget = ginigrove.evaluate(at_random, model=model, goal="top:50")
    assert "selective_labels" in codes(budget)


def test_the_columns_of_fresh_rows_are_remembered():
    fresh = ledger(seed=1)
    first = train(ledger(), by="city").decide(data=fresh, weight="w")
    assert first.provenance["options"]["data"] == {"weight": "w", "group": None, "by": ["city"]}
    assert first.decide(data=fresh).evaluation == first.evaluation


def test_evaluate_restates_a_model_from_its_own_base_rate():
    model = train(ledger(), goal=(goal := "cost:fp=5,fn=Balance"))
    rare = ledger(1500, 1).filter((pl.col("y") == "ok") | (pl.col("age") < 25))
    flagged = (model.decide(goal, prevalence=0.03).predict(rare)["prediction"] == "fraud").sum()
    counts = ginigrove.evaluate(rare, model=model, goal=goal, prevalence=0.03).confusion
    assert counts.tp + counts.fp == flagged


def test_costs_price_a_fixed_threshold():
    options = {"scores": [0.1, 0.6, 0.4, 0.9], "goal": "cost:fp=2,fn=7", "threshold": 0.5}
    assert ginigrove.evaluate([0, 0, 1, 1], **options).total_cost.decision.value == 9


def test_numbered_days_and_months_are_dates_whatever_their_name():
    days = ledger()["day"]
    expected = periods_of(days, cutoff="2024-07", gap=datetime.timedelta(90)).folds[0]
    found = periods_of(days.dt.strftime("%Y%m%d").cast(int), cutoff=20240701, gap=90).folds[0]
    assert all(map(np.array_equal, expected, found))
    months = [202310, 202311, 202312, 202401, 202402]
    assert periods_of(months, cutoff=202402, gap="2mo").folds[0].fitted.tolist() == [0, 1]
    months = [100 * year + month for year in (2023, 2024) for month in range(1, 13)]
    assert levels_of(months) == list(map(str, months))


def test_an_untuned_forest_heeds_weights_that_differ_within_a_class():
    a, w = np.random.default_rng(0).normal(size=800), np.tile([1, 30], 400)
    table = pl.DataFrame({"a": a, "w": w, "y": (a > 0) == (w > 1)})
    probability = train(table, weight="w").predict(table)["probability"].to_numpy()
    assert probability[a > 0].mean() == pytest.approx(30 / 31, abs=0.04)
