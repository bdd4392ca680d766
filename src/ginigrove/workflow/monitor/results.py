"""What `monitor` finds. docs/monitor.md describes each field."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ginigrove.evaluation.results import Estimate
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import PathLike, report_path, write_files
from ginigrove.runtime.records import to_json
from ginigrove.runtime.spelling import Label
from ginigrove.workflow.monitor.columns import ColumnShift
from ginigrove.workflow.monitor.counts import Count
from ginigrove.workflow.results.notices import thinned


@dataclass(frozen=True)
class Labelled:
    """The numbers of flagged and other rows that have a label, with precision and recall."""

    flagged_rows: int
    other_rows: int
    precision: Estimate
    recall: Estimate


@dataclass(frozen=True, eq=False)
class Check:
    """How some rows compare with the training rows."""

    rows: int
    alarm: bool
    shifted: tuple[str, ...]
    flagged: Count | None
    decisions: tuple[Count, ...]
    implied: dict[str, float]
    labelled: Labelled | None
    columns: tuple[ColumnShift, ...]


@dataclass(frozen=True, eq=False)
class Period(Check):
    """The check of one level of a `by` column. It lists only the columns that have shifted."""

    level: str


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring(Check):
    """Whether a model still fits some rows, judged without labels. `Model.monitor` gives one.

    Every key of the command line's JSON is an attribute, and `to_dict()` returns that JSON.

    Attributes
    ----------
    alarm : bool
        Whether anything has shifted by more than chance, and by enough to matter.
    shifted : tuple of str
        The columns that have shifted, ranked by how far each moves the score.
    flagged : record or None
        The `rows` flagged, the number `expected`, and its usual range, `low` to `high`.
    columns : tuple of records
        Each column's `psi`, `missing` share, and `effect` on the probability.
    implied, held_out : dict
        The "precision" and "recall" that the probabilities imply, and those found in training.
    """

    target: str | None
    positive: Label | None
    held_out: dict[str, float]
    assumption: str
    weight: str | None
    by: dict[str, tuple[Period, ...]] | None
    warnings: tuple[Notice, ...]
    _spreads: dict[str, Any]
    """The bins of each leading column: their names, and their expected and found shares."""
    _inputs: tuple[Path, ...]

    def to_dict(self) -> dict[str, Any]:
        return to_json({key: value for key, value in vars(self).items() if key[0] != "_"})

    def report(self, path: PathLike) -> None:
        """Write the report to `path`, in full or not at all: one HTML file, with no network."""
        from ginigrove.report.page import monitor_page

        page = monitor_page(self.to_dict(), self._spreads, thinned(self.warnings))
        write_files({report_path(path, self._inputs): page.encode()})

    def __repr__(self) -> str:
        shown: dict[str, Any] = {
            "rows": self.rows,
            "alarm": self.alarm,
            "shifted": self.shifted[:9],
        }
        if self.flagged and self.flagged.expected is not None:
            shown |= {"flagged": self.flagged.rows, "expected": round(self.flagged.expected)}
        return f"Monitoring({', '.join(f'{key}={value!r}' for key, value in shown.items())})"
