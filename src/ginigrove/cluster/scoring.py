"""One pass in which workers score a table's partitions, and the merge of what they found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.cluster.partitions import Partition
from ginigrove.cluster.summary import LabelEncoding, TableSummary
from ginigrove.runtime.errors import Notice
from ginigrove.tables.checks.overlap import Digests, count_seen, tested_again
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.from_models import SEEN_REMEDY, with_markers_of
from ginigrove.workflow.evaluate.from_table import read_output, unlabelled_output
from ginigrove.workflow.inputs.later import encoding_notices, unlabelled_features
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.scored import Kind, ScoredRows


class ScoredBatch(NamedTuple):
    """One batch's labelled rows, as a worker has scored them."""

    rows: Table
    codes: NDArray[Any]
    outputs: dict[str, NDArray[Any]]
    """The scores or labels of each rival."""
    random: np.random.Generator

    @property
    def output(self) -> NDArray[Any]:
        """The scores or labels of the only rival."""
        return next(iter(self.outputs.values()))


Keep = Callable[[ScoredBatch], Any]


@dataclass
class RivalLog:
    """What one rival's warnings need to know about one partition."""

    encoder: Encoder | None = None
    rows: int = 0
    seen: int = 0
    """The number of those rows that equal a training row."""
    unlabelled: list[Any] = field(default_factory=list)
    """The output for each batch's rows that have no label, or None if it could not be read."""


@dataclass(frozen=True)
class ModelRival:
    """A saved model, which scores the rows."""

    predictor: Predictor
    trained: Digests
    reading: ReadOptions
    """The user's options, without the markers of a missing value that other models add."""

    def output(self, rows: Table, log: RivalLog) -> NDArray[Any]:
        log.encoder = log.encoder or Encoder(self.predictor.schema)
        features = log.encoder.encode(with_markers_of(self.reading, rows))
        log.rows += rows.rows
        log.seen += count_seen(self.trained, features)
        return self.predictor.probabilities(features)

    def unlabelled_output(self, rows: Table) -> NDArray[Any] | None:
        features = unlabelled_features(with_markers_of(self.reading, rows), self.predictor.schema)
        return None if features is None else self.predictor.probabilities(features)

    def notices(self, logs: Sequence[RivalLog], sample: ScoredRows) -> list[Notice]:
        encoders = [log.encoder for log in logs if log.encoder]
        seen, rows = sum(log.seen for log in logs), sum(log.rows for log in logs)
        repeated = tested_again(self.trained, seen, rows, SEEN_REMEDY)
        return [*encoding_notices(encoders, sample.metadata), *repeated]


@dataclass(frozen=True)
class ColumnRival:
    """One column of scores or labels in the table, or a column of scores for each class."""

    columns: list[str]
    kind: Kind
    classes: Sequence[Any]

    def output(self, rows: Table, log: RivalLog) -> NDArray[Any]:
        values = [read_output(rows, name, self.kind, self.classes)[0] for name in self.columns]
        return values[0] if len(values) == 1 else np.column_stack(values)

    def unlabelled_output(self, rows: Table) -> NDArray[Any] | None:
        if len(self.columns) > 1:
            return None
        return unlabelled_output(rows, self.columns[0], self.kind, self.classes)

    def notices(self, logs: Sequence[RivalLog], sample: ScoredRows) -> list[Notice]:
        return []


@dataclass(frozen=True)
class Scoring:
    """Which rows a pass scores, and with what."""

    labels: LabelEncoding
    rivals: Mapping[str, ModelRival | ColumnRival]
    seed: int
    unlabelled_rate: float
    """The share of the rows without a label that are scored."""
    rate: float = 1.0
    """The share of the labelled rows that are scored."""


def score_table(
    summary: TableSummary, scoring: Scoring, samples: Mapping[str, ScoredRows], keep: Keep
) -> tuple[list[Any], dict[str, ScoredRows]]:
    """Score every partition.

    For each partition, return a future of the list of what `keep` made of its batches. Also return
    the rivals' `samples`, with the warnings and the unlabelled rows' scores of the whole pass.
    """
    cluster = summary.table.cluster
    done = summary.table.map(_score_partition, scoring=scoring, keep=keep)
    logs = list(cluster.results(cluster.items(done, 1), "Scoring partitions"))
    merged = {}
    for name, sample in samples.items():
        own = [of_partition[name] for of_partition in logs]
        notices = scoring.rivals[name].notices(own, sample)
        replaced = {(notice.code, notice.column) for notice in notices}
        kept = [n for n in sample.notices if (n.code, n.column) not in replaced]
        parts = [scores for log in own for scores in log.unlabelled]
        is_read = bool(parts) and all(scores is not None for scores in parts)
        unlabelled = np.concatenate(parts) if is_read else None
        merged[name] = replace(sample, notices=(*kept, *notices), unlabelled=unlabelled)
    return cluster.items(done, 0), merged


def _score_partition(
    partition: Partition, scoring: Scoring, keep: Keep
) -> tuple[list[Any], dict[str, RivalLog]]:
    random = np.random.default_rng([scoring.seed, partition.number])
    kept, logs = [], {name: RivalLog() for name in scoring.rivals}
    for batch in partition.batches():
        rows, codes, others = scoring.labels.divide(batch)
        others = others.filter(random.random(others.rows) < scoring.unlabelled_rate)
        if others.rows:
            for name, rival in scoring.rivals.items():
                logs[name].unlabelled.append(rival.unlabelled_output(others))
        is_drawn = random.random(rows.rows) < scoring.rate
        if is_drawn.any():
            rows = rows.filter(is_drawn)
            outputs = {name: own.output(rows, logs[name]) for name, own in scoring.rivals.items()}
            kept.append(keep(ScoredBatch(rows, codes[is_drawn], outputs, random)))
    return kept, logs
