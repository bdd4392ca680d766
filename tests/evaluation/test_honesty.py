"""Simulations with a known truth: estimates are unbiased, and intervals and floors hold."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from ginigrove.metrics import ConfusionMatrix, average_precision_score, f1_score, roc_auc_score
from tests.evaluation.arrays import compare_arrays, evaluate_arrays
from tests.evaluation.choosing import choose_threshold

RATE = 0.1


def sample(random, separation, rows=1000, step=0.1):
    """Normal scores, tied by rounding down to `step`."""
    truth = random.random(rows) < RATE
    return truth, np.floor((random.normal(size=rows) + separation * truth) / step) * step


def population(threshold, separation, step=0.1):
    cut = np.ceil(threshold / step - 1e-9) * step
    recall, alarms = ndtr(separation - cut), ndtr(-cut)
    negative = 1 - RATE
    return ConfusionMatrix(
        tp=RATE * recall, fn=RATE * (1 - recall), fp=negative * alarms, tn=negative * (1 - alarms)
    )


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize(
    ("count", "fewest_covered"), [(300, 0.92), pytest.param(2000, 0.935, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("separation", [1, 2.5])
def test_f1_at_a_chosen_threshold(separation, count, fewest_covered):
    random, runs = np.random.default_rng(0), []
    for seed in range(count):
        truth, scores = sample(random, separation)
        result = evaluate_arrays(truth, scores=scores, seed=seed)
        f1, real = result.metrics["f1"], population(result.threshold, separation).f1
        runs.append((f1.face_value - real, f1.value - real, covers(f1, real)))
    flattery, bias, coverage = np.mean(runs, axis=0)
    assert flattery > 0.012
    assert abs(bias) < 0.007
    assert fewest_covered <= coverage <= 0.99


@pytest.mark.parametrize(
    ("metric", "floor", "at_most"),
    [
        ("recall", 0.8, 0.92),
        ("precision", 0.6, 0.78),
        ("npv", 0.97, 0.99),
        ("specificity", 0.9, 0.94),
    ],
)
def test_floors_hold_without_much_waste(metric, floor, at_most):
    random, reached = np.random.default_rng(1), []
    for _ in range(400):
        choice = choose_threshold(*sample(random, 2.5), f"{metric}:{floor}")
        if choice.floor.supported:
            reached.append(getattr(population(choice.threshold, 2.5), metric))
    assert len(reached) >= 360
    assert np.mean(np.array(reached) >= floor) >= 0.93
    assert np.mean(reached) <= at_most


@pytest.mark.parametrize(("goal", "rate"), [("precision:0.8", 0.79), ("npv:0.8", 0.21)])
@pytest.mark.slow
def test_a_rate_just_below_its_floor_at_every_cut_is_rarely_certified(goal, rate):
    random, certified = np.random.default_rng(2), []
    for _ in range(400):
        truth, scores = random.random(1000) < rate, random.random(1000)
        certified.append(choose_threshold(truth, scores, goal).floor.supported)
    assert np.mean(certified) <= 0.05


def test_a_floor_at_another_prevalence_holds_there():
    random, held = np.random.default_rng(3), []
    for _ in range(200):
        choice = choose_threshold(*sample(random, 2.5), "precision:0.2", prevalence=0.02)
        held.append(population(choice.threshold, 2.5).at_prevalence(0.02).precision)
    assert np.mean(np.array(held) >= 0.2) >= 0.93
    assert np.median(held) < 0.35


def assert_about_95_percent(held, least=0.95, most=0.97):
    """Within three standard errors, which at 2,000 runs is 1.5 points."""
    allowed = 3 * np.sqrt(0.95 * 0.05 / len(held))
    assert len(held) >= 2000 and least - allowed <= np.mean(held) <= most + allowed


@pytest.mark.slow
def test_intervals_at_a_fixed_threshold_cover():
    random = np.random.default_rng(4)
    large, matrix = sample(random, 1.5, rows=2_000_000), population(0.95, 1.5)
    real = {name: getattr(matrix, name) for name in ("f1", "precision", "recall", "mcc", "kappa")}
    real |= {"average_precision": average_precision_score(*large), "roc_auc": roc_auc_score(*large)}
    samples = (sample(random, 1.5) for _ in range(2000))
    runs = [evaluate_arrays(y, scores=s, threshold=0.95).metrics for y, s in samples]
    for name, value in real.items():
        # DeLong's interval is symmetric, as pROC's is, and so a little short on 100 positives.
        least = 0.935 if name == "roc_auc" else 0.95
        assert_about_95_percent([covers(run[name], value) for run in runs], least)


@pytest.mark.parametrize("classes", [2, 3])
def test_copies_of_a_row_in_one_group_add_no_evidence(classes):
    random = np.random.default_rng(5)
    truth = random.integers(classes, size=1500)
    scores = random.normal(size=(1500, classes)) + np.eye(classes)[truth]
    copies = np.repeat(np.arange(1500), 9)
    goal = "recall:0.8" if classes == 2 else None
    once = evaluate_arrays(truth, scores=scores, goal=goal)
    grouped = evaluate_arrays(truth[copies], scores=scores[copies], goal=goal, groups=copies)
    loose = evaluate_arrays(truth[copies], scores=scores[copies], goal=goal)
    assert grouped.groups == 1500
    for name, figure in once.metrics.items():
        width = figure.high - figure.low
        assert grouped.metrics[name].high - grouped.metrics[name].low == pytest.approx(
            width, rel=0.15
        )
        assert loose.metrics[name].high - loose.metrics[name].low < width / 2
    if classes == 2:
        assert loose.confusion.recall < once.confusion.recall - 0.01
        assert grouped.confusion.recall == pytest.approx(once.confusion.recall, abs=0.002)


def classes_sample(random, rows, shares):
    truth = random.choice(len(shares), rows, p=shares)
    return truth, random.normal(size=(rows, len(shares))) + 1.5 * np.eye(len(shares))[truth]


@pytest.mark.slow
def test_intervals_of_three_classes_cover():
    random, runs = np.random.default_rng(6), []
    for rows in (1_000_000, *[600] * 2000):
        truth, scores = classes_sample(random, rows, [0.6, 0.3, 0.1])
        runs.append(evaluate_arrays(truth, scores=scores).metrics)
    for name, real in runs.pop(0).items():
        assert_about_95_percent([covers(run[name], real.value) for run in runs])


@pytest.mark.slow
def test_equally_good_models_are_rarely_told_apart():
    random, verdicts = np.random.default_rng(7), []
    for seed in range(2000):
        truth, signal = sample(random, 2, rows=500)
        scores = {name: np.round(signal + random.normal(size=500) / 2, 1) for name in "ab"}
        differences = compare_arrays(truth, scores, seed=seed).differences
        verdicts.append({d.metric: d.better is None for d in differences})
    assert_about_95_percent([verdict["roc_auc"] for verdict in verdicts])
    # The spread at a fixed cut overstates that of the best cut's F1.
    assert_about_95_percent([verdict["f1"] for verdict in verdicts], most=0.985)


def test_pairing_finds_a_difference_that_separate_intervals_hide():
    random = np.random.default_rng(8)
    truth, signal = sample(random, 1.5, rows=2000, step=0.001)
    scores = {"worse": signal, "better": signal + 0.12 * truth, "same": signal}
    comparison = compare_arrays(truth, scores, goal="cost:fp=1,fn=9", threshold=1.3)
    worse, better = (comparison.evaluations[name].metrics for name in ("worse", "better"))
    found = {d.metric: d for d in comparison.differences if d.second == "better"}
    for metric in (comparison.metric, "f1", "roc_auc", "average_precision"):
        assert covers(worse[metric], better[metric].value)
        assert found[metric].better == "better"
        assert found[metric].value == worse[metric].value - better[metric].value
    for same in (d for d in comparison.differences if (d.first, d.second) == ("worse", "same")):
        assert (same.value, same.better) == (0, None)
        assert -0.02 < same.low <= 0 <= same.high < 0.02


@pytest.mark.parametrize(("rows", "better"), [(4, None), (8, "right")])
def test_a_few_rows_of_disagreement_prove_no_more_than_a_sign_test(rows, better):
    truth = np.arange(1000) < 500
    scores = {"right": truth, "wrong": truth & (np.arange(1000) >= rows)}
    differences = compare_arrays(truth, scores, threshold=0.5).differences
    assert next(d.better for d in differences if d.metric == "f1") == better


@pytest.mark.parametrize("source", ["oob", "cv"])
def test_intervals_are_wider_where_rows_score_each_other(source):
    truth, scores = sample(np.random.default_rng(9), 1.5, rows=4000)
    apart, shared = (evaluate_arrays(truth, scores=scores, source=s) for s in ("test", source))
    for name, figure in apart.metrics.items():
        wider = shared.metrics[name]
        assert wider.value == figure.value
        assert (wider.high - wider.low) / (figure.high - figure.low) == pytest.approx(1.2, abs=0.1)


@pytest.mark.parametrize("goal", ["f1", "mcc", "cost:fp=1,fn=20", "cost:fp=20,fn=1"])
def test_corrected_figures_are_those_of_one_possible_matrix(goal):
    random, extremes = np.random.default_rng(10), 0
    for _ in range(20):
        truth = random.permutation(120) < 40
        result = evaluate_arrays(truth, scores=random.integers(8, size=120), goal=goal)
        found = {name: estimate.value for name, estimate in result.metrics.items()}
        tp, tn = 40 * found["recall"], 80 * found["specificity"]
        matrix, seen = ConfusionMatrix(tp=tp, fn=40 - tp, tn=tn, fp=80 - tn), result.confusion
        for name in ("f1", "precision", "npv", "accuracy", "balanced_accuracy", "mcc", "kappa"):
            assert found[name] == pytest.approx(getattr(matrix, name), nan_ok=True)
        assert all(vars(matrix)[cell] > 0 for cell, count in vars(seen).items() if count)
        if seen.tp + seen.fp in (0, 120):
            extremes += 1
            assert matrix == seen
    assert extremes or not goal.startswith("cost")


def test_a_prevalence_that_few_negatives_cannot_show_is_corrected_and_warned_of():
    random, truth, errors = np.random.default_rng(11), np.arange(600) < 300, []
    for _ in range(60):
        scores = np.floor((random.normal(size=600) + 3.6 * truth) * 10) / 10
        result = evaluate_arrays(truth, scores=scores, prevalence=0.001)
        real = population(result.threshold, 3.6).at_prevalence(0.001)
        errors.append(result.metrics["f1"].value - real.f1)
        assert [notice.code for notice in result.warnings] == ["few_errors"]
    assert abs(np.mean(errors)) < 0.08
    mirrored = evaluate_arrays(~truth, scores=-scores, prevalence=0.999, threshold=-2.5)
    assert "NPV" in mirrored.warnings[0].message
    for enough in ({"prevalence": 0.4}, {"prevalence": 0.001, "threshold": 1}):
        assert not evaluate_arrays(truth, scores=scores, **enough).warnings


def test_macro_intervals_hold_over_many_rare_classes():
    random, shares = np.random.default_rng(12), np.arange(1, 31) ** -1.2
    shares /= shares.sum()

    def predictions(rows):
        truth, scores = classes_sample(random, rows, shares)
        return truth, (1.5 * scores + np.log(shares)).argmax(axis=1)

    real = f1_score(*predictions(100_000), average="macro")
    samples = (predictions(500) for _ in range(40))
    runs = [evaluate_arrays(y, predicted=p).metrics["f1"] for y, p in samples]
    assert sum(covers(run, real) for run in runs) >= 38
    assert np.mean([run.high - run.low for run in runs]) < 0.2


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_of_noise_left_out_in_turn_are_not_shown_worse_than_chance(classes):
    random, truth, runs = np.random.default_rng(13), np.arange(60) % classes, []
    for _ in range(60):
        neighbours = random.random((60, 60)) * (1 - np.eye(60))
        scores = neighbours @ np.eye(classes)[truth] / neighbours.sum(axis=1, keepdims=True)
        runs.append(evaluate_arrays(truth, scores=scores, source="oob").metrics["roc_auc"])
    assert np.mean([run.value for run in runs]) < 0.43
    assert sum(covers(run, 0.5) for run in runs) >= 57
    assert evaluate_arrays(truth, scores=-np.eye(classes)[truth]).metrics["roc_auc"].high < 0.5


@pytest.mark.parametrize("goal", ["f1", "recall:0.8", "precision:0.4"])
def test_groups_of_single_rows_are_no_groups(goal):
    truth, scores = sample(np.random.default_rng(14), 1.5, rows=3000)
    plain, single, one_pair = (
        evaluate_arrays(truth, scores=scores, goal=goal, groups=groups)
        for groups in (None, np.arange(3000), np.maximum(np.arange(3000), 1))
    )
    assert replace(single, groups=None) == plain
    assert one_pair.threshold == plain.threshold
    for name, figure in plain.metrics.items():
        near = pytest.approx((figure.low, figure.high), abs=(figure.high - figure.low) / 8)
        assert (one_pair.metrics[name].low, one_pair.metrics[name].high) == near


def test_copies_of_a_flawless_record_add_no_certainty():
    truth, copies = np.arange(40) < 5, np.repeat(np.arange(40), 4)
    once = evaluate_arrays(truth, predicted=truth).metrics
    grouped = evaluate_arrays(truth[copies], predicted=truth[copies], groups=copies).metrics
    for name in ("f1", "recall", "precision"):
        # Forty groups call for the t distribution, which is a little wider.
        assert -0.1 < grouped[name].low - once[name].low < 0.02


@pytest.mark.slow
def test_intervals_cover_where_some_rows_are_copied_many_times():
    random, matrix, runs = np.random.default_rng(15), population(0.95, 1.5), []
    rows = np.repeat(np.arange(2000), np.where(np.arange(2000) < 100, 10, 1))
    real = {name: getattr(matrix, name) for name in ("f1", "precision", "recall", "specificity")}
    real["roc_auc"] = roc_auc_score(*sample(random, 1.5, rows=2_000_000))
    for _ in range(2000):
        truth, scores = sample(random, 1.5, rows=2000)
        runs.append(evaluate_arrays(truth[rows], scores=scores[rows], threshold=0.95, groups=rows))
    for name, value in real.items():
        # Some ten groups hold a third of the positives, so these two variances are rough.
        least = {"recall": 0.93, "roc_auc": 0.9}.get(name, 0.95)
        assert_about_95_percent([covers(run.metrics[name], value) for run in runs], least)
