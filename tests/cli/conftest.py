import json
from typing import NamedTuple

import pytest

from ginigrove.cli import main
from tests.workflow.helpers import customers, train


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def model_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.grove"
    train(customers()).save(path)
    return path.read_bytes()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, model_content):
    """Run a command in a folder that holds rows.csv, new.csv and model.grove."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    customers().write_csv("rows.csv")
    customers(seed=1).write_csv("new.csv")
    (tmp_path / "model.grove").write_bytes(model_content)

    def run(line, *words):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *words])
        return Ran(ended.value.code, *capsys.readouterr())

    return run
