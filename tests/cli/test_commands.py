"""Each command from its arguments to its output, in this process."""

import csv
import io
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rich.cells import cell_len
from sklearn.metrics import roc_auc_score

import ginigrove
from ginigrove.cli import app
from tests.workflow.helpers import customers, three_classes, train

TRAIN = "train rows.csv --target y --trees 40"


def cells(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_json_is_the_evaluation_of_python_and_of_the_saved_model(run):
    ran = run(f"{TRAIN} --json -o saved.grove")
    assert ran.json == train("rows.csv").evaluation.to_dict() == run("show saved.grove --json").json
    assert run("show saved.grove").out == run(f"{TRAIN} -o saved.grove").out
    assert "Training digest" in run("show saved.grove --details").out


@pytest.mark.parametrize("goal", ["f1", "recall:0.7", "cost:fp=1,fn=20", "top:5%"])
def test_the_printed_threshold_reproduces_the_printed_matrix(run, goal):
    out = run(f"{TRAIN} --test new.csv --goal {goal} -o saved.grove").out
    threshold = re.search(r"flag a row as 'fraud' when probability >= (\S+)", out)[1]
    cell = r"(\d+) [a-z ]+\({}\)"
    printed = tuple(re.search(cell.format(key), out)[1] for key in ("TP", "FN", "FP", "TN"))
    run("predict saved.grove new.csv -o scored.csv")
    rows = cells(Path("scored.csv").read_text())
    counts = Counter((row["y"], float(row["probability"]) >= float(threshold)) for row in rows)
    assert printed == tuple(str(counts[y, flag]) for y in ("fraud", "ok") for flag in (True, False))
    for judged in (
        f"scored.csv --target y --score probability --positive fraud --threshold {threshold}",
        "scored.csv --target y --predicted prediction",
        "new.csv --model saved.grove",
    ):
        matrix = run(f"evaluate {judged} --json").json["matrix"]
        assert tuple(str(count) for row in matrix for count in row) == printed


def test_predict_echoes_the_rows_and_keeps_standard_output_clean(run):
    ran = run("predict model.grove new.csv")
    expected = ginigrove.load("model.grove").predict("new.csv")
    assert_frame_equal(
        pl.read_csv(ran.out.encode()), pl.read_csv("new.csv").hstack(expected), check_exact=True
    )
    assert "'fraud' when probability >=" in ran.err
    assert run("predict model.grove new.csv -o out.csv").out == ""
    assert Path("out.csv").read_text() == ran.out
    run("predict model.grove new.csv -o out.parquet")
    assert pl.read_parquet("out.parquet").select(expected.columns).equals(expected)


def test_another_dialect_and_standard_input_give_the_same_answers(run, monkeypatch):
    other = customers(seed=1).select(pl.col("city").str.to_uppercase(), "amount", Age="age")
    text = "Spring export\n\n" + other.write_csv(separator=";", decimal_comma=True) + "Total;4;\n"
    piped = io.BufferedReader(io.BytesIO(text.encode("utf-16")))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    clean, messy = (cells(run(f"predict model.grove {name}").out) for name in ("new.csv", "-"))
    assert [row["probability"] for row in messy] == [row["probability"] for row in clean]


def test_a_taken_name_is_refused_and_a_prefix_settles_it(run):
    run("predict model.grove new.csv -o once.csv")
    assert "--prefix" in run("predict model.grove once.csv").err
    rows = cells(run("predict model.grove once.csv --prefix new_").out)
    assert [row["new_prediction"] for row in rows] == [row["prediction"] for row in rows]


def test_formulas_stay_text_and_negative_numbers_stay_numbers(run):
    Path("odd.csv").write_text("amount,age,city,=A1\n-1.5,30,cat,=1+1\n-2e3,40,ant,@SUM(A1)\n")
    rows = cells(run("predict model.grove odd.csv").out)
    assert [(r["amount"], r["'=A1"]) for r in rows] == [("-1.5", "'=1+1"), ("-2e3", "'@SUM(A1)")]


def test_markup_is_shown_literally_and_control_codes_are_spelled_out(run):
    names = {"amount": "[bold]x", "age": "</script>", "city": "\x1b[31mred"}
    customers(labels=("<=50K", "a&b[/]")).rename(names).write_csv("rows.csv")
    ran = run(f"{TRAIN} --details -o saved.grove")
    for text in ("[bold]x", "</script>", "<=50K", "'a&b[/]'", r"\x1b[31mred"):
        assert text in ran.out
    refused = run("predict saved.grove new.csv")
    assert "'[bold]x'" in refused.err
    assert "\x1b" not in ran.out + refused.err + run("predict saved.grove rows.csv").out


def test_korean_from_a_cp949_file_to_the_predictions(run):
    rows = customers(labels=("정상 거래", "사기")).rename({"amount": "금액", "y": "결과"})
    Path("거래.csv").write_bytes(rows.write_csv().encode("cp949"))
    out = run("train 거래.csv --target 결과 --trees 40 --details -o 모델.grove").out
    assert "encoding cp949" in out
    assert "flag a row as '사기'" in out
    real, other = (line for line in out.splitlines() if line.startswith("  Really"))
    assert cell_len(real.partition(" found")[0]) == cell_len(other.partition(" false")[0])
    predicted = cells(run("predict 모델.grove 거래.csv").out)
    assert {row["prediction"] for row in predicted} == {"정상 거래", "사기"}


def test_decide_writes_what_train_would_have(run):
    run(f"{TRAIN} -o first.grove")
    run(f"{TRAIN} --goal recall:0.7 --confidence 90% -o trained.grove")
    run("decide first.grove --goal recall>=0.7 --confidence 0.9 -o decided.grove")
    assert Path("decided.grove").read_bytes() == Path("trained.grove").read_bytes()
    fixed = run("decide first.grove --threshold 0.25 -o fixed.grove --json").json
    assert (fixed["threshold"], fixed["goal"], fixed["corrected"]) == (0.25, None, False)


def test_several_scores_give_paired_differences(run):
    line = "evaluate rows.csv --target y --positive fraud --score amount --score age"
    rows, shown = customers(), run(f"{line} --json").json
    first, second = (roc_auc_score(rows["y"] == "fraud", rows[name]) for name in ("amount", "age"))
    (auc,) = (entry for entry in shown["differences"] if entry["metric"] == "roc_auc")
    assert (auc["value"], auc["better"]) == (pytest.approx(first - second), "amount")
    assert "'amount' is the only one that no other beats" in run(line).out


def test_the_probabilities_of_several_classes_can_be_evaluated_again(run):
    three_classes().write_csv("rows.csv")
    three_classes(seed=1).write_csv("new.csv")
    assert "each class fares" in run(f"{TRAIN} --details -o saved.grove").out
    run("predict saved.grove new.csv -o scored.csv")
    scores = " ".join(f"--score probability_{label}" for label in ("top", "low", "mid"))
    by_scores = run(f"evaluate scored.csv --target y {scores} --json").json
    assert (
        by_scores["metrics"] == run("evaluate new.csv --model saved.grove --json").json["metrics"]
    )


def test_warnings_go_to_standard_error_and_into_the_json(run):
    customers().with_row_index("customer_id").write_csv("rows.csv")
    ran = run(f"{TRAIN} --json")
    assert [(w["code"], w["column"]) for w in ran.json["warnings"]] == [
        ("identifier", "customer_id")
    ]
    assert ran.err.startswith("Warning [identifier]: ")
    assert run(f"{TRAIN} --keep customer_id --json").json["columns"]["customer_id"] == "number"


def test_the_demo_can_be_rerun_and_its_suggestions_work(run, monkeypatch):
    out = run("demo -o", "my demo").out
    assert "flag a row as 'malignant'" in out
    suggested = [shlex.split(line)[1:] for line in out.splitlines() if line.startswith("  gini")]
    runs = [run("", *words) for words in suggested]
    assert [each.status for each in runs] == [0, 0, 0]
    assert "Wrote 56 rows" in runs[0].err and "training rows" not in runs[0].err
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    assert run("demo -o", "my demo").out == out


def test_a_narrow_terminal_wraps_the_words(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    lines = (run("show model.grove").out + run("show model.grove --details").out).splitlines()
    # A command is never wrapped, so that it can be copied.
    assert max(len(line) for line in lines if not line.startswith("  ginigrove ")) <= 60


def test_the_manual_names_every_flag(run):
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join(page.read_text(encoding="utf-8") for page in docs.glob("*.md"))
    for command in app.registered_commands:
        flags = re.findall(
            r"^  (?:-\w, )?(--[\w-]+)", run(f"{command.callback.__name__} -h").out, re.M
        )
        assert [flag for flag in flags if flag not in manual] == []
        assert "--help" in flags


def test_a_name_that_starts_with_a_tilde_and_names_no_user_is_a_file(run):
    customers().write_csv(Path.cwd() / "~$rows.csv")
    assert run("train ~$rows.csv --target y --trees 5 --no-tune -o ~$m.grove").status == 0
    assert run("evaluate ~$rows.csv --model ~$m.grove --report ~$page.html").status == 0
    assert Path("~$page.html").exists() and "does not exist" in run("show ~$absent").err
