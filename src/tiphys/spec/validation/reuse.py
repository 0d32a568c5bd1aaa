"""Warnings for the templates that are asked to share pods, and cannot."""

from tiphys.spec import keys, reuse
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.place import Place

_ADVICE = f'Give the template the annotation {keys.REUSE_PODS}: "false" if that is as meant.'


def check_reuse(spec: WorkflowSpec, metadata: ObjectMeta, at: Place) -> None:
    given = spec.workflow_metadata.annotations if spec.workflow_metadata else {}
    of_workflow = metadata.annotations | given
    for index, template in enumerate(spec.templates):
        if not reuse.asks_for_reuse(template, spec, of_workflow):
            continue
        if why := reuse.why_own_pod(template):
            at("templates", index).warn(f"each step gets a pod of its own, since {why}", _ADVICE)
        elif (template.container or template.script) and (fields := reuse.varying_fields(template)):
            message = f"its steps share a pod only where {' and '.join(fields)} come out the same"
            at("templates", index).warn(message, _ADVICE)
