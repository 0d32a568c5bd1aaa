"""Which behavior each attempt at each step gets."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tiphys.spec.names import template_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node
from tiphys.testing._behaviors import Behavior, is_behavior
from tiphys.testing._errors import ScenarioError, faulty
from tiphys.testing._names import DefinedNames, Pattern, Segment, segments_of

MOST_ATTEMPTS = 1000


class Script:
    def __init__(
        self, steps: Mapping[str, Behavior | Sequence[Behavior]], vocabulary: DefinedNames
    ) -> None:
        # By the last step's name, so that a long script costs each step little. "" is for globs.
        self._entries: dict[str, list[tuple[Pattern, list[Behavior]]]] = {}
        self._turns: Counter[tuple[Segment, ...]] = Counter()
        self._matched: set[str] = set()
        self._seen: dict[tuple[Segment, ...], None] = {}
        for name, given in steps.items():
            behaviors = list(given) if isinstance(given, Sequence) else [given]
            if not behaviors or not all(map(is_behavior, behaviors)):
                wanted = "Succeed(), Fail(), Error(), Evict(), Real(), a function or a list of them"
                raise faulty(f"step '{name}': expected {wanted}, not {given!r}", "steps", name)
            try:
                pattern = vocabulary.pattern(name, scripted=True)
            except ScenarioError as error:
                raise faulty(str(error), "steps", name) from None
            last = pattern.segments[-1].step
            self._entries.setdefault("" if "*" in last else last, []).append((pattern, behaviors))

    def next_for(
        self, workflow: Workflow, node: Node, *, by_name: bool = False
    ) -> tuple[str, Behavior] | None:
        """The name under which it is scripted, and what it does. The last behavior repeats.

        With `by_name`, a bare `*` does not count.
        """
        path, template = segments_of(node.name, workflow.metadata.name), template_of(node)
        identity = _without_recursion(workflow, node, path)
        turn = self._turns[identity]
        self._turns[identity] += 1
        self._seen[path] = None
        if turn >= MOST_ATTEMPTS:
            raise faulty(
                f"{_shown(path) or template} has run {MOST_ATTEMPTS:,} times, and would go on for "
                "ever. Does its retryStrategy lack a limit?"
            )
        ranked = [
            (rank, pattern.text, behaviors)
            for key in dict.fromkeys((path[-1].step if path else "", template, ""))
            for pattern, behaviors in self._entries.get(key, ())
            if (rank := pattern.rank(path, template)) and not (by_name and pattern.text == "*")
        ]
        if not ranked:
            return None
        self._matched.update(name for _, name, _ in ranked)
        _, name, behaviors = max(ranked, key=lambda each: each[0])
        return name, behaviors[min(turn, len(behaviors) - 1)]

    def refuse_near_misses(self) -> None:
        """A step that is not reached is no fault. One that ran under another path or item is."""
        for last, entries in self._entries.items():
            for pattern, _ in entries:
                items = (segment.item for segment in pattern.segments)
                if pattern.text in self._matched or not any(items):
                    continue
                if ran := [_shown(path) for path in self._seen if path and path[-1].step == last]:
                    listing = ", ".join(ran[:5]) + (", ..." if len(ran) > 5 else "")
                    message = f"'{pattern.text}' names no item. These ran: {listing}"
                    raise faulty(message, "steps", pattern.text)


def _without_recursion(
    workflow: Workflow, node: Node, path: tuple[Segment, ...]
) -> tuple[Segment, ...]:
    """Each level of a recursion takes the next behavior, as each attempt does."""
    nodes = workflow.status.nodes
    own = outermost = outer = nodes.get(node.boundary_id)
    if own is None or not template_of(own):
        return path
    while outer is not None:
        outermost = outer if template_of(outer) == template_of(own) else outermost
        outer = nodes.get(outer.boundary_id)
    if outermost is None or outermost is own:
        return path
    name = workflow.metadata.name
    return segments_of(outermost.name, name) + path[len(segments_of(own.name, name)) :]


def _shown(path: tuple[Segment, ...]) -> str:
    return ".".join(map(str, path))
