"""Outputs that have a `globalName`, and so become the workflow's."""

from msgspec import structs

from tiphys.spec.types.values import Outputs, Parameter


def exports_of(outputs: Outputs) -> Outputs | None:
    """Those that have a `globalName`, under that name."""
    parameters = [
        Parameter(output.global_name, value=output.value)
        for output in outputs.parameters
        if output.global_name and output.value is not None
    ]
    artifacts = [
        structs.replace(output, name=output.global_name, global_name="", path="")
        for output in outputs.artifacts
        if output.global_name
    ]
    return Outputs(parameters, artifacts) if parameters or artifacts else None


def with_exports(known: Outputs | None, of_node: Outputs) -> Outputs:
    """The workflow's outputs, with those that a node exports laid over them."""
    old, new = known or Outputs(), exports_of(of_node) or Outputs()
    return Outputs(
        list({each.name: each for each in [*old.parameters, *new.parameters]}.values()),
        list({each.name: each for each in [*old.artifacts, *new.artifacts]}.values()),
    )
