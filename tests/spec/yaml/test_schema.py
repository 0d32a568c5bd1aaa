import jsonschema
import pytest

from tests.support.manifests import workflow
from tiphys.spec.yaml.reading import parse_yaml
from tiphys.spec.yaml.schema import json_schema

VALIDATOR = jsonschema.Draft7Validator(json_schema())


def test_it_is_a_valid_schema():
    meta = jsonschema.Draft7Validator(jsonschema.Draft7Validator.META_SCHEMA)
    assert list(meta.iter_errors(json_schema())) == []


def test_it_accepts_what_argo_ran(shared):
    paths = sorted((shared / "conformance/cases").glob("ex-*.yaml"))
    assert paths
    for path in paths:
        errors = [error.message for error in VALIDATOR.iter_errors(parse_yaml(path.read_text()))]
        assert errors == [], path.name


@pytest.mark.parametrize("main", ["container: {comand: []}", "dag: {tasks: {}}", "timeout: 5"])
def test_it_refuses_a_wrong_field_or_type(main):
    assert not VALIDATOR.is_valid(parse_yaml(workflow(main)))


def test_it_leaves_other_kinds_alone():
    assert VALIDATOR.is_valid({"apiVersion": "v1", "kind": "Service", "spec": {"ports": []}})
