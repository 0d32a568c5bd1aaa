"""An output is what the step saw at its path."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.support.local_runner import key, outputs, saved, shell, values


@pytest.fixture
def data():
    """A folder of the host that the sandbox shows, which /tmp is not."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        for path in ("kept", "edited", "gone", "moved", "deep/kept", "remade/gone"):
            (file := Path(name, path)).parent.mkdir(exist_ok=True)
            file.write_text(f"old {path}")
        Path(name, "link").symlink_to("deep")
        yield name


async def test_a_folder_of_the_host_is_saved_as_the_step_saw_it(sandbox, data):
    script = f"""set -e; cd {data}; printf new >new; printf + >>edited; rm gone; mv moved there
        rm -r remade; mkdir remade; ln -s {data} /tmp/link"""
    files = ["gone", "remade/gone", "moved", "link/kept", "there"]
    wanted = outputs("/tmp/link", *(f"{data}/{name}" for name in files))
    report = await sandbox.run({"container": shell(script)} | wanted)
    assert values(report) == ["none", "none", "none", "old deep/kept", "old moved"]
    assert saved(sandbox) == {
        "deep": None,
        "deep/kept": "old deep/kept",
        "edited": "old edited+",
        "kept": "old kept",
        "link": "-> deep",
        "new": "new",
        "remade": None,
        "there": "old moved",
    }
    assert Path(data, "gone").exists()


async def test_an_output_is_what_the_step_saw_though_it_is_collected_later(sandbox, data, outside):
    template = outside("echo up; until [ -e go ]; do sleep 0.02; done; printf own >/dev/shm/f")
    sandbox.start(template | outputs(None, f"{data}/kept", "/dev/shm/f"))
    await sandbox.printed("up")
    await sandbox.steps.close()
    (outside.folder / "go").touch()
    await sandbox.log(follow=True)
    Path(data, "kept").write_text("later")
    await sandbox.reopen()
    assert values(await sandbox.final()) == ["old kept", "own"]


async def test_mounts_are_saved_where_the_step_saw_them(sandbox, data):
    mounts = [{"name": "v", "mountPath": f"{data}/deep"}]
    script = f"cd {data}; printf v >deep/new; mv in renamed"
    given = {"name": "i", "path": f"{data}/in/file", "raw": {"data": "given"}}
    template = {"container": shell(script, volumeMounts=mounts), "inputs": {"artifacts": [given]}}
    await sandbox.run(template | outputs(data) | {"volumes": [{"name": "v", "emptyDir": {}}]})
    found = {path: text for path, text in saved(sandbox).items() if "/" in path}
    assert found == {"deep/new": "v", "remade/gone": "old remade/gone", "renamed/file": "given"}


async def test_a_volume_is_saved_without_what_the_step_never_saw_under_a_mount(sandbox, data):
    os.mkfifo(f"{data}/pipe")
    mounts = [{"name": "outer", "mountPath": "/v"}, {"name": "inner", "mountPath": "/v/deep"}]
    os.symlink(data, f"{data}/self")
    volumes = [{"name": "outer", "hostPath": {"path": f"{data}/self"}}, {"name": "inner"}]
    container = shell("printf v >/v/deep/new", volumeMounts=mounts)
    report = await sandbox.run({"container": container, "volumes": volumes} | outputs("/v"))
    assert report.message == ""
    assert [path for path in saved(sandbox) if path.startswith("deep/")] == ["deep/new"]


async def test_a_link_may_lead_to_or_from_a_volume(bench, outside, tmp_path):
    script = f"""set -e; mkdir -p {tmp_path}/own; printf own >{tmp_path}/own/f; printf shared >f
        ln -s {tmp_path}/own/f away; ln -s {outside.folder}/f {tmp_path}/own/back"""
    report = await bench.run(outside(script) | outputs(None, "away", tmp_path / "own/back"))
    assert values(report) == ["own", "shared"]


async def test_a_killed_step_keeps_its_outputs(bench, tmp_path):
    script = f"mkdir -p {tmp_path}/out; printf kept >{tmp_path}/out/f; echo up; sleep 600"
    bench.start({"container": shell(script)} | outputs(tmp_path / "out"))
    await bench.printed("up")
    bench.steps.stop(key(), force=True)
    assert (await bench.final()).outputs.exit_code == "137"
    assert saved(bench) == {"f": "kept"}


async def test_an_output_that_cannot_be_read_is_an_error_despite_its_default(sandbox):
    report = await sandbox.run({"container": shell("true")} | outputs(None, "/proc/1/mem"))
    assert (report.phase, "cannot copy the output /proc/1/mem" in report.message) == ("Error", True)


async def test_a_folder_is_saved_as_the_step_saw_it_whatever_the_modes(sandbox):
    script = "mkdir -p /tmp/out/d; cd /tmp/out; printf own >d/f; chmod 0 d/f d"
    report = await sandbox.run({"container": shell(script)} | outputs("/tmp/out"))
    assert (report.message, saved(sandbox)) == ("", {"d": None, "d/f": "own"})


async def test_a_file_that_the_step_may_not_read_is_named_and_left_out(sandbox):
    # Not even root may read it.
    report = await sandbox.run({"container": shell("true")} | outputs("/proc/sys/vm"))
    assert (report.message, "swappiness" in saved(sandbox)) == ("", True)
    assert "drop_caches" not in saved(sandbox)
    assert "/proc/sys/vm/drop_caches is not saved" in "".join(await sandbox.log())
