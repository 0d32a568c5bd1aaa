"""Describes a step for the runner: its template, its place in the repository and its settings."""

from __future__ import annotations

from typing import Any

from msgspec import structs

from tiphys.engine.calls.call import Call
from tiphys.engine.calls.memo import keeps_result
from tiphys.engine.errors import SpecError
from tiphys.engine.values.numbers import integer
from tiphys.engine.values.slots import Slots
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.ports.runner import Step, StepKey
from tiphys.spec import keys
from tiphys.spec.locations import completed, is_complete, is_located
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.template import Template

_INHERITED_PLACEMENT = ("node_selector", "affinity", "tolerations")


def describe_step(call: Call, key: StepKey, deadline: float | None) -> Step:
    context, template, boundary = call.context, call.template, call.site.boundary
    assert call.binding is not None
    scope = Scope({"pod.name": key.name}, call.binding.scope)

    def rewrite(text: str) -> str:
        # The workflow's volumes may name the outputs and inputs of any template around the step.
        text = expand(text, scope)
        for outer in boundary.outwards() if boundary and "{{" in text else ():
            text = expand(text, outer.scope)
        return text

    settings = context.settings.fill(rewrite)
    for metadata in filter(None, (template.metadata, settings.pod_metadata)):
        for name in filter(keys.is_own, (*metadata.labels, *metadata.annotations)):
            raise SpecError(f"pod metadata: {keys.describe_reserved(name)}")
    changes: dict[str, Any] = {}
    if boundary is not None:
        for field in _INHERITED_PLACEMENT:
            if (inherited := getattr(boundary.template, field)) and not getattr(template, field):
                changes[field] = inherited
    if isinstance(limit := template.active_deadline_seconds, str):
        changes["active_deadline_seconds"] = integer(limit, "activeDeadlineSeconds")
    if (location := _archive_location(call)) is not None:
        changes["archive_location"] = Slots(location).fill(rewrite)
    return Step(
        name=key.name,
        node_id=key.node_id,
        node_name=call.name,
        workflow=context.workflow.metadata,
        template=structs.replace(template, **changes) if changes else template,
        settings=settings,
        claims=context.claims,
        deadline=deadline,
        captures_result=template.data is not None
        or call.captures_result()
        or keeps_result(template),
        is_exit_handler=call.site.in_exit_handler,
        is_resumed=not call.is_new,
        avoid_hosts=list(call.site.avoid_hosts),
    )


def _archive_location(call: Call) -> ArtifactLocation | None:
    context, template = call.context, call.template
    own = template.archive_location
    choices = (own.archive_logs if own else None, context.spec.archive_logs, False)
    # The repository's wish for logs cannot be overruled.
    archive_logs = context.repository.archive_logs or next(c for c in choices if c is not None)
    if own is not None and is_complete(own):
        return structs.replace(own, archive_logs=archive_logs)
    if own is not None and is_located(own):
        return structs.replace(completed(own, context.repository), archive_logs=archive_logs)
    if archive_logs or _has_artifacts(template):
        return structs.replace(context.repository, archive_logs=archive_logs)
    return None


def _has_artifacts(template: Template) -> bool:
    return bool(
        template.inputs.artifacts
        or template.outputs.artifacts
        or template.data
        or (template.resource and template.resource.manifest_from)
    )
