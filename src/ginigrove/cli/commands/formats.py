"""The forms in which a command prints its result: text, JSON, Markdown or CSV."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ginigrove.cli.commands.options import Text, flag
from ginigrove.cli.output.terminal import say, say_json, tell_warnings
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote

if TYPE_CHECKING:
    from ginigrove.report.content import Content
    from ginigrove.workflow.model.state import ModelState
    from ginigrove.workflow.results.evaluation import Comparison, Evaluation

Format = Annotated[Text, flag("KIND", "Print the figures as markdown or csv.", "--format")]


def checked_form(json: bool, details: bool, format: str | None = None) -> str:
    """Return the form that the flags ask for: summary, details, json, markdown or csv."""
    if format is None:
        return "json" if json else "details" if details else "summary"
    if format.lower() not in ("markdown", "md", "csv"):
        raise InputError(f"--format is {quote(format)}. Choose markdown or csv, or give --json.")
    if json:
        raise InputError("Give --format or --json, not both.")
    return "csv" if format.lower() == "csv" else "markdown"


def present(result: "Evaluation | Comparison", content: "Content", form: str) -> None:
    """Print a result, and then its warnings. `content` is what its words are made from."""
    if form == "json":
        say_json(result.to_dict())
    elif form == "csv":
        from ginigrove.tables.io.writing import write_rows

        write_rows([result.to_frame()])
    else:
        from ginigrove.cli.output.markdown import markdown_lines
        from ginigrove.cli.output.text import section_lines
        from ginigrove.report.outline import outline
        from ginigrove.report.sections.advice import advice

        # What is printed is for the table's owner.
        sections = outline(replace(content, names_rare_levels=True))
        if form == "markdown":
            say(markdown_lines(sections))
        elif form == "details":
            say(section_lines(sections, details=True))
        else:
            say(section_lines([*sections, advice(content, on_page=False)], details=False))
    tell_warnings(content.warnings)


def present_model(
    model: "ModelState", form: str, saved: Path | None, *, shows_equation: bool = False
) -> None:
    """Print a model's evaluation. `saved` is the file that holds the model, if one does."""
    from ginigrove.workflow.model.state import model_content
    from ginigrove.workflow.results.evaluation import path_word

    content = replace(model_content(model, drawn=False), shows_equation=shows_equation)
    present(model.evaluation, replace(content, saved=path_word(saved) if saved else None), form)
