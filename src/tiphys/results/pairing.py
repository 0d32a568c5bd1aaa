"""Which step of one run corresponds to which of another."""

import re

from tiphys.operations.stored_run import has_steps
from tiphys.results.steps import RunSteps, head_of
from tiphys.spec.types.status import Node

_ITEM = re.compile(r"\((\d+):(.*)\)", re.DOTALL)
# How the items of a loop are matched, in turn: as they are, by value, and by position.
_MATCHES = (r"\g<0>", r"(:\2)", r"(\1:)")


def pair_steps(ours: RunSteps, theirs: RunSteps) -> list[tuple[Node | None, Node | None]]:
    """In the right run's order, and then the steps that only the left one has."""
    left, right = (
        {
            node.id: node
            for node in run.outcomes()
            if run.path(node) or not has_steps(node) or node.outputs
        }
        for run in (ours, theirs)
    )
    matched: dict[str, Node] = {}
    for form in _MATCHES:
        waiting: dict[tuple[str, ...], list[Node]] = {}
        for node in reversed(left.values()):
            waiting.setdefault(_key(ours, node, form), []).append(node)
        for key, node in right.items():
            if key not in matched and (found := waiting.get(_key(theirs, node, form))):
                matched[key] = left.pop(found.pop().id)
    pairs: list[tuple[Node | None, Node | None]] = [(matched.get(k), n) for k, n in right.items()]
    pairs += [(node, None) for node in left.values()]
    if any(head_of(run.workflow, 0).is_partial for run in (ours, theirs)):
        # Such a try lacks the steps that its retry kept, which are no news.
        return [
            (a, b) for a, b in pairs if (a and b) or not any(n and n.kept_from_try for n in (a, b))
        ]
    return pairs


def _key(run: RunSteps, node: Node, form: str) -> tuple[str, ...]:
    return tuple(_ITEM.sub(form, part) if "(" in part else part for part in run.path(node))
