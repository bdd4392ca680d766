"""What `compare` finds: each model's standing to the forest, and the learner to train."""

import os
import shlex
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ginigrove.evaluation.goals import DEFAULT_GOAL
from ginigrove.evaluation.results import Difference
from ginigrove.learners import LEARNERS
from ginigrove.report.content import Content
from ginigrove.report.metrics import metric
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.records import to_json
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.results.evaluation import Comparison, path_word, result_content
from ginigrove.workflow.results.notices import thinned
from ginigrove.workflow.train.blending import for_learner
from ginigrove.workflow.train.training import fit_model, train_model

FOREST, MAJORITY = "forest", "majority"


@dataclass(frozen=True)
class Learner:
    description: str
    fit_seconds: float
    """The seconds that one fold's fit takes, with preprocessing and tuning."""
    meets_goal: bool
    """False if the model misses the goal's floor, or if the goal's figure is undefined."""


@dataclass(frozen=True, kw_only=True, repr=False)
class LearnerComparison(Comparison):
    """The result of `ginigrove.compare`. Every key of the command's JSON is an attribute."""

    models: dict[str, Learner]
    warnings: tuple[Notice, ...]
    _source: str | None = field(repr=False)  # the table's path, if it has one
    _options: TrainOptions = field(repr=False)
    _rows: TrainingRows | None = field(repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the table's rows out of a pickle. `train` then reads the files again."""
        test = self._options.test
        if isinstance(test, str | os.PathLike | None):
            return vars(self) | {"_rows": None}
        without_test = replace(self._options, test=None)
        return vars(self) | {"_rows": None, "_source": None, "_options": without_test}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if fit := state.pop("_fit", None):  # A pickle of format 2 holds the rows in a function.
            state["_rows"] = fit.args[0]
            vars(state["_rows"])["options"] = state["_options"]
        vars(self).update(state)

    @property
    def verdict(self) -> dict[str, list[str]]:
        """The other models' names, as better than, indistinguishable from or worse than the forest.

        A model that meets the goal beats one that does not. If neither does, there is no verdict.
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
        """The learner of `train` that meets the goal with the best figure."""
        able = [name for name, m in self.models.items() if m.meets_goal and name in LEARNERS]
        sign = -1 if self.metric == "cost" else 1
        figures = {name: sign * self.evaluations[name].metrics[self.metric].value for name in able}
        return max(figures, key=figures.__getitem__, default=None)

    @property
    def command(self) -> str | None:
        """The command that trains the winner. None with no winner, or no file of rows."""
        options = self._winning_options()
        has_path = isinstance(options.test, str | os.PathLike | None)
        has_path &= options.like is None or options.like.path is not None
        if self.winner is None or self._source is None or not has_path:
            return None
        words = [
            "ginigrove",
            "train",
            path_word(Path(self._source)),
            *replace(options, learner=FOREST).words(),
        ]
        return shlex.join([*words, "--learner", self.winner, "-o", "model.grove"])

    def train(self) -> Model:
        """Train the winner on all the rows, with the same options."""
        if self.winner is None:
            raise InputError("No learner meets the goal, so none is trained. Ease the --goal.")
        options = self._winning_options()
        if self._rows is not None:
            return Model(fit_model(self._rows, options, input_paths(self._source)))
        if self._source is None:
            raise InputError(
                "A pickled comparison holds no rows. Give the table to `ginigrove.train`, with "
                f"learner={self.winner!r}."
            )
        return Model(train_model(self._source, options))

    def _winning_options(self) -> TrainOptions:
        return for_learner(replace(self._options, learner=self.winner or FOREST))

    def to_dict(self) -> dict[str, Any]:
        names = [each.name for each in fields(self) if not each.name.startswith("_")]
        return to_json(
            {name: getattr(self, name) for name in (*names, "verdict", "winner", "command")}
        )

    def _content(self, *, drawn: bool = True) -> Content:
        """Return what the result shows. The winner comes first, and the forest is in every pair."""
        content = result_content(self, drawn=drawn)
        by_name = {entry.name: entry for entry in content.entries}
        about = {
            name: f"{model.fit_seconds:.2f} s a fit: {model.description}"
            for name, model in self.models.items()
        }
        order = sorted(about, key=lambda name: name != self.winner)
        return replace(
            content,
            entries=tuple(replace(by_name[name], description=about[name]) for name in order),
            warnings=tuple(thinned(self.warnings)),
            comparison=replace(self, differences=tuple(filter(self._is_shown, self.differences))),
            verdict=tuple(filter(None, [_winner_text(self), _verdict_text(self)])),
            winner=self.winner,
            training=self.command,
        )

    def _is_shown(self, d: Difference) -> bool:
        """Whether to show a pair with the forest. The goal's figure needs both to meet the goal."""
        both_meet = self.models[d.first].meets_goal and self.models[d.second].meets_goal
        return d.first == FOREST and (both_meet or d.metric != self.metric)


def _winner_text(result: LearnerComparison) -> str:
    if (winner := result.winner) is None:
        return ""
    figure = metric(result.metric).name
    text = f"The winner is {winner}: of ginigrove's own learners, it has the best {figure}"
    is_unclear = winner in result.verdict["indistinguishable"]
    return text + (", though these rows cannot tell it from the forest." if is_unclear else ".")


def _verdict_text(result: LearnerComparison) -> str:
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
    return " ".join([f"By {metric(result.metric).name}, {standing}.", *sentences])


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
