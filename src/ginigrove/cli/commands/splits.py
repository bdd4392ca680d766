"""`ginigrove splits`."""

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import with_flags
from ginigrove.cli.output.terminal import say, say_json, tell_warnings, width, wrapped
from ginigrove.workflow.inputs.options import TrainOptions

_LEGEND = (
    "Beside a column is the mean Gini of its branches, weighted by their rows, and how far that is "
    "below the Gini of all rows. A tree takes the first split."
)
_BY_LEVEL = (
    ' A split "by level" has a branch for each level, as in some textbooks. It favours columns '
    "with many levels, and ginigrove's trees always split in two."
)


@with_flags(TrainOptions, only=("target", "drop"))
def splits(
    data: options.Data,
    *,
    json: options.Json = False,
    given: options.Keywords,
) -> None:
    """List each column's best split and its decrease in Gini, best first."""
    from ginigrove.workflow.explain.splits import find_splits, splits_lines

    found = find_splits(data, TrainOptions.from_keywords(given))
    if json:
        say_json(found.to_dict())
    else:
        many_way = any(each.by_level and len(each.by_level.children) > 2 for each in found.splits)
        legend = _LEGEND + _BY_LEVEL if many_way else _LEGEND
        say([*splits_lines(found, width()), "", *wrapped(legend)])
    tell_warnings(found.warnings)
