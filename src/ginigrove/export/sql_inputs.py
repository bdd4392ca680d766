"""The user's own columns, turned into the model's features inside an SQL query."""

import math

from ginigrove.export.formulas import date_parts, level_spellings
from ginigrove.export.sql_query import Query, case, identifier, listed, literal
from ginigrove.tables.columns.schema import Column, Schema

_DOUBLE = "DOUBLE PRECISION"
_MARKERS = ("", "-", "--", ".", "..", "?", "na", "n/a", "nan", "nat", "none", "null", "#n/a")
_DIGITS = "0123456789"


class ColumnReader:
    """Reads columns of any SQL type, and gathers the conditions under which a row is `readable`."""

    def __init__(self, query: Query, schema: Schema, dialect: str | None) -> None:
        self._query, self._schema, self._dialect = query, schema, dialect
        self._markers = listed(
            dict.fromkeys([*_MARKERS, *(own.strip().lower() for own in schema.missing)])
        )
        self._numbers: dict[str, str] = {}
        self.readable: list[str] = []

    def features(self) -> list[str]:
        """Add each feature. A missing cell is NULL, and a category is the number of its level."""
        features = []
        for column in self._schema.used:
            if column.kind == "category":
                features.append(self._level(column))
            elif column.kind == "date":
                days, seconds = self.moment(column.name)
                parts = date_parts(self._query.op, f"({days} * 86400.0 + {seconds})")
                features += [self._query.column("x", parts[part]) for part in column.parts]
            else:
                features.append(self.number(column.name))
        return features

    def number(self, name: str) -> str:
        if name in self._numbers:
            return self._numbers[name]
        text = self._query.read("text", f"LOWER({_text(name)})")
        # SQLite would read 1,250 as 1 and $5 as 0, where the others raise an error.
        rest = f"LTRIM(LTRIM({text}, '+-'), '.{_DIGITS}')"
        is_plain = (
            f"LTRIM({text}, '.e+-') <> '' AND {text} NOT LIKE '%.%.%' AND "
            f"({rest} = '' OR {rest} LIKE 'e_%' AND LTRIM({rest}, 'e+-{_DIGITS}') = '')"
        )
        # By way of text, a REAL keeps the decimals that it shows. SQLite's text would lose digits.
        by_text = self._dialect in ("duckdb", "postgresql")
        cell = text if by_text else self._query.read("cell", f"c.{identifier(name)}")
        value = f"CAST({cell} AS {_DOUBLE})"
        if markers := list(filter(math.isfinite, self._schema.missing_numbers)):
            value = case([(f"{value} NOT IN {listed(markers)}", value)])
        self.readable.append(self._read_check(text, is_plain))
        self._numbers[name] = self._query.column("x", case([(is_plain, value)]))
        return self._numbers[name]

    def _read_check(self, text: str, is_sound: str) -> str:
        return f"COALESCE({text} IN {self._markers} OR ({is_sound}), TRUE)"

    def _level(self, column: Column) -> str:
        spellings = level_spellings(column, self._schema.missing)
        # Databases agree on the lower case of ASCII alone.
        lower = {s: n for s, n in spellings.items() if s.isascii() and s == s.lower().strip()}
        exact = {s: n for s, n in spellings.items() if s == s.strip()}
        exact = {s: n for s, n in exact.items() if not s.isascii() or lower.get(s.lower()) != n}
        text = _text(column.name)
        codes = "CAST(NULL AS INTEGER)"
        for own, of in ((lower, f"LOWER({text})"), (exact, text)):
            codes = case(((literal(s), str(n)) for s, n in own.items()), codes, of)
        return self._query.read("x", codes)

    def moment(self, name: str) -> tuple[str, str]:
        """Return a date's day from 1970 on its own clock, and its seconds from then on UTC's.

        Every database writes a date as ISO 8601 text, and so that is what is read.
        """
        query = self._query
        shape = text = query.read("text", f"LOWER({_text(name)})")
        for digit in _DIGITS[1:]:
            shape = f"REPLACE({shape}, '{digit}', '0')"
        shape = query.column("shape", f"REPLACE(REPLACE({shape}, 't', ' '), '+', '-')")
        tail = f"LTRIM(SUBSTR({shape}, 20), '.0') IN ('', 'z', '-00', '-0000', '-00:00')"
        is_iso = (
            f"{shape} IN ('0000-00-00', '0000-00-00 00:00') OR "
            f"({shape} LIKE '0000-00-00 00:00:00%' AND {tail})"
        )
        self.readable.append(self._read_check(text, is_iso))
        iso = query.column("date", case([(f"{text} NOT IN {self._markers} AND ({is_iso})", text)]))
        zone = f"LTRIM(SUBSTR({iso}, 20), '.{_DIGITS}')"

        def field(source: str, start: int, length: int | str = 2) -> str:
            return f"CAST('0' || SUBSTR({source}, {start}, {length}) AS {_DOUBLE})"

        # Years begin in March, which puts the leap day last. 1970 is 719,468 days after the year 0.
        months = query.column("months", f"12 * {field(iso, 1, 4)} + {field(iso, 6)} - 3")
        year = f"FLOOR({months} / 12)"
        days = (
            f"365 * {year} + FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400) "
            f"+ FLOOR((153 * ({months} - 12 * {year}) + 2) / 5) + {field(iso, 9)} - 719469"
        )
        bare = f"REPLACE({zone}, ':', '')"
        sign = case([(f"{zone} LIKE '-%'", "-1")], "1")
        digits = f"LENGTH(SUBSTR({iso}, 18)) - LENGTH({zone})"
        seconds = (
            f"3600 * {field(iso, 12)} + 60 * {field(iso, 15)} + {field(iso, 18, digits)} "
            f"- {sign} * (3600 * {field(bare, 2)} + 60 * {field(bare, 4)})"
        )
        return query.column("days", days), query.column("seconds", seconds)


def _text(name: str) -> str:
    # SQLite would take a lone quoted name that the table lacks for a string.
    return f"TRIM(CAST(c.{identifier(name)} AS TEXT))"
