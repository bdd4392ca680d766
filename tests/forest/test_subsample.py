import numpy as np
import pytest

from ginigrove.forest.fit.subsample import sample_by_class


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_equals_dealing_whole_rounds_from_each_class_in_turn(seed):
    random = np.random.default_rng(seed)
    counts, total = random.integers(1, 10 ** random.integers(1, 4, 5)), random.integers(5, 400)
    labels = random.permutation(np.repeat(np.arange(5), counts))
    rounds = max(n for n in range(1, 1000) if np.minimum(counts, n).sum() <= total)
    rows = sample_by_class(labels, total, random)
    assert len(set(rows)) == len(rows)
    assert np.bincount(labels[rows]).tolist() == np.minimum(counts, rounds).tolist()
