"""What `compare` prints: how each model stands to the forest, and what it cost to fit."""

from dataclasses import replace

from ginigrove.cli.differences import comparison_lines
from ginigrove.cli.figures import metric_name
from ginigrove.cli.summary import paragraphs
from ginigrove.cli.terminal import wrapped
from ginigrove.workflow.compare import FOREST, Contest


def contest_lines(contest: Contest) -> list[str]:
    own_pairs = tuple(d for d in contest.comparison.differences if d.first == FOREST)
    lines = comparison_lines(replace(contest.comparison, differences=own_pairs))
    # Its first paragraph is a verdict among equals, and here the question is about the forest.
    return paragraphs(wrapped(_verdict(contest)), lines[lines.index("") + 1 :], _fits(contest))


def _verdict(contest: Contest) -> str:
    better, level, worse = contest.verdict().values()
    goal = contest.comparison.evaluations[FOREST].goal
    missing = [name for name, model in contest.models.items() if not model.meets_goal]
    if len(missing) == len(contest.models):
        return f"No model meets {goal} on these rows, so none wins."
    metric = metric_name(contest.comparison.metric)
    sentences = [
        f"By {metric}, the forest loses to {_listed(better)}." if better else "",
        f"By {metric}, no model beats the forest." if not better else "",
        f"These rows cannot tell it from {_listed(level)}." if level else "",
        f"It beats {_listed(worse)}." if worse else "",
        f"Whatever the figures, {_listed(missing)} cannot meet {goal}." if missing else "",
    ]
    return " ".join(filter(None, sentences))


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _fits(contest: Contest) -> list[str]:
    lines = ["Seconds for one fit"]
    for name, model in contest.models.items():
        lines += wrapped(model.description, f"  {name:<8}  {model.fit_seconds:7.2f}  ")
    return lines
