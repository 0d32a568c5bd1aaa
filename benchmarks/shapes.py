"""Large workflows of three shapes, and a loop that runs one through the engine alone."""

from collections import deque
from typing import Any

from tiphys.engine.effects import Answer, Observation, StartStep
from tiphys.engine.run import Run
from tiphys.ports.runner import StepReport
from tiphys.spec.config.settings import Config
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.values import Outputs
from tiphys.spec.yaml.reading import decode

_WIDTH = 50
_WORK = {
    "name": "work",
    "inputs": {"parameters": [{"name": "n", "default": "0"}]},
    "container": {"image": "busybox", "command": ["echo", "{{inputs.parameters.n}}"]},
}


def fan_out(nodes: int) -> dict[str, Any]:
    step = {
        "name": "each",
        "template": "work",
        "withSequence": {"count": nodes},
        "arguments": {"parameters": [{"name": "n", "value": "{{item}}"}]},
    }
    return {"parallelism": 100, "steps": [[step]]}


def chain(nodes: int) -> dict[str, Any]:
    # Each step also has a node for its group.
    return {"steps": [[{"name": f"s{n}", "template": "work"}] for n in range(nodes // 2)]}


def layered_dag(nodes: int) -> dict[str, Any]:
    def task(n: int) -> dict[str, Any]:
        above = n - n % _WIDTH - _WIDTH
        needs = [f"t{above + (n + k) % _WIDTH}" for k in range(3)] if above >= 0 else []
        return {"name": f"t{n}", "template": "work", "dependencies": needs}

    return {"dag": {"tasks": [task(n) for n in range(nodes)]}}


SHAPES = {"fan-out": fan_out, "chain": chain, "layered DAG": layered_dag}


def workflow_of(main: dict[str, Any]) -> Workflow:
    spec = {"entrypoint": "main", "templates": [{"name": "main", **main}, _WORK]}
    return decode({"metadata": {"name": "bench", "namespace": "default"}, "spec": spec}, Workflow)


def run_to_end(workflow: Workflow) -> int:
    """Steps end one at a time, which is the most work for the engine. Returns their number."""
    run = Run(workflow, Config())
    running: deque[str] = deque()
    news: list[Observation] = []
    outputs = Outputs(exit_code="0")
    steps = 0
    while (ready := run.advance(news, 1.9e9)).verdict is None:
        running.extend(e.step.node_id for e in ready.effects if isinstance(e, StartStep))
        news = [Answer(lookup) for lookup in ready.lookups]
        if running:
            steps += 1
            news.append(StepReport(node_id=running.popleft(), phase="Succeeded", outputs=outputs))
    if ready.verdict.phase != "Succeeded":
        raise RuntimeError(ready.verdict.cause.message)
    return steps
