"""Goals are read as written, and the sweep finds what trying every threshold finds."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import betainc
from scipy.stats import binomtest

from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.evaluation.floors import meets_floor
from ginigrove.evaluation.goals import parse_goal
from ginigrove.metrics import ConfusionMatrix
from ginigrove.metrics.formulas import Counts
from ginigrove.runtime.errors import InputError
from tests.evaluation.choosing import choose_threshold

MERITS = {
    "f1": lambda m: m.f1,
    "f2": lambda m: m.fbeta(2),
    "f0.5": lambda m: m.fbeta(0.5),
    "balanced-accuracy": lambda m: m.balanced_accuracy,
    "mcc": lambda m: m.mcc,
    "cost:fp=1,fn=20": lambda m: -m.cost(fp=1, fn=20),
    "top:20%": lambda m: m.tp + m.fp if 4 * (m.tp + m.fp) <= m.fn + m.tn + 1e-9 else -1,
    "recall>=0.8": lambda m: m.specificity if m.recall >= 0.8 else -1,
    "npv>=0.8": lambda m: m.specificity if m.npv >= 0.8 else -1,
    "precision>=0.6": lambda m: m.recall if m.precision >= 0.6 else -1,
    "specificity>=0.9": lambda m: m.recall if m.specificity >= 0.9 else -1,
}
MALFORMED = (
    "auc f f-1 f1e999 recall recall>=90 recall>=0 recall<=0.9 top:5.5 top:101% cost: cost:fp=1 "
    "cost:fp=0,fn=0 cost:fp=-1,fn=2 cost:fp=1,fn=2,fp=3 cost:fp=1,fn=2,x"
)


def scored_rows(seed, rows=80):
    random = np.random.default_rng(seed)
    truth = random.random(rows) < 0.3
    return truth, np.round(random.normal(size=rows) + 2 * truth, seed % 3)


@pytest.mark.parametrize(
    ("written", "standard"),
    [
        (" F2.0 ", "f2"),
        ("f.5", "f0.5"),
        ("balanced_accuracy", "balanced-accuracy"),
        ("recall:0.9", "recall>=0.9"),
        ("NPV >= 99%", "npv>=0.99"),
        ("cost: fn=20, FP=1", "cost:fp=1,fn=20"),
        ("top:0.07", "top:7%"),
        ("cost:<=50K/a,b=2.5,*/Cat=0", "cost:<=50K/a,b=2.5,*/Cat=0"),
    ],
)
def test_spellings(written, standard):
    assert parse_goal(written).text == standard
    assert parse_goal(written) == parse_goal(standard)


@pytest.mark.parametrize("written", MALFORMED.split())
def test_a_malformed_goal_lists_the_choices(written):
    with pytest.raises(InputError, match=r"The goal .* Choose from: f1, .*top:5%"):
        parse_goal(written)


def test_metrics_need_no_numba_sklearn_or_scipy():
    code = (
        "import sys, ginigrove.evaluation.comparison, ginigrove.evaluation.calibrator;"
        "sys.exit(bool({'numba', 'sklearn', 'scipy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("goal", MERITS)
@pytest.mark.parametrize("seed", range(9))
def test_no_threshold_beats_the_chosen_one(goal, seed):
    truth, scores = scored_rows(seed)
    weights = np.random.default_rng(seed).integers(4, size=len(truth)) if seed % 2 else None
    prevalence = 0.2 if seed > 5 else None

    def matrix(threshold):
        return ConfusionMatrix.from_labels(truth, scores >= threshold, sample_weight=weights)

    def merit(counts):
        return MERITS[goal](counts.at_prevalence(prevalence) if prevalence else counts)

    choice = choose_threshold(
        truth, scores, goal, sample_weight=weights, confidence=None, prevalence=prevalence
    )
    assert matrix(choice.threshold) == choice.confusion
    best = np.nanmax([merit(matrix(threshold)) for threshold in [*set(scores), np.inf]])
    assert merit(choice.confusion) == pytest.approx(best, abs=1e-12)


def test_the_best_cut_among_many_distinct_scores():
    scores = np.arange(100_000.0)
    assert choose_threshold(scores >= 12_345, scores).threshold == 12_344.5


def test_equally_good_cuts_flag_the_fewest():
    assert choose_threshold([1, 0, 0, 1], [4, 3, 2, 1]).threshold == 3.5


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0, 1, 0.5), (0.3312, 0.3471, 0.34), (1e-9, 3e-9, 2e-9), (-1e308, 1e308, 0), (-7, -3, -5)],
)
def test_the_threshold_is_a_short_decimal_in_the_gap(low, high, expected):
    assert choose_threshold([0, 1], [low, high]).threshold == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbouring_floats_are_divided(dtype):
    for low in np.random.default_rng(0).normal(size=50).astype(dtype):
        scores = np.array([low, np.nextafter(low, dtype(np.inf))])
        assert (scores >= choose_threshold([0, 1], scores).threshold).tolist() == [False, True]


@pytest.mark.parametrize("scores", [[0.2, 0.2], [1.0, 1.0], [-3.5, -3.5], [1e300, 1e300]])
def test_flagging_all_or_nothing_has_a_finite_threshold(scores):
    nothing, everything = (choose_threshold([0, 1], scores, goal) for goal in ("top:5%", "f1"))
    assert -np.inf < everything.threshold <= scores[0] < nothing.threshold < np.inf
    assert [nothing.warnings[0].code, everything.warnings[0].code] == ["flags_none", "flags_all"]


def test_a_recall_floor_is_the_clopper_pearson_bound():
    truth, scores = np.arange(400) % 2 == 0, np.arange(400.0)
    found = int(choose_threshold(truth, scores, "recall:0.8", confidence=0.9).confusion.tp)
    tails = [binomtest(k, 200, 0.8, alternative="greater").pvalue for k in (found, found - 1)]
    assert tails[0] <= 0.1 < tails[1]


def test_five_positives_cannot_support_a_high_recall():
    choice = choose_threshold(np.arange(50) >= 45, np.arange(50), "recall:0.9")
    assert (choice.floor.supported, choice.floor.nearest) == (False, round(0.05 ** (1 / 5), 3))
    assert "recall>=0.549" in choice.warnings[0].message
    assert choice.confusion == ConfusionMatrix(tp=5, fp=0, fn=0, tn=45)


@pytest.mark.parametrize("metric", ["recall", "precision", "npv", "specificity"])
def test_the_nearest_floor_is_supported_and_the_next_is_not(metric):
    truth, scores = scored_rows(2, rows=400)
    choice = choose_threshold(truth, scores, f"{metric}:1")
    at, above = (
        choose_threshold(truth, scores, f"{metric}:{choice.floor.nearest + step:.3f}")
        for step in (0, 0.001)
    )
    assert (at.floor.supported, above.floor.supported) == (True, False)
    assert at.threshold == choice.threshold


@pytest.mark.parametrize("metric", ["recall", "precision", "npv", "specificity"])
@pytest.mark.parametrize("options", [{}, {"confidence": None}, {"prevalence": 0.1}])
def test_an_unsupported_floor_gives_no_less_of_its_rate_than_f1_does(metric, options):
    random, prevalence = np.random.default_rng(0), options.get("prevalence")
    for separation in np.linspace(0, 2, 25):
        truth = random.random(150) < 0.35
        scores = np.round(random.normal(size=150) + separation * truth, 1)
        floor, f1 = (choose_threshold(truth, scores, g, **options) for g in (f"{metric}:1", "f1"))
        ours, default = (
            getattr(c.confusion.at_prevalence(prevalence or truth.mean()), metric)
            for c in (floor, f1)
        )
        assert not ours < default - 1e-12


@pytest.mark.parametrize("weight", [1000, 1e160, 1e-170])
@pytest.mark.parametrize("goal", ["recall:0.8", "mcc"])
def test_larger_weights_are_not_more_evidence(goal, weight):
    truth, scores = scored_rows(2, rows=400)
    weighted = choose_threshold(truth, scores, goal, sample_weight=np.full(400, weight))
    assert weighted.threshold == choose_threshold(truth, scores, goal).threshold


def test_costs_decide_among_classes():
    costs = cost_matrix("cost:n/a/*=10,1/2=0.5", ["1", "2", "n/a"])
    assert costs.tolist() == [[0, 0.5, 1], [1, 0, 1], [10, 10, 0]]
    probabilities = np.array([[0.7, 0.1, 0.2], [0.9, 0.08, 0.02], [0.55, 0.45, 0]])
    assert decide_classes(probabilities, costs).tolist() == [2, 0, 1]
    assert decide_classes(probabilities).tolist() == [0, 0, 0]
    with pytest.raises(InputError, match="Choose from 1, 2, 3"):
        cost_matrix("cost:1/4=2", [1, 2, 3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("confidence", [0.5, 0.8, 0.95, 0.9999])
@pytest.mark.parametrize("floor", [0.001, 0.1, 0.5, 0.9, 0.999, 1])
def test_the_shortcuts_of_a_floor_agree_with_the_exact_tail(floor, confidence):
    random = np.random.default_rng(0)
    trials = 10 ** random.uniform(-0.5, 5, 10_000)
    spread = np.sqrt(trials * floor * (1 - floor)) + 0.5
    found = np.clip(trials * floor + spread * random.uniform(0, 5, 10_000), 0.01, trials)
    found, missed = (np.append(x, np.ceil(x))[None] for x in (found, trials - found))
    goal = parse_goal(f"recall:{floor}")
    met = meets_floor(Counts(found, found, missed, found), goal, confidence, None)
    margin = 1 - confidence - betainc(found, missed + 1, floor)
    expected = (margin >= 0) & (found > floor * (found + missed))
    assert (met == expected)[abs(margin) > 1e-9].all()  # Rounding decides an exact tie.
