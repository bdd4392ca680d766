"""Evaluation on a cluster: a small table as on one machine, and a large one by merging counts."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.cluster.counting import merge_counts
from ginigrove.cluster.gathering import gathered_rows, needs_rows
from ginigrove.cluster.out_of_bag import MOST_CLASS_SCORES
from ginigrove.cluster.partitions import Partition, open_table
from ginigrove.cluster.predicting import for_workers
from ginigrove.cluster.summary import LabelEncoding, TableSummary, summarise_table
from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.metrics.inputs import check_probabilities
from ginigrove.metrics.labels import choose_positive, encode, sorted_labels
from ginigrove.runtime.errors import InputError
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.text import as_text
from ginigrove.workflow.evaluate.evaluating import evaluate_rows, finished, read_rows, settings_of
from ginigrove.workflow.evaluate.from_models import with_loaded_models
from ginigrove.workflow.evaluate.from_table import complete_scores, output_names, refuse_gaps
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.evaluate.rows import JudgedRows, Output
from ginigrove.workflow.model.decision import ScoredRows, labels_of
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Comparison, Evaluation

MOST_COLLECTED_CELLS = 5_000_000
_SAMPLE_ROWS = 20_000

Pairs = Counter[tuple[int, Any]]  # rows by true class and prediction


def evaluate_on_cluster(request: EvaluationRequest, client: Any) -> Evaluation | Comparison:
    request.check()
    if request.counts is not None:
        raise InputError("--counts takes the place of rows, so leave out --cluster.")
    if any(hasattr(model, "fit") for model in request.models.values()):
        raise InputError(
            "A cluster judges a ginigrove Model. Add the classifier's scores as a column."
        )
    inputs = request.inputs
    request = request if request.model is None else with_loaded_models(request)
    if request.target is None:
        raise InputError("Name the column of true classes with --target (target= in Python).")
    markers = [each for model in request.models.values() for each in model.predictor.schema.missing]
    reading = replace(request.options, missing=(*request.options.missing, *markers))
    with open_table(request.data, reading, [str(request.target)], client) as table:
        summary = summarise_table(table, str(request.target))
        most_rows = MOST_COLLECTED_CELLS // summary.head.frame.width
        fits = summary.rows <= most_rows
        sample = summary.collect(summary.rows if fits else min(most_rows, _SAMPLE_ROWS))
        rows = read_rows(replace(request, data=sample))
        if fits:
            return evaluate_rows(rows, request, inputs)
        # The sample settles the classes and the columns, and shows a fault before any full pass.
        evaluate_rows(rows, request, inputs)
        classes = sorted_labels([*(rows.classes or ()), *encode(rows.truth).labels], "The classes")
        labels = summary.label_encoding(classes)
        outputs = {
            name: own._replace(
                unlabelled=None,
                notices=tuple(summary.sample_notices(own.notices, labels, sample.rows)),
            )
            for name, own in rows.outputs.items()
        }
        rows = replace(
            rows, outputs=outputs, unlabelled=summary.rows - int(labels.counts.sum()),
            notices=tuple(summary.sample_notices(rows.notices, labels, sample.rows)),
        )  # fmt: skip
        if needs_rows(rows, request):
            return evaluate_rows(gathered_rows(summary, labels, rows, request), request, inputs)
        return _from_counts(summary, labels, classes, rows, request, inputs)


def _from_counts(
    summary: TableSummary, labels: LabelEncoding, classes: list[Any], rows: JudgedRows,
    request: EvaluationRequest, inputs: tuple[Path, ...],
) -> Evaluation | Comparison:  # fmt: skip
    """`rows` are a sample of the table, with one model's output."""
    (output,), cluster = rows.outputs.values(), summary.table.cluster
    columns = summary.columns_named(name for name, _ in output_names(request))[1:]
    if len(columns) > 1:  # one for each class
        columns = [columns[list(rows.classes or ()).index(label)] for label in classes]
    rows = replace(rows, classes=classes)
    if output.kind == "predicted":
        return evaluate_rows(_label_counts(summary, labels, columns[0], rows), request, inputs)
    label = choose_positive(classes, labels.counts, rows.positive, guess=len(columns) != 1)
    # A positive class may be absent from the rows, and then no row has its number.
    positive = None if label is None else [*classes, label].index(label)
    rule, model = output.rule, next(iter(request.models.values()), None)
    goal = request.goal if rule is None else rule.goal
    scored = summary.table.map(
        _score_partition, labels=labels, predictor=model and for_workers(model.predictor),
        columns=columns, positive=positive, seed=request.seed,
        costs=cost_matrix(goal, classes) if positive is None else None,
    )  # fmt: skip
    logs = list(cluster.results(cluster.items(scored, 1), "Scoring partitions"))
    notices = merged_notices([encoder for _, encoder in logs if encoder])
    output = output._replace(notices=(*output.notices, *notices))
    if positive is None:
        pairs = sum((own for own, _ in logs), Pairs())
        samples = list(cluster.results(cluster.items(scored, 0)))
        return _evaluate_classes(pairs, samples, rows, output, replace(request, goal=goal), inputs)
    cuts = (request.threshold, *((rule.threshold, rule.review_threshold) if rule else ()))
    edges = [cut for cut in cuts if cut is not None]
    binned, note = merge_counts(cluster, cluster.items(scored, 0), positive, edges)
    rows = replace(
        rows, truth=labels_of(classes, binned.codes), positive=label, repeats=binned.repeats,
        outputs={"": output._replace(values=binned.scores)}, note=note,
    )  # fmt: skip
    return evaluate_rows(rows, request, inputs)


def _label_counts(
    summary: TableSummary, labels: LabelEncoding, column: str, rows: JudgedRows
) -> JudgedRows:
    counted = summary.table.gather(
        "Scoring partitions", _count_labels, labels=labels, column=column
    )
    pairs = sum(counted, Pairs())
    guessed = summary.read_labels(column, (text for _, text in sorted(pairs)), rows.classes or ())
    if not guessed.labelled.all():
        raise InputError(f"Some rows have no label in {column!r}. Fill them in.")
    predicted = rows.outputs[column]._replace(values=labels_of(guessed.classes, guessed.codes))
    return replace(_rows_of_pairs(pairs, rows), outputs={column: predicted})


def _evaluate_classes(
    pairs: Pairs, samples: list[ScoredRows], rows: JudgedRows, output: Output,
    request: EvaluationRequest, inputs: tuple[Path, ...],
) -> Evaluation:  # fmt: skip
    """Counts are exact. The figures that need every class's score come from a sample."""
    classes, merged = rows.classes or (), _rows_of_pairs(pairs, rows)
    predicted = labels_of(classes, np.array([code for _, code in sorted(pairs)]))
    exact = evaluate_arrays(merged.truth, predicted=predicted, **settings_of(merged, request))
    truth = labels_of(classes, np.concatenate([own.codes for own in samples]))
    scores = np.concatenate([own.scores.reshape(-1, len(classes)) for own in samples])
    sampled = evaluate_arrays(truth, scores=scores, **settings_of(rows, request)).metrics
    of_counts = exact.metrics.keys() - {"roc_auc", "average_precision", "brier"}
    metrics = sampled | {name: exact.metrics[name] for name in of_counts}
    note = f"The areas under curves and the Brier score come from a random {len(truth):,} of them"
    rows = replace(rows, truth=truth, note=note * (len(truth) < exact.rows))
    return finished(replace(exact, metrics=metrics), rows, output._replace(values=scores), inputs)


def _rows_of_pairs(pairs: Pairs, rows: JudgedRows) -> JudgedRows:
    """An item for each pair, in sorted order."""
    codes, repeats = np.array([(code, count) for (code, _), count in sorted(pairs.items())]).T
    return replace(rows, truth=labels_of(rows.classes or (), codes), repeats=repeats)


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
