"""What `compare` finds: each model's standing to the forest, and the learner to train."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ginigrove.evaluation.goals import DEFAULT_GOAL
from ginigrove.learners.blend import LEARNERS
from ginigrove.report.content import Content
from ginigrove.report.words import metric_name
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.records import to_json
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.results.evaluation import Comparison, path_word, result_content
from ginigrove.workflow.results.notices import thinned
from ginigrove.workflow.train.blending import for_learner

FOREST, MAJORITY = "forest", "majority"


@dataclass(frozen=True)
class Learner:
    description: str
    fit_seconds: float
    """For each fold, with preprocessing and tuning."""
    meets_goal: bool
    """False if it misses the goal's floor, or if the goal's figure is undefined."""


@dataclass(frozen=True, kw_only=True)
class LearnerComparison(Comparison):
    """The result of `ginigrove.compare`. Every key of the command's JSON is an attribute."""

    models: dict[str, Learner]
    warnings: tuple[Notice, ...]
    _source: str | None = field(repr=False)  # the table's path, if it has one
    _options: TrainOptions = field(repr=False)
    _fit: Callable[[TrainOptions], ModelState] = field(repr=False)

    @property
    def verdict(self) -> dict[str, list[str]]:
        """The other models by how they stand to the forest.

        Meeting the goal comes first. Where neither of a pair meets it, there is nothing to say.
        """
        verdict: dict[str, list[str]] = {"better": [], "indistinguishable": [], "worse": []}
        for d in self.differences:
            able = [name for name in (d.first, d.second) if self.models[name].meets_goal]
            if able and d.first == FOREST and d.metric == self.metric:
                winner = d.better if len(able) == 2 else able[0]
                side = {FOREST: "worse", None: "indistinguishable"}.get(winner, "better")
                verdict[side].append(d.second)
        return verdict

    @property
    def winner(self) -> str | None:
        """Of the learners of `train` that meet the goal, that with the best figure."""
        able = [name for name, m in self.models.items() if m.meets_goal and name in LEARNERS]
        sign = -1 if self.metric == "cost" else 1
        figures = {name: sign * self.evaluations[name].metrics[self.metric].value for name in able}
        return max(figures, key=figures.__getitem__, default=None)

    @property
    def command(self) -> str | None:
        """What trains the winner. None if there is none, or if the rows came from no file."""
        options = self._winning_options()
        has_path = isinstance(options.test, str | os.PathLike | None)
        if self.winner is None or self._source is None or not has_path:
            return None
        words = ["ginigrove", "train", path_word(Path(self._source)), *_flags(options)]
        return shlex.join([*words, "--learner", self.winner, "-o", "model.grove"])

    def train(self) -> Model:
        """Train the winner on all the rows, with the same options."""
        if self.winner is None:
            raise InputError("No learner meets the goal, so none is trained. Ease the --goal.")
        return Model(self._fit(self._winning_options()))

    def _winning_options(self) -> TrainOptions:
        return for_learner(replace(self._options, learner=self.winner or FOREST))

    def to_dict(self) -> dict[str, Any]:
        names = [each.name for each in fields(self) if not each.name.startswith("_")]
        return to_json(
            {name: getattr(self, name) for name in (*names, "verdict", "winner", "command")}
        )

    def _content(self, *, drawn: bool = True) -> Content:
        """The forest comes first, and is in every pair."""
        content = result_content(self, drawn=drawn)
        by_name = {entry.name: entry for entry in content.entries}
        pairs = tuple(d for d in self.differences if d.first == FOREST)
        return replace(
            content,
            entries=tuple(
                replace(by_name[name], description=model.description)
                for name, model in self.models.items()
            ),
            warnings=tuple(thinned(self.warnings)),
            comparison=replace(self, differences=pairs),
            verdict=" ".join(filter(None, [verdict_text(self), winner_text(self)])),
        )


def _flags(options: TrainOptions) -> list[str]:
    """Those that are not at their defaults, but for the learner."""
    defaults, words = vars(TrainOptions) | vars(ReadOptions), list[str]()
    given = vars(options) | vars(options.reading)
    given["param"] = tuple(f"{name}={value}" for name, value in options.params.items())
    given |= {"no_tune": not options.tune, "confidence": options.confidence or "off"}
    for name, value in given.items():
        is_default = value in (defaults.get(name, False if name == "no_tune" else None), ()) or (
            name,
            value,
        ) == ("goal", DEFAULT_GOAL)
        if is_default or name in ("learner", "params", "reading", "tune"):
            continue
        flag = f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, tuple) else [value]:
            words += (
                [flag] if name.startswith("no_") else [flag, "tab" if each == "\t" else str(each)]
            )
    return words


def winner_text(result: LearnerComparison) -> str:
    if (winner := result.winner) is None:
        return ""
    metric = metric_name(result.metric)
    text = f"Of the learners that ginigrove trains, {winner} has the best {metric}"
    is_unclear = winner in result.verdict["indistinguishable"]
    return text + (", though these rows cannot tell it from the forest." if is_unclear else ".")


def verdict_text(result: LearnerComparison) -> str:
    goal = result.evaluations[FOREST].goal or DEFAULT_GOAL
    missing = [name for name, model in result.models.items() if not model.meets_goal]
    better, level, worse = result.verdict.values()
    if len(missing) == len(result.models):
        return f"No model meets {goal} on these rows, so none wins."
    if FOREST in missing:
        return f"The forest does not meet {goal} on these rows. It loses to {_listed(better)}."
    worse = [name for name in worse if name not in missing]
    outranking = [
        d.second
        for d in result.differences
        if (d.first, d.metric, d.better) == (FOREST, "roc_auc", d.second) and d.second not in better
    ]
    standing = f"the forest loses to {_listed(better)}" if better else "no model beats the forest"
    remarks = {
        "These rows cannot tell it from {}.": level,
        "It beats {}.": worse,
        f"The goal {goal} is not met by {{}}.": missing,
        "By ROC AUC, it ranks the rows less well than {}.": outranking,
    }
    sentences = (remark.replace("{}", _listed(names)) for remark, names in remarks.items() if names)
    return " ".join([f"By {metric_name(result.metric)}, {standing}.", *sentences])


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
