"""Repeated flags, lone records under a budget, and training rows, on the command line."""

import io
import sys

import polars as pl
import pytest
import typer

from ginigrove.cli import app, main

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_that_takes_one_value_is_refused_when_repeated(name, capsys):
    options = [each for each in COMMANDS[name].params if each.param_type_name == "option"]
    single = [each.opts for each in options if not each.multiple and not each.is_flag]
    assert single
    for spellings in single:
        flag = max(spellings, key=len)
        with pytest.raises(SystemExit, match="2"):
            main([name, min(spellings, key=len), "1", f"{flag}=2"])
        assert f"{flag} is given 2 times" in capsys.readouterr().err


def test_switches_and_repeatable_flags_may_be_repeated(run):
    line = "evaluate rows.csv --target y --positive fraud --score amount --score age"
    assert list(run(line, "--json", "--json").json["evaluations"]) == ["amount", "age"]


class Pipe(io.RawIOBase):
    """Gives one of its chunks at each read."""

    def __init__(self, chunks):
        self.chunks = list(chunks)

    def readable(self):
        return True

    def readinto(self, buffer):
        chunk = self.chunks.pop(0) if self.chunks else b""
        buffer[: len(chunk)] = chunk
        return len(chunk)


def test_a_budget_refuses_one_row_and_lines_that_come_one_at_a_time(run, monkeypatch, tmp_path):
    assert run("decide model.grove --goal top:3 -o top.grove").status == 0
    new = pl.read_csv("new.csv").head(10)
    new.head(1).write_csv("one.csv")
    lines = new.write_ndjson().encode().splitlines(keepends=True)

    def piped(chunks, output="-"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Pipe(chunks))))
        return run("predict top.grove - -o", output)

    of_file = [run("predict top.grove one.csv -o", output) for output in ("-", "out.csv")]
    for ran in (*of_file, piped(lines), piped(lines[:1], "out.jsonl")):
        assert (ran.status, ran.out) == (2, "") and "ginigrove decide" in ran.err
    assert not list(tmp_path.glob("out.*"))
    assert piped([b"".join(lines)]).out.count('"prediction":"fraud"') == 3
    assert piped(lines, "out.jsonl").status == 0  # nobody waits for an answer in a file


def test_predict_says_that_rows_are_training_rows(run):
    assert "400 of the 400 rows are training rows" in run("predict model.grove rows.csv").err
    assert "training rows" not in run("predict model.grove new.csv").err
