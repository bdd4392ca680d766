"""The settings that turn scores into a decision and its figures. This imports nothing heavy."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from ginigrove.evaluation.goals import (
    DEFAULT_GOAL,
    Floor,
    Goal,
    parse_abstain,
    parse_goal,
    parse_review,
)
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.options import Option, Options, whole_number

DEFAULT_CONFIDENCE = 0.95
COMMON, DECISION = "Common options", "The decision"


def _unless_off(text: str, flag: str) -> str | None:
    return None if text.strip().lower() == "off" else text


def _read_share(text: str, flag: str) -> float | None:
    if _unless_off(text, flag) is None:
        return None
    try:
        return round(float(text[:-1]) / 100, 14) if text.endswith("%") else float(text)
    except ValueError:
        raise InputError(f"{flag} is {text!r}. Give a share such as 0.9 or 90%, or off.") from None


def _confidence(value: Any, flag: str) -> float:
    from ginigrove.metrics.inputs import check_confidence

    check_confidence(value)
    return float(value)


def _prevalence(value: Any, flag: str) -> float:
    from ginigrove.metrics.inputs import check_prevalence

    check_prevalence(value)
    return float(value)


GOAL = Option(
    "GOAL",
    "What the threshold is for: f1, f2, f0.5, balanced-accuracy, mcc, recall:0.9, precision:0.8, "
    "npv:0.99, specificity:0.95, cost:fp=1,fn=20, cost:fp=5,fn=0.6*COL, top:5%, top:200 or "
    "top:200/month.",
    COMMON,
    parse=lambda goal, _: parse_goal(goal),
)
THRESHOLD = Option("T", "Flag the rows that score T or more.", DECISION, kind=float)


@dataclass(frozen=True, kw_only=True, eq=False)
class DecisionSettings(Options):
    """The parsed settings of a decision, which every job passes on whole."""

    goal: Goal | None = GOAL.field()
    review: Goal | None = Option(
        "GOAL",
        "Set a second, lower cut, as in npv:0.99. Rows between the two are for review.",
        DECISION,
        read=_unless_off,
        parse=lambda goal, _: parse_review(goal),
    ).field()
    abstain: Floor | None = Option(
        "GOAL",
        "Leave the least sure rows undecided, as in accuracy:0.99.",
        DECISION,
        read=_unless_off,
        parse=lambda goal, _: parse_abstain(goal),
    ).field()
    confidence: float | None = Option(
        "C",
        "How sure a floor such as recall:0.9 must be, or off.",
        DECISION,
        read=_read_share,
        parse=_confidence,
        spell=lambda value: str(value or "off"),
    ).field(DEFAULT_CONFIDENCE)
    prevalence: float | None = Option(
        "P",
        "The share of positives in use, where it differs from that of the rows.",
        DECISION,
        read=_read_share,
        parse=_prevalence,
    ).field()
    seed: int = Option(
        "N", "The random seed.", "Running", kind=int, parse=whole_number(0, 2**32 - 1)
    ).field(0)

    @property
    def goal_or_default(self) -> Goal:
        return self.goal or parse_goal(DEFAULT_GOAL)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings of the decision alone, as keywords that JSON can hold."""
        values = {each.name: getattr(self, each.name) for each in fields(DecisionSettings)}
        return {name: str(own) if isinstance(own, Goal) else own for name, own in values.items()}


def check_threshold(goal: Goal | None, threshold: Any) -> None:
    """Refuse a threshold beside a goal that would choose another."""
    if goal is not None and threshold is not None:
        raise InputError("Give a goal or a threshold, not both: a goal chooses the threshold.")


def check_probability_threshold(threshold: Any) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"The threshold is {threshold!r}. Give a probability from 0 to 1.")
