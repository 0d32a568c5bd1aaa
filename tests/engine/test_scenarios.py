"""Each file of tests/scenarios gives the transcript beside it. The README there has the format."""

import pytest

from tests.support.engine.transcript import transcript_of
from tests.support.project import PROJECT

SCENARIOS = sorted((PROJECT / "tests/scenarios").glob("*.yaml"))


@pytest.mark.parametrize("restarts", [False, True], ids=["steady", "restarting"])
@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_a_scenario_gives_its_transcript(path, restarts):
    transcript = transcript_of(path, restart_after_each_write=restarts)
    assert transcript == path.with_suffix(".txt").read_text()
