"""An exported query decides as `predict` does, in three databases."""

import os
import sqlite3
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.export import sql_model
from tests.workflow import databases
from tests.workflow.databases import assert_same, in_duckdb, in_sqlite
from tests.workflow.helpers import customers, quietly, three_classes, train


@pytest.fixture(scope="module")
def in_postgresql():
    if (programs := databases.postgresql_programs()) is None:
        required = os.environ.get("GINIGROVE_REQUIRE_POSTGRESQL")
        (pytest.fail if required else pytest.skip)("PostgreSQL's initdb was not found")
    with databases.postgresql(programs) as run:
        yield run


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def answer(request, tmp_path):
    """Export a model for one database, and run its query there."""
    engines = {"sqlite": in_sqlite, "duckdb": in_duckdb}
    run = engines.get(request.param) or request.getfixturevalue("in_postgresql")

    def answer(model, rows, table="cases", named=False):
        model.export(tmp_path / "m.sql", table=table, dialect=request.param if named else None)
        return run((tmp_path / "m.sql").read_text("utf-8"), rows, table)

    answer.dialect = request.param
    return answer


def with_gaps(rows, seed, city="eel"):
    """Blank some cells of each column, and give some rows another `city`."""
    random = np.random.default_rng(seed)
    some = {name: pl.Series(random.random(len(rows)) < 0.1) for name in ("amount", "age", "city")}
    other = pl.when(pl.Series(random.random(len(rows)) < 0.1)).then(pl.lit(city)).otherwise("city")
    rows = rows.with_columns(city=other)
    return rows.with_columns(pl.when(~gaps).then(pl.col(name)) for name, gaps in some.items())


def with_times(rows, seed=0):
    seconds = np.random.default_rng(seed).integers(0, 86_400 * 200, len(rows)).tolist()
    moments = [datetime(2023, 12, 1) + timedelta(seconds=own) for own in seconds]
    return rows.with_columns(at=pl.Series(moments), loss=(pl.col("age") * 3.5).fill_null(9))


def check(answer, model, rows, **options):
    expected, found = quietly(model.predict, rows), answer(model, rows, **options)
    assert set(found) == {*rows.columns, "ginigrove_row", *expected.columns}
    assert expected["prediction"].n_unique() > 1
    assert_same(found, expected)


@pytest.fixture(scope="module", params=ginigrove.learners.LEARNERS)
def learned(request):
    options = {"learner": request.param, "trees": 15}
    tables = (with_gaps(make(250), 0, "dog") for make in (customers, three_classes))
    return [train(rows, **options) for rows in tables]


def test_every_learner_decides_as_predict_does(answer, learned):
    for model in learned:
        check(answer, model, with_gaps(customers(300, 1), 1).drop("y"))


@pytest.fixture(scope="module")
def ruled():
    rows = with_times(with_gaps(customers(600), 0, "dog"))
    options = {"time": "at", "drop": "loss", "trees": 10, "goal": "cost:fp=40,fn=loss"}
    by_row = train(rows, **options)
    three = train(three_classes(), trees=10)
    return [
        by_row,
        *(quietly(by_row.decide, goal) for goal in ("top:30", "top:2/day", "top:5/week")),
        quietly(by_row.decide, "top:20/month,cost:fp=40,fn=loss"),
        quietly(by_row.decide, "precision:0.5", review="npv:0.9", prevalence=0.1),
        quietly(by_row.decide, "f1", abstain="accuracy:0.85", confidence=None),
        train(customers(), positive="ok", learner="logistic"),
        train(three_classes(), positive="mid", trees=10),
        quietly(three.decide, "cost:top/*=5"),
        quietly(three.decide, "balanced-accuracy", abstain="accuracy:0.7", confidence=None),
    ]


def test_every_rule_gives_the_columns_of_predict(answer, ruled):
    for model in ruled:
        check(answer, model, with_times(with_gaps(customers(400, 2), 2), 2).drop("y"))


@pytest.fixture(scope="module")
def dated():
    rows = with_times(customers(600)).select("at", "amount")
    at = pl.col("at").dt
    is_odd = (at.hour() > 11) ^ (at.weekday() > 5) ^ (at.day() > 28) ^ (at.month() == 2)
    return train(rows.with_columns(y=is_odd), trees=10)


def test_dates_of_every_type_give_their_parts(answer, dated):
    rows = with_times(customers(300, 1), 1).select("at", "amount")
    rows = rows.with_columns(pl.when(pl.col("amount") < 1.5).then("at"))
    zoned = pl.col("at").dt.replace_time_zone("UTC").dt.convert_time_zone("America/St_Johns")
    texts = "%Y-%m-%dT%H:%M:%S%.3f%:z", "%Y-%m-%d %H:%M"
    for own in (pl.col("at"), pl.col("at").dt.date(), zoned, *map(zoned.dt.strftime, texts)):
        check(answer, dated, rows.with_columns(own))


def test_a_category_of_many_levels(answer):
    def shops(rows, seed):
        own = pl.format("shop {}", (pl.col("amount") * 4 + pl.col("age") % 3).round()).alias("city")
        return with_gaps(customers(rows, seed).with_columns(own), seed, f"new {seed}")

    model = train(shops(400, 0), drop="amount", trees=10)
    check(answer, model, shops(200, 1).drop("y"))


def test_names_and_levels_stay_text(answer):
    levels = {"ant": "it's'); DROP TABLE cases; --", "bee": 'a "b" \\ %s ? :c\n/*', "cat": "École"}
    names = {"amount": 'x" FROM t; --', "age": "x_1", "city": "select 한글"}
    labels = {"ok": "o'k", "fraud": "score_4 \\"}
    odd = pl.col("city").replace(levels), pl.col("y").replace(labels)
    model = train(customers().with_columns(odd).rename(names), trees=10)
    rows = customers(200, 1).with_columns(odd).rename(names).drop("y")
    check(answer, model, rows, table='new "cases"; --')


def test_other_spellings_and_markers_are_read_as_predict_reads_them(answer):
    rows = customers().with_columns(member=pl.col("amount") > 0.8, code=pl.col("age") % 3)
    model = train(rows, learner="logistic", missing="-999", category="code")
    new = customers(200, 1).drop("y").with_columns(member=pl.col("amount") > 0.5)
    new = new.with_columns(
        pl.col("city").replace({"ant": " aNT ", "bee": "NA"}),
        pl.when(pl.col("age") > 70).then(-999).otherwise("age").alias("age"),
        pl.col("amount").cast(pl.String).str.replace(r"^-1.*", "NA").str.replace(r"^1.*", " "),
        code=pl.col("age") % 3 * 1.0,
    )
    check(answer, model, new)


def test_a_cell_that_cannot_be_read_gives_no_decision(answer, dated):
    texts = ["1,250", "$5", "1.250.000", "2024-01-31", "inf", "12 kg", "-1.5e-2", "+.5"]
    rows = pl.DataFrame({"amount": texts, "at": "2024-01-31"})
    assert [p is None for p in answer(dated, rows)["probability"]] == 6 * [True] + 2 * [False]
    rows = pl.DataFrame({"amount": 1, "at": ["31/01/2024", "2024-1-5", "45322", "2024-01-31"]})
    assert [p is None for p in answer(dated, rows)["prediction"]] == 3 * [True] + [False]


def test_with_a_dialect_a_real_column_keeps_its_decimals(answer):
    rows = pl.DataFrame({"x": [29.8, 30.0, 0.1, 0.3] * 20, "y": [0, 1, 1, 0] * 20})
    model = train(rows, learner="tree", repeats="events")
    # SQLite has no numbers of four bytes.
    kind = pl.Float64 if answer.dialect == "sqlite" else pl.Float32
    check(answer, model, pl.DataFrame({"x": [29.9, 0.2, 30.0, 5]}, {"x": kind}), named=True)


def test_a_deep_tree_and_many_trees_stay_within_the_parsers_limits(answer):
    teeth = np.arange(900) // 3
    comb = pl.DataFrame({"x": teeth * 1.5, "y": teeth % 2})
    check(answer, train(comb, learner="tree", tune=False, repeats="events"), comb.drop("y"))
    many = train(customers(100), trees=1_100, params={"max_depth": 1}, tune=False)
    check(answer, many, customers(50, 1).drop("y"))


def test_a_column_that_the_table_lacks_is_an_error(learned, tmp_path):
    learned[0].export(tmp_path / "m.sql")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite((tmp_path / "m.sql").read_text("utf-8"), customers().drop("amount"))


def test_what_sql_cannot_hold_is_refused(tmp_path, monkeypatch):
    path, rows = tmp_path / "m.sql", customers()
    model, large = train(rows, trees=5), rows.with_columns(pl.col("age") + 2**60)
    refused = [
        (train(rows, text="city", trees=5), {}, "free text of 'city'"),
        (train(large, number="age", trees=5), {}, "whole numbers of 'age'"),
        (train(rows.rename({"age": "Amount"}), trees=5), {}, "ignore the case"),
        (model, {"dialect": "oracle"}, "--dialect cannot be"),
        (model, {"table": "a..b"}, "--table is"),
        (model, {"float64": True}, "are for ONNX"),
    ]
    for own, options, message in refused:
        with pytest.raises(ginigrove.InputError, match=message):
            own.export(path, **options)
    with pytest.raises(ginigrove.InputError, match="are for SQL"):
        model.export(tmp_path / "m.onnx", table="t")
    monkeypatch.setattr(sql_model, "MOST_SPLITS", 3)
    with pytest.raises(ginigrove.InputError, match=r"limit is 3\. Train with --learner logistic"):
        model.export(path)
    assert not list(tmp_path.iterdir())
