"""The server's side of the editor: a save stores what was written, and nothing else."""

import json

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.server.harness import manifest, spec_of, unique
from tiphys.server.ui_api.differences import merge
from tiphys.server.ui_api.editable import as_saved, base_of
from tiphys.spec.yaml.reading import parse_yaml, read_text

PIECES = [*"\n\r\t #:-'\"\\|>&*!%@`[]{},?\x00\x1b\x7f\x85\xa0\u2028\ufeff😀", "---", "...", "<<"]
PIECES += ["0X1F", "0O17", "1e1_0", "1:20", "y", "null", "~", ".inf", "2026-01-01", "a", "=", ": "]
TEXTS = st.text(max_size=8) | st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)
KINDS = {
    "WorkflowTemplate": ("workflow-templates/{ns}", "template", "{ns}"),
    "ClusterWorkflowTemplate": ("cluster-workflow-templates", "template", ""),
    "CronWorkflow": ("cron-workflows/{ns}", "cronWorkflow", "{ns}"),
}


def written(kind, text="a", item="a", **metadata):
    """The text and the item stand in each sort of place that takes any."""
    step = {"name": "each", "template": "do", "withItems": [item]}
    script = {"image": "busybox", "source": text, "env": [{"name": "A", "value": text}]}
    spec = spec_of(
        {"name": "main", "steps": [[step]]},
        {"name": "do", "script": script},
        arguments={"parameters": [{"name": "a", "value": text, "description": text}]},
    )
    if kind == "CronWorkflow":
        spec = {"schedules": ["0 6 29 2 *"], "workflowSpec": spec}
    return manifest(kind, unique("saved"), spec, **{"annotations": {"note": text}} | metadata)


def has_no_tag(value):
    return "{{" not in json.dumps(value)


class Stored:
    def __init__(self, server, body):
        self.server, self.name = server, body["metadata"]["name"]
        path, field, namespace = KINDS[body["kind"]]
        server.call("POST", path, {field: body})
        self.path = f"{path}/{self.name}"
        self.editor = f"/tiphys/v1/text/{body['kind']}/{namespace}/{self.name}"

    def open(self, old="", new=""):
        draft = self.server.call("GET", self.editor)
        assert old in draft["text"]
        return draft | {"text": draft["text"].replace(old, new, 1)}

    def save(self, draft, status=200):
        return self.server.call("PUT", self.editor, draft, status=status)

    def read(self):
        return self.server.call("GET", self.path)


@settings(deadline=None, max_examples=200, derandomize=True)
@given(st.sampled_from(list(KINDS)), TEXTS, VALUES)
@example(
    "WorkflowTemplate",
    "\ta\nb",
    {"k" * 2000: [1234567890123456789], "l" * 2000: "a\nb", "<<": {"a": 1}},
)
def test_an_objects_text_is_read_as_an_equal_object(kind, text, item):
    stored = read_text(json.dumps(written(kind, text, item), ensure_ascii=False))[0].resource
    base = base_of(stored)
    assert "\r" not in base.text  # The editor would make a line feed of it.
    saved = as_saved(read_text(base.text)[0].resource, stored, base)
    assert msgspec.json.encode(saved) == msgspec.json.encode(stored)


@pytest.mark.slow
@settings(deadline=None, max_examples=30, derandomize=True)
@given(st.sampled_from(list(KINDS)), TEXTS.filter(has_no_tag), VALUES.filter(has_no_tag))
@example("WorkflowTemplate", "a\x85b", [1234567890123456789, 2.0, 1e22, -0.0, 2**64 - 1])
def test_a_save_changes_only_what_was_edited(server, kind, text, item):
    item = parse_yaml(json.dumps([item], ensure_ascii=False))  # With numbers as Go holds them.
    stored = Stored(server, written(kind, text, {"item": item}, labels={"edited": "before"}))
    before = stored.read()
    for old, new in (("before", "before"), ("before", "after")):
        stored.save(stored.open(f"edited: {old}", f"edited: {new}"))
        after = stored.read()
        assert after["spec"] == before["spec"]
        assert after["metadata"]["annotations"]["note"] == text
        assert after["metadata"]["labels"] == {"edited": new}
    server.call("DELETE", stored.path)


def test_an_unchanged_text_is_not_written(server):
    stored = Stored(server, written("WorkflowTemplate", item=10**30 + 1))
    before = stored.read()
    stored.save(stored.open())
    assert stored.read() == before


def test_an_edit_keeps_integers_of_more_than_64_bits(server):
    wide = [10**30 + 1, 10**30 + 2, 2**64 + 1, -(2**63) - 1]
    stored = Stored(server, written("WorkflowTemplate", item={"wide": wide}))
    draft = stored.open(str(2**64 + 1), str(2**64 + 3))
    edited = {"kind": "WorkflowTemplate", "namespace": "default", "name": stored.name}
    linted = server.call("POST", "/tiphys/v1/lint", {"text": draft["text"], "edited": edited})
    assert linted["problems"] == []
    stored.save(draft)
    (item,) = stored.read()["spec"]["templates"][0]["steps"][0][0]["withItems"]
    assert item["wide"] == [*wide[:2], 2**64 + 3, wide[3]]


def test_the_annotation_that_reuses_pods_can_be_edited(server):
    stored = Stored(server, written("WorkflowTemplate"))
    stored.save(stored.open("note: a", 'tiphys.io/reuse-pods: "true"'))
    assert stored.read()["metadata"]["annotations"] == {"tiphys.io/reuse-pods": "true"}
    stored.save(stored.open('tiphys.io/reuse-pods: "true"', "note: b"))
    assert stored.read()["metadata"]["annotations"] == {"note": "b"}


def test_a_save_whose_answer_was_lost_can_be_repeated(server):
    stored = Stored(server, written("WorkflowTemplate"))
    draft = stored.open("note: a", "note: b")
    assert stored.save(draft) == stored.save(draft)


def test_a_conflict_is_overwritten_only_as_it_was_compared(server):
    stored = Stored(server, written("WorkflowTemplate"))
    draft = stored.open("note: a", "note: mine")
    stored.save(stored.open("note: a", "note: theirs"))
    stored.save(draft, status=409)
    comparison = server.call("POST", f"{stored.editor}/comparison", draft)
    assert comparison["merged"] is None
    assert {"-    note: a", "+    note: theirs"} <= set(comparison["theirs"])
    assert {"-    note: theirs", "+    note: mine"} <= set(comparison["mine"])
    stored.save(stored.open("note: theirs", "note: later"))
    stored.save(draft | {"base": comparison["replacing"]}, status=409)


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [
        ("Abcd", "abcD", "AbcD"),
        ("Abcd", "aBcd", "ABcd"),
        ("xabcd", "abc", "xabc"),
        ("aBcd", "aBcD", "aBcD"),
        ("aBcd", "aXcd", None),
        ("aBcd", "acd", None),
        ("abxcd", "abycd", None),
        ("abxcd", "acd", None),
    ],
)
def test_a_merge_takes_both_changes_or_none(mine, theirs, merged):
    texts = ("\n".join(letters) for letters in ("abcd", mine, theirs))
    assert merge(*texts) == (merged and "\n".join(merged))


TEXT = """\
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: linted
  labels:
    team: data
spec:
  entrypoint: main
  arguments: {parameters: [{name: message}]}
  templates:
  - name: main
    container:
      image: busybox
      args: ["{{workflow.parameters.message}}"]
"""
EDITED = {"kind": "WorkflowTemplate", "namespace": "default", "name": "linted"}


@pytest.mark.parametrize(
    ("text", "edited", "line", "severity", "words"),
    [
        (TEXT.replace("linted", "My_Template"), None, 4, "error", "lower-case"),
        (TEXT.replace(": data", ": big data"), None, 6, "error", "'big data'"),
        (f"{TEXT}---\n{TEXT}", None, 19, "error", "given twice"),
        (TEXT.replace("linted", "deploy"), None, 4, "error", "already exists"),
        (TEXT.replace(".message", ".mesage"), None, 14, "warning", "Did you mean 'message'?"),
        (TEXT.replace("linted", "other"), EDITED, 4, "error", "must stay linted"),
        (f"{TEXT}---\n{TEXT}", EDITED, 17, "error", "edits only linted"),
        (TEXT.replace("team", "tiphys.io/run"), EDITED, 6, "warning", "not stored"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_would_be_refused_is_marked_on_its_line(server, text, edited, line, severity, words):
    [problem] = server.call("POST", "/tiphys/v1/lint", {"text": text, "edited": edited})["problems"]
    assert (problem["line"], problem["severity"]) == (line, severity)
    assert words in problem["message"]


def test_a_file_from_windows_is_read_as_a_clean_one(server):
    texts = (TEXT, "\ufeff" + TEXT.replace("\n", "\r\n"))
    clean, other = (server.call("POST", "/tiphys/v1/lint", {"text": text}) for text in texts)
    assert (clean["problems"], other) == ([], clean)
