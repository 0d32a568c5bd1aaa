"""How a test names steps: `build`, `build.compile`, `shard(2:*)`, or a template's name."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.template import Template, members_of, template_type, with_inline
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.testing._errors import faulty

# An item's label has no parentheses in it. An attempt's number follows it, if there is one.
_SEGMENT = re.compile(r"\.([^.(\[]+)(?:\((\d+:[^)]*)\))?(?:\(\d+\))?(?:\[\d+\])?")
_WRITTEN = re.compile(r"([^.()]+)(?:\(([^)]*)\))?(?:\.(?=.)|$)", re.DOTALL)


class Segment(NamedTuple):
    step: str
    item: str = ""

    def __str__(self) -> str:
        return f"{self.step}({self.item})" if self.item else self.step


def segments_of(node_name: str, workflow_name: str) -> tuple[Segment, ...]:
    """Groups and attempts leave no trace, so every attempt at a step has the same."""
    found = _SEGMENT.findall(node_name, len(workflow_name))
    return tuple(Segment(step, item) for step, item in found)


class Pattern:
    def __init__(self, text: str) -> None:
        found = list(_WRITTEN.finditer(text)) if isinstance(text, str) else []
        if not found or "".join(each[0] for each in found) != text:
            raise faulty(f"{text!r} is not a step's name, such as build.compile or shard(2:*)")
        self.text = text
        self.segments = [Segment(each[1], each[2] or "") for each in found]
        self._last_first = self.segments[::-1]

    def rank(self, path: tuple[Segment, ...], template: str) -> tuple[int, ...] | None:
        """None unless it names that step. The more exact a name, the higher its rank."""
        if len(path) >= len(self.segments) and all(map(_fits, self._last_first, reversed(path))):
            is_step = True
        elif template and _fits(Segment(self.text), Segment(template)):
            is_step = False
        else:
            return None
        items = sum(bool(segment.item) for segment in self.segments)
        is_literal = "*" not in self.segments[-1].step
        return items, len(self.segments), is_literal, is_step, len(self.text.replace("*", ""))


class DefinedNames:
    """The names that the files define, so that a slip in a test is an error and not a pass."""

    def __init__(self, specs: Iterable[WorkflowSpec]) -> None:
        self._steps = {"onExit", "hooks"}
        self._leaves: set[str] = set()  # The names that may stand for something that runs.
        templates: list[Template] = []
        for spec in specs:
            templates += spec.templates
            self._steps.update(spec.hooks)
            self._leaves.update(spec.hooks, ["onExit"])
        self._templates = dict.fromkeys(template.name for template in templates)
        self._leaves.update(template.name for template in templates if _is_leaf(template))
        groups = self._templates.keys() - self._leaves
        for template in with_inline(templates):
            for step in members_of(template):
                self._steps.update([step.name], step.hooks)
                self._leaves.update(step.hooks)
                called = step.template_name
                if _is_leaf(step.inline) if step.inline else called not in groups:
                    self._leaves.add(step.name)

    def pattern(self, text: str, *, scripted: bool = False) -> Pattern:
        pattern = Pattern(text)
        known = self._steps | self._templates.keys() if "." not in text else self._steps
        for segment in pattern.segments:
            if not _is_among(segment.step, known):
                hint = did_you_mean(segment.step, known - {"onExit", "hooks"})
                raise faulty(f"there is no step or template named '{segment.step}'. {hint}")
        if scripted and not _is_among(pattern.segments[-1].step, self._leaves):
            raise faulty(
                f"'{text}' only holds other steps. Script those, or all of them as '{text}.*'."
            )
        return pattern


def _is_leaf(template: Template) -> bool:
    return template_type(template) not in ("steps", "dag")


def _is_among(written: str, names: set[str]) -> bool:
    return written in names or ("*" in written and any(_globs(written, name) for name in names))


def _fits(written: Segment, actual: Segment) -> bool:
    if not _globs(written.step, actual.step):
        return False
    # `shard(eu)` is short for `shard(*:eu)`.
    labels = (actual.item, actual.item.partition(":")[2]) if actual.item else ()
    return not written.item or any(_globs(written.item, label) for label in labels)


def _globs(written: str, text: str) -> bool:
    """Only `*` is special, since labels are full of brackets."""
    if "*" not in written:
        return written == text
    first, *middle, last = written.split("*")
    at = len(first)
    for part in middle:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return text.startswith(first) and text.endswith(last) and at <= len(text) - len(last)
