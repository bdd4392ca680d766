"""One wording, drawn by the terminal, Markdown and HTML."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len

import ginigrove
from ginigrove.cli.output.markdown import markdown_lines
from ginigrove.cli.output.text import section_lines
from ginigrove.evaluation.results import Estimate
from ginigrove.report.blocks import Cell, Facts, Note, Rank, Section, Table, name
from ginigrove.report.drawing import series_colour
from ginigrove.report.metrics import gap
from ginigrove.report.outline import outline
from ginigrove.report.page import _render
from ginigrove.report.words import in_calendar_order
from ginigrove.workflow.results.evaluation import result_content

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")


def drawn_three_ways(sections):
    page = _render("", sections, {}).partition("<main>")[2].partition("</main>")[0]
    return (
        "\n".join(section_lines(sections, details=True)),
        re.sub(r"\\(\W)", r"\1", "\n".join(markdown_lines(sections))),
        html.unescape(re.sub(r"<[^>]*>", " ", page)),
    )


def test_every_renderer_draws_every_block_and_keeps_a_name_as_text():
    hostile = "<i>a|\u2069\x1b"
    table = Table("", ["Corner", "Value"], [(Cell("Row", remark="Why"), Cell("12", "10 to 14"))])
    inner = Section("", "Inner", [Facts(Fact="Stated", Absent=None), Note("Small")], Rank.FOLDED)
    for text in drawn_three_ways([Section("", "Outer", [f"Of {name(hostile)}", table, inner])]):
        for word in ("Outer", "Corner", "Row", "Why", "12", "10 to 14", "Inner", "Stated", "Small"):
            assert word in text
        assert "<i>a|\\u2069\\x1b" in text and "Absent" not in text


@pytest.mark.parametrize("columns", [40, 60, 80, 100])
def test_a_table_of_any_shape_fits_the_terminal_and_loses_no_cell(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    random = np.random.default_rng(columns)
    for _ in range(40):
        size, rows = random.integers(1, 9), []
        for row in range(3):
            first = Cell(name("가" * random.integers(1, 8)), remark="why " * random.integers(12))
            cells = [Cell(f"v{row}{n}", f"i{row}{n} to 100.0%") for n in range(size)]
            rows.append([first, *cells])
        table = Table("", ["", *(f"Title {n}" for n in range(size))], rows)
        lines = section_lines([Section("", "", [table])], details=True)
        assert max(map(cell_len, lines)) <= columns
        text = "\n".join(lines)
        assert len(set(re.findall(r"\b[vi]\d\d", text))) == 6 * size
        assert text.count("why") == sum(row[0].remark.count("why") for row in rows)


def test_a_metric_that_no_table_lists_is_shown_in_every_form():
    result = ginigrove.evaluate(counts="tp=26,fp=14,fn=15,tn=58")
    more = {"jaccard_index": Estimate(0.473, 0.35, 0.6, 0.473)}
    content = result_content(replace(result, metrics=result.metrics | more))
    for text in drawn_three_ways(outline(content)):
        assert re.search(r"Jaccard index\W+0\.473\W+0\.350 to 0\.600", text)


@pytest.mark.parametrize("key", ["roc_auc", "recall"])
def test_a_tiny_difference_keeps_its_sign(key):
    for size in np.geomspace(1e-9, 0.5, 50):
        assert float(gap(-size, key)) < 0 < float(gap(size, key))
    assert "-" not in gap(-0.0, key)


@pytest.mark.parametrize(
    "labels",
    [
        ["January", "April", "Sept.", "dec", "(missing)"],
        ["Mon", "Thurs", "Sunday"],
        ["2월", "9월", "10월"],
    ],
)
def test_months_and_weekdays_are_in_calendar_order(labels):
    assert in_calendar_order(sorted(labels), str) == labels
    assert in_calendar_order(others := sorted([*labels, "Smith"]), str) == others


def test_no_two_models_share_a_colour():
    assert len(set(map(series_colour, range(100)))) == 100
