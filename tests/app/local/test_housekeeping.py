"""The home's resident controller, as the server on one machine runs it."""

import asyncio

import pytest

from tests.support.cli import manifest, shell, until
from tests.support.server.harness import Server
from tiphys.app.local.housekeeping import serve
from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import PortError


async def test_a_server_runs_what_is_submitted_and_clears_away_what_expires(cli):
    home = cli.folder / "home"
    machine, second = MachineBackend(home), MachineBackend(home)
    serving = asyncio.create_task(serve(machine))
    try:
        await asyncio.sleep(0)
        with pytest.raises(PortError, match="another server"):
            await serve(second)
        cli.write(manifest(shell("main", cli.mark("ran")), ttlStrategy={"secondsAfterSuccess": 0}))
        await asyncio.to_thread(cli, "submit", "w.yaml")
        async with asyncio.timeout(90):
            while not cli.marks() or any(
                path.is_file() for path in (home / "steps").glob("*/**/*")
            ):
                await asyncio.sleep(0.05)
        assert not (home / "owners.log").exists()
        assert (await asyncio.to_thread(cli, "list")).stdout == "No workflows found\n"
    finally:
        serving.cancel()
        await asyncio.wait([serving])
        await machine.close()
        await second.close()


def test_scheduled_runs_get_the_servers_runner_and_leave_no_files_past_their_history(cli):
    cron = manifest(shell("main", cli.mark("{{workflow.uid}}")), kind="CronWorkflow")
    limits = {"schedules": ["@every 1s"], "successfulJobsHistoryLimit": 0}
    cli("apply", cli.write(cron | {"spec": {"workflowSpec": cron["spec"], **limits}}))
    home = cli.folder / "home"
    with Server(cli.folder, "--runner=host", f"--home={home}"):
        first = until(cli.marks)[0]  # From a sandbox, it could leave no mark.
        until(lambda: not (home / "steps" / first).exists())
