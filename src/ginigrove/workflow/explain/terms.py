"""Writing a logistic model's terms in the user's names and units."""

from collections.abc import Iterator, Sequence

import numpy as np

from ginigrove.evaluation.calibration import PADDING
from ginigrove.learners.logistic import LogisticMember, interpolated
from ginigrove.learners.member import Floats
from ginigrove.runtime.spelling import label_text
from ginigrove.workflow.explain.features import Feature, features_of
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.equation import Equation, OddsRatio, Term

_RANGE = (0.1, 0.9)  # A profile knows a number's deciles, and not its quartiles.
_MOST_LOG_ODDS = 700  # Its exponential is still finite.


def equation_of(predictor: Predictor, order: Sequence[str]) -> Equation | None:
    """Return the equation of the logistic learner, with its columns in `order`, or else None."""
    blend, calibrator = predictor.blend, predictor.calibrator
    member = blend.members[0]
    if blend.learner != "logistic" or not isinstance(member, LogisticMember):
        return None
    # Of two classes, the member gives the log odds of the second.
    is_pair, weight = blend.n_classes == 2, blend.weights[0]
    sign = -1.0 if is_pair and calibrator.positive == 0 else 1.0
    terms = []
    for place, feature in enumerate(features_of(predictor.schema, blend.encoding)):
        knots, values = member.curve(place)
        scaled = sign * weight * values + 0.0, sign * weight * member.missing[place] + 0.0
        terms.append(_term(feature, knots, *scaled))
    ranks = {name: rank for rank, name in enumerate(order)}
    codes = [calibrator.positive or 0] if is_pair else range(blend.n_classes)
    fitted = (own for own in (calibrator.of_positive, calibrator.of_classes) if own is not None)
    return Equation(
        tuple(label_text(predictor.classes[code]) for code in codes),
        tuple((sign * (weight * member.intercept + blend.intercept)).tolist()),
        tuple(sorted(terms, key=lambda term: ranks[term.column])),
        {"padding": PADDING} | {name: n for own in fitted for name, n in vars(own).items()},
        len(blend.members) == 1,
    )


def _term(feature: Feature, knots: Floats, values: Floats, missing: Floats) -> Term:
    if feature.kind == "category" and not feature.levels:  # Each month or weekday is listed.
        listed = np.arange(1.0, 13 if feature.part == "month" else 8)
        knots, values = listed, interpolated(knots, values, listed)
    elif feature.part == "date":  # A knot between two days could not be written as a date.
        listed = np.unique([np.floor(knots), np.ceil(knots)])
        knots, values = (
            (knots, values) if feature.has_times else (listed, interpolated(knots, values, listed))
        )
    ratios = []
    for pair in _contrasts(feature, knots):
        own, other = interpolated(knots, values, np.array(pair))
        gaps = np.clip(own - other, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        value, against = map(feature.text, pair)
        ratios.append(OddsRatio(value, against, tuple(np.exp(gaps).tolist())))
    return Term(
        column=feature.column.name,
        name=feature.title,
        kind=feature.kind,
        values=tuple(map(feature.value, knots.tolist())),
        labels=tuple(map(feature.text, knots.tolist())),
        log_odds=tuple(map(tuple, values.T.tolist())),
        missing=tuple(missing.tolist()),
        odds_ratios=tuple(ratios),
    )


def _contrasts(feature: Feature, knots: Floats) -> Iterator[tuple[float, float]]:
    """Yield each level with the commonest, or a number's high value with its low one."""
    profile = feature.column.profile
    assert profile is not None
    if feature.levels:
        commonest = profile.cuts[int(np.argmax(profile.counts[:-2]))]
        yield from ((level, commonest) for level in knots.tolist() if level != commonest)
    elif feature.kind == "number" and len(knots) > 1:
        low, high = knots[[0, -1]].tolist()
        if feature.part is None and feature.large_integers is None and profile.cuts:
            # Each cut begins a bin. The cuts are a sample's deciles, so the shares get some slack.
            below = np.cumsum(profile.counts[:-2]) / max(sum(profile.counts[:-1]), 1)
            places = below.searchsorted(np.array(_RANGE) + 0.03, side="right") - 1
            own = np.array(profile.cuts)[places.clip(0, len(profile.cuts) - 2)].clip(low, high)
            low, high = own.tolist() if own[0] < own[1] else (low, high)
        yield high, low
