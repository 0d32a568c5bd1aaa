import pytest

from tiphys.local.detection import runner_wish


@pytest.mark.parametrize(
    ("flag", "variable", "project", "expected"),
    [
        ("host", "docker", "podman", "host"),
        (None, "docker", "podman", "docker"),
        (None, "", "podman", "podman"),
        (None, "", "", "auto"),
    ],
)
def test_the_flag_goes_before_the_variable_and_that_before_the_project(
    monkeypatch, flag, variable, project, expected
):
    monkeypatch.setenv("TIPHYS_RUNNER", variable)
    assert runner_wish(flag, project) == expected
