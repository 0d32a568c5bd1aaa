import pytest

from tiphys.server.http.fields import Fields

VALUE = {"metadata": {"name": "a", "namespace": "b"}, "items": [{"x": 1, "y": {"z": 2}}]}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("", VALUE),
        ("metadata.name", {"metadata": {"name": "a"}}),
        ("metadata.name,metadata", {"metadata": VALUE["metadata"]}),
        ("items.y.z,absent", {"items": [{"y": {"z": 2}}]}),
        ("-items.y,metadata", {"items": [{"x": 1}]}),
    ],
)
def test_paths_are_kept_or_left_out(text, kept):
    assert Fields(text).apply(VALUE) == kept


@pytest.mark.parametrize(
    ("text", "keeps"),
    [
        ("", True),
        ("status", True),
        ("status.nodes.a", True),
        ("-status.nodes.a", True),
        ("status.phase", False),
        ("-status", False),
        ("-spec,status.nodes", False),
    ],
)
def test_whether_nodes_are_wanted(text, keeps):
    assert Fields(text).keeps("status.nodes") is keeps
