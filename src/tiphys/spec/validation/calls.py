"""Finding the template that a call names, and keeping the list of those still to check."""

from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from tiphys.spec.types.template import LifecycleHook, Template, TemplateRef, WorkflowStep
from tiphys.spec.types.values import Arguments
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.scope import UNKNOWN, Globals, Scope, is_open
from tiphys.spec.validation.values import check_supplied
from tiphys.spec.validation.variables import check_expression

# From a stored template's name and `clusterScope` to its spec.
Lookup: TypeAlias = Callable[[str, bool], WorkflowSpec | None]


class Owner:
    """A spec, as the home of the templates that its steps call by bare name."""

    def __init__(self, spec: WorkflowSpec, at: Place) -> None:
        self.spec = spec
        self.at = at
        self.checked: set[str] = set()
        self.inline_names: set[str] = set()

    @cached_property
    def indexes(self) -> dict[str, int]:
        return {each.name: index for index, each in reversed(list(enumerate(self.spec.templates)))}


class Body(Struct, frozen=True):
    """A template that awaits its check."""

    template: Template
    owner: Owner
    at: Place
    arguments: Arguments | None = None  # Known only for the entrypoint and the exit handler.
    outer: Scope | None = None


class Calls:
    """A work list in place of recursion: each template is checked once, however deep the calls."""

    def __init__(self, lookup: Lookup | None, workflow: Globals) -> None:
        self.workflow = workflow
        self.waiting: deque[Body] = deque()
        self.last_checks: list[Callable[[], None]] = []
        # Where a bare name is also looked for: a workflow's `workflowDefaults`.
        self.fallback: Owner | None = None
        self._lookup = lookup
        self._stored: dict[tuple[str, bool], Owner | None] = {}

    def add_own(self, name: str, cluster_scope: bool, owner: Owner) -> None:
        """Let a template refer to itself, before it is stored."""
        self._stored[name, cluster_scope] = owner

    def stored(self, name: str, cluster_scope: bool, at: Place) -> Owner | None:
        """A WorkflowTemplate or ClusterWorkflowTemplate. A missing one is reported."""
        if self._lookup is None:
            return None
        kind = "ClusterWorkflowTemplate" if cluster_scope else "WorkflowTemplate"
        key = (name, cluster_scope)
        if key not in self._stored:
            spec = self._lookup(name, cluster_scope)
            inside = at.inside(f"{kind} '{name}'", ("spec",))
            self._stored[key] = Owner(spec, inside) if spec else None
        if self._stored[key] is None:
            advice = "Give its file too, or store it first."
            if self._lookup(name, not cluster_scope):
                advice = f"Did you mean 'clusterScope: {str(not cluster_scope).lower()}'?"
            at("name").error(f"{kind} '{name}' not found", advice)
        return self._stored[key]

    def by_name(
        self, name: str, owner: Owner, at: Place, arguments: Arguments | None = None
    ) -> Template | None:
        if name not in owner.indexes and self.fallback and name in self.fallback.indexes:
            owner = self.fallback
        if name not in owner.indexes:
            where = f" in {owner.at.origin.title}" if owner.at.origin else ""
            advice = at.suggest(name, owner.indexes) or "Add it under spec.templates."
            at.error(f"template name '{name}' undefined{where}", advice)
            return None
        template = owner.spec.templates[owner.indexes[name]]
        if name not in owner.checked:
            self.workflow.outputs.declare(template)
            if not at.is_lenient:
                owner.checked.add(name)
                here = owner.at("templates", owner.indexes[name])
                self.waiting.append(Body(template, owner, here, arguments))
        return template

    def target(self, step: WorkflowStep, owner: Owner, scope: Scope, at: Place) -> Template | None:
        """What a step or task calls, or None if that is missing or left to the run."""
        if step.template or step.template_ref:
            named = self._named(step.template, step.template_ref, owner, scope, at)
            if step.inline is None:
                return named
            at("inline").warn("a step with an inline template should name no other")
        if step.inline is None:
            at.error(f"'{step.name}' needs one of template, templateRef and inline")
        return step.inline

    def add_inline(self, template: Template, owner: Owner, scope: Scope, at: Place) -> None:
        self.waiting.append(Body(template, owner, at, None, scope))
        self.workflow.outputs.declare(template)

    def check_hooks(
        self, hooks: dict[str, LifecycleHook], owner: Owner, scope: Scope, at: Place
    ) -> None:
        for name, hook in hooks.items():
            if name != "exit" and not hook.expression:
                advice = "Only the hook named 'exit' needs none."
                at(name).error(f"hook '{name}': expression required", advice)
            here = at(name).leniently()
            check_expression(hook.expression, scope if scope.group else None, here("expression"))
            for index, artifact in enumerate(hook.arguments.artifacts):
                there = here("arguments", "artifacts", index, "fromExpression")
                check_expression(artifact.from_expression, None, there)
            if not hook.template and not hook.template_ref:
                here.warn(f"hook '{name}' names no template")
            elif template := self._named(hook.template, hook.template_ref, owner, scope, here):
                check_supplied(template, hook.arguments, here)

    def _named(
        self, name: str, reference: TemplateRef | None, owner: Owner, scope: Scope, at: Place
    ) -> Template | None:
        if reference is None:
            settled = scope.resolve(name)
            if "{{=" in settled or (is_open(settled) and at.is_lenient):
                return None
            return self.by_name(name if UNKNOWN in settled else settled, owner, at("template"))
        at = at("templateRef")
        if name:
            at.error("template name cannot be specified with templateRef", "Remove one of them.")
        elif not reference.name:
            at.error("templateRef.name, the resource name, is required")
        elif not reference.template:
            at.error("templateRef.template, the template name, is required")
        elif (resource := scope.settled(reference.name)) is not None and (
            name := scope.settled(reference.template) or ""
        ):
            # Whoever fetched the templates may not have known the value in such a name.
            is_computed = resource != reference.name
            other = self.stored(resource, reference.cluster_scope, at.leniently(is_computed))
            return self.by_name(name, other, at("template")) if other else None
        return None
