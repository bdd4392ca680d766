"""`train` and `Model`, against scikit-learn's metrics and counts made by hand."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

import ginigrove
from ginigrove import DataWarning, InputError
from tests.workflow.helpers import codes, customers, quietly, three_classes, train

ROWS, NEW = customers(), customers(600, seed=1)


@pytest.fixture(scope="module")
def model():
    return train(ROWS)


def matrix_of(model, rows):
    guessed = model.predict(rows)["prediction"]
    matrix = metrics.confusion_matrix(rows["y"], guessed, labels=model.classes)
    return tuple(map(tuple, matrix.tolist()))


def test_the_threshold_has_the_best_f1_out_of_bag(model):
    raw, truth = model.forest.oob_decision_function_[:, 0], (ROWS["y"] == "fraud").to_numpy()
    best = max(2 * truth[raw >= t].sum() / (truth.sum() + (raw >= t).sum()) for t in set(raw))
    assert metrics.f1_score(truth, raw >= model.raw_threshold) == pytest.approx(best)
    assert model.evaluation.confusion.f1 == pytest.approx(best)
    auc = model.evaluation.metrics["roc_auc"].value
    assert auc == pytest.approx(metrics.roc_auc_score(truth, raw))


def test_the_json_has_the_promised_shape(model):
    shown = json.loads(json.dumps(model.evaluation.to_dict(), allow_nan=False))
    assert {key: shown[key] for key in ("rows", "target", "positive", "goal", "source")} == {
        "rows": 400, "target": "y", "positive": "fraud", "goal": "f1", "source": "oob",
    }  # fmt: skip
    assert shown["classes"] == dict(ROWS["y"].value_counts().rows())
    assert shown["columns"] == {"amount": "number", "age": "number", "city": "category"}
    tp, fp, fn, tn = (shown["confusion"][key] for key in ("tp", "fp", "fn", "tn"))
    assert (shown["labels"], shown["matrix"]) == (["fraud", "ok"], [[tp, fn], [fp, tn]])
    for name in ("f1", "precision", "recall", "accuracy", "balanced_accuracy", "mcc", "roc_auc"):
        figure = shown["metrics"][name]
        assert 0 < figure["low"] < figure["value"] < figure["high"] < 1
    assert (shown["importance"][0]["column"], shown["warnings"]) == ("amount", [])


@pytest.mark.parametrize(
    "goal",
    ["f1", "f0.5", "mcc", "balanced-accuracy", "recall>=0.7", "cost:fp=1,fn=20", "top:5%"],
)
def test_one_threshold_on_one_scale(goal):
    model = train(ROWS, goal=goal, test=NEW)
    flagged = (result := model.predict(NEW))["prediction"] == "fraud"
    assert flagged.equals(result["probability"] >= model.threshold)
    raw = model.forest.predict_proba(model.features(NEW))[:, 0]
    np.testing.assert_array_equal(raw >= model.raw_threshold, flagged)
    assert model.evaluation.matrix == matrix_of(model, NEW)
    assert (model.evaluation.source, model.evaluation.training_rows) == ("test", 400)


def test_test_rows_do_not_choose_the_threshold_and_deciding_equals_training(model):
    assert train(ROWS, test=NEW).threshold == model.threshold
    asked = {"goal": "recall:0.7", "confidence": 0.9, "prevalence": 0.05}
    changed = model.decide(**asked)
    assert changed.evaluation == train(ROWS, **asked).evaluation
    assert changed.forest is model.forest
    assert model.evaluation.goal == "f1"
    assert changed.decide(prevalence=None).evaluation.goal == "recall>=0.7"


def test_a_row_that_scores_the_threshold_is_flagged(model):
    cut = model.predict(NEW)["probability"][7]
    assert model.decide(threshold=cut).predict(NEW)["prediction"][7] == "fraud"
    assert model.decide(threshold=np.nextafter(cut, 1)).predict(NEW)["prediction"][7] == "ok"


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ((1, 0), 1), ((True, False), True), (("Yes", "No"), "Yes"),
        (("ok", "fraud"), "fraud"), (("10", "20"), "20"), ((9, -5), -5),
    ],
)  # fmt: skip
def test_the_positive_class_is_the_conventional_or_else_the_rarer(labels, positive):
    model = train(customers(labels=labels), trees=20)
    assert repr(model.positive) == repr(positive)
    assert set(model.predict(NEW)["prediction"]) == set(labels)


def test_a_tie_goes_to_the_last_class_and_a_name_wins():
    even = ROWS.with_columns(y=pl.Series(["b", "a"] * 200))
    assert (train(even).positive, train(even, positive="A").positive) == ("b", "a")


def test_columns_are_matched_by_name(model):
    shuffled = NEW.select("city", note=pl.lit("x"), AGE="age", amount="amount")
    with pytest.warns(DataWarning, match="matched_column"):
        assert_frame_equal(model.predict(shuffled), model.predict(NEW), check_exact=True)
    with pytest.raises(InputError, match="lacks: 'age'"):
        model.predict(NEW.drop("age"))


def test_a_row_alone_scores_as_in_a_batch_and_an_unseen_level_as_missing(model):
    row = NEW["city"].index_of("cat")
    assert model.predict(NEW[row]).row(0) == model.predict(NEW).row(row)
    with pytest.warns(DataWarning, match="'dog'") as caught:
        unseen = model.predict(NEW[row].with_columns(city=pl.lit("dog")))
    assert [(w.message.code, w.message.count, w.filename) for w in caught] == [
        ("unseen_category", 1, __file__)
    ]
    assert unseen.equals(model.predict(NEW[row].with_columns(city=pl.lit(None, pl.String))))


def test_frames_come_back_as_their_own_kind(model):
    expected, frame = model.predict(NEW), NEW.to_pandas().set_axis(range(600, 0, -1))
    pd.testing.assert_frame_equal(model.predict(frame), expected.to_pandas().set_axis(frame.index))
    assert isinstance(arrow := model.predict(NEW.to_arrow()), pa.Table)
    assert pl.from_arrow(arrow).equals(expected)
    assert train(ROWS.to_pandas()).predict(NEW).equals(expected)
    np.testing.assert_array_equal(
        *(model.forest.predict_proba(model.features(given)) for given in (frame, NEW))
    )


def test_more_classes_have_a_probability_each_and_macro_figures():
    new = three_classes(seed=1)
    model = train(three_classes(), test=new)
    result, evaluation = model.predict(new), model.evaluation
    assert (evaluation.positive, evaluation.threshold, evaluation.confusion) == (None,) * 3
    assert result.columns[1:4] == ["probability_low", "probability_mid", "probability_top"]
    np.testing.assert_allclose(result[:, 1:4].sum_horizontal(), 1)
    assert evaluation.matrix == matrix_of(model, new)
    f1 = metrics.f1_score(new["y"], result["prediction"], average="macro")
    assert evaluation.metrics["f1"].value == pytest.approx(f1)
    wary = model.decide("cost:top/*=10")
    assert wary.evaluation.matrix == matrix_of(wary, new)
    assert wary.evaluation.matrix[2][2] > evaluation.matrix[2][2]
    with pytest.raises(InputError, match="--positive"):
        model.decide(threshold=0.5)


def test_one_class_against_the_rest():
    new = three_classes(seed=1)
    model = train(three_classes(), positive="mid", goal="f2", test=new)
    flagged = model.predict(new)["prediction"] == "mid"
    counts = metrics.confusion_matrix(new["y"] == "mid", flagged).tolist()
    assert model.evaluation.matrix == tuple(map(tuple, counts))


def test_300_classes(tmp_path):
    number = np.arange(2400) % 300
    frame = pl.DataFrame({"x": number * 1.5, "y": [f"class {n}" for n in number]})
    train(frame, trees=15).save(path := tmp_path / "model.grove")
    result = ginigrove.load(path).predict(frame)
    assert (result["prediction"].to_list(), result.width) == (frame["y"].to_list(), 303)


@pytest.mark.parametrize("bagging", ["uniform", "stratified", "balanced"])
def test_probabilities_match_the_true_rate_under_any_bagging(bagging):
    rows, new = customers(3000, cuts=[1.6]), customers(6000, 1, cuts=[1.6])
    model = train(rows, bagging=bagging, trees=60)
    rate = (new["y"] == "fraud").mean()
    assert model.predict(new)["probability"].mean() == pytest.approx(rate, abs=0.015)
    assert model.evaluation.source == "oob"


def test_scores_that_miss_a_class_out_of_bag_give_way_to_cross_validation():
    lone = ROWS.with_columns(y=pl.Series([1] + [0] * 399))
    for model in (train(lone, bagging="balanced"), train(ROWS, trees=2)):
        assert (model.evaluation.source, model.evaluation.rows) == ("cv", 400)
        assert "cross_validated" in codes(model)


def test_prevalence_restates_precision_by_bayes_rule(model):
    restated = model.decide(threshold=model.threshold, prevalence=0.02).evaluation
    counts = model.evaluation.confusion
    hits, false_alarms = 0.02 * counts.recall, 0.98 * (1 - counts.specificity)
    assert restated.metrics["precision"].value == pytest.approx(hits / (hits + false_alarms))
    assert model.decide(prevalence=0.02).threshold > model.threshold


def test_time_judges_on_later_rows_where_the_rule_has_changed():
    rows = customers(800).with_columns(day=np.datetime64("2020-01-01") + np.arange(800))
    turned = pl.when(pl.int_range(800) < 600).then("amount").otherwise(-pl.col("amount"))
    model = train(rows.with_columns(amount=turned).sample(800, shuffle=True, seed=0), time="day")
    assert model.evaluation.classes == dict(rows[600:]["y"].value_counts().rows())
    assert model.evaluation.metrics["roc_auc"].value < 0.5
    assert model.evaluation.columns["day"] == "time"


def test_evaluate_agrees_on_arrays_tables_and_models(model):
    rows = NEW.hstack(model.predict(NEW))
    cut = {"positive": "fraud", "threshold": model.threshold}
    results = [
        ginigrove.evaluate(NEW, model=model),
        ginigrove.evaluate(rows, target="y", scores="probability", **cut),
        ginigrove.evaluate(rows["y"].to_list(), scores=rows["probability"].to_numpy(), **cut),
        ginigrove.evaluate(rows["y"], predicted=rows["prediction"]),
    ]
    assert {result.matrix for result in results} == {matrix_of(model, NEW)}
    with pytest.raises(InputError, match="Name the positive class"):
        ginigrove.evaluate(rows["y"], scores=rows["probability"])


def test_a_positive_class_may_be_absent_from_the_rows():
    shown = quietly(ginigrove.evaluate, [0, 0, 0], scores=[0.1, 0.2, 0.9], threshold=0.5).to_dict()
    assert (shown["positive"], shown["matrix"]) == (1, [[2, 1], [0, 0]])
    assert shown["metrics"]["roc_auc"]["value"] is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: train(ROWS.filter(y="ok")), "only one class, 'ok'"),
        (lambda: train(ROWS.clear()), "no rows"),
        (lambda: train(ROWS, "amount"), "continuous"),
        (lambda: train(set(ROWS.columns)), "pandas, Polars or Arrow"),
        (lambda: train(ROWS, drop="y"), "is the target"),
        (lambda: train(ROWS, test=three_classes()), "does not know"),
        (lambda: train(ROWS.with_columns(t=pl.int_range(400), g=pl.int_range(400) // 100),
                       time="t", group="g"), "one group"),
        (lambda: train(three_classes(), goal="f2"), "needs a positive class"),
        (lambda: ginigrove.evaluate(ROWS, scores=ROWS["amount"]), "target="),
        (lambda: ginigrove.evaluate([0, 1], scores=[0.1]), "lengths differ"),
        (lambda: ginigrove.evaluate([0, 1], scores=[0.1, 0.2], missing=0), "reading a table"),
    ],
)  # fmt: skip
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, model):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    first, *_, last = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(first, names := {})
    assert (names["scored"]["prediction"] == names["new"]["target"]).mean() > 0.9
    with warnings.catch_warnings():
        exec(last, names)
        with pytest.raises(DataWarning, match="'dog'"):
            model.predict(NEW[0].with_columns(city=pl.lit("dog")))


@pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")
@pytest.mark.parametrize("columns", [["city"], ["day"], ["city", "day"]])
def test_a_table_without_numbers(columns):
    days = np.datetime64("2024-01-01") + np.arange(200)
    table = pl.DataFrame({"city": ["Oslo"] * 120 + ["Lima"] * 80, "day": days})[columns]
    labels = pl.Series("y", [False] * 120 + [True] * 80)
    model = ginigrove.train(table.with_columns(labels), "y", trees=20)
    assert model.predict(table)["prediction"].to_list() == labels.to_list()
