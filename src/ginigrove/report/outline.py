"""Which sections a result has, and their order. A new section needs one line here."""

from collections.abc import Iterable
from dataclasses import replace

from ginigrove.report.blocks import Block, Rank, Section, name
from ginigrove.report.content import Content
from ginigrove.report.privacy import without_cells
from ginigrove.report.sections.columns import leading_columns, model_sections
from ginigrove.report.sections.comparison import side_by_side
from ginigrove.report.sections.decision import decision_cards, own_threshold
from ginigrove.report.sections.facts import facts
from ginigrove.report.sections.mistakes import mistakes
from ginigrove.report.sections.subgroups import subgroup_sections
from ginigrove.report.sections.trust import ranking, trust
from ginigrove.runtime.errors import Notice


def outline(content: Content) -> list[Section]:
    """Return the sections. On a page, each but the slider's says which decision it describes."""
    first = content.entries[0]
    own = own_threshold(first)
    each = "For each model, at its own threshold."
    ranks = f"For {name(first.name)}, at any threshold." if first.name else "At any threshold."
    sections = [
        Section("comparison", "The models side by side", side_by_side(content), Rank.CORE, each),
        Section("decision", "", decision_cards(content), scope=own),
        mistakes(content),
        Section("trust", "How far to trust it", trust(content), scope=own),
        *subgroup_sections(content),
        Section("columns", "What it relies on", leading_columns(content), Rank.CORE, ranks),
        *(replace(section, scope=section.scope or ranks) for section in model_sections(content)),
        Section("ranking", "Do the real cases come first?", ranking(first), Rank.FOLDED, ranks),
        Section("provenance", "What made it", facts(content), Rank.FOLDED, own),
    ]
    return list(filter(None, sections))


def heading(content: Content) -> str:
    e, column = content.evaluation, content.entries[0].column
    task = f"Telling {len(e.labels):,} classes apart"
    if e.positive is not None:
        task = f"Finding {name(e.positive)}"
    if e.target is not None:
        task += f" in {name(e.target)}"
    return f"{task}, by {name(column)}" if column and not content.comparison else task


def for_sharing(
    sections: list[Section], notices: Iterable[Notice], advice: Section | None = None
) -> list[Section]:
    """Put the warnings and the advice after the opening. A terminal prints both at the end."""
    messages = [notice.message for notice in without_cells(notices)]
    warnings = Section("warnings", "Before you rely on it", messages, Rank.ASKED)
    opening, *rest = sections
    cards, folded = list(opening.blocks), list[Block | None]()
    while isinstance(cards[-1], Section) and cards[-1].rank is Rank.FOLDED:
        folded.insert(0, cards.pop())
    return [replace(opening, blocks=[*cards, advice, warnings, *folded]), *rest]
