"""Random inputs, with ties, weights and several label types, give scikit-learn's answers."""

import inspect
import itertools

import numpy as np
import pytest
from sklearn import metrics as reference

from ginigrove import metrics
from tests.evaluation.arrays import evaluate_arrays

pytestmark = pytest.mark.filterwarnings("ignore")
LABELS = ([0, 1, 2, 3], [-5, 9, 10, 20], ["10", "2", "ant", "bee"], [1.0, 2.0, 3.0, 4.0])
SEEDS = range(24)


class Case:
    def __init__(self, seed, classes):
        random = np.random.default_rng(seed)
        rows = int(random.integers(classes + 2, 60))
        self.labels = LABELS[seed % 4][:classes]
        shares = random.dirichlet(np.ones(classes), 2)
        self.truth = np.append(self.labels, random.choice(self.labels, rows - classes, p=shares[0]))
        self.predicted = random.choice(self.labels, rows, p=shares[1])
        votes = random.dirichlet(np.ones(classes), rows)
        self.scores = random.multinomial(5, votes) / 5 if seed % 5 < 3 else votes
        self.weights = random.random(rows) if seed % 3 else None
        if seed % 3 == 2:
            self.weights[classes::3] = 0

    def agree(self, name, output, **options):
        options.setdefault("sample_weight", self.weights)
        ours, theirs = (
            getattr(m, name)(self.truth, output, **options) for m in (metrics, reference)
        )
        for part in zip(ours, theirs, strict=True) if type(ours) is tuple else [(ours, theirs)]:
            assert np.shape(part[0]) == np.shape(part[1]), (name, options)
            np.testing.assert_allclose(*part, rtol=1e-12, atol=1e-12, err_msg=f"{name} {options}")


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if hasattr(reference, name)])
def test_arguments_and_defaults(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (metrics, reference))
    assert list(ours) == [key for key in theirs if theirs[key].default != "deprecated"]
    for key in list(ours)[2:]:
        assert repr(ours[key].default) == repr(theirs[key].default)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", SEEDS)
def test_predicted_labels(seed, classes):
    case = Case(seed, classes)
    averages = ["macro", "micro", "weighted", None] + ["binary"] * (classes == 2)
    subset = [None, case.labels[:0:-1], [*case.labels, case.labels[-1] * 7]][seed // 8]
    for name, average in itertools.product(("precision", "recall", "f1", "fbeta"), averages):
        options = {"beta": [0, 0.5, 2][seed % 3]} if name == "fbeta" else {}
        options |= {"pos_label": case.labels[seed % 2]} if average == "binary" else {}
        options["zero_division"] = ["warn", 0, 1, np.nan][seed // 2 % 4]
        case.agree(f"{name}_score", case.predicted, average=average, labels=subset, **options)
    case.agree("accuracy_score", case.predicted, normalize=seed < 12)
    case.agree("balanced_accuracy_score", case.predicted, adjusted=seed < 12)
    case.agree("matthews_corrcoef", case.predicted)
    penalty = [None, "linear", "quadratic"][seed // 2 % 3]
    case.agree("cohen_kappa_score", case.predicted, labels=subset, weights=penalty)
    normalize = [None, "true", "pred", "all"][seed // 3 % 4]
    case.agree("confusion_matrix", case.predicted, labels=subset, normalize=normalize)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_class_scores(seed):
    case = Case(seed, 2)
    scores, positive = case.scores[:, 1], case.labels[seed // 4 % 2]
    for name, drop in itertools.product(("roc_curve", "precision_recall_curve"), (True, False)):
        case.agree(name, scores, pos_label=positive, drop_intermediate=drop)
    case.agree("roc_auc_score", scores)
    case.agree("roc_auc_score", scores, max_fpr=0.3)
    case.agree("average_precision_score", scores, pos_label=positive)
    case.agree("brier_score_loss", scores, pos_label=positive)
    if not isinstance(positive, str):
        case.agree("brier_score_loss", scores)
    case.agree("log_loss", scores, normalize=seed < 12)


@pytest.mark.parametrize("seed", SEEDS)
def test_auc_counts_the_pairs_at_any_sign_and_magnitude(seed):
    random = np.random.default_rng(seed)
    sizes = np.array([0, 5e-324, 1e-323, 1, np.nextafter(1, 2), 3, np.finfo(float).max])
    scores = random.choice([sizes, -sizes, np.append(sizes, -sizes)][seed % 3], 3 + 2 * seed)
    truth = np.append([True, False], random.random(len(scores) - 2) < random.random())
    high, low = scores[truth, None], scores[~truth]
    expected = np.mean((high > low) + (high == low) / 2)
    assert metrics.roc_auc_score(truth, scores) == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize("seed", SEEDS)
def test_scores_for_each_class(seed):
    case = Case(seed, 4)
    for average in ("macro", "micro", "weighted", None):
        case.agree("roc_auc_score", case.scores, multi_class="ovr", average=average)
        case.agree("average_precision_score", case.scores, average=average)
    for average in ("macro", "weighted"):
        options = {"multi_class": "ovo", "average": average, "sample_weight": None}
        case.agree("roc_auc_score", case.scores, **options)
    case.agree("log_loss", case.scores)
    case.agree("brier_score_loss", case.scores)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", SEEDS[:12])
def test_face_values_of_an_evaluation(seed, classes):
    case = Case(seed, classes)
    result = evaluate_arrays(case.truth, scores=case.scores)
    if classes == 2:
        truth = case.truth == result.positive
        scores = case.scores[:, case.labels.index(result.positive)]
        predicted, average = scores >= result.threshold, "binary"
    else:
        truth, scores, average = case.truth, case.scores, "macro"
        predicted = np.array(case.labels)[scores.argmax(axis=1)]
        assert np.array_equal(result.matrix, reference.confusion_matrix(truth, predicted))
        own = [[c.precision.value, c.recall.value, c.f1.value, c.rows] for c in result.per_class]
        theirs = reference.precision_recall_fscore_support(truth, predicted, zero_division=np.nan)
        np.testing.assert_allclose(np.transpose(own), theirs, atol=1e-12)
    expected = {
        "f1": reference.f1_score(truth, predicted, average=average),
        "precision": reference.precision_score(truth, predicted, average=average),
        "recall": reference.recall_score(truth, predicted, average=average),
        "accuracy": reference.accuracy_score(truth, predicted),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, predicted),
        "mcc": reference.matthews_corrcoef(truth, predicted),
        "kappa": reference.cohen_kappa_score(truth, predicted),
        "roc_auc": reference.roc_auc_score(truth, scores, multi_class="ovr"),
        "average_precision": reference.average_precision_score(truth, scores),
    }
    found = {name: np.nan_to_num(result.metrics[name].face_value) for name in expected}
    assert found == pytest.approx(expected, abs=1e-12)
