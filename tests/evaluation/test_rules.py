"""Row costs, budgets, bands, abstention and class weights, against sums done row by row."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from ginigrove.evaluation.budgets import best_rows
from ginigrove.evaluation.goals import parse_abstain, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.rule import BANDS, DecisionRule
from ginigrove.runtime.errors import InputError
from tests.evaluation.arrays import compare_arrays, evaluate_arrays
from tests.evaluation.rows import three_classes, two_classes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TRUTH, SCORES = two_classes()
AMOUNT = np.random.default_rng(1).lognormal(2.5, 1, 400)
COLUMNS = {"cost_columns": {"Amount due": AMOUNT}}
BY_ROW = "cost:fp=5,fn=0.6*Amount due"


def codes(result):
    return [notice.code for notice in result.warnings]


@pytest.mark.parametrize(
    ("typed", "text", "columns"),
    [
        ("Cost: FN = Amount due * 0.6 , fp=5", BY_ROW, ("Amount due",)),
        ("cost:fp=fee,fn=1*loss/day", "cost:fp=fee,fn=loss/day", ("fee", "loss/day")),
        ("cost:fp=2*a,fn=a", "cost:fp=2*a,fn=a", ("a",)),
        ("cost:fp=1,fn=1*2024", "cost:fp=1,fn=1*2024", ("2024",)),
        ("cost:fp=1,fn=loss, in €", "cost:fp=1,fn=loss, in €", ("loss, in €",)),
        ("top: 1,000", "top:1000", ()),
        ("cost:fp=5,fn=a, top:200", "top:200,cost:fp=5,fn=a", ("a",)),
        ("top:0.05", "top:5%", ()),
        ("Sensitivity >= 90%", "recall>=0.9", ()),
        ("ppv:0.8", "precision>=0.8", ()),
        ("Youden's J", "balanced-accuracy", ()),
    ],
)
def test_a_goal_has_one_spelling(typed, text, columns):
    goal = parse_goal(typed)
    assert (goal.text, goal.columns) == (text, columns) and parse_goal(text) == goal


@pytest.mark.parametrize(
    "goal",
    [
        "top:0",
        "top:5%,cost:fp=1,fn=a",
        "cost:fp=1,fn=-2*a",
        "cost:fp=1,fn=a,tp=3",
        "cost:fp=a,fp=b",
    ],
)
def test_a_malformed_goal_is_refused(goal):
    with pytest.raises(InputError, match="The goal"):
        parse_goal(goal)


def test_row_costs_flag_where_a_miss_is_expected_to_cost_more():
    result = evaluate_arrays(TRUTH, scores=SCORES, goal=BY_ROW, **COLUMNS)
    saving = SCORES * 0.6 * AMOUNT - (1 - SCORES) * 5
    decisions = DecisionRule.of(result).apply(SCORES, **COLUMNS)
    assert decisions.expected_saving == pytest.approx(saving)
    assert np.array_equal(decisions.predicted, saving > 0) and result.threshold is None
    paid = 5 * ((saving > 0) & ~TRUTH).sum() + 0.6 * AMOUNT[(saving <= 0) & TRUTH].sum()
    totals = [paid, 0.6 * AMOUNT[TRUTH].sum(), 5 * (~TRUTH).sum()]
    assert [each.value for each in vars(result.total_cost).values()] == pytest.approx(totals)
    assert result.metrics["cost"].value == pytest.approx(paid / 400)
    assert result.metrics["roc_auc"] == evaluate_arrays(TRUTH, scores=SCORES).metrics["roc_auc"]
    assert Performance.from_dict(result.to_dict()) == result


def test_a_threshold_decides_and_row_costs_only_price():
    result = evaluate_arrays(TRUTH, scores=100 * SCORES, threshold=49.5, goal=BY_ROW, **COLUMNS)
    labelled = evaluate_arrays(TRUTH, predicted=SCORES >= 0.495, goal=BY_ROW, **COLUMNS)
    assert result.total_cost == labelled.total_cost and DecisionRule.of(result).columns == ()


def test_savings_use_the_probability_at_the_prevalence():
    result = evaluate_arrays(TRUTH, scores=SCORES, goal=BY_ROW, prevalence=0.1, **COLUMNS)
    odds = SCORES / (1 - SCORES) * (0.1 / 0.9) / (TRUTH.mean() / (~TRUTH).mean())
    decisions = DecisionRule.of(result).apply(SCORES, **COLUMNS)
    assert decisions.restated == pytest.approx(odds / (1 + odds))
    assert np.array_equal(decisions.predicted, odds * 0.6 * AMOUNT > 5)
    assert result.confusion.tp == (decisions.predicted & TRUTH).sum()
    assert result.total_cost.flag_none.value == pytest.approx(40 * 0.6 * AMOUNT[TRUTH].mean())


@pytest.mark.parametrize("rows", [0, 1, 37, 400, 500])
def test_the_best_rows_are_those_of_a_stable_sort(rows):
    expected = np.sort(np.argsort(-SCORES, kind="stable")[:rows])
    assert np.array_equal(np.flatnonzero(best_rows(SCORES, rows)), expected)


def test_a_budget_is_exact_and_takes_no_row_that_loses():
    result = evaluate_arrays(TRUTH, scores=np.round(SCORES, 1), goal="top:37")
    assert result.confusion.tp + result.confusion.fp == 37 and codes(result) == ["budget_ties"]
    saving = SCORES * 0.6 * AMOUNT - (1 - SCORES) * 5
    for rows, least in ((20, np.sort(saving)[-21]), (390, 0)):
        flagged = DecisionRule(f"top:{rows},{BY_ROW}").apply(SCORES, **COLUMNS).predicted
        assert np.array_equal(flagged, saving > least)


@pytest.mark.parametrize("goal", ["precision:0.5", BY_ROW, "top:30"])
def test_bands_are_those_that_the_rule_gives(goal):
    result = evaluate_arrays(TRUTH, scores=SCORES, goal=goal, review="npv:0.88", **COLUMNS)
    rule = DecisionRule.of(result)
    band = rule.apply(SCORES, **COLUMNS).band
    for code, each in enumerate(result.review.bands):
        rows = band == code
        assert (each.band, each.rows) == (BANDS[code], rows.sum()) and each.rows
        assert (each.share.value, each.positive_rate.value) == (rows.mean(), TRUTH[rows].mean())
    assert result.review.floor.supported and TRUTH[band == 2].mean() < 0.12
    again = evaluate_arrays(TRUTH, scores=SCORES, rule=rule, **COLUMNS)
    assert again.chosen_on(result).review == result.review and not again.corrected
    assert "floor_missed" in codes(evaluate_arrays(~TRUTH, scores=SCORES, rule=rule, **COLUMNS))


def test_a_review_cut_above_the_flag_cut_leaves_an_empty_band():
    result = evaluate_arrays(TRUTH, scores=SCORES, goal="recall:0.9", review="top:5%")
    assert result.review.threshold == result.threshold and result.review.bands[1].rows == 0
    assert codes(result) == ["review_empty"]


@pytest.mark.parametrize("make", [two_classes, three_classes])
def test_abstaining_keeps_the_most_rows_that_meet_the_floor(make):
    truth, scores = make()
    face, sure = (
        evaluate_arrays(truth, scores=scores, abstain="accuracy:0.88", confidence=confidence)
        for confidence in (None, 0.95)
    )
    rule = DecisionRule.of(face)
    decisions = rule.apply(scores)
    right, confidence = decisions.predicted == truth, rule.confidence(scores, decisions.predicted)
    kept = [confidence >= cut for cut in confidence]
    most = max(rows.sum() for rows in kept if right[rows].mean() >= 0.88)
    assert face.abstention.undecided == decisions.undecided.sum() == 400 - most
    assert face.abstention.accuracy.value == right[~decisions.undecided].mean()
    assert sure.abstention.floor.supported and sure.abstention.undecided > 400 - most


def test_a_flawless_record_supports_only_the_floor_that_its_size_allows():
    truth = np.arange(99) % 3
    met, unmet = (
        evaluate_arrays(truth, scores=0.1 + 0.7 * np.eye(3)[truth], abstain=f"accuracy:{floor}")
        for floor in ("95%", 0.99)
    )
    assert met.abstention.floor.supported and met.abstention.kept.value == 1
    assert unmet.abstention.floor.nearest == pytest.approx(0.05 ** (1 / 99), abs=1e-3)
    assert "accuracy>=0.99" in unmet.warnings[0].message


def test_balanced_accuracy_divides_each_probability_by_its_class_share():
    truth, scores = three_classes()
    result = evaluate_arrays(truth, scores=scores, goal="balanced-accuracy")
    predicted = (scores / np.bincount(truth)).argmax(axis=1)
    assert np.array_equal(DecisionRule.of(result).apply(scores).predicted, predicted)
    reached = result.metrics["balanced_accuracy"].value
    assert reached == pytest.approx(balanced_accuracy_score(truth, predicted))
    assert reached > balanced_accuracy_score(truth, scores.argmax(axis=1))
    backward = DecisionRule.of(result, [2, 1, 0])
    assert evaluate_arrays(truth, scores=scores[:, ::-1], rule=backward) == result


def test_champion_and_challenger_each_follow_their_own_rule():
    rules = {"flat": DecisionRule("f2", 0.8), "by row": DecisionRule(BY_ROW)}
    result = compare_arrays(TRUTH, dict.fromkeys(rules, SCORES), rules=rules, **COLUMNS)
    for name, rule in rules.items():
        alone = evaluate_arrays(TRUTH, scores=SCORES, rule=rule, **COLUMNS)
        assert (result.evaluations[name].goal, result.evaluations[name].matrix) == (
            rule.goal,
            alone.matrix,
        )
    found = {each.metric: each for each in result.differences}
    assert (found["cost"].better, found["roc_auc"].value) == ("by row", 0)
    rules["flat"] = DecisionRule("cost:fp=1,fn=2", 0.8)
    result = compare_arrays(TRUTH, dict.fromkeys(rules, SCORES), rules=rules, **COLUMNS)
    assert (result.metric, result.priced_by) == ("cost", "cost:fp=1,fn=2")
    for each in result.evaluations.values():
        assert each.total_cost.decision.value == pytest.approx(
            each.confusion.fp + 2 * each.confusion.fn
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "cost:fp=1,fn=loss"}, "needs the column 'loss'"),
        (
            {"goal": BY_ROW, "cost_columns": {"Amount due": -AMOUNT}},
            "'Amount due' has -.* in row 1",
        ),
        ({"goal": BY_ROW, "scores": 9 * SCORES, **COLUMNS}, "Give probabilities"),
        ({"abstain": "accuracy:0.9", "scores": 9 * SCORES}, "Give probabilities"),
        ({"review": "top:200"}, "sets a threshold"),
        ({"review": "f2", "scores": None, "predicted": TRUTH}, "needs scores"),
        ({"review": "f2", "y_true": three_classes()[0], "scores": three_classes()[1]}, "positive"),
        ({"goal": "top:3", "repeats": np.ones(400, int)}, "only counts"),
    ],
)
def test_what_cannot_be_decided_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evaluate_arrays(**{"y_true": TRUTH, "scores": SCORES} | options)


def test_only_accuracy_is_a_floor_for_abstaining():
    with pytest.raises(InputError, match=r"accuracy:0\.99"):
        parse_abstain("recall:0.9")
