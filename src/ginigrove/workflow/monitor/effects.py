"""What a column's shift does to the score, found by undoing the shift in a sample of rows.

Rows in bins that hold too many take a value from a bin that holds too few, and are scored again.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.workflow.monitor.columns import ColumnShift, Floats, Reference
from ginigrove.workflow.monitor.tally import Scan

_MOVED_ROWS = 200
_MOST_CELLS, _FEWEST_COLUMNS = 5_000_000, 10


def ranked_by_effect(
    shifts: Sequence[ColumnShift],
    references: Sequence[Reference],
    shares: Sequence[Floats],
    scan: Scan,
    importance: dict[str, float],
) -> list[ColumnShift]:
    """Measure each shift's effect on the score, and sort by it, with the shifted columns first.

    Those that shifted only in some period come next. In a wide table, only the most promising
    columns are measured.
    """

    def standing(shift: ColumnShift) -> int:
        return 0 if shift.shifted else 1 if shift.periods else 2

    def promise(n: int) -> tuple[int, float, float]:
        shift = shifts[n]
        return standing(shift), -importance[shift.column] * shift.psi**0.5, -shift.psi

    order = sorted(range(len(shifts)), key=promise)
    measured = order[: max(_MOST_CELLS // (_MOVED_ROWS * scan.sample.width), _FEWEST_COLUMNS)]
    rule, done = scan.predictor.rule, list(shifts)
    rows, restored, moved = zip(
        *(_undone(references[n], shares[n], scan, n) for n in measured), strict=True
    )
    before, after = (
        rule.restate(scan.predictor.probabilities(each))
        for each in (scan.sample, pl.concat(restored))
    )
    changes = before[np.array(rows)] - after.reshape(len(rows), _MOVED_ROWS, *after.shape[1:])
    for n, change, share in zip(measured, changes, moved, strict=True):
        # Beyond two classes, what one class gains the others lose.
        effect = share * np.abs(change).sum() / _MOVED_ROWS / change.ndim
        net = float(share * change.mean()) if change.ndim == 1 else None
        done[n] = replace(shifts[n], effect=float(effect), probability_change=net)
    return sorted((done[n] for n in order), key=lambda s: (standing(s), -(s.effect or 0)))


def _undone(
    reference: Reference, shares: Floats, scan: Scan, number: int
) -> tuple[NDArray[np.intp], pl.DataFrame, float]:
    """Move some sampled rows so that one column is spread as it was in training.

    Return some sampled rows, their features once moved, and the share of all rows that move.
    """
    column, bins = reference.column, scan.sample_bins[:, number]
    random = np.random.default_rng(0)
    assert column.profile is not None
    expected, found = reference.paired(shares)
    names = [
        name for name, origin in scan.predictor.schema.origins.items() if origin == column.name
    ]
    pool, cuts = scan.sample[names], column.profile.cuts
    if (place := reference.takeover) is not None:
        is_level = (pool.to_series().to_physical() == int(cuts[place])).fill_null(False).to_numpy()
        bins = np.where(is_level, place, np.where(bins == place, len(cuts), bins))
    # A bin that these rows lack is stood for by a null, or by its cut, which training had.
    pool = pool.vstack(pool.clear(1))
    pool_bins = np.concatenate([bins, [len(cuts) + 1]])
    if column.kind != "text":
        first = int(not column.levels)
        lacking = np.setdiff1d(np.arange(len(cuts)) + first, bins)
        values = [cuts[n - first] if first else column.levels[int(cuts[n])] for n in lacking]
        added = pl.Series(names[0], values).cast(pool.dtypes[0], strict=False)
        parts = pool[np.zeros(len(added), np.intp)].with_columns(added)  # A date has other parts.
        pool, pool_bins = pool.vstack(parts), np.append(pool_bins, lacking)
    surplus = found - expected
    leaving, arriving = (
        np.maximum(gaps, 0)[among] / np.bincount(among)[among]
        for gaps, among in ((surplus, bins), (-surplus, pool_bins))
    )
    if not (leaving.any() and arriving.any()):
        rows = np.zeros(_MOVED_ROWS, np.intp)
        return rows, scan.sample[rows], 0.0
    rows, donors = (random.choice(len(p), _MOVED_ROWS, p=p / p.sum()) for p in (leaving, arriving))
    return rows, scan.sample[rows].with_columns(pool[donors]), float(np.abs(surplus).sum() / 2)
