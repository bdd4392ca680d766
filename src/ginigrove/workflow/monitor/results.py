"""What `monitor` finds. docs/monitor.md describes each field."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ginigrove.evaluation.results import Estimate
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import PathLike, report_path, write_files
from ginigrove.runtime.records import to_json
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import quote
from ginigrove.workflow.monitor.columns import ColumnShift
from ginigrove.workflow.monitor.counts import Count
from ginigrove.workflow.results.notices import thinned


@dataclass(frozen=True)
class Labelled:
    """The numbers of flagged and other rows that have a label, and what the labels measure."""

    flagged_rows: int
    other_rows: int
    precision: Estimate | None
    recall: Estimate | None
    accuracy: Estimate | None = None
    """It takes the place of precision and recall where no class is the positive one."""
    fallen: tuple[str, ...] = ()
    """The names of those figures that are far below what was expected."""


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
        Whether anything has shifted by more than chance, and by enough to matter, or labels show
        that precision or recall has fallen far.
    shifted : tuple of str
        The columns that have shifted, ranked by how far each moves the score.
    flagged : record or None
        The `rows` flagged, the number `expected`, and its usual range, `low` to `high`.
    columns : tuple of records
        Each column's `psi`, `missing` share, and `effect` on the probability.
    implied, held_out : dict
        The "precision" and "recall" that the probabilities imply, and those found in training.
    advice : list of str
    """

    target: str | None
    positive: Label | None
    held_out: dict[str, float]
    assumption: str
    weight: str | None
    by: dict[str, tuple[Period, ...]] | None
    warnings: tuple[Notice, ...]
    _spreads: dict[str, Any]
    """For each leading column: the names of its bins, their expected and found shares, and any
    period that the found ones are of."""
    _inputs: tuple[Path, ...]
    model: str | None = None
    data: str | None = None
    period: tuple[str, str] | None = None

    @property
    def advice(self) -> list[str]:
        """What to do next, as sentences and commands."""
        from ginigrove.report.blocks import spelled
        from ginigrove.report.sections.monitor_advice import next_steps

        return [spelled(step, str, quote) for step in next_steps(self._found(), True)]

    def to_dict(self) -> dict[str, Any]:
        return self._found() | {"advice": self.advice}

    def _found(self) -> dict[str, Any]:
        names = [each.name for each in fields(self) if not each.name.startswith("_")]
        return to_json({name: getattr(self, name) for name in names})

    def report(self, path: PathLike) -> None:
        """Write the report to `path`, in full or not at all: one HTML file, with no network."""
        from ginigrove.report.page import monitor_page

        page = monitor_page(self._found(), self._spreads, thinned(self.warnings))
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
