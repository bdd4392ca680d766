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
from ginigrove.report.words import number
from ginigrove.runtime.text import cell_len, counted

_LISTED_COLUMNS, _LEADING_COLUMNS = 500, 8
_NAMED, _NAMED_CELLS = 5, 62  # so that the sentence that names the leading columns fits a line
_MOST_RATIOS, _RATIOS_A_COLUMN = 12, 3
_MEASURES = {"permutation": "Shuffled", "corrected_gini": "Corrected Gini", "gini": "Plain Gini"}
_DEPENDENCE = (
    "Each chart changes one column and leaves the others as they are (partial dependence). All "
    "share one scale. Of many classes, each chart shows those that it moves most."
)
_EFFECTS = "Logistic regression adds up one curve for each column. These are the leading curves."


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
    earlier = " They show the probabilities of training, before recalibration."
    pushes = [Charts(["dependence_*"], _DEPENDENCE + (earlier if e.recalibration else ""))]
    yield Section("dependence", "Which way the leading columns push", pushes, Rank.FOLDED)
    effects = [Charts(["effect_*"], _EFFECTS), *_odds(content)]
    yield Section("effects", "What each column adds", effects, Rank.FOLDED)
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


def _odds(content: Content) -> Iterator[Block]:
    """List the logistic learner's odds ratios, of which a terminal shows the strongest."""
    rows, leading = list[list[str]](), list[int]()
    of_classes = len(content.evaluation.labels) > 2
    for effect in content.diagnostics["effects"] if content.diagnostics else ():
        strengths = {}
        for label, ratios in zip(effect["classes"], effect["odds_ratios"] or (), strict=False):
            for level, ratio in zip(effect["labels"], ratios, strict=True):
                if level != effect["reference"]:
                    strengths[len(rows)] = abs(math.log(ratio))
                    names = [effect["name"], level, effect["reference"], label]
                    rows.append([*map(name, names if of_classes else names[:-1]), number(ratio)])
        leading += sorted(strengths, key=strengths.__getitem__, reverse=True)[:_RATIOS_A_COLUMN]
    if rows:
        header = ["Column", "Level", "Against", *(["Class"] if of_classes else []), "Odds ratio"]
        yield Table("odds", header, rows, leading[:_MOST_RATIOS])
        yield Note(
            "An odds ratio sets a level against the commonest, with the other columns held fixed. "
            "The fit's penalty shrinks each toward 1, so they come with no interval."
        )
