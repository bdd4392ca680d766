"""Whether equal rows are separate events, which will recur in use, or copies, which count once.

The table's own evidence decides. Without any, every row counts, unless the two readings give
clearly different results: then the user must say which is meant.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.forest.fit.fitter import tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.metrics.ranking_scores import average_precision_score, roc_auc_score
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.checks.copies import Indices, copies_by_id, find_copies, has_equal_rows
from ginigrove.tables.checks.near_copies import find_near_copies
from ginigrove.tables.checks.recurring import is_row_number, is_serial
from ginigrove.tables.columns.labels import Labels
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.matrix import TrainingData, feature_matrix, learn_encoding

_CLEAR_ODDS_RATIO = 1.15
_CLEAR_AUC, _CLEAR_PRECISION = 0.02, 0.04
_LEAST_TWINNED = 0.04  # A smaller share of a class's rows cannot raise its figures so much.
_TRIAL_ROWS, _TRIAL_TREES = 10_000, 60
_QUESTION = (
    "If they are separate events, and new data will have such repeats too, give --repeats events. "
    "If they are copies, give --repeats copies, and each counts once."
)


class Evidence(NamedTuple):
    """The columns that show whether two rows are the same case."""

    features: pl.DataFrame
    others: list[pl.Series]
    """The columns that are neither features nor ids, such as the time and the dropped ones."""
    ids: list[pl.Series]


class Repeats(NamedTuple):
    """Rows that may be copies of others."""

    is_copy: NDArray[np.bool_]
    originals: Indices | None
    """For each row, the row that it equals or else itself. None if the copies are not exact."""
    reason: str | None
    """The evidence that they are copies, in words. None if the table has none."""


def find_repeats(
    evidence: Evidence, table: Table, labels: Labels, repeats: str | None
) -> Repeats | None:
    """Return the rows that may be copies, or None if all rows are separate events.

    Near copies always change the base rate, so they stop the run unless `repeats` is given.
    """
    if repeats == "events":
        return None
    (features, others, ids), codes = evidence, labels.codes
    rows, case_ids = np.arange(len(codes)), [own for own in ids if not is_row_number(own)]
    if has_equal_rows(features) and (equal := _equal_rows(evidence, case_ids, codes, repeats)):
        return Repeats(equal[0] != rows, *equal)
    # Real events, such as a burst of payments, can be nearly equal, but lie on no straight line.
    near = find_near_copies(features, codes, with_noise=not (case_ids or others))
    if not near:
        return None
    if repeats is None:
        label = quote(labels.classes[near[0].code])
        raise InputError(
            f"About {near[0].share:.0%} of the rows of the class {label}, such as "
            f"{table.place(near[0].example)}, look made from its other rows, as by SMOTE. That "
            f"would inflate the probabilities and the figures. {_QUESTION} {_oversampled(label)}"
        )
    return Repeats(np.isin(rows, np.concatenate([each.find_all() for each in near])), None, None)


def _equal_rows(
    evidence: Evidence, case_ids: list[pl.Series], codes: NDArray[np.int32], repeats: str | None
) -> tuple[Indices, str | None] | None:
    """Return each row's original, and the evidence for that if the table has any."""
    features, others, ids = evidence

    def cells(more: Sequence[pl.Series] = ()) -> pl.DataFrame:
        return features.hstack([*others, *more])

    rows = np.arange(len(codes))
    for own in ids:
        if (originals := copies_by_id(own, cells(), codes)) is None:
            continue
        # Another id that tells the same rows apart contradicts this one.
        copies = rows[originals != rows]
        if all(
            2 * (each[copies] != each[originals[copies]]).sum() < len(copies) for each in case_ids
        ):
            return originals, f"they have the same {quote(own.name)}"
        case_ids = []
    given = [own for own in case_ids if not is_serial(own)]
    found = find_copies(cells(() if repeats == "copies" else given), codes)
    if found and found.is_even:
        return found.originals, "the whole table is repeated evenly"
    # Consecutive ids can be added to any table, so an even repetition outweighs them.
    if found is None or (len(given) < len(case_ids) and repeats is None):
        return None
    return found.originals, None


def refuse_if_unclear(
    found: Repeats, table: Table, features: pl.DataFrame, labels: Labels, is_grouped: bool
) -> None:
    """Stop if the results depend clearly on whether the rows are events or copies."""
    as_events = labels.counts / len(labels.codes)
    kept = np.bincount(labels.codes[~found.is_copy], minlength=len(labels.classes))
    as_copies = kept / kept.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        shifts = np.nan_to_num(np.log(as_events * (1 - as_copies) / as_copies / (1 - as_events)))
    rarest, code = int(as_copies.argmin()), int(shifts.argmax())
    remedy = ""
    if np.abs(shifts).max() > np.log(_CLEAR_ODDS_RATIO):
        shown = rarest if abs(shifts[rarest]) > np.log(_CLEAR_ODDS_RATIO) else code
        difference = (
            f"The class {quote(labels.classes[shown])} is {as_events[shown]:.1%} of all the rows, "
            f"and {as_copies[shown]:.1%} without these."
        )
        remedy = f" {_oversampled(quote(labels.classes[code]))}"
    elif is_grouped or not (difference := _trial_difference(found, features, labels)):
        return
    raise InputError(f"{_described(found, table)} {difference} {_QUESTION}{remedy}")


def _oversampled(label: str) -> str:
    return (
        f"If {label} was oversampled, it is best to train on the original rows: a rare class "
        "needs no oversampling."
    )


def copies_notice(found: Repeats, table: Table, is_whole: bool) -> Notice:
    """Warn how many rows were taken as copies, and why. In a sample, advise removing the copies."""
    reason = f"They are copies, as {found.reason}." if found.reason else "They are taken as copies."
    outcome = "A row and its copies count as one row."
    if found.reason:
        outcome += " If they are separate events, give --repeats events."
    if not is_whole:
        outcome = "They flatter the figures, so remove them."
    message = f"{_described(found, table)} {reason} {outcome}"
    return Notice(Code.DUPLICATES, message, count=int(found.is_copy.sum()))


def _described(found: Repeats, table: Table) -> str:
    copies = np.flatnonzero(found.is_copy)
    rows, example = counted(len(copies), "row"), table.place(copies[0])
    if found.originals is None:
        return f"{rows}, such as {example}, look made from others of their class, as by SMOTE."
    original = table.place(found.originals[copies[0]])
    return f"{rows} repeat others, such as {example}, which equals {original}."


def _trial_difference(found: Repeats, features: pl.DataFrame, labels: Labels) -> str:
    """Grow a small forest under each reading, and word any clear difference in its figures."""
    codes, rows = labels.codes, np.arange(len(labels.codes))
    originals = found.originals
    assert originals is not None
    has_twin = np.bincount(originals)[originals] > 1
    if np.max(np.bincount(codes, has_twin) / np.maximum(np.bincount(codes), 1)) < _LEAST_TWINNED:
        return ""
    # A copy is drawn together with its original.
    drawn = np.random.default_rng(0).random(len(rows))[originals] < _TRIAL_ROWS / len(rows)
    encoding = learn_encoding(features)
    data = TrainingData(
        feature_matrix(features, encoding), encoding, codes, len(labels.classes), None
    )
    (auc, precision), (auc_once, precision_once) = (
        _out_of_bag_figures(data.take(rows[some])) for some in (drawn, drawn & ~found.is_copy)
    )
    if auc - auc_once > _CLEAR_AUC:
        return f"A trial gives a ROC AUC of {auc:.2f} with them, and {auc_once:.2f} without."
    if precision - precision_once > _CLEAR_PRECISION:
        return (
            f"A trial gives an average precision of {precision:.2f} with them, and "
            f"{precision_once:.2f} without."
        )
    return ""


def _out_of_bag_figures(data: TrainingData) -> NDArray[np.float64]:
    """Return the ROC AUC and the average precision, as means over all classes but the commonest."""
    parameters = ForestParameters(oob_score=True, n_jobs=1)
    fitter, seeds = data.fitter(parameters), tree_seeds(np.random.RandomState(0), _TRIAL_TREES)
    scores = np.nan_to_num(fitter.votes(fitter.grow(parameters, seeds), data.matrix).means())
    counts = np.bincount(data.codes)
    figures = [
        [
            score(data.codes == code, scores[:, code])
            for score in (roc_auc_score, average_precision_score)
        ]
        for code in np.flatnonzero(counts)
        if code != counts.argmax()
    ]
    return np.mean(figures or [[0.0, 0.0]], axis=0)
