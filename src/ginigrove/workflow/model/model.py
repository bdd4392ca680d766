"""The public `Model` and `load`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from types import EllipsisType
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.learners.forest import ForestMember
from ginigrove.report.content import Content
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import PathLike, output_path, write_files
from ginigrove.runtime.records import to_json
from ginigrove.runtime.spelling import Label
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.io.frames import frame_like, is_one_record
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.explain.reasons import explanation
from ginigrove.workflow.inputs.options import JobOptions, keywords_of
from ginigrove.workflow.model.deciding import decide
from ginigrove.workflow.model.predicting import Request, predict_probabilities, predict_rows
from ginigrove.workflow.model.state import ModelState, model_content
from ginigrove.workflow.model.storage import load_state, model_bytes, state_from_bytes
from ginigrove.workflow.predict.batches import encoded_batches
from ginigrove.workflow.predict.keys import as_records
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.predict.records import RecordReader
from ginigrove.workflow.results.evaluation import Evaluation, Reportable, result_content
from ginigrove.workflow.results.notices import warn_caller

if TYPE_CHECKING:
    from ginigrove.estimators.forest import RandomForestClassifier
    from ginigrove.workflow.monitor.results import Monitoring


class Model(Reportable):
    """A trained model with its calibration, its threshold and the figures to expect of it.

    It comes from `ginigrove.train` or `ginigrove.load`, and never changes. Its methods take `data`
    as a pandas, Polars or Arrow frame, a dict, a list of dicts, a path or a 2-D array, and the
    `reading` options of `train`. They return the same kind of thing, or Polars for the last two.
    Threads can share a model, and it pickles.

    Examples
    --------
    >>> import ginigrove, polars as pl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> table = pl.DataFrame(X).with_columns(virginica=y == 2)
    >>> model = ginigrove.train(table, "virginica")
    >>> model.predict(table, reasons=1).columns
    ['prediction', 'probability', 'reason_1']
    >>> model.predict({"column_0": 7.7, "column_1": 3, "column_2": "6.1", "column_3": 2.3})
    ... # doctest: +ELLIPSIS
    {'prediction': True, 'probability': 0.9...}
    >>> model.decide("cost:fp=1,fn=50").threshold < model.threshold
    True
    """

    def __init__(self, state: ModelState) -> None:
        self._state = state

    @property
    def evaluation(self) -> Evaluation:
        """The figures to expect on new rows."""
        return self._state.evaluation

    @property
    def forest(self) -> "RandomForestClassifier":
        """The fitted estimator. Its scores are not calibrated, and it ignores the threshold."""
        return self._state.predictor.estimator

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels, sorted."""
        return self._state.predictor.classes

    @property
    def positive(self) -> Label | None:
        """The class that the threshold flags. None beyond two classes, unless one was named."""
        return self.evaluation.positive

    @property
    def threshold(self) -> float | None:
        """A row is positive when its calibrated `probability` is at least this."""
        return self.evaluation.threshold

    @property
    def raw_threshold(self) -> float | None:
        """The cut on `forest.predict_proba` that flags exactly the same rows."""
        calibration = self._state.predictor.calibrator.of_positive
        if calibration is None or self.threshold is None:
            return None
        return calibration.raw_threshold(self.threshold)

    @property
    def importance(self) -> list[dict[str, Any]]:
        """A record for each column in use, the most important first."""
        return [dict(entry) for entry in self.evaluation.importance]

    @property
    def provenance(self) -> dict[str, Any] | None:
        """The version, time, options and table digests that made the model, if it records them."""
        return to_json(self._state.provenance)

    def predict(
        self,
        data: Any,
        *,
        reasons: int | None = None,
        reasons_for: str = "score",
        against: "Model | PathLike | None" = None,
        what_if: str | Sequence[str] = (),
        **reading: Any,
    ) -> Any:
        """Decide on each row.

        Parameters
        ----------
        data : frame, dict, list of dicts, path or array
            A dict's values may be as JSON gives them. A key that it lacks is taken as missing.
        reasons : int, optional
            Add this many of the columns that move each row's score most, as `reason_1` and on.
        reasons_for : {"score", "prediction"}
            "prediction" keeps only those that pushed the row toward its predicted class.
        against : Model or path, optional
            An earlier model. This adds `previous_prediction`, `previous_probability` and `changed`
            and, with `reasons`, the columns whose effect moved most, as `change_reason_1` and on.
        what_if : str or list of str, optional
            For each of these columns, add `what_if_COL`: its nearest value at which the decision
            changes, with all else fixed. That describes the model, and is no claim about causes.

        Returns
        -------
        frame, dict or list of dicts
            `prediction`, the positive class's `probability` and, beyond two classes, each class's
            with the `confidence` and the `runner_up`. Where the model's rule has them, there are
            also `restated_probability`, `expected_saving`, `band` and `undecided`.
        """
        request = Request(reasons, reasons_for, "", predictor_of(against), what_if)
        notices: list[Notice] = []
        added = predict_rows(self._state, self._reader, data, request, reading, notices)
        if notices:
            warn_caller(notices)
        return added

    def predict_proba(self, data: Any, **reading: Any) -> NDArray[np.float64]:
        """Calibrated probabilities: an array of rows by `classes`, or one such row for a dict."""
        notices: list[Notice] = []
        probabilities = predict_probabilities(
            self._state, data, ReadOptions.from_keywords(reading), notices
        )
        warn_caller(notices)
        return probabilities[0] if is_one_record(data) else probabilities

    def explain(self, data: Any, *, label: Label | None = None, **reading: Any) -> Any:
        """What each column adds to each row's score: for a forest, its exact SHAP values.

        Parameters
        ----------
        data : path or frame
        label : optional
            The class to explain. By default the positive one or, without one, each row's predicted
            class, which a last column `class` then names.

        Returns
        -------
        frame
            A column for each column in use, and `base_value`. A row adds up to its raw score, on
            the scale that `evaluation.learner` names.
        """
        predictor, notices = self._state.predictor, list[Notice]()
        batches = encoded_batches(
            predictor, data, ReadOptions.from_keywords(reading), notices, True
        )
        values = pl.concat([explanation(predictor, part, label) for _, part in batches])
        warn_caller(notices)
        return frame_like(values, data)

    def features(self, data: Any, **reading: Any) -> Any:
        """The rows as `forest` takes them: its columns only, typed, with dates in parts."""
        schema = self._state.predictor.schema
        options = schema.reading(ReadOptions.from_keywords(reading))
        table = read_table(as_records(data), options, schema.required)
        encoder = Encoder(schema)
        features = encoder.encode(table)
        warn_caller([*table.notices, *encoder.notices()])
        return frame_like(features, data)

    def decide(
        self,
        goal: str | None = None,
        *,
        threshold: float | None = None,
        confidence: float | EllipsisType | None = ...,
        prevalence: float | EllipsisType | None = ...,
        review: str | EllipsisType | None = ...,
        abstain: str | EllipsisType | None = ...,
        data: Any = None,
        weight: str | None = None,
        group: str | None = None,
        by: str | Sequence[str] = (),
        count: str | None = None,
        time: str | None = None,
        recalibrate: str | None = None,
        **reading: Any,
    ) -> "Model":
        """Return a new `Model` with another decision and no refit. What is not given stays.

        Parameters
        ----------
        goal, confidence, prevalence, review, abstain
            As in `train`. None turns any of the last four off.
        threshold : float, optional
            A cut on the calibrated probability, in place of a goal.
        data : path or frame, optional
            Fresh labelled rows, which then choose the threshold and give the figures.
        weight, group, by, count
            As in `train`, for columns of `data`.
        time : str, optional
            The dates in `data` that a budget such as "top:100/month" goes by.
        recalibrate : {"intercept", "slope", "off"}, optional
            Fit the probabilities to `data`: shift their log odds, or stretch them as well. By
            default it is "intercept" under costs by row or by class, and otherwise "off".
        """
        given = keywords_of(locals(), "self")
        state = decide(self._state, {name: own for name, own in given.items() if own is not ...})
        held_out = self._state.held_out
        known = (*held_out.record.notices, *(held_out.test or held_out.validation).notices)
        warn_caller(notice for notice in state.evaluation.warnings if notice not in known)
        return Model(state)

    def save(self, path: PathLike) -> None:
        """Write the model file, in full or not at all. `ginigrove.load` reads it."""
        write_files({output_path(path, self._state.inputs, "a model"): model_bytes(self._state)})

    def monitor(
        self, data: Any, *, by: str | None = None, weight: str | None = None, **reading: Any
    ) -> "Monitoring":
        """Check, without labels, that the model still fits these rows.

        Parameters
        ----------
        data : path or frame
        by : str, optional
            A column whose periods or levels are also checked one by one.
        weight : str, optional
            A column of sampling weights.

        Returns
        -------
        Monitoring
            `alarm` says whether anything has shifted. It has `to_dict()` and `report(path)`.
        """
        from ginigrove.workflow.model.monitoring import monitor_model

        options = JobOptions.from_keywords({"by": by, "weight": weight} | reading)
        result = monitor_model(self._state, data, options)
        warn_caller(result.warnings)
        return result

    def export(
        self,
        path: PathLike,
        *,
        inputs: str = "matrix",
        float64: bool = False,
        table: str | None = None,
        dialect: str | None = None,
    ) -> None:
        """Write the model, with its calibration and its decision, as ONNX or as an SQL query.

        Parameters
        ----------
        path : path
            A name that ends in `.sql` gives SQL.
        inputs : {"matrix", "columns"}
            For ONNX, one matrix of `features` as numbers, or a named input for each raw column.
        float64 : bool
            For ONNX, take numbers as float64, as `predict` does, rather than float32.
        table : str, optional
            For SQL, the table to read. By default it is "cases".
        dialect : {"sqlite", "duckdb", "postgresql"}, optional
            For SQL, the database. By default the query runs in all three.
        """
        from ginigrove.workflow.model.export import export_model

        warn_caller(
            export_model(
                self._state, path, inputs=inputs, float64=float64, table=table, dialect=dialect
            )
        )

    def to_frame(self) -> pl.DataFrame:
        """The figures of `evaluation` as a Polars frame, one a row, with their 95% intervals."""
        return self.evaluation.to_frame()

    def _content(self, *, drawn: bool = True) -> Content:
        return model_content(self._state) if drawn else result_content(self.evaluation, drawn=False)

    @cached_property
    def _reader(self) -> RecordReader:
        return RecordReader(self._state.predictor)

    def __getstate__(self) -> dict[str, Any]:
        # The file's bytes, which every later version opens, however the classes in it have moved.
        state, blend = self._state, self._state.predictor.blend
        return {
            "file": model_bytes(state),
            "paths": {"inputs": state.inputs, "path": state.path},
            "n_jobs": state.predictor.cache.get("estimator", blend).n_jobs,
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        state = state_from_bytes(stored["file"])
        blend, n_jobs = state.predictor.blend, stored["n_jobs"]
        if old := blend.forest:
            bags = stored.get("bags", {})  # Only the pickles of format 2 hold these.
            new = replace(old, parameters=replace(old.parameters, n_jobs=n_jobs), **bags)
            members = (
                replace(m, forest=new) if isinstance(m, ForestMember) else m for m in blend.members
            )
            blend = replace(blend, members=tuple(members))
        predictor = replace(state.predictor, blend=replace(blend, n_jobs=n_jobs))
        self._state = replace(state, predictor=predictor, **stored["paths"])

    def __copy__(self) -> "Model":
        return Model(self._state)

    def __repr__(self) -> str:
        e = self.evaluation
        shown = {"target": e.target, "positive": e.positive, "goal": e.goal}
        shown |= {"threshold": e.threshold, "f1": round(e.metrics["f1"].value, 3)}
        return f"Model({', '.join(f'{k}={v!r}' for k, v in shown.items() if v is not None)})"


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` or `ginigrove train` wrote. The file can run no code.

    Raises
    ------
    InputError
        If the file is missing, damaged, or of a newer format.

    Examples
    --------
    >>> import ginigrove, polars as pl, tempfile
    >>> table = pl.DataFrame({"size": range(0, 200, 2), "large": [False] * 60 + [True] * 40})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ginigrove.train(table, "large", trees=20, keep="size").save(f"{folder}/sizes.grove")
    ...     model = ginigrove.load(f"{folder}/sizes.grove")
    >>> model.predict({"size": 180})["prediction"]
    True
    """
    return Model(load_state(path))


def state_of(model: Model | ModelState | PathLike) -> ModelState:
    if isinstance(model, Model):
        return model._state
    if not isinstance(model, ModelState | str | os.PathLike):
        raise InputError(f"The model cannot be {model!r:.40}. Give a Model, or its path.")
    return model if isinstance(model, ModelState) else load_state(model)


def predictor_of(model: Model | PathLike | None) -> Predictor | None:
    return None if model is None else state_of(model).predictor
