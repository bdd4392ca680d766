"""`ginigrove export`, run as docs/export.md tells a caller to, against `Model.predict`."""

import datetime as dt
import json
import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.cli import main
from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.export.onnx_inputs import add_columns
from ginigrove.tables.columns.dates import date_column, feature_frame
from ginigrove.tables.columns.parsed import Parsed
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.model.export import export_model
from ginigrove.workflow.model.model import state_of

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def assert_same_outputs(outputs, expected, within=1e-7):
    """Every column of `predict` that the graph has, and every one that it should have."""
    by_class = [name for name in expected.columns if name.startswith("probability_")]
    if by_class:
        np.testing.assert_allclose(outputs.pop("probabilities"), expected[by_class], atol=within)
    derived = {"runner_up", *by_class} | (set() if "undecided" in outputs else {"confidence"})
    assert set(outputs) == set(expected.columns) - derived
    if "undecided" in outputs:
        outputs["prediction"] = np.where(outputs["undecided"], None, outputs["prediction"])
    for name, values in outputs.items():
        if values.dtype == float:
            np.testing.assert_allclose(values, expected[name], rtol=within, atol=within)
        else:
            assert values.tolist() == expected[name].to_list()


def make_frame(labels, seed=0, rows=400):
    random = np.random.default_rng(seed)
    size, kind = random.normal(size=rows).astype(np.float32), random.integers(0, 4 + seed, rows)
    signal = size + (kind == 1) + random.normal(size=rows)
    codes = np.digitize(signal, np.linspace(-1, 2, len(labels) + 1)[1:-1])
    return pl.DataFrame(
        {
            "size": pl.Series(np.where(random.random(rows) < 0.1, np.nan, size), dtype=pl.Float64),
            "kind": [["a", "b", None, "ç", "unseen"][code] for code in kind],
            "day": np.datetime64("2024-01-01") + random.integers(0, 90, rows),
            "amount": random.integers(0, 40, rows),
            "y": [labels[code] for code in codes],
        }
    )


def export(model, folder, *flags, output="model.onnx"):
    model.save(folder / "model.grove")
    with pytest.raises(SystemExit) as ended:
        main(["export", str(folder / "model.grove"), "-o", str(folder / output), *flags])
    return ended.value.code


def run_documented_example(frame, inputs="matrix"):
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    names = {"rows": frame}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[inputs == "matrix"], names)
    return names["outputs"]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["no", "yes"], {"goal": "recall>=0.8"}),
        (["ok", "fraud"], {"positive": "fraud"}),
        ([0.5, 1.5], {}),
        ([1, 2, 30], {}),
        (["x", "y", "z"], {"goal": "cost:z/*=6"}),
        (["x", "y", "z"], {"positive": "y", "goal": "f2", "tune": True}),
        (["no", "yes"], {"goal": "cost:fp=9,fn=0.6*Amount", "prevalence": 0.2}),
        (["no", "yes"], {"goal": "cost:fp=amount,fn=20", "drop": "amount", "review": "recall:0.9"}),
        (["no", "yes"], {"goal": "precision:0.7", "review": "npv:0.8", "confidence": None}),
        (["no", "yes"], {"abstain": "accuracy:0.88", "confidence": None, "prevalence": 0.3}),
        (["x", "y", "z"], {"abstain": "accuracy:0.7", "confidence": None}),
        (["x", "y", "z"], {"goal": "balanced-accuracy"}),
    ],
)
def test_onnx_runtime_decides_as_the_model_does(labels, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = ginigrove.train(make_frame(labels), "y", trees=20, **{"tune": False} | options)
    new = make_frame(labels, seed=1)
    expected = model.predict(new)
    assert all(expected[name].n_unique() > 1 for name in expected.columns)
    for inputs, flags in {"matrix": [], "columns": ["--inputs", "columns"]}.items():
        assert export(model, tmp_path, *flags) == 0
        assert_same_outputs(run_documented_example(new, inputs), expected)


def typed_columns():
    """Twelve steps, and a column of each type that follows them, with two missing cells."""
    step = pl.Series(np.random.default_rng(0).integers(0, 12, 240))
    moments = (step * 3_600_000_000 * 7 + 1_700_000_000_000_000).cast(pl.Datetime("us"))
    numbers = {
        "zoned": moments.dt.replace_time_zone("Asia/Seoul"),
        "nanoseconds": moments.dt.cast_time_unit("ns"),
        "dates": step.cast(pl.Date),
        "times": pl.Series([dt.time(2 * each, 30, 15, 250_000) for each in step]),
        "durations": (step * 90_000_500).cast(pl.Duration("ms")),
        "decimals": pl.Series([Decimal(each) / 4 for each in step]),
        "float32": (step / 10).cast(pl.Float32),
        "floats": step * 0.5,
        "integers": step,
        "booleans": step % 2 == 0,
        "enum": step.cast(pl.String).cast(pl.Enum([str(each) for each in range(12)])),
    }
    return step, {name: cells.clone().scatter([0, 1], None) for name, cells in numbers.items()}


STEP, TYPED = typed_columns()


@pytest.mark.parametrize("name", TYPED)
@pytest.mark.parametrize("reading", [{}, {"category": "x"}])
def test_the_documented_recipe_takes_every_column_type(name, reading, tmp_path, monkeypatch):
    frame = pl.DataFrame({"x": TYPED[name], "y": STEP % 4 == 0})
    assert_same_decisions(frame, frame, reading, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("written", "given", "reading"),
    [
        ("{} days", (STEP * 86_400_000).cast(pl.Duration("ms")), {}),
        ("{}.50", STEP + 0.5, {"category": "x"}),
        ("{}.0", STEP, {"category": "x"}),
    ],
    ids=["days", "decimals", "whole"],
)
def test_the_recipe_on_a_model_trained_from_text(written, given, reading, tmp_path, monkeypatch):
    trained = pl.DataFrame({"x": list(map(written.format, STEP)), "y": STEP % 4 == 0})
    assert_same_decisions(trained, pl.DataFrame({"x": given}), reading, tmp_path, monkeypatch)


def assert_same_decisions(trained, rows, reading, folder, monkeypatch):
    monkeypatch.chdir(folder)
    model = ginigrove.train(trained, "y", trees=10, tune=False, **reading)
    expected = model.predict(rows)
    assert expected["probability"].n_unique() > 1
    for float64 in (False, True):
        export_model(state_of(model), "model.onnx", float64=float64)
        outputs = run_documented_example(rows)
        assert outputs["prediction"].tolist() == expected["prediction"].to_list()
        np.testing.assert_allclose(outputs["probability"], expected["probability"], atol=1e-7)


@pytest.mark.parametrize(
    ("values", "is_named"),
    [
        (STEP * 1e-50, True),
        (STEP * -1e-42, True),
        (STEP * 1e-7 + 45.1, True),
        (STEP * 1e-30, False),
        (STEP + 1e6, False),
        (STEP / 10, False),
    ],
    ids=["tiny", "subnormal", "close", "small", "whole", "plain"],
)
def test_the_float32_warning(values, is_named, tmp_path):
    model = ginigrove.train(pl.DataFrame({"x": values, "y": STEP % 4 == 0}), "y", trees=10)
    notices = export_model(state_of(model), tmp_path / "model.onnx")
    assert [(n.code, "'x'" in n.message) for n in notices] == [("float32", True)] * is_named


def test_large_numbers_are_named_and_float64_keeps_them_apart(tmp_path, capsys):
    second = 1_700_000_000.0 + np.arange(200) % 20
    model = ginigrove.train(pl.DataFrame({"second": second, "y": second % 20 > 12}), "y", trees=20)
    assert export(model, tmp_path) == 0
    assert re.search("'second'.*--float64", capsys.readouterr().err)

    assert export(model, tmp_path, "--float64") == 0
    assert "Warning" not in capsys.readouterr().err
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (prediction,) = session.run(["prediction"], {"features": second[:, None]})
    np.testing.assert_array_equal(prediction, second % 20 > 12)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["threshold"]) == model.threshold


def test_a_refusal_writes_nothing(tmp_path, capsys):
    key = 2**60 + np.arange(200) % 20
    model = ginigrove.train(pl.DataFrame({"key": key, "y": key % 2}), "y", trees=20, number=["key"])
    assert export(model, tmp_path) == 2
    assert "'key'" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.grove"]
    assert export(model, tmp_path, output="model.grove") == 2
    assert "also an input" in capsys.readouterr().err


def run_on_columns(model, folder, **columns):
    export_model(state_of(model), folder / "model.onnx", inputs="columns")
    pytest.importorskip("onnx").checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    outputs = session.run(None, {name: np.array(cells) for name, cells in columns.items()})
    return dict(zip([each.name for each in session.get_outputs()], outputs, strict=True))


def test_the_graph_splits_a_date_as_polars_does():
    random = np.random.default_rng(0)
    days = np.arange(-25_600, 48_000)  # from 1899 to 2101, with two years that are not leap years
    moments = days * 86_400_000_000 + random.integers(0, 86_400_000_000, len(days)) * (days % 2)
    moments = pl.Series([*moments.tolist(), None]).cast(pl.Datetime("us"))
    schema = Schema((date_column("when", Parsed(moments)),))
    graph = GraphBuilder()
    graph.output("parts", add_columns(graph, schema)[0], np.float64, [5])
    seconds = moments.dt.epoch("us").to_numpy() / 1e6
    (parts,) = onnxruntime.InferenceSession(graph.finish({})).run(None, {"when": seconds})
    np.testing.assert_array_equal(parts, feature_frame(schema, [moments]).to_numpy())


def test_spellings_markers_and_names_that_the_graph_would_use(tmp_path):
    names = {"probability": (STEP % 3).cast(pl.String) + ".50", "constant_0": STEP * 1.0}
    plans = STEP.replace_strict(dict(enumerate(["Gold plan", "금", "7", "none"] * 3)))
    frame = pl.DataFrame(names | {"plan": plans, "y": STEP % 4 + STEP % 3 > 2})
    frame = frame.with_columns(pl.when(pl.col("constant_0") != 5).then("constant_0").otherwise(-99))
    model = ginigrove.train(frame, "y", trees=20, category="probability", missing="-99")
    new = pl.DataFrame({"plan": ["GOLD PLAN", " Gold plan", "금", "7.0", "None", "new", ""]})
    new = new.join(pl.DataFrame({"probability": ["0.5", "1.50", "9"]}), how="cross")
    new = new.join(pl.DataFrame({"constant_0": [-99.0, np.nan, 0.0]}), how="cross")
    outputs = run_on_columns(model, tmp_path, **new.to_dict(as_series=False))
    np.testing.assert_allclose(outputs["probability_2"], model.predict(new)["probability"])


@pytest.mark.parametrize("cost", [np.nan, -1.0, np.inf])
def test_a_run_fails_on_a_cost_that_predict_refuses(cost, tmp_path):
    frame = make_frame([0, 1]).select("size", "amount", "y")
    model = ginigrove.train(frame, "y", trees=5, goal="cost:fp=5,fn=amount")
    with pytest.raises(Exception, match="cost of 0 or more in 'amount'"):
        run_on_columns(model, tmp_path, size=[0.0, 0.0], amount=[3.0, cost])


@pytest.mark.parametrize(
    ("options", "flags", "message"),
    [
        ({"goal": "top:20"}, [], "whole table"),
        ({"goal": "top:20,cost:fp=1,fn=amount"}, ["--inputs", "columns"], "whole table"),
        ({"text": "kind", "learner": "tree"}, ["--inputs", "columns"], "free text of 'kind'"),
        ({}, ["--inputs", "rows"], "'matrix' or 'columns'"),
    ],
)
def test_what_a_graph_cannot_match_is_refused(options, flags, message, tmp_path, capsys):
    model = ginigrove.train(make_frame([0, 1], rows=150), "y", trees=5, **options)
    assert export(model, tmp_path, *flags) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize("labels", [["no", "yes"], ["x", "y", "z"]])
def test_a_blend_of_every_learner(labels, tmp_path, monkeypatch):
    """It is put together here, since training may leave a member out."""
    monkeypatch.chdir(tmp_path)
    rows, learners = make_frame(labels, rows=150), ("tree", "boosted", "logistic")
    states = [state_of(ginigrove.train(rows, "y", learner=each, tune=False)) for each in learners]
    predictor, members = states[-1].predictor, [s.predictor.blend.members[0] for s in states]
    blend = replace(predictor.blend, members=tuple(members), weights=(0.1, 0.5, 0.4))
    model = ginigrove.Model(replace(states[-1], predictor=replace(predictor, blend=blend)))
    new = make_frame(labels, seed=1).with_columns(pl.col("size") * 2)
    for inputs in ("matrix", "columns"):
        model.export("model.onnx", inputs=inputs)
        assert_same_outputs(run_documented_example(new, inputs), model.predict(new), 1e-6)
