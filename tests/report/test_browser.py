"""The report in a real headless Chromium."""

import json
import os
import re
import shlex
import shutil

import numpy as np
import polars as pl
import pytest

import ginigrove
from ginigrove.metrics import ConfusionMatrix
from tests.report.helpers import HOSTILE_COLUMNS, HOSTILE_LEVELS, churn, hostile

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
PATIENCE = 120_000
NUMBERS = "(part) => [...part.querySelectorAll('b')].map((b) => b.textContent)"
GRADED = ["evaluate", "s.csv", "--target", "y"]


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, BROWSERS)), None)
    if found is None:
        reason = f"no browser to open the report in: none of {', '.join(BROWSERS)} is on PATH"
        if os.environ.get("GINIGROVE_REQUIRE_BROWSER"):
            pytest.fail(reason)
        pytest.skip(reason)
    from playwright.sync_api import sync_playwright

    # Chromium refuses to start as root with its sandbox on.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=found, args=QUIET, chromium_sandbox=not is_root, timeout=PATIENCE
        )


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if the page asks for anything else, or logs an error."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(PATIENCE)

    def opened(path, width=1280, unfolded=True):
        page, address = context.new_page(), path.resolve().as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.on(
            "request",
            lambda r: r.url == address or r.url.startswith("blob:") or faults.append(r.url),
        )
        page.on("console", lambda m: m.type != "error" or faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(address)
        if unfolded:
            page.eval_on_selector_all("details.card", "(all) => all.forEach((d) => d.open = true)")
        wait_for_figures(page)
        drawn = page.locator(".plot:has(.trace, .hm)").count()
        assert drawn == page.locator(".plot:visible").count() > 0
        return page

    yield opened
    context.close()
    assert not faults


def wait_for_figures(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.locator("[aria-busy=true]").first.wait_for(state="detached")


def shown(page, name):
    places = page.locator(f'#explorer :is([data-show="{name}"], td.{name} b)')
    (text,) = set(places.all_text_contents())
    return text


def shown_counts(page):
    return {cell: int(shown(page, cell).replace(",", "")) for cell in ("tp", "fp", "fn", "tn")}


def type_threshold(page, value):
    page.fill("#typed", str(value))
    page.press("#typed", "Enter")


def figure_boxes(page):
    """The width of each figure's card, and the width and height of its drawing."""
    return page.eval_on_selector_all(
        ".plot",
        """(plots) => plots.map((plot) => {
            const drawn = plot.querySelector(".main-svg").getBoundingClientRect();
            const height = Math.min(drawn.height, plot.clientHeight);
            return [plot.parentElement.clientWidth, drawn.width, height];
        })""",
    )


def dot(page, figure):
    wait_for_figures(page)
    return page.eval_on_selector(
        f'[data-figure="{figure}"]',
        "(plot) => plot.data.filter((t) => t.uid === 'dot').flatMap((t) => [t.x[0], t.y[0]])",
    )


def counts_from(run, command):
    program, *words = shlex.split(command)
    assert program == "ginigrove"
    return json.loads(run(*words, "--json").out)["confusion"]


def test_the_slider_shows_what_python_computes_and_its_command_saves_it(visit, run, tmp_path):
    churn().write_csv("churn.csv")
    saved = "-it's $(a) model.grove"
    run("train", "churn.csv", "--target", "left", "--trees", 40, "-o", saved, "--report", "r.html")
    model, page = ginigrove.load(saved), visit(tmp_path / "r.html")
    assert shown_counts(page) == vars(model.evaluation.confusion)

    page.fill("#beta", "2")
    page.fill("#cost-fn", "7.5")
    seen = {model.threshold}
    for key in ("ArrowRight", "PageUp", "Home", "PageUp", "End"):
        page.press("#slider", key)
        threshold = float(page.input_value("#typed"))
        assert threshold not in seen
        seen.add(threshold)
        c = model.decide(threshold=threshold).evaluation.confusion
        assert shown_counts(page) == vars(c)
        assert counts_from(run, page.inner_text(".command")) == vars(c)
        assert ginigrove.load("-it's $(a) model-decided.grove").threshold == threshold
        assert shown(page, "recall") == f"{c.recall:.1%}"
        assert shown(page, "precision") == (f"{c.precision:.1%}" if c.tp + c.fp else "")
        assert page.get_by_text("No row is flagged").is_visible() == (c.tp + c.fp == 0)
        assert shown(page, "fbeta") == f"{c.fbeta(2):.1%}"
        assert float(shown(page, "cost").replace(",", "")) == c.cost(fp=1, fn=7.5)
        assert dot(page, "roc") == pytest.approx([1 - c.specificity, c.recall])
        assert dot(page, "precision_recall") == pytest.approx([c.recall, c.precision], nan_ok=True)
        assert dot(page, "cost") == pytest.approx([threshold, c.cost(fp=1, fn=7.5)])
        assert dot(page, "beta") == pytest.approx([2, c.fbeta(2)])
        line = page.eval_on_selector('[data-figure="scores"]', "(p) => p.layout.shapes[0].x0")
        assert line == threshold
        assert f"{c.fn:,} missed" in page.get_attribute("#slider", "aria-valuetext")

    for button, goal in {"#highest": "f2", "#cheapest": "cost:fp=1,fn=7.5", "#reset": "f1"}.items():
        page.click(button)
        assert shown_counts(page) == vars(model.decide(goal).evaluation.confusion)

    type_threshold(page, 0.5)
    assert shown_counts(page) == vars(model.decide(threshold=0.5).evaluation.confusion)
    page.fill("#beta", "-1")
    assert page.get_by_text("F-beta needs a beta").is_visible() and page.is_disabled("#highest")
    assert "undefined" not in page.inner_text("#explorer")


def test_each_of_several_scores_has_its_own_slider_and_command(visit, run, tmp_path):
    random = np.random.default_rng(0)
    sick = random.random(3_000) < 0.3
    scores = {name: random.normal(lift * sick) - 5 for name, lift in {"a b": 2, "-c;": 1}.items()}
    pl.DataFrame({"y": np.where(sick, "sick", "well")} | scores).write_csv("s.csv", separator="\t")
    words = ["--score", "-c;", "--score", "a b", "--separator", "tab", "--prevalence", "0.02"]
    run("evaluate", "s.csv", "--target", "y", "--positive", "sick", *words, "--report", "r.html")
    page = visit(tmp_path / "r.html", unfolded=False)
    assert "a b" in page.inner_text("#rule h3")
    for name, values in scores.items():
        page.select_option("#model", name)
        page.press("#slider", "PageDown")
        assert page.input_value(".dial #model") == name
        assert "For a b, at its own threshold" in page.inner_text("#trust .scope")
        c = ConfusionMatrix.from_labels(sick, values >= float(page.input_value("#typed")))
        assert shown_counts(page) == vars(c) == counts_from(run, page.inner_text(".command"))
        assert shown(page, "precision") == f"{c.at_prevalence(0.02).precision:.1%}"


def test_a_low_weighted_score_has_a_true_slider_and_its_figures_save(visit, run, tmp_path):
    random = np.random.default_rng(0)
    sick, weights = random.random(300) < 0.3, random.integers(1, 9, 300)
    level = np.round(random.normal(9 - 2 * sick), 1)
    pl.DataFrame({"y": sick, "level": level, "w": weights}).write_csv("s.csv")
    run(*GRADED, "--low-score", "level", "--weight", "w", "--report", "r.html")
    page = visit(tmp_path / "r.html")
    for value in (7.5, 8.03):
        type_threshold(page, value)
        c = ConfusionMatrix.from_labels(sick.repeat(weights), (level <= value).repeat(weights))
        assert shown_counts(page) == vars(c) and not page.inner_text("#inexact")
    name = "Cases-found-against-false-alarms-ROC"
    for kind, content in {
        "svg": b"Finding True in y, by level, threshold 8.03",
        "png": b"\x89PNG",
    }.items():
        with page.expect_download() as saved:
            page.click(f'figure:has([data-figure="roc"]) [data-save="{kind}"]')
        assert (
            saved.value.suggested_filename
            == f"{name}-Finding-True-in-y-by-level-threshold-8-03.{kind}"
        )
        assert content in saved.value.path().read_bytes()


def test_hostile_names_are_shown_as_they_are_and_fit_a_phone(visit, tmp_path):
    ginigrove.train(hostile(), "y<br>", trees=20).report(tmp_path / "r.html")
    page = visit(tmp_path / "r.html", width=360)
    assert page.inner_text("h1") == "Finding <=50K in y<br>"
    drawn = set(page.locator(".plot text").all_text_contents())
    assert drawn >= {*HOSTILE_COLUMNS, *HOSTILE_LEVELS, "<=50K", "Probability of <=50K"}
    assert page.locator("main img, main a, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_trees_unnamed_categories_can_be_opened(visit, tmp_path):
    towns = np.arange(600) % 20
    rows = pl.DataFrame({"town": [f"t and {town}" for town in towns], "y": towns % 2})
    ginigrove.train(rows, "y", trees=10).report(tmp_path / "r.html")
    rules = visit(tmp_path / "r.html").locator(".test:has(details)").all()
    named = []
    for rule in rules:
        assert rule.inner_text().count("t and") == 4
        rule.get_by_text("and 6 more").click()
        named.append(sorted(map(int, re.findall(r"t and (\d+)", rule.inner_text()))))
    assert sorted(named) == [list(range(0, 20, 2)), list(range(1, 20, 2))]


def test_many_classes_get_the_whole_matrix(visit, tmp_path):
    random = np.random.default_rng(0)
    names = np.array([f"<i>{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"])
    truth = np.arange(1_300) % 26
    guessed = (truth + (random.random(len(truth)) < 0.2)) % 26
    evaluation = ginigrove.evaluate(names[truth], predicted=names[guessed])
    evaluation.report(tmp_path / "r.html")
    page = visit(tmp_path / "r.html", width=360)
    worst_first = names[np.argsort([own.f1.value for own in evaluation.per_class], kind="stable")]
    assert page.locator("#per-class th[scope=row]").all_inner_texts() == worst_first.tolist()
    assert page.locator('[data-figure="matrix"] .ytick').all_text_contents() == names.tolist()
    cells = page.locator('[data-figure="matrix"] .heatmap-label').all_text_contents()
    assert sorted(filter(None, cells)) == sorted(str(n) for n in np.ravel(evaluation.matrix) if n)
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.eval_on_selector("#matrix .scrolls", "(box) => box.scrollTo(400, 0)")
    wait_for_figures(page)
    assert page.locator('[data-figure="matrix"] .ytick').first.bounding_box()["x"] > 0
    page.eval_on_selector("#matrix .scrolls", "(box) => box.scrollTo(0, 0)")

    # Paper is laid out with no chance to draw again, so the wide matrix must shrink as it is.
    ((card, width, height),) = figure_boxes(page)
    page.evaluate("resizing.disconnect()")
    page.emulate_media(media="print")
    ((paper, printed_width, printed_height),) = figure_boxes(page)
    assert width > 2 * card and printed_width == pytest.approx(paper, abs=1)
    assert printed_height / printed_width == pytest.approx(height / width, abs=0.01)
    box = page.locator(".hm").bounding_box()
    assert box["x"] + box["width"] <= 360


@pytest.fixture
def graded(visit, run, tmp_path):
    """A report on a score of five grades and on one with too many values to stop at them all."""
    random = np.random.default_rng(0)
    sick = random.random(1_500) < 0.3
    grade = np.clip(np.round(random.normal(2 + 2 * sick)), 1, 5)
    scores = {"grade": grade, "level": random.normal(sick)}
    pl.DataFrame({"y": sick} | scores).write_csv("s.csv")
    run(*GRADED, "--score", "grade", "--score", "level", "--report", "r.html")
    return visit(tmp_path / "r.html"), sick, scores


def test_figures_follow_the_window_and_no_control_hides_under_the_slider(graded):
    page, *_ = graded
    for width, height in [(1100, 800), (844, 390), (390, 844)]:
        page.set_viewport_size({"width": width, "height": height})
        wait_for_figures(page)
        boxes = figure_boxes(page)
        assert len(boxes) == 11 and all(box == [box[0], box[0], 280] for box in boxes)
        assert page.evaluate("document.documentElement.scrollWidth") == width
    for control in ("#cost-fn", "#beta", ".keep .copy"):
        page.eval_on_selector(control, "(c) => scrollBy(0, c.getBoundingClientRect().top - 40)")
        page.focus(control)
        bar = page.locator(".dial").bounding_box()
        assert page.locator(control).bounding_box()["y"] >= bar["y"] + bar["height"]


def test_a_typed_threshold_gives_the_command_lines_counts_or_says_that_it_cannot(graded, run):
    page, sick, scores = graded
    for value in (2, 2.0001, 4.99, 5, 1, -3, 77):
        type_threshold(page, value)
        printed = run(*GRADED, "--score", "grade", "--threshold", value, "--json").out
        assert shown_counts(page) == json.loads(printed)["confusion"]
        assert not page.inner_text("#inexact")
    type_threshold(page, 2)
    assert page.inner_text(".command").endswith("--threshold 2")
    page.press("#typed", "ArrowUp")
    assert page.input_value("#typed") == "2.5"
    page.click("#raise")
    assert page.input_value("#typed") == "3.5"
    page.click("#lower")
    page.press("#typed", "ArrowDown")
    assert page.input_value("#typed") == "1.5"

    page.select_option("#model", "level")
    said = []
    for value in (0.5, -1, 0.123456, 0.234567, -0.345678):
        type_threshold(page, value)
        used = float(page.input_value("#typed"))
        c = ConfusionMatrix.from_labels(sick, scores["level"] >= used)
        assert shown_counts(page) == vars(c)
        said.append(f"no counts for {value}" in page.inner_text("#inexact"))
        assert said[-1] == (used != value)
    assert said[:2] == [False, False] and any(said)

    # The message appears as the box loses the focus, in the middle of a click on Copy.
    page.click("#reset")
    page.fill("#typed", str((0.5, -1, 0.123456, 0.234567, -0.345678)[said.index(True)]))
    page.eval_on_selector(".keep", "(card) => card.scrollIntoView({block: 'end'})")
    page.add_style_tag(content="* { overflow-anchor: none } #inexact:not(:empty) { height: 60px }")
    page.click(".keep .copy", delay=50)
    assert page.inner_text("#inexact") and page.inner_text(".keep .copy") == "Copied"
    assert page.inner_text(".command").endswith(page.input_value("#typed"))


@pytest.fixture
def banded(tmp_path):
    """The path of a report with costs, bands and subgroups, and its model."""
    options = {"goal": "cost:fp=1,fn=2", "review": "recall:0.9", "by": "plan", "tune": False}
    model = ginigrove.train(churn(), "left", trees=20, **options)
    model.report(tmp_path / "r.html")
    return tmp_path / "r.html", model


def test_every_count_follows_the_slider_or_names_its_own_threshold(visit, banded):
    path, model = banded
    page = visit(path)
    outside = page.locator("main > :is(section, details):not(#explorer)")
    before = outside.all_inner_texts()
    numbers = page.locator("#explorer").evaluate(NUMBERS)
    type_threshold(page, 0.1)
    c = model.decide(threshold=0.1, review=None).evaluation.confusion
    assert shown_counts(page) == vars(c) != vars(model.evaluation.confusion)
    # In the slider's own section, every count and share has changed.
    moved = page.locator("#explorer").evaluate(NUMBERS)
    assert len(numbers) > 10 and all(a != b for a, b in zip(numbers, moved, strict=True))
    # The other sections are as they were, and each says so before its first figure.
    assert outside.all_inner_texts() == before
    scopes = {
        each.get_attribute("id"): each.locator(".scope").inner_text() for each in outside.all()
    }
    own = f"At the model's own threshold, {model.threshold!r}."
    assert {key for key in scopes if scopes[key] == own} == {
        "decision",
        "trust",
        "by_1",
        "provenance",
    }
    assert set(scopes.values()) == {own, "At any threshold."}
    assert "The three bands" in page.inner_text("#decision")
    assert page.locator("body.moved").count() == 1


def test_a_page_opens_short_unfolds_to_print_and_hides_nothing_on_a_phone(visit, banded):
    page = visit(banded[0], width=360, unfolded=False)
    assert page.locator(".plot:visible").count() == 4
    assert "which has a starred gap" in page.locator("#by_1 .swipe").first.inner_text()
    for box in ("#cost-fn", "#typed"):
        page.fill(box, "25000000.125")
        assert page.eval_on_selector(box, "(box) => box.scrollWidth <= box.clientWidth")
    names = page.eval_on_selector_all("[data-save]", "(all) => all.map((b) => b.ariaLabel)")
    assert len(set(names)) == len(names) > 30

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    assert page.locator(".plot:has(.trace)").count() == len(names) / 2
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details[open]").count() == 0
