import csv
import datetime
import gzip
import io
import random
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ginigrove.runtime.errors import InputError
from ginigrove.tables.io.reading import read_batches, read_table
from ginigrove.tables.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS
from ginigrove.tables.options import ReadOptions
from tests.tables.helpers import apply, codes, save, train

ROWS = range(24)
CLEAN = pl.DataFrame(
    {
        "amount": [None if row == 5 else row * 137.25 - 300 for row in ROWS],
        "city": [("Zürich", "New York", "São Paulo")[row % 3] for row in ROWS],
        "visits": [row * 7 % 5 for row in ROWS],
        "member": [row % 4 == 0 for row in ROWS],
        "joined": [datetime.date(2024, 1, 20) + datetime.timedelta(9 * row) for row in ROWS],
        "y": [row * row % 7 % 2 for row in ROWS],
    }
)
TEXT = CLEAN.write_csv()
HEADER, BODY = TEXT.split("\n", 1)
EXPECTED = train(CLEAN)

DIALECTS = {
    "plain": TEXT,
    "bom and crlf": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "bare cr": HEADER + "\r\n" + BODY.replace("\n", "\r"),
    "no final newline": TEXT.rstrip(),
    "blank lines": TEXT.replace("\n", "\n\n") + "  \n,,,,,\n",
    "tabs": CLEAN.write_csv(separator="\t"),
    "european": CLEAN.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y"),
    "american dates": CLEAN.write_csv(date_format="%m/%d/%Y"),
    "all quoted": CLEAN.write_csv(quote_style="always"),
    "padded": TEXT.replace(",", ", "),
    "r": CLEAN.write_csv(null_value="NA").replace("true", "TRUE").replace("false", "FALSE"),
    "title": "Customers, spring export\n\n" + TEXT,
    "separator line": "sep=;\n" + CLEAN.write_csv(separator=";"),
    "two headers": "X1,X2,X3,X4,X5,X6\n" + TEXT,
    "units row": f"{HEADER}\nEUR,,count,,day,\n{BODY}",
    "repeated header": CLEAN[:9].write_csv() + "Second half,,,,,\n" + CLEAN[9:].write_csv(),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separator in header": f"{HEADER},\n{BODY}",
    "total": TEXT + "Total,,46,,,\n",
    "total without a final newline": TEXT + "Total,,46,,,",
    "total in every column": TEXT + "Total,3,46,6,24,11\n",
    "short total": TEXT + "Total,46\n",
    "total and notes": TEXT + "Total,,46,,,\n,,,,,\nSource: the billing system,,,,,\n",
    "footer": TEXT + "\nSource: billing, March\nConfidential\n",
    "row count": TEXT + "(24 rows)\n",
    "fenced": f"```csv\n{TEXT}```\n",
    "dashes for units": f"{HEADER}\n-,,-,,,\n{BODY}",
    "summaries": TEXT + "\n-300,,0,,,\n2856.75,,4,,,\n",
    "labelled summaries": TEXT + ",,,,,\nMin,-,0,0,-,0\nMax,-,4,1,-,1\n\nSource: billing\n",
    "rule": f"{HEADER}\n{','.join(['-----'] * 6)}\n{BODY}",
}


def assert_reads_as_clean(source):
    trained = train(source)
    assert_frame_equal(trained.features, EXPECTED.features, check_exact=True)
    assert [repr(label) for label in trained.labels.classes] == ["0", "1"]
    assert trained.labels.codes.tolist() == CLEAN["y"].to_list()
    assert_frame_equal(apply(EXPECTED.schema, source)[0], EXPECTED.features, check_exact=True)


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_reads_as_the_clean_table(tmp_path, dialect):
    assert_reads_as_clean(save(tmp_path, DIALECTS[dialect]))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert_reads_as_clean(save(tmp_path, TEXT, encoding=encoding))


def test_other_formats_and_frames(tmp_path):
    CLEAN.write_parquet(tmp_path / "n[1].parquet")
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    notes = [["About this file"], ["y", "the outcome"]]
    data = [["Export"], [], *([None, *row] for row in (CLEAN.columns, *CLEAN.rows()))]
    save_workbook(tmp_path / "book.xlsx", Notes=notes, Data=data)
    save(tmp_path, TEXT, "n[1].csv")
    frames = [CLEAN.lazy(), CLEAN.to_arrow(), CLEAN.to_pandas(), pd.read_csv(io.StringIO(TEXT))]
    for source in [*tmp_path.iterdir(), *frames, CLEAN.to_pandas().convert_dtypes()]:
        assert_reads_as_clean(source)


def test_standard_input(monkeypatch):
    stream = io.BufferedReader(io.BytesIO(gzip.compress(TEXT.encode())))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert_frame_equal(train("-").features, EXPECTED.features)


def test_pandas_frames_need_no_pyarrow_and_options_need_no_polars():
    script = """
import sys
sys.modules["pyarrow"] = None
import ginigrove.tables.options, ginigrove.tables.names, ginigrove.tables.limits
assert "polars" not in sys.modules
import pandas as pd
from ginigrove.tables.io.frames import frame_like
from ginigrove.tables.io.reading import read_table
given = pd.DataFrame({"a": ["x", None], "b": pd.array([1, None]), "c": pd.Categorical([None, "u"]),
                      "d": pd.to_datetime(["2024-01-02", None], utc=True)}, index=[7, 3])
frame = read_table(given).frame
assert not {"charset_normalizer", "python_calamine", "narwhals"} & set(sys.modules)
print(frame[:, :3].rows(), frame["d"][0], frame["d"][1], frame_like(frame, given).index.tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert printed == "[('x', 1, None), (None, None, 'u')] 2024-01-02 00:00:00 None [7, 3]"


def test_korean_is_found_even_after_a_long_ascii_start(tmp_path):
    text = "n,y\n" + "1,day\n" * 300 + "2,야간 사고\n3,주간 사고\n"
    batches = list(read_batches(save(tmp_path, text, encoding="cp949"), batch_bytes=256))
    assert batches[-1].frame["y"][-1] == "주간 사고"
    assert "encoding cp949" in batches[-1].describe()


def test_valid_utf8_is_never_taken_for_korean(tmp_path):
    table = read_table(save(tmp_path, "n,name\n1,Laë Rôgâ-Buçbätä\n2,Zürich\n"))
    assert table.frame["name"].to_list() == ["Laë Rôgâ-Buçbätä", "Zürich"]


def test_hashes_and_inch_marks_are_read_as_they_are(tmp_path):
    table = read_table(save(tmp_path, 'tag,item\n#1,15" screen\n#2,cable\n#3,17" screen\n'))
    assert table.frame.rows() == [("#1", '15" screen'), ("#2", "cable"), ("#3", '17" screen')]


@pytest.mark.parametrize("seed", range(8))
def test_awkward_fields_survive_any_batch_size(tmp_path, seed):
    chance = random.Random(seed)
    pieces = ["a", "é", ",", '"', "\n", "\r\n", "한", "7"]
    rows = [
        (str(row), *("".join(chance.choices(pieces, k=chance.randrange(3))) for _ in range(2)))
        for row in range(400)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([("n", "a", "b"), *rows])
    path = save(tmp_path, text.getvalue(), encoding=("utf-8", "utf-16")[seed % 2])
    batches = list(read_batches(path, hints=["n"], batch_bytes=chance.choice([64, 302, 9000])))
    assert pl.concat([batch.frame for batch in batches]).fill_null("").rows() == rows
    lines = text.getvalue().split("\n")
    positions = [position for batch in batches for position in batch.positions]
    assert [lines[position - 1].split(",")[0] for position in positions] == [r[0] for r in rows]


@pytest.mark.parametrize(
    ("bad", "fitted"), [("7,8", ("7", "8", None)), ("7,8,9,0", ("7", "8", "9"))]
)
def test_a_ragged_row_names_its_line_and_options_that_work(tmp_path, bad, fitted):
    path = save(tmp_path, "a,b,c\n" + "1,2,\n" * 500 + f"{bad}\n4,5,6\n")
    with pytest.raises(InputError, match=r"Line 502 .*--ragged skip.*--ragged fit"):
        read_table(path)
    skipped = read_table(path, ReadOptions(ragged="skip"))
    assert (skipped.rows, codes(skipped.notices)) == (501, [("ragged_rows", None)])
    assert read_table(path, ReadOptions(ragged="fit")).frame.row(500) == fitted


def test_skipped_rows_are_told(tmp_path):
    for dialect in ("title", "units row", "repeated header", "total", "footer", "summaries"):
        assert ("skipped_rows", None) in codes(train(save(tmp_path, DIALECTS[dialect])).notices)


@pytest.mark.parametrize("tail", ["12.5,Zür", "12", f"Source: the billing system\n{BODY}"])
@pytest.mark.parametrize("batch_bytes", [16, 9000])
def test_only_closing_notes_are_a_footer(tmp_path, tail, batch_bytes):
    with pytest.raises(InputError, match="Line 242 "):
        list(read_batches(save(tmp_path, TEXT + BODY * 9 + tail), batch_bytes=batch_bytes))


def test_sparse_rows_and_signs_are_data(tmp_path):
    names = "name,a,b\n" + "Ann van Dam,1,2\n" * 5 + "Bo de Wit,,\n"
    assert read_table(save(tmp_path, names)).rows == 6
    assert read_table(save(tmp_path, "a,b,y\n" + "-,-,-\n+,-,+\n" * 3)).rows == 6


def test_error_cells_of_a_workbook_are_counted(tmp_path):
    rows = [["x", "y"], ["#DIV/0!", 0], ["NA", 1], *([row / 2, row % 2] for row in range(9))]
    trained = train(save_workbook(tmp_path / "book.xlsx", Data=rows))
    assert trained.features["x"].null_count() == 2
    assert [(n.code, n.column, n.count) for n in trained.notices] == [("missing_value", "x", 2)]


def test_an_opendocument_sheet(tmp_path):
    def cell(value):
        if value is None:
            return "<table:table-cell/>"
        kinds = {bool: "boolean", str: "string", datetime.date: "date"}
        kind = kinds.get(type(value), "float")
        attribute = "value" if kind == "float" else f"{kind}-value"
        held = "" if kind == "string" else f'office:{attribute}="{str(value).lower()}"'
        opening = f'<table:table-cell office:value-type="{kind}" {held}>'
        return f"{opening}<text:p>{value}</text:p></table:table-cell>"

    rows = [["Export"], CLEAN.columns, *CLEAN.rows(), ["Source: the billing system"]]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert_reads_as_clean(tmp_path / "book.ods")


@pytest.mark.parametrize("days", [[45311, 45320, 45400], [20240120, 20240129, 20240418]])
def test_numbered_days_are_dates_only_under_a_name_that_says_so(days):
    given = pl.DataFrame({"StartDate": days, "update": days, "y": [0, 1, 0]})
    trained = train(given)
    assert trained.schema.kinds == {"StartDate": "date", "update": "number"}
    assert trained.features["StartDate (day)"].to_list() == [20, 29, 18]


def test_a_missing_header_is_refused_with_an_option_that_works(tmp_path):
    path = save(tmp_path, BODY)
    with pytest.raises(InputError, match=r"--no-header.*column_6"):
        train(path)
    assert train(path, "column_6", no_header=True).features.height == CLEAN.height
    assert read_table(save(tmp_path, "1,2\n3,4\n"), ReadOptions(header_row=1)).rows == 1


def test_a_cell_that_spells_the_target_is_not_taken_for_the_header(tmp_path):
    rows = "0,1.5,fraud\n1,2.5,ok\n2,3.5,ok\n"
    assert read_table(save(tmp_path, ",x,fraud\n" + rows), hints=["fraud"]).rows == 3
    assert read_table(save(tmp_path, "n,x,y\n" + rows), hints=["fraud"]).rows == 3


def test_numeric_pandas_categories_stay_categories():
    trained = train(pd.DataFrame({"zone": [3, 1, 3], "y": [0, 1, 1]}).astype("category"))
    assert (trained.schema.columns[0].levels, trained.labels.classes) == (("1", "3"), [0, 1])


def test_blank_and_repeated_names(tmp_path):
    table = read_table(save(tmp_path, ",a,a, b ,^.*$,*\n1,2,3,4,5,6\n"))
    assert table.frame.columns == ["column_1", "a", "a_2", "b", "^.*$_", "*_"]
    assert codes(table.notices) == [("renamed_column", "a_2")]


def test_sheets(tmp_path):
    path = save_workbook(tmp_path / "b.xlsx", One=[["a", "b"], [1, 2]], Two=[["a", "c"], [3, 4]])
    assert codes(read_table(path).notices) == [("other_sheets", None)]
    for options, hints in [({"sheet": "two"}, []), ({"sheet": 2}, []), ({}, ["c"])]:
        assert read_table(path, ReadOptions(**options), hints).frame.rows() == [(3, 4)]
    with pytest.raises(InputError, match="'One', 'Two'"):
        read_table(path, ReadOptions(sheet="Three"))


def test_column_lookup():
    finder = read_table(pl.DataFrame({"age": [1], "Age": [2], "Monthly Fee": [3]})).finder()
    assert (finder.find("Age", "--drop"), finder.notices) == ("Age", [])
    assert finder.find("monthly_fee", "--drop") == "Monthly Fee"
    assert codes(finder.notices) == [("matched_column", "Monthly Fee")]
    with pytest.raises(InputError, match="several columns"):
        finder.find("AGE", "--drop")
    with pytest.raises(InputError, match=r"--target\. Did you mean 'Monthly Fee'"):
        finder.find("montly fee", "--target")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "nothing in"),
        (b"PAR1\x15 and no more", "as Parquet"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        (b'{"a": 1, "y": 0}\n\n{"a": 2, "y": 1\n', "Line 3 .* not valid JSON"),
        (b'{\n  "a": 1\n}\n', "one whole object on each line"),
        (b'{"a": 1}\n[2]\n', "Line 2 .* not an object"),
        (b'{"a": "caf\xe9"}\n', "not UTF-8"),
        (b'[\n  {\n    "a": 1\n  },\n]', "Line [45] .* not valid JSON"),
        (b'[{"a": 1}, 2]', "Item 2 .* not an object"),
        (b'{"a": {"0": 1, "1": 2}, "y": {"0": 0, "1": 1}}', "whole table in one JSON object"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "old Office format.*save it again as .xlsx"),
        (b'// notes\n[\n{\n"a": 1}]', "JSON that is below other text"),
        (b"<!DOCTYPE html>\n<html>", "markup"),
        (gzip.compress(TEXT.encode())[:-30], "cut short"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding"),
        (b'a,b\n1,"open\n2,x\n3,y\n', "quote opens on line 2"),
        (b"a,b\n1," + b"x" * (MAX_FIELD_CHARACTERS + 1), "longer than the limit"),
        (b"a,b\n" + b"1,2\n" * 300 + b"1," + b"x" * (MAX_FIELD_CHARACTERS + 1), "line 302"),
        (b"a," * MAX_COLUMNS + b"b\n", "limit is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "bad")


def test_bad_sources_and_options(tmp_path):
    for source in (tmp_path, tmp_path / "absent.csv", "~$absent.xlsx", [1, 2], [[1], []], {1}):
        with pytest.raises(InputError):
            read_table(source)
    for field, value in [("decimal", ";"), ("separator", "::"), ("encoding", "klingon")]:
        with pytest.raises(InputError, match=f"--{field}"):
            ReadOptions(**{field: value})
