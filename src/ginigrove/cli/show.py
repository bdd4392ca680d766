"""`ginigrove show`."""

from ginigrove.cli.options import Json, ModelPath


def show(model: ModelPath, json: Json = False) -> None:
    """Print a saved model's decision and figures."""
    from ginigrove.cli.summary import present
    from ginigrove.workflow.loading import load

    present(load(model).evaluation, json)
