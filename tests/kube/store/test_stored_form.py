import msgspec
import pytest

from tiphys.kube.store.stored_form import with_changes
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.template import Template


@pytest.mark.parametrize(
    "location",
    [
        {"azure": {"endpoint": "", "container": "", "blob": "key-only"}},
        {"raw": {"data": ""}},
        {"gcs": {"bucket": "b", "key": ""}},
        {"http": {"url": "u", "headers": [{"name": "n", "value": ""}]}},
    ],
)
def test_empty_fields_that_argos_full_crds_require_are_written(location):
    assert msgspec.to_builtins(msgspec.convert(location, ArtifactLocation)) == location


@pytest.mark.parametrize(
    "template",
    [
        {"memoize": {"key": "k", "maxAge": "", "cache": {"configMap": {"name": "c"}}}},
        {"metrics": {"prometheus": []}},
        {
            "metrics": {
                "prometheus": [
                    {"name": "a", "help": "", "gauge": {"value": "1", "realtime": False}},
                    {"name": "b", "help": "h", "labels": [{"key": "k", "value": ""}]},
                    {"name": "c", "help": "h", "histogram": {"value": "1", "buckets": []}},
                ]
            }
        },
        {"data": {"source": {"artifactPaths": {"name": ""}}, "transformation": []}},
    ],
)
def test_a_template_keeps_the_empty_fields_that_argos_full_crds_require(template):
    assert msgspec.json.decode(msgspec.json.encode(msgspec.convert(template, Template))) == template


def test_an_edit_touches_only_what_it_changed():
    stored = {"unknown": 1, "number": 3, "gone": True, "inner": {"unknown": 2, "a": "x"}}
    before = {"number": "3", "gone": True, "inner": {"a": "x"}}
    after = {"number": "3", "inner": {"a": "y"}, "new": {}}
    assert with_changes(stored, before, after) == {
        "unknown": 1,
        "number": 3,
        "inner": {"unknown": 2, "a": "y"},
        "new": {},
    }
