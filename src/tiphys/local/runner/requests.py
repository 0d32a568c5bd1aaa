"""How much of the machine a step takes, and whether that much is free."""

import math

from tiphys.base.errors import PortError
from tiphys.local.runner.capacity import Amount
from tiphys.local.runner.run import Run
from tiphys.pods.needs import runs_executor
from tiphys.pods.requests import requested
from tiphys.ports.runner import Step

_ALONE = 1 << 40  # So many jobs that no limit leaves room beside them.
_WAITS = "Waiting for room on this machine: "


def request_of(step: Step, run: Run, limits: Amount) -> Amount:
    """A daemon takes no job, since the steps that use it could then never start."""
    cpus = memory = 0
    try:
        if not runs_executor(step.template):
            pod = run.pod_of(step)
            cpus = min(math.ceil(requested(pod, "cpu") * 1000), _ALONE)
            memory = min(math.ceil(requested(pod, "memory")), _ALONE << 10)
    except (PortError, ValueError, AttributeError, TypeError):
        pass  # Starting it meets the same fault, and reports it.
    if step.template.daemon:
        return Amount(0, cpus, memory)
    return Amount(_ALONE if cpus > limits.cpus or memory > limits.memory else 1, cpus, memory)


def lack_of_room(request: Amount, taken: Amount, limits: Amount) -> str:
    """Why the step must wait. One step may always run, whatever daemons have taken."""
    if not request.jobs or not taken.jobs:
        return ""
    if max(request.jobs, taken.jobs) >= _ALONE:
        return f"{_WAITS}a step asks for more than --cpus or --memory, and so runs alone"
    if request.cpus and taken.cpus + request.cpus > limits.cpus:
        return f"{_WAITS}steps may request {limits.cpus / 1000:g} CPUs in all (--cpus)"
    if request.memory and taken.memory + request.memory > limits.memory:
        return f"{_WAITS}steps may request {limits.memory >> 20}Mi of memory in all (--memory)"
    if taken.jobs >= limits.jobs:
        return f"{_WAITS}the limit of steps at once is {limits.jobs} (-j)"
    return ""
