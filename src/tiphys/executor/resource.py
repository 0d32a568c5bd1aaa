"""The `resource` template: one kubectl action, a wait for conditions, and outputs."""

import logging
import os
import re
import time
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

from msgspec import structs

from tiphys.artifacts.storage import Storage
from tiphys.base.retrying import growing_pauses
from tiphys.executor.conditions import Conditions
from tiphys.executor.errors import StepFailed
from tiphys.executor.jq_filter import apply_filter
from tiphys.executor.kubectl import Kubectl, KubectlFailed, read_objects
from tiphys.executor.manifest import names_its_object, prepare_inputs
from tiphys.expressions import kubectl_jsonpath
from tiphys.expressions.durations import parse_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.ports.task import Outcome, Task
from tiphys.spec.types.template import ResourceTemplate
from tiphys.spec.types.values import Outputs, Parameter

log = logging.getLogger(__name__)

ACTIONS = ("get", "create", "apply", "delete", "replace", "patch")
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 5.0
_INTERVAL_VARIABLE = "RESOURCE_STATE_CHECK_INTERVAL"


def run_resource(
    task: Task, resource: ResourceTemplate, storage: Storage, scratch: Path
) -> Outcome:
    if not (task.in_cluster or task.kubeconfig):
        raise StepFailed("a resource template needs a cluster: submit the workflow with --kube")
    if resource.action not in ACTIONS:
        raise StepFailed(f"resource.action must be one of: {', '.join(ACTIONS)}")
    conditions, parameters = Conditions(resource), task.template.outputs.parameters
    if resource.action == "delete" and (conditions or parameters):
        raise StepFailed(
            "successCondition, failureCondition and outputs are not supported for delete action"
        )
    manifest, flags = prepare_inputs(task, resource, storage, scratch)
    kubectl = Kubectl(task.kubeconfig, scratch / "cache")
    printed = kubectl.run(*_arguments(resource, manifest, flags))
    if resource.action == "delete":
        log.info("deleted: %s", ", ".join(printed.split()) or "nothing")
        return Outcome("Succeeded")
    found = read_objects(printed)
    if conditions:
        found = _wait_for(conditions, found, kubectl)
    values = [_with_value(parameter, found) for parameter in parameters]
    return Outcome("Succeeded", outputs=Outputs(parameters=values) if values else None)


def _arguments(resource: ResourceTemplate, manifest: Path | None, flags: list[str]) -> list[str]:
    if manifest is None and not flags:
        raise StepFailed("Must provide at least one of flags or manifest.")
    own, target = [], ["-f", str(manifest)] if manifest else []
    if resource.action == "delete":
        own = ["--ignore-not-found"]
    elif resource.action == "patch":
        strategy = resource.merge_strategy or "strategic"
        own = ["--type", strategy, *(["--patch-file", str(manifest)] if manifest else [])]
        if manifest and (strategy == "json" or (flags and not names_its_object(manifest))):
            target = []
    output = "name" if resource.action == "delete" else "json"
    return [resource.action, *own, *flags, *target, "-o", output]


def _pauses() -> Iterator[float]:
    if not (given := os.environ.get(_INTERVAL_VARIABLE)):
        return growing_pauses(_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS, factor=1.5)
    try:
        return repeat(max(parse_duration(given), _FIRST_PAUSE_SECONDS))
    except ExpressionError as error:
        raise StepFailed(f"{_INTERVAL_VARIABLE}: {error}") from None


def _wait_for(conditions: Conditions, found: dict[str, Any] | None, kubectl: Kubectl) -> Any:
    """The object as it was when the conditions were met."""
    metadata = (found or {}).get("metadata", {})
    if found is None or not metadata.get("name"):
        raise StepFailed("conditions need exactly one object, and kubectl gave none or a list")
    group, _, version = found["apiVersion"].rpartition("/")
    name = f"{found['kind'].lower()}.{version}.{group}/{metadata['name']}"
    place = ["--namespace", metadata["namespace"]] if metadata.get("namespace") else []
    log.info("waiting for the conditions on %s", name)
    pauses, state = _pauses(), found
    while True:
        try:
            # Polled, not watched: accounts set up for Argo may only `get`. Never judged by the
            # action's own answer, so that a missing right shows every time and not by chance.
            state = read_objects(kubectl.run_once("get", name, *place, "-o", "json")) or state
        except KubectlFailed as error:
            if re.search(r"\(NotFound\)|doesn't have a resource type", str(error)):
                raise StepFailed(
                    f"The resource was deleted while its status was still being checked: {error}"
                ) from error
            if "(Forbidden)" in str(error):
                raise
            log.warning("will try again: %s", error)
        else:
            if conditions.are_met(state):
                return state
        time.sleep(next(pauses))


def _with_value(parameter: Parameter, found: dict[str, Any] | None) -> Parameter:
    source = parameter.value_from
    if source is None:
        return parameter
    if found is None:
        return structs.replace(parameter, value=source.default or "")
    try:
        if source.json_path:
            return structs.replace(
                parameter, value=kubectl_jsonpath.render(found, source.json_path)
            )
        if source.jq_filter:
            return structs.replace(parameter, value=apply_filter(source.jq_filter, found))
    except (ExpressionError, StepFailed) as error:
        raise StepFailed(f"output parameter '{parameter.name}': {error}") from error
    return parameter
