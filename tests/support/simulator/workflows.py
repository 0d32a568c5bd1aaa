"""Small workflows for the simulator. A step's words say what it does: `for=30`, `exit=1`."""

import functools
import inspect

from tests.support.simulator.checks import LOCK_LABEL
from tests.support.simulator.cluster import simulate

COLLECT_AT_ONCE = {"strategy": "OnPodSuccess", "deleteDelayDuration": "0s"}
MUTEX = {"mutexes": [{"name": "m"}]}
# With these on a template, the checks also count its running pods against the limit.
UNDER_MUTEX = {"synchronization": MUTEX, "metadata": {"labels": {LOCK_LABEL: "m-1"}}}


def simulated(play):
    """Make a test of `async def play(cluster, ...)`, whose other arguments are pytest's."""

    def test(**arguments):
        simulate(lambda cluster: play(cluster, **arguments))

    functools.update_wrapper(test, play)
    signature = inspect.signature(play)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    del test.__wrapped__
    return test


def step(*words, name="step", image="x", **fields):
    output = {"parameters": [{"name": "o", "valueFrom": {"path": "/o", "default": ""}}]}
    container = {"image": image, "command": ["run"], "args": list(words)}
    return {"name": name, "container": container, "outputs": output, **fields}


def single(template, **spec):
    return {"entrypoint": template["name"], "templates": [template], **spec}


def fan_out(size, template=None, **spec):
    template = template or step("out={{inputs.parameters.i}}")
    call = {
        "name": "s",
        "template": template["name"],
        "arguments": {"parameters": [{"name": "i", "value": "{{item}}"}]},
        "withSequence": {"count": str(size)},
    }
    callee = template | {"inputs": {"parameters": [{"name": "i"}]}}
    return {
        "entrypoint": "main",
        "templates": [{"name": "main", "steps": [[call]]}, callee],
        **spec,
    }


def outputs_of(cluster, name):
    pods = [node for node in cluster.nodes(name).values() if node["type"] == "Pod"]
    return sorted(int(node["outputs"]["parameters"][0]["value"]) for node in pods)


def writes(cluster, plural, since=0):
    calls = cluster.network.calls
    return [call for call in calls if call.size and call.plural == plural and call.time >= since]
