"""The flags of `evaluate`, the commands in its report, and its figures as CSV and Markdown."""

import csv
import io
import json

import polars as pl
import pytest

from ginigrove.cli.commands import repeating
from tests.workflow.helpers import customers


@pytest.mark.parametrize(
    "flags",
    [
        "--target y --positive fraud --low-score points --weight age --by city --review recall:0.9",
        "--target y --positive fraud --score amount --low-score points --by city --by age",
        "--model model.grove --model ./model.grove --weight age",
    ],
)
def test_the_reports_commands_repeat_the_figures(run, monkeypatch, flags):
    customers(seed=1).with_columns(points=700 - 60 * pl.col("amount")).write_csv("new.csv")
    commands, real = {}, repeating.repeating_commands
    monkeypatch.setattr(
        repeating, "repeating_commands", lambda *given: commands.update(real(*given)) or commands
    )
    result = run(f"evaluate new.csv {flags} --report page.html --json").json
    name, first = list(result.get("evaluations", {"": result}).items())[-1]
    again = run(
        "", *commands[name][-1].words, "--threshold", repr(first["threshold"]), "--json"
    ).json
    for key in ("matrix", "weighted", "flags_low"):
        assert again[key] == first[key]
    assert (again["review"] or {}).get("threshold") == (first["review"] or {}).get("threshold")
    assert list(again["by"] or ()) == list(first["by"] or ())


def test_counts_as_a_summary_and_as_markdown(run):
    line = "evaluate --counts tp=26,fp=14,fn=15,tn=58"
    assert "Of 113 rows it flags 40" in run(f"{line} --report page.html").out
    row = "| Precision | 65.0% (49.5% to 77.9%) | Share of flags that are real |"
    assert row in run(f"{line} --format markdown").out
    for more in ("new.csv", "--json --format csv", "--format xml", "--cluster local"):
        assert run(f"{line} {more}")[:2] == (2, "")


def test_users_text_stays_text_in_csv_and_markdown(run):
    levels = {"ant": "=cmd()", "bee": "a|b*<img>", "cat": "x_y"}
    customers(seed=1).with_columns(shop=pl.col("city").replace(levels)).write_csv("new.csv")
    line = "evaluate new.csv --model model.grove --by shop"
    rows = list(csv.DictReader(io.StringIO(run(f"{line} --format csv").out)))
    assert {r["level"] for r in rows if r["section"] == "by shop"} == {
        "'=cmd()",
        "a|b*<img>",
        "x_y",
    }
    f1 = next(row for row in rows if row["metric"] == "f1")
    expected = json.loads(run(f"{line} --json").out)["metrics"]["f1"]
    assert all(float(f1[key]) == expected[key] for key in ("value", "low", "high"))
    text = run(f"{line} --format markdown").out
    assert "\n| a\\|b\\*\\<img> | " in text and "\n| x_y | " in text
