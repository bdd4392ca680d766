"""Check intervals, floors and gaps under weights, groups and subgroups, on simulated scores.

    python benchmarks/intervals.py [--runs 1000] [NAME ...]

No forest is grown. The simulations are seeded, so load does not change the result. The truth is
the figure on two million rows. At 1,000 runs, a share near 95% is good to about 0.7 points.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.figures.bands import abstention
from ginigrove.evaluation.figures.rows import EvaluationRows
from ginigrove.evaluation.figures.subgroups import subgroups
from ginigrove.evaluation.goals import parse_goal
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.intervals import Z
from ginigrove.evaluation.results import Estimate, Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.evaluation.sample import Sample
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.evaluation.thresholds import Objective, choose_cut
from ginigrove.metrics.formulas import Counts, fbeta, rate
from ginigrove.metrics.labels import encode
from ginigrove.metrics.sweep import sweep_scores

ROWS, MANY, THRESHOLD = 3_000, 2_000_000, 0.25
ROW_COSTS = "cost:fp=5,fn=amount"
LEVEL_SHARES = (0.5, 0.3, 0.15, 0.05)
DESIGNS = ("plain", "negatives", "survey", "survey_in_groups")
Rows = dict[str, Any]
Findings = dict[str, float]


def draw(random: np.random.Generator, design: str, rows: int = ROWS) -> Rows:
    """Keywords of `evaluate_arrays`: calibrated probabilities, 13% positive once weighted.

    Under "negatives", one negative in ten is kept. Survey weights are lognormal, with a sigma of 1.
    Groups have four rows, which share their weight and half of their scores' variance.
    """
    size = 4 if design == "survey_in_groups" else 1
    rows *= 3 if design == "negatives" else 1
    groups = np.arange(rows) // size
    signal = (random.normal(size=rows)[groups] + random.normal(size=rows)) / np.sqrt(2)
    scores = expit(-2.6 + 1.6 * signal)
    truth, weights = random.random(rows) < scores, None
    if design == "negatives":
        kept = truth | (random.random(rows) < 0.1)
        truth, scores, weights = truth[kept], scores[kept], np.where(truth, 1.0, 10.0)[kept]
    elif design != "plain":
        weights = random.lognormal(size=rows)[groups]
    return {
        "y_true": truth,
        "scores": scores,
        "weights": weights,
        "groups": groups if size > 1 else None,
    }


def draw_classes(random: np.random.Generator, design: str, rows: int = ROWS) -> Rows:
    shares = np.array([0.6, 0.3, 0.1])
    truth = random.choice(3, rows, p=shares)
    odds = shares * np.exp(2 * (random.normal(size=(rows, 3)) + 2 * np.eye(3)[truth]))
    weights = None if design == "plain" else random.lognormal(size=rows)
    return {"y_true": truth, "scores": odds / odds.sum(axis=1, keepdims=True), "weights": weights}


def by(random: np.random.Generator, rows: Rows, shares: Any = LEVEL_SHARES) -> tuple[range, Any]:
    return range(len(shares)), random.choice(len(shares), len(rows["scores"]), p=shares)


def estimates(result: Performance) -> Iterator[tuple[str, Estimate]]:
    yield from result.metrics.items()
    for decile in result.deciles[:5:2]:
        for name in ("gain", "lift", "positive_rate"):
            yield f"decile {decile.decile} {name}", getattr(decile, name)
    for band in result.review.bands if result.review else ():
        yield f"{band.band} share", band.share
        yield f"{band.band} positive_rate", band.positive_rate
    for level in result.by["level"].levels[1::2] if result.by else ():
        yield from ((f"level {level.level} {name}", each) for name, each in level.metrics.items())


def coverage(design: str, runs: int, kind: str = "fixed") -> Findings:
    """How often each interval holds the truth: at a fixed rule, under row costs, or by class."""
    random, held = np.random.default_rng(0), defaultdict(list)

    def evaluated(design: str, size: int, seed: int = 0) -> Performance:
        rows = (draw_classes if kind == "classes" else draw)(random, design, size)
        if kind == "costs":
            amounts = {"amount": random.lognormal(3, 1, len(rows["scores"]))}
            return evaluate_arrays(
                **rows, settings=DecisionSettings(goal=ROW_COSTS), cost_columns=amounts
            )
        rule = DecisionRule(threshold=THRESHOLD, review_threshold=0.05) if kind == "fixed" else None
        return evaluate_arrays(
            **rows, rule=rule, by={"level": by(random, rows)}, settings=DecisionSettings(seed=seed)
        )

    def figures(result: Performance) -> dict[str, Estimate]:
        if result.total_cost is None:
            return dict(estimates(result))
        size = result.weighted.total if result.weighted else result.rows
        return {name: each.scaled(1 / size) for name, each in vars(result.total_cost).items()}

    truth = {name: each.value for name, each in figures(evaluated("plain", MANY)).items()}
    for seed in range(runs):
        for name, each in figures(evaluated(design, ROWS, seed)).items():
            held[name].append(each.low <= truth[name] <= each.high)
    return {name: float(np.mean(each)) for name, each in held.items()}


def chosen(design: str, runs: int) -> Findings:
    """How often F1's interval holds at a threshold that the same rows chose."""
    random, held = np.random.default_rng(1), defaultdict(list)
    real = population(random)
    for seed in range(runs):
        result = evaluate_arrays(**draw(random, design), settings=DecisionSettings(seed=seed))
        f1, truth = result.metrics["f1"], fbeta(real(result.threshold))
        held["f1 covered"].append(f1.low <= truth <= f1.high)
        held["f1 bias"].append(f1.value - truth)
    return {name: float(np.mean(each)) for name, each in held.items()}


def floors(design: str, runs: int) -> Findings:
    """How often a floor is either refused or truly met, and how often it is not refused."""
    random, held = np.random.default_rng(5), defaultdict(list)
    real = population(random)
    for _ in range(runs):
        truth, scores, weights, groups = draw(random, design).values()
        sweep = sweep_scores(truth, scores, weights)
        for goal in map(parse_goal, ("precision:0.4", "recall:0.8", "npv:0.96", "specificity:0.9")):
            found = choose_cut(sweep, Objective(goal, 0.95), truth, scores, Groups(groups), weights)
            met = rate(goal.metric, real(sweep.threshold_at(found.cut))) >= goal.floor
            held[goal.text].append(met or not found.floor.supported)
            held[f"{goal} supported"].append(found.floor.supported)
    return {name: float(np.mean(each)) for name, each in held.items()}


def population(random: np.random.Generator) -> Callable[[float], Counts]:
    """The true counts at any threshold. The scores are calibrated, so their sums give them."""
    scores = np.sort(draw(random, "plain", MANY)["scores"])
    below = np.r_[0, np.cumsum(scores)]

    def counts(threshold: float) -> Counts:
        cut = scores.searchsorted(threshold)
        found = below[-1] - below[cut]
        return Counts(found, MANY - cut - found, below[cut], cut - below[cut])

    return counts


def gaps(design: str, runs: int) -> Findings:
    """How often a gap is named where there is none, and where a level's scores are halved."""
    random, named = np.random.default_rng(2), defaultdict(list)

    def found(rows: Rows, **columns: Any) -> list[str]:
        truth, scores = rows["y_true"], rows["scores"]
        sample = Sample(Groups(rows["groups"]), rows["weights"])
        result = subgroups(columns, sample, truth, scores >= THRESHOLD, scores, 1.0)
        return [gap.level for column in result.values() for gap in column.gaps]

    for _ in range(runs):
        rows = draw(random, design)
        labels, codes = by(random, rows)
        months, towns = (by(random, rows, np.full(size, 1 / size)) for size in (12, 50))
        named["none, 2 levels"].append(bool(found(rows, a=by(random, rows, [0.7, 0.3]))))
        named["none, 66 levels"].append(bool(found(rows, a=(labels, codes), b=months, c=towns)))
        if rows["groups"] is not None:
            named["none, levels of groups"].append(
                bool(found(rows, a=(labels, codes[rows["groups"]])))
            )
        rows["scores"] = np.where(codes == 1, rows["scores"] / 2, rows["scores"])
        named["a real one"].append("1" in found(rows, a=(labels, codes)))
    return {name: float(np.mean(each)) for name, each in named.items()}


def abstaining(design: str, runs: int) -> Findings:
    """How often the kept rows' true accuracy reaches a floor that the rows were said to support."""
    random, found = np.random.default_rng(3), defaultdict(list)
    sureness = np.sort(draw_classes(random, "plain", MANY)["scores"].max(axis=1))
    accuracy = np.cumsum(sureness[::-1])[::-1] / np.arange(MANY, 0, -1)
    for _ in range(runs):
        truth, scores, weights = draw_classes(random, design).values()
        rows = EvaluationRows(
            encode(truth), DecisionSettings(abstain="accuracy:0.97"), weights=weights
        )
        predicted = scores.argmax(axis=1)
        result, _ = abstention(
            rows, DecisionRule(), scores, predicted, predicted == truth, rows.sample, Z, "scores"
        )
        found["supported"].append(result.floor.supported)
        if result.floor.supported:
            found["held"].append(accuracy[sureness.searchsorted(result.threshold)] >= 0.97)
            found["kept"].append(result.kept.value)
    found["kept, at best"].append(np.mean(accuracy >= 0.97))
    return {name: float(np.mean(each)) for name, each in found.items()}


def differences(design: str, runs: int) -> Findings:
    """How often two equally good models are not told apart."""
    random, alike = np.random.default_rng(4), defaultdict(list)
    for seed in range(runs):
        rows = draw(random, design)
        scores = rows.pop("scores")
        noisy = {name: scores ** random.lognormal(0, 0.2, len(scores)) for name in "ab"}
        amounts = {"amount": random.lognormal(3, 1, len(scores))}
        result = compare_arrays(
            scores=noisy,
            **rows,
            settings=DecisionSettings(goal=ROW_COSTS, seed=seed),
            cost_columns=amounts,
        )
        for difference in result.differences:
            alike[difference.metric].append(difference.better is None)
        alike["mcnemar"].append(result.mcnemar[0].p_value > 0.05)
    return {name: float(np.mean(each)) for name, each in alike.items()}


SIMULATIONS: dict[str, tuple[Callable[[str, int], Findings], tuple[str, ...]]] = {
    "coverage": (coverage, DESIGNS),
    "costs": (partial(coverage, kind="costs"), DESIGNS),
    "classes": (partial(coverage, kind="classes"), ("plain", "survey")),
    "chosen": (chosen, DESIGNS[1:]),
    "floors": (floors, DESIGNS),
    "gaps": (gaps, DESIGNS),
    "abstaining": (abstaining, ("plain", "survey")),
    "differences": (differences, DESIGNS),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"from: {', '.join(SIMULATIONS)}")
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    for name in arguments.names or SIMULATIONS:
        simulate, designs = SIMULATIONS[name]
        columns = [simulate(design, arguments.runs) for design in designs]
        print(f"\n{name:34}", *(f"{design:>16}" for design in designs))
        for figure in columns[-1]:
            print(f"{figure:34}", *(f"{each.get(figure, np.nan):16.1%}" for each in columns))


if __name__ == "__main__":
    main()
