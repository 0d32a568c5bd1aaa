import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tiphys.spec.limits import MAX_DEPTH
from tiphys.spec.problems import InvalidInput
from tiphys.spec.yaml import values as yaml_values
from tiphys.spec.yaml.reading import parse_yaml, read_text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, True) for word in ("y", "Yes", "ON", "true")],
        *[(word, False) for word in ("n", "NO", "off")],
        *[(word, word) for word in ("22:22", "2026-01-01", "=", "yEs", "1.2.3", "0x", "1e999")],
        ("~", None),
        ("0o17", 15),
        ("017", 15),
        ("089", 89),
        ("-0x1F", -31),
        ("0b11", 3),
        ("1_000", 1000),
        ("1e3", 1000),
        ("2.0", 2),
        (".5", 0.5),
        ("'yes'", "yes"),
        ("!!str 12", "12"),
        ("!!float 1.5", 1.5),
        ("!!binary aGk=", "hi"),
        ("!Custom 12", "12"),
    ],
)
def test_a_scalar_means_what_it_means_to_go(text, value):
    found = parse_yaml(f"key: {text}")["key"]
    assert (found, type(found)) == (value, type(value))


def test_keys_become_text():
    assert parse_yaml("{on: a, 010: b, 'on': c}") == {"true": "a", "8": "b", "on": "c"}


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones():
    value = parse_yaml("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {<<: [*a, *b], p: 3}")
    assert value["c"] == {"p": 3, "q": 1, "r": 2}


def test_the_uses_of_an_anchor_are_independent():
    value = parse_yaml("a: &a {labels: {}}\nb: *a")
    value["a"]["labels"]["added"] = "1"
    assert value["b"] == {"labels": {}}


def test_json_may_hold_what_yaml_refuses():
    assert parse_yaml('{\n\t"face": "\\ud83d\\ude00", "word": "yes"}') == {
        "face": "\U0001f600",
        "word": "yes",
    }


BOMB = "a0: &a0 [x, x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)
LADDER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, MAX_DEPTH + 9))
REFUSED = {
    "bomb": (BOMB, "values, with aliases expanded"),
    "long text": (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 70}]", "aliases expand"),
    "deep through aliases": (LADDER, "nesting is deeper"),
    "deep flow": ("[" * 100_000, "nesting is deeper"),
    "deep block": ("- " * 100_000 + "a", "nesting is deeper"),
    "deep JSON": ("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "nesting is deeper"),
    "circular": ("a: &a [*a]", "unknown anchor"),
    "unquoted tag": ("value: {{item}}", "needs quotes"),
    "tab": ("a:\n\tb: 1", "not tabs"),
    "infinity": ("a: .inf", "JSON can hold"),
    "control": ("a: b\nc: \x00", "<text>:2:4: invalid YAML: character U\\+0000"),
    "half a pair": ('{"a": "\\ud83d"}', "invalid YAML"),
}


@pytest.mark.parametrize(("text", "reason"), REFUSED.values(), ids=REFUSED)
def test_refusals_give_their_reason(text, reason):
    with pytest.raises(InvalidInput, match=reason):
        parse_yaml(text)


def test_values_are_counted_but_not_the_commas_in_text(monkeypatch):
    monkeypatch.setattr(yaml_values, "MAX_VALUES", 10)
    assert parse_yaml(json.dumps(["," * 50])) == ["," * 50]
    for text in (json.dumps([1] * 50), "- 1\n" * 50):
        with pytest.raises(InvalidInput, match="more than the limit"):
            parse_yaml(text)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)
PIECES = [*"[]{},:-#|>'\"\n\t ?%@\\\x85\ufeff", "&a ", "*a", "<<: ", "!!int ", "!!binary ", ": "]
PIECES += [
    "- ",
    "---\n",
    "0x",
    "1e",
    "y",
    "\\u",
    "kind: Workflow\n",
    "spec: ",
    "kind: List\nitems: ",
]


@settings(deadline=None)
@given(VALUES)
def test_what_other_writers_write_is_read_back(value):
    assert parse_yaml(json.dumps({"v": value})) == {"v": value}
    assert parse_yaml(yaml.safe_dump({"v": value}, default_style='"')) == {"v": value}


@settings(deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.binary())
def test_any_input_is_read_or_refused_with_an_error(text):
    try:
        outcome = len(read_text(text))
    except InvalidInput as error:
        outcome = error.render().count("error: ")
    assert outcome > 0
