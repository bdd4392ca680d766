"""Trees grown on workers: all on one table, or batches of them each on a sample of its own.

For sampling, every row has a random key from 0 to 1, which any pass over its partition draws again.
A batch takes the rows whose keys lie in its own window, as wide as the rate for the row's class. So
a sample is fair however the files are sorted, and the windows cover the rows evenly.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster
from ginigrove.cluster.partitions import Partition, PartitionedTable
from ginigrove.cluster.summary import LabelEncoding
from ginigrove.evaluation.weights import relative_weights
from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitter import ForestFitter, Grow
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.grow.grower import GrownTrees, TrainingSet, grow_forest
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import TreeJoiner, Trees
from ginigrove.runtime.progress import report_progress
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.roles import read_amounts
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.table import Table
from ginigrove.workflow.inputs.matrix import TrainingData, feature_matrix

_TASKS_A_THREAD = 5  # Fewer leave threads idle at the end, and more cost the scheduler's time.
_MOST_RATE_TO_DRAW_TWICE = 0.7

# For each batch, a partition's sampled rows by trees, in packed bits.
Bags = list[NDArray[np.uint8]]
SampledArrays = tuple[NDArray[Any], ...]  # The features, the class codes, and any weights.


class RemoteGrower:
    """Grows trees on the workers in place of `grow_forest`, and sends each table only once."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._shared = cluster, None
        self._table: TrainingSet | None = None

    def __call__(
        self, data: TrainingSet, seeds: Sequence[int], threads: int, **keywords: Any
    ) -> GrownTrees:
        if data is not self._table:
            self._table, self._shared = data, self._cluster.share(data)
        threads, grow = sum(self._cluster.threads.values()), partial(grow_forest, **keywords)
        futures = _submit_trees(self._cluster, grow, self._shared, seeds, threads)
        joiner = TreeJoiner(len(futures))
        in_bag = _receive_trees(self._cluster, futures, joiner, 0, len(seeds))
        return GrownTrees(joiner.close(), in_bag)


def _submit_trees(
    cluster: Cluster, grow: Grow, data: Any, seeds: Sequence[int], threads: int
) -> list[Any]:
    """Submit `grow(data, seeds)` in enough parts for `threads` threads, and return the futures."""
    size = math.ceil(len(seeds) / (_TASKS_A_THREAD * threads))
    shares = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    return cluster.client.map(grow, [data] * len(shares), shares, pure=False)


def _receive_trees(
    cluster: Cluster, futures: list[Any], joiner: TreeJoiner, done: int, total: int
) -> NDArray[np.uint8]:
    """Add the futures' trees to `joiner`, and return their bags. `done` of `total` came before."""
    bags = []
    for trees, in_bag in cluster.results(futures):
        joiner.add(trees)
        bags.append(in_bag)
        report_progress("Growing trees", done := done + trees.n_trees, total)
    return np.concatenate(bags)


@dataclass(frozen=True)
class Subsampling:
    """Which rows each batch of trees learns from, and how they are encoded."""

    schema: Schema
    encoding: Encoding
    labels: LabelEncoding
    rates: NDArray[np.float64]
    """The share of each class's rows that a sample takes."""
    seeds: list[list[int]]
    """For each batch of trees, the seed of each tree."""
    parameters: ForestParameters
    seed: int
    costs: Sequence[str]
    """Columns that are checked at once, though only the last pass needs them."""

    def read(self, partition: Partition) -> Iterator[tuple[Table, Any, Any, Any]]:
        """Yield labelled rows, their codes, a mask for each batch's sample, and random keys."""
        random = np.random.default_rng([self.seed, partition.number, 1])
        starts = np.arange(len(self.seeds))[:, None] / len(self.seeds)
        for rows, codes in self.labels.labelled(partition.batches()):
            for column in self.costs:
                read_amounts(rows, column, "cost")
            keys, other_keys = random.random((rows.rows, 2)).T
            yield rows, codes, (keys - starts) % 1 <= self.rates[codes], other_keys

    def weights(self, rows: Table, some: Any) -> NDArray[np.float64]:
        """The weights of `some` of the rows, or an empty array if there is no weight column."""
        column = self.labels.weight
        return np.empty(0) if column is None else read_amounts(rows, column, "weight")[some]

    @property
    def draws_a_row(self) -> int:
        """A bag's size as a multiple of its sample's: 2, or 1 if rows would miss too few bags."""
        is_balanced = self.parameters.bagging == "balanced"
        return 1 if is_balanced or self.rates.max() > _MOST_RATE_TO_DRAW_TWICE else 2


def grow_on_samples(table: PartitionedTable, sampling: Subsampling) -> tuple[Trees, list[Bags]]:
    """Grow the forest. Return it and, for each partition, which trees saw which of its rows."""
    cluster, seeds = table.cluster, sampling.seeds
    client, shared, workers = cluster.client, cluster.share(sampling), list(cluster.threads)
    joiner, bags = TreeJoiner(len(seeds)), list[Bags]()
    done, n_trees = 0, sum(map(len, seeds))
    grow = partial(_grow, parameters=sampling.parameters)
    # One pass over the table feeds a sample to each worker, which is as many as there is room for.
    for start in range(0, len(seeds), len(workers)):
        report_progress("Growing trees", done, n_trees)
        batches, grown, sizes = slice(start, start + len(workers)), [], []
        drawn = table.map(_draw_samples, sampling=sampling, batches=batches)
        for index, (own_seeds, worker) in enumerate(zip(seeds[batches], workers, strict=False)):
            place = {"workers": [worker], "allow_other_workers": True, "pure": False}
            ranked = client.submit(_rank_sample, cluster.items(drawn, index), shared, **place)
            grown.append(_submit_trees(cluster, grow, ranked, own_seeds, cluster.threads[worker]))
            sizes.append(client.submit(operator.itemgetter(1), ranked, **place))
        del drawn, ranked  # Workers may then free each as soon as it has served.
        for futures, own_sizes in zip(grown, cluster.results(sizes), strict=True):
            in_bag = _receive_trees(cluster, futures, joiner, done, n_trees)
            bits = np.unpackbits(in_bag, 1, sum(own_sizes), "little")
            bags.append(np.split(np.packbits(bits.T, axis=1), np.cumsum(own_sizes)[:-1]))
            done += len(in_bag)
    return joiner.close(), [list(own) for own in zip(*bags, strict=True)]


def _draw_samples(
    partition: Partition, sampling: Subsampling, batches: slice
) -> list[SampledArrays]:
    """Return this partition's cells, codes and weights for the sample of each batch of trees."""
    encoder, nothing = Encoder(sampling.schema), np.empty((0, sampling.encoding.n_columns))
    samples = [[(nothing, np.empty(0, np.int32), np.empty(0))] for _ in sampling.seeds[batches]]
    for rows, codes, in_sample, _ in sampling.read(partition):
        if (wanted := in_sample[batches].any(axis=0)).any():
            cells = feature_matrix(encoder.encode(rows.filter(wanted)), sampling.encoding).cells
            for own, taken in zip(samples, in_sample[batches], strict=True):
                own.append((cells[taken[wanted]], codes[taken], sampling.weights(rows, taken)))
    return list(map(_joined, samples))


def _joined(samples: Sequence[SampledArrays]) -> SampledArrays:
    return tuple(map(np.concatenate, zip(*samples, strict=True)))


def _rank_sample(
    parts: Sequence[SampledArrays], sampling: Subsampling
) -> tuple[ForestFitter, list[int]]:
    """Join a sample's parts into a fitter. Return it, and each partition's number of rows."""
    cells, codes, weights = _joined(parts)
    encoding = sampling.encoding
    matrix, n_draws = Matrix(cells, encoding.level_counts), sampling.draws_a_row * len(codes)
    relative = relative_weights(weights) if len(weights) else None
    data = TrainingData(matrix, encoding, codes, len(sampling.rates), None, relative)
    fitter = data.fitter(replace(sampling.parameters, max_samples=n_draws, n_jobs=1))
    return fitter, [len(own) for _, own, _ in parts]


def _grow(ranked: Any, seeds: Sequence[int], parameters: ForestParameters) -> GrownTrees:
    return ranked[0].grow(parameters, seeds)
