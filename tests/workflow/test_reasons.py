"""Importances, curves, reasons and trees, in the terms of the user's own table."""

import json
import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import ginigrove
from ginigrove.cli.output.tree import tree_lines
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.records import from_json, to_json
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.explain.diagnostics import Diagnostics
from ginigrove.workflow.explain.reasons import explanation
from ginigrove.workflow.explain.tree_view import view_tree
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import read_training_rows

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def customers(rows=900, labels=("no", "yes")):
    """Churn follows the plan, December and a missing weight. `noise` and `town` do nothing."""
    random = np.random.default_rng(0)
    plan, lacks_weight = random.integers(0, 3, rows), random.random(rows) < 0.15
    joined = pl.Series(np.datetime64("2015-01-01") + random.integers(0, 3000, rows))
    risk = 3 * (plan == 0) + 3 * (joined.dt.month().to_numpy() >= 10) + 2 * lacks_weight
    codes = np.digitize(risk + random.normal(size=rows), [3, 5][: len(labels) - 1])
    weights = random.integers(50, 90, rows)
    return pl.DataFrame(
        {
            "noise": random.normal(size=rows),
            "joined": joined,
            "plan": [["Monthly", "One year", "Two year"][level] for level in plan],
            "weight": [
                None if lacks else f"{w} kg" for lacks, w in zip(lacks_weight, weights, strict=True)
            ],
            "town": [
                f"town {letter}" for letter in random.choice(list("abcdefghijklmnopqrst"), rows)
            ],
            "y": [labels[code] for code in codes],
        }
    )


def studied(frame, trees=40, **options):
    model = ginigrove.train(frame, "y", trees=trees, tune=False, **options)
    rows = read_training_rows(frame, TrainOptions(target="y", **options))
    return model, rows, model.evaluation.importance, model._state.diagnostics


def encoded(model, source):
    table = read_table(source, ReadOptions(), [])
    return table, Encoder(model._state.predictor.schema).encode(table)


@pytest.fixture(scope="module")
def churn():
    return studied(customers())


@pytest.fixture(scope="module")
def grades():
    return studied(customers(labels=("low", "mid", "top")))


def test_importance_is_by_the_users_columns_and_ranks_noise_last(churn):
    _, _, importance, _ = churn
    by_name = {record["column"]: record for record in importance}
    assert set(list(by_name)[:2]) == {"plan", "joined"}
    assert set(list(by_name)[3:]) == {"noise", "town"}
    assert sum(record["gini"] for record in importance) == pytest.approx(1)
    assert by_name["noise"]["gini"] > 0.05 > 3 * abs(by_name["noise"]["corrected_gini"])
    assert by_name["plan"]["permutation_low"] > 2 * by_name["noise"]["permutation_high"] > 0
    assert all(r["permutation_low"] < r["permutation"] < r["permutation_high"] for r in importance)


def test_the_curve_ends_at_the_out_of_bag_score(churn, grades):
    model, rows, _, insight = churn
    curve, scores = insight.oob_curve, model.forest.oob_decision_function_
    assert (curve.metric, curve.trees[0], curve.trees[-1], curve.rows) == ("roc_auc", 1, 40, 900)
    assert curve.scores[-1] == pytest.approx(roc_auc_score(rows.codes, scores[:, 1]))
    assert curve.scores[0] < curve.scores[-1]
    model, rows, _, insight = grades
    expected = balanced_accuracy_score(rows.codes, model.forest.oob_decision_function_.argmax(1))
    assert insight.oob_curve.scores[-1] == pytest.approx(expected)


def test_dependence_follows_predictions_for_changed_rows(churn):
    model, _, _, insight = churn
    curves, frame = {curve.name: curve for curve in insight.dependence}, customers()
    plan, month, weight = curves["plan"], curves["joined (month)"], curves["weight (kg)"]
    assert (plan.kind, plan.classes, plan.missing) == ("category", ("yes",), None)
    changed = [frame.with_columns(plan=pl.lit(level)) for level in plan.labels]
    expected = [model.predict(rows)["probability"].mean() for rows in changed]
    np.testing.assert_allclose(plan.probabilities[0], expected, atol=0.08)
    assert (month.labels[0], month.labels[-1]) == ("January", "December")
    assert min(month.probabilities[0][9:]) > max(month.probabilities[0][:9]) + 0.15
    assert weight.missing[0] > max(weight.probabilities[0]) + 0.05
    assert (len(curves["town"].labels), curves["town"].levels_left_out) == (12, 8)


def test_insight_survives_json_and_refuses_ragged_lists(grades):
    insight = grades[3]
    np.testing.assert_allclose(np.sum(insight.dependence[0].probabilities, axis=0), 1)
    stored = json.loads(json.dumps(to_json(insight), allow_nan=False))
    assert from_json(Diagnostics, stored, "insight") == insight
    stored["dependence"][0]["labels"].pop()
    with pytest.raises(InputError, match="different lengths"):
        from_json(Diagnostics, stored, "insight")


def test_threads_change_nothing(churn):
    assert studied(customers(), threads=1)[2:] == studied(customers(), threads=7)[2:] == churn[2:]


@pytest.mark.parametrize(
    "options",
    [{"trees": 1}, {"bagging": "balanced"}, {"group": "town"}, {"time": "joined"}],
)
def test_every_way_of_training_gives_plain_data(options):
    *_, importance, insight = studied(customers(300), **{"trees": 15} | options)
    assert "plan" in [record["column"] for record in importance[:2]]
    json.dumps([importance, to_json(insight)], allow_nan=False)


def test_explanation_adds_up_to_the_raw_score(churn):
    model = churn[0]
    _, features = encoded(model, customers().head(50))
    frame = explanation(model._state.predictor, features)
    assert frame.columns == ["noise", "joined", "plan", "weight", "town", "base_value"]
    scores = model.forest.predict_proba(features)
    np.testing.assert_allclose(frame.sum_horizontal(), scores[:, 1], atol=1e-12)
    other = explanation(model._state.predictor, features, "No")
    np.testing.assert_allclose(other["plan"], -frame["plan"], atol=1e-12)
    with pytest.raises(InputError, match="not one of the classes"):
        explanation(model._state.predictor, features, "maybe")


def test_many_classes_explain_each_rows_prediction(grades):
    model, rows = grades[0], customers().head(50)
    _, features = encoded(model, rows)
    frame = explanation(model._state.predictor, features)
    assert frame["class"].to_list() == model.predict(rows)["prediction"].to_list()
    codes = [model.classes.index(label) for label in frame["class"]]
    scores = model.forest.predict_proba(features)[np.arange(50), codes]
    np.testing.assert_allclose(frame.drop("class").sum_horizontal(), scores, atol=1e-12)


def test_reasons_quote_the_cells_as_they_were_typed(churn, tmp_path):
    (tmp_path / "new.csv").write_text(
        "Plan,town,weight,joined,noise\n"
        "Monthly,town a,61 kg,2020-03-15,0.50\n"
        "Lifetime,town b,?,15 Nov 2020,\n"
    )
    predictor = churn[0]._state.predictor
    _, features = encoded(churn[0], tmp_path / "new.csv")
    with pytest.warns(ginigrove.DataWarning):
        reasons = churn[0].predict(tmp_path / "new.csv", reasons=9)[:, 2:]
    values = explanation(predictor, features)
    assert reasons.columns == [f"reason_{n}" for n in range(1, 6)]
    first, second = ([re.fullmatch(r"(.*) \(([-+].*)\)", r) for r in row] for row in reasons.rows())
    assert first[0][0] == f"plan = Monthly ({values['plan'][0]:+.2f})"
    assert {"weight = 61 kg", "noise = 0.50", "joined = 2020-03-15"} < {m[1] for m in first}
    assert {m[1] for m in second} == {
        "plan = Lifetime, treated as missing", "weight is missing", "noise is missing",
        "joined = 15 Nov 2020", "town = town b",
    }  # fmt: skip
    expected = sorted(values.drop("base_value").row(1), key=abs, reverse=True)
    np.testing.assert_allclose([float(m[2]) for m in second], expected, rtol=0.05)
    with pytest.raises(InputError, match="--reasons is 0"):
        churn[0].predict(features, reasons=0)


def test_a_users_column_may_be_called_base_value():
    frame = customers(200).select("y", base_value="noise")
    model = ginigrove.train(frame, "y", trees=20)
    found = explanation(model._state.predictor, encoded(model, frame)[1])
    assert found.columns == ["base_value", "base_value_2"]


def obeys(rule, takes_missing, row):
    """Read a rule as a person would."""
    name, part, test, text = re.fullmatch(
        r"(\w+)(?: \((\w+)\))? (<=|>|=|not in|in|is not|is) (.*)", rule
    ).groups()
    cell = row[name]
    if cell is None:
        return takes_missing
    if test.startswith("is"):
        return test == "is not"
    if test not in ("<=", ">"):
        return (f"'{cell}'" in text) != (test == "not in")
    if part in ("month", "weekday"):
        names = [f"{date(2024, n, 1):%B}" for n in range(1, 13)]
        names = names if part == "month" else [f"{date(2024, 1, n):%A}" for n in range(1, 8)]
        cell, cut = cell.month - 1 if part == "month" else cell.weekday(), names.index(text)
    elif part:
        cell, cut = getattr(cell, part), int(text)
    elif isinstance(cell, date | int):
        cut = int(text) if isinstance(cell, int) else type(cell).fromisoformat(text)
    else:
        cell, cut = (float(str(number).removesuffix(" kg")) for number in (cell, text))
    return (cell <= cut) == (test == "<=")


@pytest.mark.parametrize("index", range(3))
def test_following_the_rules_by_hand_gives_the_counts(index):
    random = np.random.default_rng(1)
    frame = customers(400).with_columns(
        town=pl.Series(random.choice([*"abcdefgh", None], 400).tolist()),
        serial=pl.Series(2**60 + random.integers(0, 40, 400)),
        seen=pl.Series(
            [datetime(2024, 1, 1) + timedelta(seconds=int(s)) for s in random.random(400) * 1e6]
        ),
    )
    model = ginigrove.train(frame, "y", trees=20, tune=False)
    view = view_tree(model._state.predictor, index, 100)
    draws = model.forest._forest.samplings[-1].draws(model.forest._forest.seeds[index])
    path = [[row for row, n in zip(frame.rows(named=True), draws, strict=True) for _ in range(n)]]
    assert len(view.nodes) == view.n_nodes and {"serial", "seen"} < {n.column for n in view.nodes}
    for node in view.nodes[1:]:
        rows = [row for row in path[node.depth - 1] if obeys(node.rule, node.takes_missing, row)]
        path[node.depth :] = [rows]
        assert node.counts == tuple(sum(row["y"] == c for row in rows) for c in view.classes)
        assert node.gini == pytest.approx(ginigrove.metrics.gini_impurity(node.counts))


def test_a_shallow_view_accounts_for_the_rest_and_works_after_loading(churn, tmp_path):
    churn[0].save(tmp_path / "model.grove")
    view = view_tree(ginigrove.load(tmp_path / "model.grove")._state.predictor, 39, 1)
    assert view == view_tree(churn[0]._state.predictor, 39, 1)
    root, left, right = view.nodes
    assert 3 + left.hidden + right.hidden == view.n_nodes
    after = sum(child.gini * sum(child.counts) for child in (left, right)) / sum(root.counts)
    assert root.decrease == pytest.approx(root.gini - after)
    assert left.takes_missing != right.takes_missing
    for arguments, message in [
        ((40, 1), "from 0 to 39"),
        ((-1, 1), "--tree"),
        ((0, -1), "--depth"),
    ]:
        with pytest.raises(InputError, match=message):
            view_tree(churn[0]._state.predictor, *arguments)


def test_terminal_text_fits_and_cannot_drive_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    frame = customers(600).rename({"plan": "[bold]요금\x1b[2J"})
    frame = frame.with_columns(y=pl.Series(np.arange(600) % 26).cast(pl.String) + "&")
    view = view_tree(ginigrove.train(frame, "y", trees=12)._state.predictor, 0, 100)
    lines = tree_lines(view)
    text = "\n".join(lines)
    assert max(map(cell_len, lines)) <= 60
    assert "\x1b" not in text and "[bold]요금\\x1b[2J" in text
    assert text.count("+- ") == view.n_nodes - 1
    assert "[depth 12]" in text and " more" in text
