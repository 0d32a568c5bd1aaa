"""`tiphys doctor`: looking at where workflows would run, and then running one there."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from msgspec import structs

from tiphys.app.backends import open_backend
from tiphys.app.cluster import open_client
from tiphys.app.local.machine import MachineBackend
from tiphys.app.local.owner import drive_all
from tiphys.base.errors import NotFound, PortError
from tiphys.installation.examination import Finding, examine
from tiphys.installation.programs import find_programs
from tiphys.installation.settings import check_settings
from tiphys.kube.client.apis import CONFIG_MAPS
from tiphys.local.detection import RUNNERS, describe_runner, why_unavailable
from tiphys.ports.listener import Listener
from tiphys.service.backend import Backend
from tiphys.service.lifetime import states_until_end
from tiphys.service.options import Options
from tiphys.spec.object_names import generate_name
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import NodeType, Phase
from tiphys.spec.yaml.decoding import decode

_WORDS = "all is well"
# So that the workflow passes every Pod Security Standard.
_LOCKED_DOWN = {
    "runAsNonRoot": True,
    "runAsUser": 8737,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


async def diagnose(options: Options, image: str, seconds: float) -> AsyncIterator[Finding]:
    has_repository = True
    if options.kube:
        async with open_client(options) as client:
            programs = await find_programs(client, options.namespace or "argo")
            ours = [each for each in programs if each.role == "controller" and not each.is_argo]
            ours = [each for each in ours if each.scope.instance_id == options.instance_id] or (
                [] if options.instance_id else ours
            )
            near = [
                each
                for each in ours
                if options.namespace in (each.scope.namespace, each.scope.managed_namespace)
                and options.namespace
            ]
            usable = [e for e in ours if not (options.namespace and e.scope.managed_namespace)]
            if not (controller := next(iter(near or usable), None)):
                yield Finding(
                    "error", "No Tiphys controller is installed. `tiphys install` does that"
                )
                return
            async for finding in examine(client, controller, programs):
                yield finding
            scope, image = controller.scope, image or controller.container["image"]
            namespace = scope.managed_namespace or options.namespace or scope.namespace
            options = structs.replace(options, namespace=namespace, instance_id=scope.instance_id)
            if check_settings(controller.config_map)[0].artifact_repository is None:
                try:
                    await client.get(CONFIG_MAPS, namespace, "artifact-repositories")
                except NotFound:
                    has_repository = False
                    text = "No artifact repository is set, so steps cannot hand on artifacts"
                    yield Finding("warning", text)
    async with open_backend(options) as backend:
        if isinstance(backend, MachineBackend):
            for finding in _runners(backend):
                yield finding
                if finding.verdict == "error":
                    return
        context = {} if isinstance(backend, MachineBackend) else {"securityContext": _LOCKED_DOWN}
        container = {"image": image or "busybox", "command": ["sh", "-c"]} | context
        yield await _try_workflow(backend, _workflow(container, has_repository), seconds)


def _runners(machine: MachineBackend) -> list[Finding]:
    findings = [Finding("ok", f"The home is {machine.home}")]
    for runner in RUNNERS:
        why = why_unavailable(runner)
        findings.append(
            Finding("note" if why else "ok", f"The runner {runner}: {why or 'available'}")
        )
    try:
        return [*findings, Finding("ok", describe_runner(machine.runner_name))]
    except PortError as error:
        return [*findings, Finding("error", str(error))]


def _workflow(container: KubeObject, has_repository: bool) -> Workflow:
    """One step writes an artifact, and the next reads it. Without a repository it is given raw."""
    file = {"name": "file", "path": "/tmp/file"}
    write = {"name": "write", "container": container | {"args": [f"echo {_WORDS} >/tmp/file"]}}
    read = {
        "name": "read",
        "inputs": {"artifacts": [file]},
        "container": container | {"args": ["cat /tmp/file >/tmp/words"]},
        "outputs": {"parameters": [{"name": "words", "valueFrom": {"path": "/tmp/words"}}]},
    }
    source: KubeObject = {"raw": {"data": _WORDS}}
    spec: KubeObject = {"entrypoint": "main"}
    if has_repository:
        write["outputs"], source = (
            {"artifacts": [file]},
            {"from": "{{steps.write.outputs.artifacts.file}}"},
        )
        spec["artifactGC"] = {"strategy": "OnWorkflowDeletion", "forceFinalizerRemoval": True}
    given = {"artifacts": [{"name": "file"} | source]}
    steps = [
        [{"name": "write", "template": "write"}],
        [{"name": "read", "template": "read", "arguments": given}],
    ]
    spec["templates"] = [{"name": "main", "steps": steps}, write, read]
    return decode({"metadata": {"name": generate_name("tiphys-doctor-")}, "spec": spec}, Workflow)


async def _try_workflow(backend: Backend, workflow: Workflow, seconds: float) -> Finding:
    metadata, began = workflow.metadata, asyncio.get_running_loop().time()
    metadata.namespace = backend.namespace
    if isinstance(backend, MachineBackend):
        backend.ownership.try_claim(metadata.namespace, metadata.name)
    try:
        latest = await backend.create(workflow)
    except PortError as error:
        return Finding("error", f"A workflow cannot be created: {error}")
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if isinstance(backend, MachineBackend):
                    await drive_all(backend, [latest.metadata], Listener())
                async with aclosing(states_until_end(backend, latest)) as states:
                    async for state in states:
                        latest = state
    finally:
        with suppress(PortError):
            latest = await backend.get(Workflow, metadata.namespace, metadata.name)
            await backend.delete(Workflow, metadata.namespace, metadata.name)
    status, taken = latest.status, asyncio.get_running_loop().time() - began
    pods = [node for node in status.nodes.values() if node.type == NodeType.POD]
    words = [each.value for node in pods if node.outputs for each in node.outputs.parameters]
    what = f"A workflow with an artifact, in the namespace {metadata.namespace},"
    if status.phase == Phase.SUCCEEDED and words == [_WORDS]:
        return Finding("ok", f"{what} succeeded in {taken:.1f} s")
    faults = (f"step {n.display_name}: {n.message}" for n in pods if n.message)
    why = next(faults, status.message) or (
        "its artifact did not arrive" if status.finished_at else ""
    )
    phase = status.phase or "not taken up by any controller"
    return Finding("error", f"{what} is {phase} after {taken:.0f} s" + (f": {why}" if why else ""))
