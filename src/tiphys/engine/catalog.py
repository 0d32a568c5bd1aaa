"""Finds the template that a step names, and keeps what is derived from it."""

from __future__ import annotations

from functools import cached_property

import msgspec
from msgspec import structs

from tiphys.engine.effects import ReadTemplate
from tiphys.engine.errors import SpecError
from tiphys.engine.state import RunState
from tiphys.engine.task_graph import TaskGraph
from tiphys.engine.values.mentions import COMPUTED, results_read_by
from tiphys.engine.values.slots import Slots
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.spec.merge import with_template_defaults
from tiphys.spec.names import template_scope
from tiphys.spec.types.base import Metadata
from tiphys.spec.types.template import (
    NO_INPUTS,
    Template,
    TemplateRef,
    WorkflowStep,
    calls_in,
    template_type,
)
from tiphys.spec.types.workflow_spec import WorkflowSpec


class Definition:
    """A template as it is written, with the template defaults."""

    def __init__(self, template: Template, scope: str) -> None:
        kind = template_type(template)
        if kind is None:
            raise SpecError(f"template '{template.name}' type is unknown")
        self.template = template
        self.kind = kind
        self.scope = scope  # Where the names in it are looked up: Argo's `templateScope`.
        # Steps and tasks get their values one by one, as each starts.
        header = structs.replace(
            template,
            inputs=NO_INPUTS,
            steps=template.steps and [],
            dag=template.dag and structs.replace(template.dag, tasks=[]),
        )
        self.header = Slots(header)
        self._graphs: dict[str, TaskGraph] = {}
        members = template.steps or template.dag
        if members and b"{{=" in msgspec.json.encode(members):
            # A broken expression stops the template before its first step, not halfway.
            Slots(members).fill(lambda text: expand(text, Scope({})))

    def graph(self, target: str) -> TaskGraph:
        if target not in self._graphs:
            assert self.template.dag is not None
            self._graphs[target] = TaskGraph(self.template.dag.tasks, target)
        return self._graphs[target]

    def reads_result_of(self, step: str) -> bool:
        return not self._results_read.isdisjoint((step, COMPUTED))

    @cached_property
    def _results_read(self) -> frozenset[str]:
        return results_read_by(self.template)


class Catalog:
    def __init__(self, state: RunState, spec: WorkflowSpec) -> None:
        self._state = state
        self._defaults = spec.template_defaults
        self._own = {template.name: template for template in spec.templates}
        self._definitions: dict[tuple[str, str], Definition] = {}
        is_reference = state.workflow.spec.workflow_template_ref is not None
        self.own_scope = "local/" if is_reference else f"local/{state.workflow.metadata.name}"

    def resolve(self, step: WorkflowStep, scope: str) -> Definition:
        if step.inline is not None:
            return Definition(with_template_defaults(step.inline, self._defaults), scope)
        key = _locate(step.template, step.template_ref, scope)
        definition = self._definitions.get(key)
        if definition is None:
            template = with_template_defaults(self._find(*key), self._defaults)
            definition = self._definitions[key] = Definition(template, key[0])
        return definition

    def store_referenced(self, spec: WorkflowSpec) -> None:
        """Copy in each template that the spec refers to, so that later edits don't reach it."""
        pending = [(template, self.own_scope) for template in spec.templates]
        pending.append((Template(steps=[[WorkflowStep(hooks=spec.hooks)]]), self.own_scope))
        seen = set()
        while pending:
            template, scope = pending.pop()
            for step in calls_in(template):
                if step.inline is not None:
                    pending.append((step.inline, scope))
                    continue
                key = _locate(step.template, step.template_ref, scope)
                if key in seen or key[0] == self.own_scope or "{{" in key[0] + key[1]:
                    continue
                seen.add(key)
                try:
                    pending.append((self._find(*key), key[0]))
                except SpecError:
                    continue  # Only a call that validation lets pass. It fails if it is reached.

    def _find(self, scope: str, name: str) -> Template:
        if scope == self.own_scope:
            if name not in self._own:
                raise SpecError(f"template {name} not found")
            return self._own[name]
        stored = self._state.workflow.status.stored_templates
        key = f"{scope}/{name}"
        if key not in stored:
            stored[key] = self._fetch(scope, name)
        return stored[key]

    def _fetch(self, scope: str, name: str) -> Template:
        kind, _, source = scope.partition("/")
        spec: WorkflowSpec | None = self._state.need(ReadTemplate(source, kind == "cluster"))
        if spec is None:
            raise SpecError(f"workflow template {source} not found")
        template = next((template for template in spec.templates if template.name == name), None)
        if template is None:
            raise SpecError(f"template {name} not found in workflow template {source}")
        return as_stored(template, spec)


def as_stored(template: Template, spec: WorkflowSpec) -> Template:
    """A template of a WorkflowTemplate, with the pod metadata that it takes from there."""
    if spec.pod_metadata is None:
        return template
    own = template.metadata or Metadata()
    metadata = Metadata(
        labels=spec.pod_metadata.labels | own.labels,
        annotations=spec.pod_metadata.annotations | own.annotations,
    )
    return structs.replace(template, metadata=metadata)


def _locate(name: str, reference: TemplateRef | None, scope: str) -> tuple[str, str]:
    if reference is None:
        return scope, name
    return template_scope(reference.name, reference.cluster_scope), reference.template
