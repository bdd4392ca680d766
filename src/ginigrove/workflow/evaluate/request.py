"""What `evaluate` is asked to judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ginigrove.runtime.errors import Notice


@dataclass(frozen=True)
class EvaluationRequest:
    """At first `truth` may be a table, whose columns the other fields name. Then all are arrays."""

    truth: Any
    scores: Any = None
    predicted: Any = None
    classes: Sequence[Any] | None = None
    positive: Any = None
    goal: str | None = None
    threshold: float | None = None
    group: Any = None
    target: str | None = None
    reading: str | None = None
    notices: tuple[Notice, ...] = ()
