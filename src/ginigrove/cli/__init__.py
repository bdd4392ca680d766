"""The command line: arguments in, words out. Heavy imports wait inside the commands."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

import ginigrove
from ginigrove.cli.commands import compare, decide, demo, evaluate, export, predict, show, train
from ginigrove.cli.output.terminal import tell
from ginigrove.runtime.errors import InputError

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
    # A letter that the terminal's encoding lacks is spelled out, rather than ending the run.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="ginigrove")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ginigrove {ginigrove.__version__}")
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
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more on leaving, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(_PIPE_CLOSED) from None
    except (InputError, OSError, MemoryError) as error:
        tell(f"Error: {_OUT_OF_MEMORY if isinstance(error, MemoryError) else error}")
        raise typer.Exit(_BAD_INPUT) from None


for _command in (
    demo.demo,
    train.train,
    predict.predict,
    evaluate.evaluate,
    decide.decide,
    compare.compare,
    show.show,
    export.export,
):
    app.command()(_exit_status()(_command))
