"""From the rows of a table to the cases to learn from.

Rows whose labels have not arrived are left out, copies count once, a frequency table is spread into
its cases, and the rows of a returning customer become a group.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.checks.guards import data_notices
from ginigrove.tables.checks.recurring import id_columns, ids_of, recurring_id
from ginigrove.tables.columns.drift import column_values
from ginigrove.tables.columns.identifiers import may_name_an_id
from ginigrove.tables.columns.inference import TypedTable, infer_schema
from ginigrove.tables.columns.labels import read_target
from ginigrove.tables.columns.roles import read_amounts
from ginigrove.tables.table import Table
from ginigrove.tables.text import is_opaque
from ginigrove.workflow.inputs.candidates import find_candidates, without_absent_columns
from ginigrove.workflow.inputs.counts import are_counts, case_rows
from ginigrove.workflow.inputs.metadata import MetadataColumns
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.periods import settled_rows
from ginigrove.workflow.inputs.repeats import (
    Evidence,
    Repeats,
    copies_notice,
    find_repeats,
    refuse_if_unclear,
)

_MOSTLY_EQUAL = 1.25  # The most distinct rows that a column may have for each of its values.


class Cases:
    """The typed rows of a table, each of which is one case with a label.

    `table`, `labels` and `typed` have the same rows. `roles` has the column of each role but the
    target, and `options` has any role that the table itself showed.
    """

    typed: TypedTable

    def __init__(self, whole: Table, options: TrainOptions, is_whole: bool) -> None:
        whole, options = without_absent_columns(whole, options)
        self.options, self.finder, self._is_whole = options, whole.finder(), is_whole
        self.roles = {r: self.finder.find(str(n), f"--{r}") for r, n in options.roles.items()}
        found = find_candidates(whole, self.finder, options, set(self.roles.values()))
        self._dropped, self._kinds, self.notices = found
        self.target = self.roles.pop("target")
        self._refuse_other_uses_of_target(whole)
        self._kept = {whole.finder().get(str(n)) for n in (*whole.options.keep, *options.use)}
        if options.like is not None:  # A column may have had its role, and been learned from too.
            taken = options.like.taken
            self._kept |= {n for r, n in self.roles.items() if r in taken and n in self._kinds}
        self.originals: NDArray[np.intp] | None = None
        self.customer: str | None = None
        self.table, self.labels = read_target(whole, self.target)
        self._leave_out_idle_rows(whole)
        self._type()
        self._take_weights_as_counts()
        self._settle_repeats_and_groups()
        if "count" in self.roles:
            rows = case_rows(self.table, self.roles["count"])
            self.table = self.table.take(rows)
            self.labels = replace(self.labels, codes=self.labels.codes[rows])
            self.typed = replace(self.typed, features=self.typed.features[rows])

    def _refuse_other_uses_of_target(self, table: Table) -> None:
        named = MetadataColumns(None, self.options.goal, self.options.by).names
        if self.target in (*self._dropped, self.roles.get("group"), self.roles.get("time")):
            flags = "--drop, --group and --time other columns"
        elif self.target in map(table.finder().get, map(str, self.options.use)):
            flags = "--use other columns"
        elif self.target in (*self.roles.values(), *map(table.finder().get, named)):
            flags = "--weight, --count, --by and costs other columns"
        else:
            return
        raise InputError(f"{quote(self.target)} is the target. Give {flags}.")

    def _leave_out_idle_rows(self, whole: Table) -> None:
        """Leave out the rows with a weight or a count of 0, and those whose labels are late."""
        for role in ("weight", "count"):
            if (column := self.roles.get(role)) is not None:
                fault = f"has a {role} of 0 in {quote(column)}. Give them {role}s, or remove them."
                self._keep(read_amounts(self.table, column, role) > 0, fault)
        if self.options.gap is not None:
            is_settled, late = settled_rows(self.table, whole, self.roles["time"], self.options)
            self._keep(is_settled, "is too recent for its label to be sure. Give a shorter --gap.")
            self.notices += late

    def _keep(self, wanted: NDArray[np.bool_], fault: str) -> None:
        """Keep only the `wanted` rows. `fault` ends the message if a class is left with none."""
        labels = replace(self.labels, codes=self.labels.codes[wanted])
        if lost := [label for label, n in zip(labels.classes, labels.counts, strict=True) if not n]:
            raise InputError(f"Every row of the class {quote_some(lost)} {fault}")
        self.table, self.labels = self.table.filter(wanted), labels

    @property
    def _unused(self) -> list[str]:
        with_roles = [name for name in self.roles.values() if name not in self._kept]
        return list(dict.fromkeys([*self._dropped, *with_roles]))

    def _type(self) -> None:
        self.typed = infer_schema(self.table, [self.target, *self._unused], self._kinds)

    def _take_weights_as_counts(self) -> None:
        column = self.roles.get("weight")
        if column is None or "count" in self.roles or not self._is_whole:
            return
        weights = read_amounts(self.table, column, "weight")
        if are_counts(weights, self.typed.features, self.labels.codes):
            self.roles["count"] = self.roles.pop("weight")
            self.options = replace(self.options, weight=None, count=column, repeats=None)
            message = (
                "This is a frequency table, with one row for each set of values and class, so "
                f"{quote(column)} was read as --count and not as --weight."
            )
            self.notices.append(Notice(Code.FREQUENCY_TABLE, message, column))

    def _settle_repeats_and_groups(self) -> None:
        options, found = self.options, None
        if "count" not in self.roles:
            found = find_repeats(self._evidence(), self.table, self.labels, options.repeats)
        # Whoever names the groups has said that the rows within one are meant.
        is_proved = found and found.reason and "group" not in self.roles
        if found and (is_proved or options.repeats == "copies"):
            self._count_once(found)
            found = None
        self._group_customers()
        if found:
            is_grouped = "group" in self.roles
            refuse_if_unclear(found, self.table, self.typed.features, self.labels, is_grouped)

    def _evidence(self) -> Evidence:
        ids = id_columns(self.table, self.typed, self._dropped)
        ignored = [name for name, kind in self.typed.schema.kinds.items() if kind == "ignored"]
        others = [self.table.frame[name] for name in (*self._unused, *ignored) if name not in ids]
        others = [own for own in others if not is_opaque(own.dtype) and own.n_unique() > 1]
        # A date's month and weekday say nothing more of which rows are equal.
        features = pl.DataFrame(column_values(self.typed.schema, self.typed.features))
        return Evidence(features, others, list(ids.values()))

    def _count_once(self, found: Repeats) -> None:
        self.notices.append(copies_notice(found, self.table, self._is_whole))
        if self._is_whole:
            if found.originals is not None:
                self.originals = np.cumsum(~found.is_copy)[found.originals] - 1
            self._keep(~found.is_copy, "looks like a copy. Give --repeats events.")
            self._type()  # Copies hide that a column is an identifier, so type them again.

    def _group_customers(self) -> None:
        """Run the guards on the columns, and make any recurring id the group."""
        guards = data_notices(self.table, self.typed, self.labels, grouped="group" in self.roles)
        self.notices += [notice for notice in guards if notice.code != Code.DUPLICATES]
        if "group" in self.roles or self.options.group is False:
            return
        warning = next((notice for notice in guards if notice.code == Code.DUPLICATES), None)
        if warning and self._marks_equal_rows(str(warning.column)):
            warning = None
        ids = id_columns(self.table, self.typed, self._dropped)
        alike = warning.column if warning else None
        self.customer = recurring_id(self.table, self.typed, ids, alike)
        if "time" in self.roles:
            return  # Later rows are new, or return, just as future ones will.
        if self.customer is not None and self._is_whole:
            self._group_by(self.customer)
        elif warning:
            self.notices.append(warning)

    def _marks_equal_rows(self, column: str) -> bool:
        """Whether a column's values recur only because whole rows are repeated."""
        if self.typed.schema.kinds[column] == "ignored":
            return False
        n_values = self.table.frame[column].n_unique()
        return self.typed.features.hash_rows(0).n_unique() < _MOSTLY_EQUAL * n_values

    def _group_by(self, column: str) -> None:
        kind, ids = self.typed.schema.kinds.get(column), ids_of(self.table, column)
        self.roles["group"], self.options = column, replace(self.options, group=column)
        is_measurement = kind in ("number", "date") and not may_name_an_id(column)
        if is_measurement or (kind not in (None, "ignored") and len(self.typed.schema.used) == 1):
            self._kept.add(column)
        else:
            self.table = replace(self.table, frame=self.table.frame.with_columns(ids))
            self._type()
        sharing = int(ids.drop_nulls().is_duplicated().sum())
        message = (
            f"{counted(sharing, 'row')} share their {quote(column)} with another row. Such rows "
            f"were kept together, so the figures are for a {quote(column)} that the model has not "
            "seen. If new rows will have the same values, give --time or --no-group."
        )
        self.notices.append(Notice(Code.GROUPED, message, column, sharing))
