"""What `compare` prints: how each model stands to the forest, and what it cost to fit."""

from dataclasses import replace

from ginigrove.cli.output.differences import comparison_lines
from ginigrove.cli.output.summary import paragraphs
from ginigrove.cli.output.terminal import wrapped
from ginigrove.evaluation.results import Difference
from ginigrove.workflow.compare.result import FOREST, LearnerComparison, verdict_text, winner_text


def learner_lines(result: LearnerComparison) -> list[str]:
    shown = tuple(d for d in result.differences if _is_fair(d, result))
    seconds = ["Seconds for one fit"]
    for name, model in result.models.items():
        seconds += wrapped(model.description, f"  {name:<8}  {model.fit_seconds:7.2f}  ")
    figures = comparison_lines(replace(result, differences=shown), verdict_text(result))
    return paragraphs(figures, seconds, _winner_lines(result))


def _winner_lines(result: LearnerComparison) -> list[str]:
    """The command is not wrapped, so that it can be copied."""
    if result.command is None:
        return []
    return [*wrapped(f"{winner_text(result)} To train it:"), f"  {result.command}"]


def _is_fair(d: Difference, result: LearnerComparison) -> bool:
    """Whether to show `d`. Missing a floor raises the goal's figure, so that is not compared."""
    both_meet = result.models[d.first].meets_goal and result.models[d.second].meets_goal
    return d.first == FOREST and (both_meet or d.metric != result.metric)
