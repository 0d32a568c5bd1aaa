"""JSON to protobuf and back. Argo's own CLI is the judge of what the bytes mean."""

import json
from pathlib import Path

import pytest

from tests.support.engine.short_forms import WORK
from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.grpc_client import as_json
from tests.support.server.harness import manifest, unique
from tiphys.server.grpc import decoding
from tiphys.server.grpc.encoding import encode
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.kinds import CronWorkflow, Workflow, WorkflowEventBinding
from tiphys.spec.yaml.reading import parse_yaml
from tiphys.spec.yaml.shapes import ListOf, MapOf, struct_shape

ROOT = Path(__file__).parents[3]
# Kubernetes' protobuf has no place for these.
TYPE_META = {
    f"{of}{name}" for of in ("", "volumeClaimTemplates.") for name in ("apiVersion", "kind")
}
SAMPLES = {
    "string": "één",
    "any-string": "1.0",
    "bytes": "AP8=",
    "time": "2026-01-02T03:04:05Z",
    "int": 7,
    "float": 1.5,
    "bool": True,
    "int-or-string": "50%",
    "quantity": "500m",
    "any": {"a": [1, None]},
}


def full(shape, within=()):
    """A value with every field that Tiphys reads."""
    match shape:
        case str():
            return SAMPLES[shape]
        case ListOf():
            return [full(shape.item, within)]
        case MapOf():
            return {"key": full(shape.item, within)}
    fields = shape.fields if shape.name not in within else {}
    return {
        name: full(_narrowed(name) if inner == "string" else inner, (*within, shape.name))
        for name, inner in fields.items()
    }


def _narrowed(name):
    """Tiphys holds some times and bytes as plain strings."""
    return "time" if name.endswith(("At", "Time")) else "bytes" if name == "bytes" else "string"


def differences(one, other, path=()):
    """The last two names on the way to each."""
    if isinstance(one, dict) and isinstance(other, dict):
        for name in one.keys() | other.keys():
            yield from differences(one.get(name), other.get(name), (*path, name))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for pair in zip(one, other, strict=True):
            yield from differences(*pair, path)
    elif one != other:
        yield ".".join(path[-2:])


@pytest.mark.parametrize("kind", [Workflow, CronWorkflow, WorkflowEventBinding])
def test_only_what_argo_lacks_is_lost(kind):
    given = full(struct_shape(kind))
    lost = set(differences(given, as_json(kind.__name__, encode(kind.__name__, given))))
    ours = {
        "status.cause",
        "key.cause",
        "key.usage",
        "key.cacheMiss",
        "key.keptFromTry",
        "key.worker",
    }
    assert lost - ours <= TYPE_META


@pytest.mark.parametrize(
    ("message", "given", "expected"),
    [
        ("Parameter", {"name": "", "value": "", "globalName": ""}, {"name": "", "value": ""}),
        ("Parameter", {"value": 1.5, "enum": [True, 2]}, {"value": "1.5", "enum": ["true", "2"]}),
        ("WorkflowSpec", {"parallelism": 0, "suspend": False}, ...),
        ("WorkflowSpec", {"parallelism": "x", "priority": 2**31, "volumes": {}, "ours": 1}, {}),
        ("RetryStrategy", {"limit": 0}, ...),
        ("RetryStrategy", {"limit": "0"}, ...),
        ("WorkflowStep", {"withItems": [None, "", 0, 2**70, 0.1, {"a": []}]}, ...),
        ("Template", {"steps": [[], [{"name": "a"}]], "suspend": {}, "plugin": {"a": {}}}, ...),
        ("Template", {"steps": [None]}, {"steps": [[]]}),
        ("Artifact", {"s3": {"bucket": "b", "key": "k"}, "archive": {"none": {}}}, ...),
        ("ResourceRequirements", {"limits": {"cpu": 1}}, {"limits": {"cpu": "1"}}),
        ("NodeStatus", {"startedAt": "1970-01-01T00:00:00Z"}, ...),
        ("NodeStatus", {"startedAt": None, "finishedAt": "soon"}, {}),
        ("EventSeries", {"lastObservedTime": "2026-01-02T03:04:05.000006Z"}, ...),
        (
            "ObjectMeta",
            {"creationTimestamp": "2026-01-02T03:04:05+01:00"},
            {"creationTimestamp": "2026-01-02T02:04:05Z"},
        ),
    ],
)
def test_values_of_each_kind(message, given, expected):
    assert as_json(message, encode(message, given)) == (given if expected is ... else expected)


def nested(depth):
    template = {}
    for _ in range(depth):
        template = {"dag": {"tasks": [{"inline": template}]}}
    return template


@pytest.mark.parametrize(
    ("message", "data"),
    [
        ("Item", b'\x0a\x071,"a":2'),
        ("Item", b'\x0a\x03"\xff"'),
        ("Time", b"\x08\xff\xff\xff\xff\xff\xff\x7f"),
        ("Cache", b"\x0a\x04\x0a\x02\x0a\x7f"),
    ],
)
def test_what_json_cannot_hold_is_refused(message, data):
    with pytest.raises(InvalidInput, match=f"invalid {message}"):
        decoding.decode(message, data)


def test_too_many_values_are_refused(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_VALUES", 100)
    assert decoding.decode("WorkflowSpec", b"\x0a\x00" * 100)[0] == {"templates": [{}] * 100}
    with pytest.raises(InvalidInput, match="more than the limit"):
        decoding.decode("WorkflowSpec", b"\x0a\x00" * 101)


def test_argo_stores_the_same_over_grpc_and_rest(server):
    """Each of the project's own workflows, as a template, so that none runs."""
    label, templates = unique("same"), []
    for file in sorted([*ROOT.glob("examples/*.yaml"), *ROOT.glob("tests/scenarios/*.yaml")]):
        spec = parse_yaml(file.read_text().split("\n---\n")[0], file.name).get("spec")
        if file.parent.name == "scenarios":
            spec["templates"] += parse_yaml(WORK)
        template = manifest("WorkflowTemplate", f"t{len(templates)}", spec)
        path = f"workflow-templates/{label}/lint"
        templates += [template] if server.request("POST", path, {"template": template}).ok else []
    stored = []
    for is_rest in ("false", "true"):
        place = f"{label}-{is_rest}"
        server.argo("template", "create", "-n", place, given=templates, ARGO_HTTP1=is_rest)
        items = server.call("GET", f"workflow-templates/{place}")["items"]
        stored.append({item["metadata"]["name"]: item["spec"] for item in items})
    assert len(stored[0]) == len(templates) > 25
    assert stored[0] == stored[1]


def test_argo_reads_every_field_the_same_over_grpc_and_rest(tmp_path):
    spec = full(struct_shape(CronWorkflow))["spec"]
    with FakeCluster(tmp_path) as cluster, cluster.replica() as server:
        cluster.create("cronworkflows", manifest("CronWorkflow", "full", spec))
        read = [
            json.loads(server.argo("cron", "get", "full", "-o", "json", ARGO_HTTP1=is_rest))["spec"]
            for is_rest in ("false", "true")
        ]
    assert len(json.dumps(read[0])) > 50_000
    assert set(differences(*read)) <= TYPE_META
