"""A JSON Schema for editors, written from the same shapes that reading checks."""

from typing import Any

from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.kinds import ConfigMap, Secret
from tiphys.spec.yaml.conforming import SINGULARS
from tiphys.spec.yaml.reading import KINDS
from tiphys.spec.yaml.shapes import ListOf, MapOf, Record, Shape, struct_shape

Schema = dict[str, Any]

_SCALARS: dict[str, Schema] = {
    "any": {},
    "string": {"type": "string"},
    "bytes": {"type": "string"},
    "time": {"type": ["string", "null"]},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "any-string": {"type": ["string", "number", "boolean"]},
    "int-or-string": {"type": ["integer", "string"]},
    "quantity": {"type": ["string", "number"]},
}
# Offered for completion, not demanded: many of these fields may hold a {{tag}}.
_EXAMPLES = {
    ("RetryStrategy", "retryPolicy"): "Always OnFailure OnError OnTransientError",
    ("PodGC", "strategy"): "OnPodCompletion OnPodSuccess OnWorkflowCompletion OnWorkflowSuccess",
    ("VolumeClaimGC", "strategy"): "OnWorkflowCompletion OnWorkflowSuccess",
    ("ArtifactGC", "strategy"): "OnWorkflowCompletion OnWorkflowDeletion Never",
    ("WorkflowArtifactGC", "strategy"): "OnWorkflowCompletion OnWorkflowDeletion Never",
    ("CronWorkflowSpec", "concurrencyPolicy"): "Allow Forbid Replace",
    ("ResourceTemplate", "action"): "get create apply delete replace patch",
    ("ResourceTemplate", "mergeStrategy"): "strategic merge json",
    ("WorkflowSpec", "shutdown"): "Stop Terminate",
}


def json_schema() -> Schema:
    """It describes Argo's kinds, and lets any other kind in the same file pass."""
    definitions: dict[str, Schema] = {}
    kinds = {name: kind for name, kind in KINDS.items() if kind not in (ConfigMap, Secret)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Argo Workflows manifests, as Tiphys reads them",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {
            "apiVersion": {"type": "string", "examples": [API_VERSION]},
            "kind": {"type": "string", "examples": list(kinds)},
        },
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": name}}, "required": ["kind"]},
                "then": _schema_of(struct_shape(kind), definitions),
            }
            for name, kind in kinds.items()
        ],
        "definitions": definitions,
    }


def schema_of_struct(kind: type, definitions: dict[str, Schema]) -> Schema:
    """A reference into `definitions`, to which it adds all that the struct needs."""
    return _schema_of(struct_shape(kind), definitions)


def _schema_of(shape: Shape, definitions: dict[str, Schema]) -> Schema:
    if isinstance(shape, str):
        return _SCALARS[shape]
    if isinstance(shape, ListOf):
        return {"type": "array", "items": _schema_of(shape.item, definitions)}
    if isinstance(shape, MapOf):
        return {"type": "object", "additionalProperties": _schema_of(shape.item, definitions)}
    name = shape.name if shape.struct else f"k8s.{shape.name}"
    if name not in definitions:
        definitions[name] = {"type": "object", "additionalProperties": {"type": "null"}}
        definitions[name]["properties"] = _properties(shape, definitions)
    return {"$ref": f"#/definitions/{name}"}


def _properties(record: Record, definitions: dict[str, Schema]) -> Schema:
    properties: Schema = {}
    for field, shape in record.fields.items():
        properties[field] = {} if field == "status" else _schema_of(shape, definitions)
        if examples := _EXAMPLES.get((record.name, field)):
            properties[field] = properties[field] | {"examples": examples.split()}
    for (holder, singular), plural in SINGULARS.items():
        if holder == record.name:
            properties[singular] = {
                "allOf": [properties[plural]["items"]],
                "deprecationMessage": f"Argo 4 removed this: write a list under '{plural}'.",
            }
    return properties
