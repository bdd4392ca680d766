"""A table to a `Model`: read, type, check, encode, fit, score, calibrate, explain, evaluate."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.forest.fit.fitter import Grow
from ginigrove.learners.blend import Blend
from ginigrove.runtime.files import input_paths
from ginigrove.tables.checks.overlap import row_digests
from ginigrove.workflow.explain.diagnostics import diagnose
from ginigrove.workflow.inputs.options import (
    DEFAULT_CONFIDENCE,
    TrainOptions,
    from_arguments,
    read_options,
)
from ginigrove.workflow.inputs.rows import (
    LabelledRows,
    TrainingRows,
    read_test_rows,
    read_training_rows,
)
from ginigrove.workflow.model.decision import (
    HeldOutData,
    ScoredRows,
    TrainingRecord,
    choose_and_evaluate,
)
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation, ForestFacts
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.train.blending import fit_learner
from ginigrove.workflow.train.fitting import scarcity_notices
from ginigrove.workflow.train.leakage import leakage_notices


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
    """Fit a forest on a table, calibrate it, and choose the threshold that suits a goal.

    Parameters
    ----------
    data : path, or pandas, Polars or Arrow frame
    target : str
        The column of classes.
    positive : label, optional
        The class to flag. By default 1, true or yes in such a pair, or else the rarer of two.
    goal : str, default="f1"
        Such as "f2", "mcc", "recall>=0.9", "cost:fp=1,fn=20" or "top:5%".
    test : path or frame, optional
        Rows that give the figures. They have no part in the fit or the threshold.
    drop : str or list of str, optional
        Columns to leave out.
    group : str, optional
        A column, such as the customer, whose rows stay together in bags, folds and intervals.
    time : str, optional
        A column of dates or numbers. The latest quarter of the rows then gives the figures.
    seed : int, default=0
    trees : int, optional
        By default as many as still help, or 300 without tuning.
    tune : bool, default=True
        Choose the size of leaves and the columns tried at a split, by out-of-bag scores.
    threads : int, optional
        By default one for each core. It changes no result.
    bagging : {"uniform", "stratified", "balanced"}, default="uniform"
    confidence : float or None, default=0.95
        How surely a floor such as "recall>=0.9" must hold on new rows. None takes it at face value.
    prevalence : float, optional
        The share of positives where the model will be used, if it is not the table's.
    **reading
        Options for reading a table, such as `encoding="cp949"` or `category=["zip"]`.

    Returns
    -------
    Model
        Its `evaluation` has the figures to expect on new rows.

    Examples
    --------
    >>> import ginigrove, polars as pl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> table = pl.DataFrame(X).with_columns(virginica=y == 2)
    >>> model = ginigrove.train(table, "virginica", goal="cost:fp=1,fn=5")
    >>> model.evaluation.metrics["recall"].value > 0.9
    True
    """
    options = from_arguments(TrainOptions, locals(), reading=read_options(reading))
    state = train_model(data, options)
    warn_caller(state.evaluation.warnings)
    return Model(state)


def train_model(source: Any, options: TrainOptions) -> ModelState:
    return fit_model(read_training_rows(source, options), options, input_paths(source))


def fit_model(
    rows: TrainingRows, options: TrainOptions, inputs: tuple[Path, ...], grow: Grow | None = None
) -> ModelState:
    """From rows that have been read, typed and checked: encode, fit, score and calibrate."""
    test = read_test_rows(rows, options)
    blend, validation, sample, record = fit_learner(rows, options, grow)
    calibrator = Calibrator.fit(validation.codes, validation.scores, rows.positive)
    scored = replace(validation, scores=calibrator.deciding(validation.scores))
    calibrated = CalibratedBlend(blend, calibrator, scored, sample, record)
    return finish_model(calibrated, rows, test, options, inputs)


class CalibratedBlend(NamedTuple):
    """What fitting gives, on one machine or on a cluster."""

    blend: Blend
    calibrator: Calibrator
    validation: ScoredRows
    sample: OutOfBagSample
    record: TrainingRecord


def finish_model(
    calibrated: CalibratedBlend,
    rows: TrainingRows,
    test: LabelledRows | None,
    options: TrainOptions,
    inputs: tuple[Path, ...],
) -> ModelState:
    """Explain the forest, check it for leaks, choose its threshold and evaluate it."""
    blend, calibrator, validation, sample, record = calibrated
    predictor, tested = Predictor(rows.schema, blend, rows.classes, calibrator), None
    importance, diagnostics = diagnose(predictor, sample, record.seed)
    if test is not None:
        scores = calibrator.deciding(predictor.raw_scores(test.features))
        tested = ScoredRows(test.codes, scores, test.groups)
    notices = (
        *rows.notices,
        *leakage_notices(rows, validation, importance, options),
        *record.notices,
        *(test.notices if test else ()),
        *scarcity_notices(rows, validation, tested),
    )
    record = replace(record, notices=notices)
    held_out = HeldOutData(record, validation, tested, row_digests(rows.features))
    performance, basis = choose_and_evaluate(held_out, calibrator, rows.classes, options.goal, None)
    facts = None
    if forest := blend.forest:
        settings = forest.parameters.settings(record.rows, rows.features.width)
        facts = ForestFacts(
            forest.trees.n_trees, int(forest.parameters.min_samples_leaf), settings.max_features,
            forest.parameters.max_ordered_levels, bool(options.tune),
        )  # fmt: skip
    evaluation = Evaluation(
        **vars(replace(performance, target=rows.target)), basis=basis, training_rows=record.rows,
        reading=rows.reading, columns=rows.columns, importance=importance, forest=facts,
    )  # fmt: skip
    predictor = replace(predictor, threshold=evaluation.threshold, goal=evaluation.goal)
    inputs = (*inputs, *input_paths(options.test))
    return ModelState(evaluation, predictor, held_out, diagnostics, inputs)
