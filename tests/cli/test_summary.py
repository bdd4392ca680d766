"""What a command prints by default: a short answer, and what to type next."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ginigrove
from tests.workflow.helpers import customers, three_classes

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

QUICK = "--target y --trees 20 --no-tune --threads 1"
LONG = "a label that runs on for quite a while"


def many_classes():
    rows = customers()
    return rows.with_columns(y=LONG + (pl.col("amount").rank() % 26).cast(pl.String))


def long_names():
    rows = customers(labels=(f"{LONG} one", f"{LONG} two"))
    return rows.rename(lambda column: column if column == "y" else f"{LONG} {column}")


@pytest.fixture
def run(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    return run


@pytest.mark.parametrize("table", [customers, three_classes, many_classes, long_names])
def test_train_prints_at_most_24_lines(run, table):
    table().write_csv("rows.csv")
    ran = run(f"train rows.csv {QUICK} -o saved.grove")
    assert ran.status == 0 and len(ran.out.splitlines()) <= 24, ran.out
    for word in ("Decision:", "Recall", "Precision", "F1", "guessing", "Next"):
        assert word in ran.out
    assert not re.search(r"MCC|KS|LR\+|undefined", ran.out)


def test_compare_and_monitor_print_at_most_24_lines(run):
    customers(120).write_csv("few.csv")
    moved = pl.col("amount") * 3, pl.col("age") + 30, pl.lit("cat").alias("city")
    customers(seed=1).with_columns(moved).write_csv("moved.csv")
    for line in (f"compare few.csv {QUICK}", "monitor model.grove moved.csv"):
        out = run(line).out
        assert 12 < len(out.splitlines()) <= 24 and "Next" in out, out
    assert "PSI" in run("monitor model.grove moved.csv --details").out


def test_the_summary_has_the_figures_of_the_json_and_its_commands_work(run):
    out, metrics = run("show model.grove").out, run("show model.grove --json").json["metrics"]
    for key in ("recall", "precision", "f1"):
        value, low, high = (f"{metrics[key][end]:.1%}" for end in ("value", "low", "high"))
        assert f"{value} ({low} to {high})" in out
    recall = metrics["recall"]
    assert f"find {recall['value']:.1%} of" in out and f"{recall['face_value']:.1%}" not in out
    commands = [shlex.split(line)[1:] for line in out.splitlines() if line.startswith("  gini")]
    assert [run("", *words).status for words in commands] == [0, 0]


def test_the_details_hold_every_metric_of_the_json(run):
    out = " ".join(run("show model.grove --details").out.split())
    for key, figure in run("show model.grove --json").json["metrics"].items():
        if (value := figure["value"]) is not None:
            assert f"{value:.1%} (" in out or f"{value:.3f} (" in out, key


def test_labels_at_random_are_not_said_to_beat_guessing(run):
    assert "It beats guessing" in run("evaluate --counts tp=26,fp=14,fn=15,tn=58").out
    for counts in ("tp=11,fp=89,fn=90,tn=810", "tp=50,fp=950,fn=0,tn=0", "tp=2,fp=1,fn=1,tn=3"):
        assert "do not show that it beats guessing" in run(f"evaluate --counts {counts}").out


def test_an_option_adds_its_own_section(run):
    plain = run("evaluate new.csv --model model.grove").out
    added = {"--by city": "by 'city'", "--weight age": "weighted", "--prevalence 2%": "restated"}
    for flags, words in added.items():
        assert words in run(f"evaluate new.csv --model model.grove {flags}").out
        assert words not in plain


def test_help_has_an_example_and_then_the_common_flags(run):
    text = run("train --help").out
    titles = re.findall(r"^(\w[\w ]*):$", text, re.MULTILINE)
    assert titles[:2] == ["Arguments", "Common options"] and len(titles) > 5
    common = text.partition("Common options:")[2].partition("\n\n")[0]
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", common, re.MULTILINE)
    assert flags[0] == "--target" and {"--goal", "--output"} < set(flags) and len(flags) < 12
    assert text.index("ginigrove train churn.csv") < text.index("Arguments")
    assert "default: True" not in text


def test_the_readme_shows_what_the_demo_prints(run):
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    (shown,) = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    assert run("demo").out == shown


def test_a_reason_rounds_the_noise_of_a_stored_number():
    model = ginigrove.train(customers(), "y", trees=20, tune=False)
    cells = {10.600000381469728: "10.6", 123456789.25: "123456789.25", 0.5: "0.5"}
    for amount, shown in cells.items():
        reasons = model.predict({"amount": amount, "age": 30, "city": "cat"}, reasons=3)
        assert any(str(text).startswith(f"amount = {shown} (") for text in reasons.values())


@pytest.mark.parametrize("typed", ["ㅠㅠ", "ㅋㅠ", "\uff22\uff21\uff24"])
def test_a_reason_names_words_as_they_were_typed(typed):
    random = np.random.default_rng(0)
    y = random.random(200) < 0.3
    words = random.choice(["배송", "가격", "포장", "색상"], (200, 3))
    texts = [
        " ".join([*own, typed if bad else "좋아요"]) for own, bad in zip(words, y, strict=True)
    ]
    rows = pl.DataFrame({"review": texts, "y": y})
    model = ginigrove.train(rows, "y", text="review", learner="logistic", threads=1)
    named = re.findall("'(.+?)'", model.predict({"review": typed}, reasons=1)["reason_1"])
    assert named and all(word in typed for word in named)
