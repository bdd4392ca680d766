"""`ginigrove compare`."""

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import Data, Json, Report, checked_report, with_flags
from ginigrove.cli.output.terminal import progress_bar, say, say_json, tell_report, tell_warnings
from ginigrove.workflow.inputs.options import TrainOptions


@with_flags(training=options.training_flags)
def compare(
    data: Data, *, report: Report = None, json: Json = False, training: TrainOptions
) -> None:
    """Set the forest beside logistic regression, an SVM and boosting."""
    page = checked_report(report, data, training.test)
    with progress_bar():
        from ginigrove.cli.output.learners import learner_lines, verdict
        from ginigrove.workflow.compare.learners import compare_models, comparison_content
        from ginigrove.workflow.results.evaluation import write_report

        result = compare_models(data, training)
        if page is not None:
            write_report(comparison_content(result, verdict(result)), page)
    if json:
        say_json(result.to_dict())
    else:
        say(learner_lines(result))
    tell_warnings(result.warnings)
    tell_report(page)
