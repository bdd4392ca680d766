"""`ginigrove export`, run as docs/export.md tells a caller to, against `Model.predict`."""

import datetime as dt
import json
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.cli import main
from ginigrove.workflow.model.export import export_onnx
from ginigrove.workflow.model.model import state_of

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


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
            "y": [labels[code] for code in codes],
        }
    )


def export(model, folder, *flags):
    model.save(folder / "model.grove")
    with pytest.raises(SystemExit) as ended:
        main(["export", str(folder / "model.grove"), "-o", str(folder / "model.onnx"), *flags])
    return ended.value.code


def run_documented_example(frame):
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    names = {"rows": frame}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names["outputs"]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["no", "yes"], {"goal": "recall>=0.8"}),
        (["ok", "fraud"], {"positive": "fraud"}),
        ([0.5, 1.5], {}),
        ([1, 2, 30], {}),
        (["x", "y", "z"], {"goal": "cost:z/*=6"}),
        (["x", "y", "z"], {"positive": "y", "goal": "f2"}),
    ],
)
def test_onnx_runtime_decides_as_the_model_does(labels, options, tmp_path, monkeypatch):
    model = ginigrove.train(make_frame(labels), "y", trees=20, **options)
    assert export(model, tmp_path) == 0
    monkeypatch.chdir(tmp_path)
    new = make_frame(labels, seed=1)
    outputs, expected = run_documented_example(new), model.predict(new)
    assert outputs.pop("prediction").tolist() == expected["prediction"].to_list()
    probabilities = np.column_stack(list(outputs.values()))
    np.testing.assert_allclose(probabilities, expected.drop("prediction"), rtol=0, atol=1e-7)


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
        export_onnx(state_of(model), "model.onnx", float64=float64)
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
    notices = export_onnx(state_of(model), tmp_path / "model.onnx")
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
    assert export(model, tmp_path, "-o", str(tmp_path / "model.grove")) == 2
    assert "also an input" in capsys.readouterr().err
