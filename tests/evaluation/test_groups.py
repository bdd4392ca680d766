"""Variances within groups, against the textbook sums over every group."""

import numpy as np
import pytest

from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.sample import Sample


@pytest.mark.parametrize("spell", [np.asarray, lambda n: 1000 * n - 7, lambda n: n.astype(str)])
@pytest.mark.parametrize("most", [4, 60, 900])
def test_sums_over_shared_rows_equal_sums_over_all_groups(most, spell):
    random = np.random.default_rng(most)
    numbers = random.integers(most, size=300)
    groups, members = Groups(spell(numbers)), [numbers == n for n in np.unique(numbers)]
    influence = random.normal(size=300)
    totals = np.array([influence[rows].sum() for rows in members])
    assert groups.count == len(members)
    assert groups.variance((influence**2).sum(), influence[groups.shared]) == pytest.approx(
        (totals**2).sum() * len(members) / (len(members) - 1)
    )

    truth, flagged = influence > -0.5, (numbers % 2 == 0) | (influence > 2)
    found, sizes = np.array([((truth & flagged)[m].sum(), truth[m].sum()) for m in members]).T
    recall, count = found.sum() / sizes.sum(), np.count_nonzero(sizes)
    variance = ((found - recall * sizes) ** 2).sum() / sizes.sum() ** 2 * count / (count - 1)
    sample = Sample(groups)
    assert sum(sample.rates(truth, flagged)["recall"].effective()) == pytest.approx(
        recall * (1 - recall) / variance
    )
    flawless = sum(sample.rates(truth, truth)["recall"].effective())
    assert flawless == pytest.approx(sizes.sum() ** 2 / (sizes**2).sum())
    assert sample.kish_size(truth) == pytest.approx(flawless)
