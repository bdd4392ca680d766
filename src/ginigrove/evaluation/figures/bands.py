"""The rows that go to a person: a review band below the flagged ones, or the least sure of all."""

from dataclasses import replace

import numpy as np

from ginigrove.evaluation.figures.binary import BinaryPredictions, rate_estimate
from ginigrove.evaluation.figures.rows import LabelledRows
from ginigrove.evaluation.goals import Floor, parse_abstain, parse_goal
from ginigrove.evaluation.results import Abstention, Band, Estimate, FloorCheck, Review
from ginigrove.evaluation.rule import BANDS, DecisionRule
from ginigrove.evaluation.sample import Sample
from ginigrove.evaluation.thresholds import Objective, choose_cut, search_floor, with_evidence
from ginigrove.metrics.inputs import Array, check_probabilities
from ginigrove.metrics.sweep import sweep_scores
from ginigrove.runtime.errors import Notice

Notices = tuple[Notice, ...]


def review(
    rows: LabelledRows,
    rule: DecisionRule,
    ranking: BinaryPredictions | None,
    flagged: Array,
    sample: Sample,
    z: float,
) -> tuple[Review | None, Notices]:
    """The three bands, at a cut chosen for the rows' review goal, or else at the rule's own."""
    floor, notices = None, Notices()
    if ranking and rows.review:
        rule, floor, notices = _choose_review(rows, rule, ranking, flagged)
    if ranking is None or rule.review_threshold is None:
        return None, ()
    codes, bands = rule.bands(ranking.scores, flagged), []
    for code, name in enumerate(BANDS):
        rates = sample.rates(ranking.is_positive, codes == code)
        size = int(np.bincount(codes, sample.repeats, len(BANDS))[code])
        share, positive_rate = (rate_estimate(rates[each], z) for each in ("flagged", "precision"))
        bands.append(Band(name, size, share, positive_rate))
    goal = parse_goal(rule.review) if rule.review else None
    if rows.review and not bands[1].rows:
        message = (
            f"The review band is empty: the cut for --review {goal} lies no lower than the flagged "
            "rows, so every other row is clear. Ask more of --review, or flag fewer rows."
        )
        notices += (Notice("review_empty", message),)
    elif not rows.review and isinstance(goal, Floor):
        rates = sample.rates(ranking.is_positive, codes != BANDS.index("clear"))
        notices += _missed(rate_estimate(rates[goal.metric], z), goal, "--review")
    return Review(rule.review, rule.review_threshold, floor, tuple(bands)), notices


def _choose_review(
    rows: LabelledRows, rule: DecisionRule, ranking: BinaryPredictions, flagged: Array
) -> tuple[DecisionRule, FloorCheck | None, Notices]:
    """The goal is met by the flagged and the reviewed rows together, against the clear ones."""
    assert rows.review is not None
    sample, is_positive = rows.sample, ranking.is_positive
    scores, sweep = ranking.scores, ranking.sweep
    if rule.threshold is None:  # A flagged row is never clear, however low its score.
        scores = np.where(flagged, scores.max(), scores)
        sweep = sweep_scores(is_positive, scores, sample.weights)
    objective = Objective(rows.review, rows.confidence, rows.prevalence)
    found = choose_cut(sweep, objective, is_positive, scores, sample.groups, sample.weights)
    threshold = sweep.threshold_at(found.cut)
    threshold = threshold if rule.threshold is None else min(threshold, rule.threshold)
    notices = [
        replace(notice, message=f"For --review: {notice.message}")
        for notice in found.warnings
        if notice.code == "floor_unsupported"
    ]
    if found.cut == len(sweep.scores):
        message = f"No row is clear: --review {rows.review} sends every unflagged row to review."
        notices.append(Notice("review_all", message))
    chosen = replace(rule, review=rows.review.text, review_threshold=threshold)
    return chosen, found.floor, tuple(notices)


def abstention(
    rows: LabelledRows,
    rule: DecisionRule,
    scores: Array | None,
    predicted: Array,
    right: Array,
    sample: Sample,
    z: float,
    name: str,
) -> tuple[Abstention | None, Notices]:
    """The rows kept, at a cut chosen for the rows' floor on accuracy, or else at the rule's own."""
    if scores is None or (rows.abstain is None and rule.abstain_threshold is None):
        return None, ()
    rows.require_rows("--abstain")
    check_probabilities(scores, f"--abstain goes by confidence, but {name}")
    confidence, floor, notices = rule.confidence(scores, predicted), None, Notices()
    if goal := rows.abstain:
        # Accuracy among the kept rows is the precision of keeping a row, as a test of rightness.
        as_precision = Floor(goal.text, "flagged", "precision", goal.floor)
        sweep = sweep_scores(right, confidence, sample.weights)
        objective = with_evidence(
            Objective(as_precision, rows.confidence), sweep, right, confidence, sample
        )
        found = search_floor(sweep, objective)
        assert found.floor is not None
        rule = replace(rule, abstain=goal.text, abstain_threshold=sweep.threshold_at(found.cut))
        floor = replace(found.floor, metric="accuracy")
        notices = tuple(
            replace(each, message=f"For --abstain: {each.message.replace('precision', 'accuracy')}")
            for each in found.warnings
            if each.code == "floor_unsupported"
        )
    assert rule.abstain_threshold is not None
    kept = confidence >= rule.abstain_threshold
    rates = sample.rates(right, kept)
    share, accuracy = (rate_estimate(rates[each], z) for each in ("flagged", "precision"))
    if not rows.abstain and rule.abstain:
        notices = _missed(accuracy, parse_abstain(rule.abstain), "--abstain")
    undecided = int((~kept).sum())
    return Abstention(
        rule.abstain, rule.abstain_threshold, floor, undecided, share, accuracy
    ), notices


def _missed(found: Estimate, goal: Floor, flag: str) -> Notices:
    if not found.high < goal.floor:
        return ()
    message = (
        f"For {flag}: on these rows {goal.metric} is {found.value:.3f} ({found.low:.3f} to "
        f"{found.high:.3f}), short of {goal} by more than chance."
    )
    return (Notice("floor_missed", message),)
