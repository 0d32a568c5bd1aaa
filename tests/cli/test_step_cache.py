"""A stale hit is a wrong result, so each kind of change must miss, and say so."""

import copy
import os
import signal
import subprocess
import sys

import pytest

from tests.support.cli import in_turn, shell, until
from tests.support.project_runs import Author

pytestmark = pytest.mark.slow

REUSED = "reused"
OUT = {"artifacts": [{"name": "out", "path": "/tmp/out"}]}


@pytest.fixture
def author(cli):
    return Author(cli)


def reasons(author, *words, **more):
    return {
        name: REUSED if node.get("cause") == {"reason": "Cached"} else node["cacheMiss"]
        for name, node in author.run("--cache", *words, **more).items()
    }


def passing(main, source, target):
    """The step `target` takes the artifact of `source`."""
    given = [{"name": "in", "from": f"{{{{steps.{source}.outputs.artifacts.out}}}}"}]
    for (step,) in main["steps"]:
        if step["name"] == target:
            step["arguments"] = {"artifacts": given}
    return main


def test_each_kind_of_change_misses(author, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "volume").mkdir()
    (outside / "library").mkdir()
    (outside / "input").write_text("1")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", author.folder / ".venv"])
    code = author.save("src/code.py", "a = 1")
    author.save("link-target", "")
    author.cli.environment["TOKEN"] = "1"
    author.project(
        f"""
        pythonPath: [src, {outside}/library]
        volumes: {{v: {outside}/volume}}
        buckets: {{b: {outside}}}
        secrets: {{s: {{token: {{env: TOKEN}}}}}}
        """
    )
    place = {"endpoint": "s3.example", "bucket": "b", "key": "input"}
    step = {
        "name": "a",
        "inputs": {
            "parameters": [{"name": "unused", "value": "1"}],
            "artifacts": [{"name": "in", "path": "/in", "s3": place}],
        },
        "script": {
            "image": "busybox",
            "command": ["sh"],
            "source": "true",
            "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "token"}}}],
            "volumeMounts": [{"name": "v", "mountPath": "/v"}],
        },
        "volumes": [{"name": "v", "nfs": {"server": "files.example", "path": "/"}}],
    }

    def rewrite_in_place():
        before = code.stat()
        code.write_text("a = 2")
        os.utime(code, ns=(before.st_atime_ns, before.st_mtime_ns))

    (packages,) = author.folder.glob(".venv/lib/*/site-packages")
    changes = {
        "the cache knows no earlier run of it": lambda: None,
        REUSED: lambda: [code.touch(), author.save("src/__pycache__/code.pyc", "")],
        "its script changed": lambda: step["script"].update(source=": other"),
        "the command changed": lambda: step["script"].update(command=["sh", "-e"]),
        "the image changed": lambda: step["script"].update(image="alpine"),
        "its template changed": lambda: step.update(podSpecPatch="hostname: other"),
        "the parameter unused changed": lambda: step["inputs"]["parameters"][0].update(value="2"),
        "the variable A changed": lambda: author.cli.environment.update(TOKEN="2"),
        "the variable TZ changed": lambda: author.cli.environment.update(TZ="Asia/Tokyo"),
        "the input in changed": lambda: (outside / "input").write_text("2"),
        "the content of /v changed": lambda: (outside / "volume/new").touch(),
        f"the content of {outside}/library changed": lambda: (outside / "library/m.py").touch(),
        "src/code.py changed": rewrite_in_place,
        "src/code.py and 1 more changed": lambda: code.rename(code.with_name("moved.py")),
        "link-target changed": lambda: (author.folder / "link-target").chmod(0o755),
        "the installed programs or packages changed": lambda: (packages / "new").mkdir(),
    }
    for expected, change in changes.items():
        change()
        author.workflow(in_turn("a"), copy.deepcopy(step))
        assert reasons(author) == {"a": expected}


def test_a_hit_has_outputs_and_a_log_after_its_source_is_gone_and_equal_files_stop_a_miss(author):
    use = shell("use", "cat /in/file", inputs={"artifacts": [{"name": "in", "path": "/in"}]})
    make = "mkdir /tmp/out; echo made | tee /tmp/out/file"

    def pipeline(first, last):
        last = use | {"container": use["container"] | {"args": [last]}}
        main = passing(in_turn("make", "use"), "make", "use")
        strategy = {"strategy": "OnWorkflowDeletion"}
        author.workflow(main, shell("make", first, outputs=OUT), last, artifactGC=strategy)

    pipeline(make, "1")
    reasons(author)
    author.cli("delete", "@latest")
    pipeline(make, "2")
    assert reasons(author) == {"make": REUSED, "use": "the command changed"}
    assert author.log() == ["made", "made"]
    pipeline(f"{make} # the same files", "2")
    assert reasons(author) == {"make": "the command changed", "use": REUSED}
    assert "Ran because the command changed" in author.cli("get", "@latest").stdout
    assert "Results removed: 4" in author.cli("cache", "clear").stdout
    assert set(reasons(author).values()) == {"the cache knows no earlier run of it"}


def test_steps_with_effects_that_a_hit_would_skip_run_again(author):
    mount = {"volumeMounts": [{"name": "work", "mountPath": "/work"}]}
    steps = [shell("write", "echo 1 > /work/a"), shell("read", "cat /work/a")]
    for step in steps:
        step["container"] |= mount
    steps += [
        shell("marked", "true", metadata={"annotations": {"tiphys.io/cache": "false"}}),
        shell("listed", "true"),
        shell("daemon", "sleep 600", daemon=True),
        shell("client", "true"),
    ]
    author.project("steps: {listed: {cache: false}}")
    author.workflow(
        in_turn(*(each["name"] for each in steps)),
        *steps,
        shell("bye", "true"),
        onExit="bye",
        hooks={"running": {"expression": "workflow.status == 'Running'", "template": "bye"}},
        volumeClaimTemplates=[{"metadata": {"name": "work"}}],
    )
    author.run("--cache")
    nodes = author.run("--cache")
    assert [n for n, node in nodes.items() if node.get("cause") == {"reason": "Cached"}] == ["read"]
    assert "wrote to a volume" in nodes["write"]["cacheMiss"]
    assert "a hook is never cached" in [node.get("cacheMiss") for node in nodes.values()]


def test_a_named_folder_and_a_private_mount_count_whatever_is_ignored(author, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    author.save("data/a", "1")
    author.project("ignore: [data]\nimages: {other: {mounts: ['data:/data:private']}}")
    mounts = shell("mounts", "cat /data/a")
    mounts["container"]["image"] = "other"
    author.workflow(mounts)
    reasons(author)
    author.save("data/a", "2")
    assert [*reasons(author).values()] == [f"the content of {author.folder}/data changed"]
    author.workflow(shell("names", f"ls -R {outside}"))
    reasons(author, "--runner", "host")
    (outside / "data").mkdir()
    assert [*reasons(author, "--runner", "host").values()] == [f"{outside} changed"]


def test_what_steps_write_on_the_host_is_neither_skipped_nor_missed(author, tmp_path_factory):
    loose, folder = tmp_path_factory.mktemp("outside") / "loose", author.folder
    author.save("value", "1\n")
    author.project("ignore: [results]\nsteps: {fetch: {cache: false}}")
    fetch = f"grep -q $N {folder}/value || echo $N > {folder}/value"
    author.workflow(
        in_turn("ignored", "loose", "fetch", "read"),
        shell("ignored", f"touch {folder}/results"),
        shell("loose", f"touch {loose}"),
        shell("fetch", fetch.replace("$N", "{{workflow.parameters.n}}")),
        shell("read", f"cat {folder}/value"),
        arguments={"parameters": [{"name": "n"}]},
    )
    reasons(author, "--runner", "host", "-p", "n=1")
    loose.unlink()
    (folder / "results").unlink()
    assert reasons(author, "--runner", "host", "-p", "n=2")["read"] == "value changed"
    assert loose.exists()
    assert (folder / "results").exists()


def test_equal_steps_keep_results_of_their_own_and_a_failure_keeps_none(author):
    outputs = {"parameters": [{"name": "n", "valueFrom": {"path": "/tmp/n"}}]}
    throw = shell("throw", "cat /proc/sys/kernel/random/uuid > /tmp/n", outputs=outputs)
    main = in_turn("throw", "fail")
    main["steps"][0][0]["withSequence"] = {"count": "3"}
    author.workflow(main, throw, shell("fail", "false"))

    def throws(nodes):
        return sorted(
            n["outputs"]["parameters"][0]["value"] for k, n in nodes.items() if k != "fail"
        )

    first, second = author.run("--cache", status=1), author.run("--cache", status=1)
    assert throws(first) == throws(second)
    assert len(set(throws(second))) == 3
    assert second["fail"]["cacheMiss"] == "it did not succeed last time"


def test_named_files_narrow_what_a_step_sees_and_a_manifest_counts_where_it_is_read(author):
    author.save("a.sh", "")
    author.save("b.sh", "")
    author.project("ignore: ['*.md']\nsteps: {a: {files: [a.sh]}, slip: {files: [c.sh]}}")
    steps = [shell(name, "true") for name in ("a", "b", "slip")] + [shell("reader", ": w.yaml")]
    main = in_turn("a", "b", "slip", "reader")
    author.workflow(main, *steps)
    reasons(author)
    author.save("notes.md", "")
    author.workflow(main, *steps, shell("unused", "true"))
    found = reasons(author)
    assert (found["a"], found["b"], found["reader"]) == (REUSED, REUSED, "w.yaml changed")
    assert "matches no file" in found["slip"]
    author.save("b.sh", "edited")
    assert [*reasons(author).items()].count(("a", REUSED)) == 1


def test_each_save_runs_again_and_a_faulty_one_only_waits(author):
    def edit(word):
        author.workflow(in_turn("a", "b"), shell("a", "true"), shell("b", f"echo {word}"))

    def told(text, count=1):
        until(lambda: log.read_text().count(text) >= count or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    edit("one")
    with (log := author.folder / "watch.log").open("w") as output:
        process = author.cli.start("run", "w.yaml", "--watch-files", stdout=output, stderr=output)
    told("Waiting for a save")
    author.save("w.yaml", "kind: [")
    told("error:")
    edit("two")
    told("Ran because the command changed")
    assert "Reused from" in log.read_text()
    edit("three; sleep 600")
    until(lambda: "three" in author.cli("logs", "@latest").stdout)
    edit("four")
    until(lambda: "four" in author.cli("logs", "@latest").stdout)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
