import tracemalloc

import pytest

from tiphys.expressions import limits
from tiphys.expressions.depends import parse_depends
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import compile_expression
from tiphys.expressions.jsonpath import query
from tiphys.expressions.values import to_json
from tiphys.expressions.when import should_execute

# Sixty small lists that, written out, would have 2**60 items.
DOUBLED = "reduce(1..60, [#acc, #acc], 1)"


def run(source):
    return to_json(compile_expression(source).evaluate({}))


@pytest.mark.parametrize(
    ("parse", "source", "message"),
    [
        (run, " " * 2**20 + "1", "the limit is 1,048,576"),
        (run, "[" * 5000, "nested more than 100"),
        (run, "-" * 5000 + "1", "nested more than 100"),
        (run, "a" + ".b" * 5000, "nested more than 100"),
        (run, "(" * 30 + "true" + " ?: false)" * 30, "more than 50,000 terms"),
        (run, "fromJSON(repeat('[', 100000))", "nested too deeply"),
        (run, "let d = {}; sprig.set(d, 'self', d)", "nested too deeply"),
        (should_execute, "(" * 5000 + "true" + ")" * 5000, "nested more than 100"),
        (parse_depends, "!(" * 5000, "nested more than 100"),
        (lambda path: query([], path), "$" + "[?(@" * 5000, "nested more than 100"),
    ],
    ids=range(10),
)
def test_oversized_input_is_refused(parse, source, message):
    with pytest.raises(ExpressionError, match=message):
        parse(source)


@pytest.mark.parametrize(
    "source",
    [
        "1..9999999999",
        "repeat('ab', 9999999999)",
        "replace(repeat('a', 99999), 'a', repeat('b', 99999))",
        "join(map(1..9999, ''), repeat('b', 99999))",
        "sprig.indent(99999, repeat('\\n', 99999))",
        "sprig.until(9999999999)",
        "sprig.seq(9999999999)",
        "sprig.randBytes(9999999999)",
    ],
)
def test_a_huge_value_is_refused_before_it_is_made(source):
    compile_expression("sprig.randBytes(1)").evaluate({})
    tracemalloc.start()
    try:
        with pytest.raises(ExpressionError, match="memory budget exceeded"):
            run(source)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "source",
    [
        "all(1..9999, all(1..9999, true))",
        DOUBLED,
        f"string({DOUBLED})",
        f"flatten({DOUBLED})",
        f"{DOUBLED} == {DOUBLED}",
        f"sprig.deepCopy({DOUBLED})",
        f"sprig.toJson({DOUBLED})",
        "uniq(map(1..5000, [#]))",
        "jsonpath(repeat('[', 90) + repeat(']', 90), '$..*..*..*..*..*..*')",
    ],
)
def test_endless_work_is_stopped(source, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 50_000)
    with pytest.raises(ExpressionError, match="more than 50,000 steps"):
        run(source)
    assert run("sum(1..1000)") == "500500"


def test_processor_time_is_bounded_too(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.01)
    with pytest.raises(ExpressionError, match="seconds of processor time"):
        run("sprig.regexFindAll('a.*b|a', repeat('a', 200000), -1)")


def test_real_use_is_well_within_the_bounds():
    assert (
        run("1..100000 | map(# * 2) | filter(# % 4 == 0) | toJson() | fromJSON() | len()")
        == "50000"
    )
    assert run("0" + " + 1" * 5000) == "5000"


def test_a_message_does_not_repeat_a_huge_value():
    with pytest.raises(ExpressionError) as caught:
        run("int(repeat('x', 1000000))")
    assert len(str(caught.value)) < 10_000
