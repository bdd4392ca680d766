"""Training on a cluster: the whole table on every worker if it fits, and else samples of it."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ginigrove.cluster import sizes
from ginigrove.cluster.connection import Cluster, connected
from ginigrove.cluster.counting import merge_counts
from ginigrove.cluster.growing import RemoteGrower
from ginigrove.cluster.held_out import OutOfBagScores, score_held_out
from ginigrove.cluster.partitions import find_parts
from ginigrove.cluster.samples import Plan, grow_on_samples
from ginigrove.cluster.survey import Labelling, Survey, survey, with_every_level
from ginigrove.evaluation.calibration import fit_calibration, fit_class_calibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.metrics.labels import choose_positive
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.text import counted
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.workflow.inputs.options import UNTUNED_TREES, TrainOptions, check_whole
from ginigrove.workflow.inputs.rows import TrainingRows, read_test_rows, training_rows
from ginigrove.workflow.model.decision import ScoredRows, training_record
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.train.fitting import given_parameters
from ginigrove.workflow.train.training import CalibratedForest, finish_model, fit_model
from ginigrove.workflow.train.tuning import tune

_FEWEST_SAMPLE_ROWS = 100
_POOLED_ROWS, _POOLED_CELLS = 100_000, 2_000_000
_FEWEST_BATCHES, _MOST_BATCHES = 8, 20
_NODES_A_ROW = 0.6  # of a tree with leaves of one row, on noisy labels


def train_on_cluster(data: Any, options: TrainOptions, client: Any, sample_rows: Any) -> ModelState:
    if sample_rows is not None:
        check_whole(sample_rows, "--sample-rows", _FEWEST_SAMPLE_ROWS, 2**31 - 1)
    parts = find_parts(data, options.reading, options.named_columns)
    with connected(client, options.threads) as cluster:
        found = survey(cluster, parts, str(options.target))
        width = found.head.frame.width
        size = sample_rows or sizes.rows_on_a_worker(cluster, width)
        if found.rows <= size and (sample_rows or found.rows <= sizes.rows_on_this_machine(width)):
            rows = training_rows(found.pool(cluster, found.rows, 0), options)
            return fit_model(rows, options, input_paths(data), RemoteGrower(cluster))
        if options.group is not None or options.time is not None:
            raise InputError(
                f"--group and --time need the whole table, and its {found.rows:,} rows do not fit. "
                "Give the machines more memory, or hold rows out and name them with --test."
            )
        rows, labelling = _describe(cluster, found, options)
        test = read_test_rows(rows, options)
        fitted = _fit_on_samples(cluster, found, rows, labelling, options, size)
    return finish_model(fitted, rows, test, options, input_paths(data))


def _describe(
    cluster: Cluster, found: Survey, options: TrainOptions
) -> tuple[TrainingRows, Labelling]:
    """A sample of all partitions, with the classes and levels of all their rows."""
    size = min(_POOLED_ROWS, max(_POOLED_CELLS // found.head.frame.width, 1_000))
    pooled = found.pool(cluster, size, int(options.seed))
    rows = training_rows(pooled, options, is_whole=False)
    labelling, positive = found.labelling(rows.classes), rows.positive
    if options.positive is None and positive is not None:
        positive = rows.classes.index(choose_positive(list(rows.classes), labelling.counts))
    schema = with_every_level(cluster, found, rows.schema, pooled)
    features = Encoder(schema).encode(pooled.filter(labelling.codes(pooled) >= 0))
    notices = tuple(found.restated(rows.notices, labelling, pooled.rows))
    changes = {"schema": schema, "features": features, "positive": positive, "notices": notices}
    return replace(rows, **cast(Any, changes)), labelling


def _fit_on_samples(
    cluster: Cluster,
    found: Survey,
    rows: TrainingRows,
    labelling: Labelling,
    options: TrainOptions,
    size: int,
) -> CalibratedForest:
    n_trees, total = options.trees or UNTUNED_TREES, int(labelling.counts.sum())
    # Enough for each row to be in four samples, though each may cost a pass over the table.
    n_batches = min(max(math.ceil(4 * total / size), _FEWEST_BATCHES), _MOST_BATCHES, n_trees)
    seed, rates = int(options.seed), class_rates(labelling.counts, size)
    seeds = np.array_split(np.random.default_rng(seed).integers(2**31, size=n_trees), n_batches)
    size = round((rates * labelling.counts).sum())
    parameters = _parameters(cluster, rows, options, size, total)
    # A sample cannot list every large integer, so they are split as float64.
    encoding = replace(rows.encoded.encoding, large_integers={})
    plan = Plan(
        rows.schema, labelling, rates, [own.tolist() for own in seeds], parameters, encoding, seed
    )
    trees, bags = grow_on_samples(cluster, found.parts, plan)
    predictor = TreePredictor(trees, len(rows.classes))
    held_out = score_held_out(cluster, found.parts, plan, predictor, bags, rows.positive)
    calibrator, validation, basis = _validate(cluster, held_out, rows.positive, total)
    message = (
        f"The table was not collected: each of {n_batches} batches of trees learned from its "
        f"own sample of about {size:,} of the {total:,} rows."
    )
    notices = (Notice("partitioned", message, count=size), *held_out.notices)
    record = replace(training_record(options, "oob", basis, total), notices=notices)
    forest = Forest(predictor, encoding, parameters)
    return CalibratedForest(forest, calibrator, validation, held_out.studied, record)


def _parameters(
    cluster: Cluster, rows: TrainingRows, options: TrainOptions, size: int, total: int
) -> ForestParameters:
    """For trees on samples of `size` of the `total` rows."""
    parameters = given_parameters(options)
    if options.tune:
        some = np.sort(np.random.default_rng(options.seed).permutation(len(rows.codes))[:size])
        data = rows.encoded.take(some)
        parameters = tune(data, data.fitter(parameters), parameters)
    least = _NODES_A_ROW * size * parameters.n_estimators / sizes.most_nodes(cluster)
    # Tuning saw one sample. Trees of many samples average more noise away, and can go deeper.
    leaf = math.ceil(max(parameters.min_samples_leaf * size / total, least))
    return replace(parameters, min_samples_leaf=leaf)


def _validate(
    cluster: Cluster, held_out: OutOfBagScores, positive: int | None, total: int
) -> tuple[Calibrator, ScoredRows, str]:
    """Calibrating on rows at their true shares undoes the favour that samples show rare classes."""
    of_classes = None
    if held_out.studied.n_classes > 2:
        of_classes = fit_class_calibration(held_out.codes, held_out.class_scores)
    how = "each scored by trees that never saw it"
    if positive is None:
        calibrator = Calibrator(None, None, of_classes)
        rows = ScoredRows(held_out.codes, calibrator.deciding(held_out.class_scores), None)
        some = f"{len(rows.codes):,} rows drawn at random from " * (len(rows.codes) < total)
        return calibrator, rows, f"{some}the {total:,} training rows, {how}"
    rows, words = merge_counts(cluster, held_out.scored, positive)
    calibration = fit_calibration(rows.codes == positive, rows.scores, repeats=rows.repeats)
    scored = int(rows.counts(held_out.studied.n_classes).sum())
    basis = (
        f"{f'{scored:,} of ' * (scored < total)}{counted(total, 'training row')}, {how}. {words}"
    )
    return Calibrator(positive, calibration, of_classes), rows, basis
