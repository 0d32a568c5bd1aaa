from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from types import MappingProxyType

import pytest

from tiphys.expressions.dates.moments import from_datetime
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import compile_expression
from tiphys.expressions.values import to_json

VARIABLES = {"word": "sea", "doc": {"text": "12", "none": None, "list": [1.0, 2.0, 3.0]}}
LINES = Path(__file__).with_name("results_in_go.txt").read_text(encoding="utf-8").splitlines()
RESULTS_IN_GO = {
    source: result.removeprefix("  => ")
    for source, result in pairwise(LINES)
    if result.startswith("  => ")
}


def evaluate(source, variables=VARIABLES, **options):
    return compile_expression(source).evaluate(variables, **options)


@pytest.mark.parametrize("source", RESULTS_IN_GO)
def test_result_is_the_one_that_go_gives(source):
    try:
        result = to_json(evaluate(source))
    except ExpressionError:
        result = "error"
    assert result == RESULTS_IN_GO[source]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("2 * / 3", 'unexpected token Operator("/") (1:5)\n | 2 * / 3\n | ....^'),
        ("1 +\n\tdoc.text", "invalid operation: int + string (1:3)\n | 1 +\n | ..^"),
        ("1 +\n\tasInt(word)", "invalid operation: int(sea) (2:2)\n |  asInt(word)\n | .^"),
        ("other", "unknown name other (1:1)\n | other\n | ^"),
        ("", "unexpected token EOF"),
    ],
)
def test_error_points_at_its_place(source, message):
    with pytest.raises(ExpressionError) as caught:
        evaluate(source)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("source", "references"),
    [
        ("steps['a-b'].outputs.result + item", {"steps.a-b.outputs.result": False, "item": False}),
        ("a.b ?? c.d ?? e", {"a.b": True, "c.d": True, "e": False}),
        ("a.b?.c.d", {"a.b.c.d": True}),
        ("a.b[c.d].e", {"a.b": False, "c.d": False}),
        ("let a = b; map(a.c, #.d + sprig.trim(asInt(e)))", {"b": False, "e": False}),
    ],
)
def test_references_are_the_longest_static_paths(source, references):
    found = compile_expression(source).references
    assert {".".join(path): guarded for path, guarded in found} == references


def test_only_the_keys_that_are_used_are_read_and_objects_pass_through():
    artifact = object()

    class Lazy(Mapping):
        def __getitem__(self, key):
            return {"steps": self, "wanted": artifact}[key]

        def __iter__(self):
            raise AssertionError("listed")

        def __len__(self):
            raise AssertionError("counted")

    assert evaluate("true ? steps.wanted : steps.other", Lazy()) is artifact


def test_types_are_checked_again_when_the_variables_change():
    assert evaluate("count_ == 1", {"count_": 1}) is True
    with pytest.raises(ExpressionError, match="mismatched types string and int"):
        evaluate("count_ == 1", {"count_": "1"})


@pytest.mark.parametrize("source", ["asInt('1')", "sprig.trim('')", "toJson(1)"])
def test_extras_can_be_withheld(source):
    with pytest.raises(ExpressionError, match="unknown name"):
        evaluate(source, extras=False)


def test_a_datetime_is_a_date():
    cron = {"last": from_datetime(datetime(2020, 5, 6, 7, tzinfo=UTC))}
    source = "[(cron.last - date('2020-05-06')).Hours(), now() > cron.last]"
    assert evaluate(source, {"cron": cron}) == [7.0, True]


@pytest.mark.parametrize("mapping", [dict, MappingProxyType])
def test_sprig_cannot_change_the_variables(mapping):
    variables = {"payload": mapping({"inner": {"a": 1}})}
    assert evaluate("sprig.set(payload.inner, 'a', 2).a", variables) == 2
    assert variables == {"payload": {"inner": {"a": 1}}}


def test_a_cut_character_is_replaced_so_that_the_result_can_be_stored():
    assert evaluate("sprig.trunc(2, 'aé')") == "a\ufffd"
