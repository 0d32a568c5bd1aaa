import pytest

from tiphys.local.project.loading import load_project
from tiphys.spec.project.types import Overrides


@pytest.mark.parametrize(
    ("text", "flag", "expected"),
    [
        (None, None, True),
        ("", None, True),
        ("", False, False),
        ("cache: false", None, False),
        ("cache: false", True, True),
    ],
)
def test_a_watch_uses_the_cache_unless_it_is_refused(tmp_path, text, flag, expected):
    file = None if text is None else tmp_path / "tiphys.yaml"
    if file:
        file.write_text(f"version: 1\n{text}")
    project = load_project(file, [], Overrides(cache=flag), prefers_cache=True)
    assert project.settings.cache is expected
