"""Figures published by pROC, yardstick and cvAUC, on their own data."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from ginigrove import metrics
from ginigrove.evaluation.intervals import Z
from tests.evaluation.arrays import compare_arrays, evaluate_arrays

SCORES = Path(__file__).resolve().parents[2].parent / "shared" / "data" / "scores"
pytestmark = pytest.mark.skipif(not SCORES.is_dir(), reason="../shared/data/scores is absent")


def check(name, compute):
    published = json.loads((SCORES / "published.json").read_text())[name]
    with (SCORES / name).open(newline="") as file:
        header, *rows = csv.reader(file)
    table = dict(zip(header, np.array(rows).T, strict=True))
    assert published["figures"]
    for figure in published["figures"]:
        expected = pytest.approx(figure["value"], abs=figure["tolerance"])
        assert compute(table, figure) == expected, figure


def test_biomarkers():
    def compute(table, figure):
        metric, truth, names = figure["metric"], table["outcome"], figure["score"]
        if metric.startswith("delong_paired"):
            comparison = compare_arrays(truth, {n: table[n] for n in names}, positive="Poor")
            (auc,) = (each for each in comparison.differences if each.metric == "roc_auc")
            return auc.z if metric.endswith("_z") else auc.p_value
        scores = table[names].astype(float)
        result = evaluate_arrays(
            truth,
            scores=scores,
            positive="Poor",
            goal="balanced-accuracy",
            threshold=figure.get("threshold"),
        )
        auc, flagged = result.metrics["roc_auc"], scores >= result.threshold
        return {
            "roc_auc": auc.value,
            "roc_auc_delong_variance": ((auc.high - auc.value) / Z) ** 2,
            "roc_auc_delong_ci95_low": auc.low,
            "roc_auc_delong_ci95_high": auc.high,
            # pROC names a cut by the middle of its gap.
            "best_youden_threshold": (scores[flagged].min() + scores[~flagged].max()) / 2,
            "sensitivity": result.metrics["recall"].value,
            "ppv": result.metrics["precision"].value,
            "specificity": result.metrics["specificity"].value,
            "accuracy": result.metrics["accuracy"].value,
            **vars(result.confusion),
        }[metric]

    check("aSAH.csv", compute)


def test_two_classes():
    def compute(table, figure):
        truth, scores = table["truth"], table["Class1"].astype(float)
        matrix = metrics.ConfusionMatrix.from_labels(truth, table["predicted"], positive="Class1")
        others = {
            "f0.5": matrix.fbeta(0.5),
            "cohen_kappa": matrix.kappa,
            "roc_auc": metrics.roc_auc_score(truth == "Class1", scores),
            "average_precision": metrics.average_precision_score(truth, scores, pos_label="Class1"),
            "log_loss": metrics.log_loss(truth == "Class1", scores),
        }
        return others.get(figure["metric"]) or getattr(matrix, figure["metric"])

    check("two_class_example.csv", compute)


def test_four_classes():
    def compute(table, figure):
        rows = table["Resample"] == figure["fold"] if "fold" in figure else slice(None)
        truth, predicted = table["obs"][rows], table["pred"][rows]
        scores = np.column_stack([table[label] for label in sorted(set(truth))]).astype(float)[rows]
        average = figure.get("average", "").split(" ")[0]
        if average == "hand_till":
            return metrics.roc_auc_score(truth, scores, multi_class="ovo")
        function, output, options = {
            "f1": (metrics.f1_score, predicted, {}),
            "f0.5": (metrics.fbeta_score, predicted, {"beta": 0.5}),
            "precision": (metrics.precision_score, predicted, {}),
            "recall": (metrics.recall_score, predicted, {}),
            "accuracy": (metrics.accuracy_score, predicted, {}),
            "cohen_kappa": (metrics.cohen_kappa_score, predicted, {}),
            "mcc": (metrics.matthews_corrcoef, predicted, {}),
            "roc_auc": (metrics.roc_auc_score, scores, {"multi_class": "ovr"}),
            "average_precision": (metrics.average_precision_score, scores, {}),
            "log_loss": (metrics.log_loss, scores, {}),
        }[figure["metric"]]
        return function(truth, output, **options, **({"average": average} if average else {}))

    check("hpc_cv.csv", compute)


def test_mock_scores():
    def compute(table, _):
        return (
            evaluate_arrays(table["labels"], scores=table["predictions"]).metrics["roc_auc"].value
        )

    check("ROCR_simple.csv", compute)
