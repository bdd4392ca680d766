"""The command line: arguments in, words out. Heavy imports wait inside the commands."""

import atexit
import copy
import gc
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from ginigrove.cli.commands import (
    compare,
    decide,
    demo,
    evaluate,
    export,
    monitor,
    predict,
    show,
    splits,
    train,
)
from ginigrove.cli.commands.options import RUNNING
from ginigrove.cli.output.terminal import drop_unwritten, prepare_streams, say, tell
from ginigrove.evaluation.settings import COMMON
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.polars_guard import guard_polars
from ginigrove.runtime.version import __version__
from ginigrove.runtime.windows import prepare_redirects

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_OUT_OF_MEMORY = "Out of memory. Use fewer rows, columns or --trees."

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main(arguments: Sequence[str] | None = None) -> None:
    # Searching the objects that imports make for cycles takes a sixth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if sys.platform == "win32":
        prepare_redirects()
    prepare_streams()
    # Typer builds every command that it is given, which takes as long as predicting a small table.
    named, words = copy.copy(app), list(sys.argv[1:] if arguments is None else arguments)
    commands = app.registered_commands
    named.registered_commands = [each for each in commands if [each.name] == words[:1]] or commands
    try:
        with _exit_status():
            # On Windows, Typer would turn a word such as "*" into the names of files.
            named(arguments, prog_name="ginigrove", windows_expand_args=False)
    finally:
        drop_unwritten()


def _print_version(wanted: bool) -> None:
    if wanted:
        say([f"ginigrove {__version__}"])
        raise typer.Exit


@app.callback()
def _ginigrove(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Take a table with a rare class to a decision you can defend. Start with `ginigrove demo`."""


class _Command(TyperCommand):
    """A command that groups its flags in `--help`, and refuses a repeated flag of one value."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        # Typer groups flags only through Rich, which would double the time that the help takes.
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], COMMON: []}
        for param in sorted(self.get_params(ctx), key=lambda param: not param.required):
            title = "Arguments"
            if isinstance(param, TyperOption):
                title = param.rich_help_panel or COMMON
            if record := param.get_help_record(ctx):
                groups.setdefault(title, []).append(record)
        for title in sorted(groups, key=lambda title: title == RUNNING):
            if groups[title]:
                with formatter.section(title):
                    formatter.write_dl(groups[title])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Typer would keep only the last value.
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if (
                times > 1
                and isinstance(option, TyperOption)
                and not (option.multiple or option.is_flag)
            ):
                flag = max(option.opts, key=len)
                raise InputError(
                    f"{flag} is given {times} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)


@contextmanager
def _exit_status() -> Iterator[None]:
    """Turn a command's failure into one message and a status."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        sys.exit(_PIPE_CLOSED)
    except (InputError, OSError, MemoryError) as error:
        tell(f"Error: {_OUT_OF_MEMORY if isinstance(error, MemoryError) else error}")
        sys.exit(_BAD_INPUT)


@contextmanager
def _running_command() -> Iterator[None]:
    with _exit_status():
        guard_polars()  # it imports NumPy, which `--help` need not wait for
        yield


# Each command is wrapped too, since Typer would give a closed pipe the status 1.
for _command in (
    demo.demo,
    train.train,
    predict.predict,
    monitor.monitor,
    evaluate.evaluate,
    decide.decide,
    compare.compare,
    show.show,
    splits.splits,
    export.export,
):
    app.command(_command.__name__, cls=_Command)(_running_command()(_command))
