"""The report as one HTML file, and the short form that a notebook shows."""

import base64
import functools
import hashlib
import math
import re
from collections.abc import Sequence
from importlib.metadata import distribution
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from ginigrove.metrics.formulas import Counts
from ginigrove.report import decision_words, model_words, words
from ginigrove.report.charts import static_charts
from ginigrove.report.class_charts import matrix_pixels
from ginigrove.report.content import Content, ModelResult
from ginigrove.report.drawing import Chart, Json
from ginigrove.report.forest_charts import LEADING_COLUMNS
from ginigrove.report.threshold_charts import priorities, threshold_charts
from ginigrove.runtime.text import counted, printable, shell_line

_ASSETS = files("ginigrove.report") / "assets"
_LISTED_COLUMNS = 500
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; script-src "


def page(content: Content) -> str:
    moving = list(map(threshold_charts, content.thresholded))
    return render(
        "page.html",
        static_charts(content),
        moving[0] if moving else None,
        list(map(_slider_data, content.thresholded, moving)),
        content=content,
        priorities=priorities(content.evaluation),
        matrix_pixels=matrix_pixels(len(content.evaluation.labels)),
        leading_columns=LEADING_COLUMNS,
        listed_columns=_LISTED_COLUMNS,
    )


def render(
    template: str,
    charts: dict[str, Chart],
    moving: dict[str, Chart] | None = None,
    sliders: Sequence[Json] = (),
    **variables: Any,
) -> str:
    """A page that extends shell.html and places every chart. Those in `moving` follow a slider."""
    # `files` would import Plotly's Python.
    plotly: Any = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    scripts = [file.read_text("utf-8") for file in (plotly, _ASSETS / "report.js")]
    return _template(template).render(
        variables,
        charts=charts | (moving or {}),
        data={"figures": {key: chart.figure for key, chart in charts.items()}, "models": sliders},
        style=Markup((_ASSETS / "report.css").read_text("utf-8")),
        scripts=list(map(Markup, scripts)),
        # The browser then runs these two scripts and nothing else, and fetches nothing.
        policy=_POLICY + " ".join(map(_digest, scripts)),
    )


def notebook_display(content: Content) -> str:
    """No script and no figure, so it is small and survives a notebook's sanitiser."""
    return _template("notebook.html").render(content=content)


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
        "low": model.low,
        "commands": [printable(re.sub(r"[\t\r\n]", " ", command)) for command in commands],
        "figures": {key: chart.figure for key, chart in charts.items()},
    }


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ginigrove.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    environment.globals |= {"words": words, "counted": counted}
    environment.globals |= {"decision_words": decision_words, "model_words": model_words}
    environment.filters |= {"whole": lambda count: f"{round(count):,}", "percent": words.percent}
    environment.filters["amount"] = words.amount
    environment.tests["nan"] = math.isnan
    return environment.get_template(name)


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
