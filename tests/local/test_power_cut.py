"""The home is on a real file system in a file. A copy of that file is what a power cut leaves."""

import os
import shutil
import subprocess
from contextlib import closing, contextmanager

import pytest

from tests.support.cli import Shell, in_turn, manifest, shell, until


@contextmanager
def mounted(image, folder):
    # Unless it is asked to, the file system writes nothing for longer than the test takes.
    subprocess.run(["mount", "-o", "loop,commit=600", image, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def by_artifact(make, use, call, folder):
    file = {"name": "f", "path": "f"}
    make["outputs"] = {"artifacts": [file | {"archive": {"none": {}}}]}
    use["inputs"] = {"artifacts": [file]}
    call["arguments"] = {"artifacts": [{"name": "f", "from": "{{steps.make.outputs.artifacts.f}}"}]}
    return {}


def by_claim(make, use, call, folder):
    for step in (make, use):
        step["container"]["volumeMounts"] = [{"name": "work", "mountPath": str(folder)}]
        step["container"]["workingDir"] = str(folder)
    return {"volumeClaimTemplates": [{"metadata": {"name": "work"}, "spec": {}}]}


@pytest.mark.parametrize("hand_over", [by_artifact, by_claim])
def test_a_finished_step_and_its_files_outlive_a_power_cut(tmp_path, hand_over):
    if os.geteuid() or not shutil.which("mkfs.ext4") or not os.path.exists("/dev/loop-control"):
        pytest.skip("needs root, mkfs.ext4 and loop devices")
    disk, after, home = tmp_path / "disk", tmp_path / "after", tmp_path / "home"
    subprocess.run(["mkfs.ext4", "-q", disk, "32M"], check=True)
    home.mkdir()
    with closing(Shell(tmp_path)) as cli:
        main = in_turn("make", "gate", "use")
        make, use = shell("make", f"{cli.mark('make')}; echo 42 > f"), shell("use", "cat f")
        spec = hand_over(make, use, main["steps"][2][0], tmp_path / "work")
        file = cli.write(manifest(main, make, {"name": "gate", "suspend": {}}, use, **spec))
        with mounted(disk, home):
            owner = cli.start("run", file)
            until(lambda: cli.marks() and "gate" in cli.phases())
            owner.kill()
            owner.wait()
            shutil.copy(disk, after)
        with mounted(after, home):
            cli("resume", "w", "--node-field-selector", "displayName=gate")
            assert cli("logs", "w", "use").stdout.endswith(": 42\n")
        assert cli.marks() == ["make"]
