"""`ginigrove show`."""

from typing import Annotated

from ginigrove.cli.commands.options import Json, ModelPath, Report, checked_report, flag
from ginigrove.cli.output.terminal import say, say_json, tell_report
from ginigrove.runtime.files import write_files

_DEPTH = 3


def show(
    model: ModelPath,
    *,
    tree: Annotated[int | None, flag("N", "Print tree N, counting from 0, instead.")] = None,
    depth: Annotated[
        int | None, flag("D", f"How many splits deep to print the tree; {_DEPTH} by default.")
    ] = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Print a saved model's decision and figures, or one of its trees."""
    page = checked_report(report, model)
    from ginigrove.cli.output.summary import present
    from ginigrove.cli.output.tree import tree_lines
    from ginigrove.runtime.records import to_json
    from ginigrove.workflow.explain.tree_view import view_tree
    from ginigrove.workflow.model.storage import load_state, model_files

    saved, view = load_state(model), None
    if (tree, depth) != (None, None):
        view = view_tree(saved.predictor, tree or 0, _DEPTH if depth is None else depth)
    write_files(model_files(saved, None, page))
    if view is None:
        present(saved.evaluation, json)
    elif json:
        say_json(to_json(view))
    else:
        say(tree_lines(view))
    tell_report(page)
