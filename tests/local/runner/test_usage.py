"""What a step really used. Each step does a known amount of work, whatever the machine's speed."""

import json
import shlex
import subprocess
import sys

import msgspec

from tests.support.cli import until
from tests.support.local_runner import shell
from tiphys.local.runner.files.journal import Journal
from tiphys.local.supervisor.jobs import State
from tiphys.local.supervisor.usage import Meter, Reaped

MIB = 1 << 20
BURN = "import time\nheld = b'x' * (80 << 20)\nwhile time.process_time() < 0.2: pass"


def python(source):
    return shlex.join([sys.executable, "-S", "-c", source])


async def test_the_use_of_a_steps_children_is_counted(bench):
    usage = (await bench.run({"container": shell(f"{python(BURN)}; {python(BURN)}; true")})).usage
    assert usage.cpu_seconds >= 0.39
    assert usage.run_seconds >= 0.39
    assert 80 * MIB < usage.peak_memory_bytes < 120 * MIB


async def test_the_supervisors_own_memory_is_not_a_steps(bench):
    usage = (await bench.run({"container": shell("exit 3")})).usage
    assert usage.peak_memory_bytes < 5 * MIB
    assert bool(usage.peak_memory_bytes) != bool(usage.memory_below_bytes)


async def test_a_command_that_never_started_has_no_usage(bench):
    report = await bench.run({"container": {"image": "busybox", "command": ["no-such-program"]}})
    assert (report.phase, report.usage) == ("Failed", None)


def test_processes_that_run_together_are_summed_and_their_shared_pages_count_once():
    source = (
        "import os, sys\nshared = b'x' * (40 << 20)\nos.fork() and os.fork()\n"
        "own = b'y' * (20 << 20)\nos.write(1, b'.')\nsys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    meter = Meter()
    with subprocess.Popen([sys.executable, "-S", "-c", source], **pipes) as process:
        assert process.stdout.read(3) == b"..."
        meter.add(Reaped(1, 70 * MIB, is_bound=False))
        until(lambda: meter.sample([process.pid], []) or meter.total()["peak_bytes"] > 100 * MIB)
    assert meter.total()["peak_bytes"] < 140 * MIB


def test_a_journal_without_usage_is_read(tmp_path):
    state = {"phase": "Ended", "time": 1, "message": "", "ready": False, "progress": ""}
    state |= {"timed_out": False, "running": [], "exits": {}}
    (tmp_path / "journal").write_text(f"{{}}\n{json.dumps(state)}\n")
    assert Journal(str(tmp_path)).look() == (False, msgspec.convert(state, State))
