"""The calibration, the rule and the reading of cells, as an ONNX graph and an SQL query share them.

An `Operator` takes the name of an ONNX operator and its operands, and returns the result.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ginigrove.evaluation.calibration import PADDING, RAW_SHARE, Calibration
from ginigrove.evaluation.rule import BANDS, DecisionRule
from ginigrove.runtime.spelling import TRUTH, LevelMatcher
from ginigrove.tables.columns.schema import Column

Operator = Callable[..., str]

# A runtime's logarithms differ from NumPy's in their last digits, and many rows may lie on a cut.
ROUNDING = 1e-11
_SECONDS_A_DAY = 86_400.0


def calibrated(op: Operator, score: str, fitted: Calibration) -> str:
    """Add `Calibration.apply`."""
    low = op("Mul", op("Log", op("Add", score, PADDING)), float(fitted.a))
    high = op("Mul", op("Log", op("Sub", 1 + PADDING, score)), float(fitted.b))
    # The sigmoid is spelled out, as a runtime may approximate its own.
    odds_against = op("Exp", op("Sub", op("Sub", high, low), float(fitted.c)))
    sigmoid_part = op("Div", 1 - RAW_SHARE, op("Add", odds_against, 1.0))
    return op("Add", sigmoid_part, op("Mul", score, RAW_SHARE))


def flag(
    op: Operator,
    score: str,
    probability: str,
    calibration: Calibration,
    rule: DecisionRule,
    costs: Mapping[str, str],
    is_among_best: Callable[[str], str] | None = None,
) -> tuple[str, str, dict[str, tuple[str, type]]]:
    """Add `DecisionRule.apply`. Return the flags, their confidence and the other typed outputs.

    Under a budget, `is_among_best` is given the rows' merits.
    """
    chance = probability
    others: dict[str, tuple[str, type]] = {}

    def reaches(threshold: float) -> str:
        return op("GreaterOrEqual", score, float(calibration.raw_threshold(threshold)))

    def price(factor: float, column: str | None) -> Any:
        return float(factor) if column is None else op("Mul", costs[column], float(factor))

    if rule.prevalence is not None and rule.base_rate is not None:
        case = op("Mul", probability, rule.prevalence / rule.base_rate)
        rest = op("Mul", op("Sub", 1.0, probability), (1 - rule.prevalence) / (1 - rule.base_rate))
        chance = op("Div", case, op("Add", case, rest))
        others["restated_probability"] = chance, np.float64
    against = op("Sub", 1.0, chance)
    if rule.threshold is not None:
        flagged = reaches(rule.threshold)
    elif (goal := rule.parsed_goal.costs) is None:
        assert is_among_best is not None
        flagged = is_among_best(probability)
    else:
        miss, alarm = price(goal.fn, goal.fn_column), price(goal.fp, goal.fp_column)
        saving = op("Sub", op("Mul", chance, miss), op("Mul", against, alarm))
        flagged = op("Greater", saving, 0.0)
        if is_among_best is not None:
            flagged = op("And", flagged, is_among_best(saving))
        others["expected_saving"] = saving, np.float64
    if rule.review_threshold is not None:
        band = op("Where", flagged, 0, op("Where", reaches(rule.review_threshold), 1, 2))
        others["band"] = op("Gather", np.array(BANDS, object), band), object
    return flagged, op("Where", flagged, chance, against), others


def level_spellings(column: Column, markers: tuple[str, ...]) -> dict[str, int]:
    """List the usual spellings that `predict` accepts, each with the number of its level."""
    matcher, codes = LevelMatcher(column.levels), {text: n for n, text in enumerate(column.levels)}
    texts = [*column.levels, *TRUTH, "0", "1"]
    texts += [f"{text}.0" for text in texts if text.lstrip("-").isdigit()]
    trimmed = [text.rstrip("0") for text in texts if "." in text]
    texts += [f"{text}0" if text.endswith(".") else text for text in trimmed]
    texts += [text.removesuffix(".0") for text in texts]
    texts += [case(text) for text in texts for case in (str.lower, str.upper, str.title)]
    texts += [padded for text in texts for padded in (f" {text}", f"{text} ")]
    missing = {marker.strip() + end for marker in markers for end in ("", ".0")}
    found = {
        text: matcher.match(text) for text in dict.fromkeys(texts) if text.strip() not in missing
    }
    return {text: codes[level] for text, level in found.items() if level is not None}


def date_parts(op: Operator, seconds: str) -> dict[str, str]:
    """Derive each part of a date from its seconds since 1970.

    The calendar follows Neri and Schneider (2022), and keeps NaN.
    """

    def divided(number: str, divisor: float) -> tuple[str, str]:
        whole = op("Floor", op("Div", number, divisor))
        return whole, op("Sub", number, op("Mul", whole, divisor))

    def linear(number: str, slope: float, offset: float) -> str:
        return op("Add", op("Mul", number, slope), offset)

    days, time_of_day = divided(seconds, _SECONDS_A_DAY)
    # Years begin in March, which puts the leap day last. 1970 is 719,468 days after the year 0.
    of_century = divided(divided(linear(days, 4.0, 4 * 719_468 + 3.0), 146_097.0)[1], 4.0)[0]
    of_year = divided(divided(linear(of_century, 4.0, 3.0), 1_461.0)[1], 4.0)[0]
    month, of_month = divided(linear(of_year, 5.0, 2.0), 153.0)
    microseconds = op("Round", op("Mul", seconds, 1e6))
    return {
        # Polars multiplies by the reciprocal too, and a date may lie exactly on a cut.
        "date": op("Mul", microseconds, 1 / (_SECONDS_A_DAY * 1e6)),
        "month": op("Add", divided(op("Add", month, 2.0), 12.0)[1], 1.0),
        "day": op("Add", divided(of_month, 5.0)[0], 1.0),
        "weekday": op("Add", divided(op("Add", days, 3.0), 7.0)[1], 1.0),
        "hour": divided(time_of_day, 3_600.0)[0],
    }
