import asyncio
import os
import signal

import pytest

from tests.support.local_runner import key, shell, until
from tiphys.base.errors import NotFound
from tiphys.local.runner import link
from tiphys.ports.runner import STEP_GONE

WAIT_FOR_GO = "echo once >>runs; echo up; until [ -e go ]; do sleep 0.02; done; echo done"


async def test_a_step_gives_its_exit_code_result_and_log(bench):
    script = "echo out; echo err >/dev/stderr; printf 'no end'; exit 3"
    report = await bench.run({"container": shell(script)}, captures_result=True)
    assert (report.phase, report.message) == ("Failed", "main: Error (exit code 3)")
    assert (report.outputs.exit_code, report.outputs.result) == ("3", "out\nno end")
    assert sorted(await bench.log()) == ["err", "no end", "out"]


async def test_logs_keep_long_lines_and_outlive_release(bench):
    script = "seq 3; head -c 200000 /dev/zero | tr '\\0' x; echo; echo; printf '\\377 end'"
    await bench.run({"container": shell(script)})
    bench.steps.release(key())
    assert await bench.log() == ["1", "2", "3", "x" * 200000, "", "\ufffd end"]
    assert await bench.log(tail=2) == ["", "\ufffd end"]
    assert await bench.log(tail=2, follow=True) == ["", "\ufffd end"]
    assert os.listdir(bench.home / "steps/uid-1/live") == []
    with pytest.raises(NotFound, match="it has main"):
        await bench.log(container="mian")
    with pytest.raises(NotFound):
        await bench.log("other")


async def test_an_absent_program_fails_as_in_argo(bench):
    report = await bench.run({"container": {"image": "x", "command": ["no-such-program"]}})
    assert (report.phase, report.outputs.exit_code) == ("Failed", "64")
    assert '"no-such-program": executable file not found' in report.message


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"container": {"image": "x"}}, "has no command"),
        ({"resource": {"action": "create"}}, "Kubernetes cluster"),
        ({"plugin": {"hello": {}}}, "no executor plugin"),
        ({"container": shell("", envFrom=[{"secretRef": {"name": "s"}}])}, 'secret "s" not found'),
        (
            {
                "container": shell("", volumeMounts=[{"name": "v", "mountPath": "v"}]),
                "volumes": [{"name": "v", "nfs": {"server": "s", "path": "/"}}],
            },
            "nfs volumes are not available",
        ),
        (
            {
                "container": shell(
                    "", volumeMounts=[{"name": "v", "mountPath": "v", "subPath": "../.."}]
                ),
                "volumes": [{"name": "v", "emptyDir": {}}],
            },
            "stays inside its volume",
        ),
        (
            {"containerSet": {"containers": [shell("", name="a", dependencies=["a"])]}},
            "can never be met",
        ),
    ],
)
async def test_a_step_that_cannot_start_says_why(host, template, words):
    report = await host.run(template)
    assert report.phase == "Error"
    assert words in report.message


async def test_a_running_step_is_adopted_and_never_started_twice(bench, outside):
    bench.start(outside(WAIT_FOR_GO))
    await bench.printed("up")
    await bench.reopen()
    await bench.report(lambda report: report.phase == "Running")  # Unasked.
    bench.start(outside(WAIT_FOR_GO))
    (outside.folder / "go").touch()
    assert (await bench.final()).phase == "Succeeded"

    for release in (False, True):
        if release:
            bench.steps.release(key())
        await bench.reopen()
        assert (await bench.run(outside(WAIT_FOR_GO))).phase == "Succeeded"
    assert (outside.folder / "runs").read_text() == "once\n"
    assert await bench.log() == ["up", "done"]


async def test_an_owner_may_go_at_any_point_of_a_start(bench, outside):
    for turns in range(12):
        template = outside(f"echo {turns} >>runs")
        bench.start(template, f"s{turns}")
        for _ in range(turns):
            await asyncio.sleep(0)
        await bench.reopen()
        assert (await bench.run(template, f"s{turns}")).phase == "Succeeded"
        bench.steps.release(key(f"s{turns}"))
    assert (outside.folder / "runs").read_text().split() == [str(n) for n in range(12)]


async def test_a_later_run_or_a_discard_starts_the_step_anew(bench, outside):
    bench.start(outside(WAIT_FOR_GO))
    await bench.printed("up")
    await bench.reopen(run=2)
    assert (await bench.run(outside("echo second"))).phase == "Succeeded"
    assert await bench.log() == ["second"]
    bench.steps.release(key(), discard=True)
    bench.reports.clear()
    assert (await bench.run(outside("exit 1"))).phase == "Failed"
    assert await bench.log() == []


async def test_adopting_what_is_not_there(host):
    host.steps.adopt(key())
    assert (await host.final()).message == STEP_GONE


async def test_a_stopped_step_never_starts(host, outside):
    host.steps.stop(key(), force=False)
    assert (await host.run(outside("touch ran"))).phase == "Failed"
    host.steps.stop(host.start(outside("touch ran"), "b"), force=False)
    assert (await host.final("b")).phase == "Failed"
    assert not (outside.folder / "ran").exists()


@pytest.mark.parametrize("adopted", [False, True])
async def test_stop_sends_sigterm_and_collects(bench, adopted):
    bench.start({"container": shell("echo up; exec sleep 600")}, captures_result=True)
    await bench.printed("up")
    if adopted:
        await bench.reopen()
    bench.steps.stop(key(), force=False)
    outputs = (await bench.final()).outputs
    assert (outputs.exit_code, outputs.result) == ("143", "up")


async def test_sigkill_follows_the_grace_period(bench):
    patch = '{"terminationGracePeriodSeconds": 0}'
    bench.start({"container": shell("trap '' TERM; echo up; sleep 600"), "podSpecPatch": patch})
    await bench.printed("up")
    bench.steps.stop(key(), force=False)
    assert (await bench.final()).outputs.exit_code == "137"


async def test_the_deadline_holds_with_no_owner(host):
    host.start({"container": shell("echo up; sleep 600"), "activeDeadlineSeconds": 1})
    await host.printed("up")
    await host.steps.close()
    await host.log(follow=True)
    await host.reopen()
    assert "longer than the specified deadline" in (await host.final()).message


async def test_what_a_step_leaves_running_is_ended(bench, outside):
    os.mkfifo(outside.folder / "held")
    held = os.open(outside.folder / "held", os.O_RDONLY | os.O_NONBLOCK)
    assert (await bench.run(outside("exec 3>held; sleep 600 &"))).phase == "Succeeded"
    await until(lambda: _has_no_writer(held))
    os.close(held)


async def test_remove_kills_steps_and_takes_their_files(bench, outside):
    os.mkfifo(outside.folder / "held")
    held = os.open(outside.folder / "held", os.O_RDONLY | os.O_NONBLOCK)
    bench.start(outside("exec 3>held; trap '' TERM; echo up; sleep 600"))
    await bench.printed("up")
    await bench.steps.close()
    await bench.runner.remove(bench.workflow)
    assert not (bench.home / "steps/uid-1").exists()
    await until(lambda: _has_no_writer(held))
    os.close(held)


async def test_a_killed_supervisor_takes_its_steps_with_it_and_is_replaced(bench, outside):
    os.mkfifo(outside.folder / "held")
    held = os.open(outside.folder / "held", os.O_RDONLY | os.O_NONBLOCK)
    bench.start(outside("exec 3>held; sleep 600 & echo up; wait"))
    await bench.printed("up")
    os.kill(link._started[-1].pid, signal.SIGKILL)
    report = await bench.final()
    assert (report.phase, "supervisor was killed" in report.message) == ("Error", True)
    await until(lambda: _has_no_writer(held))
    os.close(held)
    assert (await bench.run({"container": shell("true")}, "b")).phase == "Succeeded"


async def test_many_steps_with_large_jobs_all_run(host):
    env = [{"name": "BIG", "value": "x" * 100_000}]
    for index in range(100):
        host.start({"container": shell("echo ${#BIG}", env=env)}, f"s{index}")
    for index in range(100):
        assert (await host.final(f"s{index}")).phase == "Succeeded"
    assert await host.log("s99") == ["100000"]


def _has_no_writer(fifo):
    try:
        return os.read(fifo, 1) == b""
    except BlockingIOError:
        return False
