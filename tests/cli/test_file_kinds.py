"""No output replaces a file of another kind."""

import pickle
from pathlib import Path

import polars as pl
import pytest

import ginigrove
from ginigrove.tables.io.writing import write_rows

pytestmark = pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")

# The inputs are absent, so the refusal must come before they are read.
COMMANDS = {
    "train absent.csv --target y -o": "model",
    "compare absent.csv --target y -o": "model",
    "decide absent.grove --goal f2 -o": "model",
    "show absent.grove --report": "report",
    "monitor absent.grove absent.csv --report": "report",
    "predict absent.grove absent.csv -o": "table",
    "export absent.grove -o": "onnx",
}


@pytest.fixture
def contents(run):
    """A file of each kind, with that kind."""
    model = ginigrove.load("model.grove")
    model.export("model.onnx")
    pl.read_csv("rows.csv").write_parquet("rows.parquet")
    kinds = {"model.grove": "model", "model.onnx": "onnx", "rows.csv": "table"}
    found = {Path(name).read_bytes(): kind for name, kind in kinds.items()}
    return found | {Path("rows.parquet").read_bytes(): "table", b"<!DOCTYPE html>\n<p>": "report"}


def test_a_command_refuses_another_kind_whatever_its_name_and_before_any_work(run, contents):
    for content, kind in contents.items():
        Path("out.html").write_bytes(content)
        for line, written in COMMANDS.items():
            ran = run(line, "out.html")
            assert ran.status == 2 and Path("out.html").read_bytes() == content
            assert ("would be replaced" in ran.err) == (kind != written), (line, kind)


def test_python_refuses_another_kind_and_replaces_its_own(contents):
    model, path = ginigrove.load("model.grove"), Path("out.html")
    writers = {"model": model.save, "report": model.report, "onnx": model.export}
    writers["table"] = lambda path: write_rows([pl.DataFrame({"a": [1], "b": [2]})], path)
    for content, kind in contents.items():
        for written, write in writers.items():
            path.write_bytes(content)
            if kind == written:
                write(path)
                continue
            with pytest.raises(ginigrove.InputError, match="would be replaced"):
                write(path)
            assert path.read_bytes() == content
    assert not list(Path().glob(".ginigrove-*"))


@pytest.mark.parametrize(
    ("name", "content", "is_replaced"),
    [
        ("wide.csv", "a,b\n1,2\n".encode("utf-16"), False),
        ("one_column", b"a\n1\n", False),
        ("book.xlsx", b"PK\x03\x04\x14\0", False),
        ("model.pickle", pickle.dumps({"a": 1}), False),
        ("empty.csv", b"", True),
        ("damaged.grove", b"\0" * 50, True),
    ],
)
def test_what_a_model_may_replace(run, name, content, is_replaced):
    Path(name).write_bytes(content)
    ran = run("decide model.grove --goal f2 -o", name)
    assert (ran.status == 0) == is_replaced == (Path(name).read_bytes() != content)
