"""The top of one tree as plain data, in the user's names and units."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True)
class NodeView:
    depth: int
    rule: str | None
    """What leads here from the parent."""
    column: str | None
    takes_missing: bool
    """Whether a row that lacks `column` comes this way."""
    counts: tuple[int, ...]
    """The bag's rows of each class. A row drawn twice counts twice."""
    gini: float
    decrease: float | None
    """Of this node's split: its Gini, less the weighted mean of its children's."""
    hidden: int
    """The nodes below it, if none of them is shown."""
    more_levels: tuple[str, ...]
    """The categories that `rule` counts, as in "and 5 more", but does not name."""


@dataclass(frozen=True)
class TreeView:
    index: int
    n_trees: int
    depth: int
    n_nodes: int
    classes: tuple[str, ...]
    nodes: tuple[NodeView, ...]
    """Each is followed by its left branch, then its right one."""


class _Branch(NamedTuple):
    place: int
    rule: str | None
    column: str | None
    takes_missing: bool
    # For each feature tested on the way, which of its levels still arrive, and last, missing.
    arriving: dict[int, NDArray[np.bool_]]
    more_levels: tuple[str, ...] = ()


def view_tree(predictor: Predictor, index: int = 0, depth: int = 3) -> TreeView:
    trees, encoding = predictor.forest.trees, predictor.forest.encoding
    n_trees, n_classes = trees.n_trees, len(predictor.classes)
    if not (isinstance(index, Integral) and 0 <= index < n_trees):
        raise InputError(f"--tree is {index!r}. Give a whole number from 0 to {n_trees - 1}.")
    if not (isinstance(depth, Integral) and depth >= 0):
        raise InputError(f"--depth is {depth!r}. Give a whole number of 0 or more.")
    tree, features = trees.tree(index), features_of(predictor.schema, encoding)
    ranks = np.split(level_values(tree.level_ranks[0]), np.cumsum(encoding.level_counts))
    shape = tree_structure(tree)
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
                waiting += _divide(branch, node, features[column], ranks[column])[::-1]
        views.append(
            NodeView(
                level, branch.rule, branch.column, branch.takes_missing,
                tuple(np.rint(counts).astype(int).tolist()),
                float(1 - np.square(counts / counts.sum()).sum()), decrease,
                int(shape.sizes[branch.place]) - 1 if level == depth else 0, branch.more_levels,
            )
        )  # fmt: skip
    classes = tuple(map(label_text, predictor.classes))
    full_depth = int(shape.depths.max())
    return TreeView(int(index), n_trees, full_depth, len(tree.nodes), classes, tuple(views))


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
    return f"{feature.name} in {quote_some(inside, _LEVELS_NAMED)}", tuple(inside[_LEVELS_NAMED:])
