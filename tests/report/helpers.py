import json
import re

import numpy as np
import polars as pl
import pytest

from ginigrove.cli import main

HOSTILE_COLUMNS = ["</script>", "[bold]x", "<img src=x>", "$a$ %{y}", "온도"]
HOSTILE_LEVELS = ["<b>b</b>", "&lt;", "007", "7", "a&b"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, check its status, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(*words, status=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, words)))
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return command


def churn(rows=900, seed=0):
    random = np.random.default_rng(seed)
    months, plan = random.uniform(0, 60, rows).round(2), random.integers(0, 3, rows)
    risk = 2.0 * (plan == 0) - months / 15 + random.logistic(size=rows)
    return pl.DataFrame(
        {
            "months": months,
            "plan": np.array(["monthly", "yearly", "lifetime"])[plan],
            "noise": random.normal(size=rows).round(3),
            "left": np.where(risk > 0, "yes", "no"),
        }
    )


def hostile(rows=400):
    random = np.random.default_rng(1)
    numbers, levels = random.normal(size=(4, rows)), random.integers(0, 5, rows)
    columns = [numbers[0], np.array(HOSTILE_LEVELS)[levels], *numbers[1:]]
    risk = numbers[0] + levels % 2 + random.normal(size=rows)
    target = {"y<br>": np.where(risk > 1, "<=50K", "a&b")}
    return pl.DataFrame(dict(zip(HOSTILE_COLUMNS, columns, strict=True)) | target)


def page_data(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', text)[1])


def page_text(path):
    """The words of the page, still escaped."""
    body = re.search(r"<main>(.*)</main>", path.read_text(encoding="utf-8"), re.DOTALL)[1]
    return " ".join(re.sub(r"<[^>]*>", "", body).split())


def slider_counts(model, stop):
    return {cell: model[cell][stop] for cell in ("tp", "fp", "fn", "tn")}
