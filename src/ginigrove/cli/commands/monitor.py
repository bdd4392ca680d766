"""`ginigrove monitor`."""

import typer

from ginigrove.cli.commands import options
from ginigrove.cli.output.terminal import progress_bar, say, say_json, tell_report, tell_warnings
from ginigrove.tables.options import ReadOptions

_ALARM = 1


@options.with_flags(reading=options.reading_flags)
def monitor(
    model: options.ModelPath,
    data: options.Data,
    *,
    by: options.By = None,
    weight: options.Weight = None,
    report: options.Report = None,
    json: options.Json = False,
    reading: ReadOptions,
) -> None:
    """Check without labels that a model still fits. The exit status is 1 if rows have shifted."""
    page = options.checked_report(report, model, data)
    with progress_bar():
        from ginigrove.cli.output.monitoring import monitor_lines
        from ginigrove.workflow.model.monitoring import monitor_model
        from ginigrove.workflow.model.storage import load_state

        result = monitor_model(load_state(model), data, reading, by, weight)
        if page is not None:
            result.report(page)
    if json:
        say_json(result.to_dict())
    else:
        say(monitor_lines(result.to_dict()))
    tell_warnings(result.warnings)
    tell_report(page)
    if result.alarm:
        raise typer.Exit(_ALARM)
