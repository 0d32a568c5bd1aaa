"""The parts of lab/argo-e2e that need no cluster."""

import pytest

from lab.e2e import suite
from lab.e2e.redirect import redirect
from lab.errors import LabError

SOURCE = """//go:build {tag}

func (s *{name}) SetupTest() {{
}}

func (s *{name}) TestPlain() {{
\ts.Given()
}}

func (s *{name}) TestShared() {{
\ts.Given().ClusterWorkflowTemplate("@a.yaml")
}}

func Test{name}(t *testing.T) {{
\tsuite.Run(t, new({name}))
}}
"""


@pytest.fixture
def tree(tmp_path):
    folder = tmp_path / "test/e2e"
    folder.mkdir(parents=True)
    for tag, name in {"api": "Api", "functional": "Steps", "unknown": "Other"}.items():
        (folder / f"{tag}_test.go").write_text(SOURCE.format(tag=tag, name=name))
    return tmp_path


def test_tests_are_found_with_what_they_need(tree):
    assert suite.select(tree, ["*"]) == [
        suite.Test("TestSteps/TestPlain", needs_server=False, runs_anywhere=True),
        suite.Test("TestSteps/TestShared", needs_server=False, runs_anywhere=False),
        suite.Test("TestApi/TestPlain", needs_server=True, runs_anywhere=False),
        suite.Test("TestApi/TestShared", needs_server=True, runs_anywhere=False),
    ]


def test_a_pattern_that_matches_nothing_is_refused(tree):
    with pytest.raises(LabError, match="matches 'TestStep/\\*'"):
        suite.select(tree, ["TestApi/*", "TestStep/*"])


@pytest.mark.parametrize(
    ("status", "output", "outcome"),
    [
        (0, "    --- PASS: A/B (1s)", "passed"),
        (0, "    --- SKIP: A/B (0s)", "skipped"),
        (0, "testing: warning: no tests to run\nPASS", "failed"),
        (0, "    --- PASS: A/Bee (1s)", "failed"),
        (1, "    --- PASS: A/B (1s)", "failed"),
    ],
)
def test_only_a_test_that_ran_passes(status, output, outcome):
    assert suite.outcome_of("A/B", status, output) == outcome


def test_the_report_excepts_only_listed_failures(tree, capsys):
    passed, excepted, failed, not_run = tests = suite.select(tree, ["*"])
    results = suite.Results(tree / "results", {passed.name: "unused", excepted.name: "no route"})
    for test, outcome in {passed: "passed", excepted: "failed", failed: "failed"}.items():
        results.path(test, "log").write_text(f"=== RUN   {test.name}\n")
        results.record(test, outcome)

    assert not results.report(tests)
    assert capsys.readouterr().out.splitlines() == [
        "excepted TestSteps/TestShared: no route",
        f"failed TestApi/TestPlain: {tree}/results/TestApi.TestPlain.log",
        "1 passed, 1 failed, 1 excepted, 0 skipped by the suite, 1 not run",
    ]
    assert results.report([passed, excepted])
    assert not results.report([passed, not_run])


@pytest.mark.parametrize(("failing", "outcome"), [("A", "excepted"), ("AB", "failed")])
def test_an_excepted_subtest_hides_no_other_failure(tree, failing, outcome):
    test = suite.select(tree, ["*"])[0]
    results = suite.Results(tree / "results", {f"{test.name}/A": "a difference"})
    complaint = "    steps_test.go:12: \n"
    parts = (f"=== RUN   {test.name}/{part}\n{complaint * (part in failing)}" for part in "AB")
    results.path(test, "log").write_text("".join(parts))
    results.record(test, "failed")
    assert results.outcome(test) == outcome


@pytest.mark.parametrize(
    ("path", "redirected"),
    [
        ("/api/v1/namespaces/argo/pods?watch=true", "/api/v1/namespaces/two/pods?watch=true"),
        ("/api/v1/namespaces/argo", "/api/v1/namespaces/two"),
        ("/api/v1/namespaces/argos/pods", "/api/v1/namespaces/argos/pods"),
        (
            "/apis/a/v1/clusterworkflowtemplates?l=x",
            "/apis/a/v1/namespaces/two/workflowtemplates?l=x",
        ),
    ],
)
def test_requests_go_to_the_other_namespace(path, redirected):
    body = b'{"name":"argo","namespace":"argo"}'
    assert redirect(path, body, "two") == (redirected, b'{"name":"argo","namespace":"two"}')
