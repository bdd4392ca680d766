"""From a table to a `Model`: read, fit, calibrate, judge."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ginigrove.estimators.explaining import Explainer
from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.growth import Grow
from ginigrove.estimators.parameters import resolve_settings
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.forest.grow.grower import grow_forest
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import input_paths
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.checks.guards import FEW_POSITIVES, few_positives
from ginigrove.tables.checks.overlap import row_digests
from ginigrove.workflow.explain.diagnostics import Diagnostics, Importance, study_forest
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE, TrainOptions, read_options
from ginigrove.workflow.inputs.rows import (
    LabelledRows,
    TrainingRows,
    read_test_rows,
    read_training_rows,
)
from ginigrove.workflow.model.decision import HeldOutData, ScoredRows, TrainingRecord, judge
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import ForestFacts
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.train.leakage import dependence_notices
from ginigrove.workflow.train.validation import fit_and_validate


def train(
    data: Any,
    target: str,
    *,
    positive: Any = None,
    goal: str = "f1",
    test: Any = None,
    drop: str | Iterable[str] = (),
    group: str | None = None,
    time: str | None = None,
    seed: int = 0,
    trees: int | None = None,
    tune: bool = True,
    threads: int | None = None,
    bagging: str = "uniform",
    confidence: float | None = DEFAULT_CONFIDENCE,
    prevalence: float | None = None,
    **reading: Any,
) -> Model:
    """Fit a forest to predict the column `target`, and choose the threshold that suits `goal`.

    `data` and `test` are paths, or pandas, Polars or Arrow frames. `drop`, `group` and `time` name
    columns. Each keyword is the flag of `ginigrove train` with that name, and `reading` takes
    those for reading a table, such as `encoding` and `category`.
    """
    options = TrainOptions(
        target=target,
        positive=positive,
        goal=goal,
        test=test,
        drop=drop,
        group=group,
        time=time,
        seed=seed,
        trees=trees,
        tune=tune,
        threads=threads,
        bagging=bagging,
        confidence=confidence,
        prevalence=prevalence,
        reading=read_options(reading),
    )
    model = train_model(data, options)
    warn_caller(model.evaluation.warnings)
    return model


def train_model(source: Any, options: TrainOptions) -> Model:
    return fit_model(read_training_rows(source, options), options, input_paths(source))


def fit_model(
    rows: TrainingRows, options: TrainOptions, inputs: tuple[Path, ...], grow: Grow = grow_forest
) -> Model:
    test = read_test_rows(rows, options)
    forest, validation = fit_and_validate(rows, options, grow)
    codes, seed = rows.codes[validation.rows], int(options.seed)
    scale = Calibrator.fit(codes, validation.scores, rows.positive)
    groups = None if rows.groups is None else rows.groups[validation.rows]
    validated = ScoredRows(codes, scale.deciding(validation.scores), groups)
    sample = Explainer(forest).out_of_bag_sample(*rows.part(), seed)
    importance, insight = study_forest(forest, sample, rows, scale, seed)
    gini = {e["column"]: e["gini"] for e in sorted(importance, key=lambda e: -e["gini"])}
    notices = (*dependence_notices(rows, validation, gini, options), *validation.notices)
    fitted = Fitted(
        forest, scale, validated, validation.source, validation.basis, len(rows.codes),
        importance, insight, notices,
    )  # fmt: skip
    return assemble_model(fitted, rows, test, options, inputs)


class Fitted(NamedTuple):
    """A forest, and all that its training rows had to say of it."""

    forest: RandomForestClassifier
    scale: Calibrator
    validated: ScoredRows
    source: str
    basis: str
    training_rows: int
    importance: Importance
    insight: Diagnostics
    notices: tuple[Notice, ...]


def assemble_model(
    fitted: Fitted,
    rows: TrainingRows,
    test: LabelledRows | None,
    options: TrainOptions,
    inputs: tuple[Path, ...],
) -> Model:
    forest, scale, tested = fitted.forest, fitted.scale, None
    if test is not None:
        scores = scale.deciding(forest.predict_proba(test.features))
        tested = ScoredRows(test.codes, scores, test.groups)
    notices = (
        *rows.notices,
        *fitted.notices,
        *(test.notices if test else ()),
        *_scarcity(rows, {"held-out": fitted.validated, "test": tested}),
    )
    record = TrainingRecord(
        fitted.source, fitted.basis, fitted.training_rows, notices, int(options.seed),
        options.confidence, options.prevalence,
    )  # fmt: skip
    evidence = HeldOutData(record, fitted.validated, tested, row_digests(rows.features))
    tried = resolve_settings(forest, fitted.training_rows, rows.features.width).max_features
    leaf_rows, tuned = int(forest.min_samples_leaf), bool(options.tune)
    facts = ForestFacts(len(forest), leaf_rows, tried, forest.max_ordered_levels, tuned)
    evaluation = replace(
        judge(evidence, scale, rows.classes, options.goal, None),
        target=rows.target,
        reading=rows.reading,
        columns=rows.columns,
        importance=fitted.importance,
        forest=facts,
    )
    predictor = Predictor(
        rows.schema, forest, rows.classes, scale, evaluation.threshold, evaluation.goal
    )
    inputs = (*inputs, *input_paths(options.test))
    return Model(evaluation, predictor, evidence, fitted.insight, inputs)


def _scarcity(rows: TrainingRows, judged: dict[str, ScoredRows | None]) -> list[Notice]:
    """Too few positives in all, or else among the rows behind the threshold or the figures."""
    if rows.positive is None:
        return []
    label, total = rows.classes[rows.positive], int(np.count_nonzero(rows.codes == rows.positive))
    notices = few_positives(label, total, rows.target)
    for name, part in judged.items():
        count = (
            FEW_POSITIVES if part is None else int(part.counts(len(rows.classes))[rows.positive])
        )
        if count < FEW_POSITIVES and not notices:
            some = f"only {counted(count, name + ' row')}" if count else f"no {name} rows"
            message = (
                f"The class {quote(label)} has {some}, so the figures are uncertain. "
                "Go by their intervals, and add rows if you can."
            )
            notices = [Notice("few_positives", message, rows.target, count)]
    return notices
