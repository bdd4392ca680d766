"""Evaluation on a cluster: a small table as on one machine, and a large one by merging counts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.cluster.counting import merge_counts
from ginigrove.cluster.out_of_bag import MOST_CLASS_SCORES
from ginigrove.cluster.partitions import Partition, open_table
from ginigrove.cluster.predicting import for_workers
from ginigrove.cluster.summary import LabelEncoding, TableSummary, summarise_table
from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.evaluation.results import Performance
from ginigrove.metrics.inputs import check_probabilities
from ginigrove.metrics.labels import choose_positive, encode, sorted_labels
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import input_paths
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.text import as_text
from ginigrove.workflow.evaluate.evaluating import evaluate_request, with_warnings
from ginigrove.workflow.evaluate.from_table import complete_scores, read_columns, refuse_gaps
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.model.decision import ScoredRows, labels_of
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Comparison, Evaluation, LabelledScores, ReportData

MOST_COLLECTED_CELLS = 5_000_000
_SAMPLE_ROWS = 20_000

Pairs = Counter[tuple[int, Any]]  # rows by true class and prediction


def evaluate_on_cluster(request: EvaluationRequest, client: Any) -> Evaluation | Comparison:
    request.check()
    if request.has_classifier:
        raise InputError(
            "A cluster judges a ginigrove Model. Add the classifier's scores as a column."
        )
    inputs = input_paths(request.truth, request.model)
    model = None if request.model is None else state_of(request.model)
    missing = (*request.options.missing, *(model.predictor.schema.missing if model else ()))
    request = replace(request, model=model, options=replace(request.options, missing=missing))
    target = request.target if model is None or request.target else model.evaluation.target
    if target is None:
        raise InputError("Name the column of true classes with --target (target= in Python).")
    with open_table(request.truth, request.options, [str(target)], client) as table:
        summary = summarise_table(table, str(target))
        most_rows = MOST_COLLECTED_CELLS // summary.head.frame.width
        if summary.rows <= most_rows:
            return evaluate_request(replace(request, truth=summary.collect(summary.rows)), inputs)
        request = replace(request, truth=summary.collect(min(most_rows, _SAMPLE_ROWS)))
        return _from_counts(summary, request, ReportData(inputs=inputs))


def _from_counts(summary: TableSummary, request: EvaluationRequest, data: ReportData) -> Evaluation:
    """`request` is for a sample of the table, which settles the classes and the columns."""
    read, model, cluster = read_columns(request), request.model, summary.table.cluster
    if read.group is not None or (isinstance(read.scores, Mapping) and len(read.scores) > 1):
        raise InputError(
            f"--group and rival --score columns need every row at once, and {summary.rows:,} are "
            "too many. Judge one score without groups, or leave --cluster out."
        )
    classes = sorted_labels([*(read.classes or ()), *encode(read.truth).labels], "The classes")
    labels = summary.label_encoding(classes)
    notices = summary.sample_notices(read.notices, labels, request.truth.rows)
    settings, note = replace(read, classes=classes).settings(), ""
    if request.predicted is not None:
        performance = _evaluate_labels(summary, labels, request.predicted, settings)
    else:
        columns = _score_columns(summary, request, read, classes)
        label = choose_positive(classes, labels.counts, read.positive, guess=len(columns) != 1)
        # A positive class may be absent from the rows, and then no row has its number.
        positive = None if label is None else [*classes, label].index(label)
        if positive is None:
            # On the sample, this refuses a lone score, or a threshold, for several classes.
            given = read.scores[columns[0]] if isinstance(read.scores, Mapping) else read.scores
            evaluate_arrays(
                read.truth, scores=given, classes=read.classes, threshold=read.threshold
            )
        scored = summary.table.map(
            _score_partition, labels=labels, predictor=model and for_workers(model.predictor),
            columns=columns, positive=positive, seed=request.seed,
            costs=cost_matrix(read.goal, classes) if positive is None else None,
        )  # fmt: skip
        logs = list(cluster.results(cluster.items(scored, 1), "Scoring partitions"))
        notices += merged_notices([encoder for _, encoder in logs if encoder])
        data = replace(data, score_name="score" if model is None else "probability")
        if positive is None:
            pairs = sum((own for own, _ in logs), Pairs())
            samples = list(cluster.results(cluster.items(scored, 0)))
            performance, note = _evaluate_classes(pairs, samples, settings)
        else:
            rows, note = merge_counts(cluster, cluster.items(scored, 0), positive, read.threshold)
            truth, settings["positive"] = labels_of(classes, rows.codes), label
            performance = evaluate_arrays(
                truth, scores=rows.scores, repeats=rows.repeats, **settings
            )
            binned = LabelledScores(rows.codes == positive, rows.scores, None, rows.repeats)
            can_decide = model is not None and model.evaluation.positive is not None
            data = replace(data, rows=binned, can_decide=can_decide)
    result = with_warnings(performance, replace(read, notices=tuple(dict.fromkeys(notices))), data)
    return replace(result, basis=". ".join(filter(None, [result.basis, note])))


def _score_columns(
    summary: TableSummary, request: EvaluationRequest, read: EvaluationRequest, classes: list[Any]
) -> list[str]:
    """The columns that --score names. Several are put in the order of `classes`."""
    names = [request.scores] if isinstance(request.scores, str) else request.scores or []
    columns = [summary.head.finder().find(name, "--score") for name in names]
    if len(columns) > 1:
        return [columns[list(read.classes or ()).index(label)] for label in classes]
    return columns


def _evaluate_labels(
    summary: TableSummary, labels: LabelEncoding, name: str, settings: dict[str, Any]
) -> Performance:
    column = summary.head.finder().find(name, "--predicted")
    counted = summary.table.gather(
        "Scoring partitions", _count_labels, labels=labels, column=column
    )
    pairs = sum(counted, Pairs())
    guessed = summary.read_labels(column, (text for _, text in sorted(pairs)), settings["classes"])
    if not guessed.labelled.all():
        raise InputError(f"Some rows have no label in {column!r}. Fill them in.")
    return _evaluate_pairs(pairs, labels_of(guessed.classes, guessed.codes), settings)


def _evaluate_classes(
    pairs: Pairs, samples: list[ScoredRows], settings: dict[str, Any]
) -> tuple[Performance, str]:
    """Counts are exact. Areas under curves, which need every class's score, come from a sample."""
    classes = settings["classes"]
    predicted = labels_of(classes, np.array([code for _, code in sorted(pairs)]))
    exact = _evaluate_pairs(pairs, predicted, settings)
    codes = np.concatenate([own.codes for own in samples])
    scores = np.concatenate([own.scores.reshape(-1, len(classes)) for own in samples])
    sampled = evaluate_arrays(labels_of(classes, codes), scores=scores, **settings).metrics
    areas = {name: sampled[name] for name in ("roc_auc", "average_precision")}
    note = f"ROC AUC and average precision come from a random {len(codes):,} of them"
    return replace(exact, metrics=exact.metrics | areas), note * (len(codes) < exact.rows)


def _evaluate_pairs(pairs: Pairs, predicted: Any, settings: dict[str, Any]) -> Performance:
    """`predicted` has the label of each pair, in sorted order."""
    codes, repeats = np.array([(code, rows) for (code, _), rows in sorted(pairs.items())]).T
    truth = labels_of(settings["classes"], codes)
    return evaluate_arrays(truth, predicted=predicted, repeats=repeats, **settings)


def _count_labels(partition: Partition, labels: LabelEncoding, column: str) -> Pairs:
    pairs = Pairs()
    for batch, codes in labels.labelled(partition.batches()):
        guesses = as_text(batch.frame[column])
        refuse_gaps(batch, column, guesses.is_null().to_numpy(), "label")
        pairs.update(_count_pairs(codes, guesses))
    return pairs


def _score_partition(
    partition: Partition, labels: LabelEncoding, predictor: Predictor | None, columns: list[str],
    positive: int | None, seed: int, costs: NDArray[np.float64] | None,
) -> tuple[ScoredRows, tuple[Pairs, Encoder | None]]:  # fmt: skip
    """Each row's score for the positive class. With none: a sample's scores, and all decisions."""
    encoder = None if predictor is None else Encoder(predictor.schema)
    random = np.random.default_rng([seed, partition.number])
    rate = MOST_CLASS_SCORES / len(labels.counts) / labels.counts.sum()
    kept_codes, pairs = [np.empty(0, np.uint16)], Pairs()
    kept_scores: list[NDArray[Any]] = [np.empty(0)]
    for batch, codes in labels.labelled(partition.batches()):
        if predictor and encoder:
            scores = predictor.probabilities(encoder.encode(batch)).reshape(batch.rows, -1)
        else:
            scores = np.column_stack([complete_scores(batch, column) for column in columns])
        if positive is None:
            if costs is not None:
                check_probabilities(scores, "scores")
            pairs.update(_count_pairs(codes, decide_classes(scores, costs)))
            drawn = random.random(len(codes)) < rate
            codes, scores = codes[drawn], scores[drawn]
        elif scores.shape[1] > 1:
            scores = scores[:, positive]
        kept_codes.append(codes.astype(np.uint16))
        kept_scores.append(scores.flatten())
    scored = ScoredRows(np.concatenate(kept_codes), np.concatenate(kept_scores), None)
    return scored, (pairs, encoder)


def _count_pairs(codes: NDArray[Any], guesses: Any) -> dict[tuple[int, Any], int]:
    counts = pl.DataFrame({"true": codes, "guess": guesses}).group_by("true", "guess").len()
    return {(true, guess): rows for true, guess, rows in counts.iter_rows()}
