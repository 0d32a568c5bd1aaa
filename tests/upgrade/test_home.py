"""Today's commands carry on in a home that the released ones wrote."""

import json
import tarfile

import pytest

from tests.support.cli import in_turn, manifest, shell, until

FILE = {"artifacts": [{"name": "f", "path": "f"}]}
GATE = {"name": "gate", "suspend": {}}
APPROVE = ("--node-field-selector", "displayName=gate")


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def once_mended(cli, word, then="true"):
    """A command that fails until `open` is called."""
    return f"{cli.mark(word)}; echo {word} runs; [ -e {cli.folder}/open ] && {then}"


def pipeline(cli, name="w", text="42", **spec):
    """`make` leaves an artifact and a parameter, which `use` prints once it is mended."""
    outputs = FILE | {"parameters": [{"name": "p", "valueFrom": {"path": "f"}}]}
    make = shell("make", f"{cli.mark('make')}; echo {text} | tee f", outputs=outputs)
    inputs = FILE | {"parameters": [{"name": "p"}]}
    printing = "echo got $(cat f) {{inputs.parameters.p}}"
    main = in_turn("make", "use")
    main["steps"][1][0]["arguments"] = {
        "artifacts": [{"name": "f", "from": "{{steps.make.outputs.artifacts.f}}"}],
        "parameters": [{"name": "p", "value": "{{steps.make.outputs.parameters.p}}"}],
    }
    use = shell("use", once_mended(cli, "use", printing), inputs=inputs)
    return manifest(main, make, use, name=name, **spec)


def seen_by(cli):
    """What a user reads of each workflow."""
    return {
        name: (cli.get(name), cli("logs", name).stdout)
        for name in cli("list", "-o", "name").stdout.split()
    }


def upgrade(old, new):
    """Every workflow reads as it did. Returns them, by name."""
    before = seen_by(old)
    assert before
    assert seen_by(new) == before
    return {name: workflow for name, (workflow, _) in before.items()}


def copied(cli, name, *words):
    """The text of the one artifact that `cp` gives."""
    folder = cli.folder / "copies" / name
    cli("cp", name, str(folder), *words)
    (packed,) = folder.rglob("f.tgz")
    with tarfile.open(packed) as archive:
        return archive.extractfile("f").read().decode()


def kill_when(condition, process):
    until(condition)
    process.kill()
    process.wait()


def has_step(cli, name, step, phase):
    return name in cli("list", "-o", "name").stdout.split() and cli.phases(name).get(step) == phase


def test_a_failed_run_is_explained_and_retried_with_its_artifact(old, new):
    old("run", old.write(pipeline(old)), status=1)
    upgrade(old, new)
    assert "use failed with exit code 1\n  | use runs\n" in new("why", "w").stdout
    assert copied(new, "w") == "42\n"

    new.open()
    new("retry", "w")
    assert new.marks() == ["make", "use", "use"]
    assert new("logs", "w", "make").stdout.endswith(": 42\n")
    assert "got 42 42" in new("logs", "w", "use").stdout


@pytest.mark.parametrize(
    ("flags", "again"), [((), ["make", "use"]), (("--memoized",), ["use"])], ids=["all", "memoized"]
)
def test_a_failed_run_is_resubmitted(old, new, flags, again):
    old("run", old.write(pipeline(old)), status=1)
    new.open()
    (name,) = new("resubmit", "w", *flags, "-o", "name").stdout.split()
    assert new.marks() == ["make", "use", *again]
    assert "got 42 42" in new("logs", name, "use").stdout


@pytest.mark.parametrize("verb", [("retry",), ("resubmit", "--memoized")], ids=lambda v: v[0])
def test_a_memoized_copy_that_failed_runs_again_without_what_it_reused(old, new, verb):
    old("run", old.write(pipeline(old)), status=1)
    (copy,) = old("resubmit", "w", "--memoized", "-o", "name", status=1).stdout.split()
    upgrade(old, new)
    assert "use failed" in new("why", copy).stdout

    new.open()
    (name,) = new(*verb, copy, "-o", "name").stdout.split()
    assert new.marks() == ["make", "use", "use", "use"]
    assert "got 42 42" in new("logs", name, "use").stdout


def test_a_succeeded_run_is_rerun_from_a_step_and_its_artifacts_are_collected(old, new):
    old.open()
    collected = {"strategy": "OnWorkflowDeletion"}
    old("run", old.write(pipeline(old, artifactGC=collected), pipeline(old, "other", "7")))
    upgrade(old, new)
    assert "succeeded" in new("why", "w").stdout.lower()
    new("retry", "w", "--from", "use")
    assert sorted(new.marks()) == ["make", "make", "use", "use", "use"]

    new("delete", "w")
    assert len(list((new.folder / "home").rglob("f.tgz"))) == 1
    assert copied(new, "other") == "7\n"


def test_claims_keep_their_files(old, new):
    def with_claims(template):
        mounts = [{"name": name, "mountPath": str(old.folder / name)} for name in ("own", "kept")]
        template["container"]["volumeMounts"] = mounts
        return template

    own, kept = old.folder / "own/f", old.folder / "kept/f"
    workflow = manifest(
        in_turn("write", "read"),
        with_claims(shell("write", f"{old.mark('write')}; echo a > {own}; echo b > {kept}")),
        with_claims(shell("read", once_mended(old, "read", f"echo $(cat {own} {kept})"))),
        volumeClaimTemplates=[{"metadata": {"name": "own"}, "spec": {}}],
        volumes=[{"name": "kept", "persistentVolumeClaim": {"claimName": "kept"}}],
    )
    old("run", old.write(workflow), status=1)
    new.open()
    new("retry", "w")
    assert new.marks() == ["write", "read", "read"]
    assert new("logs", "w", "read").stdout.endswith(": a b\n")


def test_a_cache_entry_is_hit_with_its_artifact(old, new):
    def cached(name, text):
        workflow = pipeline(old, name, text)
        cache = {"key": "k", "maxAge": "1h", "cache": {"configMap": {"name": "cache"}}}
        workflow["spec"]["templates"][1]["memoize"] = cache
        return workflow

    old.open()
    old("run", old.write(cached("w", "42")))
    new("run", new.write(cached("later", "42")))
    assert new.marks() == ["make", "use", "use"]
    assert "got 42 42" in new("logs", "later", "use").stdout


def test_what_run_stored_serves_a_retry_and_later_runs(old, new):
    step = shell("say", once_mended(old, "say", "echo $A $B"))
    step["container"]["env"] = [
        {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "words", "key": "a"}}},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "words", "key": "b"}}},
    ]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "words"}}
    stored = [
        manifest(step, name="library", kind="WorkflowTemplate"),
        config_map("words", a="plain"),
        secret | {"stringData": {"b": "hidden"}},
    ]
    call = {"name": "say", "templateRef": {"name": "library", "template": "say"}}
    old("run", old.write(*stored, manifest({"name": "main", "steps": [[call]]})), status=1)
    upgrade(old, new)
    assert new("template", "list", "-o", "name").stdout == "library\n"

    new.open()
    new("retry", "w")
    new("run", "--from", "workflowtemplate/library", "--name", "later")
    for name in ("w", "later"):
        assert new("logs", name).stdout.endswith(": plain hidden\n")


def test_a_cron_workflow_keeps_its_schedule_and_its_runs(old, new):
    spec = {"schedules": ["0 0 1 1 *"], "workflowSpec": manifest(shell("say", "echo hi"))["spec"]}
    old("cron", "create", old.write(manifest(GATE, kind="CronWorkflow") | {"spec": spec}))
    backfill = ("cron", "backfill", "w", "--name", "past", "--start", "2020-06-01", "--end")
    (first,) = old(*backfill, "2021-06-01").stdout.split()
    old("wait", first)
    before = json.loads(old("cron", "get", "w", "-o", "json").stdout)

    assert json.loads(new("cron", "get", "w", "-o", "json").stdout) == before
    (second,) = new(*backfill, "2022-06-01").stdout.split()
    new("wait", second)
    for name in (first, second):
        assert new("logs", name).stdout.endswith(": hi\n")


def test_an_archived_run_is_read_and_retried(old, new):
    settings = config_map("workflow-controller-configmap", persistence="archive: true")
    old("apply", old.write(settings))
    old("run", old.write(pipeline(old)), status=1)
    old("delete", "w")
    before = json.loads(old("archive", "get", "w", "-o", "json").stdout)

    assert new("archive", "list", "-o", "name").stdout == "w\n"
    assert json.loads(new("archive", "get", "w", "-o", "json").stdout) == before
    assert copied(new, "w") == "42\n"
    new.open()
    new("archive", "retry", "w")
    new("wait", "w")
    assert new.marks() == ["make", "use", "use"]
    assert "got 42 42" in new("logs", "w", "use").stdout


def test_a_run_that_waits_at_a_gate_is_approved(old, new):
    workflow = pipeline(old)
    workflow["spec"]["templates"].append(GATE)
    workflow["spec"]["templates"][0]["steps"].insert(1, [{"name": "gate", "template": "gate"}])
    kill_when(lambda: has_step(old, "w", "gate", "Running"), old.start("run", old.write(workflow)))
    upgrade(old, new)
    assert "gate" in new("why", "w").stdout

    new.open()
    new("resume", "w", *APPROVE)
    assert new.marks() == ["make", "use"]
    assert "got 42 42" in new("logs", "w", "use").stdout


def test_a_suspended_run_is_resumed(old, new):
    owner = old.start("run", old.write(pipeline(old, suspend=True)))
    kill_when(lambda: old("list", "-o", "name").stdout, owner)
    assert upgrade(old, new)["w"]["spec"]["suspend"]

    new.open()
    assert "still suspended" in new("resume", "w", "--detach").stderr
    new("resume", "w")
    new("wait", "w")
    assert new.marks() == ["make", "use"]


@pytest.mark.parametrize("runner", ["host", "sandbox"])
@pytest.mark.parametrize("ends_meanwhile", [False, True], ids=["still_running", "ended"])
def test_a_killed_run_is_adopted_with_its_step(old, new, runner, ends_meanwhile):
    workflow = pipeline(old, volumes=[{"name": "marks", "hostPath": {"path": str(old.folder)}}])
    _, make, use = workflow["spec"]["templates"]
    script = f"echo early; {old.gate('make')}; echo 42 | tee f; {old.mark('made')}"
    make["container"]["command"][-1] = script
    for step in (make, use):
        step["container"]["volumeMounts"] = [{"name": "marks", "mountPath": str(old.folder)}]
    owner = old.start("run", old.write(workflow), "--runner", runner)
    kill_when(lambda: old.marks() and has_step(old, "w", "make", "Running"), owner)
    upgrade(old, new)
    assert "resume" in new("why", "w").stdout

    if ends_meanwhile:
        old.open()
        until(lambda: "made" in old.marks())
    adopter = new.start("resume", "w")
    if not ends_meanwhile:
        until(lambda: "No process" not in new("get", "w").stderr)
        new.open()
    assert adopter.wait() == 0, adopter.stderr.read()
    assert new.marks() == ["make", "made", "use"]
    lines = [line.partition(": ")[2] for line in new("logs", "w").stdout.splitlines()]
    assert lines == ["early", "42", "use runs", "got 42 42"]
    assert new.get()["metadata"]["annotations"]["tiphys.io/runner"] == runner


def test_a_step_under_the_released_supervisor_is_stopped(old, new):
    steps = in_turn("hold"), shell("hold", old.gate("hold")), shell("exit", old.mark("exit"))
    kill_when(old.marks, old.start("run", old.write(manifest(*steps, onExit="exit"))))
    new("stop", "w")
    new("wait", "w", status=1)
    assert new.phases()["hold"] == "Failed"
    assert new.marks() == ["hold", "exit"]


def test_a_killed_run_keeps_its_mutex_until_it_is_adopted_and_ends(old, new):
    locked = {"synchronization": {"mutexes": [{"name": "m"}]}}
    hold = shell("hold", f"{old.gate('in')}; {old.mark('out')}", **locked)
    kill_when(old.marks, old.start("run", old.write(manifest(in_turn("hold"), hold))))

    wait = manifest(in_turn("wait"), shell("wait", new.mark("next"), **locked), name="waiter")
    waiter = new.start("run", new.write(wait))
    until(lambda: has_step(new, "waiter", "wait", "Pending"))
    until(lambda: "Held by hold in default/w." in new("why", "waiter").stdout)
    adopter = new.start("resume", "w")
    new.open()
    assert (adopter.wait(), waiter.wait()) == (0, 0)
    assert new.marks() == ["in", "out", "next"]
