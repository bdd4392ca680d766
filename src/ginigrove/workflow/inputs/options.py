"""What a user may choose about training, checked before any slow work. Imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, TypeVar

from ginigrove.evaluation.goals import parse_abstain, parse_goal, parse_review
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote_some
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.settings import OPTION_OF_PARAM, checked_params

Record = TypeVar("Record")

UNTUNED_TREES = 300
DEFAULT_CONFIDENCE = 0.95
ROLES = ("target", "group", "time", "weight")
_BAGGING = ("uniform", "stratified", "balanced")
_MOST_TREES = 100_000
_MOST_THREADS = 4_096
_MOST_PERIODS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainOptions:
    """The keywords of `ginigrove.train`, which docs/commands.md describes as flags."""

    target: str
    positive: Any = None
    goal: str | None = None
    test: Any = None
    drop: Any = ()
    """One name or several, kept as a tuple. So are `by`, `increasing` and `decreasing`."""
    group: str | None = None
    time: str | None = None
    seed: int = 0
    trees: int | None = None
    tune: bool = True
    threads: int | None = None
    bagging: str = "uniform"
    confidence: float | None = DEFAULT_CONFIDENCE
    prevalence: float | None = None
    learner: str = "forest"
    weight: str | None = None
    review: str | None = None
    abstain: str | None = None
    by: Any = ()
    increasing: Any = ()
    decreasing: Any = ()
    params: Any = None
    """Kept as a dict, less the settings that are options here."""
    cutoff: Any = None
    gap: Any = None
    backtest: int | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        from ginigrove.learners.blend import LEARNERS

        for name in ("drop", "by", "increasing", "decreasing"):
            object.__setattr__(self, name, column_names(getattr(self, name), f"--{name}"))
        object.__setattr__(self, "params", checked_params(self.params or {}))
        for param, name in OPTION_OF_PARAM.items():
            if param in self.params:
                if getattr(self, name) not in (getattr(TrainOptions, name), self.params[param]):
                    raise InputError(f"--{name} and --param {param} are the same. Give one.")
                value = self.params.pop(param)
                object.__setattr__(self, name, None if value == -1 else value)
        check_name(self.target, "--target")
        for flag, name in self.roles.items():
            check_name(name, flag)
        check_decision(self.goal, None, self.confidence, self.prevalence)
        if self.review is not None:
            parse_review(self.review)
        if self.abstain is not None:
            parse_abstain(self.abstain)
        for name in ("cutoff", "gap", "backtest"):
            if getattr(self, name) is not None and self.time is None:
                raise InputError(f"--{name} needs --time, with a column of dates or numbers.")
        if self.backtest is not None:
            check_whole(self.backtest, "--backtest", 2, _MOST_PERIODS)
            if self.test is not None:
                raise InputError("--backtest and --test would both give the figures. Give one.")
        check_whole(self.seed, "--seed", 0, 2**32 - 1)
        if self.trees is not None:
            check_whole(self.trees, "--trees", 1, _MOST_TREES)
        if self.threads is not None:
            check_whole(self.threads, "--threads", 1, _MOST_THREADS)
        for name, choices in {"bagging": _BAGGING, "learner": LEARNERS}.items():
            if (given := getattr(self, name)) not in choices:
                raise InputError(f"--{name} cannot be {given!r}. Choose {', '.join(choices)}.")

    @property
    def roles(self) -> dict[str, str]:
        """The target and any group, time and weight columns, by their flags."""
        named = {f"--{role}": getattr(self, role) for role in ROLES}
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


def column_names(given: Any, flag: str) -> tuple[Any, ...]:
    """From None, one name or several."""
    if given is None or isinstance(given, str | Integral):
        return () if given is None else (given,)
    is_column = flag == "--by" and type(given).__name__ == "Series"
    for name in (names := (given,) if is_column else tuple(given)):
        check_name(name, flag)
    return names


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
    goal: str | None, settings: Any, classes: Sequence[Any], positive: int | None
) -> None:
    """`settings` has the `review`, `abstain` and `prevalence`."""
    from ginigrove.evaluation.rule import check_goals

    check_goals(classes, positive is not None, goal, settings.review, settings.abstain)
    if positive is None and settings.prevalence is not None:
        raise InputError(
            "A prevalence is the share of one class. Name it with --positive: "
            f"{quote_some(classes, 12)}."
        )
