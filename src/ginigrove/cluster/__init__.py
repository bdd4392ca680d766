"""`train`, `predict` and `evaluate` on Dask. docs/cluster.md says how they differ."""

from typing import TYPE_CHECKING, Any

from ginigrove.evaluation.settings import DEFAULT_CONFIDENCE
from ginigrove.runtime.files import PathLike
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import TrainOptions, keywords_of
from ginigrove.workflow.results.notices import warn_caller

if TYPE_CHECKING:
    from ginigrove.workflow.model.model import Model

__all__ = ["evaluate", "predict", "train"]


def train(
    data: Any,
    target: str | None = None,
    *,
    client: Any = None,
    sample_rows: int | None = None,
    **keywords: Any,
) -> "Model":
    """`ginigrove.train` on Dask. A table that fits a worker gives the same model as there.

    Parameters
    ----------
    data : Dask DataFrame, folder of Parquet or CSV files, or one file
    target : str
    client : Dask client, a scheduler's address or "local", optional
        By default the current client, or else workers started here for the length of the call.
    sample_rows : int, optional
        Grow each batch of trees on a sample of this size. By default only if the table needs it.
    **keywords
        Those of `ginigrove.train`.

    Examples
    --------
    >>> model = ginigrove.cluster.train("payments/", "fraud", client="local")  # doctest: +SKIP
    """
    from ginigrove.cluster.training import train_on_cluster
    from ginigrove.workflow.model.model import Model
    from ginigrove.workflow.train.retraining import with_old_options

    options = TrainOptions.from_keywords(with_old_options({"target": target} | keywords))
    model = Model(train_on_cluster(data, options, client, sample_rows))
    warn_caller(model.evaluation.warnings)
    return model


def predict(
    model: "Model | PathLike",
    data: Any,
    output: PathLike | None = None,
    *,
    client: Any = None,
    reasons: int | None = None,
    reasons_for: str = "score",
    prefix: str = "",
    against: "Model | PathLike | None" = None,
    what_if: Any = (),
    **reading: Any,
) -> Any:
    """Predict on Dask. Return the columns of `Model.predict` as a Dask DataFrame on the workers.

    Parameters
    ----------
    model : Model or path
    data, client
        As in `ginigrove.cluster.train`.
    output : path, optional
        Write each row with its new columns here, and return None. It names a CSV or Parquet file
        or, with no suffix, a new folder for one Parquet file a partition.
    prefix : str
        Begins the names of the new columns.
    reasons, reasons_for, against, what_if
        As in `Model.predict`.

    Examples
    --------
    >>> ginigrove.cluster.predict("fraud.grove", "april/", "scored")  # doctest: +SKIP
    """
    from ginigrove.cluster.predicting import predict_frame, write_predictions
    from ginigrove.workflow.model.model import predictor_of
    from ginigrove.workflow.model.predicting import Request

    request, frame = Request(reasons, reasons_for, prefix, predictor_of(against), what_if), None
    source = model, data, client, ReadOptions.from_keywords(reading), request
    if output is None:
        frame, notices = predict_frame(*source)
    else:
        _, notices = write_predictions(*source, output)
    warn_caller(notices)
    return frame


def evaluate(
    data: Any,
    *,
    client: Any = None,
    target: str | None = None,
    scores: Any = None,
    low_scores: Any = None,
    predicted: Any = None,
    model: Any = None,
    positive: Any = None,
    goal: str | None = None,
    threshold: float | None = None,
    review: str | None = None,
    abstain: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    by: Any = None,
    seed: int = 0,
    confidence: float | None = DEFAULT_CONFIDENCE,
    prevalence: float | None = None,
    count: str | None = None,
    time: Any = None,
    **reading: Any,
) -> Any:
    """`ginigrove.evaluate` on Dask, with `data` and `client` as in `ginigrove.cluster.train`.

    Examples
    --------
    >>> ginigrove.cluster.evaluate("march/", model="fraud.grove").metrics["f1"]  # doctest: +SKIP
    """
    request = EvaluationRequest.from_keywords(keywords_of(locals(), "client"))
    from ginigrove.cluster.evaluating import evaluate_on_cluster
    from ginigrove.workflow.results.evaluation import warnings_of

    result = evaluate_on_cluster(request, client)
    warn_caller(warnings_of(result))
    return result
