"""The AUC of very many rows, against a count of every pair."""

import subprocess
import sys

import numpy as np
import pytest

from ginigrove.metrics import pairs, roc_auc_score, sweep

SPREADS = {
    "probabilities": lambda normal: 1 / (1 + np.exp(3 * normal)),
    "ties and both zeros": lambda normal: normal.round(),
    "all equal": np.zeros_like,
    "extremes": lambda normal: np.sign(normal) * 10 ** np.clip(200 * normal, -323, 308),
    "a crowd and outliers": lambda normal: np.where(normal > 2, normal, normal.round(1) / 1e14 + 1),
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("positives", [1, 200, 800, 999])
def test_it_counts_every_pair(monkeypatch, spread, positives):
    monkeypatch.setattr(sweep, "_LEAST_KERNEL_ROWS", 0)
    monkeypatch.setattr(pairs, "_ROWS_A_TASK", 300)
    random = np.random.default_rng(positives)
    truth = random.permutation(1000) < positives
    scores = SPREADS[spread](random.normal(size=1000) + truth).repeat(2)[::2]
    above, below = scores[truth][:, None], scores[~truth]
    doubled = np.count_nonzero(above > below) + np.count_nonzero(above >= below)
    assert roc_auc_score(truth, scores) == doubled / (2 * positives * (1000 - positives))


def test_a_small_call_loads_no_kernel():
    script = "import sys; from ginigrove.metrics import roc_auc_score as auc; auc([0, 1], [0, 1])\n"
    script += "assert 'ginigrove.runtime.jit.compile' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
