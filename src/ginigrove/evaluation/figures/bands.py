"""The rows that go to a person: a review band below the flagged ones, or the least sure of all."""

from dataclasses import replace

import numpy as np

from ginigrove.evaluation.figures.binary import BinaryPredictions, rate_estimate
from ginigrove.evaluation.figures.rows import EvaluationRows
from ginigrove.evaluation.goals import Floor, parse_abstain, parse_goal
from ginigrove.evaluation.results import Abstention, Band, Estimate, FloorCheck, Review
from ginigrove.evaluation.rule import BANDS, DecisionRule
from ginigrove.evaluation.sample import Sample
from ginigrove.evaluation.thresholds import Objective, choose_cut, search_floor, with_evidence
from ginigrove.metrics.inputs import Array, check_probabilities
from ginigrove.metrics.sweep import sweep_scores
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice

Notices = tuple[Notice, ...]


def review(
    rows: EvaluationRows,
    rule: DecisionRule,
    ranking: BinaryPredictions | None,
    flagged: Array,
    sample: Sample,
    z: float,
) -> tuple[Review | None, Notices]:
    """Return the figures of the flag, review and clear bands, or None, with any warnings."""
    floor, notices = None, Notices()
    if ranking and rows.settings.review:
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
    if rows.settings.review and not bands[1].rows:
        message = (
            f"The review band is empty: the cut for --review {goal} lies no lower than the flagged "
            "rows, so every other row is clear. Ask more of --review, or flag fewer rows."
        )
        notices += (Notice(Code.REVIEW_EMPTY, message),)
    elif not rows.settings.review and isinstance(goal, Floor):
        rates = sample.rates(ranking.is_positive, codes != BANDS.index("clear"))
        notices += _missed(rate_estimate(rates[goal.metric], z), goal, "--review")
    return Review(rule.review, rule.review_threshold, floor, tuple(bands)), notices


def _choose_review(
    rows: EvaluationRows, rule: DecisionRule, ranking: BinaryPredictions, flagged: Array
) -> tuple[DecisionRule, FloorCheck | None, Notices]:
    """Choose the review cut, so that flagged and reviewed rows together meet the review goal."""
    assert rows.settings.review is not None
    sample, is_positive = rows.sample, ranking.is_positive
    scores, sweep = ranking.scores, ranking.sweep
    if rule.threshold is None:  # A flagged row is never clear, however low its score.
        scores = np.where(flagged, scores.max(), scores)
        sweep = sweep_scores(is_positive, scores, sample.weights)
    objective = Objective(rows.settings.review, rows.settings.confidence, rows.settings.prevalence)
    found = choose_cut(sweep, objective, is_positive, scores, sample.groups, sample.weights)
    threshold = sweep.threshold_at(found.cut)
    threshold = threshold if rule.threshold is None else min(threshold, rule.threshold)
    notices = [
        notice.headed("For --review: ")
        for notice in found.warnings
        if notice.code == Code.FLOOR_UNSUPPORTED
    ]
    if found.cut == len(sweep.scores):
        message = (
            f"No row is clear: --review {rows.settings.review} sends every unflagged row to review."
        )
        notices.append(Notice(Code.REVIEW_ALL, message))
    chosen = replace(rule, review=rows.settings.review.text, review_threshold=threshold)
    return chosen, found.floor, tuple(notices)


def abstention(
    rows: EvaluationRows,
    rule: DecisionRule,
    scores: Array | None,
    predicted: Array,
    right: Array,
    sample: Sample,
    z: float,
    name: str,
) -> tuple[Abstention | None, Notices]:
    """Return the figures of the rows that are sure enough to decide, or None, with any warnings."""
    if scores is None or (rows.settings.abstain is None and rule.abstain_threshold is None):
        return None, ()
    rows.require_rows("--abstain")
    check_probabilities(scores, f"--abstain goes by confidence, but {name}")
    confidence, floor, notices = rule.confidence(scores, predicted), None, Notices()
    if goal := rows.settings.abstain:
        # Accuracy among the kept rows is the precision of keeping a row, as a test of rightness.
        as_precision = Floor(goal.text, "flagged", "precision", goal.floor)
        sweep = sweep_scores(right, confidence, sample.weights)
        objective = with_evidence(
            Objective(as_precision, rows.settings.confidence), sweep, right, confidence, sample
        )
        found = search_floor(sweep, objective, "accuracy")
        assert found.floor is not None
        rule = replace(rule, abstain=goal.text, abstain_threshold=sweep.threshold_at(found.cut))
        floor = replace(found.floor, metric="accuracy")
        notices = tuple(
            each.headed("For --abstain: ")
            for each in found.warnings
            if each.code == Code.FLOOR_UNSUPPORTED
        )
    assert rule.abstain_threshold is not None
    kept = confidence >= rule.abstain_threshold
    rates = sample.rates(right, kept)
    share, accuracy = (rate_estimate(rates[each], z) for each in ("flagged", "precision"))
    if not rows.settings.abstain and rule.abstain:
        notices = _missed(accuracy, parse_abstain(rule.abstain), "--abstain")
    undecided = int((~kept).sum())
    result = Abstention(rule.abstain, rule.abstain_threshold, floor, undecided, share, accuracy)
    return result, notices


def _missed(found: Estimate, goal: Floor, flag: str) -> Notices:
    if not found.high < goal.floor:
        return ()
    message = (
        f"For {flag}: on these rows {goal.metric} is {found.value:.3f} ({found.low:.3f} to "
        f"{found.high:.3f}), short of {goal} by more than chance."
    )
    return (Notice(Code.FLOOR_MISSED, message),)
