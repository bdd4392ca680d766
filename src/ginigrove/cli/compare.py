"""`ginigrove compare`."""

from ginigrove.cli.options import Data, Json, training_flags, with_flags
from ginigrove.cli.terminal import progress_bar, say, say_json, tell_warnings
from ginigrove.workflow.options import TrainOptions


@with_flags(options=training_flags)
def compare(data: Data, *, json: Json = False, options: TrainOptions) -> None:
    """Set the forest beside logistic regression, an SVM and boosting."""
    with progress_bar():
        from ginigrove.cli.contest import contest_lines
        from ginigrove.workflow.compare import compare_models

        contest = compare_models(data, options)
    if json:
        say_json(contest.to_dict())
    else:
        say(contest_lines(contest))
    tell_warnings(contest.warnings)
