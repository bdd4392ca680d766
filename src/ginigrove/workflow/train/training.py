"""The steps of `train`: read, type, check, encode, fit, score, calibrate, explain and evaluate."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.goals import DEFAULT_GOAL
from ginigrove.evaluation.settings import DEFAULT_CONFIDENCE, DecisionSettings
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import Grow
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import PathLike, input_paths
from ginigrove.runtime.threads import in_background
from ginigrove.tables.checks.overlap import row_digests
from ginigrove.tables.columns.drift import with_training_counts
from ginigrove.workflow.explain.diagnostics import diagnose
from ginigrove.workflow.explain.ranking import rank_by_importance
from ginigrove.workflow.inputs.arrays import training_call
from ginigrove.workflow.inputs.later import read_test_rows
from ginigrove.workflow.inputs.options import TrainOptions, keywords_of
from ginigrove.workflow.inputs.rows import LabelledRows, TrainingRows, read_training_rows
from ginigrove.workflow.model.decision import (
    HeldOutData,
    TrainingRecord,
    calibrate,
    choose_and_evaluate,
    score_later_rows,
)
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.model.provenance import record_provenance, rows_digest
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation, ForestFacts
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.results.proxies import find_proxies, with_refits
from ginigrove.workflow.results.scored import ScoredRows
from ginigrove.workflow.train.blending import FittedLearner, fit_learner, for_learner
from ginigrove.workflow.train.elimination import Elimination, many_columns_notices
from ginigrove.workflow.train.leakage import leakage_notices
from ginigrove.workflow.train.retraining import takes_like
from ginigrove.workflow.train.unbagged import FEWEST_ROWS_TO_CHOOSE_ON


@takes_like
def train(
    data: Any,
    target: Any = None,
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
    as_of: Any = None,
    repeats: str | None = None,
    count: Any = None,
    like: "Model | PathLike | None" = None,
    use: str | Iterable[str] = (),
    max_columns: int | None = None,
    proxies: int | None = None,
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
    group : str or False, optional
        A column, such as the customer, whose rows stay together in bags, folds and intervals. By
        default it is an id whose values recur, unless `time` is given. False turns that off.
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
        A column of sampling weights. A row is one observed case, which stands for so many in use.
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
        With `time`, how late labels arrive, such as "30d". The rows of that last stretch are left
        out, and a model that is evaluated on a period learns from no row so close before it.
    backtest : int, optional
        With `time`, refit before each of this many periods, and give the figures of each.
    as_of : date, str or number, optional
        With `gap`, the day on which the labels were taken. By default it is the last time.
    repeats : {"events", "copies"}, optional
        Whether equal rows are separate events, which all count, or copies, which count once. By
        default the table's ids and times decide.
    count : str, optional
        The column of a frequency table that says how many observed cases each row holds.
    like : Model or path, optional
        An old model, whose target, options and columns are taken unless they are given again. Its
        `cutoff`, `as_of` and `test` are not.
    use : str or list of str, optional
        The columns to learn from. All others are left out.
    max_columns : int, optional
        Drop the weakest columns, step by step, until so many are left. The figures allow for it.
    proxies : int, optional
        With `by`, refit without each of so many columns that stand in for a `by` column.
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
    state = train_model(*training_call(data, keywords_of(locals(), "data")))
    warn_caller(state.evaluation.warnings, wrappers=1)
    return Model(state)


def train_model(source: Any, options: TrainOptions) -> ModelState:
    return fit_model(read_training_rows(source, options), options, input_paths(source))


def fit_model(
    rows: TrainingRows, options: TrainOptions, inputs: tuple[Path, ...], grow: Grow | None = None
) -> ModelState:
    """Fit, score and calibrate a model on rows that have been read, typed and checked."""
    model = _fit(rows, options, inputs, grow)
    if options.proxies is None:
        return model

    def refit(names: Collection[str]) -> Evaluation | None:
        if set(rows.schema.required) <= set(names):
            return None
        return _fit(rows.without(names), options, inputs, grow).evaluation

    return replace(model, evaluation=with_refits(model.evaluation, options.proxies, refit))


def _fit(
    rows: TrainingRows, options: TrainOptions, inputs: tuple[Path, ...], grow: Grow | None
) -> ModelState:
    elimination = None if options.max_columns is None else Elimination(rows, options)
    rows = elimination.chosen_rows if elimination else rows
    test = read_test_rows(rows)  # It is read first, so that a fault in it shows before the fit.
    fitted = fit_learner(rows, options, grow)
    fitted = elimination.validated(fitted, grow) if elimination else fitted
    calibrator, validation = calibrate(fitted.validation, rows.positive)
    fitted = fitted._replace(validation=validation)
    model = finish_model(fitted, calibrator, rows, test, options, inputs)
    if elimination is None:
        return model
    evaluation = replace(model.evaluation, selection=elimination.selection())
    # The bags took part in choosing the columns, so their curve would flatter the forest.
    diagnostics = replace(model.diagnostics, oob_curve=None)
    return replace(model, evaluation=evaluation, diagnostics=diagnostics)


def held_out_data(
    predictor: Predictor,
    validation: ScoredRows,
    record: TrainingRecord,
    rows: TrainingRows,
    test: LabelledRows | None,
) -> HeldOutData:
    """Gather what a decision needs, with the test rows scored, and the table's warnings first."""
    return HeldOutData(
        replace(record, notices=(*rows.notices, *record.notices)),
        DecisionSettings(**rows.options.to_dict()),
        validation,
        None if test is None else score_later_rows(predictor, test),
        row_digests(rows.features),
    )


def finish_model(
    fitted: FittedLearner,
    calibrator: Calibrator,
    rows: TrainingRows,
    test: LabelledRows | None,
    options: TrainOptions,
    inputs: tuple[Path, ...],
) -> ModelState:
    """Explain the model, check it for leaks, choose its threshold and evaluate it."""
    blend, validation, sample, record, _ = fitted
    weights = rows.metadata.weights
    schema = with_training_counts(rows.schema, rows.features, rows.codes, rows.positive, weights)
    predictor = Predictor(schema, blend, rows.classes, calibrator)
    ranking = rank_by_importance(predictor, sample, options.seed)
    importance = ranking.importance
    key = "permutation" if importance[0]["gini"] is None else "gini"
    leaks = leakage_notices(rows, validation, {e["column"]: e[key] or 0 for e in importance})
    record = replace(
        record, notices=(*leaks, *many_columns_notices(rows, record.rows), *record.notices)
    )
    threshold = options.like.threshold if options.like else None
    digested = {"training": rows if len(rows.codes) == record.rows else None, "test": test}
    with in_background(predictor.threads) as start:
        diagnostics = start(diagnose, predictor, sample, ranking)
        digests = {name: start(rows_digest, each) for name, each in digested.items() if each}
        held_out = held_out_data(predictor, validation, record, rows, test)
        evaluation, held_out = choose_and_evaluate(held_out, predictor, rows.target, threshold)
    is_textbook = options.learner == "tree" and record.rows < FEWEST_ROWS_TO_CHOOSE_ON
    if is_textbook and evaluation.goal == DEFAULT_GOAL:
        evaluation = _unless_all_flagged(evaluation, held_out, predictor)
    evaluation = replace(
        evaluation,
        training_rows=record.rows,
        reading=rows.reading,
        columns=rows.columns,
        importance=importance,
        forest=None
        if blend.forest is None
        else _forest_facts(blend.forest, rows, options, record.rows),
        learner=blend.facts,
        constraints=_constraints(rows),
        proxies=find_proxies(rows, schema),
    )
    settled = {role: getattr(rows.options, role) for role in ("group", "weight", "count")}
    provenance = record_provenance(
        replace(options, **settled), {name: each.result() for name, each in digests.items()}
    )
    if threshold is not None:
        provenance = provenance.decided({"threshold": threshold}, {})
    inputs = (*inputs, *input_paths(*options.other_inputs))
    return ModelState(
        evaluation, predictor, held_out, diagnostics.result(), inputs, provenance=provenance
    )


def _unless_all_flagged(chosen: Evaluation, held_out: HeldOutData, tree: Predictor) -> Evaluation:
    """If the best F1 flags every row, let each leaf of the tree give its commonest class.

    On a table as small as a textbook's, that threshold would contradict the printed leaves.
    """
    calibration = tree.calibrator.of_positive
    if calibration is None or all(notice.code != Code.FLAGS_ALL for notice in chosen.warnings):
        return chosen
    half = math.ceil(float(calibration.apply(0.5)) * 1e6) / 1e6
    result, _ = choose_and_evaluate(held_out, tree, str(chosen.target), half)
    message = "The best F1 would flag every row, so each leaf gives its commonest class instead."
    return replace(result, warnings=(*result.warnings, Notice(Code.FLAGS_ALL, message)))


def _forest_facts(
    forest: Forest, rows: TrainingRows, options: TrainOptions, n_rows: int
) -> ForestFacts:
    chosen, fixed = forest.parameters, for_learner(options).params
    has_chosen_depth = chosen.max_depth is not None and "max_depth" not in fixed
    is_tuned = has_chosen_depth if options.learner == "tree" else options.tune and chosen.bootstrap
    settings = chosen.settings(n_rows, rows.features.width)
    sizes = forest.trees.n_trees, settings.min_leaf_rows, settings.max_features
    return ForestFacts(*sizes, chosen.max_ordered_levels, bool(is_tuned), fixed or None)


def _constraints(rows: TrainingRows) -> dict[str, str] | None:
    if rows.directions is None:
        return None
    rising = 1 if rows.positive == 1 else -1
    pairs = zip(rows.schema.origins, rows.directions, strict=True)
    return {name: "increasing" if way == rising else "decreasing" for name, way in pairs if way}
