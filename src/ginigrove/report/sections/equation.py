"""The logistic learner's curves, its odds ratios, and the equation that gives a risk by hand."""

import math
from collections.abc import Iterator
from typing import Any

from ginigrove.report.blocks import Block, Charts, Note, Rank, Row, Section, Shell, Table, name
from ginigrove.report.content import Content
from ginigrove.report.words import number

_MOST_RATIOS, _RATIOS_A_COLUMN = 12, 3
_MOST_TERMS = 5_000  # on a page
_EFFECTS = "Logistic regression adds up one curve for each column. These are the leading curves."
_MISSING = "(missing)"


def equation_sections(content: Content) -> Iterator[Section]:
    if (equation := content.equation) is None:
        return
    size = len(equation.classes) * sum(len(term.labels) + 1 for term in equation.terms)
    rank = Rank.ASKED if content.shows_equation else Rank.FOLDED
    effects = [Charts(["effect_*"], _EFFECTS), *_odds(equation)]
    yield Section("effects", "What each column adds", effects, rank)
    blocks: list[Block]
    if not equation.is_complete:
        blocks = ["The words of the text add to the sum too, so it cannot be worked out by hand."]
    elif size > _MOST_TERMS and not content.names_rare_levels:
        blocks = [f"It has {size:,} terms. `ginigrove show MODEL --details` prints them."]
    else:
        blocks = list(_equation(equation, content))
    yield Section("equation", "The equation", blocks, rank)


def _odds(equation: Any) -> Iterator[Block]:
    """List the odds ratios, of which a terminal shows the strongest."""
    rows, leading = list[list[str]](), list[int]()
    of_classes = len(equation.classes) > 1
    for term in equation.terms:
        strengths = {}
        for own in term.odds_ratios[: max(_MOST_TERMS - len(rows), 0)]:
            for label, ratio in zip(equation.classes, own.ratios, strict=True):
                strengths[len(rows)] = abs(math.log(ratio))
                names = [term.name, own.value, own.against, label]
                rows.append([*map(name, names if of_classes else names[:-1]), number(ratio)])
        leading += sorted(strengths, key=strengths.__getitem__, reverse=True)[:_RATIOS_A_COLUMN]
    if rows:
        header = ["Column", "Value", "Against", *(["Class"] if of_classes else []), "Odds ratio"]
        yield Table("odds", header, rows, leading[:_MOST_RATIOS])
        yield Note(
            "An odds ratio sets a level against the commonest, or a number's ninth decile against "
            "its first, with the other columns held fixed and before calibration. The fit's "
            "penalty shrinks each toward 1, so they come with no interval."
        )


def _equation(equation: Any, content: Content) -> Iterator[Block]:
    is_pair = len(equation.classes) == 1
    yield (
        f"{'The' if is_pair else 'For each class, the'} sum z is the intercept plus one term for "
        "each column. For a number between two listed values, interpolate. Beyond them, take the "
        "nearest. A level that training never saw counts as missing."
    )
    rows: list[Row] = [("Intercept", "", *map(_decimal, equation.intercepts))]
    for term in equation.terms:
        listed = zip(map(name, term.labels), zip(*term.log_odds, strict=True), strict=True)
        for label, values in (*listed, (_MISSING, term.missing)):
            rows.append((name(term.name), label, *map(_decimal, values)))
    titles = ["Term"] if is_pair else list(map(name, equation.classes))
    yield Table("equation", ["Column", "Value", *titles], rows, is_whole=True)
    if equation != getattr(content.evaluation, "equation", None):
        yield "Rare levels could point to a person, so only `ginigrove show MODEL` lists theirs."
    yield from _calibration(equation, content.evaluation.positive)


def _calibration(equation: Any, positive: Any) -> Iterator[Block]:
    own, padding = equation.calibration, equation.calibration["padding"]
    share = "1 / (1 + exp(-z))" if len(equation.classes) == 1 else "exp(z) / (the sum of exp(z))"
    if positive is None:
        yield "Then, for each class, with sums over all the classes:"
        yield Shell(f"s = {share}")
        yield Shell(f"u = {_decimal(own['power'])} * ln(s + {padding}) + offset")
        yield Shell("probability = exp(u) / (the sum of exp(u))")
        offsets = zip(map(name, equation.classes), map(_decimal, own["offsets"]), strict=True)
        yield Table("offsets", ["Class", "Offset"], list(offsets), is_whole=True)
        return
    a, b, c = (_decimal(abs(own[key])) for key in "abc")
    sign = "-" if own["c"] < 0 else "+"
    yield f"Then the calibrated probability of {name(positive)} is:"
    yield Shell(f"s = {share}")
    yield Shell(f"u = {a} * ln(s + {padding}) - {b} * ln({1 + padding} - s) {sign} {c}")
    yield Shell("probability = 1 / (1 + exp(-u))")


def _decimal(value: float) -> str:
    return f"{value:z.4f}"
