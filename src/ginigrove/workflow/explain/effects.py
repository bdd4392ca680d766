"""The logistic learner's own terms: each number's curve, and each level's odds ratio."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from ginigrove.learners.logistic import LogisticMember
from ginigrove.learners.member import Floats
from ginigrove.runtime.records import malformed
from ginigrove.runtime.spelling import label_text
from ginigrove.workflow.explain.features import Feature, Kind
from ginigrove.workflow.explain.samples import Sample
from ginigrove.workflow.predict.predictor import Predictor

LogOdds = Annotated[float, Meta(ge=-1e100, le=1e100)]
_MOST_LEVELS, _CLASSES_SHOWN = 50, 5


@dataclass(frozen=True)
class Effect:
    """What one feature adds to the log odds, before calibration. An average row has 0."""

    column: str
    name: str
    kind: Kind
    values: tuple[float, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    log_odds: tuple[tuple[LogOdds, ...], ...]
    """Classes by values."""
    missing: tuple[LogOdds, ...] | None
    """By class. None if the column had no missing cells."""
    levels_left_out: int
    reference: str | None
    """A category's commonest level, or the lower of a number's only two values."""
    odds_ratios: tuple[tuple[Annotated[float, Meta(gt=0)], ...], ...] | None
    """Classes by levels, against the reference."""

    def __post_init__(self) -> None:
        tables = (self.log_odds, self.odds_ratios or self.log_odds)
        by_value = {len(self.values), len(self.labels), *(len(r) for t in tables for r in t)}
        by_class = {len(self.classes), len(self.missing or self.classes), *map(len, tables)}
        if len(by_value) > 1 or len(by_class) > 1 or not (self.values and self.classes):
            raise malformed("effects", "has lists that are empty or of different lengths")


def effect_of(predictor: Predictor, feature: Feature, column: int, sample: Sample) -> Effect:
    """Of the matrix's `column`. The model's first member is the logistic one."""
    member, positive = predictor.blend.members[0], predictor.calibrator.positive
    assert isinstance(member, LogisticMember)
    (knots, terms), cells = member.curve(column), sample.matrix.cells[:, column]
    terms = predictor.blend.weights[0] * np.vstack([terms, member.missing[column]])
    terms = np.hstack([-terms, terms]) if terms.shape[1] == 1 else terms
    widest = np.argsort(-np.ptp(terms, axis=0), kind="stable")[:_CLASSES_SHOWN].tolist()
    codes = widest if positive is None else [positive]
    shown, base, reference, ratios = np.arange(len(knots)), None, None, None
    present, kind = ~np.isnan(cells), feature.kind
    if feature.levels:
        counts = np.bincount(cells[present].astype(int), sample.row_weights[present], len(knots))
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        base = int(counts.argmax())
    elif len(knots) == 2 and feature.part is None and np.isin(cells[present], knots).all():
        base, kind = 0, "category"  # an indicator, such as 0 and 1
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
