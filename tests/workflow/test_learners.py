"""Every learner through `train`: what it learns, what it promises, and that its parts agree."""

import functools
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score

import ginigrove
from ginigrove.learners.fit import boosting
from ginigrove.workflow.model.storage import model_bytes, pack, unpack

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")
LEARNERS = ["tree", "logistic", "boosted", "blend"]


def table(rows, seed=0):
    """A line, an interaction, a category and a telling gap. `truth` is the probability."""
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, rows))
    shop, gap = random.integers(3, size=rows), random.random(rows) < 0.2
    truth = expit(1.5 * a + 2 * ((b > 0) & (c > 0)) + (shop - 1) + 1.5 * gap - 2)
    return pl.DataFrame(
        {
            "a": a, "b": b, "c": c, "noise": noise, "shop": np.array(["p", "q", "r"])[shop],
            "gap": pl.Series(np.where(gap, np.nan, random.random(rows)), nan_to_null=True),
            "y": random.random(rows) < truth, "truth": truth,
        }
    )  # fmt: skip


ROWS, NEW = table(600).drop("truth"), table(2_000, 1)


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 20)


def train(rows, learner, **options):
    options = {"trees": 30, "threads": 1, "positive": True} | options
    return ginigrove.train(rows, "y", learner=learner, **options)


@functools.cache
def trained(learner):
    return train(ROWS, learner)


def raw(model, rows):
    return model._state.predictor.raw_scores(model.features(rows))


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_learns_and_reports_what_new_rows_show(learner):
    model = trained(learner)
    area = roc_auc_score(NEW["y"], model.predict(NEW)["probability"])
    assert area > (0.7 if learner == "tree" else 0.76)
    reported = model.evaluation.metrics["roc_auc"]
    assert reported.low - 0.02 < area < reported.high + 0.02
    assert model.importance[0]["column"] == "a" and model.importance[0]["permutation_low"] > 0
    noise = next(entry for entry in model.importance if entry["column"] == "noise")
    assert noise["permutation_low"] <= 0 <= noise["permutation_high"]
    curve = model._state.diagnostics.dependence[0]
    assert curve.column == "a" and curve.probabilities[0][-1] > curve.probabilities[0][0] + 0.3


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_file_a_lone_row_and_an_unseen_level_agree(learner, tmp_path):
    model, rows = trained(learner), NEW[:40]
    model.save(tmp_path / "model.grove")
    loaded, expected = ginigrove.load(tmp_path / "model.grove"), model.predict(rows)
    assert loaded.predict(rows).equals(expected)
    assert loaded.evaluation.learner == model.evaluation.learner
    assert model_bytes(loaded._state) == model_bytes(model._state)
    records = [loaded.predict(row)["probability"] for row in rows.to_dicts()]
    assert records == expected["probability"].to_list()
    unseen, blank = (rows.with_columns(shop=pl.lit(cell, pl.String)) for cell in ("new", None))
    assert model.predict(unseen).equals(model.predict(blank))


@pytest.mark.parametrize("learner", LEARNERS)
def test_reasons_add_up_on_the_stated_scale(learner):
    model, rows = trained(learner), NEW[:30]
    scores, is_share = raw(model, rows), model.evaluation.learner.scale == "share"
    assert is_share == (learner == "tree")
    for code, label in enumerate(model.classes):
        sums = model.explain(rows, label=label).sum_horizontal().to_numpy()
        expected = scores[:, code] if is_share else logit(scores[:, code])
        np.testing.assert_allclose(sums, expected, atol=1e-7)


def test_threads_change_no_byte():
    assert model_bytes(train(ROWS, "blend", threads=3)._state) == model_bytes(
        trained("blend")._state
    )


def test_a_member_that_earns_nothing_is_left_out():
    rows = table(600).drop("truth", "gap", "shop").with_columns(y=pl.col("b") * pl.col("c") > 0)
    facts = train(rows, "blend").evaluation.learner
    assert "logistic" in facts.left_out and "logistic" not in facts.weights
    assert min(facts.weights.values()) > 0


def test_three_classes_with_a_class_of_one_row():
    rows = ROWS[:300].with_columns(y=pl.Series(np.digitize(ROWS["a"][:300], [-0.5, 0.5])))
    rows[0, "y"] = 3
    model = train(rows, "blend", positive=None)
    assert (model.predict(NEW)["prediction"] == np.digitize(NEW["a"], [-0.5, 0.5])).mean() > 0.9
    sums = [model.explain(NEW[:9], label=label).sum_horizontal() for label in model.classes]
    np.testing.assert_allclose(softmax(np.array(sums).T, axis=1), raw(model, NEW[:9]), atol=1e-7)


@pytest.mark.parametrize("learner", LEARNERS)
def test_constraints_hold_for_every_row_against_the_data(learner):
    rows = ROWS[:300].with_columns(y=(pl.col("a").abs() > 0.8) ^ (pl.col("b") > 1))
    model = train(rows, learner, increasing="a", decreasing="b", positive=False)
    for column, way in {"a": 1, "b": -1}.items():
        grid = (
            NEW[:40]
            .drop(column)
            .join(
                pl.DataFrame({column: np.linspace(-4, 4, 60)}),
                how="cross",
                maintain_order="left_right",
            )
        )
        steps = way * np.diff(model.predict(grid)["probability"].to_numpy().reshape(40, 60))
        assert steps.min() >= 0 and steps.max() > 0


@pytest.mark.parametrize("learner", ["forest", "tree", "logistic", "boosted"])
def test_weights_decide_which_rows_are_learned_and_explained(learner):
    heavy = np.arange(400) % 4 == 0
    y = np.where(heavy, ROWS["b"][:400] > 0, ROWS["a"][:400] > 0)
    rows = ROWS[:400].select("a", "b", y=y, w=np.where(heavy, 100.0, 1.0))
    model = train(rows, learner, weight="w")
    assert roc_auc_score(NEW["b"] > 0, model.predict(NEW)["probability"]) > 0.9
    assert model.importance[0]["column"] == "b"
    assert model.importance[0]["permutation"] > 4 * model.importance[1]["permutation"]


def test_near_copies_in_a_group_do_not_score_each_other():
    owners = np.repeat(np.arange(80), 5)
    y = np.random.default_rng(0).random(80) < 0.5
    rows = ROWS[owners].select("a", "b", "c", owner=owners, y=y[owners])
    rows = rows.with_columns(pl.col(pl.Float64) + np.arange(400) * 1e-7)
    assert train(rows, "boosted", drop="owner").evaluation.metrics["roc_auc"].value > 0.85
    assert train(rows, "blend", group="owner").evaluation.metrics["roc_auc"].value < 0.65


@pytest.mark.parametrize("learner", ["tree", "logistic", "boosted"])
def test_time_judges_by_earlier_rows_and_then_learns_from_all(learner):
    late = pl.int_range(400) >= 300
    rows = ROWS[:400].select("a", "b", day=pl.int_range(400), era=late)
    rows = rows.with_columns(y=pl.when("era").then(pl.col("b") > 0).otherwise(pl.col("b") > 1))
    flipped = rows.with_columns(y=(pl.col("b") > 0) ^ pl.col("era"))
    assert train(flipped, learner, time="day").evaluation.metrics["roc_auc"].value < 0.4
    model = train(rows, learner, time="day", params={"max_depth": 3})
    assert model.evaluation.rows == 100
    between = pl.DataFrame({"a": 0.0, "b": [-0.5, 0.5], "era": True})
    assert np.diff(raw(model, between)[:, 1]) > 0.05


def test_the_logistic_learner_recovers_curves_and_odds_ratios():
    random = np.random.default_rng(0)
    x, level = random.uniform(-2, 2, 8_000), random.choice(3, 8_000, p=[0.3, 0.45, 0.25])
    y = random.random(8_000) < expit(np.abs(x) - 1 + np.log([0.5, 1, 3])[level])
    rows = pl.DataFrame({"x": x, "level": np.array(["a", "b", "c"])[level], "y": y})
    terms = {term.column: term for term in train(rows, "logistic").evaluation.equation.terms}
    ratios = {(own.value, own.against): own.ratios[0] for own in terms["level"].odds_ratios}
    assert ratios == pytest.approx({("a", "b"): 0.5, ("c", "b"): 3}, rel=0.15)
    curve = terms["x"]
    (own,) = curve.odds_ratios
    assert (float(own.value), float(own.against)) == pytest.approx((1.6, -1.6), abs=0.05)
    assert own.ratios[0] == pytest.approx(1, rel=0.15)
    np.testing.assert_allclose(curve.log_odds[0], np.abs(curve.values) - 1, atol=0.25)
    with pytest.raises(ginigrove.InputError, match="no forest"):
        _ = trained("logistic").forest


def test_the_tree_uses_every_row_and_stops_where_the_signal_does():
    y = (pl.col("a") > 0) ^ (pl.col("noise").rank() % 5 == 0)
    model = train(ROWS.select("a", "b", "c", y=y), "tree")
    (tree,) = model.forest.estimators_
    assert tree.tree_.n_node_samples[0] == tree.tree_.weighted_n_node_samples[0] == 600
    assert (model.forest.max_depth, tree.tree_.feature[0], model.evaluation.source) == (1, 0, "cv")
    assert train(ROWS, "tree", tune=False).forest.max_depth is None
    assert train(ROWS, "tree", params={"max_depth": 7}).forest.max_depth == 7


def test_a_forest_without_bags_is_judged_on_folds():
    model = train(ROWS, "forest", params={"bootstrap": False}, trees=10)
    assert (model.evaluation.source, model.evaluation.rows, len(model.forest)) == ("cv", 600, 10)
    reported = model.evaluation.metrics["roc_auc"]
    assert reported.low < roc_auc_score(NEW["y"], raw(model, NEW)[:, 1]) < reported.high


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_smallest_and_oddest_tables(learner):
    rows = pl.DataFrame(
        {"huge": [1e308, -1e308, 0.5, None] * 2, "same": 1.5, "y": np.arange(8) == 0}
    ).with_columns(tiny=pl.int_range(8) * 1e-320)
    probability = train(rows, learner).predict(rows)["probability"]
    assert probability.is_between(0, 1).all()


def test_a_damaged_member_is_refused(tmp_path):
    path = tmp_path / "model.grove"
    for learner in ("logistic", "boosted"):
        trained(learner).save(path)
        description, arrays = unpack(path.read_bytes(), path)
        for name in (name for name in arrays if name.startswith(learner)):
            path.write_bytes(pack(description, arrays | {name: arrays[name][:-1]}))
            with pytest.raises(ginigrove.InputError, match="damaged"):
                ginigrove.load(path)


def test_predicting_imports_no_library_of_learners(tmp_path):
    trained("blend").save(path := tmp_path / "model.grove")
    code = (
        "import ginigrove, json, sys; ginigrove.load(sys.argv[1]).predict(json.loads(sys.argv[2]));"
        "print({'sklearn', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, str(path), json.dumps(NEW.row(0, named=True))]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


def warned(model, code):
    return [notice.message for notice in model.evaluation.warnings if notice.code == code]


def test_a_tree_takes_groups_and_warns_of_levels_that_it_can_only_remember():
    rows = ROWS[:200].with_columns(
        owner=pl.int_range(200) // 4, seat=pl.format("s{}", pl.int_range(200) % 100)
    )
    model = train(rows, "tree", group="owner")
    assert model.evaluation.groups == 50 and model.evaluation.learner.weights == {"tree": 1.0}
    (message,) = warned(model, "sparse_levels")
    assert "--drop 'seat'" in message
    assert message in [notice.message for notice in ginigrove.splits(rows, "y").warnings]


def test_options_that_change_nothing_are_named():
    rows = ROWS[:60]
    tree = train(rows, "tree", bagging="balanced", params={"max_samples": 0.5, "max_depth": 2})
    assert warned(tree, "unused_option") == [
        "--learner tree has no use for --trees, --bagging, --param max_samples."
    ]
    assert (
        "--text changed nothing for 'shop'"
        in warned(train(rows, "forest", text="shop", drop="shop"), "unused_option")[0]
    )
    assert not warned(trained("blend"), "unused_option")


def test_an_indicator_has_an_odds_ratio():
    rows = table(3_000).select("y", smoker=(pl.col("a") > 0).cast(pl.Int8))
    (term,) = train(rows, "logistic").evaluation.equation.terms
    low, high = logit(rows.group_by("smoker").mean().sort("smoker")["y"].to_numpy())
    (own,) = term.odds_ratios
    assert (own.value, own.against) == ("1", "0")
    assert own.ratios[0] == pytest.approx(np.exp(high - low), rel=0.05)
