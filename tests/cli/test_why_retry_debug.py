"""An author's loop on one machine, through the real command."""

import json

from tests.support.cli import in_turn, manifest, shell, until
from tests.support.pipeline import pipeline


def test_why_debug_and_a_rerun_with_a_fix(cli):
    cli.environment["TIPHYS_RUNNER"] = "sandbox"
    cli("run", cli.write(pipeline()), "-p", "day=mon", status=1)
    assert "use failed with exit code 3\n  | bad input\n" in cli("why", "w").stdout
    assert "Did you mean 'use'?" in cli("why", "w", "uze", status=2).stderr

    before = cli.get()
    shelled = cli("debug", "w", input="cat /tmp/f; echo $X; exit 9", status=9)
    assert (shelled.stdout, "Its command: sh -c" in shelled.stderr) == ("42\nmon\n", True)
    assert cli("debug", "w", "--", "cat", "/tmp/f").stdout == "42\n"
    both = cli.write(pipeline(make="echo 43 > /tmp/f", use="cat /tmp/f"))
    refusal = cli("retry", "w", "--from", "use", "--file", both, status=2).stderr
    assert "make: the edit changes container.command in its template make" in refusal
    assert cli.get() == before

    cli("retry", "w", "--from", "use", "--file", cli.write(pipeline(use="cat /tmp/f; echo $X")))
    assert cli("logs", "w").stdout.split()[1::2] == ["42", "mon"]
    kept = {node["displayName"]: node for node in cli.get()["status"]["nodes"].values()}["make"]
    assert kept["finishedAt"] == before["status"]["nodes"][kept["id"]]["finishedAt"]


def test_why_finds_a_lock_s_holder_in_another_process(cli):
    locked = {"synchronization": {"mutexes": [{"name": "m"}]}}
    holder = manifest(in_turn("hold"), shell("hold", cli.gate("in"), **locked), name="holder")
    first = cli.start("run", cli.write(holder, name="holder.yaml"))
    until(cli.marks)
    second = cli.start("run", cli.write(manifest(in_turn("wait"), shell("wait", "true", **locked))))
    until(lambda: "w" in cli("list", "-o", "name").stdout.split() and "wait" in cli.phases())
    until(lambda: "Held by hold in default/holder." in cli("why", "w").stdout)
    second.kill()
    second.wait()
    assert json.loads(cli("why", "w", "-o", "json").stdout)["causes"][0]["kind"] == "controller"
    cli.open()
    assert first.wait() == 0
