"""`train`, `predict` and `evaluate` on Dask. docs/cluster.md says how they differ.

`data` is a Dask DataFrame, a folder of Parquet or CSV files, or one file. `client` is a Dask
client, a scheduler's address, or "local" to start workers on this machine for the length of the
call. By default it is the current Dask client if there is one, and else "local".
"""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from ginigrove.runtime.files import PathLike
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE, TrainOptions, read_options
from ginigrove.workflow.results.notices import warn_caller

if TYPE_CHECKING:
    from ginigrove.workflow.model.model import Model

__all__ = ["evaluate", "predict", "train"]


def train(
    data: Any, target: str, *, client: Any = None, sample_rows: int | None = None, **keywords: Any
) -> "Model":
    """Takes the keywords of `ginigrove.train`, and gives the same model if the table fits a worker.

    If it does not, or has more than `sample_rows` rows, each batch of trees learns from a sample.
    """
    from ginigrove.cluster.training import train_on_cluster

    own = {field.name for field in fields(TrainOptions)} - {"reading"}
    reading = read_options({name: value for name, value in keywords.items() if name not in own})
    given = {name: value for name, value in keywords.items() if name in own}
    options = TrainOptions(target=target, reading=reading, **given)
    model = train_on_cluster(data, options, client, sample_rows)
    warn_caller(model.evaluation.warnings)
    return model


def predict(
    model: "Model | PathLike",
    data: Any,
    output: PathLike | None = None,
    *,
    client: Any = None,
    reasons: int | None = None,
    prefix: str = "",
    **reading: Any,
) -> Any:
    """The columns of `Model.predict`, as a Dask DataFrame that the workers hold.

    With `output`, write them there after each row's own, and return None. It names a CSV or Parquet
    file or, with no suffix, a new folder for a Parquet file a partition.
    """
    from ginigrove.cluster.predicting import Request, predict_frame, write_predictions

    request = Request(model, data, client, read_options(reading), reasons, prefix)
    if output is None:
        frame, notices = predict_frame(request)
    else:
        frame, notices = None, write_predictions(request, output)[1]
    warn_caller(notices)
    return frame


def evaluate(
    data: Any,
    *,
    client: Any = None,
    target: str | None = None,
    scores: Any = None,
    predicted: str | None = None,
    model: "Model | PathLike | None" = None,
    positive: Any = None,
    goal: str | None = None,
    threshold: float | None = None,
    group: str | None = None,
    seed: int = 0,
    confidence: float | None = DEFAULT_CONFIDENCE,
    prevalence: float | None = None,
    **reading: Any,
) -> Any:
    """As `ginigrove.evaluate` on a table. A large one is judged by merging counts."""
    from ginigrove.cluster.evaluating import answer_on_cluster
    from ginigrove.workflow.evaluate.evaluating import warnings_of

    asked = EvaluationRequest(
        data, scores, predicted, None, positive, goal, threshold, group, target
    )
    result = answer_on_cluster(asked, model, seed, confidence, prevalence, reading, client)
    warn_caller(warnings_of(result))
    return result
