"""A call of a template as its body sees it, and the body: what that template does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tiphys.engine.context import Context
from tiphys.engine.enclosing import Enclosing
from tiphys.engine.frames import Frame, Order
from tiphys.engine.outcome import Outcome
from tiphys.engine.values.binding import Binding
from tiphys.spec.times import to_seconds
from tiphys.spec.types.cause import Cause
from tiphys.spec.types.policy import RetryStrategy
from tiphys.spec.types.status import (
    FINISHED,
    Node,
    NodeFlag,
)
from tiphys.spec.types.template import Template, WorkflowStep
from tiphys.spec.types.values import Arguments


class Site(NamedTuple):
    """Where a call is made from."""

    boundary: Enclosing | None
    scope: str
    body_for: Callable[[Call, Node, str], Body]  # For a node of that type.
    depth: int = 1
    in_exit_handler: bool = False
    deadline: float | None = None  # A retry strategy's `maxDuration`.
    avoid_hosts: tuple[str, ...] = ()


class Call(Frame):
    __slots__ = ("binding", "context", "dismissed", "is_new", "name", "node", "site", "started")
    flag: NodeFlag | None = None
    is_attempt = False

    def __init__(self, context: Context, order: Order, name: str, site: Site) -> None:
        super().__init__(context.queue, order)
        self.context = context
        self.name = name
        self.site = site
        self.node = context.nodes.named(name)
        started_at = self.node.started_at if self.node else None
        self.is_new = started_at is None
        self.started = context.now if started_at is None else to_seconds(started_at)
        self.binding: Binding | None = None
        self.dismissed = False

    def written(self) -> WorkflowStep:
        """The template and the arguments as they are written, before any tag is resolved."""
        raise NotImplementedError

    def written_arguments(self) -> Arguments:
        return self.written().arguments

    def own_variables(self) -> dict[str, Any]:
        return {}

    def captures_result(self) -> bool:
        return False

    @property
    def template(self) -> Template:
        assert self.binding is not None
        return self.binding.template

    @property
    def is_finished(self) -> bool:
        return self.node is not None and self.node.phase in FINISHED

    @property
    def has_begun(self) -> bool:
        return self.node is not None and self.node.started_at is not None

    def halt_reason(self) -> Cause | None:
        return self.context.halt_reason(self.site.in_exit_handler)

    def retry_strategy(self, template: Template) -> RetryStrategy | None:
        return (
            None if self.is_attempt else template.retry_strategy or self.context.spec.retry_strategy
        )

    def dismiss(self) -> None:
        """A daemon's work is done, since the template around it has ended."""
        self.dismissed = True
        self.queue.give_turn(self)


class Body:
    """What a template of one type does, once its node exists."""

    __slots__ = ("call", "context", "node")

    def __init__(self, call: Call, node: Node) -> None:
        self.call = call
        self.node = node
        self.context = call.context

    def advance(self) -> Outcome | None:
        """Do what is due. Once it gives an outcome, it must give the same one if asked again."""
        raise NotImplementedError

    def close(self) -> None:
        """The node has finished."""
