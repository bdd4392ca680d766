"""The manual's examples run and print what it shows, and its links lead somewhere."""

import doctest
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


def blocks(page):
    """Return the language and the text of each fenced block."""
    return FENCE.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def commands(language, text):
    """Return each command of a block, with the output that the block shows for it."""
    text = text.replace("\\\n", "")
    if language == "sh":
        return [(line, "") for line in text.splitlines()]
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


@pytest.fixture
def follow(run, monkeypatch):
    """Do what a page says, from top to bottom, and return the commands that it used."""
    monkeypatch.setenv("COLUMNS", "80")

    def check(line, shown):
        program, *words = shlex.split(line)
        ran = run("", *words)
        assert (program, ran.status) == ("ginigrove", int(shown.startswith("Alarm"))), ran.err
        printed = ran.out + ran.err
        # In the output that a page shows, "..." stands for any text.
        is_shown = doctest.OutputChecker().check_output(shown or "...", printed, doctest.ELLIPSIS)
        assert is_shown, printed
        return words[0]

    def follow(page):
        names, used = {}, set()
        # The prose names the tables in the order of their blocks.
        tables = iter(re.findall(r"`(\w+\.csv)`", prose(page)))
        for language, text in blocks(page):
            if language == "python":
                exec(text, names)
            elif language == "pycon":
                examples = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
                outcome = doctest.DocTestRunner().run(examples, clear_globs=False)
                assert outcome.attempted and not outcome.failed, text
                names = examples.globs
            elif language == "csv":
                Path(next(tables)).write_text(text, encoding="utf-8")
            elif language in ("sh", "console"):
                used |= {check(*command) for command in commands(language, text)}
            else:
                assert language == "text", f"A block of {language!r} would go untested."
        return used

    return follow


@pytest.mark.parametrize("name", ["tutorial.md", "tutorial.ko.md"])
def test_the_tutorial_prints_what_it_shows(follow, name):
    assert follow(DOCS / name) == {"splits", "train", "show", "predict"}


def test_the_two_tutorials_have_the_same_commands_code_and_tables():
    assert blocks(DOCS / "tutorial.ko.md") == blocks(DOCS / "tutorial.md")


@pytest.mark.parametrize("page", sorted(DOCS.glob("recipes/*.md")), ids=lambda page: page.stem)
def test_a_recipe_prints_what_it_shows_and_leaves_a_model(follow, page):
    Path("model.grove").unlink()
    follow(page)
    assert list(Path().glob("*.grove"))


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


def test_the_guide_runs_from_top_to_bottom(follow, run):
    accounts().write_csv("credit.csv")
    used = follow(DOCS / "guide.md")
    assert used == {"train", "decide", "evaluate", "predict", "monitor", "show"}
    decided = pl.read_csv("decisions.csv")
    assert (decided["prediction"] == 1).equals(decided["expected_saving"] > 0)
    rivals = run("evaluate recent.csv --model credit.grove --model flat.grove --json").json
    by_row, flat = (e["total_cost"]["decision"]["value"] for e in rivals["evaluations"].values())
    assert rivals["metric"] == "cost" and by_row < flat


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]:
        for path, anchor in LINK.findall(prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {DOCS / path for path, _ in LINK.findall(prose(index))}
    assert set(DOCS.rglob("*.md")) - listed == {index}
