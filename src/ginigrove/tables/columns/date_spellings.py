"""The rarer ways to write a date, a month or a quarter, rewritten into the usual ones."""

import polars as pl

_YEAR = r"((?:1[6-9]|2[01])\d\d)"
_MONTH = "((?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
_WEEKDAY = (
    r" ?\([월화수목금토일月火水木金土日](?:요일|曜日?)?\)"
    r"| ?.(?:요일|曜日)| ?(?:星期|周)[一二三四五六日天]"
)
# Each pattern and its replacement, applied in turn to lower-case text.
_REWRITES = {
    _WEEKDAY: "",
    r"^(\d+) ?[년年] ?(\d+) ?[월月] ?(\d+) ?[일日号] *": "${1}년${2}월${3} ",
    r"(\d) ?[시時时点] ?(\d+) ?[분分] ?(\d+) ?[초秒]$": "$1:$2:$3",
    r"(\d) ?[시時时点] ?(?:(\d+) ?[분分])?$": "$1:$2",
    r"( \d+):$": "$1:00",
    r" ?(?:오전|午前|上午) ?([0-9:.]+)$": " $1 am",
    r" ?(?:오후|午後|下午) ?([0-9:.]+)$": " $1 pm",
    r"([ap])\. ?m\.$": "${1}m",
    r" (\d\d?) ?([ap]m)$": " $1:00 $2",
    r"^(\d{4}-\d\d-\d\d)[ t](\d\d)$": "$1 $2:00",
    # Stata, SAS, web servers' logs, Oracle and C's ctime.
    rf"^(\d\d?){_MONTH}(\d+)": "$1 $2 $3",
    rf"^(\d\d?[ /]{_MONTH}[ /]\d+):": "$1 ",
    r" (\d\d)\.(\d\d)\.(\d\d(?:\.\d+)? [ap]m)$": " $1:$2:$3",
    rf"^[a-z]{{3}} {_MONTH} +(\d\d?) ([0-9:]+(?: \S+)?) (\d{{4}})$": "$1 $2 $4 $3",
    r"^(\d{4})(\d\d)(\d\d)[t ](\d\d):?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^(\d{4})(\d\d)(\d\d)[t ](\d\d):?(\d\d)": "$1-$2-$3 $4:$5",
    # A month stands for its first day.
    rf"^{_YEAR}(?:[-/](\d\d)|m(\d\d?)| ?[년年] ?(\d\d?) ?[월月]|[- ]{_MONTH})$": "$1-$2$3$4$5-01",
    rf"^(?:{_MONTH}\.?[-/ ,]*|(\d\d?)/|(\d\d)-){_YEAR}$": "$4-$1$2$3-01",
}
_QUARTERS = (
    rf"^{_YEAR}(?:[-/ ]?q([1-4])|[- ]([1-4])q| ?[년年]? ?第?([1-4]) ?(?:분기|季度|四半期))$",
    rf"^(?:q([1-4])|([1-4])q)[-/ ]?{_YEAR}$",
)
_SHORT_MONTH = rf"^{_MONTH}-(\d\d)$"
_DATE_LIKE = "|".join(
    [
        r"\d ?[년年].*\d ?[월月]|\d ?[월月] ?\d+ ?[일日]",
        rf"(?:^|\s){_YEAR}(?:[-/.]\d\d?[-/.]\d|-?w\d\d)",
        rf"(?:^|\s)\d\d?(?:[-/.]\d\d?[-/.]{_YEAR}|/\d\d?/\d\d(?:\s|$))",
        rf"(?:^|\s)\d\d?[-./ ]+(?:de )?[^\x00-@]{{3,10}}[-./ ]+(?:de )?{_YEAR}",
        rf"^\d\d?[- ]{_MONTH}$|(?:^|\s){_MONTH}[- ']+\d\d?(?:[\s,]|$)",
    ]
)
_LONGEST_DATE = 50


def in_usual_spelling(texts: pl.Series, short_months: bool) -> pl.Series:
    """The lower-case texts, with each rarer spelling of a date as one that `dates` reads.

    `Nov-19` could be a month or a day. It is taken for a month under `short_months`, or if
    another such text has a number that no day has.
    """
    text = pl.col("text")
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace(_ascii_digits(pattern), replacement)
    for quarter, month in enumerate(("01", "04", "07", "10"), 1):
        text = text.str.replace(rf"^([0-9]{{4}})q{quarter}$", f"$1-{month}-01")
    years = texts.str.extract(_ascii_digits(_SHORT_MONTH), 2).cast(pl.Int8)
    if short_months or (~years.is_between(1, 31)).any():
        text = text.str.replace(_ascii_digits(_SHORT_MONTH), "$1 1 $2")
    return _quarters(texts).to_frame("text").select(text.str.strip_chars()).to_series()


def are_quarters(texts: pl.Series) -> bool:
    """Whether most of the texts name a quarter, as `2024Q1` and `Q1 2024` do."""
    found = _quarters(texts.str.to_lowercase()).str.contains("^[0-9]{4}q[1-4]$")
    return 2 * found.sum() > found.count()


def resemble_dates(texts: pl.Series) -> pl.Series:
    """Return the texts that a person would take for dates, whether or not they can be parsed."""
    is_like = texts.str.to_lowercase().str.contains(_ascii_digits(_DATE_LIKE))
    return texts.filter(is_like & (texts.str.len_chars() <= _LONGEST_DATE))


def _quarters(texts: pl.Series) -> pl.Series:
    """The texts, with each quarter as `2024q1`."""
    year_first, year_last = map(_ascii_digits, _QUARTERS)
    return texts.str.replace(year_first, "${1}q$2$3$4").str.replace(year_last, "${3}q$1$2")


def _ascii_digits(pattern: str) -> str:
    return pattern.replace(r"\d", "[0-9]")  # Unicode's digits would take long to compile.
