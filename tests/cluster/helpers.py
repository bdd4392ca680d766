import logging
from contextlib import contextmanager

import numpy as np
import polars as pl
from distributed import Client, LocalCluster


@contextmanager
def workers(count):
    """Real processes on the loopback address."""
    cluster = LocalCluster(
        n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        memory_limit="2GB", silence_logs=logging.CRITICAL,
    )  # fmt: skip
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


def payments(rows, seed=0, base=-3.5):
    random = np.random.default_rng(seed)
    amount, noise = random.normal(size=(2, rows)).round(3)
    city = random.integers(0, 6, rows)
    odds = np.exp(base + 2 * amount + (city == 1))
    return pl.DataFrame(
        {
            "amount": amount,
            "noise": pl.Series(np.where(noise > 1, np.nan, noise), nan_to_null=True),
            "city": np.array(["Oslo", "Lima", "서울", "Pune", "Kyiv", "Graz"])[city],
            "y": np.where(random.random(rows) < odds / (1 + odds), "fraud", "fine"),
        }
    )


def graded(rows, seed=0):
    table = payments(rows, seed)
    level = table["amount"].to_numpy() + np.random.default_rng([seed, 1]).normal(size=rows) / 2
    return table.with_columns(y=np.array(["low", "mid", "top"])[np.digitize(level, [-0.3, 1.2])])


def save_parts(table, folder, count=4, suffix="parquet"):
    folder.mkdir(parents=True)
    for number, part in enumerate(table.iter_slices(-(-len(table) // count))):
        getattr(part, f"write_{suffix}")(folder / f"part.{number}.{suffix}")
    return folder
