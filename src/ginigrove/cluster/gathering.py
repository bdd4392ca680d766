"""What merged counts cannot judge: workers score the rows, and send back the columns in use."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ginigrove.cluster.partitions import Partition
from ginigrove.cluster.predicting import for_workers
from ginigrove.cluster.summary import LabelEncoding, TableSummary, copied_cells
from ginigrove.evaluation.goals import Budget, parse_goal
from ginigrove.evaluation.rule import BALANCED
from ginigrove.runtime.errors import InputError
from ginigrove.tables.columns.encoder import Encoder, merged_notices
from ginigrove.tables.table import Table
from ginigrove.workflow.evaluate.from_table import output_names, read_truth, rows_of_columns
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.evaluate.rows import JudgedRows
from ginigrove.workflow.predict.predictor import Predictor

MOST_GATHERED_CELLS = 20_000_000


def needs_rows(rows: JudgedRows, request: EvaluationRequest) -> bool:
    """Whether the request goes beyond one model's threshold, on rows that all count alike."""
    (output, *rivals), metadata = rows.outputs.values(), rows.metadata
    goals = list(map(parse_goal, _goals(rows, request)))
    given = (rows.groups, metadata.weights, request.abstain, output.rule and output.rule.abstain)
    return bool(
        rivals
        or metadata.by
        or output.kind == "low_scores"
        or any(each is not None for each in given)
        or any(not goal.has_threshold for goal in goals)
        or (rows.positive is None and any(goal.text == BALANCED for goal in goals))
    )


def _goals(rows: JudgedRows, request: EvaluationRequest) -> list[str]:
    goals = [request.goal, *(own.rule.goal for own in rows.outputs.values() if own.rule)]
    return [goal for goal in goals if goal is not None]


def gathered_rows(
    summary: TableSummary, labels: LabelEncoding, sample: JudgedRows, request: EvaluationRequest
) -> JudgedRows:
    """The labelled rows in place of the `sample`'s: all, or a random share that fits."""
    metadata, goals, total = sample.metadata, _goals(sample, request), int(labels.counts.sum())
    names = [request.group, request.weight, *metadata.cost_columns, *metadata.by]
    columns = summary.columns_named([*names, *dict(output_names(request))])
    scores_a_row = sum(np.size(sample.outputs[name].values[0]) for name in request.models)
    rate = MOST_GATHERED_CELLS / (len(columns) + scores_a_row) / total
    if rate < 1 and (budgets := [goal for goal in goals if isinstance(parse_goal(goal), Budget)]):
        raise InputError(
            f"The goal {budgets[0]} needs every row at once, and {total:,} are too many. Give a "
            "share, as in --goal top:1%, or evaluate a part of the table."
        )
    predictors = {name: for_workers(model.predictor) for name, model in request.models.items()}
    drawn = summary.table.gather(
        "Scoring partitions", _draw_scored, labels=labels, columns=columns, predictors=predictors,
        missing=request.options.missing, rate=rate, seed=request.seed,
    )  # fmt: skip
    tables, scores, encoders = zip(*drawn, strict=True)
    table = summary.joined(tables)
    if predictors:
        rows, _ = read_truth(request, table, table.finder(), sample.classes or (), goals)
        outputs = {
            name: output._replace(
                values=np.concatenate([batch for own in scores for batch in own[name]]),
                notices=(*output.notices, *merged_notices([own[name] for own in encoders])),
            )
            for name, output in sample.outputs.items()
        }
        rows = replace(rows, outputs=outputs)
    else:
        rows = rows_of_columns(replace(request, data=table))
    note = f"They were drawn at random from {total:,}" * (rate < 1)
    return replace(rows, notices=sample.notices, unlabelled=sample.unlabelled, note=note)


def _draw_scored(
    partition: Partition, labels: LabelEncoding, columns: list[str],
    predictors: Mapping[str, Predictor], missing: tuple[str, ...], rate: float, seed: int,
) -> tuple[list[Table], dict[str, list[Any]], dict[str, Encoder]]:  # fmt: skip
    """Batches of the `columns`, each model's probabilities for them, and its encoder."""
    random, tables = np.random.default_rng([seed, partition.number]), []
    encoders = {name: Encoder(predictor.schema) for name, predictor in predictors.items()}
    scores: dict[str, list[Any]] = {name: [] for name in predictors}
    for batch, _ in labels.labelled(partition.batches()):
        if (wanted := random.random(batch.rows) < rate).any():
            tables.append(copied_cells(batch, wanted, columns))
            rows = replace(batch.filter(wanted), options=replace(batch.options, missing=missing))
            for name, predictor in predictors.items():
                scores[name].append(predictor.probabilities(encoders[name].encode(rows)))
    return tables, scores, encoders
