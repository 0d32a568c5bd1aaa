"""The JSON Schema of a project file, for editors."""

from tiphys.spec.project.types import FILE_NAME, PROJECT_FORMAT, ProjectFile
from tiphys.spec.yaml.schema import Schema, schema_of_struct

_TEXT: Schema = {"type": ["string", "number", "boolean"]}


def project_schema() -> Schema:
    definitions: dict[str, Schema] = {}
    schema_of_struct(ProjectFile, definitions)
    definitions = {name: _as_typed(each) for name, each in definitions.items()}
    top = definitions.pop(ProjectFile.__name__)
    fields = top["properties"]
    fields["version"] = {"const": PROJECT_FORMAT}
    entries = fields["configMaps"]["additionalProperties"]
    entries["additionalProperties"] = {"anyOf": [_TEXT, entries["additionalProperties"]]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": FILE_NAME,
        "required": ["version"],
        **top,
        "definitions": definitions,
    }


def _as_typed(schema: Schema) -> Schema:
    """Wherever text is expected, reading takes a number or a boolean as it was typed."""
    if schema == {"type": "string"}:
        return _TEXT
    return {
        key: _as_typed(each) if isinstance(each, dict) else each for key, each in schema.items()
    }
