"""Which columns a training may learn from, under --drop, --use and --like."""

from dataclasses import replace
from typing import Any, NamedTuple

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.names import ColumnFinder
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.options import TrainOptions

_LISTS = ("drop", "use", "by", "increasing", "decreasing")
_READING_LISTS = ("category", "number", "keep", "text")


class Candidates(NamedTuple):
    dropped: list[str]
    """The columns that are left out, though they have no role."""
    kinds: dict[str, str | None]
    """The columns that are wanted even if they look like ids, each with any kind that it has."""
    notices: list[Notice]


def without_absent_columns(table: Table, options: TrainOptions) -> tuple[Table, TrainOptions]:
    """Strike the columns that the table lacks from the lists that --like brought."""
    if (old := options.like) is None:
        return table, options
    find = table.finder().get
    for role, name in options.roles.items():
        if role in old.taken and find(str(name)) is None:
            raise InputError(
                f"The model of --like has {quote(name)} as its --{role}, and {table.source} lacks "
                f"that column. Add it, or give --{role} again. "
                + table.finder().suggestion(str(name))
            )

    def present(record: Any, lists: tuple[str, ...]) -> dict[str, Any]:
        taken = {name: getattr(record, name) for name in old.taken.intersection(lists)}
        return {name: tuple(n for n in own if find(str(n))) for name, own in taken.items()}

    table = replace(table, options=replace(table.options, **present(table.options, _READING_LISTS)))
    reading = replace(options.reading, **present(options.reading, _READING_LISTS))
    return table, replace(options, reading=reading, **present(options, _LISTS))


def find_candidates(
    table: Table, finder: ColumnFinder, options: TrainOptions, roles: set[str]
) -> Candidates:
    """Settle the columns to learn from. `roles` are the target, the group and the like."""
    dropped = [finder.find(name, "--drop") for name in options.drop]
    used = [finder.find(name, "--use") for name in options.use]
    if both := [name for name in used if name in dropped]:
        raise InputError(f"{quote_some(both)} is under both --use and --drop. Choose.")
    kinds: dict[str, str | None] = dict.fromkeys(used)
    if (old := options.like) is None:
        return Candidates([*dropped, *_others(table, used, roles)] if used else dropped, kinds, [])
    find = table.finder().get
    named = [n for name in _READING_LISTS for n in getattr(table.options, name)]
    named = [*filter(None, map(find, map(str, [*named, *options.increasing, *options.decreasing])))]
    found = {name: column for name in old.kinds if (column := find(name))}
    back = [name for name in map(find, old.dropped) if name and name not in dropped]
    is_chosen_anew = bool(used) and "use" not in old.taken
    inherited = [*found.values(), *named, *(() if used else back)]
    wanted = used if is_chosen_anew else inherited
    if not wanted:
        raise InputError(
            f"{table.source} has none of the columns of the model of --like, such as "
            f"{quote_some(old.kinds, 3)}. Give a table like the one that it was trained on."
        )
    kinds |= {found[name]: kind for name, kind in old.kinds.items() if kind and name in found}
    others = _others(table, wanted, roles)
    notices = []
    if not is_chosen_anew:
        is_new = set(others).difference(map(find, old.others), dropped)
        notices = _changes(
            [name for name in old.kinds if name not in found],
            [name for name in others if name in is_new],
            [name for name in back if name in wanted and name not in (*named, *roles)],
        )
    kinds = {name: kind for name, kind in kinds.items() if name not in (*dropped, *others)}
    return Candidates(list(dict.fromkeys([*dropped, *others])), kinds, notices)


def _others(table: Table, wanted: list[str], roles: set[str]) -> list[str]:
    """List the columns that are not wanted. An object's fields are wanted if the object is."""
    own = set(wanted)
    kept = own | roles | {table.parents[name] for name in own & table.parents.keys()}
    return [n for n in table.frame.columns if n not in kept and table.parents.get(n) not in own]


def _changes(absent: list[str], new: list[str], back: list[str]) -> list[Notice]:
    messages = {
        "The table lacks {}, which the old model could learn from.": absent,
        "Left out {}, which the old model's table lacked. To use a column, give --keep.": new,
        "The old model dropped {}, and the new --drop does not. Name each again to drop it.": back,
    }
    return [
        Notice(Code.CHANGED_COLUMNS, text.replace("{}", quote_some(names)), names[0], len(names))
        for text, names in messages.items()
        if names
    ]
