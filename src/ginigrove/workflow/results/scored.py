"""The one record of scored rows, from which every command takes its figures and its warnings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.rule import DecisionRule
from ginigrove.metrics.labels import EncodedLabels
from ginigrove.runtime.errors import Notice
from ginigrove.workflow.inputs.metadata import Metadata
from ginigrove.workflow.results.facts import Proxies

if TYPE_CHECKING:
    from ginigrove.workflow.inputs.rows import LabelledRows

Kind = Literal["model", "scores", "low_scores", "predicted"]
_NO_METADATA = Metadata()


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Labelled rows, and what one model makes of them.

    A model keeps only the first five fields and the notices, with its scores before calibration.
    """

    codes: NDArray[Any]
    """Each row's index into `classes`."""
    scores: Any
    """The positive class's scores, a column for each class, or labels if `kind` is "predicted"."""
    groups: Any = None
    repeats: NDArray[np.integer[Any]] | None = None
    """For merged counts, the number of rows that each item stands for. Their scores lie from the
    item's own up to the next item's."""
    metadata: Metadata = _NO_METADATA
    _: KW_ONLY
    notices: tuple[Notice, ...] = ()
    """The warnings that arose in reading the rows."""

    classes: Sequence[Any] = ()
    positive: Any = None
    """The label of the positive class, if it has been named."""
    target: str | None = None
    reading: str | None = None
    inputs: tuple[Path, ...] = ()
    """The files that the rows came from, which a report must not replace."""
    source: str = "test"
    """How the rows were held out: "oob", "cv" or "test"."""
    note: str = ""
    """A sentence on how the rows were drawn or merged."""
    n_unlabelled: int = 0
    """The number of the table's other rows, which have no label."""

    kind: Kind = "model"
    """"model" is for the probabilities of a ginigrove model. The others are a user's own."""
    columns: Sequence[Any] | None = None
    """The class of each column of scores, where that order is not the order of `classes`."""
    rule: DecisionRule | None = None
    """The model's own rule, if the model is to be judged by it."""
    base_rate: float | None = None
    """The share of positives that the probabilities were calibrated to, if not that of the rows."""
    calibrated_here: bool = False
    """Whether the probabilities were calibrated on these very rows."""
    unlabelled: Any = None
    """The scores of the rows that have no label, where they are known."""
    usual: "ScoredRows | None" = None
    """The model's own held-out rows, which show how its scores are usually spread."""
    proxies: dict[str, Proxies] | None = None
    """The model's columns that stand in for each --by column of these rows."""

    @property
    def truth(self) -> EncodedLabels:
        codes = self.codes.astype(np.intp, copy=False) if len(self.classes) > 2 else self.codes
        return EncodedLabels(list(self.classes), codes)

    def counts(self, n_classes: int) -> NDArray[np.int64]:
        """Return the number of rows of each class."""
        return np.bincount(self.codes, self.repeats, n_classes).astype(np.int64)


def scored_rows(rows: "LabelledRows", scores: Any, some: Any = slice(None)) -> ScoredRows:
    """Return `some` of the rows, with their `scores`, but without the table's warnings."""
    return ScoredRows(
        rows.codes[some],
        scores,
        None if rows.groups is None else rows.groups[some],
        metadata=rows.metadata.take(some),
        classes=rows.classes,
        target=rows.target,
        reading=rows.reading,
        n_unlabelled=rows.n_unlabelled,
    )
