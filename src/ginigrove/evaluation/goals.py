"""What a threshold is chosen for, and how that is spelled."""

import math
import re
from dataclasses import dataclass

from ginigrove.runtime.errors import InputError

DEFAULT_GOAL = "f1"
# The rate that each floor maximises, among the cuts that meet it.
_FLOOR_PARTNERS = {
    "recall": "specificity",
    "npv": "specificity",
    "precision": "recall",
    "specificity": "recall",
}
_CHOICES = (
    "Choose from: f1, f2, f0.5 or another beta; balanced-accuracy; mcc; a floor such as "
    "recall:0.9, precision:0.8, npv:0.99 or specificity:0.95 (also 'recall>=0.9', in quotes); "
    "cost:fp=1,fn=20; top:5%; or, beyond two classes, cost:TRUE/PREDICTED=5,..."
)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Goal:
    """A parsed goal. `text` is its standard spelling, which parses to the same goal."""

    text: str
    optimises: str
    """The key, in an evaluation's metrics, of the figure that it tries to improve."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class FBeta(Goal):
    beta: float


@dataclass(frozen=True)
class Floor(Goal):
    metric: str
    floor: float


@dataclass(frozen=True)
class Cost(Goal):
    fp: float
    fn: float


@dataclass(frozen=True)
class ClassCosts(Goal):
    """Costs keyed by "TRUE/PREDICTED". A label may hold a slash, so keys are split later."""

    entries: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Top(Goal):
    share: float


def parse_goal(goal: str | Goal) -> Goal:
    """The goal that a user's text spells. Anything else raises an error that lists the choices."""
    if isinstance(goal, Goal):
        return goal
    if not isinstance(goal, str):
        raise _refusal(goal, "is not text")
    if match := re.fullmatch(r"\s*cost\s*:(.*)", goal, re.IGNORECASE):
        return _parse_costs(goal, match[1].strip())
    text = re.sub(r"\s*(>=|≥|:|%)\s*", r"\1", goal.strip().lower()).replace("_", "-")
    if text in ("balanced-accuracy", "mcc"):
        return Goal(text, text.replace("-", "_"))
    if match := re.fullmatch(f"f({_NUMBER})", text):
        beta = float(match[1])
        if not 0 <= beta < math.inf:
            raise _refusal(goal, "needs a beta of 0 or more")
        return FBeta(name := f"f{_spell(beta)}", name, beta)
    if match := re.fullmatch(f"({'|'.join(_FLOOR_PARTNERS)})(?:>=|≥|:)({_NUMBER})(%?)", text):
        return floor_goal(match[1], _share(goal, match[2], match[3]))
    if match := re.fullmatch(f"top:({_NUMBER})(%?)", text):
        if not match[2] and float(match[1]) >= 1:
            raise _refusal(goal, "needs a percent sign")
        share = _share(goal, match[1], match[2])
        return Top(f"top:{_spell(round(100 * share, 12))}%", "precision", share)
    if text in _FLOOR_PARTNERS:
        raise _refusal(goal, "needs a floor (a shell takes an unquoted > as a redirection)")
    raise _refusal(goal, "is not known")


def floor_goal(metric: str, floor: float) -> Floor:
    return Floor(f"{metric}>={_spell(floor)}", _FLOOR_PARTNERS[metric], metric, floor)


def _share(goal: str, number: str, percent: str) -> float:
    share = round(float(number) / 100, 14) if percent else float(number)
    if not 0 < share <= 1:
        raise _refusal(goal, "needs a share above 0 and at most 1 (100%)")
    return share


def _parse_costs(goal: str, body: str) -> Goal:
    entry = rf"\s*(.+?)\s*=\s*({_NUMBER})\s*(?:,|$)"
    entries = [(key, float(cost)) for key, cost in re.findall(entry, body)]
    if not entries or re.sub(entry, "", body):
        raise _refusal(goal, "needs costs written as NAME=NUMBER, with commas between them")
    if len(dict(entries)) < len(entries):
        raise _refusal(goal, "gives a cost twice")
    if not all(0 <= cost < math.inf for _, cost in entries):
        raise _refusal(goal, "needs finite costs of 0 or more")
    if all("/" in key for key, _ in entries):
        text = ",".join(f"{key}={_spell(cost)}" for key, cost in entries)
        return ClassCosts(f"cost:{text}", "cost", tuple(entries))
    costs = {key.lower(): cost for key, cost in entries}
    if len(entries) != 2 or costs.keys() != {"fp", "fn"} or not any(costs.values()):
        raise _refusal(goal, "needs both fp and fn, with at least one above 0")
    return Cost(f"cost:fp={_spell(costs['fp'])},fn={_spell(costs['fn'])}", "cost", **costs)


def _spell(number: float) -> str:
    return repr(number).removesuffix(".0")


def _refusal(goal: object, fault: str) -> InputError:
    return InputError(f"The goal {goal!r} {fault}. {_CHOICES}")
