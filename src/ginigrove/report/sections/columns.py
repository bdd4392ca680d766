"""What a model relies on: its leading columns, their effects, and one of its trees."""

import math
from collections.abc import Iterator
from typing import Any

from ginigrove.report.blocks import (
    Block,
    Cell,
    Charts,
    Note,
    Rank,
    Row,
    Section,
    Table,
    Widget,
    name,
)
from ginigrove.report.content import Content
from ginigrove.report.metrics import figure, metric
from ginigrove.report.sections.equation import equation_sections
from ginigrove.runtime.text import cell_len, counted, quote_some

_LISTED_COLUMNS, _LEADING_COLUMNS = 500, 8
_NAMED, _NAMED_CELLS = 5, 62  # so that the sentence that names the leading columns fits a line
_MEASURES = {"permutation": "Shuffled", "corrected_gini": "Corrected Gini", "gini": "Plain Gini"}
_DEPENDENCE = (
    "Each chart changes one column and leaves the others as they are (partial dependence). All "
    "share one scale. Of many classes, each chart shows those that it moves most."
)


def leading_columns(content: Content) -> Iterator[Block]:
    if not content.importance:
        return
    key = "gini" if content.importance[0]["permutation"] is None else "permutation"
    helpful = [own["column"] for own in content.importance[:_NAMED] if (own[key] or 0) > 0]
    while len(helpful) > 1 and sum(cell_len(column) + 4 for column in helpful) > _NAMED_CELLS:
        helpful.pop()
    if helpful:
        yield f"Leading columns: {', '.join(map(name, helpful))}."
    else:
        yield "No column helps to tell the classes apart."
    yield Charts([f"importance_{key}"], "A column can predict the outcome without causing it.")
    others = Charts([f"importance_{other}" for other in _MEASURES if other != key])
    blocks = [others, *_importance(content)]
    yield Section("importance", "How much each column matters", blocks, Rank.FOLDED)


def model_sections(content: Content) -> Iterator[Section]:
    e: Any = content.evaluation
    if e.selection:
        blocks, scope = _selection(e.selection), "Each line has its own threshold."
        yield Section("selection", "How many columns it needs", blocks, Rank.ASKED, scope)
    earlier = " They show the probabilities of training, before recalibration."
    pushes = [Charts(["dependence_*"], _DEPENDENCE + (earlier if e.recalibration else ""))]
    yield Section("dependence", "Which way the leading columns push", pushes, Rank.FOLDED)
    yield from equation_sections(content)
    if tree := content.tree:
        size = f"The tree has {counted(tree['n_nodes'], 'node')} and is {tree['depth']:,} deep."
        instead = [f"{size} `ginigrove show MODEL --tree 0` prints it."]
        drawing = [Widget("tree.html", {"content": content}, instead)]
        if tree["n_trees"] == 1:
            yield Section("tree", "The tree", drawing, Rank.ASKED)
        else:
            yield Section("tree", "Inside one tree", drawing, Rank.FOLDED)


def _importance(content: Content) -> Iterator[Block]:
    records = content.importance[:_LISTED_COLUMNS]
    keys = [key for key in _MEASURES if records[0][key] is not None]
    rows: list[Row] = [
        (name(own["column"]), *(_share(own, key) for key in keys)) for own in records
    ]
    leading = range(min(len(rows), _LEADING_COLUMNS))
    yield Table("importance", ["Column", *map(_MEASURES.__getitem__, keys)], rows, leading)
    if "permutation" in keys:
        yield Note("Shuffled is the balanced accuracy that is lost when the column is shuffled.")
    else:
        yield Note("Only plain Gini could be measured, since every tree learned from every row.")
    if "corrected_gini" in keys:
        yield Note("Plain Gini favours columns with many values; corrected Gini does not.")
    if len(records) < len(content.importance):
        yield Note(f"These are the first {len(records):,} of {len(content.importance):,} columns.")


def _share(record: dict[str, Any], key: str) -> Cell:
    value, low, high = (record.get(key + end) for end in ("", "_low", "_high"))
    if value is None or math.isnan(value):
        return Cell("unknown")
    has_interval = low is not None and not math.isnan(low)
    return Cell(f"{value:.2%}", f"{low:.2%} to {high:.2%}" if has_interval else "")


def _selection(selection: Any) -> Iterator[Block]:
    """Describe --max-columns: a sentence, and then the figures at each number of columns."""
    steps, kept = selection.steps, selection.kept
    yield f"Kept {len(kept):,} of {counted(steps[-1].columns, 'column')}."
    keys = list(steps[0].metrics)
    rows: list[Row] = []
    for step in steps:
        mark = " (kept)" if step.columns == len(kept) else ""
        added = name(step.added[0]) if len(step.added) == 1 else f"{len(step.added):,} more"
        figures = (figure(step.metrics[key], key) for key in keys)
        rows.append((f"{step.columns:,}{mark}", added, *figures))
    yield Charts(["selection"])
    yield Table("selection", ["Columns", "Adding", *(metric(key).name for key in keys)], rows)
    yield (
        f"These figures are a quick forest's, on the training table and for the goal "
        f"{selection.goal}. They show what each column adds, and the model's own are above."
    )
    if unsure := [f"{name(own)} {share:.0%}" for own, share in kept.items() if share < 1]:
        yield Note(f"Not every fold chose the same columns: {quote_some(unsure, 10, str)}.")
