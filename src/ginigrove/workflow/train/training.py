"""A table to a `Model`: read, type, check, encode, fit, score, calibrate, explain, evaluate."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.goals import DEFAULT_GOAL
from ginigrove.evaluation.results import Performance
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import Grow
from ginigrove.learners.blend import Blend
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import input_paths
from ginigrove.tables.checks.overlap import row_digests
from ginigrove.tables.columns.drift import with_training_counts
from ginigrove.workflow.explain.diagnostics import diagnose
from ginigrove.workflow.explain.samples import Sample
from ginigrove.workflow.inputs.arrays import with_arrays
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
    scored_rows,
)
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.model.provenance import record_provenance, rows_digest
from ginigrove.workflow.model.selection import find_selection
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.cautions import SELECTION_REMEDY
from ginigrove.workflow.results.evaluation import Evaluation, ForestFacts
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.train.blending import fit_learner, for_learner
from ginigrove.workflow.train.fitting import scarcity_notices
from ginigrove.workflow.train.leakage import leakage_notices
from ginigrove.workflow.train.unbagged import FEWEST_ROWS_TO_CHOOSE_ON


def train(
    data: Any,
    target: Any,
    *,
    positive: Any = None,
    goal: str = "f1",
    test: Any = None,
    drop: str | Iterable[str] = (),
    group: Any = None,
    time: Any = None,
    seed: int = 0,
    trees: int | None = None,
    tune: bool = True,
    threads: int | None = None,
    bagging: str = "uniform",
    confidence: float | None = DEFAULT_CONFIDENCE,
    prevalence: float | None = None,
    learner: str = "forest",
    weight: Any = None,
    review: str | None = None,
    abstain: str | None = None,
    by: str | Iterable[str] = (),
    increasing: str | Iterable[str] = (),
    decreasing: str | Iterable[str] = (),
    params: Mapping[str, Any] | None = None,
    cutoff: Any = None,
    gap: Any = None,
    backtest: int | None = None,
    **reading: Any,
) -> Model:
    """Fit a forest on a table, calibrate it, and choose the threshold that suits a goal.

    Parameters
    ----------
    data : path, pandas, Polars or Arrow frame, or 2-D array
    target : str or array
        The column of classes. Beside a frame or an array, this, `group`, `time` and `weight` may
        be the values themselves, as in `train(X, y)`.
    positive : label, optional
        The class to flag. By default 1, true or yes in such a pair, or else the rarer of two.
    goal : str, default="f1"
        Such as "f2", "mcc", "recall>=0.9", "cost:fp=1,fn=20" or "top:5%". A cost may be a column,
        as in "cost:fp=5,fn=0.6*balance", and "top:200" is a budget of rows.
    test : path or frame, or a pair (X, y), optional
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
    learner : {"forest", "tree", "logistic", "boosted", "blend"}, default="forest"
    weight : str, optional
        A column of sampling weights: how many cases each row stands for.
    review : str, optional
        The goal of a second, lower cut, such as "npv:0.99". Rows between the two are for review.
    abstain : str, optional
        A floor such as "accuracy:0.99", held by leaving the least sure rows undecided.
    by : str or list of str, optional
        Columns for whose levels, months or quantile bands the figures are also given.
    increasing, decreasing : str or list of str, optional
        Columns of numbers with which the probability may only rise, or only fall.
    params : dict, optional
        Arguments of `RandomForestClassifier`, such as {"max_depth": 8}, which tuning leaves alone.
    cutoff : date, str or number, optional
        With `time`, the rows from here on give the figures.
    gap : str or number, optional
        With `time`, how late labels arrive, such as "30d". A forest that is evaluated on a period
        learns from no row so close before it.
    backtest : int, optional
        With `time`, refit before each of this many periods, and give the figures of each.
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
    given = with_arrays(data, dict(locals()), how := read_options(reading))
    state = train_model(given["data"], from_arguments(TrainOptions, given, reading=how))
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
    weights = validation.metadata.weights
    calibrator = Calibrator.fit(validation.codes, validation.scores, rows.positive, weights)
    scored = replace(validation, scores=calibrator.deciding(validation.scores))
    calibrated = CalibratedBlend(blend, calibrator, scored, sample, record)
    return finish_model(calibrated, rows, test, options, inputs)


class CalibratedBlend(NamedTuple):
    """What fitting gives, on one machine or on a cluster."""

    blend: Blend
    calibrator: Calibrator
    validation: ScoredRows
    sample: Sample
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
    weights = rows.metadata.weights
    schema = with_training_counts(rows.schema, rows.features, rows.codes, rows.positive, weights)
    predictor, tested = Predictor(schema, blend, rows.classes, calibrator), None
    importance, diagnostics = diagnose(predictor, sample, record.seed)
    if test is not None:
        tested = scored_rows(test, calibrator.deciding(predictor.raw_scores(test.features)))
        if selection := find_selection(predictor, test, tested, validation):
            outcome = " The figures leave the test rows out." * selection.is_total
            message = f"In the test rows: {selection.message}{outcome} {SELECTION_REMEDY}"
            test = replace(test, notices=(*test.notices, Notice("selective_labels", message)))
            tested = None if selection.is_total else tested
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
    if (
        options.learner == "tree"
        and record.rows < FEWEST_ROWS_TO_CHOOSE_ON
        and performance.goal == DEFAULT_GOAL
    ):
        performance = _unless_all_flagged(performance, held_out, predictor)
    facts = (
        None if blend.forest is None else _forest_facts(blend.forest, rows, options, record.rows)
    )
    evaluation = Evaluation(
        **vars(replace(performance, target=rows.target)), basis=basis, training_rows=record.rows,
        reading=rows.reading, columns=rows.columns, importance=importance, forest=facts,
        learner=blend.facts, constraints=_constraints(rows),
    )  # fmt: skip
    digested = {"training": rows if len(rows.codes) == record.rows else None, "test": test}
    digests = {name: rows_digest(each, rows.classes) for name, each in digested.items() if each}
    inputs = (*inputs, *input_paths(options.test))
    provenance = record_provenance(options, digests)
    return ModelState(evaluation, predictor, held_out, diagnostics, inputs, provenance=provenance)


def _unless_all_flagged(chosen: Performance, held_out: HeldOutData, tree: Predictor) -> Performance:
    """On a table as small as a textbook's, the best F1 often contradicts the printed leaves."""
    calibration = tree.calibrator.of_positive
    if calibration is None or all(notice.code != "flags_all" for notice in chosen.warnings):
        return chosen
    half = math.ceil(float(calibration.apply(0.5)) * 1e6) / 1e6
    result, _ = choose_and_evaluate(held_out, tree.calibrator, tree.classes, None, half)
    message = "The best F1 would flag every row, so each leaf gives its commonest class instead."
    return replace(result, warnings=(*result.warnings, Notice("flags_all", message)))


def _forest_facts(
    forest: Forest, rows: TrainingRows, options: TrainOptions, n_rows: int
) -> ForestFacts:
    chosen, fixed = forest.parameters, for_learner(options).params
    has_chosen_depth = chosen.max_depth is not None and "max_depth" not in fixed
    is_tuned = has_chosen_depth if options.learner == "tree" else options.tune and chosen.bootstrap
    settings = chosen.settings(n_rows, rows.features.width)
    return ForestFacts(
        forest.trees.n_trees, settings.min_leaf_rows, settings.max_features,
        chosen.max_ordered_levels, bool(is_tuned), fixed or None,
    )  # fmt: skip


def _constraints(rows: TrainingRows) -> dict[str, str] | None:
    if rows.directions is None:
        return None
    rising = 1 if rows.positive == 1 else -1
    pairs = zip(rows.schema.origins, rows.directions, strict=True)
    return {name: "increasing" if way == rising else "decreasing" for name, way in pairs if way}
