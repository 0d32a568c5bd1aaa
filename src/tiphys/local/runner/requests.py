"""How much of the machine a step takes."""

import math

from tiphys.base.errors import PortError
from tiphys.local.runner.admission.capacity import ALONE, Amount
from tiphys.local.runner.run import Run
from tiphys.pods.needs import runs_executor
from tiphys.pods.requests import requested
from tiphys.ports.runner import Step


def request_of(step: Step, run: Run, limits: Amount) -> Amount:
    """A daemon takes no job, since the steps that use it could then never start."""
    cpus = memory = 0
    try:
        if not runs_executor(step.template):
            pod = run.pod_of(step)
            cpus = min(math.ceil(requested(pod, "cpu") * 1000), ALONE)
            memory = min(math.ceil(requested(pod, "memory")), ALONE << 10)
    except (PortError, ValueError, AttributeError, TypeError):
        pass  # Starting it meets the same fault, and reports it.
    if step.template.daemon:
        return Amount(0, cpus, memory)
    return Amount(ALONE if cpus > limits.cpus or memory > limits.memory else 1, cpus, memory)
