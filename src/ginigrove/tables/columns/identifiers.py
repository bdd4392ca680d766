"""Telling ids, row numbers and free text from columns that can predict."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

_ID_WORDS = {"id", "ids", "uuid", "guid", "identifier", "rownames", "rowname", "mrn", "ssn"}
_WEAK_ID_WORDS = {"no", "nr", "nbr", "num", "number", "key", "index", "idx", "row", "unnamed"}
_JOINED_ID = re.compile(
    r"(cust(omer)?|client|user|patient|passenger|account|order|member|record|row|subject|sample"
    r"|case|person|employee|student|session|transaction|loan|device|item|product)id$|아이디$"
)
_PERSON = re.compile(
    r"(cust|customer|client|user|patient|passenger|account|member|subject|person|employee|student"
    r"|participant|respondent|household|borrower|applicant|cardholder|고객|환자|회원|사용자)"
    r"(id|no|nr|nbr|num|number|key|code|name|번호|명|아이디)?|(full)?name|e?mail|이름|성명"
)
_PRODUCT_OR_PLACE = {"product", "item", "sku", "store", "shop", "merchant", "branch", "template"}
_ROW_NUMBER_WORDS = {"index", "idx", "row", "rowname", "rownames", "unnamed", "column"}
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\da-zA-Z_]+")
_PROBE_ROWS = 2_000

FREE_TEXT, NOTES = "looks like free text", "holds notes"
NEARLY_UNIQUE = "has a different value in nearly every row"
ROW_NUMBER, SERIAL_NUMBER = SERIALS = "looks like a row number", "looks like a serial number"


def has_id_name(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)] or [""]
    return bool({words[0], words[-1]} & _ID_WORDS or _JOINED_ID.search(words[-1]))


def may_name_an_id(name: str) -> bool:
    words = _WORDS.findall(name) or [""]
    return has_id_name(name) or words[-1].lower() in _WEAK_ID_WORDS or name.endswith(("번호", "#"))


def names_a_person(name: str) -> bool:
    """Whether the name is such as `customer`, `patient_id` or `UserName`."""
    return bool(_PERSON.fullmatch("".join(_WORDS.findall(name)).lower()))


def names_a_product_or_place(name: str) -> bool:
    words = {word.lower().removesuffix("id") for word in _WORDS.findall(name)}
    return bool(words & _PRODUCT_OR_PLACE)


def names_row_numbers(name: str) -> bool:
    """Whether the name is one that pandas, R or an empty header cell gives to an index."""
    return bool({word.lower() for word in _WORDS.findall(name)} & _ROW_NUMBER_WORDS)


def is_free_text(texts: pl.Series) -> bool:
    """Whether the first texts have five words or more on average."""
    gaps = texts.drop_nulls().head(_PROBE_ROWS).str.count_matches(r"\S\s+\S")
    return bool(gaps.to_numpy().mean() >= 4)


def _named_and_varied(name: str, distinct: int, present: int) -> bool:
    """Whether a column has an id's name and nearly as many distinct values as rows.

    A code such as store_id, with a few hundred well-filled levels, is a category.
    """
    if present >= 5 and distinct >= 0.9 * present:
        return may_name_an_id(name)
    return has_id_name(name) and distinct >= max(50, present / 20)


def why_text_is_identifier(name: str, counts: Mapping[str, int], rows: int) -> str | None:
    """Return the reason to leave out a text column as an id or free text, or None to keep it."""
    distinct, present = len(counts), sum(counts.values())
    if _named_and_varied(name, distinct, present):
        return "looks like an identifier"
    # A value seen once teaches nothing about a new row.
    once = list(counts.values()).count(1)
    if distinct >= 5 and 2 * distinct > present and is_free_text(pl.Series(list(counts)).sort()):
        return FREE_TEXT
    if once >= 0.85 * present and present >= (5 if once == present else 20):
        return NEARLY_UNIQUE if 2 * present > rows else NOTES
    return None


def why_numbers_are_identifier(name: str, values: pl.Series) -> str | None:
    """Return the reason to leave out a column of whole numbers as an id, or None to keep it."""
    if may_name_an_id(name):
        present = values.drop_nulls()
        if _named_and_varied(name, present.n_unique(), len(present)):
            return "looks like an identifier"
    probe = values.head(_PROBE_ROWS).drop_nulls()
    if len(probe) < 5 or probe.n_unique() < len(probe):
        return None
    numbers = values.drop_nulls().to_numpy()
    if (np.diff(numbers) == 1).all():
        return ROW_NUMBER
    # Measurements packed this closely would repeat by chance many times; serial numbers never do.
    low, high = np.quantile(numbers.astype(np.float64), [0.25, 0.75])
    expected_repeats = len(numbers) ** 2 / (4 * max(high - low, 1))
    if expected_repeats > 10 and len(np.unique(numbers)) == len(numbers):
        return SERIAL_NUMBER
    return None
