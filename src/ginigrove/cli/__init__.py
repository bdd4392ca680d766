"""The command line: arguments in, words out. Heavy imports wait inside the commands."""

import atexit
import copy
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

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
from ginigrove.cli.output.terminal import drop_unwritten, prepare_streams, say, tell
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.version import __version__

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
    prepare_streams()
    # Typer builds every command that it is given, which takes as long as predicting a small table.
    named, words = copy.copy(app), list(sys.argv[1:] if arguments is None else arguments)
    commands = app.registered_commands
    named.registered_commands = [each for each in commands if [each.name] == words[:1]] or commands
    try:
        with _exit_status():
            named(arguments, prog_name="ginigrove")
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
    app.command(_command.__name__)(_exit_status()(_command))
