"""The target and other columns of class labels."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import TRUTH, Label, LevelMatcher, fold, label_text
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.columns.levels import merge_spellings, respelled, spelling_notices
from ginigrove.tables.columns.parsed import Spellings
from ginigrove.tables.limits import MAX_CLASSES
from ginigrove.tables.table import Table
from ginigrove.tables.text import is_marker

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_FEW_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Labels:
    classes: list[Label]
    codes: NDArray[np.int32]
    """Each row's index into `classes`, or -1 where it has no label."""
    notices: list[Notice]

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.codes >= 0

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.codes[self.labelled], minlength=len(self.classes))


def read_target(table: Table, column: str) -> tuple[Table, Labels]:
    """The labelled rows and their labels, if they make a target that a model can learn."""
    labels = read_labels(table, column)
    if len(labels.classes) == 1:
        merged = "".join(f" {n.message}" for n in labels.notices if n.code == Code.MATCHED_SPELLING)
        raise InputError(
            f"The target {quote(column)} has only one class, {quote(labels.classes[0])}. "
            f"Add rows of another class, or name another --target.{merged}"
        )
    lone = [label for label, n in zip(labels.classes, labels.counts, strict=True) if n == 1]
    notices = list(labels.notices)
    if lone:
        message = (
            f"In {quote(column)}, only one row has the class {quote_some(lone)}, so it can hardly "
            "be learned and cannot be tested. Correct it if it is a slip, or add rows."
        )
        notices.append(Notice(Code.SINGLE_ROW_CLASS, message, column, len(lone)))
    kept = labels.labelled
    return table.filter(kept), Labels(labels.classes, labels.codes[kept], notices)


def read_labels(
    table: Table, column: str, known: Sequence[Label] = (), allow_new: bool = True
) -> Labels:
    """Read each row's label.

    The classes are the `known` ones, in order, then any others, sorted.
    """
    if not table.rows:
        raise InputError(f"There are no rows in {table.source}. Check that it was saved in full.")
    if own_labels := table.value_labels.get(column):
        table = table.with_codes(column) if known else table
        if not set(known).isdisjoint(own_labels.values()):
            table = table.with_labels(column)
    cells = table.narrowed([column]).frame[column]
    finder = table.finder()
    verbatim = any(finder.get(name) == column for name in table.options.category)
    coded = Spellings(cells)
    if len(coded.distinct) > 10 * MAX_CLASSES:
        fractional = coded.cells.head(100).str.contains(r"^-?\d*[.,]\d+$").any()
        raise _not_classes(column, len(coded.distinct), fractional)
    counts = coded.counted()
    by_text = {label_text(label): label for label in known}
    matcher = LevelMatcher(list(by_text))
    matched = {text: level for text in counts if (level := matcher.match(text)) is not None}
    merged = merge_spellings({t: n for t, n in counts.items() if t not in matched}, verbatim)
    if not allow_new or (
        not verbatim and _markers_mean_missing([*by_text, *merged.values()], table)
    ):
        merged = {text: level for text, level in merged.items() if not is_marker(level)}
    if merged and not allow_new:
        raise InputError(
            f"{quote(column)} in {table.source} has labels that the model does not know: "
            f"{quote_some(sorted(set(merged.values())))}. Its classes are {quote_some(known, 10)}. "
            "Correct the labels, or give --missing LABEL to leave those rows out."
        )
    is_text = table.has_own_types and cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    stay_text = is_text or any(isinstance(label, str) for label in known)
    new = _typed(set(merged.values()), table, stay_text or (verbatim and cells.dtype == pl.String))
    classes = [*known, *sorted(set(new.values()) - set(known))]
    index = {label: code for code, label in enumerate(classes)}
    code_of = {text: index[by_text[level]] for text, level in matched.items()}
    code_of |= {text: index[new[level]] for text, level in merged.items()}
    if not code_of:
        raise InputError(f"{quote(column)} has no labels in {table.source}. Name another column.")
    codes = coded.mapped(code_of, pl.Int32()).fill_null(-1)
    labels = Labels(classes, codes.to_numpy(), [])
    _refuse_non_classes(column, labels, insisted=verbatim or bool(known))
    named = {text: level for text, level in matched.items() if isinstance(by_text[level], str)}
    notices = spelling_notices(column, respelled(named | merged), merged=not known)
    return replace(labels, notices=notices + _gap_notices(table, column, labels, verbatim))


def _number(text: str, table: Table) -> int | float | None:
    text = text.replace(",", ".") if table.decimal == "," else text
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        return None
    if text.lstrip("+-").isdigit():
        return int(text)
    return int(number) if number.is_integer() else number


def _markers_mean_missing(levels: list[str], table: Table) -> bool:
    """Whether a label like NA must mean missing, as the other labels are numbers or yes and no."""
    rest = [level for level in levels if not is_marker(level)]
    if all(_number(level, table) is not None for level in rest):
        return True
    return all(fold(level) in TRUTH for level in rest) and "none" not in map(fold, levels)


def _typed(levels: set[str], table: Table, stay_text: bool) -> dict[str, Label]:
    if not stay_text:
        if levels <= {"true", "false"}:
            return {level: level == "true" for level in levels}
        numbers = {level: n for level in levels if (n := _number(level, table)) is not None}
        if len(numbers) == len(levels):
            kind = int if all(isinstance(n, int) for n in numbers.values()) else float
            return {level: kind(number) for level, number in numbers.items()}
    return {level: level for level in levels}


def _refuse_non_classes(column: str, labels: Labels, insisted: bool) -> None:
    counts, classes = labels.counts, len(labels.classes)
    fractional = isinstance(labels.classes[-1], float)
    lone = int((counts == 1).sum())
    scattered = classes > _FEW_CLASSES and (
        fractional
        or 2 * classes > counts.sum()
        or (isinstance(labels.classes[-1], int) and 3 * lone > classes)
    )
    all_different = lone == classes and classes > (2 if fractional else 5)
    if classes > MAX_CLASSES or (not insisted and (scattered or all_different)):
        raise _not_classes(column, classes, fractional)


def _not_classes(column: str, distinct: int, fractional: bool) -> InputError:
    likeness = "a continuous measurement" if fractional else "an identifier or a quantity"
    remedy = f"If these really are classes, give --category {quote(column)}."
    if distinct > MAX_CLASSES:
        remedy = f"The limit is {MAX_CLASSES:,} classes."
    return InputError(
        f"{quote(column)} has {distinct:,} different values and looks like {likeness}, not "
        f"classes. Name another column, or group its values into classes. {remedy}"
    )


def _gap_notices(table: Table, column: str, labels: Labels, verbatim: bool) -> list[Notice]:
    notices = []
    if len(gaps := np.flatnonzero(~labels.labelled)):
        message = (
            f"Left out {counted(len(gaps), 'row')} with no label in {quote(column)}, "
            f"from {table.place(gaps[0])}."
        )
        notices.append(Notice(Code.MISSING_TARGET, message, column, len(gaps)))
    for label, count in zip(labels.classes, labels.counts, strict=True):
        if not verbatim and count and label in ("NA", "na", "N.A.", "."):
            message = (
                f"{quote(label)} in {quote(column)} is taken as a class. "
                f"If it means missing, give --missing {label}."
            )
            notices.append(Notice(Code.MARKER_AS_CLASS, message, column, int(count)))
    return notices
