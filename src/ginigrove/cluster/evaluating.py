"""Evaluation on a cluster: a small table as on one machine, and a large one by merging counts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster, connected
from ginigrove.cluster.counting import merge_counts
from ginigrove.cluster.held_out import MOST_CLASS_SCORES
from ginigrove.cluster.partitions import Partition, find_parts
from ginigrove.cluster.predicting import for_workers
from ginigrove.cluster.survey import Labelling, Survey, survey
from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.metrics.inputs import check_probabilities
from ginigrove.metrics.labels import choose_positive, encode, sorted_labels
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.spelling import Label
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.table import Table, numbered
from ginigrove.tables.text import as_text
from ginigrove.workflow.evaluate.evaluating import evaluate_request, with_warnings
from ginigrove.workflow.evaluate.from_table import complete_scores, read_columns, refuse_gaps
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.model.decision import labels_of
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Comparison, Evaluation, LabelledScores, ReportData

MOST_POOLED_CELLS = 5_000_000
_PROBED_ROWS = 20_000


@dataclass(frozen=True)
class _EvaluationTask:
    """Exactly one of `predictor`, `score_columns` and `predicted` is set."""

    labelling: Labelling
    predictor: Predictor | None
    score_columns: list[str]
    predicted: str | None
    positive: int | None
    costs: NDArray[np.float64] | None
    sample_rate: float
    seed: int


@dataclass
class _EvaluatedPartition:
    """With a positive class, `codes` and `scores` are of every row, and else of a sample."""

    codes: NDArray[Any]
    scores: NDArray[np.float64]
    pairs: Counter[tuple[int, Any]]
    """Rows by true class and prediction: a class's number, or a label as it was spelled."""
    encoder: Encoder | None


def evaluate_on_cluster(request: EvaluationRequest, client: Any) -> Evaluation | Comparison:
    request.check()
    if request.has_classifier:
        raise InputError(
            "A cluster judges a ginigrove Model. Add the classifier's scores as a column."
        )
    inputs = input_paths(request.truth, request.model)
    model = None if request.model is None else state_of(request.model)
    request = replace(request, model=model)
    target = request.target if model is None or request.target else model.evaluation.target
    if target is None:
        raise InputError("Name the column of true classes with --target (target= in Python).")
    parts = find_parts(request.truth, request.options, [str(target)])
    with connected(client) as cluster:
        found = survey(cluster, parts, str(target))
        most_rows = MOST_POOLED_CELLS // found.head.frame.width
        if found.rows <= most_rows:
            whole = replace(request, truth=found.pool(cluster, found.rows, 0))
            return evaluate_request(whole, inputs)
        probe = found.pool(cluster, min(most_rows, _PROBED_ROWS), 0)
        read = read_columns(replace(request, truth=probe))
        if read.group is not None or (isinstance(read.scores, Mapping) and len(read.scores) > 1):
            raise InputError(
                f"--group and rival --score columns need every row at once, and {found.rows:,} are "
                "too many. Judge one score without groups, or leave --cluster out."
            )
        return _by_counts(cluster, found, probe, request, read, ReportData(inputs=inputs))


def _by_counts(
    cluster: Cluster,
    found: Survey,
    probe: Table,
    request: EvaluationRequest,
    read: EvaluationRequest,
    data: ReportData,
) -> Evaluation:
    """`read` is the request with the columns of `probe`, a sample of the rows, as arrays."""
    classes = sorted_labels([*(read.classes or ()), *encode(read.truth).labels], "The classes")
    task, model = _task(found, request, read, classes), request.model
    shared = replace(read, classes=classes).settings()
    if task.positive is not None:
        shared["positive"] = choose_positive(classes, task.labelling.counts, read.positive)
    scored = found.parts.map(cluster, _score_partition, cluster.share(task))
    futures = cluster.client.map(_summary, scored, whole=task.positive is None, pure=False)
    summaries = list(cluster.results(futures, "Scoring partitions"))

    name, words = "score" if model is None else "probability", ""
    if task.positive is not None:
        rows, words = merge_counts(cluster, scored, task.positive, read.threshold)
        evaluation = evaluate_arrays(
            labels_of(classes, rows.codes), scores=rows.scores, repeats=rows.repeats, **shared
        )
        scored_rows = LabelledScores(rows.codes == task.positive, rows.scores, None, rows.repeats)
        can_decide = model is not None and model.evaluation.positive is not None
        data = replace(data, rows=scored_rows, score_name=name, can_decide=can_decide)
    else:
        evaluation, words = _by_pairs(found, task, summaries, shared)
        data = replace(data, score_name="" if task.predicted else name)

    notices = found.restated(read.notices, task.labelling, probe.rows)
    notices += merged_notices([each.encoder for each in summaries if each.encoder])
    read = replace(read, notices=tuple(dict.fromkeys(notices)))
    result = with_warnings(evaluation, read, data)
    return replace(result, basis=". ".join(filter(None, [result.basis, words])))


def _task(
    found: Survey, request: EvaluationRequest, read: EvaluationRequest, classes: list[Label]
) -> _EvaluationTask:
    predictor = None if request.model is None else for_workers(request.model.predictor)
    labelling = found.labelling(classes, predictor.schema.missing if predictor else ())
    finder, names = found.head.finder(), request.scores or []
    columns = [
        finder.find(name, "--score") for name in ([names] if isinstance(names, str) else names)
    ]
    if len(columns) > 1:
        columns = [columns[list(read.classes or ()).index(label)] for label in classes]
    predicted = None if request.predicted is None else finder.find(request.predicted, "--predicted")
    positive, costs = None, None
    if predicted is None:
        label = choose_positive(classes, labelling.counts, read.positive, guess=len(columns) != 1)
        if label is None:
            costs = cost_matrix(read.goal, classes)
        else:
            # A positive class may be absent from the rows, and then no row has its number.
            positive = classes.index(label) if label in classes else len(classes)
    if predicted is None and positive is None:
        # This refuses a lone score, or a threshold, for several classes.
        scores = (
            next(iter(read.scores.values())) if isinstance(read.scores, Mapping) else read.scores
        )
        evaluate_arrays(read.truth, scores=scores, classes=read.classes, threshold=read.threshold)
    rate = MOST_CLASS_SCORES / len(classes) / labelling.counts.sum()
    return _EvaluationTask(
        labelling, predictor, columns, predicted, positive, costs, rate, request.seed
    )


def _by_pairs(
    found: Survey,
    task: _EvaluationTask,
    summaries: list[_EvaluatedPartition],
    shared: dict[str, Any],
) -> tuple[Any, str]:
    """Counts are exact. Areas under curves, which need every class's score, come from a sample."""
    classes = shared["classes"]
    pairs = sum((each.pairs for each in summaries), Counter[tuple[int, Any]]())
    ordered = sorted(pairs)
    truth, guesses = zip(*ordered, strict=True)
    if task.predicted is None:
        predicted = labels_of(classes, np.array(guesses))
    else:
        texts = pl.DataFrame([pl.Series(task.predicted, guesses, pl.String)])
        table = numbered(texts, found.parts.name, options=found.head.options)
        labels = read_labels(table, task.predicted, classes)
        if not labels.labelled.all():
            raise InputError(f"Some rows have no label in {task.predicted!r}. Fill them in.")
        predicted = labels_of(labels.classes, labels.codes)
    evaluation = evaluate_arrays(
        labels_of(classes, np.array(truth)), predicted=predicted,
        repeats=np.array([pairs[pair] for pair in ordered]), **shared,
    )  # fmt: skip
    if task.predicted is not None:
        return evaluation, ""
    codes = np.concatenate([each.codes for each in summaries])
    scores = np.concatenate([each.scores.reshape(-1, len(classes)) for each in summaries])
    sampled = evaluate_arrays(labels_of(classes, codes), scores=scores, **shared).metrics
    areas = {name: sampled[name] for name in ("roc_auc", "average_precision")}
    is_sample = len(codes) < evaluation.rows
    words = f"ROC AUC and average precision come from a random {len(codes):,} of them"
    return replace(evaluation, metrics=evaluation.metrics | areas), words * is_sample


def _summary(scored: _EvaluatedPartition, whole: bool) -> _EvaluatedPartition:
    return scored if whole else replace(scored, codes=scored.codes[:0], scores=scored.scores[:0])


def _score_partition(partition: Partition, task: _EvaluationTask) -> _EvaluatedPartition:
    encoder = None if task.predictor is None else Encoder(task.predictor.schema)
    random = np.random.default_rng([task.seed, partition.number])
    kept_codes, kept_scores, pairs = [np.empty(0, np.uint16)], [np.empty(0)], Counter[Any]()
    for batch in partition.batches():
        codes = task.labelling.codes(batch)
        batch, codes = batch.filter(codes >= 0), codes[codes >= 0]
        if not batch.rows:
            continue
        if task.predicted is not None:
            guesses = as_text(batch.frame[task.predicted])
            refuse_gaps(batch, task.predicted, guesses.is_null().to_numpy(), "label")
            pairs.update(_count_pairs(codes, guesses))
            continue
        scores = _scores(batch, task, encoder)
        if task.positive is None:
            if task.costs is not None:
                check_probabilities(scores, "scores")
            pairs.update(_count_pairs(codes, decide_classes(scores, task.costs)))
            drawn = random.random(len(codes)) < task.sample_rate
            codes, scores = codes[drawn], scores[drawn]
        elif scores.ndim == 2:
            scores = scores[:, task.positive]
        kept_codes.append(codes.astype(np.uint16))
        kept_scores.append(scores.flatten())
    return _EvaluatedPartition(
        np.concatenate(kept_codes), np.concatenate(kept_scores), pairs, encoder
    )


def _scores(batch: Table, task: _EvaluationTask, encoder: Encoder | None) -> NDArray[Any]:
    if task.predictor is not None and encoder is not None:
        return task.predictor.probabilities(encoder.encode(batch))
    columns = [complete_scores(batch, column) for column in task.score_columns]
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def _count_pairs(codes: NDArray[Any], guesses: Any) -> dict[tuple[int, Any], int]:
    counts = pl.DataFrame({"true": codes, "guess": guesses}).group_by("true", "guess").len()
    return {(true, guess): rows for true, guess, rows in counts.iter_rows()}
