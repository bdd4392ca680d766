"""A threshold alone, without the resampling that a whole evaluation spends its time on."""

from types import SimpleNamespace

import numpy as np

from ginigrove.evaluation.goals import parse_goal
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.thresholds import Objective, choose_cut
from ginigrove.metrics import ConfusionMatrix
from ginigrove.metrics.sweep import sweep_scores


def choose_threshold(
    truth, scores, goal="f1", sample_weight=None, groups=None, confidence=0.95, prevalence=None
):
    truth, scores = np.asarray(truth, bool), np.asarray(scores, float)
    sweep = sweep_scores(truth, scores, sample_weight)
    objective = Objective(parse_goal(goal), confidence, prevalence)
    found = choose_cut(sweep, objective, truth, scores, Groups(groups), sample_weight)
    return SimpleNamespace(
        threshold=sweep.threshold_at(found.cut),
        confusion=ConfusionMatrix(**sweep.counts_at(found.cut)._asdict()),
        floor=found.floor,
        warnings=found.warnings,
    )
