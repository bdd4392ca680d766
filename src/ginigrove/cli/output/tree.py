"""A tree's outline, wrapped to the terminal, with what a reader needs to follow it."""

from ginigrove.cli.output.terminal import width, wrapped
from ginigrove.runtime.text import counted
from ginigrove.workflow.explain.tree_outline import outline
from ginigrove.workflow.explain.tree_view import TreeView

_LEAST_ROOM = 30  # for the text beside the lines of the outline


def tree_lines(view: TreeView) -> list[str]:
    name = "The tree" if view.n_trees == 1 else f"Tree {view.index} (of 0 to {view.n_trees - 1})"
    rows = "its bag, where a row may repeat" if view.is_bagged else "all its rows"
    unit = "weights of" if view.is_weighted else "of"
    lines = wrapped(
        f"{name} has {counted(view.n_nodes, 'node')} and is {view.depth:,} deep. "
        f"Counts are {unit} {rows}. Gini is 0 in a node of one class, "
        "and the decrease is what the node's split takes off it. A leaf names its commonest class."
    )
    lines.append("")
    for line in outline(view, (width() - _LEAST_ROOM) // 3):
        lines += wrapped(*line)
    notes = {
        "Unless marked, a missing value takes the larger branch, or the second of two equal "
        "ones.": view.missing_follows_most,
        "Raise --depth to see more.": any(node.hidden for node in view.nodes),
        "--json names every category.": any(node.more_levels for node in view.nodes),
    }
    said = " ".join(note for note, applies in notes.items() if applies)
    return [*lines, "", *wrapped(said)] if said else lines
