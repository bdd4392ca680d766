"""Evaluation on a cluster.

A small table is collected and judged as on one machine. Workers score a large one, and send back
merged counts where those are enough, or else the scores and the columns in use.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ginigrove.cluster.counting import merge_counts
from ginigrove.cluster.out_of_bag import MOST_CLASS_SCORES
from ginigrove.cluster.partitions import open_table
from ginigrove.cluster.scoring import ColumnRival, ModelRival, ScoredBatch, Scoring, score_table
from ginigrove.cluster.summary import TableSummary, copied_cells, summarise_table
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.evaluation.goals import Budget, Goal
from ginigrove.evaluation.rule import BALANCED
from ginigrove.metrics.inputs import check_probabilities
from ginigrove.metrics.labels import choose_positive, sorted_labels
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.evaluating import evaluate_rivals, read_rivals
from ginigrove.workflow.evaluate.from_models import (
    reading_for_models,
    usual_roles,
    with_loaded_models,
)
from ginigrove.workflow.evaluate.from_table import labels_of, output_names
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.later import read_truth
from ginigrove.workflow.results.evaluating import checked, evaluate_rows
from ginigrove.workflow.results.evaluation import Comparison, Evaluation
from ginigrove.workflow.results.scored import ScoredRows

MOST_COLLECTED_CELLS, MOST_GATHERED_CELLS = 5_000_000, 20_000_000
MOST_UNLABELLED_ROWS = 200_000
_SAMPLE_ROWS = 20_000

Rivals = Mapping[str, ScoredRows]
Pairs = Counter[tuple[int, Any]]  # The number of rows with each true code and predicted label.


def evaluate_on_cluster(request: EvaluationRequest, client: Any) -> Evaluation | Comparison:
    """Evaluate the request's table, which the workers of `client` read."""
    request.check()
    if request.counts is not None:
        raise InputError("--counts takes the place of rows, so leave out --cluster.")
    if any(hasattr(model, "fit") for model in request.models.values()):
        raise InputError(
            "A cluster judges a ginigrove Model. Add the classifier's scores as a column."
        )
    request = request if request.model is None else with_loaded_models(request)
    if request.target is None:
        raise InputError("Name the column of true classes with --target (target= in Python).")
    reading = reading_for_models(request)
    with open_table(request.data, reading, [str(request.target)], client) as table:
        summary = summarise_table(table, str(request.target))
        most_rows = MOST_COLLECTED_CELLS // summary.head.frame.width
        fits = summary.rows <= most_rows
        sample = summary.collect(summary.rows if fits else min(most_rows, _SAMPLE_ROWS))
        rivals = read_rivals(replace(request, data=sample))
        # A sample settles the classes and the columns, and shows a fault before any full pass.
        result = evaluate_rivals(rivals, request)
        return result if fits else _evaluate_large(summary, rivals, sample.rows, request)


def _evaluate_large(
    summary: TableSummary, samples: Rivals, sample_rows: int, request: EvaluationRequest
) -> Evaluation | Comparison:
    """Evaluate the whole table. `samples` has each rival's output on `sample_rows` of its rows."""
    first = next(iter(samples.values()))
    classes = sorted_labels([*(first.columns or ()), *first.classes], "The classes")
    labels = summary.label_encoding(classes)
    n_unlabelled = summary.rows - int(labels.counts.sum())
    rivals = {}
    for name, rows in samples.items():
        # The full pass looks for training rows again.
        notices = [notice for notice in rows.notices if notice.code != Code.DUPLICATES]
        notices = summary.sample_notices(notices, labels, sample_rows)
        rivals[name] = replace(rows, n_unlabelled=n_unlabelled, notices=tuple(notices))
    count = (usual_roles(request, summary.head) | request.roles).get("count")
    if column := count and summary.head.finder().get(str(count)):
        labels = summary.with_cases(labels, column)
    scoring = Scoring(
        labels,
        {name: _rival(name, rows, summary, request) for name, rows in rivals.items()},
        request.seed,
        MOST_UNLABELLED_ROWS / max(n_unlabelled, 1),
    )
    if _needs_rows(rivals, request):
        return evaluate_rivals(_gathered(summary, scoring, rivals, request), request)
    return _from_counts(summary, scoring, rivals, classes, request)


def _rival(
    name: str, rows: ScoredRows, summary: TableSummary, request: EvaluationRequest
) -> ModelRival | ColumnRival:
    if model := request.models.get(name):
        return ModelRival(model.predictor.for_workers(), model.held_out.digests, request.reading)
    every_column = summary.columns_named(dict(output_names(request)))[1:]
    return ColumnRival(
        [name] if np.ndim(rows.scores) == 1 else every_column, rows.kind, rows.classes
    )


def _goals(rivals: Rivals, request: EvaluationRequest) -> list[Goal]:
    own = [rows.rule.parsed_goal for rows in rivals.values() if rows.rule]
    return [request.goal_or_default, *own]


def _needs_rows(rivals: Rivals, request: EvaluationRequest) -> bool:
    """Whether the request goes beyond one model's threshold, on rows that all count alike."""
    rows, *others = rivals.values()
    goals = _goals(rivals, request)
    given = (rows.groups, rows.metadata.weights, request.abstain, rows.rule and rows.rule.abstain)
    return bool(
        others
        or rows.metadata.by
        or rows.kind == "low_scores"
        or any(each is not None for each in given)
        or any(not goal.has_threshold for goal in goals)
        or (rows.positive is None and any(goal.text == BALANCED for goal in goals))
    )


def _gathered(
    summary: TableSummary, scoring: Scoring, samples: Rivals, request: EvaluationRequest
) -> Rivals:
    """Return each rival's scored rows: all of them, or a random share that fits the client."""
    sample, goals = next(iter(samples.values())), _goals(samples, request)
    usual = usual_roles(request, summary.head)
    usual.pop("count", None)  # The workers have already made a row of each case.
    request = replace(request, count=None)
    names = [*(usual | request.roles).values(), *sample.metadata.cost_columns, *sample.metadata.by]
    columns = summary.columns_named(names)
    total = int(scoring.labels.counts.sum())
    cells_a_row = len(columns) + sum(np.size(rows.scores[0]) for rows in samples.values())
    rate = min(MOST_GATHERED_CELLS / cells_a_row / total, 1)
    if rate < 1 and (budgets := [goal for goal in goals if isinstance(goal, Budget)]):
        raise InputError(
            f"The goal {budgets[0]} needs every row at once, and {total:,} are too many. Give a "
            "share, as in --goal top:1%, or evaluate a part of the table."
        )
    keep = partial(_keep_rows, columns)
    futures, rivals = score_table(summary, replace(scoring, rate=rate), samples, keep)
    parts = list(summary.table.cluster.results(futures))
    table = summary.joined([[cells for cells, _ in part] for part in parts])
    truth = read_truth(table, request, sample.classes, usual, goals).rows
    return {
        name: replace(
            rows,
            codes=truth.codes,
            scores=np.concatenate([outputs[name] for _, outputs in chain(*parts)]),
            groups=truth.groups,
            metadata=truth.metadata,
            n_unlabelled=round(rows.n_unlabelled * rate),
            note=f"They were drawn at random from {total:,}" if rate < 1 else "",
        )
        for name, rows in rivals.items()
    }


def _keep_rows(columns: list[str], batch: ScoredBatch) -> tuple[Table, dict[str, Any]]:
    return copied_cells(batch.rows, np.ones(batch.rows.rows, bool), columns), batch.outputs


def _from_counts(
    summary: TableSummary,
    scoring: Scoring,
    samples: Rivals,
    classes: list[Any],
    request: EvaluationRequest,
) -> Evaluation | Comparison:
    """Evaluate one rival from counts. The codes of `scoring` are indices into `classes`."""
    cluster, counts = summary.table.cluster, scoring.labels.counts
    ((name, rows),) = samples.items()
    rival, rule, is_matrix = scoring.rivals[name], rows.rule, np.ndim(rows.scores) > 1
    if isinstance(rival, ColumnRival) and is_matrix:
        by_class = dict(zip(rows.columns or (), rival.columns, strict=True))
        rival = replace(rival, columns=[by_class[label] for label in classes])
        scoring = replace(scoring, rivals={name: rival})
    samples = {name: replace(rows, classes=classes, columns=None)}
    if rows.kind == "predicted":
        futures, rivals = score_table(summary, scoring, samples, _keep_pairs)
        pairs = sum(chain.from_iterable(cluster.results(futures)), Pairs())
        return evaluate_rivals({name: _rows_of_pairs(pairs, rivals[name])}, request)
    label = choose_positive(classes, counts, rows.positive, guess=is_matrix or bool(request.models))
    if label is None:
        request = replace(request, goal=request.goal if rule is None else rule.parsed_goal)
        rate = MOST_CLASS_SCORES / len(counts) / counts.sum()
        keep = partial(_keep_classes, classes, cost_matrix(request.goal, classes), rate)
        futures, rivals = score_table(summary, scoring, samples, keep)
        return _evaluate_classes([*chain(*cluster.results(futures))], rivals[name], request)
    # A positive class may be absent from the rows, and then no row has its code.
    positive = [*classes, label].index(label)
    futures, rivals = score_table(summary, scoring, samples, partial(_keep_scores, positive))
    cuts = (request.threshold, *((rule.threshold, rule.review_threshold) if rule else ()))
    binned = merge_counts(cluster, futures, positive, [cut for cut in cuts if cut is not None])
    merged = {field: getattr(binned, field) for field in ("codes", "scores", "repeats", "note")}
    return evaluate_rivals({name: replace(rivals[name], positive=label, **merged)}, request)


def _keep_scores(positive: int, batch: ScoredBatch) -> ScoredRows:
    """Return a batch's class codes and its scores for the positive class."""
    scores = batch.output if batch.output.ndim == 1 else batch.output[:, positive].copy()
    return ScoredRows(batch.codes.astype(np.uint16), scores)


def _keep_pairs(batch: ScoredBatch) -> Pairs:
    return Counter(zip(batch.codes.tolist(), batch.output.tolist(), strict=True))


def _keep_classes(classes: list[Any], costs: Any, rate: float, batch: ScoredBatch) -> Any:
    """Count the decisions on all rows, and keep the codes and scores of a random share."""
    codes, scores = batch.codes, batch.output
    if costs is not None:
        check_probabilities(scores, "scores")
    predicted = labels_of(classes, decide_classes(scores, costs))
    pairs = Counter(zip(codes.tolist(), predicted.tolist(), strict=True))
    is_drawn = batch.random.random(len(codes)) < rate
    return pairs, codes[is_drawn], scores[is_drawn]


def _evaluate_classes(
    batches: list[Any], rows: ScoredRows, request: EvaluationRequest
) -> Evaluation:
    """Take exact figures from the counts, and those that need every score from the sample."""
    pairs, codes, scores = zip(*batches, strict=True)
    exact = evaluate_rows(_rows_of_pairs(sum(pairs, Pairs()), rows), request)
    rows = replace(rows, codes=np.concatenate(codes), scores=np.concatenate(scores))
    if (drawn := len(rows.codes)) < exact.rows:
        note = f"The areas under curves and the Brier score come from a random {drawn:,} of them"
        rows = replace(rows, note=note)
    of_counts = exact.metrics.keys() - {"roc_auc", "average_precision", "brier"}
    metrics = evaluate_rows(rows, request).metrics | {n: exact.metrics[n] for n in of_counts}
    return checked(replace(exact, metrics=metrics), replace(rows, inputs=request.inputs))


def _rows_of_pairs(pairs: Pairs, rows: ScoredRows) -> ScoredRows:
    """Return merged counts, with an item for each pair of a true class and a predicted label."""
    ordered = sorted(pairs, key=lambda pair: (pair[0], str(pair[1])))
    codes, predicted = zip(*ordered, strict=True)
    return replace(
        rows,
        codes=np.array(codes),
        scores=np.array(predicted, object),
        repeats=np.array([pairs[pair] for pair in ordered]),
        kind="predicted",
        rule=None,
    )
