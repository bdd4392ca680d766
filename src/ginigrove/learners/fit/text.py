"""Fitting the words member: a vocabulary for each text column, and one logistic model on all."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ginigrove.learners.fit.ridge import Linear, fit_ridge
from ginigrove.learners.fit.task import FittedMember, Task, by_folds
from ginigrove.learners.words import ColumnWords, Vocabulary, WordsMember, terms_of
from ginigrove.runtime.text import counted

_MOST_TERMS, _MOST_COEFFICIENTS = 100_000, 1_000_000
_FIRST_C = 4.0


def fit_words(task: Task) -> FittedMember | None:
    """None if no term recurs."""
    texts, most = task.inputs.texts, min(_MOST_TERMS, _MOST_COEFFICIENTS // task.n_classes)
    found = {column: _vocabulary(cells, most) for column, cells in texts.items()}
    if not (vocabularies := {column: own for column, own in found.items() if own.terms}):
        return None
    parts = []
    for column, vocabulary in vocabularies.items():
        rows, terms, values = vocabulary.weigh(texts[column])
        shape = len(task.codes), len(vocabulary.terms)
        parts.append(sparse.csr_array((values, (rows, terms)), shape))
    design = sparse.hstack(parts, "csr")
    whole, of_folds, c = fit_ridge(design, np.zeros(design.shape[1]), task, _FIRST_C)
    means = task.weights @ design / task.weights.sum()

    def member(linear: Linear) -> WordsMember:
        columns, end = {}, 0
        for column, vocabulary in vocabularies.items():
            own = slice(end, end := end + len(vocabulary.terms))
            coefficients = linear.coefficients[own]
            columns[column] = ColumnWords(vocabulary, coefficients, means[own] @ coefficients)
        return WordsMember(columns, linear.intercept + means @ linear.coefficients)

    description = f"logistic regression on {counted(design.shape[1], 'term')}, C={c:.2g}"
    return by_folds(task, member(whole), list(map(member, of_folds)), description)


def _vocabulary(texts: Sequence[str | None], most: int) -> Vocabulary:
    """The commonest terms, or none if none recurs. It uses no label, so the folds share it."""
    rows = Counter(term for text in texts for term in set(terms_of(text)))
    if max(rows.values(), default=0) < 2:
        return Vocabulary([], np.ones(1))
    terms = sorted(sorted(rows), key=rows.__getitem__, reverse=True)[:most]
    counts = np.array([*map(rows.get, terms), 1])
    return Vocabulary(terms, 1 + np.log((1 + len(texts)) / (1 + counts)))
