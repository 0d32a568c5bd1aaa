"""Whatever the input, only ExpressionError may escape, and a result can be stored."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tiphys.expressions.dates.moments import Time
from tiphys.expressions.depends import parse_depends
from tiphys.expressions.durations import parse_seconds_or_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import EXTRAS, compile_expression
from tiphys.expressions.jsonpath import query
from tiphys.expressions.kubectl_jsonpath import render
from tiphys.expressions.language.builtins import BUILTINS
from tiphys.expressions.language.operators import BINARY
from tiphys.expressions.language.predicates import PREDICATES
from tiphys.expressions.values import from_json, to_json
from tiphys.expressions.when import should_execute

fuzz = settings(
    max_examples=int(os.environ.get("TIPHYS_FUZZ_EXAMPLES", "200")),
    deadline=None,
    database=None,
    derandomize="TIPHYS_FUZZ_EXAMPLES" not in os.environ,
    suppress_health_check=list(HealthCheck),
)
DOCUMENT = {"a": [{"b": 1.0, "c": "x"}, [None, True], 2], "b": {"a": ""}}

# For each parser, how to run it and the pieces that its inputs are made of.
PARSERS = {
    "expr": (
        lambda text: compile_expression(text).evaluate(DOCUMENT),
        r"a b 1 0x 1e . .. ?. ?? ? : :: ; , ( ) [ ] { } # #acc ' \" ` \ \u{ b' + - ** ! == < | /* "
        "let = if else not in map( len( nil $env",
    ),
    "when": (should_execute, r"a 1 0x . ( ) [ ] ' \ , ? : ?? ! ~ - ** << == =~ in && '2020-01-01'"),
    "depends": (
        lambda text: parse_depends(text).evaluate(lambda task, result: True),
        "a a.Failed . - ( ) ! && || == ? :",
    ),
    "duration": (parse_seconds_or_duration, "1 99999999999 0 . - + h ms µs"),
    "json": (from_json, r'[ ] { } : , " "a" \ud800 \ 1 - e999 null NaN'),
    "jsonpath": (
        lambda text: query(DOCUMENT, "$" + text),
        ".a .b .. * [ ] [?( )] ( ) @ $ ' 'a' 0 -1 1e999 : , .length == =~ in ! % / && {}",
    ),
    "kubectl": (
        lambda text: render(DOCUMENT, "{" + text + "}"),
        r".a .b .. * [ ] [?( )] }{ range end @ ' 'a' \ 0 -1 : , == < true",
    ),
    "layout": (
        lambda text: compile_expression("date(date('2020-02-03').Format(a) + b, a)").evaluate(
            {"a": text, "b": ""}
        ),
        "2006 06 1 Jan _2 __2 002 15 3 4 05 PM MST Z07:00 -07 .000 ,999 0",
    ),
}

OPERANDS = st.sampled_from(
    [
        *("nil", "true", "0", "-1", "3", "9223372036854775807", "2.5", "1/0", "0/0", "1e308"),
        *("''", "'a'", "'é'[:1]", "'1.2.3'", "'%zz'", "'('", "'1h'", "b'a'", "[]", "[1, 'a', nil]"),
        *("{}", "b", "a", "[[1, 2]]", "now()", "duration('1s')", "timezone('Asia/Tokyo')", "asInt"),
        *("groupBy(a[2:], #)", "sprig.semver('1')", "now().Month()"),
    ]
)
# Key generation and password hashing are slow, and a look-up would use the network.
LEFT_OUT = ("gen", "bcrypt", "htpasswd", "derivePassword", "getHostByName")
CALLS = st.sampled_from(
    [
        *(f"{name}(%s)" for name in (*BUILTINS, *PREDICATES)),
        *(f"sprig.{name}(%s)" for name in EXTRAS["sprig"] if not name.startswith(LEFT_OUT)),
        *(f"now().{name}(%s)" for name in ("AddDate", "Round", "Add", "In", "Format")),
    ]
)
EXPRESSIONS = st.recursive(
    OPERANDS,
    lambda inner: st.one_of(
        st.builds(lambda call, given: call % ", ".join(given), CALLS, st.lists(inner, max_size=3)),
        st.builds("({}) {} ({})".format, inner, st.sampled_from(list(BINARY)), inner),
        st.builds("({})[{}]".format, inner, inner),
    ),
    max_leaves=6,
)


def assert_result_or_clean_error(run, text):
    try:
        outcome = to_json(run(text))
    except ExpressionError as error:
        outcome = str(error)
    assert outcome.encode()


@pytest.mark.parametrize("language", PARSERS)
@fuzz
@given(data=st.data())
def test_parser_survives_any_text(language, data):
    run, pieces = PARSERS[language]
    known = st.sampled_from([*pieces.split(), " "])
    parts = data.draw(st.lists(known, max_size=12) | st.lists(known | st.text(max_size=2)))
    assert_result_or_clean_error(run, "".join(parts))


@fuzz
@given(EXPRESSIONS)
def test_operators_and_functions_survive_any_values(source):
    assert_result_or_clean_error(PARSERS["expr"][0], source)


@fuzz
@given(st.floats(allow_nan=False, allow_infinity=False) | st.text())
def test_json_reads_back(value):
    assert from_json(to_json(value)) == value


@fuzz
@given(st.integers(-(2**63), 2**63))
def test_a_time_reads_back(nanoseconds):
    moment = Time(nanoseconds)
    assert compile_expression("date(text)").evaluate({"text": moment.json_value()}) == moment
