"""Batches of trees, each grown on its own sample of a table that is never collected.

Every row has a random key from 0 to 1, which any pass over its partition draws again. A batch takes
the rows whose keys lie in its own window, as wide as the rate for the row's class. So a sample is
fair however the files are sorted, and the windows cover the rows evenly.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster
from ginigrove.cluster.growing import submit_trees
from ginigrove.cluster.partitions import Partition, Parts
from ginigrove.cluster.survey import Labelling
from ginigrove.estimators.sampling import Sampling
from ginigrove.forest.grow.bagging import Scheme, plan_bags
from ginigrove.forest.grow.grower import TrainingSet, rank_matrix
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.split.settings import Settings
from ginigrove.forest.trees import TreeJoiner, Trees
from ginigrove.runtime.progress import report_progress
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.table import Table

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
    bagging: Scheme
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
        return (
            2 if self.bagging != "balanced" and self.rates.max() <= _MOST_RATE_TO_DRAW_TWICE else 1
        )

    def skipping_chances(self) -> NDArray[np.float64]:
        """By class: the chance that a tree skips a row outside its sample, so that 1/e score it."""
        left_out = self.rates * np.exp(-self.draws_a_row)
        return 1 - (np.exp(-1) - left_out) / np.maximum(1 - self.rates, 1e-9)

    def matrix(self, cells: NDArray[np.float64]) -> Matrix:
        levels = [len(column.levels) for column in self.schema.used for _ in column.parts or [None]]
        return Matrix(cells, np.array(levels, np.int64))


def cells_of(features: pl.DataFrame) -> NDArray[np.float64]:
    return features.select(pl.all().to_physical().cast(pl.Float64)).to_numpy()


def grow_on_samples(
    cluster: Cluster, parts: Parts, plan: Plan, settings: Settings
) -> tuple[Trees, list[Bags]]:
    """The forest and, for each partition, which trees saw which of its rows."""
    client, shared, workers = cluster.client, cluster.share(plan), list(cluster.threads)
    n_trees, batches = sum(map(len, plan.seeds)), range(len(plan.seeds))
    joiner, done, bags = TreeJoiner(len(batches)), 0, list[Bags]()
    # One pass over the table feeds a sample to each worker, which is as many as there is room for.
    for start in batches[:: len(workers)]:
        report_progress("Growing trees", done, n_trees)
        wave, trees, drawn = batches[start:][: len(workers)], [], []
        pieces = parts.map(cluster, _draw_pieces, shared, list(wave))
        for turn, (batch, worker) in enumerate(zip(wave, workers, strict=False)):
            own = client.map(operator.itemgetter(turn), pieces, pure=False)
            place = {"workers": [worker], "allow_other_workers": True, "pure": False}
            sample = client.submit(_rank_sample, own, shared, **place)
            data, seeds = (
                client.submit(operator.attrgetter("data"), sample, **place),
                plan.seeds[batch],
            )
            trees += submit_trees(cluster, data, settings, seeds, cluster.threads[worker])
            drawn.append(client.submit(_list_bags, sample, seeds, pure=False))
        del pieces, own, sample, data  # so that workers may free each as soon as it has served
        for part in cluster.results(trees):
            joiner.add(part)
            done += part.n_trees
            report_progress("Growing trees", done, n_trees)
        bags += cluster.results(drawn)
    return joiner.close(), [list(own) for own in zip(*bags, strict=True)]


@dataclass(frozen=True)
class _Sample:
    data: TrainingSet
    sampling: Sampling
    sizes: list[int]
    """The rows from each partition."""


def _draw_pieces(partition: Partition, plan: Plan, wave: Sequence[int]) -> list[Piece]:
    encoder, nothing = Encoder(plan.schema), np.empty((0, len(plan.schema.origins)))
    pieces = [[(nothing, np.empty(0, np.int32))] for _ in wave]
    for rows in plan.labelled(partition):
        members = np.array([plan.members(rows, batch) for batch in wave])
        if (wanted := members.sum(axis=0) > 0).any():
            cells, codes = cells_of(encoder.encode(rows.table.filter(wanted))), rows.codes[wanted]
            for own, taken in zip(pieces, members[:, wanted], strict=True):
                own.append((cells[taken], codes[taken]))
    return list(map(_joined, pieces))


def _joined(pieces: Sequence[Piece]) -> Piece:
    cells, codes = zip(*pieces, strict=True)
    return np.concatenate(cells), np.concatenate(codes)


def _rank_sample(pieces: Sequence[Piece], plan: Plan) -> _Sample:
    cells, codes = _joined(pieces)
    matrix, order = plan.matrix(cells), np.argsort(codes, kind="stable")
    bagging = plan_bags(codes[order], plan.bagging, plan.draws_a_row * len(codes))
    ranks = rank_matrix(matrix, order, threads=1)
    data = TrainingSet(*ranks, matrix.levels, codes[order], len(plan.rates), bagging)
    return _Sample(data, Sampling(len(codes), order, bagging, None), [len(c) for _, c in pieces])


def _list_bags(sample: _Sample, seeds: Sequence[int]) -> list[Any]:
    in_bag = np.column_stack([sample.sampling.draws(seed) > 0 for seed in seeds])
    return np.split(np.packbits(in_bag, axis=1), np.cumsum(sample.sizes)[:-1])
