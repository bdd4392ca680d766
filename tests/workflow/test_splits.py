"""Each column's best split, against the textbook's figures and brute force, and trees as text."""

import itertools
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import tree

import ginigrove
from ginigrove import DecisionTreeClassifier, InputError, RandomForestClassifier, tree_text

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def tennis():
    return pl.read_csv(TUTORIAL.partition("```csv\n")[2].partition("```")[0].encode())


def test_the_play_tennis_figures(tennis):
    found = ginigrove.splits(tennis, "Play")
    assert (found.classes, found.counts, round(found.gini, 3)) == (("No", "Yes"), (5, 9), 0.459)
    by_level = [(s.column, round(s.by_level.gini, 3), round(s.by_level.decrease, 3)) for s in found]
    assert by_level == [
        ("Outlook", 0.343, 0.116),
        ("Humidity", 0.367, 0.092),
        ("Wind", 0.429, 0.031),
        ("Temperature", 0.440, 0.019),
    ]
    assert [(c.counts, c.gini) for c in found[0].children] == [((5, 5), 0.5), ((0, 4), 0)]
    assert found[0].decrease == pytest.approx(45 / 98 - 5 / 14)
    assert ginigrove.splits(tennis.drop("Play"), tennis["Play"]).splits == found.splits


def impurity(labels, sides):
    groups = [labels[sides == side] for side in np.unique(sides)]
    return sum(len(own) - (np.bincount(own) ** 2).sum() / len(own) for own in groups) / len(labels)


@pytest.mark.parametrize("seed", range(8))
def test_splits_agree_with_brute_force_and_with_the_trees_root(seed):
    random = np.random.default_rng(seed)
    labels, levels = random.integers(2 + seed % 2 * 2, size=60), random.integers(6, size=60)
    size = random.normal(size=60).round(1)
    size[random.random(60) < 0.2 * (seed > 3)] = np.nan
    kind = np.array([*"abcde", None if seed > 3 else "f"], object)[levels].tolist()
    table = pl.DataFrame({"size": size, "kind": kind, "same": 1.5, "y": labels})
    found, parent = ginigrove.splits(table, "y"), impurity(labels, np.zeros(60))
    cuts = [(size <= cut) | (np.isnan(size) & left) for cut in size for left in (False, True)]
    divisions = [np.array(sides)[levels] for sides in itertools.product([0, 1], repeat=6)]
    best = {
        name: parent - min(impurity(labels, sides) for sides in options)
        for name, options in (("size", cuts), ("kind", divisions))
    }
    assert {split.column: split.decrease for split in found} == pytest.approx(best)
    assert found[0].decrease >= found[1].decrease and found.constant == ("same",)
    for split in found:
        assert split.gini == pytest.approx(parent - split.decrease)
        assert np.sum([c.counts for c in split.children], axis=0).tolist() == list(found.counts)
        assert sum("missing" in child.rule for child in split.children) == (seed > 3)
        if split.column == "kind":
            assert split.by_level.gini == pytest.approx(impurity(labels, levels))
    stump = DecisionTreeClassifier(max_depth=1).fit(table.drop("y"), labels)
    assert impurity(labels, stump.apply(table.drop("y"))) == pytest.approx(found[0].gini)


def test_a_date_gives_its_best_part_and_text_cannot_drive_the_terminal():
    days = [date(2024, 1, 1) + timedelta(3 * n) for n in range(60)]
    table = pl.DataFrame({"day\x1b[2J": days, "y": [day.weekday() > 4 for day in days]})
    (best,) = found = ginigrove.splits(table, "y")
    assert best.children[0].rule == "day\x1b[2J (weekday) <= Friday" and best.gini == 0
    assert "\x1b" not in repr(found) and "day\\x1b[2J" in repr(found)


def test_an_estimator_prints_whole_with_its_categories(tennis):
    X, y = tennis.drop("Day", "Play"), tennis["Play"]
    fitted = DecisionTreeClassifier(random_state=0).fit(X, y)
    text = tree_text(fitted)
    assert text.startswith("All rows\n|  No: 5, Yes: 9; Gini 0.459; decrease 0.1020\n+- Outlook in")
    assert text.count("leaf: ") == fitted.get_n_leaves() and fitted.get_depth() > 3
    assert tree_text(fitted, depth=1).count("+- ") == 2
    weighted = DecisionTreeClassifier().fit(X, y, np.where(y == "No", 0.25, 1))
    assert "No: 1.25, Yes: 9;" in tree_text(weighted)
    forest = RandomForestClassifier(3, random_state=0).fit(X, y)
    assert tree_text(forest, 2) == tree_text(forest[2], depth=3) != tree_text(forest, 1)
    for model in (DecisionTreeClassifier(), tree.DecisionTreeClassifier().fit([[0]], [0])):
        with pytest.raises(InputError, match="ginigrove's own tree or forest, fitted"):
            tree_text(model)


def test_a_large_tree_is_cut_short_and_every_level_is_named():
    X = np.random.default_rng(0).random((400, 2))
    text = tree_text(DecisionTreeClassifier().fit(X, X[::-1, 0] > 0.5), feature_names=["a", "b"])
    assert 30 < text.count("Gini") <= 63 and "more nodes" in text and "+- b <= " in text
    codes = np.arange(12)[:, None]
    fitted = DecisionTreeClassifier(categorical_features=[0]).fit(codes, codes[:, 0] % 2)
    assert "feature_0 in '1', '3', '5', '7', '9', '11'\n" in tree_text(fitted)


def test_the_marks_tell_where_a_missing_value_goes():
    X, y = np.array([[1], [2], [3], [4], [np.nan]]), np.array([0, 1, 1, 1, 0])
    assert "<= 1.5, or missing" in tree_text(DecisionTreeClassifier().fit(X, y))
    fitted = DecisionTreeClassifier().fit(X[:4], y[:4])
    assert "missing" not in tree_text(fitted) and fitted.predict(X[4:]) == [1]
