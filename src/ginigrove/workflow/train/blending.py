"""Training rows to the members of any learner, their weights, and held-out scores of the whole."""

from typing import NamedTuple

from ginigrove.forest.explain.sample import OutOfBagSample, out_of_bag_sample
from ginigrove.forest.fit.fitter import Grow
from ginigrove.learners.blend import Blend
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.model.decision import ScoredRows, TrainingRecord
from ginigrove.workflow.train.fitting import fit_and_validate, with_copies


class FittedLearner(NamedTuple):
    blend: Blend
    validation: ScoredRows
    """Held-out raw scores, for every class."""
    sample: OutOfBagSample
    """For `diagnose`."""
    record: TrainingRecord


def fit_learner(rows: TrainingRows, options: TrainOptions, grow: Grow | None) -> FittedLearner:
    data = rows.encoded
    bagged, validation, record = fit_and_validate(rows, options, grow)
    sample = out_of_bag_sample(data.matrix, data.codes, data.groups, bagged.in_bag, record.seed)
    forest = bagged.forest if rows.originals is None else with_copies(bagged.forest, rows.originals)
    return FittedLearner(Blend.of_forest(forest, data.n_classes), validation, sample, record)
