"""What differs between operating systems and processors. `make test-windows` runs these too."""

import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from ginigrove.runtime.jit.targets import HOST

COMMAND = [sys.executable, "-m", "ginigrove"]
EVALUATE = ["evaluate", "k.csv", "--target=y", "--predicted=guess"]
ON_AN_OLD_PROCESSOR = """
import os, sys
from numpy._core._multiarray_umath import __cpu_features__
__cpu_features__.update(X86_V3=False)
os.environ.pop("POLARS_SKIP_CPU_CHECK", None)
"""
needs_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
needs_x86 = pytest.mark.skipif(HOST.machine != "x86_64", reason="needs x86-64")


@pytest.fixture(autouse=True)
def korean_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    rows = "y,guess\n정상,정상\n사기,정상\n정상,사기\n사기,사기\n"
    Path("k.csv").write_text(rows, encoding="utf-8")


@needs_windows
@pytest.mark.parametrize("words", [["predict", "model.grove", "new.csv"], EVALUATE])
def test_a_closed_pipe_ends_quietly(run, words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *words], **pipes) as process:
        process.stdout.close()
        assert (b"Error" in process.stderr.read(), process.wait()) == (False, 141)


@needs_windows
def test_a_star_is_not_expanded_into_file_names(run):
    words = ["splits", "rows.csv", "--target", "y", "--missing", "*"]
    assert subprocess.run([*COMMAND, *words], capture_output=True).returncode == 0


@needs_windows
def test_redirected_korean_is_utf_8():
    with Path("out.txt").open("wb") as file:
        subprocess.run([*COMMAND, *EVALUATE], stdout=file, check=True)
    assert "사기" in Path("out.txt").read_text(encoding="utf-8")
    failed = subprocess.run([*COMMAND, "show", "없음.grove"], capture_output=True)
    assert "없음.grove" in failed.stderr.decode()


@needs_windows
@pytest.mark.parametrize(
    ("line", "held"),
    [("predict model.grove new.csv", "rows.csv"), ("train rows.csv --target y", "model.grove")],
)
def test_a_file_held_as_excel_holds_it_is_refused_and_kept(run, line, held):
    import _winapi

    old = Path(held).read_bytes()
    access, share_reading = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, 1
    handle = _winapi.CreateFile(held, access, share_reading, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        ran = run(f"{line} -o {held}")
    finally:
        _winapi.CloseHandle(handle)
    assert (ran.status, Path(held).read_bytes()) == (2, old)
    assert "close it" in ran.err and "space" not in ran.err


@pytest.mark.parametrize("line", ["predict model.grove new.csv", "decide model.grove --goal f1"])
def test_a_file_that_cannot_be_replaced_is_not_blamed_on_a_full_disk(run, monkeypatch, line):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    ran = run(f"{line} -o held")
    assert ran.status == 2 and "close it" in ran.err and "space" not in ran.err


def test_zoned_times_are_written_without_the_systems_zones(run):
    rows = pl.read_csv("new.csv").with_columns(at=datetime(2023, 11, 14, 22, tzinfo=UTC))
    seoul = pl.col("at").dt.convert_time_zone("Asia/Seoul")
    rows.with_columns(audit=pl.struct(seoul)).drop("at").write_parquet("zoned.parquet")
    words = ["predict", "model.grove", "zoned.parquet", "-o", "out.csv"]
    subprocess.run([*COMMAND, *words], env=os.environ | {"PYTHONTZPATH": ""}, check=True)
    assert "07:00:00+09:00" in Path("out.csv").read_text(encoding="utf-8")


@needs_x86
def test_on_an_old_processor_a_table_stops_with_the_remedy_and_arrays_still_work():
    script = f"""{ON_AN_OLD_PROCESSOR}
import ginigrove.cli
print(ginigrove.evaluate([0, 1], scores=[0.1, 0.9]) is not None, flush=True)
ginigrove.cli.main()
"""
    ended = subprocess.run([sys.executable, "-c", script, *EVALUATE], capture_output=True)
    assert (ended.returncode, ended.stdout.split()) == (2, [b"True"])
    assert b'pip install "polars[rtcompat]"' in ended.stderr


@needs_x86
def test_with_the_remedy_installed_polars_is_not_refused():
    Path("_polars_runtime_compat.py").touch()
    script = f"{ON_AN_OLD_PROCESSOR}import ginigrove; ginigrove.InputError; import polars"
    subprocess.run([sys.executable, "-c", script], check=True)
