"""What a step's containers asked for, from its template as it was written."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from tiphys.base.errors import InvalidStep
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.tags import substitute
from tiphys.operations.written import Written
from tiphys.pods.build import MAIN, apply_patch
from tiphys.pods.requests import requested
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.status import Node
from tiphys.spec.types.template import Template


class Requests(NamedTuple):
    """None where nothing was asked for, or where a tag hides it."""

    cpus: float | None = None
    memory_bytes: int | None = None


class RequestReader:
    def __init__(self, written: Written) -> None:
        self._written = written
        given = written.spec.arguments.parameters
        self._globals = {f"workflow.parameters.{each.name}": each.value or "" for each in given}
        self._known: dict[tuple[int, tuple[str, ...]], Requests] = {}

    def of(self, node: Node) -> Requests:
        if (template := self._written.in_force(node)) is None:
            return Requests()
        inputs = node.inputs.parameters if node.inputs else ()
        values = self._globals | {f"inputs.parameters.{p.name}": p.value or "" for p in inputs}
        patches = (self._written.spec.pod_spec_patch, template.pod_spec_patch)
        try:
            key = (id(template), tuple(substitute(text, values) for text in patches if text))
            if key in self._known:  # Reading a patch for each item of a loop would be slow.
                return self._known[key]
            pod = _pod_of(template)
            for text in key[1]:
                pod = apply_patch(pod, text)
        except (ExpressionError, InvalidStep):
            return Requests()
        memory = _total(pod, "memory", values)
        found = Requests(_total(pod, "cpu", values), None if memory is None else round(memory))
        if b"{{" not in msgspec.json.encode(pod):
            self._known[key] = found
        return found


def _pod_of(template: Template) -> KubeObject:
    def reduced(containers: list[KubeObject]) -> list[KubeObject]:
        return [
            {k: c[k] for k in ("name", "resources", "restartPolicy") if k in c} for c in containers
        ]

    main = (template.container or template.script or {}) | {"name": MAIN}
    mains = template.container_set.containers if template.container_set else [main]
    return {
        "containers": reduced([*mains, *template.sidecars]),
        "initContainers": reduced(template.init_containers),
        "resources": template.pod_resources or {},
    }


def _total(pod: KubeObject, resource: str, values: dict[str, str]) -> float | None:
    with suppress(ValueError, ExpressionError, AttributeError, TypeError):
        return float(requested(pod, resource, lambda text: substitute(text, values))) or None
    return None
