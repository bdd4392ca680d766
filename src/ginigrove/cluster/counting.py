"""Scores that stay on the workers, merged into counts by class and bin.

The bins' edges are quantiles of the positives' scores and of the others', so their number does not
depend on the scale, and a rare class is resolved as finely as a common one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster
from ginigrove.workflow.results.scored import ScoredRows

_QUANTILES = 4_096
Floats = NDArray[np.float64]


def merge_counts(
    cluster: Cluster, scored: Sequence[Any], positive: int, thresholds: Sequence[float] = ()
) -> ScoredRows:
    """Merge the partitions' scores into counts, with a note on how far that can move ROC AUC.

    Each future in `scored` holds one partition's batches, as a list of `ScoredRows`. Each of the
    `thresholds` becomes an edge, so that the confusion matrix there is exact.
    """
    client = cluster.client
    scored = client.map(_joined, scored, pure=False)
    futures = client.map(_sketch, scored, positive=positive, pure=False)
    sketches = list(cluster.results(futures, "Scoring rows"))
    quantiles = [
        _quantiles(*map(np.concatenate, zip(*own, strict=True)))
        for own in zip(*sketches, strict=True)
    ]
    edges = np.unique(np.concatenate([*quantiles, thresholds]))

    futures = client.map(_count, scored, edges=cluster.share(edges), pure=False)
    cells, is_mixed = np.empty(0, np.int64), np.zeros(len(edges), bool)
    repeats: NDArray[Any] = np.empty(0)
    for own_cells, own_repeats, own_mixed in cluster.results(futures, "Merging counts"):
        cells, places = np.unique(np.concatenate([cells, own_cells]), return_inverse=True)
        repeats = np.bincount(places, np.concatenate([repeats, own_repeats]))
        is_mixed |= own_mixed
    codes, bins = np.divmod(cells, len(edges))

    # Only the pairs of a positive and another row within one bin can be ordered otherwise.
    found, others = (
        np.bincount(bins, repeats * members, len(edges))
        for members in (codes == positive, codes != positive)
    )
    bound = (found * others)[is_mixed].sum() / max(2 * found.sum() * others.sum(), 1)
    note = (
        f"Their scores were counted in {len(np.unique(bins)):,} bins, which moves ROC AUC by at "
        f"most {np.ceil(bound * 1e6) / 1e6:f}"
    )
    return ScoredRows(codes, edges[bins], None, repeats.astype(np.int64), note=note)


def _joined(batches: Sequence[ScoredRows]) -> ScoredRows:
    codes = np.concatenate([np.empty(0, np.uint16), *(batch.codes for batch in batches)])
    return ScoredRows(codes, np.concatenate([np.empty(0), *(batch.scores for batch in batches)]))


def _sketch(rows: Any, positive: int) -> list[tuple[Floats, Floats]]:
    """Return evenly spaced scores of the positives and of the others, with the rows behind each."""
    sketches = []
    for members in (rows.codes == positive, rows.codes != positive):
        ordered = np.sort(rows.scores[members])
        size = min(len(ordered), _QUANTILES)
        picks = np.linspace(0, len(ordered) - 1, size).round().astype(np.intp)
        sketches.append((ordered[picks], np.full(size, len(ordered) / max(size, 1))))
    return sketches


def _quantiles(scores: Floats, weights: Floats) -> Floats:
    if len(distinct := np.unique(scores)) <= _QUANTILES:
        return distinct
    shares = np.linspace(0, 1, _QUANTILES)
    inner = np.quantile(scores, shares, method="inverted_cdf", weights=weights)
    return np.concatenate([inner, distinct[[0, -1]]])


def _count(rows: Any, edges: Floats) -> tuple[NDArray[Any], ...]:
    bins = edges.searchsorted(rows.scores, side="right") - 1
    cells, repeats = np.unique(rows.codes.astype(np.int64) * len(edges) + bins, return_counts=True)
    return cells, repeats, np.bincount(bins[rows.scores != edges[bins]], minlength=len(edges)) > 0
