"""`ginigrove monitor`."""

import typer

from ginigrove.cli.commands import options
from ginigrove.cli.output.terminal import progress_bar, say, say_json, tell_report, tell_warnings
from ginigrove.workflow.inputs.options import JobOptions

_ALARM = 1


@options.with_flags(JobOptions, only=("by", "weight"))
def monitor(
    model: options.ModelPath,
    data: options.Data,
    *,
    report: options.Report = None,
    details: options.Details = False,
    json: options.Json = False,
    given: options.Keywords,
) -> None:
    """Check without labels that a model still fits. The exit status is 1 if rows have shifted.

    \b
    Example:
      ginigrove monitor churn.grove june.csv --report june.html
    """
    job, page = JobOptions.from_keywords(given), options.checked_report(report, model, data)
    with progress_bar():
        from ginigrove.cli.output.text import section_lines
        from ginigrove.report.sections.monitor_advice import monitor_advice
        from ginigrove.report.sections.monitoring import monitor_sections
        from ginigrove.workflow.model.monitoring import monitor_model
        from ginigrove.workflow.model.storage import load_state

        result = monitor_model(load_state(model), data, job)
        if page is not None:
            result.report(page)
    found = result.to_dict()
    if json:
        say_json(found)
    else:
        sections = monitor_sections(found, names_rare_levels=True)
        if not details:
            sections.append(monitor_advice(found, on_page=False))
        say(section_lines(sections, details=details))
    tell_warnings(result.warnings)
    tell_report(page)
    if result.alarm:
        raise typer.Exit(_ALARM)
