"""A logistic model on the TF-IDF of free text's words, or of its character n-grams."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, repeat
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.encoding import Encoding
from ginigrove.forest.storage import Arrays
from ginigrove.learners.member import (
    Contributions,
    Floats,
    Inputs,
    Ints,
    checked_floats,
    count_outputs,
    require,
)

# Scripts that put no spaces between words, or that join particles to them: Thai and Lao, Myanmar,
# Khmer, kana, Han, and Hangul.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\U00020000-\U0003ffff\u1100-\u11ff\uac00-\ud7a3"
)
# `\w` lacks the accents and vowel signs of Latin, Hebrew, Arabic and the scripts of India.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
# These include currencies and emoji.
_SIGNS = "!?%$\u00a3\u00a5\u20a0-\u20bf\u2600-\u27bf\U0001f300-\U0001faff"
_LONGEST_NGRAM, _MOST_NAMED = 3, 20
# A term of fewer rows could be a name. A number that recurs is still likely to be one person's.
_FEWEST_ROWS, _FEWEST_ROWS_OF_A_NUMBER = 5, 20
_HASHED = "#"  # This begins the hash of a term, and never a term itself.


@cache
def _token_pattern() -> re.Pattern[str]:
    # Compiled on first use, since such wide ranges take milliseconds.
    return re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_MARKS}])+|[{_SIGNS}])")


def terms_of(text: str | None) -> list[str]:
    """List the text's words and word pairs in lower case, and the n-grams of its unspaced runs."""
    tokens = _token_pattern().findall(unicodedata.normalize("NFKC", text or "").casefold())
    terms = [word for _, word in tokens if word]
    terms += [f"{one} {two}" for (_, one), (_, two) in pairwise(tokens) if one and two]
    for run in (run for run, _ in tokens if run):
        for size in range(1, _LONGEST_NGRAM + 1):
            terms += [run[start : start + size] for start in range(len(run) - size + 1)]
    return terms


def is_rare(term: str, rows: int) -> bool:
    """Whether a term that occurs in only `rows` rows is rare enough to identify a person."""
    if rows >= _FEWEST_ROWS_OF_A_NUMBER:
        return False
    return rows < _FEWEST_ROWS or any(map(str.isdigit, term))


def _hashed(term: str) -> str:
    return _HASHED + hashlib.blake2b(term.encode(), digest_size=8).hexdigest()


class TermWeights(NamedTuple):
    """A sparse matrix of rows by terms, in the order of the rows."""

    rows: NDArray[np.intp]
    terms: NDArray[np.intp]
    values: Floats


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms of one text column."""

    terms: Sequence[str]
    idf: Floats  # The idf of each term, and lastly that of any other term.

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.terms)}

    @cached_property
    def _has_hashes(self) -> bool:
        return any(term.startswith(_HASHED) for term in self.terms)

    def keys(self, terms: Iterable[str]) -> Iterable[str]:
        """The terms as the vocabulary would list them: each as itself, or else as its hash."""
        if not self._has_hashes:
            return terms
        return [term if term in self._places else _hashed(term) for term in terms]

    def stored_terms(self) -> list[str]:
        """The terms for a model file, with a hash in place of each rare one.

        Only a model of format 2 has rare terms, and it needs them to predict as it did.
        """
        # The last idf is that of a term of one row, which gives the rows of every other term.
        rows = np.rint(2 * np.exp((self.idf[-1] - self.idf[:-1]).clip(max=40)) - 1).tolist()
        return [
            _hashed(term) if is_rare(term, count) and not term.startswith(_HASHED) else term
            for term, count in zip(self.terms, rows, strict=True)
        ]

    def weigh(self, texts: Iterable[str | None]) -> TermWeights:
        """Weigh the texts' terms by (1 + log count) * idf, with each row scaled to length 1.

        Unknown terms count toward the length, as a held-out row's own terms did in training.
        """
        sizes, places, counts = [], list[int](), list[int]()
        unknown = len(self.terms)
        for text in texts:
            found = Counter(terms_of(text))
            sizes.append(len(found))
            places += map(self._places.get, self.keys(found), repeat(unknown))
            counts += found.values()
        rows, terms = np.repeat(np.arange(len(sizes)), sizes), np.array(places, np.intp)
        values = (1 + np.log(np.array(counts, np.float64))) * self.idf[terms]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        is_known = terms < unknown
        return TermWeights(rows[is_known], terms[is_known], values[is_known])


class ColumnWords(NamedTuple):
    vocabulary: Vocabulary
    coefficients: Floats  # Terms by outputs.
    mean: Floats  # For each output, the mean of the column's sum over the training rows.
    missing: Floats | float = 0.0  # For each output, what a blank cell adds if training had none.

    def sums(self, texts: Sequence[str | None]) -> Floats:
        """Return what each text adds to the log odds, less the mean, as rows by outputs."""
        rows, terms, values = self.vocabulary.weigh(texts)
        sums = [np.bincount(rows, values * own[terms], len(texts)) for own in self.coefficients.T]
        centred = np.column_stack(sums) - self.mean
        centred[np.array([text is None for text in texts], bool)] += self.missing
        return centred


@dataclass(frozen=True, eq=False)
class WordsMember:
    kind: ClassVar[str] = "words"
    columns: dict[int, ColumnWords]  # The keys are columns of the matrix.
    intercept: Floats  # There is one for each output.

    def log_odds(self, inputs: Inputs, threads: int) -> Floats:
        parts = (own.sums(inputs.texts[column]) for column, own in self.columns.items())
        return sum(parts, self.intercept)

    def contributions(
        self, inputs: Inputs, origins: Ints, outputs: Ints, threads: int
    ) -> Contributions:
        values, rows = np.zeros((len(outputs), int(origins.max()) + 1)), np.arange(len(outputs))
        for column, own in self.columns.items():
            values[:, origins[column]] = own.sums(inputs.texts[column])[rows, outputs]
        return Contributions(values, self.intercept[outputs])

    def words(self, text: str | None, column: int, output: int) -> list[tuple[str, float]]:
        """List the text's leading terms, with what each adds.

        No listed term is a part of another.
        """
        vocabulary, coefficients, *_ = self.columns[column]
        _, terms, values = vocabulary.weigh([text])
        found = terms_of(text)
        written = dict(zip(vocabulary.keys(found), found, strict=True))
        own = {
            written[vocabulary.terms[term]]: float(value * coefficients[term, output])
            for term, value in zip(terms, values, strict=True)
        }
        # An n-gram is credited with those inside it, so that words are named and not syllables.
        amounts = {
            term: amount
            if " " in term
            else sum(own.get(part, 0) for part in dict.fromkeys(terms_of(term)))
            for term, amount in own.items()
        }
        named = dict[str, float]()
        for term in sorted(amounts, key=lambda term: -abs(amounts[term]))[:_MOST_NAMED]:
            if not any(term in terms_of(other) or other in terms_of(term) for other in named):
                named[term] = amounts[term]
        return list(named.items())

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        arrays: Arrays = {"intercept": self.intercept}
        for column, (vocabulary, coefficients, mean, missing) in self.columns.items():
            terms = np.frombuffer("\n".join(vocabulary.stored_terms()).encode(), np.uint8)
            own: Arrays = {
                "terms": terms,
                "idf": vocabulary.idf,
                "coefficients": coefficients,
                "mean": mean,
                "missing": missing + np.zeros_like(mean),
            }
            arrays |= {f"{column}.{name}": array for name, array in own.items()}
        return {"columns": list(self.columns)}, arrays

    @classmethod
    def from_arrays(
        cls, stored: dict[str, Any], arrays: Arrays, encoding: Encoding, n_classes: int
    ) -> Self:
        columns, n_outputs = {}, count_outputs(n_classes)
        for column in stored["columns"]:
            terms = arrays[f"{column}.terms"].tobytes().decode().split("\n")
            idf = checked_floats(arrays, f"{column}.idf", len(terms) + 1)
            require(type(column) is int and idf.min() >= 1, "its words are malformed")
            missing = np.zeros(n_outputs)
            if f"{column}.missing" in arrays:  # Format 2 has no such term.
                missing = checked_floats(arrays, f"{column}.missing", n_outputs)
            columns[column] = ColumnWords(
                Vocabulary(terms, idf),
                checked_floats(arrays, f"{column}.coefficients", len(terms), n_outputs),
                checked_floats(arrays, f"{column}.mean", n_outputs),
                missing,
            )
        require(columns, "its words are malformed")
        return cls(columns, checked_floats(arrays, "intercept", n_outputs))
