"""The tutorial's tables, and a student's own, give the textbook's splits and trees."""

import re
from pathlib import Path

import pytest

import ginigrove

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")


@pytest.fixture
def run(run):
    """In a folder that also holds the tutorial's tables."""
    for name, text in re.findall(r"as\s`(\w+\.csv)`.*?```csv\n(.*?)```", TUTORIAL, re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    return run


def test_train_takes_the_tutorials_squares(run):
    rows = [f"{size},{colour}" for size, colour in enumerate("RRBRBBRBRB", 1)]
    Path("squares.csv").write_text("\n".join(["size,colour", *rows]))
    assert run("train squares.csv --target colour --learner tree -o squares.grove").status == 0
    root, left = run("show squares.grove --tree 0 --json").json["nodes"][:2]
    assert (root["decrease"], left["rule"]) == (pytest.approx(0.125), "size <= 2.5")


def test_splits_takes_the_reading_flags_and_prints_pythons_result_as_json(run):
    Path("other.csv").write_text(Path("tennis.csv").read_text().replace(",", ";"), "utf-16")
    found = run("splits other.csv --target Play --drop Day --encoding utf-16 --json").json
    assert found == ginigrove.splits("tennis.csv", "Play", drop="Day").to_dict()
    assert found["splits"][0]["by_level"]["decrease"] == pytest.approx(0.116, abs=5e-4)
    kept = run("splits tennis.csv --target Play --keep Day --json").json["splits"][0]
    assert (kept["column"], kept["gini"]) == ("Day", 0)
    ran = run("splits tennis.csv --target Rain")
    assert (ran.status, ran.out, "--target" in ran.err) == (2, "", True)


def test_a_narrow_terminal_wraps_the_rules_and_loses_no_level(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "56")
    rows = [f"the place called {name},{int(name < 'd')}" for name in "abcdef" * 3]
    Path("long.csv").write_text("\n".join(["place,y", *rows]))
    printed = run("splits long.csv --target y").out
    assert max(map(len, printed.splitlines())) <= 56
    assert all(len(re.findall(rf"\b{name}'", printed)) == 2 for name in "abcdef")


def test_the_lone_tree_is_the_textbooks_in_the_terminal_python_and_the_report(run):
    run("train tennis.csv --target Play --learner tree -o tennis.grove --report t.html")
    tree = run("show tennis.grove --tree 0 --json").json
    root, first = tree["nodes"][:2]
    assert (root["counts"], round(root["gini"], 3), first["column"]) == ([5, 9], 0.459, "Outlook")
    assert len(tree["nodes"]) == tree["n_nodes"] and tree["depth"] > 3 and not tree["is_bagged"]
    assert root["decrease"] == pytest.approx(
        ginigrove.splits("tennis.csv", "Play", drop="Day")[0].decrease
    )
    assert ginigrove.tree_text("tennis.grove") in run("show tennis.grove --tree 0").out
    page = Path("t.html").read_text(encoding="utf-8")
    assert "the whole tree" in page and page.count('<div class="node">') == tree["n_nodes"]
    assert run("show tennis.grove --tree 0 --format csv").status == 2
