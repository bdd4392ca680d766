"""Records against the table path, and a `Model` as an ordinary object."""

import copy
import datetime
import enum
import pickle
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ginigrove
from ginigrove import DataWarning, InputError
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.predict.batches import encoded_batches, table_batch
from ginigrove.workflow.predict.records import RecordReader
from tests.workflow.helpers import customers, saved_bytes, three_classes, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

RECORD = {"amount": 1.25, "age": 40, "city": "cat"}
PLAIN = {
    "amount": [
        0, -0.0, 1e-5, 3e-7, 7.0, True, "1.234", "-2.5e-1", " 007 ", None, float("nan"), "", " N/A",
        -999, "-999.00", np.float32(0.1), np.int64(3), Decimal("1.234"), pd.NA,
    ],
    "city": [
        "bee", " BEE", "dog", "?", "", 7, 7.0, "7.0", 1e-7, True, None, "-999", np.str_("ant"),
        enum.StrEnum("City", ["cat"]).cat,
    ],
    "day": [
        "2024-02-29", "2024-03-05T17:03:59.123456", "2024-03-05 00:30", "2024-03-05T23:30:00Z",
        "2024-01-01T01:00:00+05:30", "1969-12-31T23:59:59.5", "NaT", pd.NaT, None,
        datetime.date(2023, 12, 31), pd.Timestamp("2024-03-05 01:00", tz="Asia/Seoul"),
    ],
    "note": ["Refund  now\n please", "환불 요청", "", "null", "na", 12, None],
}  # fmt: skip
ODD = {
    "amount": ["$1,200.50", "12%", "+1", "1,5", "abc", 10**17, "\uff11", [1]],
    "day": ["5 March 2024", "25/03/2024", 20240305, "2024-02-30", "2024-03-05T24:00", "soon"],
}


def mixed(rows=240, seed=0):
    random, frame = np.random.default_rng(seed), customers(rows, seed)
    days = np.datetime64("2024-01-01", "us") + random.integers(0, 10**13, rows)
    words = random.choice(["hello", "thanks", "order", "late", "box"], (rows, 4))
    is_angry = ((frame["y"] == "fraud").to_numpy() & (random.random(rows) < 0.8)).tolist()
    notes = [" ".join(own) + " refund" * angry for own, angry in zip(words, is_angry, strict=True)]
    city = pl.col("city").replace("ant", "7")
    return frame.with_columns(city, day=pl.Series(days), note=pl.Series(notes, dtype=pl.String))


@pytest.fixture(scope="module")
def model():
    return train(customers(), trees=20, tune=False)


@pytest.fixture(scope="module")
def wordy():
    return train(mixed(), trees=10, tune=False, text="note", missing="-999")


def warned(work, *arguments, **keywords):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return work(*arguments, **keywords), [str(each.message) for each in caught]


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_value_is_read_without_a_table_and_as_a_table_would(wordy, name):
    predictor, reading = state_of(wordy).predictor, ginigrove.tables.options.ReadOptions()
    for value in PLAIN[name]:
        record, notices, expected = mixed(1).row(0, named=True) | {name: value}, [], []
        quick = RecordReader(predictor).read([record], notices)
        (pair,) = encoded_batches(predictor, [record], reading, expected, False)
        slow, row = table_batch(predictor, *pair), np.array([0])
        np.testing.assert_array_equal(quick.inputs.matrix.cells, slow.inputs.matrix.cells, value)
        assert (quick.inputs.texts, notices) == (slow.inputs.texts, expected), value
        assert quick.written(name, row) == list(slow.written(name, row)), value


def test_any_other_value_gives_the_result_and_warnings_of_a_frame(wordy):
    for name, value in [(key, each) for key in ODD for each in ODD[key]]:
        record = mixed(1).row(0, named=True) | {name: value}
        frame, expected = warned(wordy.predict, pl.DataFrame([record]), reasons=5)
        assert warned(wordy.predict, record, reasons=5) == (frame.row(0, named=True), expected)


@pytest.mark.parametrize("learner", ["forest", "tree", "logistic", "boosted", "blend"])
def test_records_have_the_bits_of_the_table(learner):
    new = mixed(30, 1).drop("note").with_columns(pl.col("age").shift(2))
    model = train(mixed(120).drop("note"), trees=10, tune=False, learner=learner, threads=1)
    assert model.evaluation.learner.name == learner
    expected, records = model.predict(new, reasons=2).to_dicts(), new.to_dicts()
    as_json = [{k: str(v) for k, v in each.items() if v is not None} for each in records]
    assert model.predict(records, reasons=2) == expected
    assert [model.predict(each, reasons=2) for each in as_json] == expected
    assert {type(value) for value in model.predict(records[0]).values()} == {str, float}


def test_records_of_many_classes_and_long_lists():
    model, new = train(three_classes(), trees=10, tune=False), three_classes(1_100, 1)
    expected, records = model.predict(new).to_dicts(), new.to_dicts()
    assert model.predict(records) == expected and model.predict(records[:90]) == expected[:90]
    assert model.predict([]) == []


def test_a_number_keeps_its_meaning_among_decimal_commas():
    rows = customers().with_columns(pl.col("amount").cast(str).str.replace(r"\.", ","))
    model = train(rows, trees=10, tune=False)
    records = [RECORD | {"amount": value} for value in (-0.5, 1.234, "1,5", "1.234,5")]
    assert model.features(records) == [RECORD | {"amount": x} for x in (-0.5, 1.234, 1.5, 1234.5)]
    record = RECORD | {"amount": "1.234"}
    assert "as in training" in warned(model.predict, record)[1][0]


def test_a_wrong_or_missing_key_is_named(model):
    with pytest.warns(DataWarning, match=r"\[missing_key\].*'age'.*does not use 'years'"):
        found = model.predict({"amount": 1.25, "city": "cat", "years": 40})
    assert (found, []) == warned(model.predict, RECORD | {"age": None, "id": 5})
    with pytest.warns(DataWarning, match="Took the column 'AGE' for 'age'"):
        found = model.predict([RECORD, {"AGE": 40, "amount": 1.25, "city": "cat"}])
    assert found == [model.predict(RECORD)] * 2
    for reading in ({}, {"decimal": "."}):
        with pytest.raises(InputError, match=r"(record|row) 2.*no key 'amont', and needs 'amount'"):
            model.predict([RECORD, {"amont": 1, "age": 40, "city": "cat"}], **reading)
    with pytest.raises(InputError, match=r"needs the keys 'amount', 'age', 'city'. It has 'data'"):
        model.predict({"data": RECORD})
    with pytest.raises(InputError, match="'amount' is infinite"):
        model.predict(RECORD | {"amount": float("inf")})
    with pytest.raises(InputError, match="'amount' holds a list"):
        model.predict({name: [value] for name, value in RECORD.items()})


def test_reasons_name_the_words_that_counted(wordy):
    record = mixed(1).row(0, named=True) | {"note": "Hello, a REFUND for the box"}
    reasons = [text for key, text in wordy.predict(record, reasons=5).items() if "reason" in key]
    (of_note,) = (text for text in reasons if text and text.startswith("note"))
    values = wordy.explain(record)
    assert re.fullmatch(rf"note has 'refund'.* \(\{values['note']:+.2f}\)", of_note)
    predictor = state_of(wordy).predictor
    share = predictor.raw_scores(wordy.features(pl.DataFrame([record])))[0, 0]
    assert sum(values.values()) == pytest.approx(np.log(share / (1 - share)))


def test_threads_share_a_model_from_its_first_call(model):
    records, fresh = customers(400, 1).to_dicts(), pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fresh.predict, records)) == model.predict(records)


def test_a_model_pickles_and_copies_whole(model):
    pickled = pickle.dumps(model)
    assert saved_bytes(model) in pickled
    for twin in (pickle.loads(pickled), copy.copy(model), copy.deepcopy(model)):
        assert saved_bytes(twin) == saved_bytes(model)
        assert twin.predict(RECORD, reasons=2) == model.predict(RECORD, reasons=2)
    assert pickle.dumps(model) == pickled
    twin.forest.n_jobs = 1
    assert model.forest.n_jobs != 1 == pickle.loads(pickle.dumps(twin)).forest.n_jobs
    assert "fraud" in model._repr_html_()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_workers_that_are_forked_after_polars_ran_and_joblibs(model, tmp_path):
    script = """
import multiprocessing, sys
import ginigrove, joblib, pandas as pd

model = ginigrove.load(sys.argv[1])
frame = pd.DataFrame({"amount": [0.1, None], "age": [30, 70], "city": ["cat", "dog"]}, [5, 9])
frame = frame.astype({"amount": "float32", "city": "category"})
record, expected = {"amount": "2", "city": "dog"}, model.predict(frame)
with multiprocessing.get_context("fork").Pool(1) as pool:
    one, rows = pool.map_async(model.predict, [record, frame]).get(60)
pd.testing.assert_frame_equal(rows, expected, check_exact=True)
(other,) = joblib.Parallel(2, "multiprocessing")([joblib.delayed(model.predict)(record)])
assert one == other == model.predict(record)
"""
    model.save(tmp_path / "model.grove")
    subprocess.run([sys.executable, "-Wignore", "-c", script, tmp_path / "model.grove"], check=True)


def test_an_array_is_a_table_and_predict_proba_follows_the_classes():
    rows = customers()
    X, y = rows.select("amount", "age").to_numpy(), rows["y"].to_numpy()
    model = train(X, y, trees=10, tune=False)
    found, proba = model.predict(X), model.predict_proba(X.tolist())
    assert model.classes == ("fraud", "ok") and np.array_equal(proba[:, 0], found["probability"])
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert np.array_equal(model.predict_proba({"column_1": X[3, 0], "column_2": X[3, 1]}), proba[3])
    with pytest.warns(DataWarning, match="has 3 columns, and the model knows 2"):
        model.predict(np.c_[y == "ok", X])
    with pytest.raises(InputError, match="column_2"):
        model.predict(X[:, :1])


def manual_example(word):
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    (code,) = (each for each in re.findall(r"```python\n(.*?)```", page, re.S) if word in each)
    exec(code, names := {"__name__": "example"})
    return names


def test_the_manuals_endpoint(model, tmp_path, monkeypatch):
    testclient = pytest.importorskip("fastapi.testclient")
    monkeypatch.chdir(tmp_path)
    model.save("model.grove")
    client = testclient.TestClient(manual_example("FastAPI")["app"])
    assert client.post("/predict", json=RECORD).json() == model.predict(RECORD)
    assert client.post("/predict", json=[RECORD] * 2).json() == [model.predict(RECORD)] * 2
    refused = client.post("/predict", json={"amont": 1, "age": 40, "city": "cat"})
    assert refused.status_code == 422 and "'amont'" in refused.json()["detail"]


def test_the_manuals_pyfunc(model, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    pyfunc = pytest.importorskip("mlflow.pyfunc")
    monkeypatch.chdir(tmp_path)
    model.save("model.grove")
    manual_example("mlflow")
    new = customers(30, 1).to_pandas()
    pd.testing.assert_frame_equal(pyfunc.load_model("packaged").predict(new), model.predict(new))
