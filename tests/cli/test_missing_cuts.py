"""A constrained column can be cut below every value, which only sets its missing cells apart."""

import numpy as np
import polars as pl
import pytest


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_such_a_cut_gives_no_warning_in_an_export_and_no_number_in_a_tree(run):
    random = np.random.default_rng(0)
    level = random.normal(size=1_000)
    y = random.logistic(size=1_000) < 2 * level - 2
    is_missing = random.random(1_000) < 0.03 + 0.3 * y
    a = pl.Series(np.where(is_missing, np.nan, np.round(100 - 20 * level))).fill_nan(None)
    pl.DataFrame({"a": a, "y": y}).write_csv("d.csv")
    assert run("train d.csv --target y --decreasing a --trees 10 --no-tune -o m.grove").status == 0
    exported = run("export m.grove -o m.onnx")
    assert exported.status == 0 and "Warning" not in exported.err
    trees = [run(f"show m.grove --tree {n} --depth 30 --json").json for n in range(10)]
    rules = {node["rule"] for tree in trees for node in tree["nodes"][1:]}
    assert "a is missing" in rules
    assert all(rule.endswith("missing") or abs(float(rule.split()[-1])) < 200 for rule in rules)
