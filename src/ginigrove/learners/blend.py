"""A model's raw score: a weighted sum of its members' log odds, or a lone forest's own shares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitted import Forest
from ginigrove.learners.forest import ForestMember, forest_shares
from ginigrove.learners.member import Contributions, Floats, Inputs, Ints, Member, class_shares
from ginigrove.learners.words import WordsMember


@dataclass(frozen=True)
class LearnerFacts:
    """What a model is made of."""

    name: str
    """The learner that was asked for with `--learner`."""
    weights: dict[str, float]
    """The weight of each member that was kept: forest, tree, logistic, boosted or words."""
    left_out: tuple[str, ...]
    """The members that earned no weight."""
    scale: Literal["share", "log odds"]
    """What reasons add up to: the trees' mean share of the class, or its log odds."""


@dataclass(frozen=True, eq=False)
class Blend:
    members: tuple[Member, ...]
    weights: tuple[float, ...]
    intercept: tuple[float, ...]
    """The intercept of each output. It is empty for a lone forest, whose shares are the scores."""
    encoding: Encoding
    n_classes: int
    learner: str = "forest"
    left_out: tuple[str, ...] = ()
    n_jobs: int | None = -1

    @classmethod
    def of_forest(cls, forest: Forest, n_classes: int, learner: str = "forest") -> "Blend":
        members, n_jobs = (ForestMember(forest, n_classes),), forest.parameters.n_jobs
        return cls(members, (1.0,), (), forest.encoding, n_classes, learner, n_jobs=n_jobs)

    @cached_property
    def forest(self) -> Forest | None:
        """The forest or the tree among the members."""
        return next((m.forest for m in self.members if isinstance(m, ForestMember)), None)

    @cached_property
    def lone_forest(self) -> ForestMember | None:
        member = self.members[0]
        return member if isinstance(member, ForestMember) and not self.intercept else None

    @property
    def text_columns(self) -> set[int]:
        """The columns of the matrix whose words the model reads."""
        return {n for m in self.members if isinstance(m, WordsMember) for n in m.columns}

    @property
    def facts(self) -> LearnerFacts:
        renamed = {"forest": "tree"} if self.learner == "tree" else {}
        kept = (renamed.get(member.kind, member.kind) for member in self.members)
        left_out = tuple(renamed.get(kind, kind) for kind in self.left_out)
        scale: Literal["share", "log odds"] = "share" if self.lone_forest else "log odds"
        return LearnerFacts(
            self.learner, dict(zip(kept, self.weights, strict=True)), left_out, scale
        )

    def for_workers(self) -> "Blend":
        """A copy that uses one thread, and has only what prediction needs."""
        members = [
            replace(m, forest=Forest(m.forest.predictor, self.encoding, m.forest.parameters))
            if isinstance(m, ForestMember)
            else m
            for m in self.members
        ]
        return replace(self, members=tuple(members), n_jobs=1)

    def scores(self, inputs: Inputs, threads: int) -> Floats:
        """Return the raw scores from 0 to 1, as rows by classes, which are then calibrated."""
        if self.lone_forest:
            return self.lone_forest.shares(inputs, threads)
        return class_shares(self.summed(m.log_odds(inputs, threads) for m in self.members))

    def summed(self, log_odds: Iterable[Floats]) -> Floats:
        """Return the weighted sum of the members' `log_odds`, plus the intercept."""
        parts = (weight * own for weight, own in zip(self.weights, log_odds, strict=True))
        return sum(parts, np.array(self.intercept or 0.0))

    def scores_of(self, log_odds: Floats) -> Floats:
        """Convert the model's log odds to raw scores."""
        return forest_shares(log_odds) if self.lone_forest else class_shares(log_odds)

    def contributions(
        self, inputs: Inputs, origins: Ints, classes: Ints, threads: int
    ) -> Contributions:
        """Return what each column adds to each row's score for its class in `classes`.

        The scale is the one that `facts` names.
        """
        if self.lone_forest:
            return self.lone_forest.share_contributions(inputs, origins, classes, threads)
        outputs, signs = self._outputs(classes)
        values = np.zeros((len(classes), int(origins.max()) + 1))
        base = np.array(self.intercept)[outputs]
        for member, weight in zip(self.members, self.weights, strict=True):
            part = member.contributions(inputs, origins, outputs, threads)
            values += weight * part.values
            base += weight * part.base
        return Contributions(values * signs[:, None], base * signs)

    def words(self, inputs: Inputs, column: int, classes: Ints) -> list[list[tuple[str, float]]]:
        """For each row, the words of a text column and what each adds, the largest first.

        `column` is its place in the matrix. The lists are empty if no member reads its words.
        """
        found: list[list[tuple[str, float]]] = [[] for _ in classes]
        for member, weight in zip(self.members, self.weights, strict=True):
            if isinstance(member, WordsMember) and column in member.columns:
                rows = zip(inputs.texts[column], *self._outputs(classes), strict=True)
                found = [
                    [(word, weight * sign * x) for word, x in member.words(text, column, output)]
                    for text, output, sign in rows
                ]
        return found

    def _outputs(self, classes: Ints) -> tuple[Ints, Floats]:
        """The output that stands for each class, and a sign that is -1 for the first of two."""
        if self.n_classes == 2:
            return np.zeros_like(classes), 2.0 * classes - 1
        return classes, np.ones(len(classes))
