"""Which step is meant, and what it was given when it ran."""

import shlex
import time

from msgspec import structs

from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import NotFound, PortError
from tiphys.engine.effects import Answer, Lookup, ReadConfigMap, ReadTemplate
from tiphys.explain.explain import explain
from tiphys.local.detection import choose_runner, runner_wish
from tiphys.operations.replay import Replay
from tiphys.operations.requests import Refused
from tiphys.operations.stored_run import StoredRun
from tiphys.operations.written import find_nodes, path_of
from tiphys.ports.given import Reader
from tiphys.ports.runner import Step
from tiphys.service.backend import Backend
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, ConfigMap, Workflow, WorkflowTemplate
from tiphys.spec.types.status import UNSUCCESSFUL, Node, NodeType, is_reused


def choose_node(workflow: Workflow, asked: str) -> Node:
    nodes = workflow.status.nodes
    if not asked:
        causes = explain(workflow, now=time.time()).causes
        asked = next((cause.node_id for cause in causes if cause.pod), "")
        asked = asked or _only_step(workflow)
    if not (found := find_nodes(workflow, asked)):
        pods = [path_of(workflow, node) for node in nodes.values() if _was_pod(node)]
        hint = did_you_mean(asked, pods)
        raise NotFound(f"no step named {asked} has run in {workflow.metadata.name}. {hint}".strip())
    run = StoredRun(workflow)
    inside = run.ids_within(node.id for node in found)
    inside |= {node.boundary_id for node in found if node.type == NodeType.CONTAINER}
    retries = [nodes[key] for key in inside if nodes[key].type == NodeType.RETRY]
    inside -= run.ids_within(old.id for each in retries for old in run.attempts(each)[:-1])
    steps = [node for key, node in nodes.items() if key in inside and _was_pod(node)]
    steps = [node for node in steps if node.phase in UNSUCCESSFUL] or steps
    if not steps:
        raise Refused(f"{asked} ran no container: it is a {found[0].type} node, {found[0].phase}")
    if len(steps) > 1:
        names = ", ".join(shlex.quote(path_of(workflow, node)) for node in steps[:8])
        raise Refused(f"{asked} is {len(steps):,} steps. Name one, such as {names}")
    return steps[0]


def _only_step(workflow: Workflow) -> str:
    by_path = {path_of(workflow, n): n.id for n in workflow.status.nodes.values() if _was_pod(n)}
    if len(by_path) == 1:
        return next(iter(by_path.values()))
    names = ", ".join(map(shlex.quote, list(by_path)[:8]))
    advice = f" Name one, such as {names}" if names else ""
    raise Refused(f"no step of {workflow.metadata.name} has failed or is running.{advice}")


def _was_pod(node: Node) -> bool:
    return node.type == NodeType.POD or is_reused(node)


async def step_to_debug(
    backend: Backend, workflow: Workflow, node: Node, runner: str | None
) -> Step:
    """The node's step, annotated with the runner that is to open it here."""
    step = await _replay(backend, workflow, node)
    if not (step.template.container or step.template.script or step.template.container_set):
        raise Refused("only a container, script or containerSet template has a shell")
    # A workflow from a cluster must not choose how it runs here.
    recorded = (
        workflow.metadata.annotations.get(keys.RUNNER)
        if isinstance(backend, MachineBackend)
        else None
    )
    runner = choose_runner(runner_wish(runner or recorded))
    annotations = step.workflow.annotations | {keys.RUNNER: runner}
    return structs.replace(step, workflow=structs.replace(step.workflow, annotations=annotations))


async def _replay(backend: Backend, workflow: Workflow, node: Node) -> Step:
    objects: Reader = backend
    config = Config()
    if isinstance(backend, MachineBackend):
        objects = backend.seen_by(workflow.metadata)
        config = await backend.settings.of(workflow.metadata)
    replay, answers = Replay(workflow, node.id, config, time.time()), list[Answer]()
    while not isinstance(reply := replay.advance(answers), Step):
        answers = [await _answer(objects, workflow.metadata.namespace, each) for each in reply]
    return reply


async def _answer(objects: Reader, namespace: str, lookup: Lookup) -> Answer:
    """Caches are neither read nor written."""
    try:
        match lookup:
            case ReadConfigMap(_, name):
                return Answer(lookup, await objects.get(ConfigMap, namespace, name))
            case ReadTemplate(name, True):
                return Answer(lookup, (await objects.get(ClusterWorkflowTemplate, "", name)).spec)
            case ReadTemplate(name, _):
                return Answer(lookup, (await objects.get(WorkflowTemplate, namespace, name)).spec)
    except NotFound:
        pass
    except PortError as error:
        return Answer(lookup, error=str(error))
    return Answer(lookup)
