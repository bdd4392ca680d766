import csv
import random
import subprocess
import sys

import polars as pl
import pytest

from ginigrove.runtime.errors import InputError
from ginigrove.tables.io.reading import read_batches, read_table
from ginigrove.tables.options import ReadOptions
from tests.tables.helpers import apply, codes, save, train


def table_of_words(words, rows=40):
    lines = [f"{row / 4},{words[row % len(words)]},{row % 2}\n" for row in range(rows)]
    return "x,word,y\n" + "".join(lines)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp949", ["남", "여"]),
        ("cp949", ["서울", "부산", "경기도"]),
        ("cp1252", ["Málaga", "España"]),
        ("cp1252", ["Tromsø", "Ålesund"]),
        ("cp1252", ["£5", "£1200"]),
        ("cp1252", ["20°C", "25°C"]),
        ("cp932", ["退会", "継続"]),
        ("gb18030", ["流失", "正常"]),
        ("big5", ["台北", "高雄"]),
        ("cp1251", ["да", "нет"]),
        ("cp1250", ["Łódź", "Gdańsk"]),
        ("utf-16", ["Zürich", "서울"]),
    ],
)
def test_a_guessed_encoding_is_named_once(tmp_path, encoding, words):
    path = save(tmp_path, table_of_words(words), encoding=encoding)
    batches = list(read_batches(path, batch_bytes=128))
    assert {word for batch in batches for word in batch.frame["word"]} == set(words)
    (notice,) = [notice for batch in batches for notice in batch.notices]
    assert notice.code == "assumed_encoding"
    assert all(part in notice.message for part in (encoding, "as in", "--encoding"))
    assert notice.message.split("'")[1] in words[0]
    assert not read_table(save(tmp_path, table_of_words(words))).notices


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["città", "20°C"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp1254", ["Eskişehir", "Muğla"]),
        ("cp874", ["ชาย", "หญิง"]),
    ],
)
def test_no_other_encoding_is_misread_in_silence(tmp_path, encoding, words):
    path = save(tmp_path, table_of_words(words), encoding=encoding)
    try:
        said = read_table(path).notices[0].message
    except InputError as error:
        said = str(error)
    assert "--encoding" in said
    named = read_table(path, ReadOptions(encoding=encoding))
    assert (set(named.frame["word"]), named.notices) == (set(words), ())


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_block_may_end_inside_a_character_of_utf_16(tmp_path, encoding):
    words = ["上海", "不上"]  # One byte of each character is a line feed or a return.
    text = "\ufeff" + table_of_words(words).replace("\n", "\r\n")
    path = save(tmp_path, text + "1,中国上海,0", encoding=encoding)
    for size in (7, 61, 128, 1 << 20):
        read = [
            word for batch in read_batches(path, batch_bytes=size) for word in batch.frame["word"]
        ]
        assert read == [*words * 20, "中国上海"]


def test_a_missing_column_names_the_encoding(tmp_path):
    text = table_of_words(["a", "b"]).replace("word", "Ηλικία")
    schema = train(save(tmp_path, text)).schema
    path = save(tmp_path, text, encoding="cp1253")
    with pytest.raises(InputError, match=r"no column.*read as \w+\d+.*--encoding"):
        train(path, "Ηλικία")
    with pytest.raises(InputError, match=r"lacks.*read as \w+\d+.*--encoding"):
        apply(schema, path)


@pytest.mark.parametrize("name", ["{a}", "{", "[{a}]", "<htmlcode>", "PAR1"])
def test_a_first_name_that_resembles_another_format(tmp_path, name):
    table = read_table(save(tmp_path, f"{name},y\n1,0\n2,1\n"))
    assert (table.frame.columns, table.rows) == ([name, "y"], 2)


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_stray_quote_changes_no_other_cell(tmp_path, separator):
    chance = random.Random(0)
    fields = ["", '""', " ", " a", "a ", '" a"', f'"a{separator} ""b"" "', '"a\n b"', "  7"]
    lines = [separator.join([str(row), *chance.choices(fields, k=3)]) for row in range(300)]
    lines = [separator.join("nabc"), *lines]
    expected = [tuple(c or None for c in row) for row in csv.reader(lines[1:], delimiter=separator)]
    for last in ("", separator.join(["300", '15" screen', "", ""])):
        table = read_table(save(tmp_path, "\n".join([*lines, last])), hints=["n"])
        assert table.frame.rows()[:300] == expected


def test_spaces_before_a_quote_are_not_part_of_the_field(tmp_path):
    table = read_table(save(tmp_path, 'n, a, b\n1, "x, y", z\n2, x, "z"\n'))
    assert table.frame.rows() == [("1", "x, y", " z"), ("2", " x", "z")]


@pytest.mark.parametrize("start", ["", '"a\nb",'])
def test_a_very_wide_row_never_reaches_polars(tmp_path, monkeypatch, start):
    widths, read_csv = [], pl.read_csv

    def spy(*arguments, **options):
        frame = read_csv(*arguments, **options)
        widths.append(frame.width)
        return frame

    monkeypatch.setattr(pl, "read_csv", spy)
    path = save(tmp_path, "a,b\n" + "1,2\n" * 300 + start + "1," * 5_000)
    with pytest.raises(InputError, match=r"Line 302 .* 5,00\d fields"):
        list(read_batches(path, batch_bytes=1_204))
    assert set(widths) == {2}


@pytest.mark.parametrize("summary", [",7,,\n,,9,\n", "Min,1,2,3\n\nMax,1,2,3\n", ",all,2,3\n"])
def test_summaries_below_an_empty_row_are_skipped(tmp_path, summary):
    text = "name,a,b,c\n" + ("Ann,1,2,3\n" * 30 + ",,,\n") * 2 + summary
    batches = list(read_batches(save(tmp_path, text), batch_bytes=400))
    assert sum(batch.rows for batch in batches) == 60
    assert "totals or notes" in batches[-1].notices[-1].message


def test_full_rows_below_an_empty_one_are_kept_with_a_warning(tmp_path):
    body = "a,b,c\n" + "1,2,3\n" * 30
    table = read_table(save(tmp_path, body + "\n4,5,6\n7,,\n"))
    assert (table.rows, codes(table.notices)) == (32, [("closing_rows", None)])
    assert "line 33" in table.notices[0].message
    for text in (body.replace("\n", "\n\n"), body + '1,"2\n",3\n', body + "a,b,c\n"):
        table = read_table(save(tmp_path, text + "4,,\n"))
        assert table.frame.row(-1) == ("4", None, None)
        assert ("closing_rows", None) not in codes(table.notices)


@pytest.mark.skipif(sys.platform != "linux", reason="lists the threads in /proc")
def test_a_forked_child_reads_or_raises_but_never_hangs(tmp_path):
    script = """
import os, signal, sys
import polars as pl
from ginigrove.tables.io.reading import read_table

def fork():
    if child := os.fork():
        return os.waitpid(child, 0)
    signal.alarm(30)
    try:
        print(read_table(sys.argv[1]).rows, flush=True)
    except RuntimeError as error:
        print("spawn" in str(error), flush=True)
    os._exit(0)

fork()
pl.read_csv(sys.argv[1])
fork()
print(read_table(sys.argv[1]).rows, flush=True)
fork()
"""
    command = [sys.executable, "-c", script, save(tmp_path, table_of_words(["a"]))]
    assert subprocess.check_output(command, text=True).split() == ["40", "True", "40", "True"]
