"""What made a result: its table, its model and its options."""

import json
from collections.abc import Iterator
from typing import Any

from ginigrove.report.blocks import Block, Facts, Note, name
from ginigrove.report.content import Content
from ginigrove.report.words import percent
from ginigrove.runtime.text import counted, quote_some

_MEMBERS = {"logistic": "logistic regression", "boosted": "boosted trees", "words": "words of text"}
_DIRECTIONS = {"increasing": "never falls", "decreasing": "never rises"}
_KINDS = {"number": "numeric", "category": "categorical", "date": "date", "text": "of text"}
_ROLES = {
    "group": "grouped by",
    "time": "ordered by",
    "weight": "weighted by",
    "ignored": "left out",
}


def facts(content: Content) -> Iterator[Block]:
    e: Any = content.evaluation  # It is the public `Evaluation`, which lies above this folder.
    named = Facts(_table_facts(e) | _model_facts(e))
    if (s := e.stability) is not None:
        chosen = f"95% of resamples choose {s.low:.4g} to {s.high:.4g}"
        flagged = f"flag {s.fewest_flagged:.1%} to {s.most_flagged:.1%} of rows"
        named["Stability"] = f"{chosen} as the threshold, and {flagged}"
    if made := content.provenance:
        named["Trained"] = f"{made['time']}, by ginigrove {made['version']}"
        named["Options"] = _settings(made["options"])
        named |= {f"{rows.capitalize()} digest": sha for rows, sha in made["digests"].items()}
    if any(named.values()):
        yield named
    if made:
        yield Note("A digest is the SHA-256 of the rows as they were read, from any kind of file.")


def _table_facts(e: Any) -> dict[str, str | None]:
    positive = None
    if e.confusion is not None:
        cases = int(e.confusion.tp + e.confusion.fn)
        share = f"{cases:,} of {counted(e.rows, 'row')} ({cases / e.rows:.1%})"
        positive = f"{name(e.positive)}, {share}"
        if e.weighted is not None:
            weight = e.weighted.classes.get(str(e.positive), 0)
            positive += f", {percent(weight / e.weighted.total)} by weight"
    classes = "1 class" if len(e.classes) == 1 else f"{len(e.classes):,} classes"
    return {
        "Target": None if e.target is None else f"{name(e.target)}, {classes}",
        "Positive class": positive,
        "Read as": e.reading,
        "Columns": _columns(e.columns),
    }


def _columns(columns: dict[str, str]) -> str:
    names = {kind: [own for own in columns if columns[own] == kind] for kind in _KINDS | _ROLES}
    used = [f"{len(names[kind]):,} {word}" for kind, word in _KINDS.items() if names[kind]]
    others = [f"{word} {quote_some(names[role])}" for role, word in _ROLES.items() if names[role]]
    return "; ".join([", ".join(used), *others])


def _model_facts(e: Any) -> dict[str, str | None]:
    kind = "Tree" if e.learner and e.learner.name == "tree" else "Forest"
    is_sum = e.learner and e.learner.scale != "share"
    return {
        "Model": _members(e.learner) if is_sum else None,
        kind: e.forest and _forest(e.forest, is_tree=kind == "Tree"),
        "Fixed settings": e.forest and _settings(e.forest.params or {}),
        "Constraints": _constraints(e.constraints or {}),
        "Reasons": "add up to the log odds, before calibration" if is_sum else None,
    }


def _members(learner: Any) -> str:
    names = {kind: _MEMBERS.get(kind, kind) for kind in (*learner.weights, *learner.left_out)}
    if learner.name == "tree":
        names["forest"] = "tree"
    if len(names) == 1:
        return next(iter(names.values()))
    kept = ", ".join(f"{names[kind]} (weight {w:.2f})" for kind, w in learner.weights.items())
    if left_out := " and ".join(names[kind] for kind in learner.left_out):
        return f"a blend of {kept}; left out, for earning no weight: {left_out}"
    return f"a blend of {kept}"


def _forest(forest: Any, is_tree: bool) -> str:
    if is_tree:
        depth = ", to a depth chosen on held-out folds" if forest.tuned else ""
        return f"grown on every row{depth}"
    tuned = " (tuned)" if forest.tuned else ""
    return (
        f"{counted(forest.trees, 'tree')}, at least {counted(forest.min_samples_leaf, 'row')} a "
        f"leaf, {counted(forest.max_features, 'column')} tried a split{tuned}"
    )


def _settings(named: dict[str, Any]) -> str:
    return ", ".join(f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in named.items())


def _constraints(directions: dict[str, str]) -> str:
    return "; ".join(
        f"the probability {promise} with a rise in {quote_some(columns, 20)}"
        for direction, promise in _DIRECTIONS.items()
        if (columns := [column for column in directions if directions[column] == direction])
    )
