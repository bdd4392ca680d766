"""What a reviewer and a team after launch get from the commands."""

import math
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.workflow.databases import in_sqlite
from tests.workflow.helpers import customers, three_classes


def printed_sums(text, record):
    """Add up the printed table's terms for one record, as a reader would."""
    table = text[text.index("\n  Intercept") + 1 :].partition("\nThen")[0].splitlines()
    total, *lines = (re.split(r"\s{2,}", line.strip()) for line in table)
    total = np.array(total[1:], float)
    for column, value in record.items():
        terms = {line[1]: np.array(line[2:], float) for line in lines if line[0] == column}
        missing = terms.pop("(missing)")
        if value is None or isinstance(value, str):
            total += terms.get(value, missing)
        else:
            knots = list(map(float, terms))
            total += [np.interp(value, knots, own) for own in np.array([*terms.values()]).T]
    return total


NEW = pl.DataFrame(
    {
        "amount": [0.37, -9.0, None, 1.2, 2.0],
        "age": [44, 200, 30, None, 19],
        "city": ["cat", "ant", "bee", "eel", None],
    }
)


@pytest.mark.parametrize("positive", ["fraud", "ok"])
def test_a_risk_can_be_worked_out_from_the_printed_equation_alone(run, positive):
    NEW.write_csv("few.csv")
    run(f"train rows.csv --target y --learner logistic --positive {positive} -o m.grove")
    text = run("show m.grove").out
    run("predict m.grove few.csv -o out.csv")
    for record, expected in zip(NEW.to_dicts(), pl.read_csv("out.csv")["probability"], strict=True):
        known = {"z": printed_sums(text, record).item(), "exp": math.exp, "ln": math.log}
        for name, formula in re.findall(r"^  (\w+) = (.*)", text, re.MULTILINE):
            known[name] = eval(formula, known)
        assert known["probability"] == pytest.approx(expected, abs=2e-4)


def test_so_can_the_probabilities_of_many_classes(run):
    three_classes().write_csv("three.csv")
    NEW.write_csv("few.csv")
    run("train three.csv --target y --learner logistic -o m.grove")
    text, equation = run("show m.grove").out, run("show m.grove --json").json["equation"]
    run("predict m.grove few.csv -o out.csv")
    expected = pl.read_csv("out.csv").select("^probability_.*$").to_numpy()
    power, padding = map(float, re.search(r"u = (\S+) \* ln\(s \+ (\S+)\)", text).groups())
    offsets = np.array(re.findall(r"^  \w+ +(\S+)$", text.partition("Offset")[2], re.M)[:3], float)
    for record, own in zip(NEW.to_dicts(), expected, strict=True):
        odds = np.exp(printed_sums(text, record))
        odds = np.exp(power * np.log(odds / odds.sum() + padding) + offsets)
        np.testing.assert_allclose(odds / odds.sum(), own, atol=3e-4)
    np.testing.assert_allclose(equation["calibration"]["offsets"], offsets, atol=5e-5)
    assert [term["column"] for term in equation["terms"]] == ["amount", "city", "age"]


def test_export_writes_sql_by_its_name_and_never_over_a_table(run):
    assert run("export model.grove -o m.SQL --table risk").status == 0
    found = in_sqlite(Path("m.SQL").read_text("utf-8"), customers(seed=1), "risk")
    run("predict model.grove new.csv -o out.csv")
    assert found["prediction"] == pl.read_csv("out.csv")["prediction"].to_list()
    assert run("export model.grove -o m.SQL --dialect duckdb").status == 0
    Path("t.sql").write_text("a,b\n1,2\n")
    assert "is a table" in run("export model.grove -o t.sql").err


def test_retraining_counts_the_changes_each_way(run):
    assert "also an input" in run("train new.csv --like model.grove -o model.grove").err
    assert run("train new.csv --like model.grove --drop city -o new.grove").status == 0
    said = run("predict new.grove rows.csv --against model.grove --what-if amount -o out.csv").err
    changed = pl.read_csv("out.csv").filter("changed")["prediction"]
    for old, new in ("ok", "fraud"), ("fraud", "ok"):
        assert f" {(changed == new).sum()} from '{old}' to '{new}'" in said
    assert "no claim about causes" in said
    assert "--target, or a model with --like" in run("train new.csv").err
