"""From a stored node back to the template and the step that it was made from."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tiphys.spec.locations import is_complete, repository_location
from tiphys.spec.merge import with_template_defaults
from tiphys.spec.names import pod_name, template_of, template_scope
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import STEP_TYPES, Node, NodeType
from tiphys.spec.types.template import Template, WorkflowStep, calls_in, hook_calls, members_of
from tiphys.spec.types.workflow_spec import WorkflowSpec

NAMES_LISTED = 5
# What follows a boundary's name in a member's: the group, in a steps template, and the step.
_MEMBER = re.compile(r"(?:\[\d+\])?\.([^.(\[]+)")
_GROUP_INDEX = re.compile(r"\[\d+\]")


def spec_in_force(workflow: Workflow) -> WorkflowSpec:
    return workflow.status.stored_workflow_template_spec or workflow.spec


def calls_of_workflow(spec: WorkflowSpec) -> list[WorkflowStep]:
    """The entrypoint, then the hooks and the exit handler."""
    entry = WorkflowStep(template=spec.entrypoint, hooks=spec.hooks, on_exit=spec.on_exit)
    return [entry, *hook_calls(entry)]


def listed(names: Sequence[str], total: int = 0, *, most: int = NAMES_LISTED) -> str:
    """Such as "a, b and 7 more"."""
    shown = list(names[:most])
    if (rest := max(total, len(names)) - len(shown)) > 0:
        shown.append(f"{rest:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def group_index(group: Node) -> int | None:
    index = group.name.rpartition("[")[2][:-1]
    return int(index) if group.type == NodeType.STEP_GROUP and index.isdecimal() else None


def steps_of_group(template: Template | None, group: Node) -> list[WorkflowStep]:
    groups, index = (template and template.steps) or [], group_index(group)
    return groups[index] if index is not None and index < len(groups) else []


def is_attempt(node: Node) -> bool:
    return node.type != NodeType.RETRY and node.node_flag is not None and node.node_flag.retried


def path_of(workflow: Workflow, node: Node) -> str:
    """Its name without the workflow's and the groups' numbers, such as `build.compile(0:arm)`."""
    if node.type == NodeType.STEP_GROUP:
        return node.name.removeprefix(workflow.metadata.name).removeprefix(".")
    path = _GROUP_INDEX.sub("", node.name.removeprefix(workflow.metadata.name))
    return path[1:] if path.startswith(".") else workflow.metadata.name + path


def find_nodes(workflow: Workflow, text: str) -> list[Node]:
    """The nodes that a user means by an ID, a name, a path, a pod, a loop or a template."""
    if text in workflow.status.nodes:
        return [workflow.status.nodes[text]]
    nodes = workflow.status.nodes.values()
    own = [node for node in nodes if not is_attempt(node) and node.type != NodeType.CONTAINER]
    loop = f"{text}("
    readings: tuple[Iterable[Node], ...] = (
        (node for node in nodes if text in (node.name, path_of(workflow, node))),
        (node for node in nodes if node.display_name == text),
        (n for n in nodes if n.type in STEP_TYPES and pod_name(workflow.metadata, n) == text),
        (node for node in own if node.display_name.startswith(loop)),
        (node for node in own if _is_item_of(path_of(workflow, node), loop, node)),
        (node for node in own if template_of(node) == text and node.type != NodeType.TASK_GROUP),
    )
    return next((found for reading in readings if (found := list(reading))), [])


class Written:
    """The templates are as written: their tags are not resolved."""

    def __init__(self, workflow: Workflow) -> None:
        self.spec = spec_in_force(workflow)
        self._nodes = workflow.status.nodes
        self._stored = workflow.status.stored_templates
        self._own = {template.name: template for template in self.spec.templates}
        self._repository = workflow.status.artifact_repository_ref
        self._in_force: dict[int, Template] = {}
        self._members: dict[int, dict[str, WorkflowStep]] = {}

    def template_of(self, node: Node) -> Template | None:
        if node.template_ref is None and not node.template_name:
            step = None if node.type == NodeType.STEP_GROUP else self.step_of(node)
            return step.inline if step else None
        call = WorkflowStep(template=node.template_name, template_ref=node.template_ref)
        return self.called_by(call, node.template_scope)[0]

    def in_force(self, node: Node) -> Template | None:
        """Its template with the template defaults."""
        template = self.template_of(node)
        return template and self._with_defaults(template)

    def scope_in(self, boundary: Node) -> str:
        """Where the names in its template are looked up."""
        call = WorkflowStep(template=boundary.template_name, template_ref=boundary.template_ref)
        return self.called_by(call, boundary.template_scope)[1]

    def repository_of(self, node: Node) -> ArtifactLocation | None:
        """What its artifacts that have only a key take the rest of their location from."""
        template = self.in_force(node)
        if template and template.archive_location and is_complete(template.archive_location):
            return template.archive_location
        repository = self._repository.artifact_repository if self._repository else None
        return repository_location(repository) if repository else None

    def reached_from(
        self, calls: Iterable[tuple[WorkflowStep, str]]
    ) -> Iterator[tuple[WorkflowStep, Template, str]]:
        """These calls and all that they may lead to, each with its template and its own scope."""
        work, seen = list(calls), set()
        while work:
            step, scope = work.pop()
            reference = step.template_ref
            is_computed = "{{" in (
                reference.name + reference.template if reference else step.template
            )
            for template, inner in self._all() if is_computed else [self.called_by(step, scope)]:
                if template is not None:
                    yield step, self._with_defaults(template), scope
                    if (id(template), inner) not in seen:
                        seen.add((id(template), inner))
                        work += ((call, inner) for call in calls_in(template))

    def called_by(self, step: WorkflowStep, scope: str) -> tuple[Template | None, str]:
        """The template, and the scope in which the names in it are looked up."""
        if step.inline is not None:
            return step.inline, scope
        if reference := step.template_ref:
            scope = template_scope(reference.name, reference.cluster_scope)
            return self._stored.get(f"{scope}/{reference.template}"), scope
        return self._stored.get(f"{scope}/{step.template}") or self._own.get(step.template), scope

    def step_of(self, node: Node) -> WorkflowStep | None:
        """For a hook, an item or an attempt: the step that it belongs to."""
        boundary = self._nodes.get(node.boundary_id)
        if boundary is None or not node.name.startswith(boundary.name):
            return None
        member = _MEMBER.match(node.name, len(boundary.name))
        template = self.template_of(boundary) if member else None
        return self.members(template).get(member[1]) if member and template else None

    def members(self, template: Template) -> dict[str, WorkflowStep]:
        if id(template) not in self._members:
            self._members[id(template)] = {step.name: step for step in members_of(template)}
        return self._members[id(template)]

    def _all(self) -> Iterator[tuple[Template | None, str]]:
        yield from ((template, "") for template in self._own.values())
        yield from ((template, key.rpartition("/")[0]) for key, template in self._stored.items())

    def _with_defaults(self, template: Template) -> Template:
        if id(template) not in self._in_force:
            defaults = self.spec.template_defaults
            self._in_force[id(template)] = with_template_defaults(template, defaults)
        return self._in_force[id(template)]


def _is_item_of(path: str, loop: str, node: Node) -> bool:
    return path.startswith(loop) and path.endswith(node.display_name) and path.endswith(")")
