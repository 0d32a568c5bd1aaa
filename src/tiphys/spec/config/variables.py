"""The variables of Argo's controller that stand in for settings, and those that are refused."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from tiphys.base.errors import PortError
from tiphys.spec.config.settings import Config

_TEXTS = {
    "TRANSIENT_ERROR_PATTERN": "transient_error_pattern",
    "RETRY_HOST_NAME_LABEL_KEY": "retry_host_name_label_key",
}
# Each with the value that turns its setting on.
_SWITCHES = {
    "DISABLE_MAX_RECURSION": ("true", "disable_max_recursion"),
    "SKIP_WORKFLOW_DURATION_ESTIMATION": ("true", "skip_estimates"),
    "POD_NAMES": ("v1", "name_pods_by_node"),
    "ARGO_REMOVE_PVC_PROTECTION_FINALIZER": ("false", "keep_claim_protection"),
}
# Passing over one of these would run or delete what its operator meant to be left alone.
_REFUSED = {
    "EXPRESSION_TEMPLATES": ("false", "expression tags are always evaluated"),
    "WF_DEL_PROPAGATION_POLICY": ("Orphan", "an expired workflow always takes its pods with it"),
}
# They tune parts of Argo that Tiphys does not have.
WITHOUT_EFFECT = frozenset(
    """
    ALL_POD_CHANGES_SIGNIFICANT ARCHIVED_WORKFLOW_GC_PERIOD ARGO_AGENT_CPU_LIMIT
    ARGO_AGENT_MEMORY_LIMIT ARGO_AGENT_PATCH_RATE ARGO_AGENT_TASK_WORKERS
    ARGO_POD_STATUS_CAPTURE_FINALIZER ARGO_PPROF ARGO_PROGRESS_FILE_TICK_DURATION ARGO_TRACE
    BUBBLE_ENTRY_TEMPLATE_ERR CRON_SYNC_PERIOD DEFAULT_REQUEUE_TIME
    EVENT_AGGREGATION_WITH_ANNOTATIONS FEEDBACK_MODAL FIRST_TIME_USER_MODAL GZIP_IMPLEMENTATION
    HEALTHZ_AGE INDEX_WORKFLOW_SEMAPHORE_KEYS INFORMER_WRITE_BACK MAX_OPERATION_TIME
    NEW_VERSION_MODAL OFFLOAD_NODE_STATUS_TTL OPERATION_DURATION_METRIC_BUCKET_COUNT
    PROMETHEUS_LEGACY_NAME_VALIDATION_SCHEME RECENTLY_DELETED_POD_DURATION
    RECENTLY_STARTED_POD_DURATION RETRY_BACKOFF_DURATION RETRY_BACKOFF_FACTOR RETRY_BACKOFF_STEPS
    SEMAPHORE_NOTIFY_DELAY TASK_RESULT_TIMEOUT_DURATION WATCH_CONTROLLER_SEMAPHORE_CONFIGMAPS
    WORKFLOW_ESTIMATION_DB_QUERY_TIMEOUT_SECONDS WORKFLOW_GC_PERIOD
    """.split()  # noqa: SIM905
)


def with_variables(config: Config, environment: Mapping[str, str]) -> Config:
    """A setting that the ConfigMap gives wins."""
    given: dict[str, Any] = {field: environment.get(name) for name, field in _TEXTS.items()}
    given |= {field: environment.get(name) == on for name, (on, field) in _SWITCHES.items()}
    changes = {key: value for key, value in given.items() if value and not getattr(config, key)}
    return structs.replace(config, **changes) if changes else config


def refuse_unsupported(environment: Mapping[str, str]) -> None:
    for name, (value, why) in _REFUSED.items():
        if environment.get(name) == value:
            raise PortError(f"{name}={value} is not supported: {why}. Remove the variable")
