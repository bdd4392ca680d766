"""What a user may choose about a job, checked before any slow work. This imports nothing heavy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from numbers import Integral
from pathlib import Path
from typing import Any

from ginigrove.evaluation.goals import DEFAULT_GOAL, Goal
from ginigrove.evaluation.settings import COMMON, DECISION, GOAL, THRESHOLD, DecisionSettings
from ginigrove.learners import LEARNERS
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.options import Option, one_of, whole_number
from ginigrove.runtime.text import quote_some
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.forest_settings import OPTION_OF_PARAM, checked_params, parse_params

UNTUNED_TREES, MOST_PROXIES = 300, 10
ROLES = ("target", "group", "time", "weight", "count")
TRAIN_ALONE = ("max_columns", "proxies")  # `compare` does not take these.
TEST_HEADING, DATA_HEADING = "In the test rows: ", "In the rows of --data: "
_ROWS, _TIME, _LEARNER = "Rows and columns", "Time", "The learner"


def check_name(name: Any, flag: str) -> None:
    """Refuse anything but the name of a column, which in a pandas frame may be a number."""
    if not isinstance(name, str | Integral):
        raise InputError(
            f"{flag} takes the name of a column, not a {type(name).__name__}. "
            "Put the values in the table, and give their name."
        )


def column_names(given: Any, flag: str) -> tuple[Any, ...]:
    """Return a tuple of names, from None, one name or several."""
    if given is None or isinstance(given, str | Integral):
        return () if given is None else (given,)
    is_column = flag == "--by" and type(given).__name__ == "Series"
    for name in (names := (given,) if is_column else tuple(given)):
        check_name(name, flag)
    return names


def _columns(help: str, section: str) -> Option:
    return Option("COL", help, section, is_repeatable=True, parse=column_names)


def _gap_text(length: Any, flag: str) -> str:
    if not isinstance(length, timedelta):
        return str(length)
    hours = math.ceil(length / timedelta(hours=1))
    return f"{hours}h" if hours % 24 else f"{hours // 24}d"


_BY_HELP = "Give the figures for each of its levels, months or bands."


@dataclass(frozen=True, kw_only=True, eq=False)
class JobOptions(DecisionSettings):
    """The settings of a decision, and the columns that have a role in a labelled table."""

    target: Any = Option("COL", "The true classes. A model knows its own.", COMMON).field()
    positive: Any = Option("LABEL", "The class to flag.", COMMON).field()
    group: Any = Option(
        "COL",
        "Rows that share its value, such as a customer's, go together.",
        _ROWS,
        off="Treat the rows as independent, even where an id recurs.",
    ).field()
    weight: Any = Option(
        "COL", "Sampling weights: each row is one case, and stands for so many in use.", _ROWS
    ).field()
    count: Any = Option(
        "COL",
        "For a frequency table: how many cases were observed in each row. Unlike --weight, each "
        "case is evidence of its own, and narrows the intervals.",
        _ROWS,
    ).field()
    by: Any = Option("COL", _BY_HELP, DECISION, is_repeatable=True).field()
    time: Any = Option(
        "COL", "The dates that a budget such as top:100/month goes by.", _ROWS
    ).field()
    reading: ReadOptions = field(default_factory=ReadOptions)

    @property
    def roles(self) -> dict[str, Any]:
        """The column of each role that has one, such as the target and the group."""
        named = {role: getattr(self, role, None) for role in ROLES}
        return {
            role: name for role, name in named.items() if name is not None and name is not False
        }

    def check_names(self) -> None:
        """Refuse values where a table needs the names of its columns."""
        for role, name in self.roles.items():
            check_name(name, f"--{role}")
        column_names(self.by, "--by")


@dataclass(frozen=True, kw_only=True, eq=False)
class DecideOptions(JobOptions):
    """The keywords of `Model.decide`."""

    threshold: float | None = THRESHOLD.field()
    data: Any = Option("FILE", "Choose the threshold on these labelled rows.", COMMON).field()
    recalibrate: str | None = Option(
        "WHAT",
        "Fit the probabilities to --data: their intercept, their slope as well, or off. By default "
        "the intercept under costs by row or by class, and otherwise off.",
        COMMON,
        parse=one_of("intercept", "slope", "off"),
    ).field()


@dataclass(frozen=True)
class OldModel:
    """What a training needs of the model of --like, once that model's options have been taken."""

    path: Path | None
    kinds: Mapping[str, str | None]
    """The columns that it could learn from, each with its kind if that is known."""
    others: frozenset[str]
    """The other columns of its table."""
    dropped: tuple[str, ...]
    taken: frozenset[str]
    """The names of the options that came from it."""
    threshold: float | None
    """Its threshold, if no goal chose that and none is given now."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainOptions(JobOptions):
    """The keywords of `ginigrove.train`."""

    target: Any = Option("COL", "The column of classes to predict.", COMMON).field()
    like: OldModel | None = Option(
        "MODEL",
        "Take this model's target, options and columns, except for what is given again.",
        COMMON,
        spell=lambda old: str(old.path),
    ).field()
    goal: Goal | None = GOAL.field(DEFAULT_GOAL)
    by: tuple[Any, ...] = _columns(_BY_HELP, DECISION).field(())
    test: Any = Option("FILE", "Take the figures from these rows.", _ROWS).field()
    drop: tuple[Any, ...] = _columns("Leave this column out.", COMMON).field(())
    use: tuple[Any, ...] = _columns("Learn from this column, and leave out the rest.", _ROWS).field(
        ()
    )
    max_columns: int | None = Option(
        "K",
        "Drop the weakest columns, step by step, until K are left.",
        _ROWS,
        kind=int,
        parse=whole_number(1, 1_000_000),
    ).field()
    proxies: int | None = Option(
        "K",
        "Refit without each of the K columns that best stand in for a --by column.",
        DECISION,
        kind=int,
        parse=whole_number(1, MOST_PROXIES),
    ).field()
    repeats: str | None = Option(
        "KIND",
        "Whether equal rows are separate events, or copies that count once.",
        _ROWS,
        parse=one_of("events", "copies"),
    ).field()
    time: Any = Option("COL", "Evaluate on the latest quarter of the rows.", _TIME).field()
    cutoff: Any = Option("DATE", "Evaluate on the rows from here on.", _TIME).field()
    gap: str | None = Option(
        "LENGTH", "How late labels arrive, as in 30d or 3mo.", _TIME, parse=_gap_text
    ).field()
    as_of: Any = Option(
        "DATE", "With --gap, the day the labels were taken. By default the last time.", _TIME
    ).field()
    backtest: int | None = Option(
        "N",
        "Refit before each of N periods, and show each.",
        _TIME,
        kind=int,
        parse=whole_number(2, 100),
    ).field()
    learner: str = Option(
        "NAME", "forest, tree, logistic, boosted or blend.", _LEARNER, parse=one_of(*LEARNERS)
    ).field("forest")
    trees: int | None = Option(
        "N",
        "Grow N trees, not as many as help.",
        _LEARNER,
        kind=int,
        parse=whole_number(1, 100_000),
    ).field()
    tune: bool = Option(
        "", "", _LEARNER, off=f"Do not tune: grow {UNTUNED_TREES} trees of full depth."
    ).field(True)
    bagging: str = Option(
        "HOW",
        "uniform, stratified or balanced.",
        _LEARNER,
        parse=one_of("uniform", "stratified", "balanced"),
    ).field("uniform")
    increasing: tuple[Any, ...] = _columns(
        "The probability may only rise with it.", _LEARNER
    ).field(())
    decreasing: tuple[Any, ...] = _columns(
        "The probability may only fall with it.", _LEARNER
    ).field(())
    params: Any = Option(
        "NAME=VALUE",
        "Fix a forest setting, as in max_depth=8.",
        _LEARNER,
        flag="--param",
        is_repeatable=True,
        read=lambda texts, _: parse_params(texts),
        parse=lambda params, _: checked_params(params or {}),
        spell=lambda pair: f"{pair[0]}={pair[1]}",
    ).field()
    """A dict of the forest's settings, without those that are options here under other names."""
    threads: int | None = Option(
        "N",
        "Use N threads rather than every core.",
        "Running",
        kind=int,
        parse=whole_number(1, 4_096),
    ).field()

    def __post_init__(self) -> None:
        super().__post_init__()
        for param, name in OPTION_OF_PARAM.items():
            if param in self.params:
                if getattr(self, name) not in (getattr(TrainOptions, name), self.params[param]):
                    raise InputError(f"--{name} and --param {param} are the same. Give one.")
                value = self.params.pop(param)
                object.__setattr__(self, name, None if value == -1 else value)
                super().__post_init__()
        if self.target is None:
            raise InputError("Name the column of classes with --target, or a model with --like.")
        check_name(self.target, "--target")
        self.check_names()
        for name in ("cutoff", "gap", "backtest"):
            if getattr(self, name) is not None and self.time is None:
                raise InputError(f"--{name} needs --time, with a column of dates or numbers.")
        if self.goal_or_default.period and self.time is None:
            raise InputError(f"The goal {self.goal} needs --time, with a column of dates.")
        if self.as_of is not None and self.gap is None:
            raise InputError("--as-of needs --gap, which says how late the labels arrive.")
        if self.repeats == "copies" and self.count is not None:
            raise InputError("--count says that equal rows are events. Leave out --repeats copies.")
        if self.proxies is not None and not self.by:
            raise InputError("--proxies needs --by, with the column that they stand in for.")
        if self.backtest is not None and self.test is not None:
            raise InputError("--backtest and --test would both give the figures. Give one.")

    @property
    def other_inputs(self) -> tuple[Any, ...]:
        """What is read besides the table, and so must not be written over."""
        return self.test, self.like and self.like.path

    @property
    def named_columns(self) -> list[str]:
        return [str(name) for name in (*self.roles.values(), *self.drop, *self.use)]


def keywords_of(arguments: Mapping[str, Any], *others: str) -> dict[str, Any]:
    """Flatten the `locals()` of a function that ends in `**reading`, leaving out the `others`."""
    own = {name: value for name, value in arguments.items() if name not in ("reading", *others)}
    return own | arguments["reading"]


def check_fits_classes(
    settings: DecisionSettings, classes: Sequence[Any], positive: int | None
) -> None:
    """Refuse the settings that need a positive class if there is none, and the reverse."""
    from ginigrove.evaluation.rule import check_goals

    check_goals(classes, positive is not None, settings)
    if positive is None and settings.prevalence is not None:
        raise InputError(
            "A prevalence is the share of one class. Name it with --positive: "
            f"{quote_some(classes, 12)}."
        )
