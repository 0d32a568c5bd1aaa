"""From the files of `tiphys retry --file` to the edit that they make to one workflow."""

from collections.abc import Iterator

from msgspec import structs

from tiphys.app.files.documents import Files
from tiphys.app.local.machine import MachineBackend
from tiphys.operations.requests import RetryOptions
from tiphys.operations.submit import with_parameters
from tiphys.operations.written import spec_in_force
from tiphys.service.backend import Backend
from tiphys.spec.merge import has_value
from tiphys.spec.names import template_scope
from tiphys.spec.object_names import short_name
from tiphys.spec.problems import printable
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    ConfigMap,
    CronWorkflow,
    Resource,
    Secret,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.types.workflow_spec import WorkflowSpec


async def retry_edited(
    backend: Backend, name: str, files: Files, options: RetryOptions
) -> Workflow:
    before = await backend.get(Workflow, backend.namespace, name)
    files.place_in(backend.namespace)
    if not isinstance(backend, MachineBackend):
        files.leave_out(lambda each: isinstance(each, ConfigMap | Secret), "kubectl applies it")
    edited = _own_document(files, before)
    given: list[WorkflowTemplate | ClusterWorkflowTemplate]
    given = [*files.of_kind(WorkflowTemplate), *files.of_kind(ClusterWorkflowTemplate)]
    templates = {template_scope(t.metadata.name, not t.namespaced): t.spec for t in given}
    others = [*files.of_kind(ConfigMap), *files.of_kind(Secret)]
    if edited is None and not others and not any(_uses(before, scope) for scope in templates):
        raise files.refuse(f"found neither a Workflow nor a template of {name} in {files.names}")
    spec = None
    if isinstance(edited, CronWorkflow):
        spec = edited.spec.workflow_spec
    elif isinstance(edited, Workflow):
        spec = edited.spec
        # Only so that validation finds the values that the run was given.
        edited.spec = with_parameters(spec, [*_values_kept(before, spec), *options.parameters])
    await files.check(backend, like=before.metadata)
    edit = structs.replace(options, spec=spec, templates=templates)
    if isinstance(backend, MachineBackend):
        after = await backend.retry(backend.namespace, before.metadata.name, edit, given=others)
    else:
        after = await backend.retry(backend.namespace, before.metadata.name, edit)
    for note in _new_values(before, after):
        files.tell(printable(note))
    return after


def _own_document(files: Files, workflow: Workflow) -> Resource | None:
    found: list[Resource] = [*files.of_kind(Workflow)] or [*files.of_kind(CronWorkflow)]
    if len(found) > 1:
        own = {workflow.metadata.name, workflow.metadata.generate_name.rstrip("-")}
        found = [each for each in found if short_name(each.metadata) in own]
        if len(found) != 1:
            raise files.refuse(f"cannot tell which workflow in {files.names} is the edited one")
    return found[0] if found else None


def _uses(workflow: Workflow, scope: str) -> bool:
    reference = workflow.spec.workflow_template_ref
    is_referenced = reference is not None and scope.endswith(f"/{reference.name}")
    return is_referenced or any(k.startswith(f"{scope}/") for k in workflow.status.stored_templates)


def _values_kept(workflow: Workflow, edited: WorkflowSpec) -> list[str]:
    written = {each.name for each in edited.arguments.parameters if has_value(each)}
    given = workflow.spec.arguments.parameters
    return [f"{p.name}={p.value}" for p in given if p.name not in written and p.value is not None]


def _new_values(before: Workflow, after: Workflow) -> Iterator[str]:
    """The file's value replaces one that was given with -p, which is easy to overlook."""
    old = {each.name: each.value for each in spec_in_force(before).arguments.parameters}
    for each in spec_in_force(after).arguments.parameters:
        if old.get(each.name, each.value) != each.value:
            yield f"The parameter {each.name} was {old[each.name]!r}, and is now {each.value!r}."
