"""Training on a cluster: the whole table on every worker if it fits, and else samples of it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster
from ginigrove.cluster.counting import merge_counts
from ginigrove.cluster.growing import RemoteGrower, Subsampling, grow_on_samples
from ginigrove.cluster.out_of_bag import OutOfBagScores, score_partitions
from ginigrove.cluster.partitions import open_table
from ginigrove.cluster.summary import LabelEncoding, TableSummary, summarise_table, with_every_level
from ginigrove.evaluation.calibration import fit_calibration, fit_class_calibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.learners.blend import Blend
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.options import whole_number
from ginigrove.runtime.text import counted
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.workflow.inputs.later import read_test_rows
from ginigrove.workflow.inputs.metadata import MetadataColumns
from ginigrove.workflow.inputs.options import UNTUNED_TREES, TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows, training_rows
from ginigrove.workflow.model.decision import TrainingRecord, calibrate
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.results.scored import ScoredRows
from ginigrove.workflow.train.blending import FittedLearner
from ginigrove.workflow.train.fitting import given_parameters
from ginigrove.workflow.train.training import finish_model, fit_model
from ginigrove.workflow.train.tuning import tune

_FEWEST_SAMPLE_ROWS = 100
# These bound the sample that settles the column types.
_TYPING_ROWS, _TYPING_CELLS = 100_000, 2_000_000
_FEWEST_BATCHES, _MOST_BATCHES = 8, 20
_NODES_A_ROW = 0.6  # This holds for a tree with leaves of one row, on noisy labels.

# Dask pauses a worker at 80% of its memory, and kills it at 95%.
_USABLE_SHARE = 0.75
_LIBRARY_BYTES = 500e6  # This includes a batch of rows that is being read.
_LEAST_ROOM = 50e6
# A worker holds the cells twice and their ranks, and each thread has its scratch space.
_CELL_BYTES, _THREAD_ROW_BYTES = 28, 150
# The client holds the text and the typed cells, and a few hundred deep trees.
_LOCAL_CELL_BYTES, _LOCAL_ROW_BYTES = 50, 3_000
_NODE_BYTES = 40

_NEED_WHOLE_TABLE = {"group", "time", "count", "repeats", "learner", "text"}
_NEED_WHOLE_TABLE |= {"max_columns", "proxies"}
_PARAMS_OF_BAGS = ("bootstrap", "max_samples")


def train_on_cluster(data: Any, options: TrainOptions, client: Any, sample_rows: Any) -> ModelState:
    if sample_rows is not None:
        whole_number(_FEWEST_SAMPLE_ROWS, 2**31 - 1)(sample_rows, "--sample-rows")
    with open_table(data, options.reading, options.named_columns, client, options.threads) as table:
        cluster, summary = table.cluster, summarise_table(table, str(options.target))
        width, threads = summary.head.frame.width, max(cluster.threads.values())
        row_bytes = _CELL_BYTES * width + _THREAD_ROW_BYTES * threads
        size = sample_rows or int(_worker_room(cluster) / row_bytes)
        local_bytes = summary.rows * (_LOCAL_CELL_BYTES * width + _LOCAL_ROW_BYTES)
        if summary.rows <= size and (sample_rows or local_bytes <= cluster.client_memory / 2):
            rows = training_rows(summary.collect(summary.rows), options)
            return fit_model(rows, options, input_paths(data), RemoteGrower(cluster))
        _refuse_unsupported(options, summary.rows)
        rows, labels, stands_for = _typed_sample(summary, options)
        test = read_test_rows(rows)
        fitted = _fit_on_samples(summary, rows, labels, size)
    # The columns' profiles, which `monitor` goes by, must undo the favour shown to rare classes.
    if (stands_for != 1).any():
        weights = stands_for * (1 if rows.metadata.weights is None else rows.metadata.weights)
        rows = replace(rows, metadata=replace(rows.metadata, weights=weights))
    return finish_model(*fitted, rows, test, options, input_paths(data))


def _refuse_unsupported(options: TrainOptions, rows: int) -> None:
    # --no-group and --repeats events ask for what a partitioned table gets anyway.
    given = [
        n
        for n, _, own in options.given()
        if n in _NEED_WHOLE_TABLE and own not in (False, "events")
    ]
    flags = [f"--{name.replace('_', '-')}" for name in given]
    flags += [f"--param {name}" for name in _PARAMS_OF_BAGS if name in options.params]
    if flags:
        remedy = "leave that out"
        if {"group", "time"} & set(given):
            remedy = "hold rows out and name them with --test"
        need = "needs" if len(flags) == 1 else "need"
        raise InputError(
            f"{' and '.join(flags)} {need} the whole table, and its "
            f"{rows:,} rows do not fit. Give the machines more memory, or {remedy}."
        )


def _worker_room(cluster: Cluster) -> float:
    """The bytes that the smallest worker has for a sample or a forest."""
    room = _USABLE_SHARE * cluster.memory - _LIBRARY_BYTES
    if room < _LEAST_ROOM:
        least = (_LIBRARY_BYTES + _LEAST_ROOM) / _USABLE_SHARE
        raise InputError(
            f"A worker has {cluster.memory / 1e6:,.0f} MB, and training needs {least / 1e6:,.0f} "
            "MB or more on each. Start fewer workers, with more memory."
        )
    return room


def _typed_sample(
    summary: TableSummary, options: TrainOptions
) -> tuple[TrainingRows, LabelEncoding, NDArray[np.float64]]:
    """Return a typed sample, the encoding of its labels, and how many rows each row stands for."""
    size = min(_TYPING_ROWS, max(_TYPING_CELLS // summary.head.frame.width, 1_000))
    sample = summary.collect(size, int(options.seed))
    rows = training_rows(sample, options, is_whole=False)
    labels, positive = summary.label_encoding(rows.classes), rows.positive
    if options.positive is None and positive is not None:
        positive = rows.classes.index(choose_positive(list(rows.classes), labels.counts))
    schema = with_every_level(summary.table, rows.schema, sample)
    notices = tuple(summary.sample_notices(rows.notices, labels, sample.rows))
    drawn = np.bincount(next(labels.labelled([sample]))[1], minlength=len(rows.classes))
    if options.weight is not None:
        labels = replace(labels, weight=sample.finder().get(str(options.weight)))
    features = Encoder(schema).encode(next(labels.labelled([sample]))[0])
    rows = replace(rows, schema=schema, features=features, positive=positive, notices=notices)
    return rows, labels, labels.counts[rows.codes] / drawn[rows.codes]


def _fit_on_samples(
    summary: TableSummary, rows: TrainingRows, labels: LabelEncoding, size: int
) -> tuple[FittedLearner, Calibrator]:
    """Grow the forest on samples of about `size` rows, score it out of bag, and calibrate it."""
    table, options = summary.table, rows.options
    wanted = MetadataColumns(options.weight, options.goal, options.by)
    n_trees, total = options.trees or UNTUNED_TREES, int(labels.counts.sum())
    # Each row should be in four samples, though each sample may cost a pass over the table.
    n_batches = min(max(math.ceil(4 * total / size), _FEWEST_BATCHES), _MOST_BATCHES, n_trees)
    seed, rates = int(options.seed), class_rates(labels.counts, size)
    seeds = np.array_split(np.random.default_rng(seed).integers(2**31, size=n_trees), n_batches)
    size = round((rates * labels.counts).sum())
    parameters = _parameters(table.cluster, rows, options, size, total)
    # A sample cannot list every large integer, so they are split as float64.
    encoding = replace(rows.encoded.encoding, large_integers={})
    by_batch = [own.tolist() for own in seeds]
    costs = summary.columns_named(wanted.costs)[1:]
    sampling = Subsampling(rows.schema, encoding, labels, rates, by_batch, parameters, seed, costs)
    trees, bags = grow_on_samples(table, sampling)
    predictor = TreePredictor(trees, len(rows.classes))
    # Merged counts serve only a threshold on rows that all count alike. The rest needs rows.
    needs_rows = wanted.names or options.abstain is not None or rows.positive is None
    by_counts = not needs_rows and options.goal_or_default.has_threshold
    merged = rows.positive if by_counts else None
    scores = score_partitions(summary, sampling, predictor, bags, merged, wanted)
    calibrator, validation, basis = _calibrate(
        table.cluster, scores, rows.positive, total, by_counts
    )
    message = (
        f"The table was not collected: each of {n_batches} batches of trees learned from its "
        f"own sample of about {size:,} of the {total:,} rows."
    )
    notices = (Notice(Code.PARTITIONED, message, count=size), *scores.notices)
    record = TrainingRecord("oob", basis, total, notices)
    blend = Blend.of_forest(Forest(predictor, encoding, parameters), len(rows.classes))
    return FittedLearner(blend, validation, scores.importance_sample, record), calibrator


def _parameters(
    cluster: Cluster, rows: TrainingRows, options: TrainOptions, size: int, total: int
) -> ForestParameters:
    """The parameters for trees on samples of `size` of the `total` rows."""
    parameters = replace(given_parameters(options), monotonic_cst=rows.directions)
    if options.tune:
        some = np.sort(np.random.default_rng(options.seed).permutation(len(rows.codes))[:size])
        data = rows.encoded.take(some)
        parameters = tune(data, data.fitter(parameters), parameters, options.params)
    if "min_samples_leaf" in options.params:
        return parameters
    # Every worker holds the forest, and the client holds it a few times in sending.
    most_nodes = int(min(_worker_room(cluster) / 3, cluster.client_memory / 16) / _NODE_BYTES)
    least = _NODES_A_ROW * size * parameters.n_estimators / most_nodes
    # Tuning saw one sample. Trees of many samples average more noise away, and can go deeper.
    leaf = math.ceil(max(parameters.min_samples_leaf * size / total, least))
    return replace(parameters, min_samples_leaf=leaf)


def _calibrate(
    cluster: Cluster, scores: OutOfBagScores, positive: int | None, total: int, by_counts: bool
) -> tuple[Calibrator, ScoredRows, str]:
    """Return the calibrator, the rows that choose the threshold, and those rows in words.

    These rows have the table's class shares, which corrects for oversampling the rare classes.
    """
    n_classes, drawn = scores.importance_sample.n_classes, scores.of_classes
    how = "each scored by trees that never saw it"
    if positive is None or not by_counts:
        calibrator, rows = calibrate(drawn, positive)
        basis = f"the {total:,} training rows, {how}"
        if len(rows.codes) < total:
            basis = f"{len(rows.codes):,} rows drawn at random from {basis}"
        return calibrator, rows, basis
    of_classes = fit_class_calibration(drawn.codes, drawn.scores) if n_classes > 2 else None
    rows = merge_counts(cluster, scores.of_positive, positive)
    calibration = fit_calibration(rows.codes == positive, rows.scores, repeats=rows.repeats)
    scored = int(rows.counts(n_classes).sum())
    basis = f"{counted(total, 'training row')}, {how}. {rows.note}"
    if scored < total:
        basis = f"{scored:,} of {basis}"
    return Calibrator(positive, calibration, of_classes), replace(rows, note=""), basis
