"""The suspend template. Resuming edits the stored node, so this only handles time."""

import msgspec
from msgspec import structs

from tiphys.engine.calls.call import Body, Call
from tiphys.engine.errors import SpecError
from tiphys.engine.outcome import Outcome
from tiphys.engine.values.numbers import seconds
from tiphys.spec.types.status import Node, Phase
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs, Parameter


class _Choices(msgspec.Struct):
    enum: list[str | int | float | bool] = []


class Suspend(Body):
    __slots__ = ()

    def __init__(self, call: Call, node: Node) -> None:
        super().__init__(call, node)
        if node.outputs is None and (supplied := _supplied_outputs(call.template)):
            self.context.nodes.update(node, outputs=Outputs(supplied))
        if node.inputs is not None:
            parameters = [_with_choices(parameter) for parameter in node.inputs.parameters]
            self.context.nodes.update(
                node, inputs=structs.replace(node.inputs, parameters=parameters)
            )

    def advance(self) -> Outcome | None:
        call = self.call
        if reason := call.halt_reason():
            return Outcome(Phase.FAILED, reason)
        assert call.template.suspend is not None
        if not call.template.suspend.duration:
            return None
        end = call.started + seconds(call.template.suspend.duration, "suspend.duration")
        if self.context.now < end:
            call.wake_at(end)
            return None
        outputs = self.node.outputs
        if outputs is not None:
            outputs = Outputs([_or_default(parameter) for parameter in outputs.parameters])
        return Outcome(Phase.SUCCEEDED, outputs=outputs)


def _supplied_outputs(template: Template) -> list[Parameter]:
    defaults = {parameter.name: parameter.default for parameter in template.inputs.parameters}
    supplied = []
    for parameter in template.outputs.parameters:
        source = parameter.value_from
        if source is not None and source.supplied is not None:
            if source.default is None:
                source = structs.replace(source, default=defaults.get(parameter.name))
            supplied.append(structs.replace(parameter, value_from=source))
    return supplied


def _with_choices(parameter: Parameter) -> Parameter:
    """An earlier step may compute the choices, as a value of the form `{"enum": [...]}`."""
    try:
        found = msgspec.json.decode(parameter.value or "", type=_Choices).enum
    except msgspec.MsgspecError:
        return parameter
    choices = [c if isinstance(c, str) else msgspec.json.encode(c).decode() for c in found]
    if not choices:
        return parameter
    default = choices[0] if parameter.default is None else parameter.default
    return structs.replace(parameter, enum=choices, default=default)


def _or_default(parameter: Parameter) -> Parameter:
    if parameter.value_from is None:
        return parameter
    if parameter.value_from.default is None:
        raise SpecError(
            f"raw output parameter '{parameter.name}' has not been set "
            "and does not have a default value"
        )
    return structs.replace(parameter, value=parameter.value_from.default, value_from=None)
