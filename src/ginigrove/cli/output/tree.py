"""A tree as an indented outline."""

from ginigrove.cli.output.terminal import shortened, width, wrapped
from ginigrove.report.words import or_missing, ranked_counts
from ginigrove.runtime.text import counted
from ginigrove.workflow.explain.tree_view import NodeView, TreeView

_CLASSES_NAMED = 4
_LEAST_ROOM = 30  # for the text beside the lines of the outline


def tree_lines(view: TreeView) -> list[str]:
    lines = wrapped(
        f"Tree {view.index} (of 0 to {view.n_trees - 1}) has {counted(view.n_nodes, 'node')} and "
        f"is {view.depth:,} deep. Counts are of its bag, where a row may repeat. Gini is 0 in a "
        "node of one class, and the decrease is what the node's split takes off it."
    )
    lines.append("")
    continues: list[bool] = []  # for each level down to this node: is its sibling still to come?
    for node, following in zip(view.nodes, [*view.nodes[1:], None], strict=True):
        if node.depth:
            continues = [*continues[: node.depth - 1], len(continues) < node.depth]
        rails = ["|  " if more else "   " for more in continues]
        under = "|  " if following and following.depth > node.depth else "   "
        # In a deep tree the upper levels give way, and the depth is written out instead.
        skipped = max(node.depth - (width() - _LEAST_ROOM) // 3, 0)
        missing = or_missing(node.rule, node.takes_missing)
        rule = f"{node.rule}, {missing}" if missing else node.rule or "All rows"
        rule = f"[depth {node.depth}] {rule}" if skipped else rule
        inside = "".join([*rails[skipped:], under])
        lines += wrapped(rule, "".join(rails[skipped:-1]) + "+- " * bool(node.depth), inside)
        lines += wrapped(_figures(node, view.classes), inside, inside)
    if any(node.hidden for node in view.nodes):
        lines += ["", "Raise --depth to see more."]
    if any(node.more_levels for node in view.nodes):
        lines += ["", "--json names every category."]
    return lines


def _figures(node: NodeView, classes: tuple[str, ...]) -> str:
    counts = ranked_counts(classes, node.counts, _CLASSES_NAMED)
    named = [f"{shortened(label)}: {count:,}" for label, count in counts[:_CLASSES_NAMED]]
    if rest := counts[_CLASSES_NAMED:]:
        named.append(f"{sum(count for _, count in rest):,} in {len(rest):,} more")
    split = "leaf" if node.decrease is None else f"decrease {node.decrease:.4f}"
    hidden = f"; {node.hidden:,} more nodes" if node.hidden else ""
    return f"{', '.join(named)}; Gini {node.gini:.3f}; {split}{hidden}"
