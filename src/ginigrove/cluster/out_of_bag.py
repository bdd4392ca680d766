"""Every training row of a partitioned table, scored by the trees that never saw it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.cluster.growing import Bags, Subsampling
from ginigrove.cluster.partitions import Partition
from ginigrove.cluster.summary import TableSummary, copied_cells
from ginigrove.evaluation.weights import relative_weights
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.forest.fit.subsample import class_quota
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.workflow.explain.samples import bagged_sample
from ginigrove.workflow.inputs.matrix import TrainingData, feature_matrix
from ginigrove.workflow.inputs.metadata import MetadataColumns
from ginigrove.workflow.results.scored import ScoredRows

MOST_CLASS_SCORES = 4_000_000
_IMPORTANCE_ROWS, _IMPORTANCE_CELLS = 50_000, 3_000_000


class OutOfBagScores(NamedTuple):
    of_positive: list[Any]
    """For each partition, a future of its batches' scores for the positive class."""
    of_classes: ScoredRows
    """A uniform sample of rows with the scores of every class, unless `of_positive` is enough."""
    importance_sample: OutOfBagSample
    notices: list[Notice]


def score_partitions(
    summary: TableSummary,
    sampling: Subsampling,
    predictor: TreePredictor,
    bags: Sequence[Bags],
    positive: int | None,
    wanted: MetadataColumns,
) -> OutOfBagScores:
    """Score the training rows out of bag, in one pass.

    With no `positive`, only a uniform sample is scored. That sample has the `wanted` metadata.
    """
    table, cluster = summary.table, summary.table.cluster
    counts, encoding = sampling.labels.counts, sampling.encoding
    is_sampled = positive is None or len(counts) > 2
    size = min(_IMPORTANCE_ROWS, max(_IMPORTANCE_CELLS // encoding.n_columns, 500))
    scored = table.map(
        _score_partition,
        bags,
        sampling=sampling,
        predictor=predictor,
        positive=positive,
        uniform_rate=MOST_CLASS_SCORES / len(counts) / counts.sum() if is_sampled else 0.0,
        columns=summary.columns_named(wanted.names) if wanted.names else [],
        importance_rates=class_quota(counts, size) / counts,
    )
    results = cluster.results(cluster.items(scored, 1), "Scoring rows")
    samples, tables, encoders = zip(*results, strict=True)
    arrays = zip(*(batch for own in samples for batch in own), strict=True)
    uniform_codes, uniform_scores, codes, cells, seen, weights = map(np.concatenate, arrays)
    uniform = ScoredRows(uniform_codes, uniform_scores, None)
    if wanted.names:
        uniform = replace(uniform, metadata=wanted.read(summary.joined(tables)))

    order = np.lexsort((np.random.default_rng(sampling.seed).random(len(codes)), codes))
    in_bag = np.ascontiguousarray(np.packbits(seen[order].T, 1, bitorder="little"))
    matrix = Matrix(cells[order], encoding.level_counts)
    sample = OutOfBagSample(matrix, in_bag, labels=codes[order], units=order, class_rows=counts)
    if len(weights):
        weights = relative_weights(weights[order]) * sample.row_weights
        data = TrainingData(matrix, encoding, sample.labels, len(counts), None, weights)
        sample = bagged_sample(data, in_bag, sampling.seed)
    return OutOfBagScores(
        cluster.items(scored, 0),
        uniform,
        sample,
        [
            n
            for n in merged_notices(encoders)
            if n.code in (Code.UNPARSED_VALUE, Code.UNSEEN_CATEGORY)
        ],
    )


def _score_partition(
    partition: Partition,
    bags: Bags,
    sampling: Subsampling,
    predictor: TreePredictor,
    positive: int | None,
    uniform_rate: float,
    columns: list[str],
    importance_rates: Any,
) -> tuple[list[ScoredRows], Any]:
    """Return the scores that stay on the worker, and the samples and the encoder that go back."""
    encoder, bags = Encoder(sampling.schema), list(bags)
    scored, samples, tables = [], [], []
    random = np.random.default_rng([sampling.seed, partition.number, 2])
    for rows, codes, in_sample, keys in sampling.read(partition):
        matrix = feature_matrix(encoder.encode(rows), sampling.encoding)
        skips = _trees_to_skip(sampling, codes, in_sample, bags, random)
        is_uniform, chosen = keys < uniform_rate, np.flatnonzero(keys < importance_rates[codes])
        seen = (skips[:, chosen >> 3] >> (chosen & 7).astype(np.uint8) & 1).T.astype(bool)
        if positive is None:
            skips |= np.packbits(~is_uniform, bitorder="little")  # No tree need score the rest.
        shares = predictor.probabilities(matrix, 1, skips)
        is_scored = ~np.isnan(shares[:, 0])
        if positive is not None:
            own_codes = codes[is_scored].astype(np.uint16)
            scored.append(ScoredRows(own_codes, shares[is_scored, positive]))
        uniform = is_uniform & is_scored
        some = codes[chosen], matrix.cells[chosen], seen, sampling.weights(rows, chosen)
        samples.append((codes[uniform], shares[uniform], *some))
        if columns:
            tables.append(copied_cells(rows, uniform, columns))
    return scored, (samples, tables, encoder)


def _trees_to_skip(
    sampling: Subsampling, codes: Any, in_sample: Any, bags: Bags, random: np.random.Generator
) -> NDArray[np.uint8]:
    """Return which trees must skip which rows, in packed bits, and take these rows off `bags`.

    A tree skips its bag, and enough rows outside its sample that 1/e of the trees score each row.
    Otherwise a rare class, which is in every sample, would have noisier scores than the rest.
    """
    left_out = sampling.rates * np.exp(-sampling.draws_a_row)
    chances = 1 - (np.exp(-1) - left_out) / np.maximum(1 - sampling.rates, 1e-9)
    limits = (256 * chances).clip(0, 255).astype(np.uint8)[codes]
    blocks = []
    for batch, (seeds, members) in enumerate(zip(sampling.seeds, in_sample, strict=True)):
        own, bags[batch] = np.split(bags[batch], [members.sum()])
        skips = random.integers(256, size=(len(seeds), len(members)), dtype=np.uint8) < limits
        skips[:, members] = np.unpackbits(own, axis=1, count=len(seeds)).T
        blocks.append(np.packbits(skips, axis=1, bitorder="little"))
    return np.concatenate(blocks)
