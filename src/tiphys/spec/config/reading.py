"""Reading the controller's ConfigMap, in both of its forms."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from tiphys.spec.config.settings import Config
from tiphys.spec.problems import (
    WARNING,
    FieldPath,
    InvalidInput,
    Problem,
    did_you_mean,
    raise_errors,
)
from tiphys.spec.types.kinds import ConfigMap
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.decoding import build
from tiphys.spec.yaml.reading import parse_yaml


def read_config(config_map: ConfigMap) -> Config:
    """The settings, from one key per setting or from a single key `config`.

    Raises InvalidInput, as Argo refuses to start, for a setting that is unknown or malformed.
    """
    data = config_map.data
    if "config" in data and len(data) > 1:
        message = "if you have an item in your config map named 'config', you must only have one"
        raise InvalidInput(Problem(message, path=("data", "config"), culprit="config"))
    values = {key: _parse_entry(key, text) for key, text in data.items()}
    root: FieldPath = ("data", "config") if "config" in data else ("data",)
    # Here Argo reads `instanceID: 7` as text, and a field in any case: the lenient rules.
    # But a misspelt limit or restriction must not pass for an absent one.
    conformer = Conformer(WARNING, scalars_as_text=True, refuses_ignored=True)
    config = build(values.get("config", values), Config, conformer)
    raise_errors([structs.replace(each, path=root + each.path) for each in conformer.problems])
    return config


def read_override_allowlist(environment: Mapping[str, str]) -> list[str]:
    """Raises InvalidInput for a name that is no field, as Argo refuses to start."""
    variable = "WORKFLOW_USER_OVERRIDE_ALLOWLIST"
    names = [*filter(None, map(str.strip, environment.get(variable, "").split(",")))]
    for name in set(names).difference(WorkflowSpec.__struct_encode_fields__):
        advice = did_you_mean(name, WorkflowSpec.__struct_encode_fields__)
        message = f"{variable}: '{name}' is no field of a workflow's spec"
        raise InvalidInput(Problem(message, suggestion=advice))
    return names


def _parse_entry(key: str, text: str) -> Any:
    try:
        return parse_yaml(text)
    except InvalidInput as error:
        problem = error.problems[0]
        line = problem.position.line if problem.position else 1
        message = f"line {line} of the value: {problem.message}"
        raise InvalidInput(Problem(message, path=("data", key))) from None
