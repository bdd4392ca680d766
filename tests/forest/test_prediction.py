"""The quick descent against a plain one, above all where cells nearly equal thresholds."""

import numpy as np
import pytest

from ginigrove import RandomForestClassifier
from ginigrove.forest.predict import layout as routes
from ginigrove.forest.predict import traversal as prediction


def plain_shares(forest, cells):
    levels = forest._encoding.level_counts
    first_level, sums = np.cumsum(levels) - levels, np.zeros((len(cells), forest.n_classes_))
    for tree in map(forest._trees.tree, range(len(forest))):
        nodes = tree.nodes.tolist()
        for row, own in zip(cells.tolist(), sums, strict=True):
            value, child, slot = nodes[0]
            while child > 0:
                cell = row[slot // 2]
                if levels[slot // 2] and not np.isnan(cell):
                    cell = tree.level_ranks[0, first_level[slot // 2] + int(cell)] or np.nan
                value, child, slot = nodes[child + (slot % 2 if np.isnan(cell) else cell > value)]
            own[tree.entry_class[slot : slot - child]] += (
                tree.entry_weight[slot : slot - child] / value
            )
    return sums / len(forest)


def make_table(random, n_rows, missing):
    X = np.column_stack([
        random.normal(size=n_rows).round(1),
        1.7e9 + random.integers(0, 300, n_rows),
        random.normal(size=n_rows) * 1e300,
        random.integers(-3, 4, n_rows) * 5e-324,
        np.zeros(n_rows),
        random.integers(-2, 3, n_rows) * 2,
        random.zipf(1.4, n_rows) % 60,
    ])  # fmt: skip
    X[random.random(X.shape) < missing] = np.nan
    return X


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(("categories", "link_bits"), [([], 31), ([5, 6], 31), ([6], 0)])
def test_every_row_gets_the_bits_of_a_plain_descent(
    monkeypatch, n_classes, missing, categories, link_bits
):
    monkeypatch.setattr(routes, "_LINK_BITS", link_bits)
    monkeypatch.setattr(prediction, "_MAX_BLOCK_ROWS", 300)
    random = np.random.default_rng(n_classes)
    forest = RandomForestClassifier(
        7, min_samples_split=5, categorical_features=categories, random_state=0
    ).fit(make_table(random, 300, missing), random.integers(0, n_classes, 300))
    new = make_table(random, 700, missing)
    splits = forest._trees.nodes[forest._trees.nodes["child"] > 0]
    for row, node in zip(new[:500], random.choice(splits, 500), strict=True):
        if node["slot"] // 2 not in categories and abs(node["value"]) < 1e308:
            towards = random.choice([-np.inf, node["value"], np.inf])
            row[node["slot"] // 2] = np.nextafter(node["value"], towards)
    expected = plain_shares(forest, forest._encode(new).cells)
    for size in (1, 3, 60, 700):
        np.testing.assert_array_equal(forest.predict_proba(new[:size]), expected[:size])
