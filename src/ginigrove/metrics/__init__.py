"""Classification metrics: counts first, formulas second.

The functions that bear scikit-learn's names take its arguments and keep its defaults.
"""

from ginigrove.metrics.class_report import classification_report, precision_recall_fscore_support
from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.metrics.impurity import gini_decrease, gini_impurity
from ginigrove.metrics.label_scores import (
    accuracy_score,
    balanced_accuracy_score,
    cohen_kappa_score,
    confusion_matrix,
    f1_score,
    fbeta_score,
    matthews_corrcoef,
    precision_score,
    recall_score,
)
from ginigrove.metrics.losses import brier_score_loss, log_loss
from ginigrove.metrics.ranking_scores import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)

__all__ = [
    "ConfusionMatrix",
    "accuracy_score",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "f1_score",
    "fbeta_score",
    "gini_decrease",
    "gini_impurity",
    "log_loss",
    "matthews_corrcoef",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
]
