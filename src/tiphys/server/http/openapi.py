"""The OpenAPI document, written from the table of routes."""

import json
import re
from collections.abc import Iterable
from typing import Any

from tiphys import __version__
from tiphys.server.http.routing import Route
from tiphys.server.routes.messages import CreateRequest, Holding, ListOf, StreamOf
from tiphys.spec.yaml.schema import Schema, schema_of_struct

_TEXT = {"type": "string"}
_ERROR = {
    "type": "object",
    "properties": {
        "code": {"type": "integer", "description": "gRPC's"},
        "message": _TEXT,
        "errorCode": {"type": "string", "description": "Tiphys's"},
    },
}


def openapi_document(routes: Iterable[Route], base_href: str) -> str:
    definitions: dict[str, Schema] = {"Error": _ERROR}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        if route.operation:
            paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, definitions)
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Argo Workflows API, as Tiphys serves it", "version": __version__},
        "servers": [{"url": base_href.rstrip("/") or "/"}],
        "security": [{"BearerToken": []}],
        "paths": paths,
        "components": {
            "schemas": definitions,
            "securitySchemes": {"BearerToken": {"type": "http", "scheme": "bearer"}},
        },
    }
    return json.dumps(document).replace('"#/definitions/', '"#/components/schemas/')


def _operation(route: Route, definitions: dict[str, Schema]) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _TEXT}
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    for name, _, kind in (each.partition(":") for each in route.query):
        parameters.append({"name": name, "in": "query", "schema": {"type": kind or "string"}})
    error = {"application/json": {"schema": {"$ref": "#/definitions/Error"}}}
    service, _, method = route.operation.partition("_")
    first, *words = re.findall(r"[A-Z]+[a-z]*", method)
    operation = {
        "operationId": route.operation,
        "summary": " ".join([first, *(w if w.isupper() else w.lower() for w in words)]),
        "tags": [service],
        "parameters": parameters,
        "responses": {
            "200": {"description": "Success", "content": _content(route.reply, definitions)},
            "default": {"description": "Failure", "content": error},
        },
    }
    if route.body is bytes:
        file = {"type": "string", "format": "binary"}
        form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
        operation["requestBody"] = {"content": {"multipart/form-data": {"schema": form}}}
    elif route.body is not None:
        operation["requestBody"] = {"content": _content(route.body, definitions)}
    return operation


def _content(kind: Any, definitions: dict[str, Schema]) -> dict[str, Any]:
    if kind is bytes:
        return {"*/*": {}}
    content = {"application/json": {"schema": _schema(kind, definitions)}}
    return content | ({"text/event-stream": {}} if isinstance(kind, StreamOf) else {})


def _schema(kind: Any, definitions: dict[str, Schema]) -> Schema:
    def holding(**properties: Schema) -> Schema:
        return {"type": "object", "properties": properties}

    match kind:
        case Holding():
            rest = definitions[schema_of_struct(CreateRequest, definitions)["$ref"].split("/")[-1]]
            held = {kind.key: _schema(kind.kind, definitions)}
            return holding(**rest["properties"], **held) | {"required": [kind.key]}
        case ListOf():
            metadata = {"continue": _TEXT, "resourceVersion": _TEXT}
            return holding(
                items={"type": ["array", "null"], "items": _schema(kind.kind, definitions)},
                metadata=holding(**metadata, remainingItemCount={"type": "integer"}),
            )
        case StreamOf():
            message = holding(result=_schema(kind.kind, definitions), error={"type": "object"})
            return message | {"description": "A stream of these, each on a line or in an event"}
        case None:
            return {"type": "object"}
    return {} if kind is object else schema_of_struct(kind, definitions)
