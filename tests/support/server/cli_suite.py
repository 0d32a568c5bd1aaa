"""Every verb of a command line that acts through the server. `cli` is Argo's or ours."""

import json
import re
import tarfile

from tests.support.server.harness import ARGO, manifest, paused, shell, spec_of, unique, wait_for

ARGUMENTS = {"parameters": [{"name": "word", "value": "no"}]}
CHECKING = spec_of(
    shell("main", "echo said {{workflow.parameters.word}}; [ {{workflow.parameters.word}} = yes ]"),
    arguments=ARGUMENTS,
)


class EveryVerb:
    def test_submit_follow_list_copy_and_delete(self, server, cli, tmp_path):
        name = unique("whole")
        outputs = {"artifacts": [{"name": "made", "path": "/tmp/made.txt"}]}
        step = shell("main", "echo one; echo two; echo kept >/tmp/made.txt", outputs=outputs)
        workflow = manifest("Workflow", name, spec_of(step), labels={"run": name})
        cli("lint", given=workflow)
        assert name in cli("submit", "--server-dry-run", "-o", "yaml", given=workflow)
        assert f"{name}: two" in cli("submit", "--log", given=workflow)
        cli("wait", name)
        assert "Succeeded" in cli("watch", name)
        found = json.loads(cli("get", name, "-o", "json"))
        assert found["status"]["nodes"][name]["phase"] == "Succeeded"
        other = server.wait_for_end(server.create(spec_of(), labels={"run": name}))
        listed = cli("list", "-l", f"run={name}", "--chunk-size=1", "-o", "name").split()
        assert sorted(listed) == sorted([name, other["metadata"]["name"]]), listed
        assert cli("logs", name, name, "--tail=1", "--no-color") == f"{name}: two\n"
        cli("cp", name, str(tmp_path))
        [copy] = (path for path in tmp_path.rglob("*") if path.is_file())
        with tarfile.open(copy) as archive:
            assert archive.extractfile("made.txt").read() == b"kept\n"
        assert "deleted" in cli("delete", "-l", f"run={name}")
        wait_for(lambda: name not in server.names(archived="false"))

    def test_steering(self, server, cli):
        first, second, third = (server.wait_for_gate(server.create(paused())) for _ in range(3))
        cli("suspend", first)
        assert server.get(first)["spec"]["suspend"] is True
        cli("node", "set", first, "-p", "answer=yes", "--node-field-selector", "displayName=gate")
        cli("resume", first)
        status = server.wait_for_end(first)["status"]
        [gate] = (node for node in status["nodes"].values() if node["type"] == "Suspend")
        assert (status["phase"], gate["outputs"]["parameters"][0]["value"]) == ("Succeeded", "yes")
        cli("stop", second)
        cli("terminate", third)
        assert "'Stop'" in server.wait_for_end(second)["status"]["message"]
        assert "'Terminate'" in server.wait_for_end(third)["status"]["message"]

    def test_running_again_live_and_from_the_archive(self, server, cli):
        label = unique("label")
        name = server.create(CHECKING, labels={label: "x"})
        assert server.wait_for_end(name)["status"]["phase"] == "Failed"
        copy = cli("resubmit", name, "-o", "name").strip()
        cli("retry", name, "-p", "word=yes", "--wait")
        assert server.get(name)["status"]["phase"] == "Succeeded"

        uid = server.archive_only(copy)
        assert uid in cli("archive", "list", "-l", label, "--chunk-size=1")
        assert copy in cli("archive", "get", uid)
        assert "Failed" in cli("get", copy)
        assert label in cli("archive", "list-label-keys").split()
        assert cli("archive", "list-label-values", "-l", label).split() == ["x"]
        printed = cli("archive", "resubmit", uid, "-p", "word=yes")
        again = re.search(r"Name: +(\S+)", printed)[1]
        cli("archive", "retry", uid, "-p", "word=yes")
        for each in (again, copy):
            assert server.wait_for_end(each)["status"]["phase"] == "Succeeded"
        cli("archive", "delete", uid)
        server.call("GET", f"archived-workflows/{uid}", status=404)

    def test_templates(self, server, cli):
        for verb, kind in (
            ("template", "WorkflowTemplate"),
            ("cluster-template", "ClusterWorkflowTemplate"),
        ):
            name = unique("template")
            template = manifest(kind, name, spec_of(arguments=ARGUMENTS))
            cli(verb, "lint", given=template)
            cli(verb, "create", given=template)
            template["spec"]["priority"] = 7
            cli(verb, "update", given=template)
            assert json.loads(cli(verb, "get", name, "-o", "json"))["spec"]["priority"] == 7
            assert name in cli(verb, "list")
            run = cli("submit", f"--from={kind.lower()}/{name}", "-p", "word=hi", "-o", "name")
            ended = server.wait_for_end(run.strip())
            assert ended["status"]["phase"] == "Succeeded"
            assert ended["spec"]["arguments"]["parameters"] == [{"name": "word", "value": "hi"}]
            assert "deleted" in cli(verb, "delete", name)

    def test_cron(self, server, cli):
        name = unique("cron")
        spec = {"schedules": ["0 0 29 2 *"], "workflowSpec": spec_of()}
        cron, path = manifest("CronWorkflow", name, spec), f"cron-workflows/{{ns}}/{name}"
        cli("cron", "lint", given=cron)
        cli("cron", "create", given=cron)
        spec["timezone"] = "Asia/Tokyo"
        cli("cron", "update", given=cron)
        assert "Asia/Tokyo" in cli("cron", "get", name)
        assert name in cli("cron", "list")
        cli("cron", "suspend", name)
        assert server.call("GET", path)["spec"]["suspend"] is True
        cli("cron", "resume", name)
        assert not server.call("GET", path)["spec"].get("suspend")
        run = cli("submit", f"--from=cronwf/{name}", "-o", "name").strip()
        assert server.wait_for_end(run)["metadata"]["labels"][ARGO + "cron-workflow"] == name
        cli("cron", "delete", name)
        server.call("GET", path, status=404)


class ArgoCli(EveryVerb):
    def test_sync_limits(self, server):
        for place in (["--type=database"], ["--type=configmap", f"--cm-name={unique('limits')}"]):
            server.argo("sync", "create", "gpus", "--limit=2", *place)
            assert "exists" in server.argo("sync", "create", "gpus", "--limit=2", *place, status=1)
            server.argo("sync", "update", "gpus", "--limit=5", *place)
            assert "5" in server.argo("sync", "get", "gpus", *place).split()
            server.argo("sync", "delete", "gpus", *place)
            assert "NotFound" in server.argo("sync", "get", "gpus", *place, status=1)

    def test_version_latest_and_errors(self, server):
        assert "argo-server: v4.1" in server.argo("version")
        name = server.create(spec_of())
        assert server.argo("get", "@latest", "-o", "name").strip() == name
        assert "NotFound" in server.argo("get", "absent", status=1)
        assert "NotFound" in server.argo("logs", "absent", status=1)
        broken = manifest("Workflow", "broken", spec_of() | {"entrypoint": "absent"})
        assert "'absent' undefined" in server.argo("submit", given=broken, status=1)
