"""`predict` under each kind of rule, against the rule worked out by hand, and in a pipe."""

import functools
import json
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove import DataWarning, InputError
from ginigrove.tables.io.reading import read_batches
from ginigrove.workflow.monitor.counts import check_flagged
from tests.workflow.helpers import customers, three_classes, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def loans(rows=400, seed=0):
    debt = np.random.default_rng(seed + 9).lognormal(3, 1, rows).round(2)
    return customers(rows, seed).with_columns(debt=debt)


NEW = loans(300, 1)


@pytest.fixture(scope="module")
def priced():
    return train(loans(), trees=15, tune=False, goal="cost:fp=5,fn=0.6*debt", drop="debt")


@pytest.fixture(scope="module")
def graded():
    return train(three_classes(), trees=15, tune=False)


def scored(run, model, options="", rows=NEW):
    model.save("own.grove")
    rows.write_csv("own.csv")
    ran = run(f"predict own.grove own.csv -o out.parquet {options}")
    assert ran.status == 0, ran.err
    return pl.read_parquet("out.parquet"), ran.err


def test_row_costs_flag_where_flagging_saves(run, priced):
    found, said = scored(run, priced, "--reasons 1")
    assert found.columns[-4:] == ["prediction", "probability", "reason_1", "expected_saving"]
    saving = found["probability"] * 0.6 * NEW["debt"] - (1 - found["probability"]) * 5
    np.testing.assert_allclose(found["expected_saving"], saving, atol=1e-12)
    assert (found["prediction"] == "fraud").equals(saving > 0)
    assert (
        "when its expected saving is above 0" in said
        and f"Flagged {(saving > 0).sum()} rows" in said
    )
    assert priced.predict(NEW.to_dicts(), reasons=1) == found[:, -4:].to_dicts()


@pytest.mark.parametrize("cell", [None, "-1", "much"])
def test_a_bad_cost_is_refused_with_its_column_and_row(priced, cell):
    records = [NEW.row(0, named=True), NEW.row(1, named=True) | {"debt": cell}]
    with pytest.raises(InputError, match=r"'debt'.* row 2 of"):
        priced.predict(records)


def test_only_the_decision_needs_the_cost_column(priced):
    with pytest.raises(InputError, match="no column 'debt'"):
        priced.predict(NEW.drop("debt"))
    assert priced.predict_proba(NEW.drop("debt")).shape == (300, 2)


@pytest.mark.parametrize("goal", ["top:25", "top:25,cost:fp=5,fn=debt"])
def test_a_budget_is_of_the_whole_table(run, priced, monkeypatch, goal):
    monkeypatch.setattr("ginigrove.workflow.predict.batches._CELLS_AT_ONCE", 2 * 40)
    rows, model = pl.concat([NEW.sort("amount")] * 2), priced.decide(goal)
    found, said = scored(run, model, rows=rows)
    merit = found["expected_saving" if "cost" in goal else "probability"].to_numpy()
    best = np.sort(np.argsort(-merit, kind="stable")[:25])
    assert (found["prediction"] == "fraud").arg_true().to_list() == best.tolist()
    assert "among the 25 rows of its table with the highest" in said
    rows.write_ndjson("own.jsonl")
    lines = run("predict own.grove own.jsonl").out.splitlines()
    assert [json.loads(line)["prediction"] for line in lines] == found["prediction"].to_list()
    with pytest.warns(DataWarning, match="best 25 rows .* only 2 rows"):
        model.predict(NEW.head(2).to_dicts())


def test_bands_and_restated_probabilities(run, priced):
    model = priced.decide("recall:0.3", review="recall:0.7", confidence=None)
    found, said = scored(run, model)
    p, lower = found["probability"].to_numpy(), model.evaluation.review.threshold
    expected = np.select([p >= model.threshold, p >= lower], ["flag", "review"], "clear")
    assert found["band"].to_list() == expected.tolist() and len(set(expected)) == 3
    assert f"review a row when probability >= {lower!r}" in said
    base = priced.evaluation.classes["fraud"] / priced.evaluation.rows
    odds = p / (1 - p) * (0.01 / 0.99) / (base / (1 - base))
    restated = priced.decide("f1", prevalence=0.01).predict(NEW)["restated_probability"]
    np.testing.assert_allclose(restated, odds / (1 + odds))


@pytest.mark.parametrize("positive", ["fraud", "top", None])
def test_reasons_for_the_prediction_are_the_pushes_toward_it(priced, graded, positive):
    model = {"fraud": priced, None: graded}.get(positive)
    model = model or train(three_classes(), trees=10, tune=False, positive="top")
    found = model.predict(NEW[:60], reasons=3, reasons_for="prediction")
    toward = {label: model.explain(NEW[:60], label=label) for label in model.classes}
    for number, row in enumerate(found.iter_rows(named=True)):
        values = toward[row["prediction"]].drop("base_value").row(number, named=True)
        expected = sorted((n for n in values if values[n] > 1e-9), key=values.get, reverse=True)
        named = [text and text.split()[0] for key, text in row.items() if key.startswith("reason")]
        assert named == expected + [None] * (3 - len(expected))
    for keywords in ({"reasons_for": "prediction"}, {"reasons": 1, "reasons_for": "decision"}):
        with pytest.raises(InputError, match="--reasons-for"):
            model.predict(NEW, **keywords)


def test_confidence_runner_up_and_undecided_rows(run, graded):
    found, proba = graded.predict(NEW), graded.predict_proba(NEW)
    assert np.array_equal(found["confidence"], proba.max(axis=1))
    assert found["runner_up"].to_list() == [graded.classes[n] for n in np.argsort(-proba)[:, 1]]
    model = graded.decide(abstain="accuracy:0.75", confidence=None)
    wary, said = scored(run, model)
    unsure = found["confidence"] < model.evaluation.abstention.threshold
    assert 0 < unsure.sum() < 300 and f"Left {unsure.sum()} rows undecided" in said
    assert wary["undecided"].equals(unsure)
    assert wary["prediction"].equals(found["prediction"].set(unsure, None))
    assert model.predict(NEW.to_dicts()) == wary[:, NEW.width :].to_dicts()


def test_a_table_may_have_its_own_confidence(run, graded):
    found, said = scored(run, graded, rows=NEW.with_columns(confidence=pl.lit("own")))
    assert found["confidence"][0] == "own" and "the new one is 'confidence_2'" in said
    assert found["confidence_2"].to_list() == graded.predict(NEW)["confidence"].to_list()


def test_the_number_flagged_is_set_beside_the_number_expected(run):
    model = ginigrove.load("model.grove")
    counts = model.evaluation.confusion
    said = scored(run, model)[1]
    assert f"about {300 * (counts.tp + counts.fp) / 400:.0f} expected" in said
    assert "flag_rate" not in said
    assert "[flag_rate]" in scored(run, model, rows=NEW.with_columns(pl.col("amount") + 1))[1]


def test_training_rows_are_no_shift():
    rows = customers(1_000, noise=4)
    model = train(rows, params={"min_samples_leaf": 1}, tune=False, goal="top:10%", trees=300)
    with warnings.catch_warnings(record=True, action="always") as caught:
        flagged = (model.predict(rows)["prediction"] == "fraud").sum()
    assert [each.message.code for each in caught] == ["training_rows"]
    assert check_flagged(model.evaluation, 1_000, flagged)[1]


def test_json_lines_come_back_with_their_own_keys_and_types(run, tmp_path):
    records = [
        {"id": 10**20, "amount": "1.5", "age": 30, "city": "cat", "tags": {"a": [1, None]}},
        {"city": "=1+1", "id": "x", "amount": 2},
    ]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    added = ginigrove.load("model.grove").predict(records, reasons=1)
    ran = run("predict model.grove in.jsonl --reasons 1")
    expected = [record | new for record, new in zip(records, added, strict=True)]
    assert list(map(json.loads, ran.out.splitlines())) == expected
    assert ran.err.count("lacks the key 'age'") == 1
    assert run("predict model.grove in.jsonl -o out.csv").status == 0
    written = pl.read_csv("out.csv", infer_schema=False)["probability"].cast(float)
    assert written.to_list() == [new["probability"] for new in added]


def test_json_lines_in_small_parts_give_the_rows_and_warnings_of_a_csv(run, monkeypatch):
    city, age = pl.col("city").replace("ant", "dog"), pl.col("age").cast(str).replace("20", "$20")
    rows = NEW.with_columns(city, age, pl.col("amount") * 100)
    expected, said = scored(run, ginigrove.load("model.grove"), "--prefix new_", rows)
    rows.write_ndjson("own.jsonl")
    in_parts = functools.partial(read_batches, batch_bytes=2_000)
    monkeypatch.setattr("ginigrove.workflow.model.predicting.read_batches", in_parts)
    ran = run("predict own.grove own.jsonl --prefix new_")
    assert pl.read_ndjson(ran.out.encode())[:, -2:].equals(expected[:, -2:])
    assert ran.err == said.replace(" to out.parquet", "") and said.count("Warning") == 3


@pytest.mark.usefixtures("run")
def test_a_pipe_is_answered_line_by_line_until_a_bad_one():
    command = [sys.executable, "-m", "ginigrove", "predict", "model.grove", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    model = ginigrove.load("model.grove")
    with subprocess.Popen(command, text=True, **pipes) as process:
        for record in NEW[:3].to_dicts():
            print(json.dumps(record), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline()) == record | model.predict(record)
        out, err = process.communicate('{"amount": \n', timeout=60)
    assert (process.returncode, out) == (2, "") and "Line 4 of standard input" in err
