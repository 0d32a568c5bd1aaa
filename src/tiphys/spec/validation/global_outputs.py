"""`workflow.outputs.*`: that some template exports each one, ahead of whatever reads it."""

from collections.abc import Iterator

from tiphys.spec.types.template import Template
from tiphys.spec.validation.place import Place

# The template or, within it, the step that reads. Templates are told apart by their identity.
Reader = tuple[int, int | None]


class GlobalOutputs:
    def __init__(self) -> None:
        self.starts: list[Template] = []  # The entrypoint, the exit handler, then the others.
        self._declared: set[str] = set()
        self._callees: dict[int, list[Template | None]] = {}
        self._reads: dict[Reader, list[tuple[str, Place]]] = {}

    def declare(self, template: Template) -> None:
        self._declared.update(_exports(template))

    def note_callees(self, template: Template, callees: list[Template | None]) -> None:
        self._callees[id(template)] = callees

    def note_read(self, name: str, template: Template | None, step: int | None, at: Place) -> None:
        self._reads.setdefault((id(template), step), []).append((name, at))

    def check(self) -> None:
        if not self._reads:
            return
        exported: set[str] = set()
        for name, at in self._walk(exported):
            if not _holds(self._declared, name):
                advice = at.suggest(name, self._declared, "No output has that globalName.")
            elif not _holds(exported, name) and not at.is_lenient:
                advice = "The step that exports it has not run by then."
            else:
                continue
            at.unresolved(name, advice)

    def _walk(self, exported: set[str]) -> Iterator[tuple[str, Place]]:
        """The reads in the order of the calls, adding to `exported` on the way.

        Argo takes a DAG's tasks in no fixed order, so reads below one wait until it has ended.
        """
        seen: set[int] = set()
        held: list[tuple[str, Place]] = []
        open_dags = 0
        stack = [(template, 0) for template in reversed(self.starts)]
        while stack:
            template, done = stack.pop()
            if done == 0:
                if id(template) in seen:
                    continue
                seen.add(id(template))
                open_dags += template.dag is not None
            callees = self._callees.get(id(template), [])
            held += self._reads.pop((id(template), done - 1), [])
            if done < len(callees):
                stack.append((template, done + 1))
                stack += [(callee, 0)] if (callee := callees[done]) else []
            else:
                open_dags -= template.dag is not None
                held += self._reads.pop((id(template), None), [])
            if not open_dags:
                yield from held
                held.clear()
            if done == len(callees):
                exported.update(_exports(template))
        for reads in self._reads.values():
            yield from reads


def _exports(template: Template) -> Iterator[str]:
    """A name that is itself a parameter may be any, and is given as "*"."""
    outputs = template.outputs
    for field, values in (("parameters", outputs.parameters), ("artifacts", outputs.artifacts)):
        for name in filter(None, (value.global_name for value in values)):
            yield f"workflow.outputs.{field}.{'*' if '{{' in name else name}"


def _holds(names: set[str], name: str) -> bool:
    return name in names or ".".join([*name.split(".")[:3], "*"]) in names
