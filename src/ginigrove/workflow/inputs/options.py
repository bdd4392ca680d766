"""What a user may choose about training, checked before any slow work. Imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, TypeVar

from ginigrove.evaluation.goals import parse_goal
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote_some
from ginigrove.tables.options import ReadOptions

Record = TypeVar("Record")

UNTUNED_TREES = 300
DEFAULT_CONFIDENCE = 0.95
_BAGGING = ("uniform", "stratified", "balanced")
_MOST_TREES = 100_000
_MOST_THREADS = 4_096


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainOptions:
    """The keywords of `ginigrove.train`, which docs/commands.md describes as flags."""

    target: str
    positive: Any = None
    goal: str | None = None
    test: Any = None
    drop: Any = ()
    """One name or several, kept as a tuple."""
    group: str | None = None
    time: str | None = None
    seed: int = 0
    trees: int | None = None
    tune: bool = True
    threads: int | None = None
    bagging: str = "uniform"
    confidence: float | None = DEFAULT_CONFIDENCE
    prevalence: float | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        drop = () if self.drop is None else self.drop
        object.__setattr__(self, "drop", (drop,) if isinstance(drop, str | int) else tuple(drop))
        check_name(self.target, "--target")
        for flag, name in self.roles.items():
            check_name(name, flag)
        check_decision(self.goal, None, self.confidence, self.prevalence)
        check_whole(self.seed, "--seed", 0, 2**32 - 1)
        if self.trees is not None:
            check_whole(self.trees, "--trees", 1, _MOST_TREES)
        if self.threads is not None:
            check_whole(self.threads, "--threads", 1, _MOST_THREADS)
        if self.bagging not in _BAGGING:
            raise InputError(f"--bagging cannot be {self.bagging!r}. Choose {', '.join(_BAGGING)}.")

    @property
    def roles(self) -> dict[str, str]:
        """The target and any group and time columns, by their flags."""
        named = {"--target": self.target, "--group": self.group, "--time": self.time}
        return {flag: name for flag, name in named.items() if name is not None}

    @property
    def named_columns(self) -> list[str]:
        return [str(name) for name in (*self.roles.values(), *self.drop) if name is not None]


def from_arguments(kind: type[Record], arguments: dict[str, Any], **others: Any) -> Record:
    """The dataclass `kind`, each field taken from `others` or else the argument of its name."""
    names = {each.name for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in (arguments | others).items() if name in names})


def check_decision(
    goal: str | None, threshold: float | None, confidence: float | None, prevalence: float | None
) -> None:
    from ginigrove.metrics.inputs import check_confidence, check_prevalence

    if goal is not None and threshold is not None:
        raise InputError("Give a goal or a threshold, not both: a goal chooses the threshold.")
    if goal is not None:
        parse_goal(goal)
    check_confidence(confidence)
    check_prevalence(prevalence)


def check_name(name: Any, flag: str) -> None:
    # A pandas frame may have numbers for names.
    if not isinstance(name, str | Integral):
        raise InputError(
            f"{flag} takes the name of a column, not a {type(name).__name__}. "
            "Put the values in the table, and give their name."
        )


def read_options(keywords: dict[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    if unknown := [name for name in keywords if name not in known]:
        raise TypeError(
            f"Unexpected keyword {unknown[0]!r}. Those for reading are {', '.join(known)}."
        )
    return ReadOptions(**keywords)


def check_whole(value: Any, flag: str, least: int, most: int) -> None:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= value <= most):
        raise InputError(f"{flag} is {value!r}. Give a whole number from {least} to {most:,}.")


def check_goal_fits(
    goal: str | None, prevalence: float | None, classes: Sequence[Any], positive: int | None
) -> None:
    from ginigrove.evaluation.costs import cost_matrix
    from ginigrove.evaluation.thresholds import check_two_class_goal

    if positive is not None:
        check_two_class_goal(None if goal is None else parse_goal(goal))
        return
    cost_matrix(goal, classes)
    if prevalence is not None:
        raise InputError(
            "A prevalence is the share of one class. Name it with --positive: "
            f"{quote_some(classes, 12)}."
        )
