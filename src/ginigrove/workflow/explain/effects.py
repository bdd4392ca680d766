"""Curves over one feature's values, and the logistic learner's own terms as such curves."""

from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from msgspec import Meta

from ginigrove.learners.logistic import LogisticMember
from ginigrove.learners.member import Floats
from ginigrove.runtime.records import malformed
from ginigrove.runtime.spelling import label_text
from ginigrove.workflow.explain.features import Feature, Kind
from ginigrove.workflow.explain.samples import DiagnosticSample
from ginigrove.workflow.predict.predictor import Predictor

LogOdds = Annotated[float, Meta(ge=-1e100, le=1e100)]
_MOST_LEVELS, CLASSES_SHOWN = 50, 5


@dataclass(frozen=True)
class Curve:
    """Figures for some classes at some values of one feature. Subclasses hold the figures."""

    tables: ClassVar[tuple[str, ...]]
    """The names of the fields that hold figures as classes by values."""
    column: str
    name: str
    """The column's name with its unit, or with the part of a date."""
    kind: Kind
    values: tuple[float, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    missing: tuple[float, ...] | None
    """Each class's figure for a missing cell. It is None if the column had no missing cells."""
    levels_left_out: int

    def check(self, stored_as: str) -> None:
        """Refuse the curve of a model file if its lists do not fit together."""
        tables = [table for name in self.tables if (table := getattr(self, name)) is not None]
        by_value = {len(self.values), len(self.labels), *map(len, chain(*tables))}
        by_class = {len(self.classes), len(self.missing or self.classes), *map(len, tables)}
        if len(by_value) > 1 or len(by_class) > 1 or not (self.values and self.classes):
            raise malformed(stored_as, "has lists that are empty or of different lengths")

    def without(self, levels: set[str]) -> Self | None:
        """Return the curve without these levels, or None if it has no others."""
        is_kept = [label not in levels for label in self.labels]
        if not any(is_kept):
            return None

        def kept(by_value: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(compress(by_value, is_kept))

        changes: dict[str, Any] = {"values": kept(self.values), "labels": kept(self.labels)}
        for name in self.tables:
            if table := getattr(self, name):
                changes[name] = tuple(map(kept, table))
        return replace(self, levels_left_out=self.levels_left_out + is_kept.count(False), **changes)


@dataclass(frozen=True)
class Effect(Curve):
    """What one feature adds to the log odds, before calibration. An average row has 0."""

    tables = ("log_odds", "odds_ratios")
    missing: tuple[LogOdds, ...] | None
    log_odds: tuple[tuple[LogOdds, ...], ...]
    reference: str | None
    """A category's commonest level, or the lower of a number's only two values."""
    odds_ratios: tuple[tuple[Annotated[float, Meta(gt=0)], ...], ...] | None
    """The odds ratio of each level against the reference, if there is one."""

    def __post_init__(self) -> None:
        self.check("effects")


def effect_of(
    predictor: Predictor, feature: Feature, column: int, sample: DiagnosticSample
) -> Effect:
    """Return the effect of the matrix's `column`. The model's first member must be logistic."""
    member, positive = predictor.blend.members[0], predictor.calibrator.positive
    assert isinstance(member, LogisticMember)
    knots, terms = member.curve(column)
    cells = sample.matrix.cells[:, column]
    terms = predictor.blend.weights[0] * np.vstack([terms, member.missing[column]])
    terms = np.hstack([-terms, terms]) if terms.shape[1] == 1 else terms
    widest = np.argsort(-np.ptp(terms, axis=0), kind="stable")[:CLASSES_SHOWN].tolist()
    codes = widest if positive is None else [positive]
    shown = np.arange(len(knots))
    base = reference = ratios = None
    present, kind = ~np.isnan(cells), feature.kind
    if feature.levels:
        counts = np.bincount(cells[present].astype(int), sample.row_weights[present], len(knots))
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        base = int(counts.argmax())
    elif len(knots) == 2 and feature.part is None and np.isin(cells[present], knots).all():
        base, kind = 0, "category"  # It is an indicator, such as 0 and 1.
    if base is not None:
        reference = feature.text(knots[base])
        ratios = _rows(np.exp((terms[shown] - terms[base]).clip(-700, 700))[:, codes])
    return Effect(
        column=feature.column.name,
        name=feature.title,
        kind=kind,
        values=tuple(map(feature.value, knots[shown])),
        labels=tuple(map(feature.text, knots[shown])),
        classes=tuple(label_text(predictor.classes[code]) for code in codes),
        log_odds=_rows(terms[shown][:, codes]),
        missing=tuple(terms[-1, codes].tolist()) if np.isnan(cells).any() else None,
        levels_left_out=len(knots) - len(shown),
        reference=reference,
        odds_ratios=ratios,
    )


def _rows(by_value: Floats) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, by_value.T.tolist()))
