"""Batches of trees, each grown on its own sample of a table that is never collected.

Every row has a random key from 0 to 1, which any pass over its partition draws again. A batch takes
the rows whose keys lie in its own window, as wide as the rate for the row's class. So a sample is
fair however the files are sorted, and the windows cover the rows evenly.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster
from ginigrove.cluster.growing import submit_trees
from ginigrove.cluster.partitions import Partition, Parts
from ginigrove.cluster.survey import Labelling
from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitter import ForestFitter
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.grow.grower import GrownTrees
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import TreeJoiner, Trees
from ginigrove.runtime.progress import report_progress
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.matrix import TrainingData, feature_matrix

_MOST_RATE_TO_DRAW_TWICE = 0.7

Bags = list[NDArray[np.uint8]]  # by batch: a partition's sampled rows by trees, in packed bits
Piece = tuple[NDArray[np.float64], NDArray[np.int32]]


class KeyedRows(NamedTuple):
    table: Table
    codes: NDArray[np.int32]
    keys: NDArray[np.float64]
    spare_keys: NDArray[np.float64]
    """For samples that must not depend on which batches a row is in."""


@dataclass(frozen=True)
class Plan:
    schema: Schema
    labelling: Labelling
    rates: NDArray[np.float64]
    seeds: list[list[int]]
    """By batch, one for each tree."""
    parameters: ForestParameters
    encoding: Encoding
    seed: int

    def labelled(self, partition: Partition) -> Iterator[KeyedRows]:
        random = np.random.default_rng([self.seed, partition.number, 1])
        for batch in partition.batches():
            codes = self.labelling.codes(batch)
            if (kept := codes >= 0).any():
                yield KeyedRows(batch.filter(kept), codes[kept], *random.random((kept.sum(), 2)).T)

    def members(self, rows: KeyedRows, batch: int) -> NDArray[np.bool_]:
        return (rows.keys - batch / len(self.seeds)) % 1 <= self.rates[rows.codes]

    @property
    def draws_a_row(self) -> int:
        """Larger bags use more of each sample, if every row is still left out of enough trees."""
        is_balanced = self.parameters.bagging == "balanced"
        return 1 if is_balanced or self.rates.max() > _MOST_RATE_TO_DRAW_TWICE else 2

    def skipping_chances(self) -> NDArray[np.float64]:
        """By class: the chance that a tree skips a row outside its sample, so that 1/e score it."""
        left_out = self.rates * np.exp(-self.draws_a_row)
        return 1 - (np.exp(-1) - left_out) / np.maximum(1 - self.rates, 1e-9)

    def matrix(self, table: Table, encoder: Encoder) -> Matrix:
        return feature_matrix(encoder.encode(table), self.encoding)


def grow_on_samples(cluster: Cluster, parts: Parts, plan: Plan) -> tuple[Trees, list[Bags]]:
    """The forest and, for each partition, which trees saw which of its rows."""
    client, shared, workers = cluster.client, cluster.share(plan), list(cluster.threads)
    n_trees, batches = sum(map(len, plan.seeds)), range(len(plan.seeds))
    joiner, done, bags = TreeJoiner(len(batches)), 0, list[Bags]()
    grow = partial(_grow, parameters=plan.parameters)
    # One pass over the table feeds a sample to each worker, which is as many as there is room for.
    for start in batches[:: len(workers)]:
        report_progress("Growing trees", done, n_trees)
        wave, grown, sizes = batches[start:][: len(workers)], [], []
        pieces = parts.map(cluster, _draw_pieces, shared, list(wave))
        for turn, (batch, worker) in enumerate(zip(wave, workers, strict=False)):
            own = client.map(operator.itemgetter(turn), pieces, pure=False)
            place = {"workers": [worker], "allow_other_workers": True, "pure": False}
            sample = client.submit(_rank_sample, own, shared, **place)
            grown.append(
                submit_trees(cluster, grow, sample, plan.seeds[batch], cluster.threads[worker])
            )
            sizes.append(client.submit(operator.itemgetter(1), sample, **place))
        del pieces, own, sample  # so that workers may free each as soon as it has served
        for futures, own_sizes in zip(grown, cluster.results(sizes), strict=True):
            packed = []
            for trees, in_bag in cluster.results(futures):
                joiner.add(trees)
                packed.append(in_bag)
                report_progress("Growing trees", done := done + trees.n_trees, n_trees)
            bits = np.unpackbits(np.concatenate(packed), 1, sum(own_sizes), "little")
            bags.append(np.split(np.packbits(bits.T, axis=1), np.cumsum(own_sizes)[:-1]))
    return joiner.close(), [list(own) for own in zip(*bags, strict=True)]


def _draw_pieces(partition: Partition, plan: Plan, wave: Sequence[int]) -> list[Piece]:
    encoder, nothing = Encoder(plan.schema), np.empty((0, len(plan.schema.origins)))
    pieces = [[(nothing, np.empty(0, np.int32))] for _ in wave]
    for rows in plan.labelled(partition):
        members = np.array([plan.members(rows, batch) for batch in wave])
        if (wanted := members.sum(axis=0) > 0).any():
            cells, codes = plan.matrix(rows.table.filter(wanted), encoder).cells, rows.codes[wanted]
            for own, taken in zip(pieces, members[:, wanted], strict=True):
                own.append((cells[taken], codes[taken]))
    return list(map(_joined, pieces))


def _joined(pieces: Sequence[Piece]) -> Piece:
    cells, codes = zip(*pieces, strict=True)
    return np.concatenate(cells), np.concatenate(codes)


def _rank_sample(pieces: Sequence[Piece], plan: Plan) -> tuple[ForestFitter, list[int]]:
    """The sample, ready for growing, and the number of its rows from each partition."""
    cells, codes = _joined(pieces)
    matrix, n_draws = Matrix(cells, plan.encoding.level_counts), plan.draws_a_row * len(codes)
    data = TrainingData(matrix, plan.encoding, codes, len(plan.rates), None)
    fitter = data.fitter(replace(plan.parameters, max_samples=n_draws, n_jobs=1))
    return fitter, [len(own) for _, own in pieces]


def _grow(sample: Any, seeds: Sequence[int], parameters: ForestParameters) -> GrownTrees:
    return sample[0].grow(parameters, seeds)
