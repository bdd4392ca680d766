"""An evaluation that also says how its table was read and what its rows are."""

from dataclasses import dataclass
from typing import Any

from ginigrove.metrics import results


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation(results.Evaluation):
    basis: str | None = None
    reading: str | None = None
    training_rows: int | None = None


def described(evaluation: results.Evaluation, **changes: Any) -> Evaluation:
    return Evaluation(**vars(evaluation) | changes)
