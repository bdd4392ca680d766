"""Flags that several commands share, each declared once."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import PathLike, output_path, report_path, user_path
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE, TrainOptions, from_arguments
from ginigrove.workflow.inputs.settings import parse_params

Function = Callable[..., Any]
Text = str | None
Repeated = list[str] | None

_STANDARD_INPUT = Path("/dev/stdin")


def flag(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


Data = Annotated[
    str,
    Argument(metavar="DATA", help="A CSV, Parquet, Excel or ODS file, or - for standard input."),
]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
Positive = Annotated[Text, flag("LABEL", "The class to flag.")]
Goal = Annotated[
    Text,
    flag(
        "GOAL",
        "What the threshold is for: f1, f2, f0.5, balanced-accuracy, mcc, recall:0.9, "
        "precision:0.8, npv:0.99, specificity:0.95, cost:fp=1,fn=20, cost:fp=5,fn=0.6*COL, "
        "top:5% or top:200.",
        "--goal",
    ),
]
Threshold = Annotated[float | None, flag("T", "Flag the rows that score T or more.")]
Group = Annotated[
    Text, flag("COL", "Rows that share its value, such as a customer's, go together.")
]
Seed = Annotated[int, flag("N", "The random seed.")]
Confidence = Annotated[Text, flag("C", "How sure a floor such as recall:0.9 must be, or off.")]
Prevalence = Annotated[
    Text, flag("P", "The share of positives in use, where it differs from that of the rows.")
]
Weight = Annotated[Text, flag("COL", "How many cases each row stands for.")]
Review = Annotated[
    Text, flag("GOAL", "Set a second, lower cut, as in npv:0.99. Rows between are for review.")
]
Abstain = Annotated[Text, flag("GOAL", "Leave the least sure rows undecided, as in accuracy:0.99.")]
By = Annotated[
    Repeated, flag("COL", "Give the figures for each of its levels, months or bands. Repeatable.")
]
Report = Annotated[Text, flag("FILE.html", "Write a report to open in a browser.")]
Cluster = Annotated[
    Text, flag("ADDRESS", "Work on this Dask scheduler, or on local workers. DATA may be a folder.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def with_flags(**groups: Function) -> Callable[[Function], Function]:
    """Replace each named parameter by the flags of a function, whose result it then receives."""

    def decorate(command: Function) -> Function:
        flags = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def run(**given: Any) -> Any:
            for name, group in groups.items():
                given[name] = group(**{key: given.pop(key) for key in flags[name]})
            return command(**given)

        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for parameter in (flags[name].values() if name in flags else [own])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def reading_flags(
    encoding: Annotated[Text, flag("NAME", "The text encoding, such as utf-8 or cp949.")] = None,
    separator: Annotated[Text, flag("CHAR", "The field separator, or tab or space.")] = None,
    sheet: Annotated[Text, flag("NAME", "The sheet, by name or position from 1.")] = None,
    header_row: Annotated[int | None, flag("N", "The line that holds the column names.")] = None,
    no_header: Annotated[
        bool, Option("--no-header", help="The file has no names; use column_1, column_2...")
    ] = False,
    decimal: Annotated[Text, flag("MARK", "The decimal mark, . or ,")] = None,
    date_order: Annotated[Text, flag("ORDER", "How to read 01/02/03: dmy, mdy or ymd.")] = None,
    ragged: Annotated[
        str, flag("ACTION", "For a row of the wrong length: stop, skip or fit.")
    ] = "stop",
    missing: Annotated[Repeated, flag("VALUE", "A value that means missing. Repeatable.")] = None,
    category: Annotated[Repeated, flag("COL", "Read it as a category. Repeatable.")] = None,
    number: Annotated[Repeated, flag("COL", "Read it as numbers. Repeatable.")] = None,
    keep: Annotated[Repeated, flag("COL", "Use it though it looks like an id. Repeatable.")] = None,
    text: Annotated[Repeated, flag("COL", "Free text, whose words are used. Repeatable.")] = None,
) -> ReadOptions:
    return ReadOptions(**locals())


@with_flags(reading=reading_flags)
def training_flags(
    *,
    target: Annotated[str, flag("COL", "The column of classes to predict.")],
    positive: Positive = None,
    goal: Goal = "f1",
    test: Annotated[Text, flag("FILE", "Take the figures from these rows.")] = None,
    drop: Annotated[Repeated, flag("COL", "Leave this column out. Repeatable.")] = None,
    group: Group = None,
    time: Annotated[Text, flag("COL", "Evaluate on the latest quarter of the rows.")] = None,
    seed: Seed = 0,
    trees: Annotated[int | None, flag("N", "Grow N trees, not as many as help.")] = None,
    tune: Annotated[
        bool, Option(" /--no-tune", help="Keep scikit-learn's settings, with 300 trees.")
    ] = True,
    threads: Annotated[int | None, flag("N", "Use N threads rather than every core.")] = None,
    bagging: Annotated[str, flag("HOW", "uniform, stratified or balanced.")] = "uniform",
    confidence: Confidence = str(DEFAULT_CONFIDENCE),
    prevalence: Prevalence = None,
    learner: Annotated[str, flag("NAME", "forest, tree, logistic, boosted or blend.")] = "forest",
    weight: Weight = None,
    review: Review = None,
    abstain: Abstain = None,
    by: By = None,
    increasing: Annotated[
        Repeated, flag("COL", "The probability may only rise with it. Repeatable.")
    ] = None,
    decreasing: Annotated[
        Repeated, flag("COL", "The probability may only fall with it. Repeatable.")
    ] = None,
    param: Annotated[
        Repeated, flag("NAME=VALUE", "Fix a forest setting, as in max_depth=8. Repeatable.")
    ] = None,
    cutoff: Annotated[Text, flag("DATE", "With --time, evaluate on the rows from here on.")] = None,
    gap: Annotated[
        Text, flag("LENGTH", "With --time, how late labels arrive, as in 30d or 3mo.")
    ] = None,
    backtest: Annotated[
        int | None, flag("N", "With --time, refit before each of N periods, and show each.")
    ] = None,
    reading: ReadOptions,
) -> TrainOptions:
    given = locals() | shares(confidence, prevalence)
    return from_arguments(TrainOptions, given, params=parse_params(param or ()))


def shares(confidence: Text, prevalence: Text) -> dict[str, Any]:
    """Those of the two flags that were given, by name, as numbers or as None for off."""
    texts = {"confidence": confidence, "prevalence": prevalence}
    return {name: _share(text, f"--{name}") for name, text in texts.items() if text is not None}


def _share(text: str, name: str) -> float | None:
    if text.strip().lower() == "off":
        return None
    try:
        return round(float(text[:-1]) / 100, 14) if text.endswith("%") else float(text)
    except ValueError:
        raise InputError(f"{name} is {text!r}. Give a share such as 0.9 or 90%, or off.") from None


def checked_output(output: str, *inputs: str | None) -> Path:
    if output == "-":
        raise InputError("A model cannot go to standard output. Name a file with -o.")
    return output_path(output, _input_files(inputs))


def checked_report(report: str | None, *inputs: str | None) -> Path | None:
    return None if report is None else report_path(report, _input_files(inputs))


def _input_files(names: Iterable[str | None]) -> list[PathLike]:
    # The shell may have opened the output as standard input.
    return [_STANDARD_INPUT if name == "-" else user_path(name) for name in names if name]
