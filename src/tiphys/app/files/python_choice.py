"""Which object of a Python file `run` and `submit` start."""

from tiphys.app.files.documents import Files
from tiphys.spec.hera.source import PythonSource
from tiphys.spec.hera.target import Target
from tiphys.spec.runnable import likeliest_to_run
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    Resource,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.yaml.reading import Document


def implied_source(files: Files, *, gives_templates: bool) -> tuple[type[Resource], str] | None:
    """What `--from` would have to say, if a Python file's template or CronWorkflow is to run.

    Raises InvalidInput if a file has several to choose from. Unless the backend `gives_templates`
    of the files to the run, a template becomes a Workflow in `files`, as in Hera's
    `create_as_workflow`.
    """
    by_target: dict[Target, list[Document]] = {}
    for document in files.documents:
        if isinstance(source := document.source, PythonSource) and source.is_chosen:
            by_target.setdefault(source.origin.target, []).append(document)
    if files.of_kind(Workflow):
        for target, documents in by_target.items():
            if not target.name:
                _refuse_several(files, [d for d in documents if isinstance(d.resource, Workflow)])
        return None
    named = [each for target, own in by_target.items() if target.name for each in own]
    found = likeliest_to_run(named or [each for own in by_target.values() for each in own])
    _refuse_several(files, found)
    if not found:
        return None
    resource = found[0].resource
    if isinstance(resource, WorkflowTemplate | ClusterWorkflowTemplate) and not gives_templates:
        own = resource.metadata
        metadata = ObjectMeta(generate_name=f"{own.name}-", namespace=own.namespace)
        found[0].resource = Workflow(metadata=metadata, spec=resource.spec)
        return None
    return type(resource), resource.metadata.name


def _refuse_several(files: Files, documents: list[Document]) -> None:
    if len(documents) > 1:
        sources = [each.source for each in documents if isinstance(each.source, PythonSource)]
        names = ", ".join(f"{each.origin.target.path}:{each.label}" for each in sources)
        raise files.refuse(f"there are {len(documents)} workflows to run", f"Name one: {names}")
