"""Fitting the words member: a vocabulary for each text column, and one logistic model on all."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ginigrove.learners.fit.ridge import Linear, fit_ridge
from ginigrove.learners.fit.task import FittedMember, Indices, Task, by_folds
from ginigrove.learners.fit.unknown import missing_offsets, scored_sample
from ginigrove.learners.member import Floats
from ginigrove.learners.words import ColumnWords, Vocabulary, WordsMember, is_rare, terms_of
from ginigrove.runtime.text import counted

_MOST_TERMS, _MOST_COEFFICIENTS = 100_000, 1_000_000
_FIRST_C = 4.0


def fit_words(task: Task) -> FittedMember | None:
    """Fit the words member, or return None if every term is rare."""
    texts, most = task.inputs.texts, min(_MOST_TERMS, _MOST_COEFFICIENTS // task.n_classes)
    found = {column: _vocabulary(cells, task.parts, most) for column, cells in texts.items()}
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
    kept = _with_missing_terms(member(whole), task)
    return by_folds(task, kept, list(map(member, of_folds)), description)


def _with_missing_terms(member: WordsMember, task: Task) -> WordsMember:
    """Give each column that had no blank cell a term for one, which averages over its texts."""
    sample = scored_sample(member, task)

    def blanked(column: int) -> Floats:
        if (own := member.columns.get(column)) is None:
            return sample.log_odds
        return sample.log_odds - own.sums(sample.inputs.texts[column]) + own.sums([None])

    offsets = missing_offsets(task, sample, blanked)
    columns = {
        column: own._replace(missing=offsets[column]) for column, own in member.columns.items()
    }
    return WordsMember(columns, member.intercept)


def _vocabulary(texts: Sequence[str | None], parts: Indices, most: int) -> Vocabulary:
    """Choose the `most` commonest terms, with no rare one. The folds share this vocabulary.

    `parts` divides the rows and keeps each group whole. A term must occur in two of the parts, so
    the terms of one customer are left out, however many rows that customer has.
    """
    rows, parts_with_term = Counter[str](), Counter[str]()
    for part in np.unique(parts):
        own = (texts[row] for row in np.flatnonzero(parts == part).tolist())
        in_part = Counter(term for text in own for term in set(terms_of(text)))
        rows.update(in_part)
        parts_with_term.update(in_part.keys())
    shared = (term for term, count in parts_with_term.items() if count > 1)
    common = sorted(term for term in shared if not is_rare(term, rows[term]))
    terms = sorted(common, key=rows.__getitem__, reverse=True)[:most]
    counts = np.array([*map(rows.get, terms), 1])
    return Vocabulary(terms, 1 + np.log((1 + len(texts)) / (1 + counts)))
