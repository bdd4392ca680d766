"""What a model is made of and what made it, as named facts for the terminal and the page."""

import json
from collections.abc import Sequence
from typing import Any

from ginigrove.runtime.text import counted, quote_some

_MEMBERS = {"logistic": "logistic regression", "boosted": "boosted trees", "words": "words of text"}
_DIRECTIONS = {"increasing": "never falls", "decreasing": "never rises"}
ODDS_CAVEAT = "The fit's penalty shrinks each toward 1, so they come with no interval."


def model_facts(evaluation: Any) -> dict[str, str | None]:
    """From an `Evaluation`. A plain forest has only the one fact."""
    learner, forest = evaluation.learner, evaluation.forest
    kind = "Tree" if learner and learner.name == "tree" else "Forest"
    is_sum = learner and learner.scale != "share"
    return {
        "Model": _members(learner) if is_sum else None,
        kind: forest and _forest(forest, is_tree=kind == "Tree"),
        "Fixed settings": forest and _settings(forest.params or {}),
        "Constraints": _constraints(evaluation.constraints or {}),
        "Reasons": "add up to the log odds, before calibration" if is_sum else None,
    }


def provenance_facts(provenance: dict[str, Any] | None) -> dict[str, str | None]:
    """From a `Provenance` as JSON."""
    if provenance is None:
        return {}
    made = f"{provenance['time']}, by ginigrove {provenance['version']}"
    digests = {f"{rows.capitalize()} digest": sha for rows, sha in provenance["digests"].items()}
    return {"Trained": made, "Options": _settings(provenance["options"]), **digests}


def odds_ratios(effects: Sequence[dict[str, Any]]) -> list[tuple[str, str, str, str, float]]:
    """From the logistic learner's effects: a column, a level, its reference, a class, the ratio."""
    return [
        (effect["name"], level, effect["reference"], label, ratio)
        for effect in effects
        if effect["odds_ratios"]
        for label, ratios in zip(effect["classes"], effect["odds_ratios"], strict=True)
        for level, ratio in zip(effect["labels"], ratios, strict=True)
        if level != effect["reference"]
    ]


def _members(learner: Any) -> str:
    names = {kind: _MEMBERS.get(kind, kind) for kind in (*learner.weights, *learner.left_out)}
    if learner.name == "tree":
        names["forest"] = "tree"
    if len(names) == 1:
        return next(iter(names.values()))
    kept = ", ".join(f"{names[kind]} (weight {w:.2f})" for kind, w in learner.weights.items())
    left_out = " and ".join(names[kind] for kind in learner.left_out)
    return f"a blend of {kept}" + f"; left out, for earning no weight: {left_out}" * bool(left_out)


def _forest(forest: Any, is_tree: bool) -> str:
    if is_tree:
        return "grown on every row" + ", to a depth chosen on held-out folds" * bool(forest.tuned)
    return (
        f"{counted(forest.trees, 'tree')}, at least {counted(forest.min_samples_leaf, 'row')} a "
        f"leaf, {counted(forest.max_features, 'column')} tried a split{' (tuned)' * forest.tuned}"
    )


def _settings(named: dict[str, Any]) -> str:
    return ", ".join(f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in named.items())


def _constraints(directions: dict[str, str]) -> str:
    return "; ".join(
        f"the probability {promise} with a rise in {quote_some(columns, 20)}"
        for direction, promise in _DIRECTIONS.items()
        if (columns := [name for name in directions if directions[name] == direction])
    )
