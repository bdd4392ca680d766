"""One tree, or its top, as plain data, in the user's names and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.nodes import (
    ALL_VALUES,
    goes_right,
    is_split,
    leaf_entries,
    left_child,
    level_values,
    split_column,
    split_threshold,
)
from ginigrove.forest.structure import tree_structure
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import label_text
from ginigrove.runtime.text import quote, quote_some
from ginigrove.workflow.explain.features import Feature, features_of
from ginigrove.workflow.predict.predictor import Predictor

_LEVELS_NAMED = 4
_USUAL_DEPTH = 3
_FEW_NODES = 63  # of a lone tree, to show unless a depth is asked for


@dataclass(frozen=True)
class NodeView:
    depth: int
    rule: str | None
    """What leads here from the parent."""
    column: str | None
    takes_missing: bool
    """Whether a row that lacks `column` comes this way."""
    counts: tuple[Any, ...]
    """The rows of each class as ints, or their weights. A row drawn twice counts twice."""
    gini: float
    decrease: float | None
    """Of this node's split: its Gini, less the weighted mean of its children's."""
    hidden: int
    """The nodes below it, if none of them is shown."""
    more_levels: tuple[str, ...]
    """The categories that `rule` counts, as in "and 5 more", but does not name."""
    says_missing: bool
    """`takes_missing`, unless that goes without saying: see `TreeView.missing_follows_most`."""

    @property
    def whole_rule(self) -> str | None:
        """`rule`, naming every category."""
        if not (self.rule and self.more_levels):
            return self.rule
        return ", ".join([self.rule.rpartition(" and ")[0], *map(quote, self.more_levels)])


@dataclass(frozen=True)
class TreeView:
    index: int
    n_trees: int
    depth: int
    n_nodes: int
    classes: tuple[str, ...]
    nodes: tuple[NodeView, ...]
    """Each is followed by its left branch, then its right one."""
    is_bagged: bool
    is_weighted: bool
    missing_follows_most: bool
    """Whether missing values take the larger branch, or the second of equals, unless one says."""


class _Branch(NamedTuple):
    place: int
    rule: str | None
    column: str | None
    takes_missing: bool
    # For each feature tested on the way, which of its levels still arrive, and last, missing.
    arriving: dict[int, NDArray[np.bool_]]
    more_levels: tuple[str, ...] = ()
    is_larger: bool = False


def view_tree(predictor: Predictor, index: int = 0, depth: int | None = None) -> TreeView:
    """Without a `depth`, three splits of a forest's tree, and of a lone tree as many as are few."""
    features = features_of(predictor.schema, predictor.forest.encoding)
    return view_of_forest(predictor.forest, features, predictor.classes, index, depth)


def view_of_forest(
    forest: Forest, features: list[Feature], classes: Sequence[Any], index: int, depth: int | None
) -> TreeView:
    trees, encoding = forest.trees, forest.encoding
    n_trees, n_classes = trees.n_trees, len(classes)
    if not (isinstance(index, Integral) and 0 <= index < n_trees):
        raise InputError(f"--tree is {index!r}. Give a whole number from 0 to {n_trees - 1}.")
    if not (depth is None or (isinstance(depth, Integral) and depth >= 0)):
        raise InputError(f"--depth is {depth!r}. Give a whole number of 0 or more.")
    tree, is_bagged = trees.tree(index), bool(forest.parameters.bootstrap)
    is_whole = bool(np.all(tree.entry_weight % 1 == 0))
    is_plain = not is_bagged and np.array_equal(tree.entry_weight, tree.entry_rows)
    ranks = np.split(level_values(tree.level_ranks[0]), np.cumsum(encoding.level_counts))
    shape = tree_structure(tree)
    if depth is None:
        fitting = int(np.count_nonzero(np.bincount(shape.depths).cumsum() <= _FEW_NODES)) - 1
        depth = fitting if n_trees == 1 else _USUAL_DEPTH
    # In preorder, the leaves under any node are consecutive.
    turns, (leaves, entries) = np.argsort(shape.order), leaf_entries(tree.nodes)
    by_turn = np.argsort(turns[leaves], kind="stable")
    entry_turns, entries = turns[leaves][by_turn], entries[by_turn]

    def counts_at(place: int) -> NDArray[Any]:
        ends = entry_turns.searchsorted([turns[place], turns[place] + shape.sizes[place]])
        under = entries[slice(*ends)]
        return np.bincount(tree.entry_class[under], tree.entry_weight[under], n_classes)

    views, waiting = [], [_Branch(0, None, None, False, {})]
    while waiting:
        branch = waiting.pop()
        node, level = tree.nodes[branch.place], int(shape.depths[branch.place])
        counts, decrease = counts_at(branch.place), None
        if is_split(node):
            decrease = _decrease(counts_at(left_child(node)), counts)
            if level < depth:
                column = split_column(node)
                sides = _divide(branch, node, features[column], ranks[column])
                larger = int(shape.weights[sides[1].place] >= shape.weights[sides[0].place])
                sides[larger] = sides[larger]._replace(is_larger=True)
                waiting += sides[::-1]
        views.append(
            NodeView(
                level, branch.rule, branch.column, branch.takes_missing,
                tuple(map(int, counts) if is_whole else counts.tolist()),
                float(1 - np.square(counts / counts.sum()).sum()), decrease,
                int(shape.sizes[branch.place]) - 1 if level == depth else 0, branch.more_levels,
                branch.takes_missing and not (is_plain and branch.is_larger),
            )
        )  # fmt: skip
    return TreeView(
        int(index), n_trees, int(shape.depths.max()), len(tree.nodes),
        tuple(map(label_text, classes)), tuple(views), is_bagged,
        not (is_whole if is_bagged else is_plain), is_plain,
    )  # fmt: skip


def _decrease(left: NDArray[Any], both: NDArray[Any]) -> float:
    right, share = both - left, left.sum() / both.sum()
    return float(share * (1 - share) * np.square(left / left.sum() - right / right.sum()).sum())


def _divide(branch: _Branch, node: Any, feature: Feature, ranks: NDArray[Any]) -> list[_Branch]:
    threshold, column = float(split_threshold(node)), int(split_column(node))
    sides = goes_right(node, np.append(ranks, np.nan))
    arriving = branch.arriving.get(column, np.ones(len(sides), bool))
    children, name = [], feature.column.name
    more: tuple[str, ...] = ()
    for side in (0, 1):
        comes = arriving & (sides == side)
        if feature.levels:
            rule, more = _level_rule(feature, comes[:-1])
        elif threshold >= ALL_VALUES:
            rule = f"{feature.name} is {'missing' if side else 'not missing'}"
        else:
            rule = f"{feature.name} {'>' if side else '<='} {feature.cut_text(threshold)}"
        place, onward = int(left_child(node)) + side, branch.arriving | {column: comes}
        children.append(_Branch(place, rule, name, bool(comes[-1]), onward, more))
    return children


def _level_rule(feature: Feature, comes: NDArray[np.bool_]) -> tuple[str, tuple[str, ...]]:
    """The rule for the levels that come, and those of them that it has no room to name."""
    inside = [feature.levels[level] for level in np.flatnonzero(comes)]
    outside = [feature.levels[level] for level in np.flatnonzero(~comes)]
    if not inside or not outside:
        return f"{feature.name} is {'not missing' if inside else 'missing'}", ()
    if len(inside) == 1:
        return f"{feature.name} = {quote(inside[0])}", ()
    if len(outside) <= _LEVELS_NAMED < len(inside):
        return f"{feature.name} not in {quote_some(outside, _LEVELS_NAMED)}", ()
    more = tuple(map(str, inside[_LEVELS_NAMED:]))
    return f"{feature.name} in {quote_some(inside, _LEVELS_NAMED)}", more
