import pytest
from click.testing import CliRunner

from tiphys.cli.commands.services import controller
from tiphys.controller.housekeeping.workers import Workers


def test_argos_worker_flags_size_the_queues(monkeypatch):
    given = []
    monkeypatch.setattr("tiphys.app.controller.process.run_controller", given.append)
    monkeypatch.setattr(controller, "set_up_service_logs", lambda *_: None)
    flags = ["--cron-workflow-workers=1", "--workflow-ttl-workers=2", "--workflow-workers=9"]
    variables = {"ARGO_WORKFLOW_ARCHIVE_WORKERS": "3"}
    CliRunner().invoke(controller.controller, flags, env=variables, catch_exceptions=False)
    assert given[0].workers == Workers(cron=1, ttl=2, archive=3)


@pytest.mark.parametrize(
    ("name", "value"), [("EXPRESSION_TEMPLATES", "false"), ("WF_DEL_PROPAGATION_POLICY", "Orphan")]
)
def test_a_variable_that_must_not_be_passed_over_is_refused(cli, name, value):
    cli.environment[name] = value
    done = cli("controller", "--kubeconfig=absent", "--health-port=0", "--metrics-port=0", status=1)
    assert f"{name}={value} is not supported" in done.stderr


def test_a_level_of_compression_must_fit_the_algorithm(cli):
    cli.environment["WORKFLOW_COMPRESSION_LEVEL"] = "11"
    assert "must be 1 to 9 for gzip" in cli("controller", "--kubeconfig=absent", status=2).stderr
