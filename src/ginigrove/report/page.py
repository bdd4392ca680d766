"""The HTML renderer: a report as one file, and the short form that a notebook shows."""

import base64
import functools
import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from importlib.metadata import distribution
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ginigrove.metrics.formulas import Counts
from ginigrove.report import words
from ginigrove.report.blocks import Block, Charts, Section, as_text, name, spelled
from ginigrove.report.charts import static_charts
from ginigrove.report.content import Content, ModelResult
from ginigrove.report.drawing import Chart, Json
from ginigrove.report.monitor_charts import monitor_charts
from ginigrove.report.outline import for_sharing, heading, outline
from ginigrove.report.sections.advice import advice
from ginigrove.report.sections.monitor_advice import monitor_advice
from ginigrove.report.sections.monitoring import monitor_sections
from ginigrove.report.threshold_charts import priorities, threshold_charts
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, printable, shell_line

_ASSETS = files("ginigrove.report") / "assets"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; script-src "


def page(content: Content) -> str:
    moving = list(map(threshold_charts, content.thresholded))
    sliders = list(map(_slider_data, content.thresholded, moving))
    sections = for_sharing(outline(content), content.warnings, advice(content, on_page=True))
    return _render(heading(content), sections, static_charts(content), moving[:1], sliders)


def monitor_page(m: Json, spreads: Json, warnings: Sequence[Notice]) -> str:
    """Make the page of a `Monitoring`, from its JSON and the bins of its leading columns."""
    sections = for_sharing(monitor_sections(m), warnings, monitor_advice(m, on_page=True))
    title = f"Does the model of {name(m['target'])} still fit?"
    return _render(title, sections, monitor_charts(m, spreads))


def notebook_display(content: Content) -> str:
    """Make a short form with no script and no chart, which survives a notebook's sanitiser."""
    shown = as_text(for_sharing(outline(content), content.warnings), details=False)
    return " ".join(_template("notebook.html").render(sections=shown, has_slider=False).split())


def _render(
    title: str,
    sections: list[Section],
    static: dict[str, Chart],
    moving: Sequence[dict[str, Chart]] = (),
    sliders: Sequence[Json] = (),
) -> str:
    """Make a whole page. `moving` has the charts that follow the slider, if there is one."""
    charts = static | (moving[0] if moving else {})
    # `files` would import Plotly's Python.
    plotly: Any = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    scripts = [file.read_text("utf-8") for file in (plotly, _ASSETS / "report.js")]
    return _template("page.html").render(
        title=title,
        sections=list(filter(None, (_placed(section, charts) for section in sections))),
        charts=charts,
        has_slider=bool(sliders),
        data={"figures": {key: chart.figure for key, chart in static.items()}, "models": sliders},
        style=Markup((_ASSETS / "report.css").read_text("utf-8")),
        scripts=list(map(Markup, scripts)),
        # The browser then runs these two scripts and nothing else, and fetches nothing.
        policy=_POLICY + " ".join(map(_digest, scripts)),
    )


def _placed(block: Block | None, charts: dict[str, Chart]) -> Block | None:
    """Replace patterns by the keys of the charts that exist, and drop what is then empty."""
    if isinstance(block, Section):
        return replace(block, blocks=[_placed(inner, charts) for inner in block.blocks])
    if isinstance(block, Charts):
        keys = [key for pattern in block.patterns for key in charts if fnmatchcase(key, pattern)]
        return block._replace(patterns=keys) if keys else None
    return block


def _slider_data(model: ModelResult, charts: dict[str, Chart]) -> Json:
    assert model.scores.by_threshold is not None
    thresholds, counts, chosen, above, up_to = model.scores.by_threshold
    kind = float if model.evaluation.weighted else int
    cells = {name: cell.astype(kind).tolist() for name, cell in counts._asdict().items()}
    # What one positive and one negative row count for, at the prevalence in use.
    one_each = Counts(1, 1, counts.tp.max() - 1, counts.fp.max() - 1)
    # A column's name is found whatever its spacing, so a line break in one can become a space.
    commands = [shell_line(*command.words, "--threshold") for command in model.commands]
    return cells | {
        # As text, since JavaScript would spell some of them differently.
        "thresholds": list(map(repr, thresholds.tolist())),
        "above": above.tolist(),
        "upTo": up_to.tolist(),
        "weights": one_each.restated(model.evaluation.prevalence)[:2],
        "chosen": chosen,
        "name": model.name,
        "low": model.low,
        "commands": [printable(re.sub(r"[\t\r\n]", " ", command)) for command in commands],
        "figures": {key: chart.figure for key, chart in charts.items()},
    }


@functools.cache
def _template(file: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ginigrove.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    environment.globals |= {"words": words, "counted": counted, "priorities": priorities}
    environment.filters |= {"named": _named, "chip": _chip}
    environment.filters["bare"] = lambda text: spelled(text, str, str)
    return environment.get_template(file)


def _named(text: str) -> Markup:
    return Markup(spelled(text, lambda plain: escape(printable(plain)), _chip))


def _chip(text: object) -> Markup:
    # bdi stops a right-to-left name from reordering the sentence around it.
    return Markup('<bdi class="name">{}</bdi>').format(printable(str(text)))


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
