"""`evaluate`: weights, costs, subgroups, rivals, low scores, counts and missing labels."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import ginigrove
from ginigrove import InputError
from ginigrove.metrics import ConfusionMatrix
from tests.workflow.helpers import codes, customers, three_classes, train

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")
COSTS = "cost:fp=20,fn=0.5*balance"


def accounts(rows=500, seed=0):
    random = np.random.default_rng([seed, 1])
    return customers(rows, seed).with_columns(
        w=random.integers(1, 5, rows),
        balance=random.lognormal(4, 1, rows).round(),
        risk=(1 / (1 + (2.5 - 2 * pl.col("amount")).exp())).round(4),
    )


NEW = accounts(seed=1)
FRAUD = (NEW["y"] == "fraud").to_numpy()
COLUMNS = {"target": "y", "positive": "fraud"}


@pytest.fixture(scope="module")
def banded():
    return train(accounts(), drop="risk", weight="w", review="recall:0.9", tune=False, trees=20)


@pytest.fixture(scope="module")
def priced():
    return train(accounts(), drop=["risk", "w"], goal=COSTS, tune=False, trees=20)


def test_weights_costs_and_subgroups_are_the_same_from_a_table_and_from_arrays():
    asked = {"goal": COSTS, "positive": "fraud"}
    table = ginigrove.evaluate(
        NEW, target="y", scores="risk", weight="w", by=["city", "age"], **asked
    )
    arrays = ginigrove.evaluate(
        NEW["y"], scores=NEW["risk"], weight=list(NEW["w"]), by=NEW.select("city", "age"),
        costs={"balance": NEW["balance"].to_numpy()}, **asked,
    )  # fmt: skip
    assert table.to_frame().equals(arrays.to_frame())
    w, risk, loss = NEW["w"].to_numpy(), NEW["risk"].to_numpy(), NEW["balance"].to_numpy() / 2
    flagged = risk * loss > (1 - risk) * 20
    assert table.metrics["f1"].value == pytest.approx(
        metrics.f1_score(FRAUD, flagged, sample_weight=w)
    )
    paid = w @ np.where(FRAUD, ~flagged * loss, flagged * 20)
    assert table.total_cost.decision.value == pytest.approx(paid)
    for level in table.by["city"].levels:
        own = w * (NEW["city"] == level.level).to_numpy()
        recall = metrics.recall_score(FRAUD, flagged, sample_weight=own)
        assert level.metrics["recall"].value == pytest.approx(recall)
    assert [len(own.levels) for own in table.by.values()] == [3, 5]


def test_a_saved_model_is_judged_by_its_whole_rule(banded, priced):
    bands = banded.predict(NEW)["band"].cast(pl.String)
    result = ginigrove.evaluate(NEW, model=banded)
    assert [b.rows for b in result.review.bands] == [
        (bands == b.band).sum() for b in result.review.bands
    ]
    assert result == ginigrove.evaluate(NEW, model=banded, weight="w") and result.weighted
    assert "unweighted" in codes(ginigrove.evaluate(NEW.drop("w"), model=banded))
    for model in (priced, priced.decide("top:25")):
        expected = metrics.confusion_matrix(NEW["y"], model.predict(NEW)["prediction"])
        assert np.array_equal(ginigrove.evaluate(NEW, model=model).matrix, expected)
    other = ginigrove.evaluate(NEW, model=banded, goal="top:40")
    assert other.review is None and other.confusion.tp + other.confusion.fp == 40


def test_champion_and_challenger_each_keep_their_decision(banded, priced, tmp_path):
    priced.save(path := tmp_path / "priced.grove")
    result = ginigrove.evaluate(NEW, model=[banded, path])
    first, second = result.evaluations["model 1"], result.evaluations[str(path)]
    assert first.matrix == ginigrove.evaluate(NEW, model=banded).matrix
    assert second.matrix == ginigrove.evaluate(NEW, model=priced).matrix
    assert first.weighted.total == second.weighted.total == NEW["w"].sum()
    (cost,) = (d.value for d in result.differences if d.metric == "cost")
    assert NEW["w"].sum() * cost == pytest.approx(
        first.total_cost.decision.value - second.total_cost.decision.value
    )

    frame = NEW.with_columns(
        a=banded.predict(NEW)["prediction"], b=priced.predict(NEW)["prediction"]
    )
    labels = ginigrove.evaluate(frame, predicted=["a", "b"], **COLUMNS)
    assert [e.matrix for e in labels.evaluations.values()] == [first.matrix, second.matrix]
    a, b = (frame[name].cast(pl.String) == frame["y"] for name in "ab")
    (test,) = labels.to_frame().filter(metric="rows_right").iter_rows(named=True)
    assert (test["model"], test["value"]) == ("a - b", a.sum() - b.sum())
    assert test["p_value"] == pytest.approx(binomtest((a & ~b).sum(), (a != b).sum()).pvalue)


def test_a_classifier_may_be_the_challenger(priced):
    linear = LogisticRegression().fit(accounts().select("amount"), accounts()["y"])
    result = ginigrove.evaluate(NEW, model={"forest": priced, "linear": linear})
    expected = metrics.confusion_matrix(NEW["y"], linear.predict(NEW.select("amount")))
    assert np.array_equal(result.evaluations["linear"].matrix, expected)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            customers(60).rename({"y": "z"}),
            {"target": "z"},
            "different targets: 'y' in 'a', 'z' in",
        ),
        (three_classes(60), {}, "'a' has the classes 'fraud', 'ok', and 'b' has 'low'"),
        (customers(60), {"positive": "ok"}, "differ in their positive class"),
    ],
)
def test_rivals_must_match(priced, table, options, message):
    other = train(table, trees=5, tune=False, **options)
    with pytest.raises(InputError, match=message):
        ginigrove.evaluate(NEW, model={"a": priced, "b": other})


def test_a_low_score_is_cut_in_its_own_units():
    frame = NEW.with_columns(points=(700 - 60 * pl.col("amount")).round())
    points = frame["points"].to_numpy()
    low = ginigrove.evaluate(frame, low_scores="points", review="recall:0.9", **COLUMNS)
    assert low.flags_low and low.stability.low <= low.threshold <= low.stability.high
    assert np.array_equal(low.matrix, metrics.confusion_matrix(~FRAUD, points > low.threshold))
    assert low.metrics["roc_auc"].value == pytest.approx(metrics.roc_auc_score(FRAUD, -points))
    assert low.review.bands[2].rows == (points > low.review.threshold).sum()
    (wrong,) = ginigrove.evaluate(FRAUD, low_scores=-points, threshold=-650).warnings
    assert wrong.code == "inverted_scores" and wrong.message.startswith("Low scores point away")
    both = ginigrove.evaluate(
        FRAUD, scores=-points, low_scores=points.astype(np.uint16), threshold=650
    )
    flagged = [e.confusion.tp + e.confusion.fp for e in both.evaluations.values()]
    assert flagged == [0, (points <= 650).sum()]
    cuts = {"scores": -650, "low_scores": np.uint16(650)}
    both = ginigrove.evaluate(FRAUD, scores=-points, low_scores=points, threshold=cuts)
    assert len({e.matrix for e in both.evaluations.values()}) == 1


@pytest.mark.parametrize(
    "counts",
    [
        "tp=26,fp=14,fn=15,tn=1058",
        " TN = 1,058; fn=15 fp=14, tp=26.0",
        {"tp": 26, "fp": 14.0, "fn": np.int64(15), "tn": 1058},
        ConfusionMatrix(tp=26, fp=14, fn=15, tn=1058),
    ],
)
def test_four_counts_give_the_figures_of_their_rows(counts):
    truth, predicted = (
        np.repeat(cells, [26, 14, 15, 1058]) for cells in ([1, 0, 1, 0], [1, 1, 0, 0])
    )
    rows, result = ginigrove.evaluate(truth, predicted=predicted), ginigrove.evaluate(counts=counts)
    assert result.confusion == rows.confusion
    for name in ("recall", "precision", "npv", "positive_likelihood_ratio"):
        assert result.metrics[name] == rows.metrics[name]


def test_huge_and_empty_counts():
    huge = ginigrove.evaluate(counts="tp=3e14,fp=1e14,fn=1e14,tn=999999999999999")
    assert huge.rows == 1_499_999_999_999_999 and huge.confusion.tn == 999_999_999_999_999
    mcc = huge.metrics["mcc"]
    assert (mcc.low, mcc.high) == pytest.approx((29 / 44, 29 / 44), abs=1e-6)
    none = ginigrove.evaluate(counts="tp=0,fp=0,fn=0,tn=9", positive="sick")
    assert none.positive == "sick" and none.metrics["specificity"].value == 1
    assert none.to_frame().filter(metric="recall")["value"].item() is None


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"counts": "tp=1,fp=2,fn=3"}, "four whole numbers"),
        ({"counts": "tp=1,fp=2,fn=3,tn=4,tp=5"}, "four whole numbers"),
        ({"counts": "tp=1,fp=-2,fn=3,tn=4"}, "four whole numbers"),
        ({"counts": "tp=1.5,fp=2,fn=3,tn=4"}, "tp=1.5"),
        ({"counts": "tp=1.000,fp=2,fn=3,tn=4"}, "four whole numbers"),
        ({"counts": "tp=0,fp=0,fn=0,tn=0"}, "Every count is 0"),
        ({"data": [0, 1], "predicted": [0, 1], "goal": "top:1"}, "needs --score or --model"),
        ({"counts": "tp=1,fp=2,fn=3,tn=4", "by": "city"}, "leave out --by"),
        (
            {"data": [0, 1], "scores": [0, 1], "weight": [1, -1]},
            "negative weight .* row 2 of weight=",
        ),
        ({"data": [0, 1], "scores": [0, 1], "by": ["a"]}, "by= has 1 value"),
        ({"data": [0, 1], "scores": [0, 1], "goal": COSTS}, "costs={'balance': array}"),
        ({"data": [0, 1], "scores": [0, 1], "costs": {"x": [1, 2]}}, "does not use the costs 'x'"),
        ({"data": [0, 1], "low_scores": [0, 1], "goal": COSTS}, "which a --low-score is not"),
        ({"data": NEW, "scores": "risk", "by": "y", **COLUMNS}, "'y' is the target"),
        ({"data": NEW, "scores": "risk", "weight": "amount", **COLUMNS}, "'amount' has a negative"),
    ],
)
def test_bad_requests(asked, message):
    with pytest.raises(InputError, match=message):
        ginigrove.evaluate(**asked)


def test_labels_for_the_flagged_rows_alone_give_no_recall(banded):
    scored = NEW.hstack(banded.predict(NEW))
    flagged, lucky = pl.col("prediction") == "fraud", pl.int_range(500) % 5 == 0

    def labelled(where):
        return scored.drop("w").with_columns(y=pl.when(where).then("y"))

    blank, precision = labelled(flagged), ginigrove.evaluate(NEW, model=banded).confusion.precision
    for result in (
        ginigrove.evaluate(blank, model=banded, by="city"),
        ginigrove.evaluate(scored.drop("w").filter(flagged), model=banded),
        ginigrove.evaluate(blank, predicted="prediction", **COLUMNS),
        ginigrove.evaluate(blank, scores="probability", threshold=banded.threshold, **COLUMNS),
    ):
        assert "selective_labels" in codes(result)
        assert result.to_frame().filter(metric="recall")["value"].is_null().all()
        assert result.metrics["precision"].value == pytest.approx(precision)
    filled = scored.with_columns(y=pl.when(flagged).then("y").otherwise(pl.lit("ok")))
    for table in (labelled(flagged | lucky), filled):
        assert "selective_labels" in codes(ginigrove.evaluate(table, model=banded))
    assert "selective_labels" not in codes(ginigrove.evaluate(labelled(lucky), model=banded))
    everything = ginigrove.evaluate(labelled(lucky), model=banded, threshold=0)
    assert everything.metrics["recall"].value == 1


def test_a_printed_result_is_a_line_for_each_model():
    rivals = {"eager": [0, 1, 1, 1], "shy": [0, 0, 0, 1]}
    with warnings.catch_warnings(action="ignore"):
        lines = str(ginigrove.evaluate([0, 0, 1, 1], predicted=rivals)).splitlines()
    assert len(lines) == 4
    assert lines[2].startswith("  'shy': Evaluation(rows=4, positive=1, recall=0.5, precision=1.0")
