"""What `monitor` found, worded from the JSON of a `Monitoring`."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from ginigrove.report.blocks import (
    Block,
    Cell,
    Charts,
    Headline,
    Note,
    Rank,
    Row,
    Section,
    Table,
    name,
)
from ginigrove.report.metrics import metric
from ginigrove.report.privacy import shown_periods
from ginigrove.report.words import in_calendar_order, percent
from ginigrove.runtime.text import counted, quote_some
from ginigrove.tables.columns.rare import FEWEST_ROWS

Json = dict[str, Any]

_LISTED_COLUMNS, _LEADING_COLUMNS, _MOST_ROWS, _NAMED_COLUMNS = 500, 10, 40, 3
_EFFECT = (
    "Effect is how far the column's shift moves a row's probability, on average, in points. PSI is "
    "the population stability index; few rows give some by chance."
)


def monitor_sections(m: Json, *, names_rare_levels: bool = False) -> list[Section]:
    """Return the sections, without the advice. `names_rare_levels` is for the table's owner."""
    shown = shown_by(m, names_rare_levels)
    result = [Headline(_headline(m, shown)), _verdict(m, shown), _outcome(m)]
    has_bands = any(count["label"] is None for count in m["decisions"])
    rank = Rank.ASKED if has_bands else Rank.OPEN
    caveat = "Without labels, the probabilities imply these figures. They may be wrong."
    if m["labelled"]:
        caveat = "The probabilities imply the first figures, and the labels measure the last."
    implied: list[Block] = [caveat, _implied(m), Note(m["assumption"])]
    cards = [
        Section("alarm" if m["alarm"] else "no-alarm", "The result", result, Rank.CORE),
        Section("counts", "The decisions", [_count_table(m)], rank),
        Section("shifted", "The shifts that matter most", _shifted(m, shown), Rank.CORE),
        Section("implied", "What the probabilities imply", implied, Rank.CORE),
    ]
    sections = [
        Section("decision", "", cards),
        Section("columns", "Each column against training, the shifted first", _columns(m)),
    ]
    for place, (column, periods) in enumerate(shown.items()):
        blocks = [Charts([f"by_{place}"]), *_periods(m, column, periods)]
        sections.append(Section(f"by_{place}", f"By {name(column)}", blocks, Rank.ASKED))
    return sections


def shown_by(m: Json, names_rare_levels: bool = False) -> dict[str, list[Json]]:
    """Return, for each `by` column, the periods that may be shown, in order."""
    return {
        column: in_calendar_order(
            own if names_rare_levels else shown_periods(own), itemgetter("level")
        )
        for column, own in (m["by"] or {}).items()
    }


def period_shifts(m: Json, shown: Json) -> list[tuple[Json, list[str]]]:
    """List the shifts that only some periods have, each with the names of those periods.

    A shift is that of the first period named, where it is greatest.
    """
    found, periods = [], [period for own in shown.values() for period in own]
    for column in m["columns"]:
        own = [
            (c, p["level"])
            for p in periods
            for c in p["columns"]
            if c["column"] == column["column"]
        ]
        if own and not column["shifted"]:
            own.sort(key=lambda pair: -pair[0]["psi"])
            found.append((own[0][0], [level for _, level in own]))
    return found


def fallen_checks(m: Json, shown: Json) -> list[Json]:
    """Return the whole check if its labels show a fall, or else the periods whose labels do."""
    periods = (period for own in shown.values() for period in own)
    fallen = [each for each in (m, *periods) if each["labelled"] and each["labelled"]["fallen"]]
    return [m] if m in fallen else fallen


def _headline(m: Json, shown: Json) -> str:
    if fallen_checks(m, shown):
        return "Alarm: the labels show that the model does far worse than in training."
    return "Alarm: these rows are unlike those of training." if m["alarm"] else "No alarm."


def _shifted(m: Json, shown: Json) -> list[str]:
    shifts = [(each, "") for each in m["columns"][: len(m["shifted"])]]
    shifts += [(each, f" in {name(levels[0])}") for each, levels in period_shifts(m, shown)]
    return [
        f"{name(each['column'])} has {_change(each, where)}."
        for each, where in shifts[:_NAMED_COLUMNS]
    ]


def _change(shift: Json, where: str) -> str:
    return shift["change"] + where + (f": {shift['detail']}" if shift["detail"] else "")


def _effect(shift: Json) -> str:
    return "-" if shift["effect"] is None else f"{100 * shift['effect']:.2f}"


def _verdict(m: Json, shown: Json) -> str:
    if not m["alarm"]:
        return "Nothing has shifted by more than chance and by enough to matter."
    found, told = [], set[str]()
    for check in fallen_checks(m, shown)[:1]:
        where = f" in {name(check['level'])}" if "level" in check else ""
        for key in check["labelled"]["fallen"]:
            now, then = percent(check["labelled"][key]["value"]), percent(m["held_out"][key])
            found.append(f"{key} is {now}{where}, against {then}")
    if shifted := m["shifted"]:
        verb = "has" if len(shifted) == 1 else "have"
        found.append(
            f"{counted(len(shifted), 'column')} {verb} shifted ({quote_some(shifted, 3, name)})"
        )
    for shift, levels in period_shifts(m, shown)[:1]:
        told.update(map(name, levels[:2]))
        found.append(
            f"{name(shift['column'])} has {shift['change']} in {quote_some(levels, 2, name)}"
        )
    if odd := [_decision(count) for count in _counts(m) if count["shifted"]]:
        found.append(f"an unusual number of rows are {quote_some(odd, 3, str)}")
    for column, periods in shown.items():
        names = [name(period["level"]) for period in periods if period["alarm"]]
        if hidden := sum(period["alarm"] for period in m["by"][column]) - len(names):
            names.append(counted(hidden, "rare level"))
        if not told.issuperset(names):
            found.append(f"by {name(column)}, there are shifts in {quote_some(names, 3, str)}")
    text = "; ".join(found)
    return f"{text[0].upper()}{text[1:]}."


def _outcome(m: Json) -> str:
    rows, count = counted(m["rows"], "row"), m["flagged"]
    if m["data"]:
        rows += f" in {name(m['data'])}"
    if m["period"]:
        rows += f", from {m['period'][0]} to {m['period'][1]}"
    if m["weight"]:
        rows += f" (weighted by {name(m['weight'])})"
    model = name(m["model"]) if m["model"] else "the model"
    if count is None:
        return f"Checked {model} on {rows}."
    text = f"Of {rows}, {model} flags {count['rows']:,} ({percent(count['share'])})"
    if count["expected"] is None:
        return f"{text}, under its budget."
    usual = f"{round(count['expected']):,} ({percent(count['expected_share'])})"
    return f"{text}, where about {usual} were expected."


def _count_table(m: Json) -> Table:
    rows: list[Row] = []
    for count in sorted(_counts(m), key=lambda count: not count["shifted"]):
        expected = "-" if count["expected"] is None else f"{round(count['expected']):,}"
        usual = "-" if count["low"] is None else f"{count['low']:,} to {count['high']:,}"
        excess = "too many" if count["rows"] > (count["expected"] or 0) else "too few"
        title = _remarked(_decision(count), excess if count["shifted"] else "")
        rows.append((title, f"{count['rows']:,}", expected, usual))
    header = ["Decision", "Rows", "Expected", "Usual range"]
    return Table("counts", header, rows, range(min(len(rows), _MOST_ROWS)))


def _implied(m: Json) -> Table:
    header, rows, labelled = ["", "Implied", "In training"], [], m["labelled"]
    if labelled:
        header.append(f"By {labelled['flagged_rows'] + labelled['other_rows']:,} labels")
    for key, value in m["implied"].items():
        row: list[str | Cell] = [metric(key).name, percent(value), percent(m["held_out"][key])]
        if labelled:
            row.append(_estimate(labelled[key]) if labelled.get(key) else "")
        rows.append(row)
    return Table("", header, rows)


def _columns(m: Json) -> Iterator[Block]:
    rows: list[Row] = []
    for each in m["columns"][:_LISTED_COLUMNS]:
        missing = map(percent, (each["missing"], each["expected_missing"]))
        in_periods = (
            f"shifted in {counted(len(each['periods']), 'period')}" if each["periods"] else ""
        )
        title = _remarked(name(checked_part(each)), each["change"] or in_periods)
        rows.append((title, _effect(each), f"{each['psi']:.3f}", *missing))
    most = min(max(len(m["shifted"]) + 2, _LEADING_COLUMNS), _MOST_ROWS, len(rows))
    yield Charts(["column_*"])
    header = ["Column", "Effect", "PSI", "Missing", "Was missing"]
    blocks: list[Block] = [Table("shifts", header, rows, range(most)), Note(_EFFECT)]
    if len(rows) < len(m["columns"]):
        blocks.append(Note(f"The JSON has all {len(m['columns']):,} columns."))
    yield Section("", "Every column, in numbers", blocks, Rank.FOLDED)


def _periods(m: Json, column: str, periods: list[Json]) -> Iterator[Block]:
    keys = [key for key in m["implied"] if key != "positive_rate"]
    titles = [*(["Flagged"] if m["flagged"] else []), *(f"Implied {key}" for key in keys)]
    rows: list[Row] = []
    for period in periods:
        shares = [period["flagged"]["share"]] if m["flagged"] else []
        shares += [period["implied"][key] for key in keys]
        odd = [f"rows {_decision(count)}" for count in _counts(period) if count["shifted"]]
        fallen = period["labelled"]["fallen"] if period["labelled"] else []
        shifted = quote_some([*fallen, *odd, *map(name, period["shifted"])], 3, str)
        title = _remarked(name(period["level"]), f"shifted: {shifted}" if shifted else "")
        rows.append((title, f"{period['rows']:,}", *map(percent, shares)))
    if rows:
        yield Table("", [name(column), "Rows", *titles], rows)
    if left_out := len(m["by"][column]) - len(periods):
        yield Note(
            f"This leaves out {counted(left_out, 'level')} with fewer than {FEWEST_ROWS} rows, "
            "since such a level could point to a person. The JSON has every level."
        )


def checked_part(shift: Json) -> str:
    """Return a column's name, with a note if only a part of it is checked."""
    return shift["column"] + {"text": " (length)", "date": " (if early or missing)"}.get(
        shift["kind"], ""
    )


def _remarked(title: str, shift: str) -> Cell:
    return Cell(title, remark=shift, key="shifted" if shift else "")


def _counts(check: Json) -> list[Json]:
    return [*filter(None, [check["flagged"]]), *check["decisions"]]


def _decision(count: Json) -> str:
    if count["label"] is not None:
        return f"predicted {name(count['label'])}"
    return "for review" if count["decision"] == "review" else count["decision"]


def _estimate(figure: Json) -> Cell:
    value, low, high = (percent(figure[key]) for key in ("value", "low", "high"))
    return Cell(value, "" if figure["value"] is None else f"{low} to {high}")
