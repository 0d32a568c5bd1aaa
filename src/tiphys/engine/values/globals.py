"""The `workflow.*` variables."""

from __future__ import annotations

import time
from functools import lru_cache
from typing import Any

import msgspec

from tiphys.engine.errors import SpecError
from tiphys.engine.state import RunState
from tiphys.engine.values.binding import config_map_value, parameters_as_json
from tiphys.engine.values.items import escape_html
from tiphys.expressions.tag_scope import Scope
from tiphys.spec import keys, names
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import UNSUCCESSFUL
from tiphys.spec.types.workflow_spec import WorkflowSpec

_TIME_LETTERS = "BbmAadHIMSYyp"


def fixed_variables(state: RunState, spec: WorkflowSpec) -> Scope:
    """Those that stay the same for the whole run."""
    metadata = state.workflow.metadata
    parameters = parameters_as_json(spec.arguments.parameters)
    values: dict[str, Any] = {
        "name": metadata.name,
        "namespace": metadata.namespace,
        "uid": metadata.uid,
        "mainEntrypoint": spec.entrypoint,
        "serviceAccountName": spec.service_account_name,
        "parameters": parameters,
        "parameters.json": parameters,
    }
    if spec.priority is not None:
        values["priority"] = str(spec.priority)
    if keys.SCHEDULED_TIME in metadata.annotations:
        values["scheduledTime"] = metadata.annotations[keys.SCHEDULED_TIME]
    created = _creation_variables(metadata.creation_timestamp or state.timestamp)
    scope = Scope({f"workflow.{name}": value for name, value in values.items()} | created)
    add_metadata(scope, metadata)
    for parameter in spec.arguments.parameters:
        source, value = parameter.value_from, parameter.value
        if value is None and source is not None and source.config_map_key_ref is not None:
            value = config_map_value(state, source, scope)
        if value is None:
            raise SpecError(f"parameter '{parameter.name}' needs either a value or a valueFrom")
        scope.set(f"workflow.parameters.{parameter.name}", value)
    return scope


@lru_cache(maxsize=64)  # The workflows of a burst share their second.
def _creation_variables(created: str) -> dict[str, str]:
    seconds = int(to_seconds(created))
    forms = {"RFC3339": created, "s": str(seconds), "Z": "UTC", "z": "+0000", "L": ".000"}
    forms |= {letter: time.strftime(f"%{letter}", time.gmtime(seconds)) for letter in _TIME_LETTERS}
    name = "workflow.creationTimestamp"
    return {name: created} | {f"{name}.{form}": text for form, text in forms.items()}


def add_metadata(scope: Scope, metadata: ObjectMeta) -> None:
    for kind, pairs in (("labels", metadata.labels), ("annotations", metadata.annotations)):
        shown = keys.without_own(pairs)
        text = escape_html(msgspec.json.encode(shown or None, order="sorted").decode())
        scope.set(f"workflow.{kind}", text)
        scope.set(f"workflow.{kind}.json", text)
        for key, value in shown.items():
            scope.set(f"workflow.{kind}.{key}", value)


def failures_text(workflow: Workflow) -> str:
    """`workflow.failures`: JSON, inside a JSON string."""
    exit_handler = f"{workflow.metadata.name}.onExit"
    failures = [
        {
            "displayName": node.display_name,
            "message": node.message,
            "templateName": names.template_of(node),
            "phase": node.phase,
            "podName": names.pod_name(workflow.metadata, node),
            "finishedAt": node.finished_at,
        }
        for node in workflow.status.nodes.values()
        if node.phase in UNSUCCESSFUL and not node.name.startswith(exit_handler)
    ]
    return msgspec.json.encode(escape_html(msgspec.json.encode(failures or None).decode())).decode()
