"""Steps are admitted within the machine's limits, across the processes of a home."""

import pytest

from tests.support.cli import in_turn, manifest, shell, until

pytestmark = pytest.mark.slow


def asking(template, **requests):
    template["container"]["resources"] = {"requests": requests}
    return template


def fan_out(template, count, name="w"):
    item = {"name": "a", "template": template["name"], "withSequence": {"count": str(count)}}
    return manifest({"name": "main", "steps": [[item]]}, template, name=name)


def waits(cli, name="w"):
    nodes = cli.get(name)["status"].get("nodes", {}).values()
    return [node["message"] for node in nodes if node.get("cause") == {"reason": "Capacity"}]


@pytest.mark.parametrize(
    ("flags", "requests", "at_once", "words"),
    [
        (["-j", "3"], {}, 3, "(-j)"),
        (["--cpus", "1"], {"cpu": "400m"}, 2, "1 CPUs in all"),
        (["--memory", "1Gi"], {"memory": "300Mi"}, 3, "1024Mi of memory"),
        (["--cpus", "1"], {"cpu": "64"}, 1, "runs alone"),
    ],
)
def test_a_fan_out_keeps_within_a_limit_which_why_names(cli, flags, requests, at_once, words):
    file = cli.write(fan_out(asking(shell("a", cli.gate("in")), **requests), 6))
    run = cli.start("run", file, "-q", *flags)
    until(lambda: len(cli.marks()) >= at_once)
    until(lambda: len(waits(cli)) == 6 - at_once)
    assert len(cli.marks()) == at_once
    assert words in cli("why", "w").stdout
    cli.open()
    assert run.wait() == 0
    assert len(cli.marks()) == 6


def test_the_steps_of_another_process_count_even_after_it_was_killed(cli):
    first = cli.start("run", cli.write(fan_out(shell("a", cli.gate("first")), 2)), "-q")
    until(lambda: len(cli.marks()) == 2)
    first.kill()
    file = cli.write(fan_out(shell("a", cli.mark("second")), 1, "v"), name="v.yaml")
    cli("submit", file, "-j", "2")
    until(lambda: waits(cli, "v"))
    assert cli.marks() == ["first", "first"]
    cli.open()
    cli("wait", "v")


def test_a_faulty_limit_is_refused_before_there_is_a_workflow(cli):
    cli.environment["TIPHYS_JOBS"] = "many"
    assert (
        "not a number of steps"
        in cli("run", cli.write(manifest(shell("a", "true"))), status=1).stderr
    )
    assert not cli("list", "-o", "name").stdout.startswith("w")


def test_daemons_and_suspended_steps_never_deadlock(cli):
    daemon = asking(shell("daemon", "sleep 600", daemon=True), cpu="8")
    main = in_turn("daemon", "a")
    main["steps"][0] += [{"name": "other", "template": "daemon"}]
    main["steps"][1] += [{"name": "pause", "template": "pause"}, {"name": "b", "template": "a"}]
    pause = {"name": "pause", "suspend": {"duration": "1"}}
    file = cli.write(manifest(main, daemon, pause, asking(shell("a", "true"), cpu="1")))
    cli("run", file, "-j", "1", "--cpus", "1")
