"""Every command of docs/guide.md runs, on a small made-up table with the same columns."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl

GUIDE = (Path(__file__).parents[2] / "docs" / "guide.md").read_text(encoding="utf-8")


def accounts(rows=1_500):
    random = np.random.default_rng(0)
    late = random.integers(-2, 4, rows)
    columns = {
        "LIMIT_BAL": 10_000 * random.integers(1, 50, rows),
        **{name: random.integers(1, 3, rows) for name in ("SEX", "EDUCATION", "MARRIAGE")},
        "AGE": random.integers(21, 70, rows),
        **{f"PAY_{n}": late + (n > 0) * random.integers(-2, 3, rows) for n in (0, *range(2, 7))},
        **{f"BILL_AMT{n}": random.lognormal(10, 1.4, rows).round() - 900 for n in range(1, 7)},
        **{f"PAY_AMT{n}": random.lognormal(7, 1, rows).round() for n in range(1, 7)},
        "default": (random.logistic(size=rows) < 1.2 * late - 3).astype(int),
    }
    return pl.DataFrame(columns)


def test_the_guide_runs_from_top_to_bottom(run):
    accounts().write_csv("credit.csv")
    (script,) = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    exec(script, {})
    lines = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).replace("\\\n", "")
    used = set()
    for program, *words in map(shlex.split, lines.splitlines()):
        done = run("", *words)
        assert (program, done.status) == ("ginigrove", 0), done.err
        used.add(words[0])
    assert used == {"train", "decide", "evaluate", "predict", "monitor", "show"}
    decided = pl.read_csv("decisions.csv")
    assert (decided["prediction"] == 1).equals(decided["expected_saving"] > 0)
    rivals = run("evaluate recent.csv --model credit.grove --model flat.grove --json").json
    by_row, flat = (e["total_cost"]["decision"]["value"] for e in rivals["evaluations"].values())
    assert rivals["metric"] == "cost" and by_row < flat
