"""Many workflows in one command cost as much each as a few do."""

import asyncio
import json

import pytest

from tests.support.cli import manifest
from tiphys.app.files.documents import Files
from tiphys.app.local.machine import MachineBackend
from tiphys.app.local.orphans import claim_orphans
from tiphys.cli.following import Following, follow, run_in_foreground
from tiphys.local.store import watch as store_watch
from tiphys.service.backend import Query
from tiphys.spec.types.kinds import Workflow

COUNT = 40


@pytest.fixture
def files(tmp_path):
    pause = {"name": "main", "suspend": {"duration": "0"}}
    path = tmp_path / "many.json"
    path.write_text(json.dumps([manifest(pause, name=f"w-{n}") for n in range(COUNT)]))
    files = Files([str(path)], print)
    files.place_in("default")
    return files


@pytest.fixture
async def machine(tmp_path):
    machine = MachineBackend(tmp_path / "home")
    machine.runner_flag = "host"
    yield machine
    await machine.close()


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(None) or original(*given))
    return calls


async def test_checking_looks_through_the_files_once(machine, files, monkeypatch):
    scans = count_calls(monkeypatch, Files, "of_kind")
    await files.check(machine)
    assert len(scans) == 1


async def test_driving_waiting_and_logging_hear_only_of_their_own(machine, files, monkeypatch):
    workflows = [await machine.create(each) for each in files.of_kind(Workflow)]
    assert len(claim_orphans(machine, workflows)) == COUNT
    changes = count_calls(monkeypatch, store_watch, "Change")
    statuses = await asyncio.gather(
        follow(machine, workflows, Following(wait=True)),
        run_in_foreground(machine, [each.metadata for each in workflows], Following(log=True)),
    )
    assert statuses == [0, 0]
    assert COUNT <= len(changes) <= 10 * COUNT


async def test_a_late_follower_gets_the_present_state_and_the_deletion(machine, files):
    for workflow in files.of_kind(Workflow)[:2]:
        await machine.create(workflow)
    early, late = (
        machine.watch(Query(namespace="default", field_selector=f"metadata.name=w-{n}"))
        for n in range(2)
    )
    assert (await anext(early)).workflow.metadata.name == "w-0"
    assert (await anext(late)).workflow.metadata.name == "w-1"
    await machine.delete(Workflow, "default", "w-1")
    assert (await anext(late)).type == "DELETED"
    await early.aclose()
    await late.aclose()
