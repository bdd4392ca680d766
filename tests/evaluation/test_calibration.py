"""Calibration recovers known probabilities and keeps the ranking."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax

from ginigrove.evaluation import calibration as module
from ginigrove.evaluation.calibration import (
    Calibration,
    ClassCalibration,
    fit_calibration,
    fit_class_calibration,
)
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.records import to_json
from tests.evaluation.choosing import choose_threshold

pytestmark = pytest.mark.filterwarnings("error")
ROWS = 20_000


def forest_like(kind):
    """Labels, scores as shares of 100 votes, and the true probabilities."""
    random = np.random.default_rng(0)
    odds = 2 * random.normal(size=ROWS) - (9 if kind == "very rare" else 3.5)
    truth = random.random(ROWS) < expit(odds)
    share = {
        "plain": expit(odds),
        "balanced": expit(odds + 2.3),
        "very rare": expit(odds + 7),
        "noise": random.random(ROWS),
        "reversed": expit(-odds),
        "separated": truth * 1.0,
        "constant": np.zeros(ROWS),
    }[kind]
    return truth, random.binomial(100, share) / 100, expit(odds)


@pytest.mark.parametrize(
    "kind", ["plain", "balanced", "very rare", "noise", "reversed", "separated", "constant"]
)
def test_the_map_rises_and_matches_the_rate(kind):
    truth, scores, _ = forest_like(kind)
    calibration = fit_calibration(truth, scores)
    curve = calibration.apply(np.linspace(0, 1, 10_001))
    assert curve[0] > 0 and (np.diff(curve) > 0).all() and curve[-1] <= 1
    assert calibration.apply(scores).mean() == pytest.approx(truth.mean(), abs=2e-6)
    assert Calibration.from_dict(to_json(calibration)) == calibration


@pytest.mark.parametrize("kind", ["plain", "balanced"])
def test_true_probabilities_are_recovered(kind):
    truth, scores, real = forest_like(kind)
    fitted = fit_calibration(truth, scores).apply(scores)
    for band in np.array_split(np.argsort(scores), 20):
        assert fitted[band].mean() == pytest.approx(real[band].mean(), abs=0.02)


def test_a_few_separated_rows_do_not_give_certainty():
    low, high = fit_calibration(np.arange(6) > 2, np.arange(6) // 3).apply([0, 1])
    assert (low, high) == pytest.approx((0.1, 0.9), abs=1e-3)


def test_repeats_shift_the_rate():
    truth, scores, _ = forest_like("plain")
    weights = np.where(truth, 5.0, 1.0)
    fitted = fit_calibration(truth, scores, weights).apply(scores)
    assert np.average(fitted - truth, weights=weights) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("kind", ["balanced", "noise", "separated"])
def test_both_thresholds_flag_the_same_rows(kind):
    truth, scores, _ = forest_like(kind)
    calibration = fit_calibration(truth, scores)
    chosen = choose_threshold(truth, calibration.apply(scores)).threshold
    for threshold in (chosen, -1, 0, 0.5, 1, 2, *calibration.apply([0, 0.3, 1])):
        raw = calibration.raw_threshold(threshold)
        beside = raw + np.arange(-500, 500) * np.array([[np.spacing(raw)], [1e-13]])
        probes = np.clip(np.append(scores, beside), 0, 1)
        assert np.array_equal(probes >= raw, calibration.apply(probes) >= threshold)


def test_many_classes_recover_their_probabilities():
    random = np.random.default_rng(0)
    evidence = random.normal(size=(ROWS, 4))
    real = softmax(1.5 * evidence + [2, 0, -1, -4], axis=1)
    codes = random.multinomial(1, real).argmax(axis=1)
    scores = softmax(evidence, axis=1)
    calibration = fit_class_calibration(codes, scores)
    fitted = calibration.apply(scores)
    assert fitted.sum(axis=1) == pytest.approx(1)
    assert fitted.mean(axis=0) == pytest.approx(np.bincount(codes) / ROWS, abs=1e-4)
    assert np.abs(fitted - real).mean() < 0.01
    assert np.array_equal(calibration.apply(scores[7:8]), fitted[7:8])
    assert ClassCalibration.from_dict(to_json(calibration)) == calibration


def test_many_separated_classes_and_one_without_rows():
    codes = np.arange(60) % 3
    fitted = fit_class_calibration(codes, np.eye(4)[codes]).apply(np.eye(4)[:3])
    assert (fitted.diagonal() > 0.9).all() and (fitted.diagonal() < 0.99).all()


def test_bad_input():
    with pytest.raises(InputError, match="both classes"):
        fit_calibration(np.zeros(2, bool), np.array([0.1, 0.2]))
    for data in ({"a": -1, "b": 1, "c": 0}, {"a": 1, "b": 1, "c": None}, {"a": 1}, []):
        with pytest.raises(InputError, match="malformed"):
            Calibration.from_dict(data)
    with pytest.raises(InputError, match="malformed"):
        ClassCalibration.from_dict({"power": 1, "offsets": [0, None, 0]})


def test_the_fit_is_as_likely_as_scipys(monkeypatch):
    ours, gaps = module._minimise, []

    def both(loss, start, slopes):
        bounds = [(0.01, 50)] * slopes + [(None, None)] * (len(start) - slopes)
        found = ours(loss, start, slopes)
        assert all(0.01 <= slope <= 50 for slope in found[:slopes])
        gaps.append(loss(np.array(found))[0] - minimize(loss, start, jac=True, bounds=bounds).fun)
        return found

    monkeypatch.setattr(module, "_minimise", both)
    random = np.random.default_rng(1)
    for rows, classes, strength, slope in product((8, 900), (2, 7), (0, 1, 30), (-1, 0.02, 1, 9)):
        evidence = random.normal(size=(rows, classes))
        codes = random.multinomial(1, softmax(strength * evidence, axis=1)).argmax(axis=1)
        codes[:2], scores = (0, 1), softmax(slope * evidence, axis=1)
        fit_calibration(codes == 1, scores[:, 1])
        fit_class_calibration(codes, scores)
    assert len(gaps) == 96 and max(gaps) < 1e-8


@pytest.mark.parametrize(
    "parameters", [(0.01, 0.01, -3), (1.3, 0.4, 0.2), (50, 50, -9), (2, 9, 30)]
)
def test_the_map_follows_its_formula_and_never_falls_alone_or_in_a_batch(parameters):
    (a, b, c), calibration = parameters, Calibration(*parameters)
    starts = np.random.default_rng(2).integers(2**40 - 300, size=(300, 1))
    scores = np.sort((starts + np.arange(300)).ravel()) / 2**40
    found = calibration.apply(scores)
    odds = a * np.log(scores + 0.005) - b * np.log(1 - scores + 0.005) + c
    assert np.abs(found - ((1 - 1e-6) * expit(odds) + 1e-6 * scores)).max() < 1e-14
    assert (np.diff(found) >= 0).all()
    assert [calibration.apply(score) for score in scores[::301]] == found[::301].tolist()
    assert np.array_equal(calibration.apply(scores[::-7]), found[::-7])
