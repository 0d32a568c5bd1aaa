import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.local_runner import AS_A_PLAIN_USER, shell
from tests.support.project import PROJECT
from tiphys.base.errors import PortError
from tiphys.local.detection import choose_runner


async def test_a_step_has_a_root_of_its_own(sandbox, tmp_path):
    name = f"tiphys-test-{os.getpid()}"
    tops = "", "/tmp", "/var/tmp", "/etc", "/usr/local/bin", os.path.expanduser("~")
    paths = [f"{top}/{name}" for top in tops]
    script = f"set -e; for f in {' '.join(paths)}; do test ! -e $f; echo own >$f; done"
    outputs = {
        "parameters": [{"name": f"p{i}", "valueFrom": {"path": p}} for i, p in enumerate(paths)]
    }
    for step in "ab":
        report = await sandbox.run({"container": shell(script), "outputs": outputs}, step)
        assert report.phase == "Succeeded", await sandbox.log(step)
        assert {parameter.value for parameter in report.outputs.parameters} == {"own"}
    assert not any(map(os.path.exists, paths))


async def test_a_step_is_a_pod_to_its_program(sandbox):
    script = "echo $$ $(id -u) $(uname -n) $(pwd); ls -A /tmp; grep -c db.test /etc/hosts"
    aliases = [{"ip": "127.0.0.9", "hostnames": ["db.test"]}]
    container = shell(script.replace("$", "$$"), workingDir="/made/here")
    await sandbox.run({"container": container, "hostAliases": aliases})
    lines = await sandbox.log()
    assert (lines[0], lines[-1]) == ("2 0 a /made/here", "1")


async def test_inputs_go_anywhere_and_links_lead_inside(sandbox):
    tool = {"name": "t", "path": "/bin/own-tool", "mode": 0o755}
    tool["raw"] = {"data": "#!/bin/sh\necho inner >/etc/inner; ln -s /etc/inner /tmp/link"}
    outputs = {"parameters": [{"name": "p", "valueFrom": {"path": "/tmp/link"}}]}
    template = {"container": shell("own-tool"), "inputs": {"artifacts": [tool]}, "outputs": outputs}
    report = await sandbox.run(template)
    assert report.outputs.parameters[0].value == "inner", report.message


async def test_a_read_only_mount_cannot_be_written(sandbox, outside):
    template = outside("touch new")
    template["container"]["volumeMounts"][0]["readOnly"] = True
    assert (await sandbox.run(template)).phase == "Failed"
    assert not (outside.folder / "new").exists()


async def test_the_termination_message_reaches_the_report(sandbox):
    report = await sandbox.run({"container": shell("printf why >/dev/termination-log; exit 1")})
    assert report.message == "main: Error (exit code 1): why"


async def test_a_shell_sees_the_staged_step(bench, tmp_path, capfd):
    inputs = {"artifacts": [{"name": "i", "path": f"{tmp_path}/in", "raw": {"data": "staged"}}]}
    container = shell("echo not this", env=[{"name": "WORD", "value": "set"}])
    step = bench.step({"container": container, "inputs": inputs})
    command = ["sh", "-c", f"cat {tmp_path}/in; echo ' '$WORD; exit 4"]
    assert await bench.runner.open_shell(step, command) == 4
    assert capfd.readouterr().out == "staged set\n"
    assert not (tmp_path / "in").exists()


@pytest.mark.slow
def test_the_sandbox_needs_no_root(sandbox, tmp_path):
    chosen = "its_own or a_pod or anywhere or read_only or termination or (daemon and exec) or saw"
    here = PROJECT / "tests/local/runner"
    tests = [here / "test_sandbox.py", here / "test_containers.py", here / "test_outputs.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen]
    done = subprocess.run(
        [*AS_A_PLAIN_USER, *command, f"--basetemp={tmp_path}/inner", *tests],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


def test_with_no_runner_the_advice_names_the_host_runner(sandbox):
    # A user namespace with no mapping can make no further one.
    script = """
        from tiphys.local.detection import choose_runner
        choose_runner("auto")
    """
    command = ["/usr/bin/unshare", "--user", sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": ""})
    assert "sandbox: cannot make the sandbox" in done.stderr
    assert "--runner host" in done.stderr


def test_an_unknown_runner_is_refused():
    with pytest.raises(PortError, match="use one of"):
        choose_runner("lxc")


def test_a_sandbox_keeps_none_of_the_supervisors_files_open(sandbox, tmp_path):
    script = f"""
        import os
        from tiphys.local.runner.files.folders import make_root
        from tiphys.local.supervisor.foreground import run_in_foreground
        from tiphys.local.supervisor.jobs import new_container

        os.dup2(0, 700)
        make_root("{tmp_path}/root")
        container = new_container("main", "main", ["/bin/sh", "-c", "ls /proc/1/fd"], {{}})
        container["sandbox"] = dict(
            root="{tmp_path}/root", scratch="{tmp_path}/work", hostname="a", mounts=[], written=[],
            private_copies=[], privileged=False,
        )
        exit(run_in_foreground({{"containers": [container], "loans": []}}))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "700" not in done.stdout.split()
