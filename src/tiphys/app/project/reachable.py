"""The steps that a workflow may run, with the values that are known before it starts."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from msgspec import structs

from tiphys.engine.values.slots import Slots
from tiphys.spec.merge import join_specs, with_template_defaults
from tiphys.spec.types.template import Template, WorkflowStep, hook_calls, members_of
from tiphys.spec.types.values import Parameter
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.calls import Lookup
from tiphys.spec.validation.scope import fill_tags

T = TypeVar("T")

_MOST_CALLS = 50  # Of one template, with different arguments.


class ReachableStep(NamedTuple):
    step: str
    template: Template
    # The workflow cannot succeed unless this step runs and succeeds.
    is_certain: bool


class ReachableSteps:
    def __init__(self, spec: WorkflowSpec, lookup: Lookup, defaults: WorkflowSpec | None) -> None:
        base = spec.workflow_template_ref
        self._whole = join_specs(
            spec, lookup(base.name, base.cluster_scope) if base else None, defaults
        )
        self._lookup = lookup
        self._globals = _values("workflow", self._whole.arguments.parameters, {})
        self.settings = _filled(structs.replace(self._whole, templates=[]), self._globals)
        self._by_name: dict[int, dict[str, Template]] = {}

    def steps(self) -> Iterator[ReachableStep]:
        spec, calls = self.settings, Counter[int]()
        entry = WorkflowStep(template=spec.entrypoint, arguments=spec.arguments)
        work = [
            (entry, self._whole, True),
            (WorkflowStep(template=spec.on_exit), self._whole, True),
        ]
        work += ((each, self._whole, False) for each in hook_calls(WorkflowStep(hooks=spec.hooks)))
        seen, met = set(), []  # Each is kept alive, since it is known by its `id`.
        for step, holder, is_certain in work:
            written, holder = self._called_by(step, holder)
            if written is None:
                continue
            given = {p.name: _value_of(p) for p in step.arguments.parameters}
            inputs = _values("inputs", written.inputs.parameters, given)
            is_leaf = not members_of(written)
            call = (id(written), step.name if is_leaf else "", *inputs.items(), is_certain)
            if call in seen or calls[id(written)] > _MOST_CALLS:
                continue
            seen.add(call)
            met.append(written)
            calls[id(written)] += 1
            template = with_template_defaults(written, spec.template_defaults)
            template = _filled(template, self._globals | inputs)
            is_certain = is_certain and template.memoize is None
            yield ReachableStep(step.name, _with_artifacts(template, step), is_certain)
            is_certain = is_certain and not _branches(template)
            for member in members_of(template):
                work.append((member, holder, is_certain and _must_succeed(member)))
                work += ((each, holder, False) for each in hook_calls(member))

    def _called_by(
        self, step: WorkflowStep, holder: WorkflowSpec
    ) -> tuple[Template | None, WorkflowSpec]:
        name = step.template
        if reference := step.template_ref:
            found = self._lookup(reference.name, reference.cluster_scope)
            if found is None:
                return None, holder
            holder, name = found, reference.template
        if id(holder) not in self._by_name:
            self._by_name[id(holder)] = {each.name: each for each in holder.templates}
        return step.inline or (self._by_name[id(holder)].get(name) if name else None), holder


def _must_succeed(step: WorkflowStep) -> bool:
    return not (step.when or step.continue_on or step.with_param or step.with_sequence)


def _branches(template: Template) -> bool:
    """A task may be left out, or depends on how another ends, so a failure may be handled."""
    dag = template.dag
    return bool(dag and (dag.target or any(m in t.depends for t in dag.tasks for m in ".|!")))


def _values(prefix: str, declared: list[Parameter], given: dict[str, str | None]) -> dict[str, str]:
    values = {
        each.name: next(
            (v for v in (given.get(each.name), _value_of(each), each.default) if v is not None),
            None,
        )
        for each in declared
    }
    known = {name: text for name, text in values.items() if text is not None and "{{" not in text}
    return {f"{prefix}.parameters.{name}": text for name, text in known.items()}


def _value_of(parameter: Parameter) -> str | None:
    """One that comes from elsewhere is as unknown as a tag, and no default takes its place."""
    return "{{}}" if parameter.value is None and parameter.value_from else parameter.value


def _filled(value: T, values: dict[str, str]) -> T:
    return Slots(value).fill(lambda text: fill_tags(text, values.get))


def _with_artifacts(template: Template, step: WorkflowStep) -> Template:
    """Its inputs, at the locations that its caller gives."""
    if not (given := {each.name: each for each in step.arguments.artifacts}):
        return template
    artifacts = [
        structs.replace(given.get(each.name, each), path=each.path, optional=each.optional)
        for each in template.inputs.artifacts
    ]
    return structs.replace(template, inputs=structs.replace(template.inputs, artifacts=artifacts))
