"""`ginigrove.splits`: each column's best split of a whole table, found by growing its stump."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.metrics.impurity import gini_decrease, gini_impurity
from ginigrove.report.words import or_missing
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.records import to_json
from ginigrove.runtime.spelling import label_text
from ginigrove.runtime.text import cell_len, elided, printable, quote, quote_some
from ginigrove.tables.checks.guards import sparse_levels
from ginigrove.workflow.explain.features import Feature, column_numbers, features_of
from ginigrove.workflow.explain.tree_view import view_of_forest
from ginigrove.workflow.inputs.arrays import training_call
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import read_training_rows
from ginigrove.workflow.results.notices import warn_caller

_STUMP = ForestParameters(1, max_depth=1, max_features=None, bootstrap=False)
_MOST_SPLITS, _MOST_CHILDREN, _MOST_CLASSES = 100, 12, 5  # to print


@dataclass(frozen=True)
class Child:
    rule: str
    counts: tuple[int, ...]
    """The number of the child's rows in each class."""
    gini: float


@dataclass(frozen=True)
class Split:
    column: str
    decrease: float
    gini: float
    """The mean Gini of the children, weighted by their rows."""
    children: tuple[Child, ...]
    by_level: "Split | None" = None
    """A category's split with a child for each level, and one for missing cells."""


@dataclass(frozen=True, repr=False)
class Splits:
    """A table's classes, and the splits open to it. It prints as a table and indexes as a list."""

    target: str
    classes: tuple[str, ...]
    counts: tuple[int, ...]
    gini: float
    splits: tuple[Split, ...]
    """Each column's split, the best first, and in the table's order on a tie."""
    constant: tuple[str, ...]
    """The columns that have one value, and so no split."""
    warnings: tuple[Notice, ...]

    def to_dict(self) -> dict[str, Any]:
        """What `ginigrove splits --json` prints."""
        return to_json(self)

    def __len__(self) -> int:
        return len(self.splits)

    def __getitem__(self, index: Any) -> Any:
        return self.splits[index]

    def __repr__(self) -> str:
        return "\n".join(splits_lines(self))


def splits(data: Any, target: Any, *, drop: str | Iterable[str] = (), **reading: Any) -> Splits:
    """Each column's best split in two, by its decrease in Gini impurity, best first.

    The first is the root of `train(..., learner="tree")`, unless another ties with it.

    Parameters
    ----------
    data : path, or pandas, Polars or Arrow frame, or 2-D array
    target : str or array
        The column of classes, or each row's class.
    drop : str or list of str, optional
        Columns to leave out.
    **reading
        Options for reading a table, as in `train`.

    Returns
    -------
    Splits
        It has the whole table's `classes`, `counts` and `gini`, and `to_dict()`. Each item has
        `column`, `decrease`, `gini` and `children`, each with its `rule`, `counts` and `gini`.
        A category also has `by_level`, its split with a child for each level.

    Examples
    --------
    >>> import ginigrove, polars as pl
    >>> table = pl.DataFrame({"sky": ["sun", "sun", "rain", "fog"], "walk": [1, 1, 0, 0]})
    >>> best = ginigrove.splits(table, "walk")[0]
    >>> best.decrease, best.children[1]
    (0.5, Child(rule="sky = 'sun'", counts=(0, 2), gini=0.0))
    """
    found = find_splits(*training_call(data, {"target": target, "drop": drop} | reading))
    warn_caller(found.warnings)
    return found


def find_splits(source: Any, options: TrainOptions) -> Splits:
    # No row is held out here, so equal rows and recurring ids can flatter nothing.
    rows = read_training_rows(source, replace(options, repeats="events", group=False))
    data, origins = rows.encoded, column_numbers(rows.schema)
    features, found = features_of(rows.schema, data.encoding), {}
    for number, name in enumerate(rows.schema.required):
        own = slice(*origins.searchsorted([number, number + 1]))  # a date has several features
        matrix = Matrix(data.matrix.cells[:, own], data.matrix.levels[own])
        found[name] = _best_split(data._replace(matrix=matrix), features[own])
    counts = tuple(np.bincount(data.codes, minlength=data.n_classes).tolist())
    ranked = sorted(filter(None, found.values()), key=lambda split: -round(split.decrease, 14))
    return Splits(
        rows.target,
        tuple(map(label_text, rows.classes)),
        counts,
        gini_impurity(counts),
        tuple(ranked),
        tuple(name for name, split in found.items() if split is None),
        (*rows.notices, *sparse_levels(rows.features)),
    )


def _best_split(data: TrainingData, features: list[Feature]) -> Split | None:
    """Return the best split of a column. `data` has the features of that column only."""
    name, levels = features[0].column.name, features[0].levels
    encoding = Encoding(len(features), {0: levels} if levels else {})
    trees, _ = data.fitter(_STUMP).grow(_STUMP, [0])
    stump = Forest(TreePredictor(trees, data.n_classes), encoding, _STUMP)
    _, *nodes = view_of_forest(stump, features, range(data.n_classes), 0, 1).nodes
    if not nodes:
        return None
    is_missing, rules = np.isnan(data.matrix.cells[:, 0]), []
    for node in nodes:
        missing = or_missing(node.rule, node.takes_missing and bool(is_missing.any()))
        rules.append(", ".join(filter(None, [node.whole_rule, missing])))
    by_level = None
    if levels:
        cells = np.where(is_missing, len(levels), data.matrix.cells[:, 0]).astype(np.intp)
        table = np.zeros((len(levels) + 1, data.n_classes), np.intp)
        np.add.at(table, (cells, data.codes), 1)
        each = [*(f"{name} = {quote(level)}" for level in levels), f"{name} is missing"]
        by_level = _split(name, each, table.tolist())
    return _split(name, rules, [node.counts for node in nodes], by_level)


def _split(
    column: str, rules: list[str], counts: Sequence[Any], by_level: Split | None = None
) -> Split:
    pairs = zip(rules, counts, strict=True)
    children = tuple(Child(rule, tuple(own), gini_impurity(own)) for rule, own in pairs if any(own))
    gini = np.average([c.gini for c in children], weights=[sum(c.counts) for c in children])
    return Split(column, gini_decrease(*counts), float(gini), children, by_level)


def splits_lines(found: Splits, width: int = 100) -> list[str]:
    """A table with a line for each split, and under it one for each child."""
    classes = found.classes if len(found.classes) <= _MOST_CLASSES else ()
    digits = 3 if found.gini >= 0.1 else 5  # a rare class makes every figure small

    def group(name: str, counts: Sequence[int], gini: float) -> list[str]:
        shown = (sum(counts), *counts[: len(classes)])
        return [name, *(f"{count:,}" for count in shown), f"{gini:.{digits}f}", ""]

    def block(split: Split, title: str) -> list[list[str]]:
        figures = (f"{figure:.{digits}f}" for figure in (split.gini, split.decrease))
        rows = [[title, *[""] * (1 + len(classes)), *figures]]
        for child in split.children[:_MOST_CHILDREN]:
            test = child.rule.removeprefix(split.column)
            rows.append(group(f" {test}", child.counts, child.gini))
        if rest := split.children[_MOST_CHILDREN:]:
            rows.append([f"  and {len(rest):,} more"])
        return rows

    rows = [["", "Rows", *(elided(printable(c), 12, "...") for c in classes), "Gini", "Decrease"]]
    rows.append(group("All rows", found.counts, found.gini))
    for split in found.splits[:_MOST_SPLITS]:
        rows += [[""], *block(split, split.column)]
        if split.by_level and len(split.by_level.children) > 2:
            rows += block(split.by_level, f"{split.column}, by level")
    lines = _aligned(rows, width)
    if rest := found.splits[_MOST_SPLITS:]:
        lines += ["", f"And {len(rest):,} more columns, which --json and to_dict() give."]
    if found.constant:
        lines += ["", f"With one value, and so no split: {quote_some(found.constant)}."]
    return lines


def _aligned(rows: list[list[str]], width: int) -> list[str]:
    """The first column wraps to make room for the figures, which are set to the right."""
    cells = [[printable(text) for text in row] + [""] * (len(rows[0]) - len(row)) for row in rows]
    first, *sizes = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
    first = min(first, max(width - sum(sizes) - 2 * len(sizes), 24))
    first = max(first, 9)  # `textwrap` needs room for its indent and its mark of a cut
    lines = []
    for name, *figures in cells:
        parts = textwrap.wrap(
            name, first, subsequent_indent="    ", max_lines=4, break_on_hyphens=False
        ) or [""]
        name, *further = (elided(part, first, "...") for part in parts)  # for wide letters
        pairs = zip(figures, sizes, strict=True)
        padded = (" " * (size + 2 - cell_len(text)) + text for text, size in pairs)
        lines += [(name + " " * (first - cell_len(name)) + "".join(padded)).rstrip(), *further]
    return lines
