"""The variables that a place in a template can see."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec import Struct

from tiphys.expressions.tags import find_tags
from tiphys.spec.names import fnv1a
from tiphys.spec.types.template import Template, WorkflowStep, containers_of_set
from tiphys.spec.validation.global_outputs import GlobalOutputs
from tiphys.spec.validation.place import Place

# Stands for a value that only a run will know.
UNKNOWN = "__known_at_run_time__"
# Validation fills values in only to check names and the like, so it need not follow huge ones.
_MOST_TAGS = 1000
_LONGEST_VALUE = 16_384
_OF_EVERY_NODE = frozenset({"id", "status", "startedAt", "finishedAt", "hostNodeName"})


class Globals:
    """The `workflow.*` variables of the one object that is being validated."""

    def __init__(self, values: dict[str, str], *, has_open_parameters: bool) -> None:
        self.values = values
        # A stored template may use parameters that only the calling workflow declares.
        self.has_open_parameters = has_open_parameters
        self.outputs = GlobalOutputs()


class Member(Struct):
    """A step or a task."""

    name: str
    step: WorkflowStep
    at: Place
    index: int
    stage: int = 0  # The number of a step's group.
    template: Template | None = None  # None if it is missing, or chosen at run time.

    def item_variables(self) -> set[str]:
        """With `withParam`, "item.*" stands for any field."""
        if self.step.with_param:
            return {"item", "item.*"}
        names = {"item"} if self.step.has_loop else set()
        for item in self.step.with_items:
            if isinstance(item, dict):
                names.update(f"item.{key}" for key in item)
            elif isinstance(item, list):
                names.update(f"item.[{index}]" for index in range(len(item)))
        return names


class Group:
    """The members of one steps or DAG template."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.members: dict[str, Member] = {}
        # Which task reads which, where, and how grave it is if it does not depend on it.
        self.reads: list[tuple[str, str, Place]] = []
        self._offers: dict[tuple[int, bool], frozenset[str]] = {}
        self._items: dict[int, set[str]] = {}

    def offers(self, member: Member) -> frozenset[str]:
        """What may follow `steps.NAME.` or `tasks.NAME.`."""
        key = (id(member.template), member.step.has_loop)
        if key not in self._offers:
            self._offers[key] = _OF_EVERY_NODE | _outputs(member.template, member.step.has_loop)
        return self._offers[key]

    def items_of(self, member: Member) -> set[str]:
        if member.index not in self._items:
            self._items[member.index] = member.item_variables()
        return self._items[member.index]

    @cached_property
    def first_with_item(self) -> dict[str, int]:
        """The first step whose loop gives each variable. Argo lets every later step use it."""
        members = reversed(self.members.values()) if self.prefix == "steps" else ()
        return {name: member.index for member in members for name in self.items_of(member)}


class Scope(Struct, frozen=True):
    workflow: Globals
    values: dict[str, str] = {}
    group: Group | None = None
    viewer: Member | None = None  # The member whose fields are being checked.
    outer: "Scope | None" = None  # An inline template sees what its step sees.
    template: Template | None = None

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def variables(self) -> ChainMap[str, str]:
        return ChainMap(*(scope.values for scope in self.chain()), self.workflow.values)

    def resolve(self, text: str) -> str:
        """The text with the values that are known by now, and `UNKNOWN` for the others."""
        if "{{" not in text:
            return text
        variables = self.variables()
        for _ in range(2):  # A value may hold tags of its own.
            if text.count("{{") > _MOST_TAGS:
                return UNKNOWN
            text = fill_tags(text, variables.get)
        return text

    def name_of(self, text: str) -> str:
        """A name with tags in it, as a valid name that equals another only if their text does."""
        if "{{" not in text:
            return text
        name = self.resolve(text)
        return name.replace(UNKNOWN, f"x{fnv1a(text)}")

    def settled(self, text: str) -> str | None:
        """The text that the run will see, if that is certain."""
        text = self.resolve(text)
        return None if is_open(text) else text


def fill_tags(text: str, value_of: Callable[[str], str | None]) -> str:
    """Replace the tags for whose body there is a value. No expression is evaluated."""
    pieces, offset = [], 0
    for tag in find_tags(text):
        if (value := value_of(f"={tag.body}" if tag.is_expression else tag.body)) is not None:
            pieces += [text[offset : tag.start], value]
            offset = tag.end
    return "".join(pieces) + text[offset:]


def known_value(value: str | None) -> str:
    return UNKNOWN if value is None or len(value) > _LONGEST_VALUE else value


def is_open(text: str) -> bool:
    return "{{" in text or UNKNOWN in text


def _outputs(template: Template | None, loops: bool) -> frozenset[str]:
    if template is None:
        return frozenset()
    names = {f"outputs.parameters.{each.name}" for each in template.outputs.parameters}
    names |= {f"outputs.artifacts.{each.name}" for each in template.outputs.artifacts}
    bodies = (template.container, template.script, template.data, template.http, template.plugin)
    containers = containers_of_set(template)
    if any(body is not None for body in bodies) or any(
        loops or container.get("name") == "main" for container in containers
    ):
        names |= {"outputs.result", "exitCode"}
    if template.daemon:
        names.add("ip")
    if loops:
        names.add("outputs.parameters")
    return frozenset(names)
