"""A model's scores, calibration and decision as one SQL query."""

from collections.abc import Mapping, Sequence
from typing import Any

from ginigrove.evaluation.calibration import PADDING, STEP, ClassCalibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.export.formulas import ROUNDING, calibrated, date_parts, flag
from ginigrove.export.sql_inputs import ColumnReader
from ginigrove.export.sql_members import ScoreWriter, count_splits, softmax
from ginigrove.export.sql_query import DIALECTS, ROW, Query, case, joined, literal
from ginigrove.learners.blend import Blend
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.options import one_of
from ginigrove.runtime.spelling import label_text
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.columns.schema import Schema

MOST_SPLITS, MOST_FEATURES, MOST_CLASSES = 100_000, 500, 50
_HEADING = """\
-- A ginigrove model. It gives each row of the table, with its decision.
-- Each x is a feature: a number, a part of a date, or the number of a category's level.
-- A row with a number or a date that cannot be read gets NULL for its decision.
-- In PostgreSQL, first run SET jit = off, so that it does not compile every split.
"""


def build_sql(
    blend: Blend,
    classes: Sequence[Any],
    calibrator: Calibrator,
    rule: DecisionRule,
    schema: Schema,
    cost_columns: Mapping[str, str],
    table: str,
    dialect: str | None,
) -> str:
    """Return the query that docs/export.md describes.

    `cost_columns` names the table's column for each of the rule's cost columns.
    """
    _check_fits(blend, schema, table, dialect)
    query, positive = Query(), calibrator.positive
    reader = ColumnReader(query, schema, dialect)
    codes = [positive or 0] if len(classes) == 2 else range(len(classes))
    scores = ScoreWriter(query, blend, reader.features()).scores(codes)
    costs = {name: reader.number(column) for name, column in cost_columns.items()}
    period = None if rule.time is None else _period(query, reader, rule)
    checks = [*reader.readable, *(f"{own} IS NOT NULL" for own in (*costs.values(), period) if own)]
    checks += [f"{cost} >= 0" for cost in costs.values()]
    is_sound = query.column("readable", joined(checks or ["TRUE"], "AND"))

    def is_among_best(merit: str) -> str:
        parts = ", ".join(filter(None, [is_sound, period]))
        place = f"ROW_NUMBER() OVER (PARTITION BY {parts} ORDER BY {merit} DESC, {ROW})"
        return f"({query.column('place', place)} <= {rule.budget})"

    outputs, by_class, others = dict[str, str](), list[str](), dict[str, tuple[str, type]]()
    if calibrator.of_classes is not None:
        by_class = _class_shares(query, scores, calibrator.of_classes, positive)
    if positive is None:
        chosen = query.column("class", _first_best(_merits(query, by_class, rule)))
        confidence = _picked(chosen, by_class)
    else:
        assert calibrator.of_positive is not None
        score = stepped = scores[positive if by_class else 0]
        if rule.budget is not None:  # Rows must tie as they do in `predict`.
            stepped = query.column("score", f"FLOOR({score} / {STEP} + 0.5) * {STEP}")
        probability = query.column("chance", calibrated(query.op, stepped, calibrator.of_positive))
        best = None if rule.budget is None else is_among_best
        flagged, confidence, others = flag(
            query.op, score, probability, calibrator.of_positive, rule, costs, best
        )
        otherwise = _first_best(by_class) if by_class else str(1 - positive)
        chosen = query.column("class", case([(flagged, str(positive))], otherwise))
        outputs["probability"] = probability
        by_class = [
            probability
            if code == positive
            else query.column("chance", f"{own} * (1 - {probability})")
            for code, own in enumerate(by_class)
        ]
    labels = list(map(literal, classes))
    outputs = {"prediction": _picked(chosen, labels)} | outputs
    outputs |= {
        f"probability_{label_text(c)}": own for c, own in zip(classes, by_class, strict=False)
    }
    outputs |= {name: own for name, (own, _) in others.items()}
    if by_class:
        rest = [case([(f"{chosen} = {code}", "-1")], own) for code, own in enumerate(by_class)]
        second = _first_best([query.column("rest", own) for own in rest])
        outputs["confidence"] = _picked(chosen, by_class)
        outputs["runner_up"] = _picked(query.column("class", second), labels)
    if rule.abstain_threshold is not None:
        undecided = f"({confidence} < {literal(rule.abstain_threshold - ROUNDING)})"
        outputs |= {"confidence": confidence, "undecided": undecided}
        outputs["prediction"] = case([(f"NOT {undecided}", outputs["prediction"])])
    return _HEADING + query.text(table, {n: case([(is_sound, own)]) for n, own in outputs.items()})


def _check_fits(blend: Blend, schema: Schema, table: str, dialect: str | None) -> None:
    if dialect is not None:
        one_of(*DIALECTS)(dialect, "--dialect")
    if not (isinstance(table, str) and all(table.split("."))):
        raise InputError(f"--table is {quote(table)}. Give a name, as in cases or risk.cases.")
    if large := [column.name for column in schema.used if column.large]:
        raise InputError(
            f"SQL's floating-point numbers cannot tell the whole numbers of {quote_some(large)} "
            "apart. Drop the column, or subtract an offset from it, and train again."
        )
    folded = [name.lower() for name in schema.required]
    if dialect != "postgresql" and len(set(folded)) < len(folded):
        twins = quote_some(name for name in schema.required if folded.count(name.lower()) > 1)
        raise InputError(
            f"SQLite and DuckDB ignore the case of a name, and so cannot tell {twins} apart. "
            "Rename one and train again, or give --dialect postgresql."
        )
    smaller = "Train with --learner logistic or --learner tree"
    if blend.learner in ("forest", "blend"):
        smaller = "Train with --learner logistic, tree or boosted, or with fewer --trees"
    elif blend.learner == "tree":
        smaller = "Train with --learner logistic, or with --param max_depth=12"
    sizes = {
        "splits in its trees": (count_splits(blend), MOST_SPLITS, smaller),
        "features": (blend.encoding.n_columns, MOST_FEATURES, "Train with --max-columns or --use"),
        "classes": (blend.n_classes, MOST_CLASSES, "Merge some classes, or use `predict`"),
    }
    for what, (size, most, remedy) in sizes.items():
        if size > most:
            raise InputError(
                f"The query would have {size:,} {what}, and the limit is {most:,}. {remedy}."
            )


def _period(query: Query, reader: ColumnReader, rule: DecisionRule) -> str:
    """Add a number that the rows of one day, week or month share."""
    days, _ = reader.moment(str(rule.time))
    if (period := rule.parsed_goal.period) == "day":
        return days
    parts = date_parts(query.op, f"({days} * 86400.0)")
    return query.column("period", f"{days} - {parts['day' if period == 'month' else 'weekday']}")


def _class_shares(
    query: Query, scores: Sequence[str], fitted: ClassCalibration, positive: int | None
) -> list[str]:
    """Add `ClassCalibration.apply`. A `positive` class gets 0, and the others share the whole."""
    codes = [code for code in range(len(scores)) if code != positive]
    logs = (f"{literal(fitted.power)} * LN({scores[code]} + {PADDING})" for code in codes)
    logits = [
        query.column("logit", f"{own} + {literal(fitted.offsets[code])}")
        for code, own in zip(codes, logs, strict=True)
    ]
    shares = dict(zip(codes, softmax(query, logits, range(len(codes))), strict=True))
    return [shares.get(code, "0") for code in range(len(scores))]


def _merits(query: Query, by_class: list[str], rule: DecisionRule) -> list[str]:
    """Return each class's probability or, under costs, minus the expected cost of choosing it."""
    if rule.class_costs is None:
        return by_class
    merits = []
    for costs in rule.class_costs.T:
        terms = [f"{literal(-cost)} * {own}" for cost, own in zip(costs, by_class, strict=True)]
        merits.append(query.column("merit", joined(terms, "+")))
    return merits


def _first_best(values: Sequence[str]) -> str:
    """Write the place of the greatest value, and the first on a tie."""
    tests = (
        (" AND ".join(f"{own} >= {later}" for later in values[place + 1 :]), str(place))
        for place, own in enumerate(values[:-1])
    )
    return case(tests, str(len(values) - 1))


def _picked(place: str, values: Sequence[str]) -> str:
    return case(((str(code), own) for code, own in enumerate(values)), of=place)
