"""What a project file, the working tree and their flags give to a run."""

import json
import subprocess
import sys

import pytest

from tests.support.cli import in_turn, manifest, settings, shell, until
from tests.support.local_runner import AS_A_PLAIN_USER
from tests.support.project_runs import Author

pytestmark = pytest.mark.slow

DEPLOY = {
    "name": "deploy",
    "inputs": {"parameters": [{"name": "app", "value": "shop"}]},
    "resource": {"action": "create", "manifest": "kind: Service"},
    "outputs": {"parameters": [{"name": "url", "valueFrom": {"jsonPath": "{.url}"}}]},
}


@pytest.fixture
def author(cli):
    return Author(cli)


def with_container(template, **more):
    return template | {"container": template["container"] | more}


def secret_variable(name, secret, key):
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


def test_a_step_imports_the_working_tree_and_uses_its_environment_with_no_file(author):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", author.folder / ".venv"])
    (packages,) = author.folder.glob(".venv/lib/*/site-packages")
    (packages / "installed.py").write_text("NAME = 'installed'")
    author.workflow(shell("a", "python -c 'import installed, own; print(installed.NAME, own.N)'"))
    for number in (1, 2):
        author.save("src/own.py", f"N = {number}")
        author.run()
        assert author.log() == [f"installed {number}"]
    author.workflow(shell("a", "python -c 'import own' 2> /dev/null"))
    author.run("--no-project", status=1)


def test_flags_mount_a_folder_and_replace_a_variable(author):
    author.save("in/a", "read")
    (author.folder / "out").mkdir()
    step = shell("a", 'cat /in/a > /out/b; ! touch /in/c 2> /dev/null && echo "$A $B"')
    author.workflow(with_container(step, env=[secret_variable("A", "absent", "key")]))
    author.cli.environment["B"] = "mine"
    author.run("--mount", "in:/in:ro", "--mount", "out:/out", "--env", "A=$(B)$$", "--env", "B")
    assert author.log() == ["$(B)$$ mine"]
    assert (author.folder / "out/b").read_text() == "read"


@pytest.mark.parametrize("user", [[], AS_A_PLAIN_USER], ids=["root", "plain user"])
def test_a_private_mount_takes_writes_and_outputs_and_leaves_the_tree_alone(author, user):
    author.cli.command = (*user, *author.cli.command)
    author.save("note", "mine")
    author.project("images: {busybox: {mounts: ['.:/app:private'], workingDir: /app}}")
    outputs = {"parameters": [{"name": "out", "valueFrom": {"path": "/app/note"}}]}
    author.workflow(shell("a", "echo ' too' >> note", outputs=outputs))
    (node,) = author.run().values()
    assert node["outputs"]["parameters"][0]["value"] == "mine too"
    assert (author.folder / "note").read_text() == "mine"


def test_each_kind_of_stand_in_reaches_its_step(author):
    author.save("tool.sh", 'echo "$@" $GREETING $TOKEN $(cat /etc/c/mode /in /src/code /v/old)')
    author.save("bucket/a/b.txt", "object ")
    author.save("repo/code", "code ")
    author.save("volume/old", "old")
    author.save("token.txt", "hush")
    author.project(
        """
        images:
          registry.example/*: {command: [sh, tool.sh], env: {GREETING: hello}}
        volumes: {claim: volume}
        buckets: {data: bucket}
        urls: {"https://git.example/a.git": repo}
        secrets: {s: {token: {file: token.txt}}}
        configMaps: {c: {mode: "1.10 ", day: 007}}
        profiles: {big: {parameters: {size: 1.10}}}
        """
    )
    place = {
        "endpoint": "s3.example",
        "bucket": "data",
        "accessKeySecret": {"name": "x", "key": "y"},
    }
    day = {"name": "day", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "day"}}}
    inputs = [
        {"name": "in", "path": "/in", "s3": place | {"key": "a/b.txt"}},
        {"name": "src", "path": "/src", "git": {"repo": "https://git.example/a.git"}},
    ]
    copy = {"name": "out", "path": "/in", "archive": {"none": {}}, "s3": place | {"key": "copy"}}
    step = {
        "name": "a",
        "inputs": {"parameters": [day], "artifacts": inputs},
        "outputs": {"artifacts": [copy]},
        "container": {
            "image": "registry.example/team/tool:1",
            "args": ["{{workflow.parameters.size}}", "{{inputs.parameters.day}}"],
            "env": [secret_variable("TOKEN", "s", "token")],
            "volumeMounts": [
                {"name": "v", "mountPath": "/v"},
                {"name": "c", "mountPath": "/etc/c"},
            ],
        },
        "volumes": [
            {"name": "v", "persistentVolumeClaim": {"claimName": "claim"}},
            {"name": "c", "configMap": {"name": "c"}},
        ],
    }
    author.workflow(step, arguments={"parameters": [{"name": "size", "value": "1"}]})
    author.run("--profile", "big")
    assert author.log() == ["1.10 007 hello hush 1.10 object code old"]
    assert (author.folder / "bucket/copy").read_text() == "object "
    author.cli("cp", "@latest", "copied")
    assert [each.read_text() for each in author.folder.glob("copied/**/copy")] == ["object "]
    assert "Use one of: big" in author.cli("run", "w.yaml", "--profile", "x", status=2).stderr


def test_a_stub_gives_outputs_is_marked_and_fills_no_memoization_cache(author):
    author.save("sample.txt", "sample")
    author.project(
        """
        stubs:
          deploy: {parameters: {url: "http://{{inputs.parameters.app}}"}}
          build: {artifacts: {out: sample.txt}}
          database:
        """
    )
    build = shell("build", "exit 1", outputs={"artifacts": [{"name": "out", "path": "/out"}]})
    build["memoize"] = {"key": "k", "cache": {"configMap": {"name": "memo"}}}
    use = shell("use", "cat /in; echo ' {{inputs.parameters.url}}'")
    use["inputs"] = {"parameters": [{"name": "url"}], "artifacts": [{"name": "in", "path": "/in"}]}
    main = in_turn("database", "deploy", "build", "use")
    main["steps"][3][0]["arguments"] = {
        "parameters": [{"name": "url", "value": "{{steps.deploy.outputs.parameters.url}}"}],
        "artifacts": [{"name": "in", "from": "{{steps.build.outputs.artifacts.out}}"}],
    }
    author.workflow(main, DEPLOY, build, use, shell("database", "exit 1", daemon=True))
    author.run()
    nodes = author.run()
    assert author.log("use") == ["sample http://shop"]
    assert not nodes["build"]["memoizationStatus"]["hit"]
    marked = {name for name, node in nodes.items() if node.get("cause") == {"reason": "Stubbed"}}
    assert marked == {"database", "deploy", "build"}
    assert author.cli("get", "@latest").stdout.count("Stubbed by tiphys.yaml") == 3
    assert "were stubbed" in author.cli("why", "@latest").stdout


def test_a_file_counts_only_once_allowed_and_again_only_if_it_opens_more(author):
    author.workflow(shell("a", "true"))
    author.save("tiphys.yaml", "version: 1\nvolumes: {a: data}")
    assert f"change {author.folder}/data" in author.cli("run", "w.yaml", status=2).stderr
    assert "w-" not in author.cli("list").stdout
    author.cli("allow")
    author.save("tiphys.yaml", "version: 1\nvolumes: {b: data}\nstubs: {c: {}}")
    author.run()
    (author.folder / "data").symlink_to(author.folder.parent)
    assert f"change {author.folder.parent}\n" in author.cli("submit", "w.yaml", status=2).stderr
    (author.folder / "data").unlink()
    author.save("tiphys.yaml", "version: 1\nimages: {busybox: {path: [.]}}")
    assert "this machine's programs" in author.cli("run", "w.yaml", status=2).stderr
    author.save("tiphys.yaml", "version: 1")
    author.cli("allow", "--revoke")
    author.cli("run", "w.yaml", status=2)


def test_all_that_is_missing_is_listed_at_once_and_init_writes_it(author):
    keyed = with_container(shell("keyed", "true"), env=[secret_variable("A", "api", "token")])
    bare = {"name": "bare", "container": {"image": "{{workflow.parameters.image}}"}}
    library = manifest(keyed, DEPLOY, name="library", kind="WorkflowTemplate")
    author.cli.write(library, name="library.yaml")
    main = in_turn("bare")
    for name in ("keyed", "deploy"):
        main["steps"] += [[{"name": name, "templateRef": {"name": "library", "template": name}}]]
    author.workflow(main, bare, arguments={"parameters": [{"name": "image", "value": "own:1"}]})

    said = author.cli("run", "w.yaml", "library.yaml", status=2).stderr
    assert all(
        word in said for word in ("image own:1", "Secret api needs the key token", "deploy is")
    )
    assert "w-" not in author.cli("list").stdout
    author.cli("init")
    author.cli("allow")
    file = author.folder / "tiphys.yaml"
    file.write_text(file.read_text().replace("command: []", "command: ['true']"))
    assert "API_TOKEN is not set" in author.cli("run", "w.yaml", status=2).stderr
    author.cli.environment["API_TOKEN"] = "x"
    assert set(author.run()) == {"bare", "keyed", "deploy"}
    assert "lacks nothing" in author.cli("init").stderr


def test_init_does_not_allow_a_folder_that_a_link_leads_out_of_the_project(
    author, tmp_path_factory
):
    (author.folder / ".tiphys").symlink_to(outside := tmp_path_factory.mktemp("outside"))
    step = with_container(shell("a", "true"), volumeMounts=[{"name": "v", "mountPath": "/v"}])
    author.workflow(step, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}])
    author.cli("init")
    assert f"change {outside}/volumes/c" in author.cli("run", "w.yaml", status=2).stderr


def test_a_run_that_can_succeed_is_not_refused(author):
    author.cli.environment["SET"] = "1"
    author.project(
        """
        images: {"own:1": {command: ["true"]}}
        configMaps: {names: {secret: real}}
        secrets: {real: {k: {env: SET}, other: {env: TIPHYS_UNSET}}}
        """
    )
    unmounted = [{"name": "s", "secret": {"secretName": "absent"}}, {"name": "f", "nfs": {}}]
    keyed = with_container(
        shell("keyed", "true", volumes=unmounted),
        env=[secret_variable("A", "{{inputs.parameters.secret}}", "k")],
        envFrom=[{"secretRef": {"name": "real"}}],
    )
    name = {"name": "secret", "valueFrom": {"configMapKeyRef": {"name": "names", "key": "secret"}}}
    keyed["inputs"] = {"parameters": [{"name": "secret", "value": "absent"}]}
    tagged = {"name": "tagged", "container": {"image": "own:{{=0 + 1}}"}}
    main = in_turn("keyed", "tagged")
    main["steps"][0][0]["arguments"] = {"parameters": [name]}
    author.workflow(main, keyed, tagged)
    assert "TIPHYS_UNSET is not set" in author.cli("run", "w.yaml").stderr


def test_init_finds_code_in_the_tree_the_repositorys_bucket_and_hera_files(author):
    author.save("flow.py", "from hera.workflows import Workflow")
    assert "tiphys init flow.py" in author.cli("init", status=2).stderr
    author.save("jobs/a.sh", "echo a")
    steps = [shell("relative", "sh jobs/a.sh"), shell("absolute", "sh /opt/own/jobs/a.sh")]
    steps[1]["container"]["image"] = "other"
    author.workflow(in_turn("relative", "absolute"), *steps)
    repository = {"archiveLogs": True, "s3": {"endpoint": "s3.example", "bucket": "logs"}}
    author.cli.write(settings("argo", artifactRepository=repository), name="settings.yaml")
    author.cli("init")
    assert "logs: " in (author.folder / "tiphys.yaml").read_text()
    author.run()
    saved = author.folder.glob(".tiphys/buckets/logs/*/*/main.log")
    assert [each.read_text() for each in saved] == ["a\n", "a\n"]


def test_what_only_may_be_needed_is_a_warning_and_a_retry_reads_the_file_again(author):
    main = in_turn("deploy")
    main["steps"][0][0]["when"] = "{{workflow.parameters.go}} == yes"
    author.workflow(main, DEPLOY, arguments={"parameters": [{"name": "go", "value": "no"}]})
    assert "warning: some steps may need" in author.cli("run", "w.yaml").stderr
    author.run("-p", "go=yes", status=1)
    author.project("stubs: {deploy: {parameters: {url: here}}}")
    assert "Stubbed" in author.cli("retry", "@latest").stdout


def test_a_submitted_template_of_the_project_runs_in_the_background_with_it(author):
    template = manifest(shell("a", "echo $A"), name="t", kind="WorkflowTemplate")
    template["metadata"]["namespace"] = "elsewhere"
    author.cli.write(template, name="t.yaml")
    author.project("files: [t.yaml]\nenv: {A: given}")
    author.cli("submit", "--from", "workflowtemplate/t", "--name", "w")
    until(lambda: author.cli.get()["status"].get("phase") == "Succeeded")
    assert author.log() == ["given"]
    assert json.loads(author.cli("template", "list", "-o", "json").stdout) == []
