"""The flags of the commands, most of which are built from the records of options."""

import functools
import inspect
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import FileKind, PathLike, output_path, report_path, user_path
from ginigrove.runtime.options import Option, Options
from ginigrove.workflow.inputs.options import TrainOptions

Function = Callable[..., Any]
Text = str | None
Keywords = dict[str, Any]

RUNNING = "Running"
_STANDARD_INPUT = Path("/dev/stdin")


def flag(metavar: str, help: str, *names: str, section: str | None = None) -> Any:
    """Declare a flag that belongs to the command line alone."""
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=section)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A CSV, Parquet, Excel or ODS file, or - for standard input."
    ),
]
ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A model file.")]
Report = Annotated[Text, flag("FILE.html", "Write a report to open in a browser.")]
Cluster = Annotated[
    Text,
    flag(
        "ADDRESS",
        "Work on this Dask scheduler, or on local workers. DATA may be a folder.",
        section=RUNNING,
    ),
]
Details = Annotated[bool, typer.Option("--details", help="Print every figure, not a summary.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def with_flags(
    kind: type[Options], only: Container[str] | None = None, *, has_defaults: bool = True
) -> Callable[[Function], Function]:
    """Give a command a flag for each option of `kind`, and for each of the record within it.

    The command's parameter `given` then receives the keywords of the flags that were typed. `only`
    limits the record's own options. Without `has_defaults`, the help shows no default.
    """
    declared = [each for each in kind.declared() if only is None or each[0] in only]
    declared += [each for inner in kind.nested().values() for each in inner.declared()]

    def decorate(command: Function) -> Function:
        @functools.wraps(command)
        def run(**typed: Any) -> Any:
            given = dict(pair for name, own, _ in declared for pair in _take(name, own, typed))
            return command(**typed, given=given)

        own = inspect.signature(command).parameters.values()
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own if each.name != "given"]
        for name, option, default in declared:
            parameters += _parameters(name, option, default if has_defaults else None)
        parameters.sort(key=lambda each: each.name != "target")  # It leads the help.
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameters(name: str, option: Option, default: Any) -> Iterator[inspect.Parameter]:
    """Yield the parameters from which Typer builds an option's flag, and its --no switch."""

    def parameter(name: str, kind: Any, flag: str, help: str, unset: Any, **more: Any) -> Any:
        info = typer.Option(flag, help=help, rich_help_panel=option.section, **more)
        annotation = Annotated[kind, info]
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=unset, annotation=annotation
        )

    spelled = option.flag_for(name)
    if option.metavar:
        kind = list[str] if option.is_repeatable else option.kind
        help = f"{option.help} Repeatable." if option.is_repeatable else option.help
        if default not in (None, ()):
            help += f" By default {option.spell(default)}."
        yield parameter(name, kind | None, spelled, help, None, metavar=option.metavar)
    elif not option.off:
        yield parameter(name, bool, spelled, option.help, False)
    if option.off:
        yield parameter(f"no_{name}", bool, option.off_flag_for(name), option.off, False)


def _take(name: str, option: Option, typed: Keywords) -> Iterator[tuple[str, Any]]:
    """Remove an option's flags from `typed`, and yield its keyword if one of them was given."""
    value, spelled = typed.pop(name, None), option.flag_for(name)
    if option.off and typed.pop(f"no_{name}"):
        if value is not None:
            off = option.off_flag_for(name)
            raise InputError(f"{spelled} and {off} contradict each other. Give one.")
        yield name, False
    elif value is not None and value is not False:
        yield name, option.read(value, spelled) if option.read else value


def training_options(given: Keywords) -> TrainOptions:
    if "like" in given:
        from ginigrove.workflow.train.retraining import with_old_options

        given = with_old_options(given)
    return TrainOptions.from_keywords(given)


def checked_output(output: str, *inputs: str | None, kind: FileKind = "a model") -> Path:
    """Return the path to write to, or refuse one that would replace an input or another kind."""
    if output == "-":
        raise InputError("A model cannot go to standard output. Name a file with -o.")
    return output_path(output, _input_files(inputs), kind)


def checked_report(report: str | None, *inputs: str | None) -> Path | None:
    return None if report is None else report_path(report, _input_files(inputs))


def checked_outputs(output: Text, report: Text, *inputs: Text) -> tuple[Path | None, Path | None]:
    """Return the paths of a model and of its report, either of which may be absent."""
    path = None if output is None else checked_output(output, *inputs)
    page = checked_report(report, *inputs)
    if path and page and path.resolve() == page.resolve():
        raise InputError(f"-o and --report both name {path}. Give each its own file.")
    return path, page


def _input_files(names: Iterable[str | None]) -> list[PathLike]:
    # The shell may have opened the output as standard input.
    return [_STANDARD_INPUT if name == "-" else user_path(name) for name in names if name]
