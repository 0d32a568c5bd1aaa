import asyncio
from asyncio import sleep

import pytest
from msgspec import structs

from tests.support.housekeeping import SPEC, at, in_skipped_time, raising
from tiphys.base.errors import Forbidden, Unavailable
from tiphys.spec import keys
from tiphys.spec.types.kinds import CronWorkflow, Workflow, WorkflowTemplate

MIDNIGHT = int(at("2026-01-01T00:00Z"))  # The tests begin ten seconds after it.


def runs(*minutes):
    return [f"job-{MIDNIGHT + 60 * minute}" for minute in minutes]


async def add_cron(house, name="job", labels=None, **spec):
    spec = {"schedules": ["* * * * *"], "timezone": "UTC", "workflowSpec": SPEC, **spec}
    return await house.add(CronWorkflow, name, spec, labels=labels or {})


async def status(house, name="job"):
    return (await house.store.get(CronWorkflow, "ns", name)).status


async def change(house, **spec):
    def edit(cron):
        cron.spec = structs.replace(cron.spec, **spec)

    await house.store.edit(CronWorkflow, "ns", "job", edit)


@in_skipped_time
async def test_a_run_has_argos_name_and_marks_and_is_counted(house):
    creator = {keys.ARGO + "creator": "ci"}
    cron = await add_cron(house, labels=creator, workflowMetadata={"labels": {"team": "red"}})
    house.start()
    await sleep(60)
    run = (await house.store.get(Workflow, "ns", *runs(1))).metadata
    assert run.creation_timestamp == "2026-01-01T00:01:00Z"
    assert run.labels == {keys.CRON_WORKFLOW: "job", "team": "red", **creator}
    assert run.annotations == {keys.SCHEDULED_TIME: "2026-01-01T00:01:00Z"}
    assert run.owner_references[0]["uid"] == cron.metadata.uid
    now = await status(house)
    assert [each["uid"] for each in now.active] == [run.uid]
    assert (now.phase, now.last_scheduled_time) == ("Active", "2026-01-01T00:01:00Z")

    await house.finish(run.name, "Error")
    await sleep(1)
    now = await status(house)
    assert (now.active, now.succeeded, now.failed) == ([], 0, 1)


@pytest.mark.parametrize(
    ("start", "schedule", "expected"),
    [
        ("2020-03-08T01:00-08", "30 2 * * *", ["2020-03-09T02:30-07"]),
        (
            "2020-11-01T01:00-07",
            "30 1 * * *",
            ["2020-11-01T01:30-07", "2020-11-01T01:30-08", "2020-11-02T01:30-08"],
        ),
    ],
    ids=["spring", "autumn"],
)
@in_skipped_time
async def test_f28_runs_across_a_clock_change(house, start, schedule, expected):
    house.origin = at(start)
    await add_cron(house, schedules=[schedule], timezone="America/Los_Angeles")
    house.start()
    await sleep(26 * 3600)
    assert await house.names() == [f"job-{int(at(time))}" for time in expected]
    assert not house.told("missed")


@in_skipped_time
async def test_f26_two_leaders_and_two_schedules_give_one_run_for_each_tick(house):
    await add_cron(house, schedules=["* * * * *", "*/2 * * * *"], concurrencyPolicy="Replace")
    house.faulty.before["create Workflow"] = lambda: sleep(0.1)
    house.start()
    house.start()
    await sleep(120)
    assert await house.names() == house.told("triggered") == runs(1, 2)
    assert len((await status(house)).active) == 2
    shutdowns = [(await house.store.get(Workflow, "ns", n)).spec.shutdown for n in runs(1, 2)]
    assert shutdowns == ["Terminate", ""]


@in_skipped_time
async def test_f26_a_run_whose_tick_a_crash_left_unrecorded_is_not_made_again(house):
    await add_cron(house, startingDeadlineSeconds=59)
    house.faulty.after["create Workflow"] = asyncio.Event().wait
    house.start()
    await sleep(51)
    await house.stop()
    assert (await status(house)).last_scheduled_time is None
    await house.finish(*runs(1), ttl=0)

    house.faulty.after.clear()
    house.faulty.before["get CronWorkflow"] = lambda: sleep(3)
    house.start()
    await sleep(30)
    assert await house.names() == []
    assert house.faulty.calls["create Workflow"] == 1
    assert (await status(house)).succeeded == 1


@pytest.mark.parametrize(("deadline", "expected"), [(None, runs(1, 5)), (30, runs(1, 4, 5))])
@in_skipped_time
async def test_f26_resuming_runs_only_what_the_deadline_allows(house, deadline, expected):
    await add_cron(house, startingDeadlineSeconds=deadline)
    house.start()
    await sleep(55)
    for suspend, seconds in [(True, 1), (False, 1), (True, 180), (False, 60)]:
        await change(house, suspend=suspend)
        await sleep(seconds)
    assert await house.names() == expected
    assert not house.told("missed")


@pytest.mark.parametrize(
    ("deadline", "expected", "missed"), [(None, runs(1), 5), (5, runs(1), 5), (30, runs(1, 6), 4)]
)
@in_skipped_time
async def test_f27_an_outage_of_five_ticks_is_reported_once(house, deadline, expected, missed):
    await add_cron(house, startingDeadlineSeconds=deadline)
    for downtime in (0, 300, 1):
        await sleep(downtime)
        house.start()
        await sleep(5 if downtime else 60)
        await house.stop()
    assert await house.names() == expected
    assert len(house.told("missed")) == missed


@in_skipped_time
async def test_f27_a_failed_create_is_retried_until_its_deadline(house):
    await add_cron(house, schedules=["*/5 * * * *"], startingDeadlineSeconds=120)
    house.faulty.before["create Workflow"] = raising(Unavailable("etcd is busy"))
    house.start()
    await sleep(390)
    assert "etcd is busy" in (await status(house)).conditions[0].message
    assert house.faulty.calls["create Workflow"] < 30
    house.faulty.before.clear()
    await sleep(10)
    assert await house.names() == runs(5)
    assert (await status(house)).conditions == []

    house.faulty.before["create Workflow"] = raising(Forbidden("quota"))
    await sleep(400)
    assert house.told("missed") == ["The run for 2026-01-01T00:10:00Z was missed"]
    assert (await status(house)).failed == 1


@in_skipped_time
async def test_f27_forbid_waits_for_a_live_run_but_not_for_a_vanished_one(house):
    await add_cron(house, concurrencyPolicy="Forbid")
    house.start()
    await sleep(120)
    await house.finish(*runs(1))
    await sleep(60)
    assert await house.names() == runs(1, 3)
    assert (house.told("policy"), house.told("missed")) == (["Forbid"], [])

    await house.stop()
    await house.store.delete(Workflow, "ns", *runs(3))
    house.start()
    await sleep(60)
    assert await house.names() == runs(1, 4)


@in_skipped_time
async def test_a_forbidden_tick_starts_late_within_its_deadline(house):
    await add_cron(house, concurrencyPolicy="Forbid", startingDeadlineSeconds=30)
    house.start()
    await sleep(120)
    await house.finish(*runs(1))
    await sleep(1)
    assert await house.names() == runs(1, 2)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("{{= cronworkflow.lastScheduledTime == nil }}", runs(1)),
        ("{{= (cronworkflow.lastScheduledTime?.Minute() ?? 0) < 2 }}", runs(1, 2)),
        ("{{cronworkflow.labels.team}} == red && {{cronworkflow.failed}} < 1", runs(1, 2, 3)),
        ("{{cronworkflow.name}} == other", []),
        ("{{= now().Format('2006-01-02 15:04') == '2026-01-01 00:02' }}", runs(2)),
    ],
)
@in_skipped_time
async def test_when(house, when, expected):
    await add_cron(house, labels={"team": "red"}, when=when)
    house.start()
    await sleep(180)
    assert await house.names() == expected
    assert {event for event, _ in house.events} <= {"triggered"}


@in_skipped_time
async def test_history_limits_and_the_stop_strategy(house):
    stop = {"expression": "cronworkflow.succeeded >= 3"}
    await add_cron(house, stopStrategy=stop, successfulJobsHistoryLimit=2)
    house.start()
    for name, phase in zip(runs(1, 2, 3, 4, 5), "SFSES", strict=True):
        await sleep(60)
        await house.finish(name, {"S": "Succeeded", "F": "Failed", "E": "Error"}[phase])
    await sleep(300)
    assert await house.names() == runs(3, 4, 5)
    now = await status(house)
    assert (now.phase, now.succeeded, now.failed) == ("Stopped", 3, 2)


@in_skipped_time
async def test_a_new_schedule_has_no_past(house):
    await add_cron(house, schedules=["@yearly"], startingDeadlineSeconds=3600)
    house.start()
    await sleep(600)
    await change(house, schedules=["@every 7m"])
    await sleep(300)
    assert await house.names() == [f"job-{MIDNIGHT + 10 + 840}"]


@in_skipped_time
async def test_f4d_a_bad_cron_workflow_says_why_and_touches_no_other(house):
    await add_cron(house, "schedule", schedules=["61 * * * *"])
    await add_cron(house, "when", when="{{= 1 / cronworkflow.name }}")
    await add_cron(house, "stop", stopStrategy={"expression": "cronworkflow.name"})
    await add_cron(house, "late", workflowSpec={"workflowTemplateRef": {"name": "comes"}})
    await add_cron(house)
    house.start()
    await sleep(60)
    assert await house.names() == runs(1)
    for name, words in [
        ("schedule", "above maximum"),
        ("when", "run policy error"),
        ("stop", "not true or false"),
        ("late", "comes"),
    ]:
        assert words in (await status(house, name)).conditions[0].message

    await house.add(WorkflowTemplate, "comes", SPEC)
    await sleep(60)
    assert f"late-{MIDNIGHT + 120}" in await house.names()
    assert (await status(house, "late")).conditions == []


@in_skipped_time
async def test_f33_between_ticks_the_store_is_left_alone(house):
    await add_cron(house, schedules=["@daily"])
    await add_cron(house, "paused", suspend=True)
    house.start()
    await sleep(1)
    house.faulty.calls.clear()
    await sleep(3600)
    assert not house.faulty.calls


@in_skipped_time
async def test_f37_a_clock_that_jumps_back_repeats_no_run(house):
    await add_cron(house)
    house.start()
    await sleep(120)
    for name in runs(1, 2):
        await house.store.delete(Workflow, "ns", name)
    house.origin -= 120
    await sleep(180)
    assert await house.names() == runs(3)
