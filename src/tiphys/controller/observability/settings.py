"""`metricsConfig` and `telemetryConfig`, typed."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from tiphys.base.errors import PortError
from tiphys.controller.observability.registry import Modifier
from tiphys.expressions.errors import ExpressionError
from tiphys.spec.ttl import parse_ttl
from tiphys.spec.types.base import Frozen


class Page(Frozen, frozen=True, forbid_unknown_fields=True):
    """Where Prometheus finds some metrics. Argo's chart writes all these in both settings."""

    enabled: bool = True
    path: Annotated[str, Meta(pattern="^/")] = "/metrics"
    port: Annotated[int, Meta(ge=0, le=65535)] = 9090
    secure: bool | None = None
    metrics_ttl: str = msgspec.field(default="", name="metricsTTL")
    ignore_errors: bool = False  # A bad sample never spoils a scrape.
    disable_legacy: bool = False  # Argo has no legacy metrics left.


class MetricsSettings(Page, frozen=True):
    modifiers: dict[str, Modifier] = {}
    temporality: Literal["Cumulative", "Delta"] = "Cumulative"


P = TypeVar("P", bound=Page)


def read_metrics_settings(section: dict[str, Any] | None) -> MetricsSettings:
    return _read("metricsConfig", section, MetricsSettings, {})


def read_telemetry_settings(section: dict[str, Any] | None, metrics: MetricsSettings) -> Page:
    """The page of the `process_*` metrics, which is that of the others unless it is set."""
    usual = {name: getattr(metrics, name) for name in ("enabled", "path", "port", "secure")}
    return _read("telemetryConfig", section, Page, usual)


def _read(name: str, section: dict[str, Any] | None, kind: type[P], usual: dict[str, Any]) -> P:
    given = {key: value for key, value in (section or {}).items() if value not in (None, "")}
    try:
        settings = msgspec.convert(usual | given, kind)
        parse_ttl(settings.metrics_ttl)
    except (msgspec.ValidationError, ExpressionError) as error:
        raise PortError(f"{name}: {error}") from None
    return settings
