"""Scored rows for the tests of weights, rules and subgroups."""

import numpy as np
from scipy.special import expit, softmax


def two_classes(rows=400, seed=0):
    """The truth, and calibrated probabilities with ties."""
    random = np.random.default_rng(seed)
    scores = np.clip(np.round(expit(1.5 * random.normal(size=rows) - 1.2), 2), 0.01, 0.99)
    return random.random(rows) < scores, scores


def three_classes(rows=400, seed=0):
    random, shares = np.random.default_rng(seed), np.array([0.7, 0.2, 0.1])
    truth = random.choice(3, rows, p=shares)
    signal = 1.5 * (random.normal(size=(rows, 3)) + 1.5 * np.eye(3)[truth])
    return truth, softmax(signal + np.log(shares), axis=1)


def numbers(value, path=""):
    """Every leaf of a `to_dict`, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in numbers(item, f"{path}/{key}").items()}
