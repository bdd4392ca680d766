"""A tree as an indented outline, for the terminal and for `ginigrove.tree_text`."""

from collections.abc import Iterator
from typing import NamedTuple

from ginigrove.report.words import or_missing, ranked_counts
from ginigrove.runtime.text import elided, printable
from ginigrove.workflow.explain.tree_view import NodeView, TreeView

_CLASSES_NAMED = 4
_LONGEST_LABEL = 32


class Line(NamedTuple):
    text: str
    first: str
    """The branches that are drawn before the text."""
    rest: str
    """The branches before any further line that the text wraps to."""


def outline(view: TreeView, most_indents: int, *, every_level: bool = False) -> Iterator[Line]:
    """Yield two lines for each node: its rule, and its figures."""
    continues: list[bool] = []  # for each level down to this node: is its sibling still to come?
    for node, following in zip(view.nodes, [*view.nodes[1:], None], strict=True):
        if node.depth:
            continues = [*continues[: node.depth - 1], len(continues) < node.depth]
        rails = ["|  " if more else "   " for more in continues]
        under = "|  " if following and following.depth > node.depth else "   "
        # In a deep tree the upper levels give way, and the depth is written out instead.
        skipped = max(node.depth - most_indents, 0)
        rule = (node.whole_rule if every_level else node.rule) or "All rows"
        rule = ", ".join(filter(None, [rule, or_missing(node.rule, node.says_missing)]))
        rule = f"[depth {node.depth}] {rule}" if skipped else rule
        inside = "".join([*rails[skipped:], under])
        fork = "+- " if node.depth else ""
        yield Line(rule, "".join(rails[skipped:-1]) + fork, inside)
        yield Line(_figures(node, view.classes), inside, inside)


def _figures(node: NodeView, classes: tuple[str, ...]) -> str:
    labels = [elided(printable(label), _LONGEST_LABEL, "...") for label in classes]
    counts = ranked_counts(labels, node.counts, _CLASSES_NAMED)
    named = [f"{label}: {_amount(count)}" for label, count in counts[:_CLASSES_NAMED]]
    if rest := counts[_CLASSES_NAMED:]:
        named.append(f"{_amount(sum(count for _, count in rest))} in {len(rest):,} more")
    commonest = labels[node.counts.index(max(node.counts))]
    split = f"leaf: {commonest}" if node.decrease is None else f"decrease {node.decrease:.4f}"
    hidden = f"; {node.hidden:,} more nodes" if node.hidden else ""
    return f"{', '.join(named)}; Gini {node.gini:.3f}; {split}{hidden}"


def _amount(count: float) -> str:
    return f"{count:,.0f}" if isinstance(count, int) or count >= 1_000 else f"{count:.4g}"
