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
# Other fields' names for the measures.
SYNONYMS = {
    **dict.fromkeys(("sensitivity", "tpr", "true_positive_rate"), "recall"),
    **dict.fromkeys(("ppv", "positive_predictive_value"), "precision"),
    **dict.fromkeys(("tnr", "true_negative_rate", "selectivity"), "specificity"),
    "negative_predictive_value": "npv",
    **dict.fromkeys(("youden_j", "youdens_j", "youden_index", "informedness"), "youden"),
}
_CHOICES = (
    "Choose from: f1, f2, f0.5 or another beta; balanced-accuracy; mcc; a floor such as "
    "recall:0.9, precision:0.8, npv:0.99 or specificity:0.95 (also 'recall>=0.9', in quotes); "
    "cost:fp=1,fn=20 or, by row, cost:fp=5,fn=0.6*COLUMN; top:5%; top:200 (rows) or "
    "top:200/day, /week or /month, alone or with costs after a comma; or, beyond two classes, "
    "cost:TRUE/PREDICTED=5,..."
)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
PERIODS = ("day", "week", "month")
_ROWS = r"top\s*:\s*(\d{1,3}(?:,\d{3})+|\d+)(?:\s*/\s*(\w*))?"


@dataclass(frozen=True)
class Goal:
    """A parsed goal. `text` is its standard spelling, which parses to the same goal."""

    text: str
    optimises: str
    """The key, in an evaluation's metrics, of the figure that it tries to improve."""

    def __str__(self) -> str:
        return self.text

    @property
    def costs(self) -> "Cost | None":
        """What a false alarm and a miss cost, if the goal says."""
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the costs are read from."""
        named = (self.costs.fp_column, self.costs.fn_column) if self.costs else ()
        return tuple(dict.fromkeys(filter(None, named)))

    @property
    def period(self) -> str | None:
        """The one of `PERIODS` for which a budget is given, if any."""
        return None

    @property
    def has_threshold(self) -> bool:
        """Whether a fixed cut on the score can follow the goal. Row costs and budgets have none."""
        return not (self.columns or isinstance(self, Budget))


@dataclass(frozen=True)
class FBeta(Goal):
    beta: float


@dataclass(frozen=True)
class Floor(Goal):
    metric: str
    floor: float


@dataclass(frozen=True)
class Cost(Goal):
    """The costs of the two mistakes. Each is its number, times the row's value in any column."""

    fp: float
    fn: float
    fp_column: str | None = None
    fn_column: str | None = None

    @property
    def costs(self) -> "Cost":
        return self


@dataclass(frozen=True)
class ClassCosts(Goal):
    """Costs keyed by "TRUE/PREDICTED". A label may hold a slash, so keys are split later."""

    entries: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Top(Goal):
    share: float


@dataclass(frozen=True)
class Budget(Goal):
    """The best `rows` rows of a table, or of each day, week or month that `per` names.

    Rows are ranked by their score, or by their expected saving under `ranked_by`.
    """

    rows: int
    ranked_by: Cost | None = None
    per: str | None = None

    @property
    def period(self) -> str | None:
        return self.per

    @property
    def costs(self) -> Cost | None:
        return self.ranked_by


def parse_goal(goal: str | Goal) -> Goal:
    """The goal that a user's text spells. Anything else raises an error that lists the choices."""
    if isinstance(goal, Goal):
        return goal
    if not isinstance(goal, str):
        raise _refusal(goal, "is not text")
    if match := re.fullmatch(rf"\s*{_ROWS}\s*(?:,\s*cost\s*:(.*))?", goal, re.IGNORECASE):
        return _parse_budget(goal, match[1], match[2], match[3])
    if match := re.fullmatch(rf"\s*cost\s*:(.*),\s*{_ROWS}\s*", goal, re.IGNORECASE):
        return _parse_budget(goal, match[2], match[3], match[1])
    if re.search(r"^\s*top\s*:.*,\s*cost\s*:|^\s*cost\s*:.*,\s*top\s*:[^=]*$", goal, re.I):
        raise _refusal(goal, "needs a whole number of rows beside costs, as in top:200")
    if match := re.fullmatch(r"\s*cost\s*:(.*)", goal, re.IGNORECASE):
        return _parse_costs(goal, match[1].strip())
    text = _standard(goal)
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
            raise _refusal(goal, "needs a percent sign, or a whole number of rows")
        share = _share(goal, match[1], match[2])
        return Top(f"top:{_spell(round(100 * share, 12))}%", "precision", share)
    if text in _FLOOR_PARTNERS:
        raise _refusal(goal, "needs a floor (a shell takes an unquoted > as a redirection)")
    raise _refusal(goal, "is not known")


def parse_review(review: str | Goal) -> Goal:
    """Parse the goal of the review cut, which is always a threshold on the score."""
    goal = parse_goal(review)
    if not goal.has_threshold or isinstance(goal, ClassCosts):
        raise InputError(
            f"--review sets a threshold, which {goal} does not. Give a goal such as npv:0.99, "
            "recall:0.95 or top:20%."
        )
    return goal


def parse_abstain(abstain: str | Goal) -> Floor:
    """Parse --abstain, which is a floor on the accuracy of the rows that are decided."""
    pattern = f"accuracy(?:>=|≥|:)({_NUMBER})(%?)"
    if match := re.fullmatch(pattern, _standard(str(abstain))):
        floor = round(float(match[1]) / 100, 14) if match[2] else float(match[1])
        if 0 < floor <= 1:
            return Floor(f"accuracy>={_spell(floor)}", "kept", "accuracy", floor)
    raise InputError(
        f"--abstain is {abstain!r}. Give the accuracy that the decided rows must reach, above 0 "
        "and at most 1, as in accuracy:0.99."
    )


def check_two_class_goal(goal: Goal | None) -> None:
    if isinstance(goal, ClassCosts):
        raise InputError(
            f"The goal {goal} is for more than two classes, with no positive one. "
            "For one class against the rest, give costs as in cost:fp=1,fn=20."
        )


def floor_goal(metric: str, floor: float) -> Floor:
    return Floor(f"{metric}>={_spell(floor)}", _FLOOR_PARTNERS[metric], metric, floor)


def _standard(goal: str) -> str:
    """Respell a goal in lower case, with no spaces around signs, and with no synonym."""
    text = re.sub(r"\s*(>=|≥|:|%)\s*", r"\1", goal.strip().lower())
    name, *rest = re.split("(>=|≥|:)", text, maxsplit=1)
    name = SYNONYMS.get(re.sub("[- ]", "_", name).replace("'", ""), name)
    # Youden's J is twice the balanced accuracy less one, so the same cut is best for both.
    return "".join(["balanced-accuracy" if name == "youden" else name.replace("_", "-"), *rest])


def _share(goal: str, number: str, percent: str) -> float:
    share = round(float(number) / 100, 14) if percent else float(number)
    if not 0 < share <= 1:
        raise _refusal(goal, "needs a share above 0 and at most 1 (100%)")
    return share


def _parse_budget(goal: str, number: str, period: str | None, costs: str | None) -> Budget:
    if not (rows := int(number.replace(",", ""))):
        raise _refusal(goal, "needs at least one row, or a share above 0")
    text = f"top:{rows}"
    if period is not None:
        if (period := period.lower()) not in PERIODS:
            raise _refusal(goal, "needs day, week or month after the slash")
        text += f"/{period}"
    if costs is None:
        return Budget(text, "precision", rows, None, period)
    priced = _parse_two_costs(goal, costs.strip())
    return Budget(f"{text},{priced}", "cost", rows, priced, period)


def _parse_costs(goal: str, body: str) -> Goal:
    if re.match(r"f[pn]\s*=", body, re.IGNORECASE):
        return _parse_two_costs(goal, body)
    entry = rf"\s*(.+?)\s*=\s*({_NUMBER})\s*(?:,|$)"
    entries = [(key, float(cost)) for key, cost in re.findall(entry, body)]
    if not entries or re.sub(entry, "", body):
        raise _refusal(goal, "needs costs written as NAME=NUMBER, with commas between them")
    _check_costs(goal, entries)
    if not all("/" in key for key, _ in entries):
        raise _refusal(goal, "needs both fp and fn, with at least one above 0")
    text = ",".join(f"{key}={_spell(cost)}" for key, cost in entries)
    return ClassCosts(f"cost:{text}", "cost", tuple(entries))


def _parse_two_costs(goal: str, body: str) -> Cost:
    before, *parts = re.split(r"(?:^|,)\s*(f[pn])\s*=", body.removesuffix(","), flags=re.I)
    keys, terms = map(str.lower, parts[::2]), [_term(goal, part.strip()) for part in parts[1::2]]
    entries = list(zip(keys, terms, strict=True))
    _check_costs(goal, [(key, factor) for key, (factor, _) in entries])
    if before or len(entries) != 2 or not any(factor for factor, _ in terms):
        raise _refusal(goal, "needs both fp and fn, with at least one above 0")
    fp, fn = dict(entries)["fp"], dict(entries)["fn"]
    text = f"cost:fp={_spell_term(*fp)},fn={_spell_term(*fn)}"
    return Cost(text, "cost", fp[0], fn[0], fp[1], fn[1])


def _term(goal: str, text: str) -> tuple[float, str | None]:
    """The number and the column of `5`, `amount`, `0.6*balance` or `balance*0.6`."""
    if re.fullmatch(f"{_NUMBER}|[-+]?(?:inf|nan)", text):
        return float(text), None
    if match := re.fullmatch(rf"({_NUMBER})\s*\*\s*(.+)", text):
        return float(match[1]), match[2]
    if match := re.fullmatch(rf"(.+?)\s*\*\s*({_NUMBER})", text):
        return float(match[2]), match[1]
    if not re.search(r"[^\W\d]", text) or re.search(rf",[^,]*=|^{_NUMBER}\s*,", text):
        raise _refusal(goal, "needs fp and fn each as a NUMBER, a COLUMN or NUMBER*COLUMN")
    return 1.0, text


def _spell_term(factor: float, column: str | None) -> str:
    if column is None:
        return _spell(factor)
    is_plain = factor == 1 and re.fullmatch(r"(?!inf$|nan$)[^\W\d][^*=]*", column)
    return column if is_plain else f"{_spell(factor)}*{column}"


def _check_costs(goal: str, entries: list[tuple[str, float]]) -> None:
    if len(dict(entries)) < len(entries):
        raise _refusal(goal, "gives a cost twice")
    if not all(0 <= cost < math.inf for _, cost in entries):
        raise _refusal(goal, "needs finite costs of 0 or more")


def _spell(number: float) -> str:
    return repr(number).removesuffix(".0")


def _refusal(goal: object, fault: str) -> InputError:
    return InputError(f"The goal {goal!r} {fault}. {_CHOICES}")
