"""Putting held-out scores on the scale of another model, by matching their quantiles.

The order of the rows stays, and so the ranking figures stay those of rows that were held out. But a
cut then flags the same share of the rows as it will with the model whose scale was taken.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def matched_quantiles(
    scores: Floats, reference: Floats, codes: NDArray[Any], weights: Floats | None, seed: int
) -> Floats:
    """Give each score the value of the same quantile in `reference`, column by column.

    Both have the rows whose classes are `codes`, and `reference` may have NaN for some.
    """
    weights = np.ones(len(scores)) if weights is None else weights
    is_known = ~np.isnan(reference[:, 0])
    if not is_known.any():
        return scores
    chance, matched = np.random.default_rng(seed).random(len(scores)), np.empty_like(scores)
    for column, values in enumerate(reference[is_known].T):
        places = _places_in_ties(scores[:, column], codes, chance)
        # Two classes then have opposite orders, and a row's scores still add up to 1.
        order = np.lexsort((places if column % 2 else -places, scores[:, column]))
        quantiles = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
        ascending = np.argsort(values, kind="stable")
        ends = np.cumsum(weights[is_known][ascending])
        matched[order, column] = values[ascending][ends[:-1].searchsorted(quantiles * ends[-1])]
    return matched


def _places_in_ties(scores: Floats, codes: NDArray[Any], chance: Floats) -> Floats:
    """Spread each class evenly from 0 to 1 within every tie, so that parting one tells nothing."""
    order = np.lexsort((chance, codes, scores))
    is_first = np.append(True, (np.diff(scores[order]) != 0) | (np.diff(codes[order]) != 0))
    starts = np.flatnonzero(is_first)
    sizes, places = np.diff(starts, append=len(order)), np.empty(len(order))
    offsets = chance[starts]  # An even spread must start somewhere, and this favours no class.
    steps = np.arange(len(order)) + (offsets - starts).repeat(sizes)
    places[order] = steps / sizes.repeat(sizes)
    return places
