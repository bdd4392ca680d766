"""Models of the first release, with durations, two-digit years, units and masked codes."""

import json
from pathlib import Path

import pytest

import ginigrove
from tests.tables.format_1.make import sources, table

FOLDER = Path(__file__).parent / "format_1"


@pytest.mark.filterwarnings("ignore::ginigrove.DataWarning")
@pytest.mark.parametrize("trained_on", ["frame", "csv"])
def test_both_sources_score_as_the_release_scored_the_one_it_read_rightly(tmp_path, trained_on):
    model = ginigrove.load(FOLDER / f"{trained_on}.grove")
    expected = json.loads((FOLDER / "answers.json").read_text())[trained_on]
    for source in sources(table(1), tmp_path).values():
        assert list(model.predict(source)["probability"]) == pytest.approx(expected, abs=1e-12)
