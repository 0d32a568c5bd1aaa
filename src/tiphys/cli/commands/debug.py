"""`tiphys debug`."""

import os
import shlex
import time

import click
from msgspec import structs

from tiphys.app.local.machine import Machine
from tiphys.base.errors import NotFound, PortError
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.debug_copy import open_shell_in_copy
from tiphys.cli.render.text import printable
from tiphys.cli.submission import runner_option
from tiphys.engine.effects import Answer, Lookup, ReadConfigMap, ReadTemplate
from tiphys.explain.explain import explain
from tiphys.local.detection import choose_runner, describe_runner
from tiphys.operations.replay import Replay
from tiphys.operations.requests import Refused
from tiphys.operations.stored_run import StoredRun
from tiphys.operations.written import find_nodes, path_of
from tiphys.pods.build import SCRIPT_FILE
from tiphys.ports.given import Reader
from tiphys.ports.runner import Step
from tiphys.service.backend import Backend
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, ConfigMap, Workflow, WorkflowTemplate
from tiphys.spec.types.status import UNSUCCESSFUL, Node, NodeType


@click.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("node", default="", metavar="[STEP")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]]")
@runner_option
@click.option("--secrets", is_flag=True, help="Copy the Secrets that it uses from the cluster.")
@with_backend
async def debug(
    backend: Backend,
    name: str,
    node: str,
    command: tuple[str, ...],
    runner: str | None,
    secrets: bool,
) -> int:
    """Bring a step to this machine with its inputs, and open a shell in it.

    Without STEP it is the one that failed the workflow. With COMMAND, that runs in place of the
    shell. The exit status is the shell's. The workflow's record does not change.
    """
    workflow = await backend.get(Workflow, backend.namespace, name)
    chosen = _choose(workflow, node)
    is_local = isinstance(backend, Machine)
    config = (
        await backend.settings.of(workflow.metadata) if isinstance(backend, Machine) else Config()
    )
    step = await _resolve(backend, workflow, chosen, config)
    if not (step.template.container or step.template.script or step.template.container_set):
        raise Refused("only a container, script or containerSet template has a shell")
    # A workflow from a cluster must not choose how it runs here.
    recorded = workflow.metadata.annotations.get(keys.RUNNER) if is_local else None
    runner = choose_runner(runner or recorded or os.environ.get("TIPHYS_RUNNER") or "auto")
    annotations = step.workflow.annotations | {keys.RUNNER: runner}
    step = structs.replace(step, workflow=structs.replace(step.workflow, annotations=annotations))
    _introduce(path_of(workflow, chosen), step, runner)
    if not isinstance(backend, Machine):
        return await open_shell_in_copy(backend, step, command, takes_secrets=secrets)
    return await backend.runner.open_shell(step, command)


def _choose(workflow: Workflow, asked: str) -> Node:
    nodes = workflow.status.nodes
    if not asked:
        causes = explain(workflow, now=time.time()).causes
        asked = next((cause.node_id for cause in causes if cause.pod), "")
        if not asked:
            raise Refused(
                f"no step of {workflow.metadata.name} has failed or is running. Name one."
            )
    if not (found := find_nodes(workflow, asked)):
        pods = [path_of(workflow, node) for node in nodes.values() if node.type == NodeType.POD]
        hint = did_you_mean(asked, pods)
        raise NotFound(f"no step named {asked} has run in {workflow.metadata.name}. {hint}".strip())
    run = StoredRun(workflow)
    inside = run.ids_within(node.id for node in found)
    inside |= {node.boundary_id for node in found if node.type == NodeType.CONTAINER}
    retries = [nodes[key] for key in inside if nodes[key].type == NodeType.RETRY]
    inside -= run.ids_within(old.id for each in retries for old in run.attempts(each)[:-1])
    steps = [node for key, node in nodes.items() if key in inside and node.type == NodeType.POD]
    steps = [node for node in steps if node.phase in UNSUCCESSFUL] or steps
    if not steps:
        raise Refused(f"{asked} ran no container: it is a {found[0].type} node, {found[0].phase}")
    if len(steps) > 1:
        names = ", ".join(shlex.quote(path_of(workflow, node)) for node in steps[:8])
        raise Refused(f"{asked} is {len(steps):,} steps. Name one, such as {names}")
    return steps[0]


async def _resolve(backend: Backend, workflow: Workflow, node: Node, config: Config) -> Step:
    replay, answers = Replay(workflow, node.id, config, time.time()), list[Answer]()
    objects = backend.seen_by(workflow.metadata) if isinstance(backend, Machine) else backend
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


def _introduce(name: str, step: Step, runner: str) -> None:
    template = step.template
    members = template.container_set.containers if template.container_set else []
    main = next((each for each in members if each.get("name") == "main"), None)
    container = template.container or template.script or main or members[0]
    words = [*(container.get("command") or ()), *(container.get("args") or ())]
    words += [SCRIPT_FILE] if container.get("source") else []
    lines = [f"Step {name}, image {container.get('image')}. {describe_runner(runner)}"]
    lines += [f"  {each.name} = {(each.value or '')[:200]}" for each in template.inputs.parameters]
    lines += [f"  {each.name} is at {each.path}" for each in template.inputs.artifacts if each.path]
    lines += [f"Its command: {shlex.join(words)[:2000]}"] if words else []
    click.echo("\n".join(map(printable, lines)), err=True)
