"""Custom metrics."""

import re

from tiphys.spec.types.policy import Metrics, Prometheus
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.run_time import check_condition
from tiphys.spec.validation.scope import UNKNOWN, Scope

_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_RULE = "may only contain alphanumeric characters or '_', and not start with a digit"


def check_metrics(metrics: Metrics | None, scope: Scope, at: Place) -> None:
    for index, metric in enumerate(metrics.prometheus if metrics else ()):
        _check_metric(metric, scope, at("prometheus", index))


def _check_metric(metric: Prometheus, scope: Scope, at: Place) -> None:
    _check_name(metric.name, "name", scope, at("name"))
    for index, label in enumerate(metric.labels):
        _check_name(label.key, "label", scope, at("labels", index, "key"))
    if not metric.help:
        at.error(f"metric '{metric.name}' must contain a help string under 'help: ' field")
    kinds = {"gauge": metric.gauge, "counter": metric.counter, "histogram": metric.histogram}
    for kind, body in kinds.items():
        if body is not None and not body.value:
            at(kind).error(f"metric '{metric.name}' is missing {kind}.value")
    if sum(body is not None for body in kinds.values()) != 1:
        at.warn(f"metric '{metric.name}' needs exactly one of gauge, counter and histogram")
    if metric.gauge and metric.gauge.realtime and "resourcesDuration." in metric.gauge.value:
        at("gauge", "value").error("'resourcesDuration.*' metrics cannot be used in real-time")
    check_condition(metric.when, at("when"))


def _check_name(written: str, title: str, scope: Scope, at: Place) -> None:
    name = scope.resolve(written)
    if not (_NAME.fullmatch(name) or UNKNOWN in name or "{{=" in name):
        better = re.sub(r"[^a-zA-Z0-9_]", "_", name)
        advice = f"Try '{better}'." if _NAME.fullmatch(better) else ""
        at.error(f"metric {title} '{name}' is invalid: it {_RULE}", advice)
