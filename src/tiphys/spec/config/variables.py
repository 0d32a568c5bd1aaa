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
