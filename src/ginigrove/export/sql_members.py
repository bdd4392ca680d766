"""A model's raw scores, from its trees and its members' log odds, as part of an SQL query."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ginigrove.export.sql_query import Query, case, joined, listed, literal
from ginigrove.forest.nodes import (
    ALL_VALUES,
    goes_right,
    is_split,
    left_child,
    level_values,
    missing_goes_right,
    split_column,
    split_threshold,
)
from ginigrove.forest.trees import Trees, leaf_shares
from ginigrove.learners.blend import Blend
from ginigrove.learners.boosted import BoostedMember
from ginigrove.learners.forest import SHARE_OFFSET, ForestMember
from ginigrove.learners.logistic import LogisticMember
from ginigrove.learners.member import Floats, Member, count_outputs

# DuckDB plans a join for each longer list. A string with a mark for each level is far quicker.
_MOST_LISTED = 4
_LEVELS_A_SPLIT = 100  # So many marks are about as long as one more split.


def count_splits(blend: Blend) -> int:
    """Count the splits that the query would hold. Each class has its own copy of a forest."""
    total, sizes = 0, 1 + blend.encoding.level_counts // _LEVELS_A_SPLIT
    for member in blend.members:
        if isinstance(member, BoostedMember | ForestMember):
            nodes = member.trees.nodes
            copies = count_outputs(blend.n_classes) if isinstance(member, ForestMember) else 1
            total += copies * int(sizes[split_column(nodes[is_split(nodes)])].sum())
    return total


class ScoreWriter:
    """Writes the raw scores of `Blend.scores`, from the names of the features' columns."""

    def __init__(self, query: Query, blend: Blend, features: Sequence[str]) -> None:
        self._query, self._blend, self._features = query, blend, features
        self._levels = blend.encoding.level_counts

    def scores(self, codes: Sequence[int]) -> list[str]:
        """Add the score of each of these classes: all of many, or one of two."""
        query, blend = self._query, self._blend
        if blend.lone_forest:
            trees = blend.lone_forest.trees
            return [query.column("score", self._mean_share(trees, code)) for code in codes]
        sums = []
        for output, intercept in enumerate(blend.intercept):
            weighted = (
                f"{literal(weight)} * {self._log_odds(member, output)}"
                for member, weight in zip(blend.members, blend.weights, strict=True)
            )
            sums.append(query.column("sum", _as_double([literal(intercept), *weighted])))
        return softmax(query, sums if blend.n_classes > 2 else ["0", *sums], codes)

    def _log_odds(self, member: Member, output: int) -> str:
        if isinstance(member, LogisticMember):
            terms = (self._term(member, place, output) for place in range(len(self._features)))
            return joined([literal(member.intercept[output]), *terms], "+")
        if isinstance(member, BoostedMember):
            share = f"{literal(member.scale)} * {self._mean_share(member.trees, output)}"
            pairs = zip(self._features, member.missing[:, output].tolist(), strict=True)
            terms = (case([(f"{x} IS NULL", literal(own))], "0") for x, own in pairs if own)
            return joined([literal(member.offsets[output]), share, *terms], "+")
        assert isinstance(member, ForestMember)
        is_pair = member.n_classes == 2
        share = self._query.column("share", self._mean_share(member.trees, output + is_pair))
        rest = f" / ({1 + SHARE_OFFSET} - {share})" if is_pair else ""
        return f"LN(({share} + {SHARE_OFFSET}){rest})"

    def _term(self, member: LogisticMember, place: int, output: int) -> str:
        x, missing = self._features[place], literal(member.missing[place, output])
        knots, terms = member.curve(place)
        points = list(zip(knots.tolist(), terms[:, output].tolist(), strict=True))
        if self._levels[place]:
            return case(((str(int(knot)), literal(term)) for knot, term in points), missing, x)
        pieces = [(f"{x} IS NULL", missing), (f"{x} <= {literal(knots[0])}", literal(points[0][1]))]
        for (low, start), (high, end) in pairwise(points):
            rise = f"{literal((end - start) / (high - low))} * ({x} - {literal(low)})"
            pieces.append((f"{x} <= {literal(high)}", f"{literal(start)} + {rise}"))
        return case(pieces, literal(points[-1][1]))

    def _mean_share(self, trees: Trees, code: int) -> str:
        each = [self._tree(trees.tree(index), code) for index in range(trees.n_trees)]
        return f"{_as_double(each)} / {trees.n_trees}"

    def _tree(self, tree: Trees, code: int) -> str:
        """Write a tree's share of one class."""
        # Boosted trees have one class more than they have outputs.
        nodes, shares = tree.nodes, leaf_shares(tree, self._blend.n_classes + 1)[:, code]
        # A node whose leaves all agree is written as one leaf. Its depth is then 0.
        lefts, values, depths = left_child(nodes).tolist(), shares.tolist(), [0] * len(nodes)
        for place in np.flatnonzero(is_split(nodes))[::-1].tolist():
            left = lefts[place]
            values[place], (low, high) = values[left], sorted(depths[left : left + 2])
            if high or values[left] != values[left + 1]:
                depths[place] = max(high, low + 1)
        ranks = np.split(level_values(tree.level_ranks[0]), np.cumsum(self._levels)[:-1])

        def branches(place: int) -> Iterator[tuple[str, str]]:
            # The deeper child continues the same CASE, since SQLite can nest only a few.
            while depths[place]:
                left = lefts[place]
                is_right = depths[left + 1] < depths[left]
                yield self._condition(nodes[place], ranks, is_right), written(left + is_right)
                place = left + 1 - is_right
            yield "", literal(values[place]).removesuffix(".0")

        def written(place: int) -> str:
            *whens, (_, otherwise) = branches(place)
            return case(whens, otherwise)

        return written(0)

    def _condition(self, node: np.void, ranks: list[Floats], is_right: bool) -> str:
        """Write the condition under which a row goes to one side of a split."""
        column, cut = int(split_column(node)), float(split_threshold(node))
        x, tests = self._features[column], []
        if self._levels[column]:
            is_own = goes_right(node, ranks[column]) == is_right
            if len(own := np.flatnonzero(is_own)) > _MOST_LISTED:
                marks = (is_own + ord("0")).astype(np.uint8).tobytes().decode().rstrip("0")
                tests = [f"SUBSTR('{marks}', {x} + 1, 1) = '1'"]
            elif len(own):
                tests = [f"{x} IN {listed(own)}"]
        elif abs(cut) < ALL_VALUES:
            tests = [f"{x} {'>' if is_right else '<='} {literal(cut)}"]
        elif (cut < 0) == is_right:
            tests = [f"{x} IS NOT NULL"]
        if missing_goes_right(node) == is_right:
            tests.append(f"{x} IS NULL")
        return " OR ".join(tests) or "FALSE"


def softmax(query: Query, logits: Sequence[str], codes: Sequence[int]) -> list[str]:
    """Add the shares of these classes. Each divides by its own odds, so that none overflows."""
    shares = []
    for code in codes:
        others = (own for place, own in enumerate(logits) if place != code)
        odds = [query.exp(f"{other} - {logits[code]}") for other in others]
        shares.append(query.column("share", f"1 / {joined(['1', *odds], '+')}"))
    return shares


def _as_double(terms: Sequence[str]) -> str:
    return f"CAST({joined(terms, '+')} AS DOUBLE PRECISION)"
