import asyncio
import json

import pytest

from tests.support.sql.workflows import finished
from tiphys.cli.errors import exit_status_of
from tiphys.cli.main import tiphys
from tiphys.local.ownership import FileOwnership
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import open_file

CRON = """
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: report}
spec:
  schedules: ["30 1 * * *"]
  timezone: America/Los_Angeles
  workflowSpec:
    entrypoint: main
    arguments: {parameters: [{name: cronScheduleTime, value: none}]}
    templates:
      - name: main
        container: {image: alpine, command: [echo, "{{workflow.parameters.cronScheduleTime}}"]}
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command, checks its status, and gives stdout, or stderr if it failed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIPHYS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TIPHYS_RUNNER", "host")
    (tmp_path / "cron.yaml").write_text(CRON)

    def run(words, *more, status=0):
        found = exit_status_of(lambda: tiphys([*words.split(), *more], standalone_mode=False))
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


def test_the_life_of_a_cron_workflow(cli):
    assert "NextScheduledTime:" in cli("cron create cron.yaml -p cronScheduleTime=first")
    assert "already exists" in cli("cron create cron.yaml", status=2)
    cli("cron create cron.yaml --name other -l team=red --schedule @hourly")
    assert cli("cron list -l team=red -o name") == "other\n"
    assert "first" in cli("cron get report")
    cli("cron update cron.yaml")
    assert "first" not in cli("cron get report")

    cli("cron suspend report")
    assert cli("cron list").splitlines()[2].split()[2:] == (
        ["N/A", "N/A", "30", "1", "*", "*", "*", "America/Los_Angeles", "true"]
    )
    cli("cron resume report")
    assert not json.loads(cli("cron get report -o json"))["spec"].get("suspend")
    cli("cron delete --all")
    assert "not found" in cli("cron get report", status=2)


def test_a_bad_schedule_is_refused(cli):
    cli("cron lint cron.yaml")
    assert "above maximum" in cli("cron create cron.yaml --schedule", "* * * * 7", status=2)
    assert cli("cron list -o name") == ""


def test_a_backfill_makes_each_tick_once(cli, tmp_path):
    server = FileOwnership(tmp_path / "home")  # So that nothing is started in the background.
    assert server.try_serve()
    cli("cron create cron.yaml")
    command = "cron backfill report --name autumn --start 2020-11-01 --end"
    names = cli(command, "2020-11-01T12:00").split()
    assert names == ["report-backfill-autumn-1604219400", "report-backfill-autumn-1604223000"]
    assert cli(command, "Mon, 02 Nov 2020 12:00:00 UTC") == "report-backfill-autumn-1604309400\n"

    run = json.loads(cli("get -o json", names[1]))
    assert run["spec"]["arguments"]["parameters"][0]["value"] == "2020-11-01 09:30:00 +0000 UTC"
    assert run["spec"]["synchronization"] == {"mutexes": [{"name": "report-backfill-autumn"}]}
    assert run["spec"]["priority"] == -1

    assert "--maxworkflowcount" in cli(command, "2030-01-01", status=2)
    assert "before" in cli(command, "2019-01-01", status=2)
    assert "--end" in cli(command, "soon", status=2)
    server.close()


def test_looking_at_the_archive(cli, tmp_path):
    async def fill():
        archive = Archive(open_file(tmp_path / "home" / "archive.db"))
        await archive.put(finished("once", 1000, "default", team="red"))
        await archive.put_all([finished("twice", n, "default", f"u{n}") for n in (2000, 3000)])
        await archive.close()

    asyncio.run(fill())
    assert cli("archive list -o name --chunk-size 1") == "twice\ntwice\nonce\n"
    assert cli("archive list -o name --chunk-size 1 --limit 2") == "twice\ntwice\n"
    assert cli("archive list -o name -l team") == "once\n"
    assert "team\n" in cli("archive list-label-keys")
    assert cli("archive list-label-values -l team") == "red\n"
    assert json.loads(cli("archive get once -o json"))["status"]["nodes"]
    assert "u2000" in cli("archive get twice", status=2)
    cli("archive delete --uid u2000")
    assert "Succeeded" in cli("archive get twice")
    assert "not found" in cli("archive get", "a,b!=c", status=2)


def test_an_import_needs_a_usable_url(cli):
    assert "Give the URL" in cli("archive import", status=2)
    assert "hunter2" not in cli("archive import oracle://me:hunter2@127.0.0.1/argo", status=2)
