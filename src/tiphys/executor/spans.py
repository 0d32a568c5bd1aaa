"""The executor's spans, below the one that the controller sends for its container."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tiphys.base.errors import PortError

if TYPE_CHECKING:
    from tiphys.base.span_ids import SpanId
    from tiphys.base.tracer import Tracer

log = logging.getLogger(__name__)

_open: list[tuple["Tracer", "SpanId"]] = []  # Empty unless this process is traced.


@contextmanager
def tracing() -> Iterator[None]:
    """Send the spans of the block, if the container has both a trace context and a collector."""
    if (root := _root() if "TRACEPARENT" in os.environ else None) is None:
        yield
        return
    from tiphys.base.otlp import shut_down

    _open.append(root)
    try:
        yield
    finally:
        _open.clear()
        shut_down(root[0].shutdown)


@contextmanager
def span(name: str, **attributes: str) -> Iterator[None]:
    if not _open:
        yield
        return
    tracer, parent = _open[-1]
    own, start, error = parent.another(), time.time(), None
    _open.append((tracer, own))
    try:
        yield
    except Exception as fault:
        error = type(fault).__name__  # Its message may hold a signed URL.
        raise
    finally:
        _open.pop()
        tracer.record(name, own, parent, start, time.time(), attributes, error)


def _root() -> tuple["Tracer", "SpanId"] | None:
    from tiphys.base import otlp
    from tiphys.base.span_ids import parse_traceparent

    parent = parse_traceparent(os.environ["TRACEPARENT"])
    if parent is None or not parent.is_sampled or not otlp.is_wanted("TRACES"):
        return None
    try:
        exporter = otlp.exporter("TRACES")
        from tiphys.base.tracer import Tracer

        return Tracer("argoexec", exporter), parent
    except (PortError, ValueError) as error:  # That is no reason to fail a step.
        log.warning("This container sends no spans: %s", error)
        return None
