"""Validating a resource: the way in."""

from collections.abc import Sequence

import msgspec

from tiphys.spec.limits import MAX_PROBLEMS
from tiphys.spec.object_names import is_label_value, why_unstorable
from tiphys.spec.problems import Problem, labelled
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowEventBinding,
    WorkflowTemplate,
)
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.calls import Lookup
from tiphys.spec.validation.place import Place, Report, TooManyErrors
from tiphys.spec.validation.reuse import check_reuse
from tiphys.spec.validation.variables import check_expression
from tiphys.spec.validation.workflow import Subject, check_workflow
from tiphys.spec.yaml.reading import Document

_LONGEST_NAME = 63  # A name is also the value of a label.
_LONGEST_CRON_NAME = 52  # Its workflows add a dash and ten digits.


def validate(
    resource: Resource,
    lookup: Lookup | None,
    *,
    defaults: WorkflowSpec | None = None,
    submitting: bool = True,
) -> list[Problem]:
    """Every error and warning. Without a `lookup`, references to stored templates are trusted.

    `defaults` are the controller's `workflowDefaults`. Unless `submitting`, a Workflow's arguments
    may lack their values, as for `lint`.
    """
    report = Report()
    try:
        _check(resource, lookup, defaults, submitting, Place(report))
    except TooManyErrors:
        report.problems[Problem(f"stopped after {MAX_PROBLEMS:,} errors")] = None
    if not report.problems:
        return []
    value = {"spec": msgspec.to_builtins(getattr(resource, "spec", None))}
    return [labelled(problem, value) for problem in report.problems]


def _check(
    resource: Resource,
    lookup: Lookup | None,
    defaults: WorkflowSpec | None,
    submitting: bool,
    at: Place,
) -> None:
    metadata = resource.metadata
    if isinstance(resource, Workflow | WorkflowTemplate | ClusterWorkflowTemplate):
        is_template = not isinstance(resource, Workflow)
        _check_metadata(resource, _LONGEST_NAME, submitting, at("metadata"))
        subject = Subject(
            spec=resource.spec,
            metadata=metadata,
            defaults=defaults,
            cluster_scope=not resource.namespaced if is_template else None,
            needs_values=submitting and not is_template,
        )
        check_workflow(subject, lookup, at("spec"))
        check_reuse(resource.spec, metadata, at("spec"))
    elif isinstance(resource, CronWorkflow):
        from tiphys.spec.validation import cron  # Time zones are slow to import.

        _check_metadata(resource, _LONGEST_CRON_NAME, submitting, at("metadata"))
        cron.check_cron_settings(resource.spec, at("spec"))
        at("spec", "workflowMetadata").refuse_own_keys(resource.spec.workflow_metadata)
        subject = Subject(
            spec=resource.spec.workflow_spec,
            metadata=cron.workflow_metadata(resource),
            defaults=defaults,
            needs_values=True,
        )
        check_workflow(subject, lookup, at("spec", "workflowSpec"))
        check_reuse(subject.spec, subject.metadata, at("spec", "workflowSpec"))
    elif isinstance(resource, WorkflowEventBinding):
        _check_binding(resource, at("spec"))
        if resource.spec.submit and not is_label_value(metadata.name):
            at("metadata", "name").warn(
                "its events will fail unless its name is a label's value, of at most 63 characters"
            )


def _check_binding(binding: WorkflowEventBinding, at: Place) -> None:
    selector = binding.spec.event.selector if binding.spec.event else ""
    if not selector:
        at("event").warn("a binding needs event.selector")
    check_expression(selector, None, at("event", "selector"))
    if (submit := binding.spec.submit) is None:
        return
    if metadata := submit.metadata:
        here = at("submit", "metadata")
        here.refuse_own_keys(metadata)
        check_expression(metadata.name, None, here("name"))
        check_expression(metadata.generate_name, None, here("generateName"))
        for field, values in (("labels", metadata.labels), ("annotations", metadata.annotations)):
            for key, expression in values.items():
                check_expression(expression, None, here(field, key))
    for index, parameter in enumerate(submit.arguments.parameters):
        if parameter.value_from:
            here = at("submit", "arguments", "parameters", index, "valueFrom", "event")
            check_expression(parameter.value_from.event, None, here)


def _check_metadata(resource: Resource, longest: int, submitting: bool, at: Place) -> None:
    metadata = resource.metadata
    at.check_switches(metadata)
    if len(metadata.name) > longest:
        at("name").error(
            f'{type(resource).__name__} name "{metadata.name}" must not be more than {longest} '
            f"characters long (currently {len(metadata.name)})"
        )
    elif not submitting:  # Storing it will make this an error.
        placed = msgspec.structs.replace(metadata, namespace=metadata.namespace or "default")
        if fault := why_unstorable(msgspec.structs.replace(resource, metadata=placed)):
            at.warn(fault)


def with_templates_of(documents: Sequence[Document], namespace: str, lookup: Lookup) -> Lookup:
    """A lookup that prefers the documents. One without a namespace is at home in any."""
    given: dict[tuple[str, bool], WorkflowSpec] = {}
    for resource in sorted(
        (document.resource for document in documents),
        key=lambda resource: resource.metadata.namespace == namespace,
    ):
        home = resource.metadata.namespace
        if isinstance(resource, ClusterWorkflowTemplate):
            given[resource.metadata.name, True] = resource.spec
        elif isinstance(resource, WorkflowTemplate) and (home in ("", namespace) or not namespace):
            given[resource.metadata.name, False] = resource.spec
    return lambda name, is_cluster: given.get((name, is_cluster)) or lookup(name, is_cluster)
