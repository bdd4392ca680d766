"""How numbers are written in text: signs, currency, and which mark is the decimal one."""

import polars as pl

_CURRENCY = r"(?:(?:US|R|A|C)?\p{Sc}|USD|EUR|GBP|CHF|KRW|JPY|원)"
# (?-u) keeps \d to ASCII. With Unicode's digits, each pattern takes milliseconds to compile.
# Groups of two, as in the Indian 12,34,567, are allowed before the last group.
NUMBER_PATTERNS = {
    ".": r"(?-u)^[-+]?(?:\d*|[1-9]\d{0,2}(?:[, ']\d{2,3})*[, ']\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?$",
    ",": r"(?-u)^[-+]?(?:\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d*)?(?:[eE][-+]?\d+)?$",
}
_SAMPLE_CELLS = 20_000


def decimal_shown_by(frame: pl.DataFrame) -> str | None:
    """The decimal mark that most of the first text cells can only be read with."""
    names = [name for name, dtype in frame.schema.items() if dtype == pl.String][:200]
    if not names:
        return None
    texts = pl.concat(frame[names].head(_SAMPLE_CELLS // len(names)).get_columns())
    return decimal_shown(bare_numbers(texts.filter(texts.str.contains("[0-9][.,][0-9]"))))


def decimal_shown(texts: pl.Series) -> str | None:
    """Return the decimal mark under which more of the texts are numbers, or None on a tie."""
    points, commas = (texts.str.contains(NUMBER_PATTERNS[mark]).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def bare_numbers(texts: pl.Series, unit: str | None = None) -> pl.Series:
    """The texts with the sign first and without currency, percent or unit."""
    texts = (texts.str.strip_suffix(unit) if unit else texts).str.strip_chars()
    if not texts.str.contains(r"[^0-9.,+-]|.-$").any():
        return texts
    texts = texts.str.replace_all("[\u2212\u2013]", "-").str.replace_all("\u2019", "'")
    texts = texts.str.replace(r"^\((.+)\)$", "-$1").str.replace(r"^([^-]+)-$", "-$1")
    texts = texts.str.replace(rf"^([-+]?)\s*{_CURRENCY}\s*", "$1")
    return texts.str.replace(rf"\s*(?:{_CURRENCY}|%)$", "").str.replace(r"^\((.+)\)$", "-$1")
