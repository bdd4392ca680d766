"""The model file: what it keeps, what it refuses, and that docs/model-file.md is the truth."""

import functools
import json
import operator
import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors
from polars.testing import assert_frame_equal

import ginigrove
from ginigrove import InputError
from ginigrove.workflow.model.storage import FORMAT, pack, unpack
from tests.workflow.helpers import customers, quietly, three_classes, train

KEPT = Path(__file__).parents[1] / "released" / "format_1"
PAGE = Path(__file__).parents[2] / "docs" / "model-file.md"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.grove"


def kept_parts():
    description, arrays = unpack((KEPT / "model.grove").read_bytes(), "")
    return description, {name: a.copy() for name, a in arrays.items() if name != "~sha256"}


def assert_holds(new, old, where=""):
    """Everything in `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair, where)
    else:
        assert new == old, where


def test_a_format_1_file_predicts_its_stored_answers():
    model = ginigrove.load(KEPT / "model.grove")
    answers = pl.read_csv(KEPT / "answers.csv")
    assert answers["prediction"].n_unique() == 3
    released = model.predict(KEPT / "rows.csv")[:, : answers.width]  # New columns come last.
    assert_frame_equal(released, answers, rel_tol=1e-12, abs_tol=1e-15)


def test_a_format_1_file_opens_whole(path):
    model = ginigrove.load(KEPT / "model.grove")
    model.save(path)
    (description, arrays), (again, arrays_again) = kept_parts(), unpack(path.read_bytes(), path)
    for column in description["schema"]["columns"]:
        if column["kind"] == "number":  # The ends of its histogram are rounded.
            del column["cuts"], column["counts"]
    assert_holds(again, description | {"format": FORMAT})
    for name, array in arrays.items():
        if not name.startswith(("validation.", "test.")):
            np.testing.assert_array_equal(arrays_again[name], array, err_msg=name)
        elif not name.endswith(".groups"):
            np.testing.assert_array_equal(np.sort(arrays_again[name]), np.sort(array), name)
    same = quietly(model.decide, threshold=model.threshold)
    assert same.evaluation.matrix == model.evaluation.matrix
    assert model.forest.feature_importances_.sum() == pytest.approx(1)
    assert {"roc", "trees", "importance_permutation", "dependence_1"} <= model.figures().keys()


def test_the_page_names_every_part_and_its_reader_gives_the_same_probability():
    page, (description, arrays) = PAGE.read_text(encoding="utf-8"), kept_parts()
    keys = [key for part in ("forest", "calibration", "training") for key in description[part]]
    insight = description["insight"]
    keys += [*insight, *insight["oob_curve"], *insight["dependence"][0]]
    keys += [key for column in description["schema"]["columns"] for key in column]
    for name in {*description, *keys, *(re.sub(r"\.\d+$", ".N", name) for name in arrays)}:
        assert f"`{name}`" in page
    names = {"path": KEPT / "model.grove"}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    model = ginigrove.load(KEPT / "model.grove")
    features = model.features(KEPT / "rows.csv")
    stamp = features.columns.index("stamp")
    cells = features.with_columns(
        pl.col("kind").to_physical(),
        stamp=np.searchsorted(arrays[f"large_integers.{stamp}"], features["stamp"]),
    )
    raw = np.array([names["raw_scores"](row) for row in cells.cast(pl.Float64).to_numpy()])
    np.testing.assert_allclose(raw, model.forest.predict_proba(features), atol=1e-12)
    expected = pl.read_csv(KEPT / "answers.csv")["probability"]
    np.testing.assert_allclose(names["probability"](raw[:, 2]), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (customers(), {"goal": "recall:0.7", "prevalence": 0.05, "test": customers(seed=1)}),
        (customers(labels=(False, True)), {"group": "age", "bagging": "balanced"}),
        (customers(labels=(0.5, -1.5)), {"time": "age"}),
        (three_classes(), {"goal": "cost:top/*=4"}),
    ],
)
def test_a_loaded_model_is_the_saved_one(frame, options, path):
    model = train(frame, **options)
    model.save(path)
    loaded, content = ginigrove.load(path), path.read_bytes()
    assert (loaded.evaluation, repr(loaded.classes)) == (model.evaluation, repr(model.classes))
    assert_frame_equal(loaded.predict(frame), model.predict(frame), check_exact=True)
    assert quietly(loaded.decide, "f1").evaluation == quietly(model.decide, "f1").evaluation
    assert pickle.loads(pickle.dumps(loaded)).predict(frame).equals(model.predict(frame))
    loaded.save(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("frame", [customers(1500), three_classes(1500)])
def test_the_bytes_follow_the_seed_and_not_the_threads(frame, path):
    def content(**options):
        train(frame, **options).save(path)
        return path.read_bytes()

    assert content(threads=1) == content(threads=2) == content(threads=7) != content(seed=1)


def test_it_is_plain_safetensors():
    with safetensors.safe_open(KEPT / "model.grove", "numpy") as file:
        assert json.loads(file.metadata()["ginigrove"])["format"] == 1


def test_a_cut_or_a_flipped_bit_is_refused(path):
    content, random = (KEPT / "model.grove").read_bytes(), np.random.default_rng(0)
    for place in [*range(60), *random.integers(len(content), size=200), len(content) - 1]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << random.integers(8)
        for damaged in (content[:place], flipped, content + content[:1]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"damaged|newer"):
                ginigrove.load(path)


@pytest.mark.parametrize(
    "column", [pl.date(pl.col("age") + 1920, 3, 16), pl.duration(hours=pl.col("age"))]
)
def test_old_dates_and_durations_are_read_alike_after_saving(column, path):
    frame = customers().with_columns(age=column)
    model = train(frame, trees=5, tune=False)
    model.save(path)
    assert ginigrove.load(path).predict(frame).equals(model.predict(frame))


def test_a_newer_format_asks_for_an_upgrade(path):
    description, arrays = kept_parts()
    path.write_bytes(pack(description | {"format": FORMAT + 1}, arrays))
    with pytest.raises(InputError, match=r"newer.*Upgrade"):
        ginigrove.load(path)


def test_arrays_that_do_not_fit_are_refused_despite_a_good_checksum(path):
    description, arrays = kept_parts()
    faults = [{name: array[:0]} for name, array in arrays.items()]
    faults += [{name: np.full_like(arrays[name], 250)} for name in ("split_slot", "entry_class")]
    faults += [{"node_entries": arrays["node_entries"][::-1]}]
    for fault in faults:
        path.write_bytes(pack(description, arrays | fault))
        with pytest.raises(InputError, match="damaged"):
            ginigrove.load(path)


@pytest.mark.parametrize(
    "part", ["schema", "forest", "calibration", "training", "evaluation", "insight"]
)
def test_a_description_that_lacks_a_part_is_refused(part, path):
    description, arrays = kept_parts()
    for wrong in ({}, None, [1], "text"):
        path.write_bytes(pack(description | {part: wrong}, arrays))
        with pytest.raises(InputError, match="damaged"):
            ginigrove.load(path)


@pytest.mark.parametrize(
    ("place", "wrong"),
    [
        (("insight", "oob_curve", "metric"), "<b>"),
        (("insight", "oob_curve", "trees"), []),
        (("insight", "oob_curve", "trees", 0), 10**400),
        (("insight", "oob_curve", "scores", 0), 1.5),
        (("insight", "dependence", 0, "column"), "another"),
        (("insight", "dependence", 0, "kind"), "ignored"),
        (("insight", "dependence", 0, "values", 0), None),
        (("insight", "dependence", 0, "labels"), []),
        (("insight", "dependence", 0, "classes", 0), "another"),
        (("insight", "dependence", 0, "probabilities", 0, 0), -0.1),
        (("evaluation", "importance"), []),
        (("evaluation", "importance", 0), {"column": "size"}),
        (("evaluation", "importance", 0, "column"), "another"),
        (("evaluation", "importance", 0, "gini"), None),
        (("evaluation", "importance", 0, "permutation"), "high"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_what_the_report_needs_is_checked_on_loading(place, wrong, path):
    description, arrays = kept_parts()
    functools.reduce(operator.getitem, place[:-1], description)[place[-1]] = wrong
    path.write_bytes(pack(description, arrays))
    with pytest.raises(InputError, match="damaged"):
        ginigrove.load(path)


def test_a_pickle_or_a_table_is_not_a_model(path):
    for content in (pickle.dumps({"a": 1}), b"a,b\n1,2\n", b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a ginigrove model"):
            ginigrove.load(path)


def test_a_model_gives_the_frame_of_its_evaluation():
    model = ginigrove.load(KEPT / "model.grove")
    assert model.to_frame().height and model.to_frame().equals(model.evaluation.to_frame())


def test_saving_never_replaces_the_table(tmp_path):
    customers().write_csv(table := tmp_path / "table.csv")
    with pytest.raises(InputError, match="also an input"):
        quietly(train(table).decide, "f2").save(table)
    assert table.read_text() == customers().write_csv()
