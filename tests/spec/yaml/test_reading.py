import io
import json

import msgspec
import pytest

from tests.support.manifests import manifest, problems_of, workflow
from tiphys.operations.admit import admit
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.kinds import CronWorkflow, Secret, Workflow
from tiphys.spec.yaml import reading
from tiphys.spec.yaml.reading import decode, parse_yaml, read_paths, read_text

CLEAN = manifest("""\
    entrypoint: main
    templates:
    - name: main
      script:
        image: alpine
        source: |
          echo caf\u00e9
          echo done""")
VALUE = parse_yaml(CLEAN)
EXPORTED = VALUE | {
    "metadata": {
        "name": "demo",
        "uid": "1234",
        "resourceVersion": "7",
        "generation": 3,
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "managedFields": [{"manager": "argo", "fieldsV1": {"f:spec": {}}}],
        "labels": {"workflows.argoproj.io/completed": "true"},
    },
    "status": {"phase": "Succeeded", "nodes": {"demo": {"fromAnotherVersion": 1}}},
}
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "empty documents": f"---\n# nothing\n---\n{CLEAN}...\n---\n".encode(),
    "concatenated": f"# first\n---\n\ufeff{CLEAN}".encode(),
    "beside another kind": f"kind: Role\n---\n{CLEAN}".encode(),
    "json": json.dumps(VALUE, indent="\t").encode(),
    "json array": json.dumps([VALUE]).encode(),
    "list": json.dumps({"kind": "List", "items": [VALUE]}).encode(),
    "typed list": json.dumps({"kind": "WorkflowList", "items": [VALUE | {"kind": None}]}).encode(),
    "nulls": CLEAN.replace("image:", "env:\n      image:").encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(data, tmp_path):
    (tmp_path / "saved.yaml").write_bytes(data)
    (document,) = read_paths([str(tmp_path / "saved.yaml")])
    assert document.resource == read_text(CLEAN)[0].resource
    assert document.resource.spec.templates[0].script["source"] == "echo caf\u00e9\necho done\n"


def test_an_export_is_admitted_as_a_clean_file():
    (document,) = read_text(json.dumps(EXPORTED))
    admit(document.resource)
    assert document.resource == read_text(CLEAN)[0].resource


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert read_paths(["-"])[0].resource.metadata.name == "demo"


def test_a_folder_gives_its_manifests_once_and_in_order(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".hidden").mkdir()
    for path, name in (("a.yaml", "a"), ("sub/b.yml", "b"), (".hidden/c.yaml", "c"), ("d.md", "d")):
        (tmp_path / path).write_text(manifest("entrypoint: main", name=name))
    (tmp_path / "chart.yaml").write_text("{{- if .Values.on }}\n: :")
    documents = read_paths([str(tmp_path), str(tmp_path / "a.yaml")])
    assert [each.resource.metadata.name for each in documents] == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (None, "cannot read it"),
        (b"", "found no Workflow"),
        (b"kind: Workflow\n# caf\xe9\n", r"bad.yaml:2:6: byte 0xE9"),
        (b"#" * 101, "larger than the limit"),
    ],
)
def test_a_file_that_cannot_be_used(data, reason, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 100)
    if data is not None:
        (tmp_path / "bad.yaml").write_bytes(data)
    with pytest.raises(InvalidInput, match=reason):
        read_paths([str(tmp_path / "bad.yaml")])


def test_a_problem_shows_its_line_and_a_suggestion():
    (problem,) = problems_of(CLEAN.replace("image:", "imgae:").replace("\n", "\r\n"))[:1]
    assert problem.render().splitlines() == [
        'demo.yaml:9:7: error: spec.templates[main].script.imgae: unknown field "imgae"',
        "    9 |       imgae: alpine",
        "      |       ^^^^^",
        "      = Did you mean 'image'?",
    ]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text,
        lambda text: f"---\n---\n{text}",
        lambda text: json.dumps({"kind": "List", "items": [parse_yaml(text)]}, indent="\t"),
        lambda text: json.dumps(parse_yaml(text)),
    ],
)
def test_a_tag_is_found_inside_a_script(rewrite):
    text = rewrite(CLEAN.replace("done", "\U0001f600 {{inputs.parameters.lost}}"))
    (problem,) = problems_of(text)
    line = text.split("\n")[problem.position.line - 1]
    assert line[problem.position.column - 1 :].startswith("inputs.parameters.lost")


def test_a_merged_field_is_reported_where_it_was_written():
    text = manifest("""\
        entrypoint: a
        templates:
        - name: a
          container: &base {image: alpine, comand: [date]}
        - name: b
          container: {<<: *base}""")
    assert [problem.position.line for problem in problems_of(text)] == [8, 8]


def test_control_characters_do_not_reach_the_terminal():
    (problem,) = problems_of(workflow('suspend: {}, "\\e[2Jx": 1'))
    assert "\x1b" not in problem.render()
    assert "\\x1b[2Jx" in problem.render()


@pytest.mark.parametrize("strict", [True, False])
def test_decoding_has_the_leniency_of_go(strict):
    values = [{"name": "a", "value": value} for value in (7, 1.5, True, 1e-7, 2**63 + 1)]
    spec = {
        "arguments": {"parameters": values},
        "synchronization": {"mutex": {"name": "old"}, "mutexes": [{"name": "new"}]},
        "templates": [{"name": "main", "container": {"image": "alpine", "env": None}}],
    }
    data = json.dumps({"spec": spec, "status": {"nodes": None, "phase": "Running"}}).encode()
    result = decode(data, Workflow, strict=strict)
    texts = [each.value for each in result.spec.arguments.parameters]
    assert texts == ["7", "1.5", "true", "0.0000001", "9223372036854776000"]
    assert [each.name for each in result.spec.synchronization.mutexes] == ["new", "old"]
    assert result.spec.templates[0].container == {"image": "alpine"}
    assert result.status.phase == "Running"
    assert decode(msgspec.json.encode(result), Workflow, strict=strict) == result


def test_the_quick_way_of_decoding_drops_no_old_spelling():
    cron = decode({"spec": {"schedule": "@daily"}}, CronWorkflow, strict=False)
    assert cron.spec.schedules == ["@daily"]
    secret = decode({"data": {"a": "YQ=="}, "stringData": {"b": "b"}}, Secret, strict=False)
    assert secret.data == {"a": b"a", "b": b"b"}


def test_only_strict_decoding_refuses_an_unknown_field():
    assert decode({"spec": {"future": 1}}, Workflow, strict=False) == Workflow()
    with pytest.raises(InvalidInput, match='unknown field "future"'):
        decode({"spec": {"future": 1}}, Workflow)


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("data", [b"{", b"[]", b"\xff", b'{"kind":"Secret"}', b"[" * 9999, b"null"])
def test_decoding_refuses_what_is_no_workflow(data, strict):
    with pytest.raises(InvalidInput):
        decode(data, Workflow, strict=strict)


@pytest.mark.parametrize("typed", ["1.10", "007", "0x1F", "NO", "1e3", "12", "true"])
def test_a_config_map_and_a_secret_keep_what_was_typed(typed):
    header = "apiVersion: v1\nmetadata: {name: a, labels: {é: b}}\n"
    text = f"{header}kind: ConfigMap\ndata: {{é: &v {typed}, b: *v}}\n---\n"
    text += f"{header}kind: Secret\nstringData:\n  a: {typed}  # Why.\n"
    config_map, secret = (each.resource for each in read_text(text))
    assert config_map.data == {"é": typed, "b": typed}
    assert secret.data == {"a": typed.encode()}


def test_a_parameter_or_item_that_yaml_respells_gives_a_warning():
    step = "{name: a, template: say, withItems: [3.9, 3.10, '3.20', {c: no}, True]}"
    more = "arguments: {parameters: [{name: p, value: 007}, {name: q, value: 7}]}"
    (document,) = read_text(workflow(f"steps: [[{step}]]", more))
    assert [each.message for each in document.problems] == [
        "3.10 is read as 3.1",
        "no is read as false",
        "007 is read as 7",
    ]
