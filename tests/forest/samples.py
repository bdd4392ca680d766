import numpy as np

from ginigrove.forest.explain.sample import OutOfBagSample


def held_out_sample(forest, X, y):
    """Every row, marked with the trees that drew it."""
    rows = np.argsort(y, kind="stable")
    in_bag = [np.isin(rows, bag) for bag in forest.estimators_samples_]
    packed = np.packbits(in_bag, axis=1, bitorder="little")
    labels = y[rows].astype(np.int32)
    return OutOfBagSample(forest._encode(X[rows]), labels, rows, packed, np.bincount(y))
