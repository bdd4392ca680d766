"""One tree, or its top, as plain data, in the user's names and units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.columns.rare import rare_levels
from ginigrove.workflow.explain.features import Feature, features_of
from ginigrove.workflow.predict.predictor import Predictor

_LEVELS_NAMED = 4
_USUAL_DEPTH = 3
_FEW_NODES = 63  # the most that a lone tree shows, unless a depth is asked for


@dataclass(frozen=True)
class NodeView:
    depth: int
    rule: str | None
    """The condition that leads here from the parent node."""
    column: str | None
    takes_missing: bool
    """Whether a row that lacks `column` comes this way."""
    counts: tuple[Any, ...]
    """The rows of each class as ints, or their weights. A row drawn twice counts twice."""
    gini: float
    decrease: float | None
    """The node's Gini, less the weighted mean of its children's. None for a leaf."""
    hidden: int
    """The number of nodes below this one, if none of them is shown."""
    more_levels: tuple[str, ...]
    """The categories that `rule` counts, as in "and 5 more", but does not name."""
    says_missing: bool
    """Whether to say that missing values come this way. See `TreeView.missing_follows_most`."""

    @property
    def whole_rule(self) -> str | None:
        """The rule, with every category named."""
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
    """Each node is followed by its left branch, then its right one."""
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


def view_tree(
    predictor: Predictor, index: int = 0, depth: int | None = None, *, hide_rare: bool = False
) -> TreeView:
    """The top of one of a model's trees. With `hide_rare`, its rules name no rare level.

    Without a `depth`, it is three splits deep in a forest, and has up to 63 nodes in a lone tree.
    """
    features = features_of(predictor.schema, predictor.forest.encoding)
    if hide_rare:
        features = [replace(each, hidden=rare_levels(each.column)) for each in features]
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
                level,
                branch.rule,
                branch.column,
                branch.takes_missing,
                tuple(map(int, counts) if is_whole else counts.tolist()),
                float(1 - np.square(counts / counts.sum()).sum()),
                decrease,
                int(shape.sizes[branch.place]) - 1 if level == depth else 0,
                branch.more_levels,
                branch.takes_missing and not (is_plain and branch.is_larger),
            )
        )
    return TreeView(
        int(index),
        n_trees,
        int(shape.depths.max()),
        len(tree.nodes),
        tuple(map(label_text, classes)),
        tuple(views),
        is_bagged,
        not (is_whole if is_bagged else is_plain),
        is_plain,
    )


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
        elif abs(threshold) >= ALL_VALUES:
            has_values = side == int(threshold < 0)
            rule = f"{feature.name} is {'not missing' if has_values else 'missing'}"
        else:
            rule = f"{feature.name} {'>' if side else '<='} {feature.cut_text(threshold)}"
        place, onward = int(left_child(node)) + side, branch.arriving | {column: comes}
        children.append(_Branch(place, rule, name, bool(comes[-1]), onward, more))
    return children


def _level_rule(feature: Feature, comes: NDArray[np.bool_]) -> tuple[str, tuple[str, ...]]:
    """Write the rule for the levels that reach a node, and list the levels that did not fit."""
    inside = [feature.levels[level] for level in np.flatnonzero(comes)]
    outside = [feature.levels[level] for level in np.flatnonzero(~comes)]
    if not inside or not outside:
        return f"{feature.name} is {'not missing' if inside else 'missing'}", ()
    may_name_outside = not any(level in feature.hidden for level in outside)
    if may_name_outside and len(outside) <= _LEVELS_NAMED < len(inside):
        return f"{feature.name} not in {quote_some(outside, _LEVELS_NAMED)}", ()
    named = [level for level in inside if level not in feature.hidden]
    if len(named) == len(inside) == 1:
        return f"{feature.name} = {quote(named[0])}", ()
    parts = [quote_some(named, _LEVELS_NAMED)] if named else []
    if len(named) < len(inside):
        parts.insert(0, counted(len(inside) - len(named), "rare level"))
    return f"{feature.name} in {', '.join(parts)}", tuple(map(str, named[_LEVELS_NAMED:]))
