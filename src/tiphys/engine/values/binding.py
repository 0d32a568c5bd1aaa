"""Gives a template its arguments."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import structs

from tiphys.engine.catalog import Definition
from tiphys.engine.effects import ReadConfigMap
from tiphys.engine.errors import SpecError
from tiphys.engine.state import RunState
from tiphys.engine.values.items import escape_html
from tiphys.engine.values.slots import Slots
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.spec import keys
from tiphys.spec.locations import is_located
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import ConfigMap
from tiphys.spec.types.template import NO_INPUTS, Template
from tiphys.spec.types.values import Arguments, Inputs, Parameter, ValueFrom


class Binding:
    """One call's template with its values in it.

    As in Argo, there are two passes: the workflow's and the node's own variables, then those again
    with the inputs. So an argument may itself hold a tag such as `{{pod.name}}`.
    """

    __slots__ = ("_outer", "definition", "has_tags", "scope", "template")

    def __init__(self, definition: Definition, inputs: Inputs, outer: Scope) -> None:
        self.definition = definition
        self._outer = outer
        self.has_tags = False  # Some may be left after the last pass.
        tagged = Slots(inputs)
        inputs = tagged.fill(lambda text: expand(text, outer))
        self.scope = Scope(_variables(inputs, definition.template), outer)
        if tagged:  # One input may be made from another.
            inputs = Slots(inputs).fill(self._second_pass)
            self.scope = Scope(_variables(inputs, definition.template), outer)
        self.template = structs.replace(definition.header.fill(self._rewrite_fully), inputs=inputs)

    def rewrite(self, text: str) -> str:
        text = expand(text, self._outer)
        return expand(text, self.scope) if "{{" in text else text

    def _rewrite_fully(self, text: str) -> str:
        """Argo makes one more pass over a pod, which an output's path with a tag in it needs."""
        text = self.rewrite(text)
        return self._second_pass(text) if "{{" in text else text

    def _second_pass(self, text: str) -> str:
        text = expand(text, self.scope)
        self.has_tags |= "{{" in text
        return text


def take_arguments(
    state: RunState, declared: Inputs, arguments: Arguments, written: Arguments
) -> Inputs:
    """`written` still has those that were left out for naming a skipped step's output."""
    if not declared.parameters and not declared.artifacts:
        return NO_INPUTS
    parameters = {parameter.name: parameter for parameter in reversed(arguments.parameters)}
    artifacts = {artifact.name: artifact for artifact in reversed(arguments.artifacts)}
    return Inputs(
        [
            _take_parameter(state, own, parameters.get(own.name), written)
            for own in declared.parameters
        ],
        [_take_artifact(own, artifacts.get(own.name)) for own in declared.artifacts],
    )


def config_map_value(state: RunState, source: ValueFrom, scope: Scope) -> str:
    assert source.config_map_key_ref is not None
    name = expand(source.config_map_key_ref.name, scope)
    key = expand(source.config_map_key_ref.key, scope)
    found: ConfigMap | None = state.need(ReadConfigMap(state.workflow.metadata.namespace, name))
    # The label is how a ConfigMap's owner allows the controller to read it for any author.
    if found is None or found.metadata.labels.get(keys.CONFIG_MAP_TYPE) != "Parameter":
        problem = (
            f"ConfigMap '{name}' does not exist, "
            f"or lacks the label {keys.CONFIG_MAP_TYPE}: Parameter"
        )
    elif key not in found.data:
        problem = f"ConfigMap '{name}' does not have the key '{key}'"
    else:
        return found.data[key]
    if source.default is None:
        raise SpecError(problem)
    return source.default


def parameters_as_json(parameters: list[Parameter]) -> str:
    """What Go's encoder makes of them."""
    return escape_html(msgspec.json.encode(parameters or None).decode())


def _take_parameter(
    state: RunState, declared: Parameter, argument: Parameter | None, written: Arguments
) -> Parameter:
    value = declared.default if declared.value is None else declared.value
    source = declared.value_from
    if argument is not None:
        value = argument.value
        source = argument.value_from if value is None else None
    if source is not None and source.config_map_key_ref is not None:
        try:
            value = config_map_value(state, source, state.globals)
        except SpecError as error:
            raise SpecError(
                f"unable to retrieve inputs.parameters.{declared.name} from ConfigMap: {error}"
            ) from None
    if value is None:
        if argument is None and any(each.name == declared.name for each in written.parameters):
            raise SpecError(
                f"inputs.parameters.{declared.name}: argument references an absent optional "
                "(skipped/omitted node output with no default)"
            )
        raise SpecError(f"inputs.parameters.{declared.name} was not supplied")
    return structs.replace(declared, value=value, value_from=source)


def _take_artifact(declared: Artifact, argument: Artifact | None) -> Artifact:
    if argument is not None and is_located(argument):
        return structs.replace(
            argument,
            path=declared.path,
            mode=declared.mode,
            recurse_mode=declared.recurse_mode,
            optional=declared.optional or argument.optional,
        )
    if declared.optional or is_located(declared):
        return declared
    problem = "was not supplied" if argument is None else "missing location information"
    raise SpecError(f"inputs.artifacts.{declared.name} {problem}")


def _variables(inputs: Inputs, template: Template) -> dict[str, Any]:
    values = {"inputs.parameters": parameters_as_json(inputs.parameters), "inputs.parameters.": ""}
    for parameter in inputs.parameters:
        values[f"inputs.parameters.{parameter.name}"] = parameter.value or ""
    for side, artifacts in (("inputs", inputs.artifacts), ("outputs", template.outputs.artifacts)):
        for artifact in artifacts:
            if artifact.path:
                values[f"{side}.artifacts.{artifact.name}.path"] = artifact.path
    for parameter in template.outputs.parameters:
        if parameter.value_from is not None and parameter.value_from.path:
            values[f"outputs.parameters.{parameter.name}.path"] = parameter.value_from.path
    return values
