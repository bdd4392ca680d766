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
from ginigrove.runtime.files import PathLike, input_paths
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.columns.labels import Label, read_labels
from ginigrove.tables.table import Table, numbered
from ginigrove.tables.text import as_text
from ginigrove.workflow.evaluate.evaluating import (
    answer,
    check_question,
    describe_evaluation,
    read_question,
)
from ginigrove.workflow.evaluate.from_table import complete_scores, refuse_gaps
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import read_options
from ginigrove.workflow.model.decision import labels_of
from ginigrove.workflow.model.loading import as_model
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Comparison, Evaluation
from ginigrove.workflow.results.report_data import LabelledScores, ReportData

MOST_POOLED_CELLS = 5_000_000
_PROBED_ROWS = 20_000


@dataclass(frozen=True)
class _Task:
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
class _Scored:
    """With a positive class, `codes` and `scores` are of every row, and else of a sample."""

    codes: NDArray[Any]
    scores: NDArray[np.float64]
    pairs: Counter[tuple[int, Any]]
    """Rows by true class and prediction: a class's number, or a label as it was spelled."""
    encoder: Encoder | None


def answer_on_cluster(
    asked: EvaluationRequest,
    saved: Model | PathLike | None,
    seed: int,
    confidence: float | None,
    prevalence: float | None,
    reading: dict[str, Any],
    client: Any,
) -> Evaluation | Comparison:
    check_question(asked, saved, confidence, prevalence)
    model, options = None if saved is None else as_model(saved), read_options(reading)
    target = asked.target if model is None or asked.target else model.evaluation.target
    if target is None:
        raise InputError("Name the column of true classes with --target (target= in Python).")
    parts, inputs = find_parts(asked.truth, options, [str(target)]), input_paths(asked.truth, saved)
    with connected(client) as cluster:
        found = survey(cluster, parts, str(target))
        most_rows = MOST_POOLED_CELLS // found.head.frame.width
        if found.rows <= most_rows:
            whole = replace(asked, truth=found.pool(cluster, found.rows, 0))
            return answer(whole, model, seed, confidence, prevalence, reading, inputs)
        probe = found.pool(cluster, min(most_rows, _PROBED_ROWS), 0)
        read = read_question(replace(asked, truth=probe), model, options)
        if read.group is not None or (isinstance(read.scores, Mapping) and len(read.scores) > 1):
            raise InputError(
                f"--group and rival --score columns need every row at once, and {found.rows:,} are "
                "too many. Judge one score without groups, or leave --cluster out."
            )
        shared = {"seed": seed, "confidence": confidence, "prevalence": prevalence}
        return _by_counts(
            cluster, found, probe, asked, read, model, shared, ReportData(inputs=inputs)
        )


def _by_counts(
    cluster: Cluster,
    found: Survey,
    probe: Table,
    asked: EvaluationRequest,
    read: EvaluationRequest,
    model: Model | None,
    shared: dict[str, Any],
    backing: ReportData,
) -> Evaluation:
    """`read` is the question as the `probe`, a sample of the rows, answers it."""
    classes = sorted_labels([*(read.classes or ()), *encode(read.truth).labels], "The classes")
    task = _task(found, asked, read, model, classes, shared["seed"])
    shared |= {"classes": classes, "goal": read.goal, "target": read.target}
    shared["positive"] = read.positive
    if task.positive is not None:
        shared["positive"] = choose_positive(classes, task.labelling.counts, read.positive)
    scored = found.parts.map(cluster, _score_partition, cluster.share(task))
    futures = cluster.client.map(_summary, scored, whole=task.positive is None, pure=False)
    summaries = list(cluster.results(futures, "Scoring partitions"))

    name, words = "score" if model is None else "probability", ""
    if task.positive is not None:
        rows, words = merge_counts(cluster, scored, task.positive, read.threshold)
        evaluation = evaluate_arrays(
            labels_of(classes, rows.codes), scores=rows.scores, repeats=rows.repeats,
            threshold=read.threshold, **shared,
        )  # fmt: skip
        judged = LabelledScores(rows.codes == task.positive, rows.scores, None, rows.repeats)
        can_decide = model is not None and model.positive is not None
        backing = replace(backing, rows=judged, score_name=name, can_decide=can_decide)
    else:
        evaluation, words = _by_pairs(found, task, summaries, read.threshold, shared)
        backing = replace(backing, score_name="" if task.predicted else name)

    notices = found.restated(read.notices, task.labelling, probe.rows)
    notices += merged_notices([each.encoder for each in summaries if each.encoder])
    read = replace(read, notices=tuple(dict.fromkeys(notices)))
    result = describe_evaluation(evaluation, read, backing, own_scores=model is not None)
    return replace(result, basis=". ".join(filter(None, [result.basis, words])))


def _task(
    found: Survey,
    asked: EvaluationRequest,
    read: EvaluationRequest,
    model: Model | None,
    classes: list[Label],
    seed: int,
) -> _Task:
    predictor = None if model is None else for_workers(model)
    labelling = found.labelling(classes, predictor.schema.missing if predictor else ())
    finder, names = found.head.finder(), asked.scores or []
    columns = [
        finder.find(name, "--score") for name in ([names] if isinstance(names, str) else names)
    ]
    if len(columns) > 1:
        columns = [columns[list(read.classes or ()).index(label)] for label in classes]
    predicted = None if asked.predicted is None else finder.find(asked.predicted, "--predicted")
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
    return _Task(labelling, predictor, columns, predicted, positive, costs, rate, seed)


def _by_pairs(
    found: Survey,
    task: _Task,
    summaries: list[_Scored],
    threshold: float | None,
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
        labels_of(classes, np.array(truth)), predicted=predicted, threshold=threshold,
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


def _summary(scored: _Scored, whole: bool) -> _Scored:
    return scored if whole else replace(scored, codes=scored.codes[:0], scores=scored.scores[:0])


def _score_partition(partition: Partition, task: _Task) -> _Scored:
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
    return _Scored(np.concatenate(kept_codes), np.concatenate(kept_scores), pairs, encoder)


def _scores(batch: Table, task: _Task, encoder: Encoder | None) -> NDArray[Any]:
    if task.predictor is not None and encoder is not None:
        scale, raw = (
            task.predictor.scale,
            task.predictor.forest.predict_proba(encoder.encode(batch)),
        )
        return scale.calibrated(scale.deciding(raw))
    columns = [complete_scores(batch, column) for column in task.score_columns]
    return columns[0] if len(columns) == 1 else np.column_stack(columns)


def _count_pairs(codes: NDArray[Any], guesses: Any) -> dict[tuple[int, Any], int]:
    counts = pl.DataFrame({"true": codes, "guess": guesses}).group_by("true", "guess").len()
    return {(true, guess): rows for true, guess, rows in counts.iter_rows()}
