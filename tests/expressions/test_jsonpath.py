import pytest

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.jsonpath import query
from tiphys.expressions.kubectl_jsonpath import render

DOCUMENT = {
    "least": 2,
    "labels": {"app.io/name": "web", "none": None},
    "pods": [
        {"name": "a", "restarts": 0, "ports": [80, 443], "ready": True},
        {"name": "b", "restarts": 3, "ports": [], "ready": False},
        {"name": "c", "restarts": 12000000},
    ],
}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$.labels['app.io/name']", "web"),
        ("$.labels.*", ["web", None]),
        ("$.pods[*].ports", [[80, 443], []]),
        ("$.pods[*].ports[0]", [80]),
        ("$..ports", [80, 443]),
        ("$.pods[::-1].name", ["c", "b", "a"]),
        ("$.pods[1:][0].name", "b"),
        ("$.pods[0]['name','absent','ready']", ["a", True]),
        ("$.pods[(@.length-1)].name", "c"),
        ("$.pods[?(@.restarts > $.least && @.name != 'c')].name", ["b"]),
        ("$.pods[?(@.ports)].name", ["a"]),
        ("$.pods[?(!@.ready)].name", ["b"]),
        ("$.pods[?(@.name =~ '[bc]')][0].name", "b"),
        ("$.pods[?(@.name in ['a', \"c\"])].name", ["a", "c"]),
        ("$.pods[?(@.restarts == '3')]", []),
    ],
)
def test_query(path, expected):
    assert query(DOCUMENT, path) == expected


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("pods", "begins with"),
        ("$.absent", "key 'absent' not found"),
        ("$.pods[3]", "out of range"),
        ("$.pods.name", "invalid token target"),
        ("$.pods[", "unexpected end"),
        ("$.pods[?(@.a >)]", "invalid expression at index"),
    ],
)
def test_query_that_fails(path, message):
    with pytest.raises(ExpressionError, match=message):
        query(DOCUMENT, path)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{.pods[*].name}", "a b c"),
        ("{.pods[-1].restarts}", "12000000"),
        (r"{.labels.app\.io/name}/{.labels.none}/{.absent.more}", "web/null/"),
        ("{.pods[0].ports}", "[80,443]"),
        ("{..ports[0]}", None),
        ("{$.pods[0,2]['name']}", "a c"),
        ('{.pods[?(@.name=="b")].restarts}', "3"),
        ("{.pods[?(@.restarts >= 3)].name}", "b c"),
        ("{range .pods[:2]}{.name}:{range .ports[*]} {@}{end}{'\\n'}{end}.", "a: 80 443\nb:\n."),
        (".pods", ".pods"),
        ("{.pods[9]}", None),
        ("{.pods", None),
        ("{end}", None),
        ('{.pods[?(@.restarts=="3")]}', None),
    ],
)
def test_kubectl_template(template, expected):
    if expected is None:
        with pytest.raises(ExpressionError, match="jsonpath"):
            render(DOCUMENT, template)
    else:
        assert render(DOCUMENT, template) == expected
