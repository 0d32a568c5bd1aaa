"""Random workflows under random faults. `python -m tests.simulation SEED` shows one seed's run."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.project import PROJECT
from tests.support.simulator.network import CALL_FAULTS, WATCH_FAULTS
from tests.support.simulator.storm import FIRST_SEED_WITH_WORKERS, MISHAPS, run_seed
from tests.support.simulator.workers import CHANNEL_FAULTS

SEEDS = 300


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, FIRST_SEED_WITH_WORKERS], ids=["pods", "workers"])
def test_every_seed_passes_and_every_fault_is_met(first):
    met, failures = Counter(), {}
    for seed in range(first, first + SEEDS):
        try:
            met += run_seed(seed).met
        except AssertionError as error:
            failures[seed] = str(error)
    assert not failures
    faults = CALL_FAULTS + WATCH_FAULTS + MISHAPS + (CHANNEL_FAULTS if first else ())
    assert [fault for fault in faults if not met[fault]] == []
    assert met["outcome compared"] > SEEDS / 3


@pytest.mark.slow
def test_a_seed_replays_exactly_in_another_process_with_other_hashes():
    seeds = [*range(3, 40, 5), *range(FIRST_SEED_WITH_WORKERS, FIRST_SEED_WITH_WORKERS + 20, 5)]
    program = (
        "from tests.support.simulator.storm import run_seed\n"
        f"for seed in reversed({seeds}): print(run_seed(seed).cluster.transcript())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    there = subprocess.check_output(
        [sys.executable, "-c", program], cwd=PROJECT, env=environment, text=True
    )
    here = [run_seed(seed).cluster.transcript() for seed in seeds]
    assert there.splitlines() == "\n".join(reversed(here)).splitlines()
