"""Retry and resubmit through the real command: new values, lost files and artifact GC."""

import shutil

import pytest

from tests.support.cli import in_turn, manifest, shell

pytestmark = pytest.mark.slow  # Each test starts many commands.

FILE = {"artifacts": [{"name": "f", "path": "f"}]}
DAY = {"parameters": [{"name": "day", "value": "mon"}]}


def dated(cli):
    first = shell("first", cli.mark("{{workflow.parameters.day}}"))
    gate = shell("gate", f"test -e {cli.folder}/open")
    return manifest(in_turn("first", "gate"), first, gate, arguments=DAY)


@pytest.mark.parametrize("verb", [["retry"], ["resubmit", "--memoized"]])
def test_a_new_value_is_refused_until_the_user_chooses(cli, verb):
    cli("run", cli.write(dated(cli)), status=1)
    cli.open()
    before = cli.get()
    refusal = cli(*verb, "w", "-p", "day=tue", status=2).stderr
    assert "first: it uses the parameter day, which was 'mon' and would be 'tue'" in refusal
    assert ("--rerun-affected" in refusal, "--keep-affected" in refusal) == (True, True)
    assert (cli.get(), cli("list", "-o", "name").stdout) == (before, "w\n")

    said = "first ran with the old value 'mon' of the parameter day"
    assert said in cli(*verb, "w", "-p", "day=tue", "--keep-affected").stderr
    assert said in cli("get", "@latest").stdout
    assert said in cli("why", "@latest").stdout
    assert cli.marks() == ["mon"]


def test_affected_steps_can_run_again(cli):
    cli("run", cli.write(dated(cli)), status=1)
    cli.open()
    cli("retry", "w", "-p", "day=tue", "--rerun-affected")
    assert cli.marks() == ["mon", "tue"]
    assert "old value" not in cli("get", "w").stdout


def passing_a_file(cli, **spec):
    main = in_turn("make", "use")
    source = {"name": "f", "from": "{{steps.make.outputs.artifacts.f}}"}
    main["steps"][1][0]["arguments"] = {"artifacts": [source]}
    make = shell("make", f"{cli.mark('make')}; echo 42 > f", outputs=FILE, **spec.pop("make", {}))
    use = shell("use", f"grep 42 f && test -e {cli.folder}/open", inputs=FILE)
    return manifest(main, make, use, **spec)


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_maker_of_an_artifact_that_is_gone_runs_again(cli, by_hand):
    collected = {} if by_hand else {"artifactGC": {"strategy": "OnWorkflowCompletion"}}
    cached = {"memoize": {"key": "k", "cache": {"configMap": {"name": "c"}}}}
    cli("run", cli.write(passing_a_file(cli, make=cached, **collected)), status=1)
    if by_hand:
        shutil.rmtree(cli.folder / "home/artifacts")
    cli.open()
    assert "make, since its artifact f is gone" in cli("retry", "w").stderr
    assert cli.marks() == ["make", "make"]


def test_a_cache_forgets_the_entry_whose_artifact_is_collected(cli):
    cached = {"memoize": {"key": "k", "cache": {"configMap": {"name": "c"}}}}
    file = cli.write(
        passing_a_file(cli, make=cached, artifactGC={"strategy": "OnWorkflowDeletion"})
    )
    cli.open()
    cli("run", file)
    cli("delete", "w")
    cli("run", file)
    assert cli.marks() == ["make", "make"]


def test_the_writer_of_a_claim_that_was_deleted_runs_again(cli):
    cli.environment["TIPHYS_RUNNER"] = "sandbox"
    write, read = shell("write", "echo 42 > /w/f"), shell("read", "cat /w/f; exit 3")
    for each in (write, read):
        each["container"]["volumeMounts"] = [{"name": "work", "mountPath": "/w"}]
    claims = [{"metadata": {"name": "work"}}]
    file = cli.write(manifest(in_turn("write", "read"), write, read, volumeClaimTemplates=claims))
    cli("run", file, status=1)
    assert "is gone" not in cli("retry", "w", status=1).stderr
    shutil.rmtree(next(cli.folder.glob("home/steps/*/claims")))
    assert "write, since the volume claim work is gone" in cli("retry", "w", status=1).stderr
    assert cli("logs", "w", "read").stdout.split()[-1] == "42"


def test_a_misspelt_allowlist_stops_the_controller(cli):
    cli.environment["WORKFLOW_USER_OVERRIDE_ALLOWLIST"] = "volumes, podSpecPach"
    assert "Did you mean 'podSpecPatch'?" in cli("controller", status=2).stderr


@pytest.mark.parametrize("verb", [["retry"], ["resubmit", "--memoized", "--wait"]], ids=" ".join)
def test_a_daemon_with_a_retry_strategy_starts_again(cli, verb):
    daemon = shell("db", "exec sleep 100", daemon=True, retryStrategy={"limit": 1})
    client = shell("use", f"test -e {cli.folder}/open")
    cli("run", cli.write(manifest(in_turn("db", "use"), daemon, client)), status=1)
    cli.open()
    cli(*verb, "w", timeout=90)
    assert cli.phases("@latest")["db(0)"] == "Succeeded"


def test_a_reused_step_can_be_debugged_and_says_where_its_log_is(cli):
    kept = shell("a", "true")
    kept["container"]["env"] = [{"name": "WORD", "value": "kept"}]
    cli("run", cli.write(manifest(in_turn("a", "b"), kept, shell("b", "false"))), status=1)
    name = cli("resubmit", "w", "--memoized", "--wait", "-o", "name", status=1).stdout.split()[0]
    assert cli("debug", name, "a", "--", "printenv", "WORD").stdout == "kept\n"
    assert "keeps its result from w, which has its log" in cli("logs", name, "a", status=2).stderr
