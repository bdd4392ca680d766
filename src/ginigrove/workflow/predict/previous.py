"""Reading the same rows for the earlier model that --against names."""

from collections.abc import Iterable, Iterator

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.table import Table
from ginigrove.workflow.predict.batches import Batch, BatchEncoder, table_batch
from ginigrove.workflow.predict.budgets import within_budget
from ginigrove.workflow.predict.predictor import Predictor

_HEADING = "For the model of --against: "


def check_comparable(new: Predictor, old: Predictor) -> None:
    if new.classes != old.classes:
        raise InputError(
            f"The model has the classes {quote_some(new.classes, 10, repr)}, and that of --against "
            f"has {quote_some(old.classes, 10, repr)}. Give two models of the same classes."
        )
    if new.calibrator.positive != old.calibrator.positive:
        flagged = (each.calibrator.positive for each in (new, old))
        own, other = ("no class" if code is None else quote(new.classes[code]) for code in flagged)
        raise InputError(
            f"The model flags {own}, and that of --against flags {other}. Train both with the "
            "same --positive."
        )


def previous_batch(encoder: BatchEncoder, table: Table) -> Batch:
    try:
        return table_batch(encoder.predictor, *encoder.encode_whole(table))
    except InputError as error:
        raise InputError(f"{_HEADING}{error}") from None


def with_previous(
    old: Predictor, batches: Iterable[tuple[Table, Batch]], notices: list[Notice]
) -> Iterator[tuple[Table, Batch]]:
    """Yield each batch with its `previous` one, on which the old model's own budget is spent."""
    encoder = BatchEncoder(old, [], False)
    both = ((pair, previous_batch(encoder, pair[0])) for pair in batches)
    for (table, batch), previous in within_budget(old, both, encoder.notices):
        yield table, batch._replace(previous=previous)
    encoder.finish()
    notices += previous_notices(encoder.notices, notices)


def previous_notices(own: Iterable[Notice], told: list[Notice]) -> list[Notice]:
    """Return the old model's further warnings. That the rows have drifted from it is no news."""
    return [n.headed(_HEADING) for n in own if n not in told and n.code != Code.DRIFT]
