"""`--format`: a result's figures as Markdown or CSV, in place of its summary."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from ginigrove.cli.commands.options import Text, flag
from ginigrove.cli.output.terminal import say, tell_warnings, visible
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote

if TYPE_CHECKING:
    from ginigrove.workflow.results.evaluation import Comparison, Evaluation
    from ginigrove.workflow.results.frames import Figure

Format = Annotated[Text, flag("KIND", "Print the figures as markdown or csv.", "--format")]

# What could end a cell, or begin emphasis, code, a link, HTML or a formula.
_MARKUP = re.compile(r"[\\|*`~$&\[\]]|<(?! )|(?<![^\W_])_|_(?![^\W_])")


def check_format(kind: str | None, as_json: bool) -> None:
    if kind is not None and kind.lower() not in ("markdown", "md", "csv"):
        raise InputError(f"--format is {quote(kind)}. Choose markdown or csv, or give --json.")
    if kind is not None and as_json:
        raise InputError("Give --format or --json, not both.")


def say_figures(result: "Evaluation | Comparison", kind: str) -> None:
    """Print the figures, and then the warnings."""
    from ginigrove.workflow.results.evaluation import warnings_of

    if kind.lower() == "csv":
        from ginigrove.tables.io.writing import write_rows

        write_rows([result.to_frame()])
    else:
        say(_markdown(result))
    tell_warnings(warnings_of(result))


def _markdown(result: "Evaluation | Comparison") -> Iterator[str]:
    """The overall figures, with a column for each model, and then a table for each section."""
    from ginigrove.report.words import metric_name, provenance
    from ginigrove.workflow.results.frames import OVERALL, figures_of

    tables = defaultdict[str, dict[str, dict[str, str]]](lambda: defaultdict(dict))
    for f in figures_of(result):
        if f.level is None:
            corner = "Figure" if f.section == OVERALL else f.section.capitalize()
            tables[corner][metric_name(f.metric)][f.model or "Value"] = _cell(f)
        else:
            corner = f.section[0].upper() + f.section[1:] + f" ({f.model})" * bool(f.model)
            tables[corner][f.level][metric_name(f.metric)] = _cell(f)
    for corner, rows in tables.items():
        columns = list(dict.fromkeys(name for cells in rows.values() for name in cells))
        yield from (_line([corner, *columns]), "|---|" + "--:|" * len(columns))
        yield from (_line([name, *(own.get(c, "") for c in columns)]) for name, own in rows.items())
        yield ""
    first = next(iter(getattr(result, "evaluations", {"": result}).values()))
    positive = "" if first.positive is None else f" The positive class is {quote(first.positive)}."
    yield _escaped(f"In brackets are 95% intervals.{positive} {provenance(first, first.basis)}")


def _cell(figure: "Figure") -> str:
    if figure.value is None:
        return "undefined"
    test = ""
    if figure.p_value is not None:
        test = ", p < 0.001" if figure.p_value < 0.001 else f", p = {figure.p_value:.3f}"
    if figure.low is None and figure.high is None:
        digits = ",.4g" if figure.metric == "lowest_score" else ","  # a threshold must be exact
        return f"{figure.value:{digits}}{test}"
    places = 0 if abs(figure.value) >= 1_000 else 3
    low, high = ("infinity" if end is None else f"{end:,.{places}f}" for end in figure[5:7])
    return f"{figure.value:,.{places}f} ({low} to {high}){test}"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", visible(text))
