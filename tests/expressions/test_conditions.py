import itertools

import pytest

from tiphys.expressions.depends import parse_depends
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.when import check_when, should_execute


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True),
        ("red == 'red' && red != \"blue\"", True),
        ("3 == '3'", False),
        ("1 == true", False),
        ("'20' < '3'", True),
        ("10 - 3 - 2 == 5 && 2 ** 3 ** 2 == 64", True),
        ("1 / 0 > 99", True),
        ("false && word > 1", False),
        ("(false ? a : b) == b", True),
        ("1 in (true, 2)", False),
        ("[dark red] =~ '^dark\\\\s'", True),
        ("'2020-01-02T00:00:00+01:00' == '2020-01-01 23:00'", True),
        ("(1 << 4 | 1) == 0x11", True),
    ],
)
def test_when(text, expected):
    assert should_execute(text) is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = b", "Invalid token: '=' (hint: try wrapping the affected expression in quotes"),
        (" == b", "Cannot transition token types from UNKNOWN [<nil>] to COMPARATOR [==]"),
        ("a ==", "Unexpected end of expression"),
        ("(a == b", "Unbalanced parenthesis"),
        ("'it's' == a", "Unclosed string literal"),
        ("1.2.3 == a", "Unable to parse numeric value '1.2.3' to float64"),
        ("a.txt == b", "Unable to access unexported field 'txt' in token 'a.txt'"),
        ("len(a) > 1", "Undefined function len"),
        ("!word", "Failed to parse 'when' expression '!word': Cannot transition"),
        ("a =~ '('", "error parsing regexp"),
        ("(a == a) (b == c)", "Expected an operator"),
    ],
)
def test_when_that_does_not_parse(text, message):
    with pytest.raises(ExpressionError) as caught:
        check_when(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 + 1", "Expected boolean evaluation for '1 + 1'. Got 2"),
        ("v1.2 == v1.2", "No parameter 'v1' found."),
        ("a > 1", "Value 'a' cannot be used with the comparator '>', it is not a number"),
        ("a && true", "Value 'a' cannot be used with the logical operator '&&', it is not a bool"),
    ],
)
def test_when_that_parses_but_fails(text, message):
    check_when(text)
    with pytest.raises(ExpressionError) as caught:
        should_execute(text)
    assert str(caught.value).endswith(message)


def test_depends_lists_each_operand_once():
    depends = parse_depends("build-1 && (2nd.Failed ||\n !build-1.Skipped || build-1)")
    assert depends.operands == (("build-1", ""), ("2nd", "Failed"), ("build-1", "Skipped"))
    assert depends.tasks == ("build-1", "2nd")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a || b && !c", lambda a, b, c: a or (b and not c)),
        ("!(a || b) && c", lambda a, b, c: not (a or b) and c),
        ("a == b != c", lambda a, b, c: (a == b) != c),
        ("a ? b : c", lambda a, b, c: b if a else c),
    ],
)
def test_depends_has_the_truth_table_of_its_meaning(text, meaning):
    for values in itertools.product([False, True], repeat=3):
        truth = dict(zip("abc", values, strict=True))
        assert parse_depends(text).evaluate(lambda task, _, t=truth: t[task]) == meaning(*values)


def test_depends_may_name_thousands_of_tasks():
    depends = parse_depends(" && ".join(f"t{number}" for number in range(20_000)))
    assert not depends.evaluate(lambda task, result: task != "t19999")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a &&", "expected a task name, found the end"),
        ("a & b", "found '&' at column 3"),
        ("(a", "expected ')'"),
        ("a.Done", "task result 'Done' for task 'a' is invalid"),
    ],
)
def test_broken_depends(text, message):
    with pytest.raises(ExpressionError) as caught:
        parse_depends(text)
    assert message in str(caught.value)
