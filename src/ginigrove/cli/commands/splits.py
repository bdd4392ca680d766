"""`ginigrove splits`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import flag, with_flags
from ginigrove.cli.output.terminal import say, say_json, tell_warnings, width, wrapped
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.inputs.options import TrainOptions

_LEGEND = (
    "Beside a column is the mean Gini of its branches, weighted by their rows, and how far that is "
    "below the Gini of all rows. A tree takes the first split."
)
_BY_LEVEL = (
    ' A split "by level" has a branch for each level, as in some textbooks. It favours columns '
    "with many levels, and ginigrove's trees always split in two."
)


@with_flags(reading=options.reading_flags)
def splits(
    data: options.Data,
    *,
    target: Annotated[str, flag("COL", "The column of classes.")],
    drop: Annotated[options.Repeated, flag("COL", "Leave this column out. Repeatable.")] = None,
    json: options.Json = False,
    reading: ReadOptions,
) -> None:
    """List each column's best split and its decrease in Gini, best first."""
    from ginigrove.workflow.explain.splits import find_splits, splits_lines

    found = find_splits(data, TrainOptions(target=target, drop=drop, reading=reading))
    if json:
        say_json(found.to_dict())
    else:
        many_way = any(each.by_level and len(each.by_level.children) > 2 for each in found.splits)
        say([*splits_lines(found, width()), "", *wrapped(_LEGEND + _BY_LEVEL * many_way)])
    tell_warnings(found.warnings)
