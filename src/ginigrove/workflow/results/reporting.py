"""A report's content to its file, and the command that the page offers for a new threshold."""

from pathlib import Path
from typing import Any

from ginigrove.report.content import Command, Content
from ginigrove.runtime.files import PathLike, report_path, write_files

_UNSAVED = "model.grove"


class Reportable:
    """Plotly and Jinja2 are imported only when one of these methods is called."""

    def report(self, path: PathLike) -> None:
        """Write the report to `path`, in full or not at all: one HTML file, with no network."""
        write_report(self._content(), path)

    def figures(self) -> dict[str, Any]:
        """The report's figures by name, each a `plotly.graph_objects.Figure`."""
        from ginigrove.report.charts import plotly_figures

        return plotly_figures(self._content())

    def _repr_html_(self) -> str:
        from ginigrove.report.page import notebook_display

        return notebook_display(self._content(drawn=False))

    def _content(self, *, drawn: bool = True) -> Content:
        raise NotImplementedError


def write_report(content: Content, path: PathLike) -> None:
    write_files({report_path(path, content.inputs): report_bytes(content)})


def report_bytes(content: Content) -> bytes:
    from ginigrove.report.page import page

    return page(content).encode()


def decide_command(saved: Path | None) -> Command:
    path = saved or Path(_UNSAVED)
    decided = path.with_name(f"{path.name.removesuffix('.grove')}-decided.grove")
    purpose = "To save a model that uses this threshold, run:"
    if saved is None:
        purpose = f"Once the model is saved as {_UNSAVED}, this makes one that uses this threshold:"
    return Command(purpose, ("decide", path_word(path), "-o", path_word(decided)))


def path_word(path: Path) -> str:
    """A name that begins with a dash would be taken for a flag."""
    return f"./{path}" if str(path).startswith("-") and str(path) != "-" else str(path)
