"""The metrics that a workflow or a template declares."""

from __future__ import annotations

import math
from typing import Any

from msgspec import structs

from tiphys.engine.errors import AUTHOR_ERRORS, SpecError
from tiphys.engine.state import RunState
from tiphys.engine.values.slots import Slots
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.ports.listener import MetricSample
from tiphys.spec.times import to_seconds
from tiphys.spec.types.policy import Metrics, Prometheus
from tiphys.spec.types.status import FINISHED, Node, NodeType, Phase
from tiphys.spec.types.template import NO_INPUTS, NO_OUTPUTS


def emit_for_node(
    state: RunState, metrics: Metrics, node: Node | None, started: float | None
) -> None:
    """Real-time gauges while the node runs, and every metric once it has finished."""
    node = node or Node(phase=Phase.PENDING)
    is_final = node.phase in FINISHED
    if started is None:
        started = to_seconds(node.started_at or state.timestamp)
    scope = Scope(_variables(node, state.now - started), state.globals)
    starts = {"duration": started, "workflow.duration": state.started}
    for metric in metrics.prometheus:
        if is_final or (metric.gauge is not None and metric.gauge.realtime):
            try:
                if sample := _sample(metric, scope, starts, is_final):
                    state.effects.append(sample)
            except AUTHOR_ERRORS as error:
                state.set_condition("MetricsError", f"metric '{metric.name}': {error}")


def _sample(
    metric: Prometheus, scope: Scope, starts: dict[str, float], is_final: bool
) -> MetricSample | None:
    from tiphys.expressions.when import should_execute

    def rewrite(text: str) -> str:
        return expand(text, scope, lambda name: True)

    if metric.when and not should_execute(rewrite(metric.when)):
        return None
    source = metric.gauge or metric.counter or metric.histogram
    if source is None or not metric.help:
        raise SpecError("it needs a help string, and a counter, a gauge or a histogram")
    metric = Slots(structs.replace(metric, when="")).fill(rewrite)
    is_real_time, since = metric.gauge is not None and metric.gauge.realtime, None
    if is_real_time:
        variable = source.value.strip("{} ")
        if variable not in starts:
            raise SpecError(f"'{variable}' is not available as a real time metric")
        since = None if is_final else starts[variable]
    return MetricSample(
        name=metric.name,
        help=metric.help,
        kind=type(source).__name__.lower(),
        labels={label.key: label.value for label in metric.labels},
        value=_number(rewrite(source.value)),
        operation=metric.gauge.operation if metric.gauge else "",
        buckets=metric.histogram.buckets if metric.histogram else [],
        is_real_time=is_real_time,
        since=since,
    )


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if math.isnan(value):
        raise SpecError(f"its value '{text}' is not a number")
    return value


def _variables(node: Node, duration: float) -> dict[str, Any]:
    inputs, outputs = node.inputs or NO_INPUTS, node.outputs or NO_OUTPUTS
    values = {"status": node.phase, "duration": f"{duration:f}", "retries": "0"}
    if node.type == NodeType.RETRY and node.children:
        values["retries"] = str(len(node.children) - 1)
    for resource, used in {"cpu": 0, "memory": 0, **(node.resources_duration or {})}.items():
        values[f"resourcesDuration.{resource}"] = str(used)
    for side, parameters in (("inputs", inputs.parameters), ("outputs", outputs.parameters)):
        values.update((f"{side}.parameters.{p.name}", p.value or "") for p in parameters)
    if outputs.result is not None:
        values["outputs.result"] = outputs.result
    if outputs.exit_code is not None:
        values["exitCode"] = outputs.exit_code
    return values
