"""The host runner removes no file that is not the step's, and returns none that is old."""

import os
import signal

import pytest

from tests.support.local_runner import key, outputs, saved, shell, until, values
from tiphys.local.runner import link
from tiphys.local.supervisor.loans import Borrower


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    return folder


def step(work, script, *, waits=False, **more):
    wait = "; echo up; until [ -e ../go ]; do sleep 0.02; done" if waits else ""
    return {"container": shell(f"set -e; cd {work}; {script}{wait}")} | more


def given(path, **location):
    return {"artifacts": [{"name": "i", "path": str(path), **location}]}


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_text()
        for path in found
        if not path.name.endswith(".tiphys-leftover")
    }


async def test_a_users_file_in_an_output_folder_outlasts_this_step_and_the_next(host, work):
    script = "mkdir out; printf $HOSTNAME >>out/made"
    host.start(step(work, script, waits=True, **outputs(work / "out")))
    await host.printed("up")
    (work / "out/notes").write_text("mine")
    (work.parent / "go").touch()
    await host.final()
    assert files(work) == {"out/made": "a", "out/notes": "mine"}

    await host.run(step(work, script, **outputs(work / "out")), "b")
    assert saved(host, "b") == {"made": "b"}
    report = await host.run(step(work, "true", **outputs(None, work / "out/made")), "c")
    assert values(report) == ["none"]
    assert files(work) == {"out/made": "b", "out/notes": "mine"}


async def test_inputs_and_folders_that_stay_on_the_host_are_closed_to_others(host, work):
    inputs = given(work / "in", raw={"data": "secret"})
    script = "ls -l in; mkdir out; cp in out"
    await host.run(step(work, script, inputs=inputs, **outputs(work / "out")))
    assert (await host.log())[0][4:10] == "------"
    assert not (work / "out").stat().st_mode & 0o077


async def test_a_folder_that_a_step_left_is_not_in_the_way_of_an_input_or_a_volume(host, work):
    await host.run(step(work, "mkdir p; printf left >p/f", **outputs(work / "p")))
    await host.run(step(work, "cat p", inputs=given(work / "p", raw={"data": "given"})), "b")
    mounting = step(work, "touch p/new; ls p", volumes=[{"name": "v"}])
    mounting["container"]["volumeMounts"] = [{"name": "v", "mountPath": str(work / "p")}]
    await host.run(mounting, "c")
    assert await host.log("b") + await host.log("c") == ["given", "new"]
    assert files(work) == {"p/f": "left"}


async def test_only_what_was_staged_is_removed_from_an_input_folder(host, work):
    for name in ("same", "deep/same", "edited"):
        (file := host.home / "artifacts/set" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("staged")
    inputs = given(work / "in", s3={"key": "set"})
    host.start(step(work, "true", waits=True, inputs=inputs))
    await host.printed("up")
    for name in ("notes", "edited"):
        (work / "in" / name).write_text("mine")
    (work.parent / "go").touch()
    await host.final()
    await host.run(step(work, "ls in; cat in/edited", inputs=inputs), "b")
    assert await host.log("b") == ["deep", "edited", "same", "staged"]
    assert files(work) == {"in/notes": "mine", "in/edited": "mine"}


async def test_an_input_file_that_was_changed_is_kept_and_not_in_the_way(host, work):
    inputs = given(work / "in", raw={"data": "given"})
    await host.run(step(work, "printf changed >in", inputs=inputs))
    await host.run(step(work, "cat in", inputs=inputs), "b")
    assert (await host.log("b"), files(work)) == (["given"], {"in": "changed"})
    (work / "in").write_text("now the user's")
    assert "will not replace" in (await host.run(step(work, "true", inputs=inputs), "c")).message


async def test_of_a_folder_that_was_there_the_output_has_what_the_step_wrote(host, work):
    (work / "deep").mkdir()
    for name in ("old", "deep/old", "same"):
        (work / name).write_text("text")
    (work / "link").symlink_to("old")
    wanted = outputs(work, work / "old", work / "link", work / "same")
    report = await host.run(step(work, "printf text >same; printf text >new", **wanted))
    assert values(report) == ["none", "none", "text"]
    assert saved(host) == {"same": "text", "new": "text"}
    assert files(work).keys() == {"old", "deep/old", "link", "same", "new"}

    report = await host.run(step(work, "true", **outputs(work)), "b")
    assert (report.phase, "the step did not write it" in report.message) == ("Error", True)


async def test_an_input_may_be_an_output_and_an_output_the_working_folder(host, work):
    inputs = given(work / "f", raw={"data": "given"})
    for name in "ab":
        container = shell("printf $HOSTNAME >>f", workingDir=str(work / "out"))
        template = {"container": container, "inputs": inputs} | outputs(work / "out", work / "f")
        assert values(await host.run(template, name)) == ["given"]
        assert saved(host, name) == {"f": name}


@pytest.mark.parametrize("killed", ["step", "supervisor"])
async def test_a_kill_leaves_the_paths_fit_for_the_next_attempt(host, work, killed):
    more = outputs(work / "out", work / "f") | {"inputs": given(work / "in", raw={"data": "x"})}
    await host.run(step(work, "mkdir out; printf first >out/first", **more), "first")
    script = "mkdir out; cat in >>out/made; cat in >>f"
    host.start(step(work, script, waits=True, **more))
    await host.printed("up")
    if killed == "step":
        host.steps.stop(key(), force=True)
    else:
        os.kill(link._started[-1].pid, signal.SIGKILL)
    await host.final()
    await until(lambda: os.listdir(work) == ["out"])
    assert files(work) == {"out/first": "first", "out/made": "x"}
    assert values(await host.run(step(work, script, **more), "b")) == ["x"]
    assert saved(host, "b") == {"made": "x"}


async def test_after_a_reboot_the_next_step_gives_the_paths_back(host, work, tmp_path):
    (tmp_path / "private").write_text("lost")
    loans = [
        {"path": f"{work}/in", "kind": "input", "private": f"{tmp_path}/private"},
        {"path": f"{work}/out", "kind": "output", "private": ""},
    ]
    lost = Borrower(loans, f"{host.home}/loans")
    assert lost.try_lock() == ""
    lost.furnish([])
    for lock in lost._locks:
        os.close(lock)
    (work / "out").write_text("written since")
    more = outputs(None, work / "out") | {"inputs": given(work / "in", raw={"data": "new"})}
    assert values(await host.run(step(work, "cat in", **more))) == ["none"]
    assert (await host.log(), files(work)) == (["new"], {"out": "written since"})
