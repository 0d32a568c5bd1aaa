"""The same pipeline, tested from Python. Run it with pytest."""

from pathlib import Path

import pytest

from tiphys.testing import Fail, Succeed, run_workflow

PIPELINE = Path(__file__).with_name("pipeline.yaml")
USUAL = {
    "total": Succeed(result=100),
    "check": Succeed(outputs={"sum": 300, "verdict": "plausible"}),
}


@pytest.mark.parametrize(("failures", "minutes"), [(0, 0), (1, 10), (2, 30), (4, 150)])
def test_the_backoff_doubles(failures, minutes):
    run = run_workflow(
        PIPELINE,
        steps=USUAL | {"export": [Fail()] * failures + [Succeed()]},
        parameters={"regions": ["asia"]},
    )

    assert run.phase == "Succeeded"
    assert run.step("export").attempts == failures + 1
    assert run.elapsed == minutes * 60


def test_a_rejected_review_publishes_nothing():
    suspect = Succeed(outputs={"sum": 0, "verdict": "suspect"})
    run = run_workflow(PIPELINE, steps=USUAL | {"check": suspect, "review": Fail(duration="1h")})

    assert run.phase == "Failed"
    assert run.step("publish").phase == "Omitted"
    assert run.ran_in_order("review", "alert")
