"""Steps from YAML, and pods as a kubelet would report them."""

import copy

import msgspec
import yaml

from tests.support.envelope import seal
from tiphys.pods.envelope import Envelope
from tiphys.pods.manifest import step_manifest
from tiphys.pods.observed import read_pod
from tiphys.pods.own_containers import Installation
from tiphys.pods.record import read_record
from tiphys.ports.runner import Step
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec

CONTAINER = "container: {image: app, command: [run]}\n"
PARAMETER = "outputs: {parameters: [{name: p, valueFrom: {path: /out}}]}\n"
ARTIFACT = "outputs: {artifacts: [{name: a, path: /out}]}\n"


def load(given, kind):
    return msgspec.convert(yaml.safe_load(given) or {} if isinstance(given, str) else given, kind)


def step(template, settings="", **fields):
    return Step(
        name="wf-t-1",
        node_id="wf-1",
        node_name="wf.t",
        workflow=ObjectMeta(name="wf", namespace="ns", uid="wf-uid"),
        template=load(template, Template),
        settings=load(settings, WorkflowSpec),
        **fields,
    )


def manifest(template, settings="", *, config="", images=None, plugins=(), **fields):
    return step_manifest(
        step(template, settings, **fields),
        load(config, Config),
        Installation(image="tiphys"),
        run=1,
        now=1000,
        images=images or {},
        plugins=plugins,
    )


def containers(spec):
    return {each["name"]: each for each in spec.get("initContainers", []) + spec["containers"]}


def variables(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def mounts(container):
    return {each["mountPath"]: each for each in container.get("volumeMounts", [])}


RUNNING = {"running": {"startedAt": "2030-01-01T00:00:00Z"}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def ended(code=0, message="", **fields):
    text = seal(message) if isinstance(message, Envelope) else message
    times = {"startedAt": "2030-01-01T00:00:00Z", "finishedAt": "2030-01-01T00:01:40Z"}
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason, "message": text} | times | fields}


def reported(made, phase, states, *, status=None, metadata=None, annotations=None):
    """The pod of a manifest with its containers in those states, and its record."""
    pod = copy.deepcopy(made.pod)
    first = {each["name"] for each in pod["spec"].get("initContainers", [])}
    listed = [{"name": name, "state": state} for name, state in states.items()]
    pod["metadata"] |= metadata or {}
    pod["metadata"]["annotations"] |= annotations or {}
    pod["status"] = {
        "phase": phase,
        "initContainerStatuses": [each for each in listed if each["name"] in first],
        "containerStatuses": [each for each in listed if each["name"] not in first],
    } | (status or {})
    observed = read_pod(msgspec.json.encode(pod))
    return observed, read_record(observed.metadata)
