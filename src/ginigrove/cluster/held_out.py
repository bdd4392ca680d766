"""Every training row of a partitioned table, scored by the trees that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster
from ginigrove.cluster.partitions import Partition, Parts
from ginigrove.cluster.samples import Bags, KeyedRows, Plan
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.forest.fit.subsample import class_quota
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.runtime.errors import Notice
from ginigrove.tables.columns.encoder import Encoder, merged_notices

MOST_CLASS_SCORES = 4_000_000
_STUDIED_ROWS, _STUDIED_CELLS = 50_000, 3_000_000


class _Kept(NamedTuple):
    """The rows that come back from the workers. Arrays have an item a row."""

    codes: NDArray[np.int32]  # of a uniform sample, beyond two classes
    scores: NDArray[np.float64]  # of every class
    studied_codes: NDArray[np.int32]  # of a sample by class, for the importances
    studied_cells: NDArray[np.float64]
    studied_bags: NDArray[np.bool_]


@dataclass(frozen=True)
class _ScoredPartition:
    codes: NDArray[np.uint16]
    scores: NDArray[np.float64]
    kept: list[_Kept]
    encoder: Encoder


@dataclass(frozen=True)
class _ScoringTask:
    plan: Plan
    predictor: TreePredictor
    positive: int | None
    uniform_rate: float
    studied_rates: NDArray[np.float64]


class OutOfBagScores(NamedTuple):
    scored: list[Any]
    """Futures of the positive class's scores, which stay on the workers."""
    codes: NDArray[np.int32]
    class_scores: NDArray[np.float64]
    studied: OutOfBagSample
    notices: list[Notice]


def score_held_out(
    cluster: Cluster,
    parts: Parts,
    plan: Plan,
    predictor: TreePredictor,
    bags: Sequence[Bags],
    positive: int | None,
) -> OutOfBagScores:
    counts = plan.labelling.counts
    uniform_rate = 0.0 if len(counts) == 2 else MOST_CLASS_SCORES / len(counts) / counts.sum()
    size = min(_STUDIED_ROWS, max(_STUDIED_CELLS // len(plan.schema.origins), 500))
    task = _ScoringTask(plan, predictor, positive, uniform_rate, class_quota(counts, size) / counts)
    scored = parts.map(cluster, _score_partition, cluster.share(task), each=bags)
    futures = cluster.client.map(_without_scores, scored, pure=False)
    returned = list(cluster.results(futures, "Scoring rows"))
    kept = _Kept(*map(np.concatenate, zip(*(k for own in returned for k in own.kept), strict=True)))

    order = np.lexsort((np.random.default_rng(plan.seed).random(len(kept[2])), kept.studied_codes))
    in_bag = np.ascontiguousarray(np.packbits(kept.studied_bags[order].T, 1, bitorder="little"))
    matrix = Matrix(kept.studied_cells[order], plan.encoding.level_counts)
    studied = OutOfBagSample(matrix, kept.studied_codes[order], order, in_bag, counts)
    notices = merged_notices([own.encoder for own in returned])
    faults = [n for n in notices if n.code in ("unparsed_value", "unseen_category")]
    return OutOfBagScores(scored, kept.codes, kept.scores, studied, faults)


def _without_scores(scored: _ScoredPartition) -> _ScoredPartition:
    return replace(scored, codes=scored.codes[:0], scores=scored.scores[:0])


def _score_partition(partition: Partition, task: _ScoringTask, bags: Bags) -> _ScoredPartition:
    plan, encoder, bags = task.plan, Encoder(task.plan.schema), list(bags)
    codes, scores, kept = [np.empty(0, np.uint16)], [np.empty(0)], []
    random = np.random.default_rng([plan.seed, partition.number, 2])
    for rows in plan.labelled(partition):
        matrix, in_bag = plan.matrix(rows.table, encoder), _take_bags(plan, rows, bags, random)
        is_uniform = rows.spare_keys < task.uniform_rate
        is_studied = rows.spare_keys < task.studied_rates[rows.codes]
        studied = np.flatnonzero(is_studied)
        seen = (in_bag[:, studied >> 3] >> (studied & 7).astype(np.uint8) & 1).T.astype(bool)
        if task.positive is None:
            in_bag |= np.packbits(~is_uniform, bitorder="little")  # no tree need score the rest
        shares = task.predictor.probabilities(matrix, 1, in_bag)
        is_scored = ~np.isnan(shares[:, 0])
        if task.positive is not None:
            codes.append(rows.codes[is_scored].astype(np.uint16))
            scores.append(shares[is_scored, task.positive])
        uniform = is_uniform & is_scored
        kept.append(
            _Kept(
                rows.codes[uniform],
                shares[uniform],
                rows.codes[studied],
                matrix.cells[studied],
                seen,
            )
        )
    return _ScoredPartition(np.concatenate(codes), np.concatenate(scores), kept, encoder)


def _take_bags(
    plan: Plan, rows: KeyedRows, bags: Bags, random: np.random.Generator
) -> NDArray[np.uint8]:
    """Trees by rows, in packed bits: those to skip. It takes what it reads off `bags`.

    Every row is scored by about as many trees. Otherwise a rare class, which is in every sample,
    would have noisier scores than the rest.
    """
    blocks, limits = [], (256 * plan.skipping_chances()).clip(0, 255).astype(np.uint8)[rows.codes]
    for batch, seeds in enumerate(plan.seeds):
        members = plan.members(rows, batch)
        own, bags[batch] = np.split(bags[batch], [members.sum()])
        in_bag = random.integers(256, size=(len(seeds), len(members)), dtype=np.uint8) < limits
        in_bag[:, members] = np.unpackbits(own, axis=1, count=len(seeds)).T
        blocks.append(np.packbits(in_bag, axis=1, bitorder="little"))
    return np.concatenate(blocks)
