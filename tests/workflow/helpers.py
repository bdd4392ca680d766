"""Small seeded tables, and training that does not raise its warnings."""

import warnings
from datetime import date, timedelta

import numpy as np
import polars as pl

import ginigrove
from ginigrove.workflow.model.model import state_of
from ginigrove.workflow.model.storage import model_bytes


def customers(rows=400, seed=0, labels=("ok", "fraud"), cuts=(1.0,), noise=0.7):
    """The last class is the rarest. It follows `amount` and `city`, and nothing else."""
    random = np.random.default_rng(seed)
    amount = random.normal(size=rows).round(4)
    city = random.choice(["ant", "bee", "cat"], rows)
    signal = amount + 0.8 * (city == "cat") - 0.3 + noise * random.normal(size=rows)
    return pl.DataFrame(
        {
            "amount": amount,
            "age": random.integers(18, 80, rows),
            "city": city,
            "y": [labels[code] for code in np.digitize(signal, cuts)],
        }
    )


def three_classes(rows=400, seed=0):
    return customers(rows, seed, ("low", "mid", "top"), (-0.3, 0.9))


def dated(rows, seed=0, start=date(2025, 1, 1), days=181):
    steps = np.random.default_rng(seed + 50).integers(0, days, rows).tolist()
    return customers(rows, seed).with_columns(day=pl.Series([start + timedelta(n) for n in steps]))


def quietly(work, *arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ginigrove.DataWarning)
        return work(*arguments, **keywords)


def train(frame, target="y", trees=40, **options):
    return quietly(ginigrove.train, frame, target, trees=trees, **options)


def codes(result):
    return [notice.code for notice in getattr(result, "evaluation", result).warnings]


def saved_bytes(model):
    return model_bytes(state_of(model))
