"""Where training saw no missing value, a model averages over the value that it is not given."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier as TheirTree

import ginigrove
from ginigrove.forest.nodes import is_split, missing_goes_right
from ginigrove.workflow.model.model import state_of
from tests.workflow.helpers import quietly, saved_bytes, three_classes, train

BLANK = pl.lit(None, pl.Float64)
BREAKS = {"amount": BLANK, "shop": pl.lit("never seen")}


def orders(rows, seed, strong):
    """The class follows the `strong` column, `amount` or `shop`, and `other` a little."""
    random = np.random.default_rng(seed)
    (amount, other), shop = random.normal(size=(2, rows)), random.integers(0, 8, rows)
    log_odds = -2 + 2 * amount if strong == "amount" else -3 + 3.5 * (shop >= 6)
    y = random.logistic(size=rows) < log_odds + 0.4 * other
    shops = [f"shop {letter}" for letter in np.array([*"abcdefgh"])[shop]]
    return pl.DataFrame({"amount": amount, "other": other, "shop": shops, "y": y})


def raw_scores(model, rows):
    return state_of(model).predictor.raw_scores(quietly(model.features, rows))


@pytest.mark.parametrize(
    ("learner", "strong"),
    [*product(["forest", "logistic", "boosted"], BREAKS), ("blend", "amount")],
)
def test_with_the_strong_column_unknown_the_mean_risk_is_the_base_rate(learner, strong):
    old = orders(1200, 0, strong)
    model = train(old, trees=300, tune=False, learner=learner, threads=1)
    new = orders(500, 1, strong).with_columns(BREAKS[strong].alias(strong))
    risks = quietly(model.predict, new)["probability"]
    assert risks.mean() == pytest.approx(old["y"].mean(), rel=0.25)
    alone = [quietly(model.predict, row)["probability"] for row in new.head(5).to_dicts()]
    assert alone == risks.head(5).to_list()
    sums = quietly(model.explain, new.head(20)).sum_horizontal().to_numpy()
    shares = sums if learner == "forest" else 1 / (1 + np.exp(-sums))
    assert shares == pytest.approx(raw_scores(model, new.head(20))[:, 1])


@pytest.mark.parametrize("learner", ["logistic", "boosted"])
def test_every_class_keeps_its_share_and_the_file_keeps_the_terms(learner, tmp_path):
    old = three_classes(200)
    model, blank = train(old, learner=learner, threads=1), old.with_columns(amount=BLANK)
    scores = raw_scores(model, blank)
    assert scores.mean(axis=0) == pytest.approx(raw_scores(model, old).mean(axis=0), abs=0.02)
    model.save(tmp_path / "m.grove")
    assert np.array_equal(raw_scores(ginigrove.load(tmp_path / "m.grove"), blank), scores)


def test_onnx_adds_the_boosted_terms_for_missing_cells(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = train(orders(200, 0, "shop"), learner="boosted", threads=1)
    assert np.abs(state_of(model).predictor.blend.members[0].missing).max() > 0.1
    new = pl.concat(orders(9, 1, "shop").with_columns(v.alias(k)) for k, v in BREAKS.items())
    model.export(tmp_path / "m.onnx", float64=True)
    features = quietly(model.features, new).select(pl.all().to_physical().cast(pl.Float64))
    session = runtime.InferenceSession(tmp_path / "m.onnx")
    (theirs,) = session.run(["probability"], {session.get_inputs()[0].name: features.to_numpy()})
    assert theirs == pytest.approx(quietly(model.predict_proba, new)[:, 1], abs=1e-9)


def test_the_odds_of_a_side_are_weights_and_not_rows():
    # Half of the rows are positive, and they have a tenth of the weight.
    x = np.linspace(-1, 1, 200)
    table = pl.DataFrame({"x": x, "y": x > 0, "w": np.where(x > 0, 1, 9)})
    model = train(table, trees=1000, tune=False, weight="w", threads=1)
    score = raw_scores(model, table.head(1).with_columns(x=BLANK))[0, 1]
    assert score == pytest.approx(0.1, abs=3 * np.sqrt(0.1 * 0.9 / 1000))


def test_what_training_showed_of_missing_values_is_kept():
    old = orders(600, 0, "amount")
    gaps = pl.when(~pl.col("y") | (pl.col("other") < 0)).then("amount")
    for learner in ("forest", "tree", "logistic", "boosted"):
        model = train(old.with_columns(amount=gaps), tune=False, learner=learner, threads=1)
        blank = old.filter(pl.col("other") > 0).with_columns(amount=BLANK)
        assert raw_scores(model, blank)[:, 1].mean() > 0.8


def test_only_the_sides_differ_from_the_estimator_and_threads_change_nothing():
    old = orders(2000, 0, "amount").drop("shop")
    model = train(old, tune=False, threads=1)
    assert saved_bytes(model) == saved_bytes(train(old, tune=False, threads=3))
    forest = ginigrove.RandomForestClassifier(40, random_state=0).fit(old.drop("y"), old["y"])
    ours, plain = (each._forest.trees.nodes for each in (model.forest, forest))
    assert all(np.array_equal(ours[field], plain[field]) for field in ("value", "child"))
    assert (missing_goes_right(ours) != missing_goes_right(plain))[is_split(ours)].mean() > 0.1


def test_the_estimator_keeps_scikit_learns_rule():
    old = orders(300, 0, "amount")
    X, blank = old[["amount"]].to_numpy().astype(np.float32), [[np.nan]]
    ours, theirs = ginigrove.DecisionTreeClassifier(max_depth=3), TheirTree(max_depth=3)
    scores = [tree.fit(X, old["y"]).predict_proba(blank) for tree in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_tree_takes_the_leaf_nearest_to_the_base_rate(seed):
    old = orders(1000, seed, "amount")[["amount", "y"]]
    model = train(old, learner="tree", params={"max_depth": 3}, threads=1)
    gaps = np.abs(raw_scores(model, old)[:, 1] - old["y"].mean())
    score = raw_scores(model, old.head(1).with_columns(amount=BLANK))[0, 1]
    assert abs(score - old["y"].mean()) == pytest.approx(gaps.min())


@pytest.mark.parametrize("learner", ["forest", "tree", "logistic", "boosted"])
def test_a_constraint_holds_while_another_column_is_unknown(learner):
    model = train(orders(200, 0, "amount"), learner=learner, increasing="other", threads=1)
    grid = pl.DataFrame({"other": np.linspace(-3, 3, 100)}).with_columns(**BREAKS)
    assert np.diff(raw_scores(model, grid)[:, 1]).min() >= -1e-12


def test_a_blank_text_averages_over_the_texts_of_training(tmp_path):
    random = np.random.default_rng(0)
    says = random.random(600) < 0.2
    notes = np.where(says, "wants refund", "wants parcel")
    old = pl.DataFrame({"note": notes, "y": says ^ (random.random(600) < 0.03)})
    model = train(old, text="note", learner="logistic", threads=1)
    model.save(tmp_path / "m.grove")
    blank = old.with_columns(note=pl.lit(None, pl.String))
    scores = raw_scores(ginigrove.load(tmp_path / "m.grove"), blank)
    assert np.array_equal(scores, raw_scores(model, blank))
    assert scores[:, 1].mean() == pytest.approx(old["y"].mean(), rel=0.2)
    alone = quietly(model.predict, {"note": " "})["probability"]
    assert alone == quietly(model.predict, blank)["probability"][0]
