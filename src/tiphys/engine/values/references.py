"""Resolves `from`, `fromExpression` and `valueFrom`: the arguments and outputs that name others."""

from typing import Any

from msgspec import structs

from tiphys.engine.errors import AUTHOR_ERRORS, SpecError
from tiphys.engine.values.mentions import is_outcome
from tiphys.expressions.tag_scope import MISSING, Scope
from tiphys.expressions.tags import evaluate, expand
from tiphys.spec.locations import below, is_located
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.values import Arguments, Outputs, Parameter, ValueFrom


def without_absent(arguments: Arguments, scope: Scope) -> Arguments:
    """Leave out each argument that is just a skipped step's output, so that a default applies."""
    present = [p for p in arguments.parameters if not _is_absent(p.value or "", scope)]
    if len(present) == len(arguments.parameters):
        return arguments
    return structs.replace(arguments, parameters=present)


def with_artifacts(arguments: Arguments, scope: Scope) -> Arguments:
    if not arguments.artifacts:
        return arguments
    return structs.replace(arguments, artifacts=_resolve_all(arguments.artifacts, scope))


def template_outputs(declared: Outputs, scope: Scope) -> Outputs | None:
    if not declared.parameters and not declared.artifacts:
        return None
    parameters = [_output_parameter(parameter, scope) for parameter in declared.parameters]
    return Outputs(parameters, _resolve_all(declared.artifacts, scope))


def _is_absent(text: str, scope: Scope) -> bool:
    return text.startswith("{{") and text.endswith("}}") and scope.find(text[2:-2].strip()) is None


def _resolve_all(artifacts: list[Artifact], scope: Scope) -> list[Artifact]:
    resolved = []
    for artifact in artifacts:
        try:
            resolved.append(_resolve(artifact, scope))
        except AUTHOR_ERRORS:
            if not artifact.optional:
                raise
    return resolved


def _resolve(artifact: Artifact, scope: Scope) -> Artifact:
    if not artifact.from_ and not artifact.from_expression:
        return artifact
    if artifact.from_expression:
        source = evaluate(artifact.from_expression, scope)
    else:
        source = _look_up(artifact.from_, scope)
    if not isinstance(source, Artifact):
        written = artifact.from_ or artifact.from_expression
        raise SpecError(f"artifact '{artifact.name}': {written} is not an artifact")
    if artifact.sub_path and is_located(source):
        try:
            source = below(source, expand(artifact.sub_path, scope))
        except ValueError as error:
            raise SpecError(f"artifact '{artifact.name}' cannot have a subPath: {error}") from None
    return structs.replace(source, name=artifact.name, global_name=artifact.global_name)


def _look_up(reference: str, scope: Scope) -> Any:
    name = reference.strip().removeprefix("{{").removesuffix("}}").strip()
    value = evaluate(name[1:], scope) if name.startswith("=") else scope.find(name)
    if value is MISSING:
        raise SpecError(f'Unable to resolve: "{name}"')
    return value


def _output_parameter(parameter: Parameter, scope: Scope) -> Parameter:
    source = parameter.value_from
    if source is None:
        if parameter.value is None:
            raise SpecError("output parameters must have a valueFrom specified")
        return structs.replace(parameter, value=expand(parameter.value, scope, is_outcome))
    try:
        value = _parameter_value(source, scope)
    except AUTHOR_ERRORS as error:
        if source.default is None:
            raise SpecError(f"output parameter '{parameter.name}': {error}") from None
        value = source.default
    return structs.replace(parameter, value=value, value_from=None)


def _parameter_value(source: ValueFrom, scope: Scope) -> str:
    if source.expression:
        value = evaluate(source.expression, scope)
    elif "{{" in source.parameter:
        is_one_tag = source.parameter.strip().rfind("{{") == 0 and source.parameter.endswith("}}")
        text = source.parameter
        value = _look_up(text, scope) if is_one_tag else expand(text, scope, is_outcome)
    elif source.parameter.startswith(("steps.", "tasks.", "inputs.", "workflow.")):
        value = _look_up(source.parameter, scope)
    else:
        value = source.parameter  # An earlier pass has put an input's value in.
    if value is None:
        written = source.expression or source.parameter
        raise SpecError(f"{written} is an absent optional (skipped/omitted node with no default)")
    if isinstance(value, str):
        return value
    from tiphys.expressions.values import format_value

    return format_value(value)
