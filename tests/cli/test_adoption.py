"""Carrying on with a workflow whose owner was killed passes no lock and no gate."""

import pytest

from tests.support.cli import in_turn, manifest, shell, until
from tests.support.server.harness import Server

pytestmark = pytest.mark.slow  # Each test starts many commands.

MUTEX = {"mutexes": [{"name": "only-one"}]}


def kill_owner(cli, *words, when):
    owner = cli.start("run", "w.yaml", "-q", *words)
    until(when)
    owner.kill()
    owner.communicate()


def locked(cli, level):
    """Two steps inside one mutex. The first waits for the file `open-NAME`."""
    name = "{{workflow.name}}"
    wait = f"until [ -e {cli.folder}/open-{name} ] || [ -e {cli.folder}/open ]; do sleep 0.05; done"
    steps = (shell("a", f"{cli.mark(f'{name}-a')}; {wait}"), shell("b", cli.mark(f"{name}-b")))
    if level == "workflow":
        return manifest(in_turn("a", "b"), *steps, synchronization=MUTEX)
    return manifest(in_turn("a", "b") | {"synchronization": MUTEX}, *steps)


@pytest.mark.parametrize("level", ["workflow", "template"])
def test_a_killed_run_keeps_its_mutex_until_it_ends(cli, level):
    cli.write(locked(cli, level))
    kill_owner(cli, "--name", "first", when=cli.marks)
    cli.open()
    second = cli.start("run", "w.yaml", "-q", "--name", "second")
    assert "tiphys resume first" in second.stderr.readline()
    cli("resume", "first")
    assert second.wait() == 0
    assert cli.marks() == ["first-a", "first-b", "second-a", "second-b"]


def test_a_server_adopts_a_killed_run_with_its_place_in_a_semaphore(cli):
    sizes = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "s"}, "data": {"n": "1"}}
    cli("apply", cli.write(sizes))
    workflow = locked(cli, "workflow")
    semaphore = {"configMapKeyRef": {"name": "s", "key": "n"}}
    workflow["spec"]["synchronization"] = {"semaphores": [semaphore]}
    cli.write(workflow)
    kill_owner(cli, "--name", "first", when=cli.marks)
    cli.open()
    second = cli.start("run", "w.yaml", "-q", "--name", "second")
    assert "tiphys resume first" in second.stderr.readline()
    with Server(cli.folder, f"--home={cli.folder}/home"):
        assert second.wait() == 0
    assert cli.marks() == ["first-a", "first-b", "second-a", "second-b"]


@pytest.mark.parametrize("verb", ["delete", "terminate"])
def test_ending_a_killed_run_frees_its_mutex(cli, verb):
    cli.write(locked(cli, "workflow"))
    kill_owner(cli, "--name", "first", when=cli.marks)
    (cli.folder / "open-second").touch()
    second = cli.start("run", "w.yaml", "-q", "--name", "second")
    second.stderr.readline()
    cli(verb, "first")
    assert second.wait() == 0


@pytest.mark.parametrize("level", ["workflow", "template"])
def test_an_adopted_run_waits_for_a_mutex_that_it_has_lost(cli, level):
    cli.write(locked(cli, level))
    kill_owner(cli, "--name", "first", when=cli.marks)
    (cli.folder / "open-first").touch()
    for file in (cli.folder / "home").glob("locks.db*"):
        file.unlink()
    second = cli.start("run", "w.yaml", "-q", "--name", "second")
    until(lambda: "second-a" in cli.marks())
    first = cli.start("resume", "first")
    until(lambda: "b" in cli.phases("first"))
    until(lambda: "Held by default/second" in cli.get("first")["status"].get("message", ""))
    cli.open()
    assert (first.wait(), second.wait()) == (0, 0)
    assert cli.marks() == ["first-a", "second-a", "second-b", "first-b"]


def gated(cli, **spec):
    gate = {"name": "approve", "suspend": {}}
    return manifest(in_turn("approve", "deploy"), gate, shell("deploy", cli.mark("deploy")), **spec)


def is_waiting(cli, name):
    return lambda: name in cli("list", "-o", "name").stdout and "approve" in cli.phases(name)


def test_resume_adopts_each_run_that_has_no_owner_and_says_how_to_approve(cli):
    cli.write(gated(cli))
    for name in ("one", "two"):
        kill_owner(cli, "--name", name, when=is_waiting(cli, name))
    said = cli("resume", "one", "two", "--detach")
    assert said.stdout == "workflow one adopted\nworkflow two adopted\n"
    assert "approve" in said.stderr
    assert "tiphys resume two" in said.stderr
    assert cli.phases("one")["approve"] == cli.phases("two")["approve"] == "Running"
    cli("resume", "one", "two")
    cli("wait", "one", "two")
    assert cli.marks() == ["deploy", "deploy"]


def test_a_selector_approves_a_run_that_has_no_owner(cli):
    cli.write(gated(cli))
    kill_owner(cli, when=is_waiting(cli, "w"))
    cli("resume", "w", "--node-field-selector", "displayName=approve")
    assert cli.marks() == ["deploy"]


def test_adoption_leaves_a_suspended_workflow_suspended(cli):
    cli.write(manifest(shell("main", cli.mark("ran")), suspend=True))
    kill_owner(cli, when=lambda: cli("list", "-o", "name").stdout)
    assert "is still suspended" in cli("resume", "w", "--detach").stderr
    assert cli.get()["spec"]["suspend"]
    cli("resume", "w")
    cli("wait", "w")
    assert cli.marks() == ["ran"]
