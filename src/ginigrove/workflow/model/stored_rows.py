"""The rows behind a model's figures, to the arrays of its file and back."""

from typing import Any

import msgspec
import numpy as np

from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.forest.storage import Arrays
from ginigrove.learners.member import require
from ginigrove.workflow.inputs.metadata import Levels, Metadata
from ginigrove.workflow.model.decision import ScoredRows


def rows_to_arrays(rows: ScoredRows) -> tuple[dict[str, Any], Arrays]:
    """The names of any cost columns and subgroups, and the arrays."""
    extra = rows.metadata
    counts = {"codes": rows.codes, "groups": rows.groups, "repeats": rows.repeats}
    counts |= {f"by.{place}": levels.codes for place, levels in enumerate(extra.by.values())}
    arrays = {"scores": rows.scores} | ({} if extra.weights is None else {"weights": extra.weights})
    arrays |= {f"costs.{place}": own for place, own in enumerate(extra.cost_columns.values())}
    for part, values in counts.items():
        if values is not None:
            arrays[part] = values.astype(np.min_scalar_type(int(values.max())), copy=False)
    labels = {column: list(levels.labels) for column, levels in extra.by.items()}
    return {"costs": list(extra.cost_columns), "by": labels}, arrays


def rows_from_arrays(
    stored: dict[str, Any], arrays: Arrays, name: str, classes: int, calibrator: Calibrator
) -> ScoredRows:
    """From the arrays whose names begin with `name`. Raises ValueError or KeyError if unsound."""
    codes, scores = arrays[f"{name}.codes"], arrays[f"{name}.scores"]
    groups, repeats, weights = (arrays.get(f"{name}.{k}") for k in ("groups", "repeats", "weights"))
    priced = msgspec.convert(stored.get("costs", []), list[str])
    labels = msgspec.convert(stored.get("by", {}), dict[str, list[str]])
    costs = {column: arrays[f"{name}.costs.{place}"] for place, column in enumerate(priced)}
    by = {c: Levels(labels[c], arrays[f"{name}.by.{place}"]) for place, c in enumerate(labels)}
    fault = f"its {name} rows are malformed"
    for counts in (codes, groups, repeats, *(levels.codes for levels in by.values())):
        require(counts is None or (counts.shape, counts.dtype.kind) == ((len(codes),), "u"), fault)
    for amounts in (weights, *costs.values()):
        if amounts is not None:
            require(amounts.shape == codes.shape and amounts.dtype == np.float64, fault)
            require(np.isfinite(amounts).all() and amounts.min() >= 0, fault)
    shape = (len(codes), classes) if calibrator.positive is None else codes.shape
    require(len(codes) and codes.max() < classes and scores.shape == shape, fault)
    require(scores.dtype.kind == "f" and np.all((scores >= 0) & (scores <= 1)), fault)
    require(all(levels.codes.max() < len(levels.labels) for levels in by.values()), fault)
    if repeats is not None:
        is_sound = repeats.min() > 0 and repeats.sum(dtype=float) < 2**53
        require(is_sound and groups is None and calibrator.positive is not None, fault)
    by = {column: Levels(own.labels, own.codes.astype(np.intp)) for column, own in by.items()}
    return ScoredRows(codes, scores, groups, repeats, Metadata(weights, costs, by))
