"""A trained model: the forest, its calibration, its threshold and the figures to expect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.state import forest_to_state
from ginigrove.evaluation.goals import DEFAULT_GOAL, ClassCosts, parse_goal
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import PathLike, output_path, write_files
from ginigrove.runtime.records import to_json
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.labels import Label
from ginigrove.tables.io.frames import frame_like
from ginigrove.tables.io.reading import read_table
from ginigrove.tables.io.writing import with_added, write_rows
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.explain.diagnostics import Diagnostics
from ginigrove.workflow.explain.reasons import added_columns, explanation
from ginigrove.workflow.inputs.options import check_decision, read_options
from ginigrove.workflow.model.container import Arrays, pack
from ginigrove.workflow.model.decision import HeldOutData, ScoredRows, judge
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation, Reportable
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.results.report_data import LabelledScores, ReportData

if TYPE_CHECKING:
    from ginigrove.report.content import Content


@dataclass(frozen=True, eq=False, repr=False)
class Model(Reportable):
    """Made by `ginigrove.train` or `ginigrove.load`, and never changed afterwards."""

    evaluation: Evaluation
    _predictor: Predictor
    _evidence: HeldOutData
    _insight: Diagnostics
    _inputs: tuple[Path, ...] = ()
    _path: Path | None = None
    """The file that holds this forest, for the command that a report shows."""

    def __post_init__(self) -> None:
        scale, judged = self._predictor.scale, self._evidence.test or self._evidence.validation
        truth = judged.codes if scale.positive is None else judged.codes == scale.positive
        rows = LabelledScores(truth, judged.scores, scale.calibrated, judged.repeats)
        backing = ReportData(rows, inputs=self._inputs)
        object.__setattr__(self, "evaluation", replace(self.evaluation, _backing=backing))

    @property
    def forest(self) -> RandomForestClassifier:
        return self._predictor.forest

    @property
    def classes(self) -> tuple[Label, ...]:
        return self._predictor.classes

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
        calibration = self._predictor.scale.of_positive
        if calibration is None or self.threshold is None:
            return None
        return calibration.raw_threshold(self.threshold)

    @property
    def importance(self) -> list[dict[str, Any]]:
        """A record for each column in use, the most important first."""
        return [dict(entry) for entry in self.evaluation.importance]

    def predict(self, data: Any, *, reasons: int | None = None, **reading: Any) -> Any:
        """`prediction` and `probability` for each row, as the kind of frame that `data` is.

        `reasons=3` adds `reason_1` to `reason_3`: the columns that move each row's score most.
        """
        notices: list[Notice] = []
        predictor, explained = self._predictor, reasons is not None
        batches = predictor.stream(data, read_options(reading), notices, explained=explained)
        added = pl.concat([added_columns(predictor, *batch, reasons, "") for batch in batches])
        warn_caller(notices)
        return frame_like(added, data)

    def explain(self, data: Any, *, label: Label | None = None, **reading: Any) -> Any:
        """Exact SHAP values: a column for each column in use, and `base_value`.

        Each row adds up to the forest's raw score for the class `label`. By default that is the
        positive class or, without one, the row's predicted class, which `class` then names.
        """
        notices: list[Notice] = []
        batches = self._predictor.stream(data, read_options(reading), notices, explained=True)
        values = pl.concat([explanation(self._predictor, part, label) for _, part in batches])
        warn_caller(notices)
        return frame_like(values, data)

    def features(self, data: Any, **reading: Any) -> Any:
        """The rows as `forest` takes them: its columns only, typed, with dates in parts."""
        schema = self._predictor.schema
        table, encoder = read_table(data, read_options(reading), schema.required), Encoder(schema)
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
    ) -> "Model":
        """The same forest under another goal or threshold. What is not given stays as it was."""
        model = decide(self, goal, threshold, confidence, prevalence)
        warn_caller(model.evaluation.warnings[len(self._evidence.record.notices) :])
        return model

    def save(self, path: PathLike) -> None:
        """Write the model file, in full or not at all."""
        write_files({output_path(path, self._inputs): model_bytes(self)})

    def _content(self, *, drawn: bool = True) -> "Content":
        from ginigrove.workflow.results.reporting import model_content

        return model_content(self) if drawn else self.evaluation._content(drawn=False)

    def __repr__(self) -> str:
        e = self.evaluation
        shown = {"target": e.target, "positive": e.positive, "goal": e.goal}
        shown |= {"threshold": e.threshold, "f1": round(e.metrics["f1"].value, 3)}
        return f"Model({', '.join(f'{k}={v!r}' for k, v in shown.items() if v is not None)})"


def decide(
    model: Model,
    goal: str | None,
    threshold: float | None,
    confidence: float | EllipsisType | None,
    prevalence: float | EllipsisType | None,
) -> Model:
    record, old = model._evidence.record, model.evaluation
    if goal is None and threshold is None:
        if confidence is ... and prevalence is ...:
            raise InputError("Give a --goal, such as f2 or recall:0.9, or a --threshold.")
        goal, threshold = old.goal, None if old.goal else old.threshold
    confidence = record.confidence if isinstance(confidence, EllipsisType) else confidence
    prevalence = record.prevalence if isinstance(prevalence, EllipsisType) else prevalence
    check_decision(goal, threshold, confidence, prevalence)
    check_probability_threshold(threshold)
    parsed = parse_goal(goal or DEFAULT_GOAL)
    suits_classes = parsed.text == DEFAULT_GOAL or isinstance(parsed, ClassCosts)
    if model.positive is None and (not suits_classes or (threshold, prevalence) != (None, None)):
        raise InputError(
            f"This model has {len(model.classes):,} classes and no positive one, so it has no "
            "threshold. Give costs, as in --goal cost:TRUE/PREDICTED=5, or train with --positive."
        )
    record = replace(record, confidence=confidence, prevalence=prevalence)
    evidence = replace(model._evidence, record=record)
    evaluation = replace(
        judge(evidence, model._predictor.scale, model.classes, goal, threshold),
        target=old.target,
        reading=old.reading,
        columns=old.columns,
        importance=old.importance,
        forest=old.forest,
    )
    predictor = replace(model._predictor, threshold=evaluation.threshold, goal=evaluation.goal)
    return replace(model, evaluation=evaluation, _predictor=predictor, _evidence=evidence)


def check_probability_threshold(threshold: Any) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"The threshold is {threshold!r}. Give a probability from 0 to 1.")


def write_predictions(
    model: Model,
    source: Any,
    output: PathLike | None,
    prefix: str,
    reasons: int | None,
    reading: ReadOptions,
) -> tuple[int, list[Notice]]:
    """Stream the rows, with their new columns, to `output`. Returns their count and warnings."""
    notices: list[Notice] = []
    predictor, explained, sizes = model._predictor, reasons is not None, []

    def batches() -> Iterator[pl.DataFrame]:
        for batch, features in predictor.stream(source, reading, notices, explained=explained):
            sizes.append(batch.rows)
            yield with_added(batch, added_columns(predictor, batch, features, reasons, prefix))

    write_rows(batches(), output)
    return sum(sizes), notices


def model_bytes(model: Model) -> bytes:
    """The inverse of `loading.load`. docs/model-file.md describes the result."""
    forest, arrays = forest_to_state(model.forest)
    # The thread count changes no result, and so must not change the file.
    forest["parameters"] |= {"n_jobs": None}
    description = {
        "schema": model._predictor.schema.to_dict(),
        "forest": forest,
        "calibration": to_json(model._predictor.scale),
        "training": to_json(model._evidence.record),
        "evaluation": model.evaluation.to_dict(),
        "insight": to_json(model._insight),
    }
    arrays["training.digests"] = model._evidence.digests
    arrays |= _arrays_of("validation", model._evidence.validation)
    if model._evidence.test is not None:
        arrays |= _arrays_of("test", model._evidence.test)
    return pack(description, arrays)


def _arrays_of(name: str, rows: ScoredRows) -> Arrays:
    counts = {"codes": rows.codes, "groups": rows.groups, "repeats": rows.repeats}
    return {f"{name}.scores": rows.scores} | {
        f"{name}.{part}": values.astype(np.min_scalar_type(int(values.max())))
        for part, values in counts.items()
        if values is not None
    }
