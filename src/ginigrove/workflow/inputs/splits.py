"""Ways to hold rows out of a fit that keep groups whole and respect time."""

import numpy as np
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import counted, quote
from ginigrove.workflow.inputs.periods import Fold
from ginigrove.workflow.inputs.rows import TrainingRows

FOLDS = 5


def splits_of(rows: TrainingRows, seed: int, n_folds: int = FOLDS) -> list[Fold]:
    """Return each period's earlier and later rows if the rows have times, and otherwise folds."""
    if rows.times is None:
        return folds(rows.codes, rows.groups, seed, n_folds)
    later = rows.times.held_out
    for side, part in {"earlier": rows.times.folds[0].fitted, "later": later}.items():
        codes = rows.codes[part]
        if np.ptp(codes if rows.positive is None else (codes == rows.positive).astype(int)) == 0:
            absent = rows.positive is not None and codes[0] != rows.positive
            label = rows.classes[rows.positive if absent else codes[0]]  # type: ignore[index]
            raise InputError(
                f"Of the {counted(len(part), side + ' row')} by --time, "
                f"{'none' if absent else 'every one'} is {quote(label)}. Both periods need more "
                "than one class: add rows, move the --cutoff, or leave --time out."
            )
    if rows.groups is not None and np.ptp(rows.groups[later]) == 0:
        raise InputError(
            f"The {counted(len(later), 'later row')} by --time are all in one group, "
            "which gives no intervals. Leave out --group or --time."
        )
    return rows.times.folds


def folds(
    codes: NDArray[np.int32], groups: NDArray[np.int64] | None, seed: int, n_folds: int = FOLDS
) -> list[Fold]:
    """Deal whole groups round the folds, class by class, so that a rare class is spread evenly."""
    unit_of_row = np.arange(len(codes)) if groups is None else groups
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    rarest = np.full(unit_of_row.max() + 1, len(rarity))
    np.minimum.at(rarest, unit_of_row, rarity[codes])
    dealt = np.lexsort((np.random.default_rng(seed).random(len(rarest)), rarest))
    fold_of_row = (np.argsort(dealt) % n_folds)[unit_of_row]
    return [
        Fold(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in np.unique(fold_of_row)
    ]
