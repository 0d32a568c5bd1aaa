"""The tags that are left once every pass is over. None that names a variable reaches a step.

Only what the author wrote counts. A parameter or an output that holds braces is text.
"""

from __future__ import annotations

import re
from typing import TypeVar

from msgspec import structs

from tiphys.engine.calls.call import Call
from tiphys.engine.errors import SpecError
from tiphys.engine.values.mentions import is_outcome
from tiphys.engine.values.slots import Slots
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import Tag, expand, find_tags, missing_variables
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Inputs

T = TypeVar("T")

# Tags such as {{item}} and {{retries}} are also those of Ansible and other programs in scripts.
_VARIABLE = re.compile(r"(?:steps|tasks|inputs|workflow)\.|outputs\.(?:param|artif)|pod\.name$")
_ADVICE = {
    "workflow.outputs.": "no step that exports it has given it a value",
    "workflow.scheduledTime": "only a run of a CronWorkflow, or one with --scheduled-time, has it",
}


def with_empty_outcomes(value: T, scope: Scope) -> T:
    """For what a hook is given. It must run although the steps before it left no outputs."""
    return Slots(value).fill(lambda text: _replace(text, scope, None))


def settled(call: Call) -> Template:
    """The call's template for its step. Raises SpecError for a tag that has no value."""
    assert call.binding is not None
    template, scope = call.template, call.binding.scope
    written = _written_tags(call)
    if call.site.in_exit_handler:
        template = Slots(template).fill(lambda text: _replace(text, scope, written))
    if call.has_begun:
        return template
    # A workflow in a manifest has variables of its own.
    is_parent = template.resource is not None and "argoproj.io/" in template.resource.manifest
    for text in _tagged_texts(_as_the_step_sees_it(template)):
        for tag in find_tags(text):
            if text[tag.start : tag.end] in written:
                _check(tag, scope, is_parent)
    return template


def _check(tag: Tag, scope: Scope, may_lack_variables: bool) -> None:
    missing = missing_variables(tag, scope)
    if missing and (may_lack_variables or not all(map(_VARIABLE.match, missing))):
        return
    if missing:
        advice = [text for start, text in _ADVICE.items() if missing[0].startswith(start)]
        raise SpecError(": ".join([f"failed to resolve {{{{{missing[0]}}}}}", *advice]))
    if tag.is_expression:
        expand(f"{{{{={tag.body}}}}}", scope, lambda name: False)


def _replace(text: str, scope: Scope, written: set[str] | None) -> str:
    for tag in reversed(find_tags(text)):
        source = text[tag.start : tag.end]
        missing = missing_variables(tag, scope) if written is None or source in written else []
        # In a step's own template, an expression lacks even those steps that did give a value.
        excused = _is_global_output if tag.is_expression and written is not None else is_outcome
        if missing and all(map(excused, missing)):
            try:
                value = expand(source, Scope(dict.fromkeys(missing, ""), scope))
            except ExpressionError:
                continue
            text = text[: tag.start] + value + text[tag.end :]
    return text


def _is_global_output(name: str) -> bool:
    return name.startswith("workflow.outputs.")


def _as_the_step_sees_it(template: Template) -> Template:
    """Metrics are resolved when it ends, and a default that was overridden is never used."""
    parameters = [structs.replace(each, default=None) for each in template.inputs.parameters]
    artifacts = [structs.replace(each, from_="") for each in template.inputs.artifacts]
    inputs = Inputs(parameters, artifacts)
    return structs.replace(template, metrics=None, retry_strategy=None, inputs=inputs)


def _written_tags(call: Call) -> set[str]:
    """Those of the template, and of the arguments of each call that led to it."""
    assert call.binding is not None
    sources: list[object] = [call.binding.definition.template, call.written_arguments()]
    for outer in call.site.boundary.outwards() if call.site.boundary else ():
        sources += (outer.definition.template.inputs, outer.arguments)
    texts = _tagged_texts(sources)
    return {text[tag.start : tag.end] for text in texts for tag in find_tags(text)}


def _tagged_texts(value: object) -> list[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    Slots(value).fill(note)
    return texts
