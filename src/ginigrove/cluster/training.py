"""Training on a cluster: the whole table on every worker if it fits, and else samples of it."""

import math
from dataclasses import fields, replace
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
from ginigrove.evaluation.goals import DEFAULT_GOAL, parse_goal
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.learners.blend import Blend
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.text import counted
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.workflow.inputs.metadata import MetadataColumns
from ginigrove.workflow.inputs.options import UNTUNED_TREES, TrainOptions, check_whole
from ginigrove.workflow.inputs.rows import TrainingRows, read_test_rows, training_rows
from ginigrove.workflow.model.decision import ScoredRows, training_record
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.train.fitting import given_parameters
from ginigrove.workflow.train.training import CalibratedBlend, finish_model, fit_model
from ginigrove.workflow.train.tuning import tune

_FEWEST_SAMPLE_ROWS = 100
_TYPING_ROWS, _TYPING_CELLS = 100_000, 2_000_000  # of the sample that settles the column types
_FEWEST_BATCHES, _MOST_BATCHES = 8, 20
_NODES_A_ROW = 0.6  # of a tree with leaves of one row, on noisy labels

# Dask pauses a worker at 80% of its memory, and kills it at 95%.
_USABLE_SHARE = 0.75
_LIBRARY_BYTES = 500e6  # with a batch of rows being read
_LEAST_ROOM = 50e6
_CELL_BYTES, _THREAD_ROW_BYTES = 28, 150  # cells twice and their ranks; each thread's scratch
_LOCAL_CELL_BYTES, _LOCAL_ROW_BYTES = 50, 3_000  # text and typed cells; a few hundred deep trees
_NODE_BYTES = 40

# Listed, so that a new option is refused on a partitioned table until it is made to work there.
_WORK_ON_SAMPLES = {
    *("target", "positive", "goal", "test", "drop", "seed", "trees", "tune", "threads", "bagging"),
    *("confidence", "prevalence", "weight", "review", "abstain", "by", "increasing", "decreasing"),
    *("params", "reading"),
}
_PARAMS_OF_BAGS = ("bootstrap", "max_samples")


def train_on_cluster(data: Any, options: TrainOptions, client: Any, sample_rows: Any) -> ModelState:
    if sample_rows is not None:
        check_whole(sample_rows, "--sample-rows", _FEWEST_SAMPLE_ROWS, 2**31 - 1)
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
        test = read_test_rows(rows, options)
        fitted = _fit_on_samples(summary, rows, labels, options, size)
    # The columns' profiles, which `monitor` goes by, must undo the favour shown to rare classes.
    if (stands_for != 1).any():
        weights = stands_for * (1 if rows.metadata.weights is None else rows.metadata.weights)
        rows = replace(rows, metadata=replace(rows.metadata, weights=weights))
    return finish_model(fitted, rows, test, options, input_paths(data))


def _refuse_unsupported(options: TrainOptions, rows: int) -> None:
    others = [each for each in fields(options) if each.name not in _WORK_ON_SAMPLES]
    flags = [f"--{each.name}" for each in others if getattr(options, each.name) != each.default]
    flags += [f"--param {name}" for name in _PARAMS_OF_BAGS if name in options.params]
    flags += ["--text"] * bool(options.reading.text)
    if flags:
        remedy = "leave that out"
        if options.group is not None or options.time is not None:
            remedy = "hold rows out and name them with --test"
        raise InputError(
            f"{' and '.join(flags)} need{'s' * (len(flags) == 1)} the whole table, and its "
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
    """A sample with the classes and levels of all partitions, and the rows that each stands for."""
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
    summary: TableSummary, rows: TrainingRows, labels: LabelEncoding, options: TrainOptions,
    size: int,
) -> CalibratedBlend:  # fmt: skip
    table, wanted = summary.table, MetadataColumns(options.weight, options.goal, options.by)
    n_trees, total = options.trees or UNTUNED_TREES, int(labels.counts.sum())
    # Enough for each row to be in four samples, though each may cost a pass over the table.
    n_batches = min(max(math.ceil(4 * total / size), _FEWEST_BATCHES), _MOST_BATCHES, n_trees)
    seed, rates = int(options.seed), class_rates(labels.counts, size)
    seeds = np.array_split(np.random.default_rng(seed).integers(2**31, size=n_trees), n_batches)
    size = round((rates * labels.counts).sum())
    parameters = _parameters(table.cluster, rows, options, size, total)
    # A sample cannot list every large integer, so they are split as float64.
    encoding = replace(rows.encoded.encoding, large_integers={})
    sampling = Subsampling(
        rows.schema, encoding, labels, rates, [own.tolist() for own in seeds], parameters, seed,
        summary.columns_named(wanted.costs)[1:],
    )  # fmt: skip
    trees, bags = grow_on_samples(table, sampling)
    predictor = TreePredictor(trees, len(rows.classes))
    # Merged counts serve only a threshold on rows that all count alike. The rest needs rows.
    needs_rows = wanted.names or options.abstain is not None or rows.positive is None
    by_counts = not needs_rows and parse_goal(options.goal or DEFAULT_GOAL).has_threshold
    merged = rows.positive if by_counts else None
    scores = score_partitions(summary, sampling, predictor, bags, merged, wanted)
    calibrator, validation, basis = _calibrate(
        table.cluster, scores, rows.positive, total, by_counts
    )
    message = (
        f"The table was not collected: each of {n_batches} batches of trees learned from its "
        f"own sample of about {size:,} of the {total:,} rows."
    )
    notices = (Notice("partitioned", message, count=size), *scores.notices)
    record = replace(training_record(options, "oob", basis, total), notices=notices)
    blend = Blend.of_forest(Forest(predictor, encoding, parameters), len(rows.classes))
    return CalibratedBlend(blend, calibrator, validation, scores.importance_sample, record)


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
    """The calibrator, the rows that choose the threshold, and those rows in words.

    These rows have the table's class shares, which corrects for oversampling the rare classes.
    """
    n_classes, drawn = scores.importance_sample.n_classes, scores.of_classes
    how = "each scored by trees that never saw it"
    if positive is None or not by_counts:
        calibrator = Calibrator.fit(drawn.codes, drawn.scores, positive, drawn.metadata.weights)
        rows = replace(drawn, scores=calibrator.deciding(drawn.scores))
        some = f"{len(rows.codes):,} rows drawn at random from " * (len(rows.codes) < total)
        return calibrator, rows, f"{some}the {total:,} training rows, {how}"
    of_classes = fit_class_calibration(drawn.codes, drawn.scores) if n_classes > 2 else None
    rows, note = merge_counts(cluster, scores.of_positive, positive)
    calibration = fit_calibration(rows.codes == positive, rows.scores, repeats=rows.repeats)
    scored = int(rows.counts(n_classes).sum())
    basis = f"{f'{scored:,} of ' * (scored < total)}{counted(total, 'training row')}, {how}. {note}"
    return Calibrator(positive, calibration, of_classes), rows, basis
