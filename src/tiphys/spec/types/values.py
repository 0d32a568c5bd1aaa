"""Parameters, and the inputs, outputs and arguments that carry them."""

from typing import Annotated, TypeAlias

from msgspec import Meta

from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.base import Empty, Frozen, KeySelector

# Text that a file may also spell as a number or a boolean. Reading turns it into text.
AnyString: TypeAlias = Annotated[str, Meta(title="AnyString")]


class ValueFrom(Frozen, frozen=True):
    path: str = ""
    parameter: str = ""
    expression: str = ""
    json_path: str = ""
    jq_filter: str = ""
    event: str = ""
    config_map_key_ref: KeySelector | None = None
    supplied: Empty | None = None
    default: AnyString | None = None


class Parameter(Frozen, frozen=True):
    name: str = ""
    default: AnyString | None = None
    value: AnyString | None = None
    value_from: ValueFrom | None = None
    global_name: str = ""
    enum: list[AnyString] = []
    description: AnyString | None = None


class Arguments(Frozen, frozen=True):
    parameters: list[Parameter] = []
    artifacts: list[Artifact] = []


class Inputs(Frozen, frozen=True):
    parameters: list[Parameter] = []
    artifacts: list[Artifact] = []


class Outputs(Frozen, frozen=True):
    parameters: list[Parameter] = []
    artifacts: list[Artifact] = []
    result: str | None = None
    exit_code: str | None = None
