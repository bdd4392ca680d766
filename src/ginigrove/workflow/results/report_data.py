"""The scored rows behind an evaluation, which are summarised only when a report is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation.results import Performance, stored_label
from ginigrove.metrics.inputs import Array, as_scores
from ginigrove.metrics.labels import encode, label_list
from ginigrove.report.content import ScoreSummary
from ginigrove.workflow.results.score_summary import summarise_classes, summarise_cut


class LabelledScores(NamedTuple):
    truth: Array
    """Whether each row is positive or, with no positive class, its column of `scores`."""
    scores: Array
    calibrate: Callable[[Array], Array] | None = None
    repeats: Array | None = None


@dataclass(frozen=True, eq=False)
class ReportData:
    rows: LabelledScores | None = None
    score_name: str = "probability"
    """Empty for predicted labels."""
    inputs: tuple[Path, ...] = ()
    """The files that it came from, which a report must not replace."""
    can_decide: bool = False
    """Whether the scores are those that a model's own threshold cuts."""


def labelled_scores(
    evaluation: Performance, truth: Any, scores: Any, classes: Sequence[Any] | None
) -> LabelledScores | None:
    """From the arguments that gave `evaluation`. A copy, since the caller may change them later."""
    coded = encode(truth)
    values = as_scores(scores, len(coded.codes))
    labels = list(map(stored_label, coded.labels))
    columns = labels if classes is None else list(map(stored_label, label_list(classes, "classes")))
    if evaluation.positive is None:
        places = np.array([columns.index(label) if label in columns else -1 for label in labels])
        return LabelledScores(places[coded.codes], values.copy())
    if values.ndim == 2:
        if evaluation.positive not in columns:
            return None
        values = values[:, columns.index(evaluation.positive)]
    is_positive = np.array([label == evaluation.positive for label in labels])
    return LabelledScores(is_positive[coded.codes], values.copy())


def summarise(rows: LabelledScores | None, threshold: float | None) -> ScoreSummary:
    if rows is None:
        return ScoreSummary()
    scores = rows.scores if rows.calibrate is None else rows.calibrate(rows.scores)
    if threshold is None:
        return summarise_classes(rows.truth, scores)
    return summarise_cut(rows.truth, scores, threshold, rows.repeats)
