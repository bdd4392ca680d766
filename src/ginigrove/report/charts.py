"""Which charts a report has."""

from typing import Any

from ginigrove.report import class_charts
from ginigrove.report.content import Content
from ginigrove.report.drawing import Chart, literal
from ginigrove.report.forest_charts import forest_charts
from ginigrove.report.group_charts import decile_charts, subgroup_charts
from ginigrove.report.threshold_charts import (
    decision_curve,
    precision_recall,
    roc,
    threshold_charts,
)
from ginigrove.report.words import has_only_flags


def static_charts(content: Content) -> dict[str, Chart]:
    """Draw the charts that do not follow the slider."""
    if has_only_flags(content.evaluation):
        return {}
    charts = {"calibration": class_charts.calibration(content.entries)}
    if content.evaluation.positive is None:
        charts["matrix"] = class_charts.matrix(content.evaluation)
    if not content.thresholded:
        charts |= threshold_charts(content.entries[0])
    if len(rivals := content.scored) > 1:
        charts["compared_precision_recall"] = precision_recall(rivals)
        charts["compared_roc"] = roc(rivals)
    charts |= forest_charts(content)
    charts["decision_curve"] = decision_curve(rivals or content.entries)
    charts |= decile_charts(content.evaluation.deciles, content.entries[0].name)
    for place, (model, column, subgroups) in enumerate(content.subgroups, 1):
        charts |= subgroup_charts(f"by_{place}", model.name, column, subgroups)
    return {key: chart for key, chart in charts.items() if chart is not None}


def plotly_figures(content: Content) -> dict[str, Any]:
    """The report's figures as `plotly.graph_objects.Figure`s, each with its title."""
    from plotly.graph_objects import Figure

    charts = threshold_charts(content.entries[0]) | static_charts(content)
    return {
        key: Figure(chart.figure).update_layout(
            template="none",
            title={"text": literal(chart.title), "x": 0.01, "y": 0.97, "yanchor": "top"},
            height=chart.figure["layout"]["height"] + 120,
            margin_t=80,
        )
        for key, chart in charts.items()
    }
