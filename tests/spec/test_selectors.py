import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiphys.spec.problems import InvalidInput
from tiphys.spec.selectors import from_object, parse_selector

LABELS = {"app": "web", "example.com/size": "3", "empty": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("app = web, !old", True),
        ("app==db", False),
        ("absent!=x", True),
        ("app in (db, web),empty=", True),
        ("app notin (web)", False),
        ("example.com/size>2,example.com/size<4", True),
        ("app>2", False),
        ("absent", False),
    ],
)
def test_matching(text, matches):
    assert parse_selector(text).matches(LABELS) is matches


@pytest.mark.parametrize("text", ["a,", "=b", "a in b", "a=b c", "a>x", "-a", "a=b=c", "a='b'"])
def test_refusals(text):
    with pytest.raises(InvalidInput, match="selector"):
        parse_selector(text)


def test_the_object_form():
    expressions = [{"key": "a", "operator": "NotIn", "values": ["x"]}]
    selector = from_object({"matchLabels": {"app": "web"}, "matchExpressions": expressions})
    assert str(selector) == "app=web,a notin (x)"
    with pytest.raises(InvalidInput, match="needs values"):
        from_object({"matchExpressions": [{"key": "a", "operator": "In"}]})


@settings(deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"ab1=!,()<> /", " in ", " notin "]), max_size=9).map("".join))
def test_whatever_parses_is_written_back_as_itself(text):
    try:
        selector = parse_selector(text)
    except InvalidInput:
        return
    assert parse_selector(str(selector)) == selector
