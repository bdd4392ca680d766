"""Bad input ends with status 2 and one plain message, and changes no file."""

import os
from pathlib import Path

import pytest

from tests.workflow.helpers import customers

TRAIN = "train rows.csv --target y --trees 5"
SCORES = "evaluate rows.csv --target y --positive fraud"
HEADER = "amount,age,city,y\n"
FILES = {
    "empty.csv": "",
    "header.csv": HEADER,
    "one.csv": HEADER + "1.5,30,cat,ok\n2.5,40,ant,ok\n",
    "infinite.csv": HEADER + "1.5,30,cat,ok\ninf,40,ant,fraud\n",
    "gap.csv": HEADER + "1.5,30,cat,ok\n,40,ant,fraud\n",
    "narrow.csv": "amount,city,y\n1.5,cat,ok\n",
}
CASES = {
    "train absent.csv --target y -o out": "absent.csv does not exist",
    "train . --target y -o out": "There is nothing in empty.csv",
    "train empty.csv --target y -o out": "nothing in empty.csv",
    "train header.csv --target y -o out": "no rows in header.csv",
    "train one.csv --target y -o out": "only one class, 'ok'",
    "train infinite.csv --target y -o out": "infinite on line 3",
    "train rows.csv --target cty -o out": "Did you mean 'city'?",
    "train rows.csv --target amount -o out": "continuous",
    "train model.grove --target y -o out": "model.grove",
    f"{TRAIN} --positive spam -o out": "Choose from 'fraud', 'ok'",
    f"{TRAIN} --goal best -o out": "Choose from: f1",
    f"{TRAIN} --goal recall -o out": "unquoted >",
    f"{TRAIN} --drop amount --drop age --drop city -o out": "No column",
    f"{TRAIN} --time city -o out": "dates or numbers",
    f"{TRAIN} --test narrow.csv -o out": "lacks: 'age'",
    "train rows.csv --target y --trees 0 -o out": "--trees is 0",
    f"{TRAIN} --seed -1 -o out": "--seed is -1",
    f"{TRAIN} --bagging even -o out": "stratified",
    f"{TRAIN} --prevalence 5 -o out": "between 0 and 1",
    f"{TRAIN} --encoding klingon -o out": "not known",
    f"{TRAIN} -o absent/out": "folder absent does not exist",
    f"{TRAIN} -o .": "is a folder",
    f"{TRAIN} -o -": "standard output",
    f"{TRAIN} -o ./rows.csv": "also an input",
    f"{TRAIN} --test new.csv -o new.csv": "also an input",
    "predict absent.grove new.csv -o out": "absent.grove does not exist",
    "predict new.csv model.grove -o out": "not a ginigrove model",
    "predict cut.grove new.csv -o out": "damaged or cut short",
    "predict model.grove narrow.csv -o out": "lacks: 'age'",
    "predict model.grove header.csv": "no rows",
    "predict model.grove infinite.csv": "infinite on line 3",
    "predict model.grove new.csv -o out.xlsx": ".csv or .parquet",
    "predict model.grove new.csv -o new.csv": "also an input",
    "predict model.grove new.csv -o model.grove": "also an input",
    SCORES: "exactly one of",
    f"{SCORES} --score amount --model model.grove": "exactly one of",
    f"{SCORES} --score amount --goal f2 --threshold 0.5": "not both",
    f"{SCORES} --score amount --threshold nan": "finite",
    f"{SCORES} --score city": "is not a number",
    "evaluate gap.csv --target y --positive ok --score amount": "line 3",
    "evaluate rows.csv --target y --score amount": "--positive",
    "evaluate rows.csv --score amount": "--target",
    "evaluate new.csv --model model.grove --positive ok": "positive class is 'fraud'",
    "decide model.grove -o out": "Give a --goal",
    "decide model.grove --threshold 40 -o out": "from 0 to 1",
    "decide model.grove --goal f2 -o model.grove": "also an input",
    "show cut.grove": "damaged or cut short",
    "export cut.grove -o out": "damaged or cut short",
    "demo -o rows.csv": "Name another with -o",
    "demo -o taken": "exists and differs",
}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("line", CASES)
def test_status_2_one_message_and_nothing_written(run, line):
    Path("taken").mkdir()
    for name, text in (FILES | {"taken/breast_cancer.csv": "mine"}).items():
        Path(name).write_text(text)
    # Earlier work of the kind that the command writes, which it would otherwise replace.
    earlier = {"predict": b"a,b\n1,2\n", "export": b"\x08\x08\x12\x09ginigrove"}
    Path("out").write_bytes(earlier.get(line.split()[0], Path("model.grove").read_bytes()))
    Path("cut.grove").write_bytes(Path("model.grove").read_bytes()[:-100])
    before, ran = files(), run(line)
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.splitlines()[-1].startswith("Error: ")
    assert CASES[line] in ran.err.splitlines()[-1]
    assert files() == before


@pytest.mark.parametrize("output", ["", "-o out.csv", "-o out.parquet"])
def test_a_fault_after_the_first_batch_leaves_no_partial_output(run, output):
    body = customers().write_csv(include_header=False)
    Path("long.csv").write_text(HEADER + body * 320 + "inf,30,cat,ok\n")
    assert Path("long.csv").stat().st_size > 2 << 20
    before, ran = sorted(Path().iterdir()), run(f"predict model.grove long.csv {output}")
    assert (ran.status, ran.out, sorted(Path().iterdir())) == (2, "", before)
    assert "line 128002" in ran.err


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_under_another_name_is_still_an_input(run, link):
    link("new.csv", "alias.csv")
    assert "also an input" in run("predict model.grove new.csv -o alias.csv").err
