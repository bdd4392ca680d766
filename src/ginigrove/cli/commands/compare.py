"""`ginigrove compare`."""

from ginigrove.cli.commands.options import (
    Data,
    Json,
    Report,
    checked_report,
    training_flags,
    with_flags,
)
from ginigrove.cli.output.terminal import progress_bar, say, say_json, tell_report, tell_warnings
from ginigrove.workflow.inputs.options import TrainOptions


@with_flags(options=training_flags)
def compare(
    data: Data, *, report: Report = None, json: Json = False, options: TrainOptions
) -> None:
    """Set the forest beside logistic regression, an SVM and boosting."""
    page = checked_report(report, data, options.test)
    with progress_bar():
        from ginigrove.cli.output.learners import learner_lines, verdict
        from ginigrove.workflow.compare.learners import compare_models, comparison_content

        result = compare_models(data, options)
        if page is not None:
            from ginigrove.workflow.results.reporting import write_report

            write_report(comparison_content(result, verdict(result)), page)
    if json:
        say_json(result.to_dict())
    else:
        say(learner_lines(result))
    tell_warnings(result.warnings)
    tell_report(page)
