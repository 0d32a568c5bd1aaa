import json


def test_this_machine_is_checked_with_a_workflow_that_leaves_nothing(cli):
    cli.environment["TIPHYS_RUNNER"] = "sandbox"
    printed = cli("doctor").stdout
    assert "The runner sandbox: available" in printed
    assert printed.splitlines()[-1].startswith("ok       A workflow with an artifact")
    assert not json.loads(cli("list", "-o", "json").stdout)


def test_a_runner_that_is_asked_for_and_absent_is_an_error(cli):
    cli.environment |= {"TIPHYS_RUNNER": "podman", "PATH": str(cli.folder)}
    assert (
        "error    no runner is available (podman: not installed)" in cli("doctor", status=1).stdout
    )


def test_a_step_that_fails_is_named_with_the_reason(cli):
    cli.environment["PATH"] = str(cli.folder)
    last = cli("doctor", status=1).stdout.splitlines()[-1]
    assert "step write: " in last
    assert "sh" in last.partition("step write: ")[2]
