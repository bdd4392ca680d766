"""What saving does to permissions, and what a signal leaves behind."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from ginigrove.runtime.files import atomic_output, write_files

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX permissions and signals")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(tmp_path, mode):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with atomic_output(path) as draft:
        draft.write_text("new")
        assert mode_of(draft) == 0o600
    assert (path.read_text(), mode_of(path)) == ("new", mode)
    assert path.stat().st_mtime > 0


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "plain").touch()
    write_files({tmp_path / "out": b"new"})
    assert mode_of(tmp_path / "out") == mode_of(tmp_path / "plain")


@pytest.mark.parametrize(("allowed", "mode"), [(True, 0o640), (False, 0o600)])
def test_no_other_group_gains_the_old_groups_access(tmp_path, monkeypatch, allowed, mode):
    path = tmp_path / "out"
    path.touch(0o640)
    try:
        os.chown(path, 1234, 5678)
    except OSError:
        pytest.skip("only root can give a file away")

    def refuse(*_):
        raise PermissionError

    if not allowed:
        monkeypatch.setattr(os, "chown", refuse)
    write_files({path: b"new"})
    assert mode_of(path) == mode
    assert ((path.stat().st_uid, path.stat().st_gid) == (1234, 5678)) == allowed


WRITER = """
import signal, sys
from ginigrove.runtime.files import atomic_output
number = signal.Signals[sys.argv[1]]
signal.signal(number, getattr(signal, sys.argv[2]))
with atomic_output("a") as first, atomic_output("b") as second:
    signal.raise_signal(number)
    first.write_text("new")
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_still_ends_the_process_but_leaves_no_draft(tmp_path, name):
    (tmp_path / "a").write_text("old")
    ended = subprocess.run([sys.executable, "-c", WRITER, name, "SIG_DFL"], cwd=tmp_path)
    assert ended.returncode == -signal.Signals[name]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_under_nohup_a_hangup_is_still_ignored(tmp_path):
    subprocess.run([sys.executable, "-c", WRITER, "SIGHUP", "SIG_IGN"], cwd=tmp_path, check=True)
    assert (tmp_path / "a").read_text() == "new"
