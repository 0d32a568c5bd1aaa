import pytest

from tiphys.spec.problems import InvalidInput
from tiphys.spec.yaml.parameter_file import read_parameters
from tiphys.spec.yaml.source import Source


def read(text):
    warnings = []
    return read_parameters(Source("p.yaml", text), warnings), [each.message for each in warnings]


@pytest.mark.parametrize(
    "typed",
    ["", "1.10", "1.0", "007", "0x1F", "1e3", "1_000", "+1", "yes", "NO", "True", ".inf", "1" * 30,
     "2026-01-01", "22:22"],
)  # fmt: skip
def test_a_value_arrives_as_typed(typed):
    assert read(f"a: {typed}\nb: 1\n") == ({"a": typed, "b": "1"}, [])


def test_a_name_arrives_as_typed():
    assert read("y: 1\nn: 2\non: 3\n010: 4")[0] == {"y": "1", "n": "2", "on": "3", "010": "4"}


def test_json_keeps_its_digits():
    text = '{"a": 1.10, "b": [1.0, 1e400, "2", null], "c": true, "d": ""}'
    assert read(text) == ({"a": "1.10", "b": '[1.0,1e400,"2",null]', "c": "true", "d": ""}, [])


def test_a_nested_value_is_json_that_loses_nothing():
    values, _ = read("a: {z: [1.10, 007, no, '5', True, ~, é], n: , 1: x}")
    assert values == {"a": '{"z":[1.10,"007","no","5",true,null,"é"],"n":null,"1":"x"}'}


def test_anchors_and_merges_work():
    assert read("a: &a {x: 1.10}\n<<: *a")[0] == {"a": '{"x":1.10}', "x": "1.10"}


def test_a_word_for_nothing_gives_a_warning():
    values, warnings = read("a: ~\nb: null\nc: 'null'")
    assert values == {"a": "~", "b": "", "c": "null"}
    assert warnings == ["'a' gets the text ~", "'b' gets an empty value"]
    assert read('{"a": null}') == ({"a": ""}, ["'a' gets an empty value"])


@pytest.mark.parametrize("text", ["", "# a: 1\n", "---\n", "{}"])
def test_a_file_without_parameters_gives_a_warning(text):
    assert read(text) == ({}, ["the file sets no parameter"])


@pytest.mark.parametrize("between", ["\n", "\n---\n"])
def test_the_last_of_two_values_counts_with_a_warning(between):
    values, warnings = read(f"a: 1\nb: 2{between}a: 3\n---\n")
    assert values == {"a": "3", "b": "2"}
    assert warnings == ["key 'a' is set twice, and only the last counts"]


@pytest.mark.parametrize("text", ["a=1", "- a", "a=b: 1"])
def test_what_is_no_map_of_names_is_refused(text):
    with pytest.raises(InvalidInput, match=r"p\.yaml:1"):
        read(text)
