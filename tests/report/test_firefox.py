"""The report in Firefox. These tests need `firefox-esr` and `pip install marionette-driver`."""

import shutil

import pytest

import ginigrove
from tests.report.helpers import churn

marionette = pytest.importorskip("marionette_driver.marionette")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
ENTER, HOME = "\ue007", "\ue011"

pytestmark = [
    pytest.mark.skipif(FIREFOX is None, reason="Firefox is not on PATH"),
    pytest.mark.filterwarnings("ignore"),
]


@pytest.fixture(scope="module")
def model():
    options = {"goal": "cost:fp=1,fn=2", "review": "recall:0.9", "by": "plan", "tune": False}
    return ginigrove.train(churn(), "left", trees=20, **options)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    log = tmp_path_factory.mktemp("firefox") / "gecko.log"
    driver = marionette.Marionette(bin=FIREFOX, port=0, headless=True, gecko_log=str(log))
    driver.start_session()
    yield driver
    driver.cleanup()


@pytest.fixture
def page(firefox, model, tmp_path):
    model.report(tmp_path / "r.html")
    firefox.set_window_rect(width=1280, height=900)
    firefox.navigate((tmp_path / "r.html").as_uri())
    return firefox


def one(page, selector):
    return page.find_element("css selector", selector)


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
    return page.execute_script(script, [selector])


def counts(page):
    return {key: int(one(page, f"#explorer td.{key} b").text) for key in ("tp", "fp", "fn", "tn")}


def retype(page, selector, keys):
    page.execute_script("arguments[0].focus(); arguments[0].select()", [one(page, selector)])
    page.actions.sequence("key", "keyboard").send_keys(keys).perform()


def test_the_slider_moves_its_own_section_and_the_others_name_their_threshold(page, model):
    others = "main > :is(section, details):not(#explorer)"
    before = texts(page, f"{others} :is(p, td)")
    assert counts(page) == vars(model.evaluation.confusion)
    retype(page, "#typed", f"0.1{ENTER}")
    assert counts(page) == vars(model.decide(threshold=0.1, review=None).evaluation.confusion)
    assert texts(page, f"{others} :is(p, td)") == before
    assert len(texts(page, f"{others} .scope")) == len(texts(page, others))
    assert repr(model.threshold) in one(page, "#by_1 .scope").text
    one(page, "#slider").send_keys(HOME)
    assert counts(page)["fn"] == counts(page)["tn"] == 0
    one(page, "#cheapest").click()
    assert counts(page) == vars(model.evaluation.confusion)


def test_copy_takes_a_threshold_that_is_still_being_typed(page):
    retype(page, "#typed", "0.25")
    one(page, ".keep .copy").click()
    assert one(page, ".keep .copy").text == "Copied"
    assert page.execute_script("return String(getSelection())").endswith("--threshold 0.25")


def test_a_box_shows_all_its_digits(page):
    retype(page, "#cost-fn", "25000000")
    box = one(page, "#cost-fn")
    assert box.get_property("value") == "25000000"
    assert box.get_property("scrollWidth") <= box.get_property("clientWidth")


def test_folded_charts_are_drawn_for_printing(page):
    assert len(texts(page, ".plot:has(.trace)")) == 4
    page.execute_script("window.dispatchEvent(new Event('beforeprint'))")
    assert len(texts(page, ".plot:has(.trace)")) == len(texts(page, ".plot")) > 15
