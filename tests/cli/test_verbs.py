import json
import subprocess
import tarfile

from tests.support.cli import COMMAND, in_turn, manifest, shell, until


def test_a_submitted_workflow_runs_in_the_background_and_can_be_steered(cli):
    ask = {
        "name": "ask",
        "suspend": {},
        "outputs": {"parameters": [{"name": "word", "valueFrom": {"supplied": {}}}]},
    }
    say = shell("say", "echo {{inputs.parameters.word}}", inputs={"parameters": [{"name": "word"}]})
    main = in_turn("ask", "say")
    word = {"name": "word", "value": "{{steps.ask.outputs.parameters.word}}"}
    main["steps"][1][0]["arguments"] = {"parameters": [word]}
    assert cli("submit", cli.write(manifest(main, ask, say)), "-o", "name").stdout == "w\n"
    try:
        logs, watch = cli.start("logs", "w", "--follow"), cli.start("watch", "w")
        until(lambda: "Running (Suspended)" in cli("list").stdout)
        assert "has not been set" in cli("resume", "w", status=2).stderr
        cli(
            "node",
            "set",
            "w",
            "-p",
            "word=ahoy",
            "--phase",
            "Succeeded",
            "--node-field-selector",
            "displayName=ask",
        )
        assert cli("wait", "w").stdout.startswith("w Succeeded at ")
        assert logs.communicate()[0].endswith(": ahoy\n")
        assert "✔ say" in watch.communicate()[0]
    finally:
        cli("delete", "w")


def test_stopping_a_workflow_that_lost_its_owner_still_runs_the_exit_handler(cli):
    cli.write(
        manifest(shell("main", cli.gate("main")), shell("bye", cli.mark("bye")), onExit="bye")
    )
    run = cli.start("run", "w.yaml")
    until(cli.marks)
    run.kill()
    run.wait()
    assert cli("stop", "w").stdout == "workflow w stopped\n"
    assert cli("wait", "w", status=1).stdout.startswith("w Failed at ")
    assert cli.marks() == ["main", "bye"]


def test_deleting_a_running_workflow_ends_its_run_and_removes_its_steps(cli):
    run = cli.start("run", cli.write(manifest(shell("main", cli.gate("main")))))
    until(cli.marks)
    assert cli("delete", "w", "gone").stdout == "Workflow 'w' deleted\nWorkflow 'gone' not found\n"
    assert "w was deleted" in run.communicate()[1]
    assert run.returncode == 1
    assert not [path for path in (cli.folder / "home/steps").glob("*/**/*") if path.is_file()]


def test_templates_are_stored_in_the_order_that_they_need_and_run_with_from(cli):
    inner = manifest(shell("say", "echo one"), name="inner", kind="WorkflowTemplate")
    call = {
        "name": "main",
        "steps": [[{"name": "s", "templateRef": {"name": "inner", "template": "say"}}]],
    }
    cli(
        "template",
        "create",
        cli.write(manifest(call, name="outer", kind="WorkflowTemplate"), inner),
    )
    cli(
        "template",
        "update",
        cli.write(
            inner | manifest(shell("say", "echo two"), name="inner", kind="WorkflowTemplate")
        ),
    )
    assert cli("template", "list").stdout == "NAME\ninner\nouter\n"
    assert cli("submit", "--from", "wftmpl/outer", "--log").stdout.endswith(": two\n")
    cli("template", "delete", "--all")
    assert "not found" in cli("submit", "--from", "wftmpl/outer", status=2).stderr


def test_a_dry_run_takes_a_parameter_file_and_stores_nothing(cli):
    (cli.folder / "values.yaml").write_text("a: text\nb: [1, {c: true}]\nd: 1\n")
    cli.write(manifest(shell("main", "echo {{workflow.parameters}}")))
    done = cli(
        "submit",
        "w.yaml",
        "-f",
        "values.yaml",
        "-p",
        "d=2",
        "--dry-run",
        "-o",
        "json",
        "--strict=false",
    )
    given = {
        p["name"]: p["value"] for p in json.loads(done.stdout)["spec"]["arguments"]["parameters"]
    }
    assert given == {"a": "text", "b": '[1,{"c":true}]', "d": "2"}
    assert cli("list", "-o", "json").stdout == "[]\n"


def test_cp_copies_packed_files_and_folders(cli):
    made = cli.folder / "made"
    artifacts = [
        {"name": "packed", "path": f"{made}/a"},
        {"name": "loose", "path": str(made), "archive": {"none": {}}},
    ]
    cli(
        "run",
        cli.write(
            manifest(
                shell(
                    "main",
                    f"mkdir -p {made}/sub; echo 1 > {made}/a; echo 2 > {made}/sub/b",
                    outputs={"artifacts": artifacts},
                )
            )
        ),
    )
    cli("cp", "w", "out", "--path", "{templateName}/{artifactName}")
    with tarfile.open(cli.folder / "out/main/packed/packed.tgz") as packed:
        assert packed.extractfile("a").read() == b"1\n"
    assert (cli.folder / "out/main/loose/made/sub/b").read_text() == "2\n"
    assert "outside" in cli("cp", "w", "out", "--path", "../up", status=1).stderr


def test_cp_does_not_write_one_artifact_over_another(cli):
    def step(name):
        output = {"name": "out", "path": f"{cli.folder}/{name}"}
        return shell(name, f"echo {name} > {output['path']}", outputs={"artifacts": [output]})

    cli("run", cli.write(manifest(in_turn("a", "b"), step("a"), step("b"))))
    assert "the same file" in cli("cp", "w", "out", "--path", ".", status=1).stderr


def test_without_a_server_a_workflow_is_archived_and_then_expires(cli):
    settings = {
        "kind": "ConfigMap",
        "metadata": {"name": "workflow-controller-configmap"},
        "data": {"persistence": "archive: true"},
    }
    expiring = manifest(
        shell("main", "echo kept"), ttlStrategy={"secondsAfterCompletion": 0}, archiveLogs=True
    )
    cli("run", cli.write(settings, expiring))
    assert cli("list").stdout == "No workflows found\n"
    assert cli.phases() == {"w": "Succeeded"}
    assert cli("logs", "w").stdout == "w: kept\n"


def test_usage_errors_have_status_2(cli):
    assert "Did you mean 'submit'" in cli("sumbit", status=2).stderr
    assert "give --all" in cli("delete", status=2).stderr
    assert "not a duration" in cli("delete", "--older", "soon", status=2).stderr
    assert "different places" in cli("list", "--kube", "--home", "x", status=2).stderr


def test_the_shell_completes_verbs_and_names(cli):
    cli("run", cli.write(manifest({"name": "main", "suspend": {"duration": "0"}}, name="wombat")))
    assert "_TIPHYS_COMPLETE" in cli("completion", "bash").stdout

    def completed(line):
        asked = {
            "_TIPHYS_COMPLETE": "bash_complete",
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
        }
        return subprocess.check_output(COMMAND, env=cli.environment | asked, text=True).split()

    assert completed("tiphys resu") == ["plain,resubmit", "plain,resume"]
    assert completed("tiphys logs wo") == ["plain,wombat"]
