"""`ginigrove show`."""

from typing import Annotated

from ginigrove.cli.commands.formats import Format, checked_form, present_model
from ginigrove.cli.commands.options import Details, Json, ModelPath, Report, checked_report, flag
from ginigrove.cli.output.terminal import say, say_json, tell_report
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import write_files


def show(
    model: ModelPath,
    *,
    tree: Annotated[int | None, flag("N", "Print tree N, counting from 0, instead.")] = None,
    depth: Annotated[
        int | None, flag("D", "How many splits deep to print it; 3, or all of a small lone tree.")
    ] = None,
    report: Report = None,
    details: Details = False,
    json: Json = False,
    format: Format = None,
) -> None:
    """Print a saved model's decision and figures, or one of its trees."""
    wants_tree = (tree, depth) != (None, None)
    form = checked_form(json, details, format)
    if format is not None and wants_tree:
        raise InputError("--format is for a model's figures. For a tree as data, give --json.")
    page = checked_report(report, model)
    from ginigrove.cli.output.tree import tree_lines
    from ginigrove.runtime.records import to_json
    from ginigrove.workflow.explain.tree_view import view_tree
    from ginigrove.workflow.model.storage import load_state, model_files

    saved, view = load_state(model), None
    if wants_tree:
        view = view_tree(saved.predictor, tree or 0, depth)
    write_files(model_files(saved, None, page))
    if view is None:
        present_model(saved, form, saved.path, shows_equation=True)
    elif json:
        say_json(to_json(view))
    else:
        say(tree_lines(view))
    tell_report(page)
