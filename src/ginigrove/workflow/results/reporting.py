"""From a model, an evaluation or a comparison to what its report shows, and to the file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ginigrove.report.content import Command, Content, Entry, ScoreSummary
from ginigrove.report.page import page
from ginigrove.report.words import leaders, verdict
from ginigrove.runtime.files import PathLike, report_path, write_files
from ginigrove.runtime.records import to_json
from ginigrove.workflow.evaluate.evaluating import warnings_of
from ginigrove.workflow.results.evaluation import Comparison, Evaluation
from ginigrove.workflow.results.notices import thinned
from ginigrove.workflow.results.score_summary import summarise_classes, summarise_cut

if TYPE_CHECKING:
    from ginigrove.workflow.compare.learners import LearnerComparison
    from ginigrove.workflow.model.model import Model

_UNSAVED = "model.grove"
_TREE_DEPTH = 3


def write_report(content: Content, path: PathLike) -> None:
    write_files({report_path(path, content.inputs): report_bytes(content)})


def report_bytes(content: Content) -> bytes:
    return page(content).encode()


def model_content(model: "Model") -> Content:
    from ginigrove.workflow.explain.tree_view import view_tree

    content = result_content(model.evaluation, {"": [decide_command(model._path)]})
    return replace(
        content,
        diagnostics=to_json(model._insight),
        tree=to_json(view_tree(model._predictor, 0, _TREE_DEPTH)),
        positive_column=model._predictor.scale.positive,
        inputs=(*content.inputs, *filter(None, [model._path])),
    )


def result_content(
    result: Evaluation | Comparison,
    commands: Mapping[str, Sequence[Command]] | None = None,
    *,
    drawn: bool = True,
) -> Content:
    """`commands` are by the name of a model. A lone evaluation's is empty."""
    compared = result if isinstance(result, Comparison) else None
    evaluations = {"": result} if isinstance(result, Evaluation) else result.evaluations
    entries = [
        Entry(
            name,
            evaluation,
            _scored(evaluation) if drawn else ScoreSummary(),
            evaluation._backing.score_name,
            tuple((commands or {}).get(name, ())),
        )
        for name, evaluation in evaluations.items()
    ]
    if compared is not None:
        best = max(leaders(compared) or evaluations, key=lambda name: _merit(compared, name))
        entries.sort(key=lambda entry: entry.name != best)
    first = evaluations[entries[0].name]
    return Content(
        tuple(entries),
        first.basis or f"{first.rows:,} rows",
        first.reading,
        tuple(thinned(warnings_of(result))),
        compared,
        "" if compared is None else verdict(compared),
        importance=first.importance,
        inputs=first._backing.inputs,
    )


def contest_content(contest: "LearnerComparison", its_verdict: str) -> Content:
    """Here the question is about the forest, so it comes first and is in every pair."""
    from ginigrove.workflow.compare.learners import FOREST

    content = result_content(contest.comparison)
    by_name = {entry.name: entry for entry in content.entries}
    pairs = tuple(d for d in contest.comparison.differences if d.first == FOREST)
    return replace(
        content,
        entries=tuple(
            replace(by_name[name], description=model.description)
            for name, model in contest.models.items()
        ),
        warnings=tuple(thinned(contest.warnings)),
        comparison=replace(contest.comparison, differences=pairs),
        verdict=its_verdict,
    )


def decide_command(saved: Path | None) -> Command:
    path = saved or Path(_UNSAVED)
    decided = path.with_name(f"{path.name.removesuffix('.grove')}-decided.grove")
    purpose = "To save a model that uses this threshold, run:"
    if saved is None:
        purpose = f"Once the model is saved as {_UNSAVED}, this makes one that uses this threshold:"
    return Command(purpose, ("decide", path_word(path), "-o", path_word(decided)))


def path_word(path: Path) -> str:
    """A name that begins with a dash would be taken for a flag."""
    return f"./{path}" if str(path).startswith("-") and str(path) != "-" else str(path)


def _scored(evaluation: Evaluation) -> ScoreSummary:
    if (rows := evaluation._backing.rows) is None:
        return ScoreSummary()
    scores = rows.scores if rows.calibrate is None else rows.calibrate(rows.scores)
    if evaluation.threshold is None:
        return summarise_classes(rows.truth, scores)
    return summarise_cut(rows.truth, scores, evaluation.threshold, rows.repeats)


def _merit(comparison: Comparison, name: str) -> float:
    value = comparison.evaluations[name].metrics[comparison.metric].value
    return -math.inf if math.isnan(value) else -value if comparison.metric == "cost" else value
