"""What the API does on either back end, tried with plain HTTP."""

import hmac
import json
import re
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime

import pytest

from tests.support.server.harness import (
    ARGO,
    manifest,
    paused,
    secret,
    shell,
    spec_of,
    unique,
    wait_for,
)
from tiphys.server.routes.table import ROUTES

GUARDED = [route for route in ROUTES if route.access != "public"]


def filled(route, **parts):
    return re.sub(r"\{(\w+)\*?\}", lambda part: parts.get(part[1], "x"), route.path)


def bind_events(server, selector="true"):
    """A binding for a discriminator of its own, which it returns."""
    name = unique("hook")
    template = spec_of(arguments={"parameters": [{"name": "said", "value": ""}]})
    body = {"template": manifest("WorkflowTemplate", name, template)}
    server.call("POST", "workflow-templates/{ns}", body)
    submit = {
        "workflowTemplateRef": {"name": name},
        "metadata": {"annotations": {"via": "metadata['x-via']?.[0] ?? 'none'"}},
        "arguments": {"parameters": [{"name": "said", "valueFrom": {"event": "payload.said"}}]},
    }
    event = {"selector": f"discriminator == '{name}' && {selector}"}
    server.apply(manifest("WorkflowEventBinding", name, {"event": event, "submit": submit}))
    return name


def runs_of(server, binding):
    selector = f"{ARGO}workflow-event-binding={binding}"
    return server.call("GET", "workflows/{ns}", listOptions__labelSelector=selector)["items"]


def metrics_of(server):
    lines = server.request("GET", "/metrics").text.splitlines()
    pairs = (line.rpartition(" ") for line in lines if line[0] != "#")
    return {name: float(value) for name, _, value in pairs}


class Api:
    def test_only_a_known_caller_learns_the_version(self, server):
        answer, header = server.request("GET", "version"), "Grpc-Metadata-Argo-Version"
        assert answer.headers[header] == answer.json()["gitTag"]
        assert all(answer.json().values())
        assert header not in server.request("GET", "version", token="Bearer wrong").headers
        assert header not in server.request("GET", "/healthz").headers

    def test_answers_say_how_much_of_the_rate_limit_is_left(self, server):
        headers = server.request("GET", "version").headers
        assert 0 < int(headers["X-RateLimit-Remaining"]) < int(headers["X-RateLimit-Limit"]) == 1000
        assert parsedate_to_datetime(headers["X-RateLimit-Reset"]).tzname() == "UTC"
        assert "Retry-After" not in headers

    def test_metrics_have_argos_names_and_need_a_token(self, server):
        call = 'grpc_method="GetWorkflow",grpc_service="workflow.WorkflowService",grpc_type="unary"'
        before = metrics_of(server)
        server.call("GET", "workflows/{ns}/absent", status=404)
        after = metrics_of(server)
        for name in (
            f"grpc_server_started_total{{{call}}}",
            f'grpc_server_handled_total{{grpc_code="NotFound",{call}}}',
            f'grpc_server_handling_seconds_bucket{{{call},le="+Inf"}}',
            'tiphys_server_request_seconds_count{operation="WorkflowService_GetWorkflow",status="404"}',
            'promhttp_metric_handler_requests_total{code="200"}',
        ):
            assert after[name] == before.get(name, 0) + 1, name
        assert after['promhttp_metric_handler_requests_total{code="500"}'] == 0
        assert after["promhttp_metric_handler_requests_in_flight"] == 1
        assert after["process_resident_memory_bytes"] > 0
        for token in ("", "Bearer wrong"):
            server.call("GET", "/metrics", token=token, status=403)

    def test_single_sign_on_is_not_implemented_unless_it_is_on(self, server):
        for path in ("/oauth2/redirect", "/oauth2/callback"):
            assert "--auth-mode sso" in server.call("GET", path, status=501)["message"]

    def test_an_empty_list_has_null_for_its_items(self, server):
        for path in ("workflows/{ns}", "archived-workflows", "cron-workflows/{ns}"):
            answer = server.call("GET", path, listOptions__labelSelector=unique("absent"))
            assert answer["items"] is None, (path, answer)

    def test_a_dry_run_stores_nothing_and_gives_no_uid(self, server):
        name = unique("dry")
        body = {"workflow": manifest("Workflow", name, spec_of())}
        answer = server.call(
            "POST", "workflows/{ns}", body | {"createOptions": {"dryRun": ["All"]}}
        )
        assert (answer["metadata"]["name"], answer["metadata"].get("uid")) == (name, None)
        server.call("GET", f"workflows/{{ns}}/{name}", status=404)

    def test_a_list_has_nodes_unless_fields_leaves_them_out(self, server):
        label = unique("nodes")
        names = [server.create(paused(), f"{label}-{n:02}", labels={label: "x"}) for n in range(12)]
        for name in names:
            server.wait_for_gate(name)

        def listed(**query):
            return server.call("GET", "workflows/{ns}", listOptions__labelSelector=label, **query)

        assert [item["status"]["nodes"] for item in listed()["items"]] == [
            server.get(name)["status"]["nodes"] for name in reversed(names)
        ]
        counting = "ext.showRemainingItemCount=true"
        page = listed(listOptions__limit=11, listOptions__fieldSelector=counting)
        assert (len(page["items"]), page["metadata"]["remainingItemCount"]) == (11, 1)
        for fields in ("-items.status.nodes", "items.status.phase"):
            status = listed(fields=fields)["items"][0]["status"]
            assert (status["phase"], status.get("nodes")) == ("Running", None)
        for name in names:
            server.call("DELETE", f"workflows/{{ns}}/{name}")

    def test_archived_workflows_are_labelled_and_paged_as_in_argo(self, server):
        label, status = unique("kept"), ARGO + "workflow-archiving-status"
        names = [server.create(spec_of(), labels={label: "x"}) for _ in range(3)]
        only = {"listOptions__labelSelector": label}

        def statuses(**query):
            items = server.call("GET", "workflows/{ns}", **only, **query)["items"]
            return [item["metadata"]["labels"].get(status) for item in items]

        wait_for(lambda: statuses(archived="true") == ["Archived"] * 3)
        assert statuses() == statuses(fields="items.metadata") == ["Persisted"] * 3
        assert server.get(names[0])["metadata"]["labels"][status] == "Archived"

        def page(token, **query):
            query |= {"listOptions__limit": 1, "listOptions__continue": token}
            answer = server.call("GET", "archived-workflows", **only, **query)
            return answer["items"][0]["metadata"]["uid"], answer["metadata"].get("continue")

        uids, tokens = zip(page(""), page("1"), page("2"), strict=True)
        assert (len(set(uids)), tokens) == (3, ("1", "2", None))
        first, token = page("", stablePages="true")
        server.call("DELETE", f"archived-workflows/{first}")
        assert page(token, stablePages="true")[0] == uids[1]

    def test_a_cron_workflow_that_is_deleted_with_orphan_leaves_its_runs(self, server):
        runs = {}
        for policy in ("Orphan", "Background"):
            cron = {"schedules": ["0 0 29 2 *"], "workflowSpec": paused()}
            body = {"cronWorkflow": manifest("CronWorkflow", name := unique("cron"), cron)}
            server.call("POST", "cron-workflows/{ns}", body)
            wanted = {"resourceKind": "CronWorkflow", "resourceName": name}
            run = server.call("POST", "workflows/{ns}/submit", wanted)["metadata"]
            assert run["ownerReferences"][0]["name"] == name
            runs[policy] = run["name"]
            path = f"cron-workflows/{{ns}}/{name}"
            server.call("DELETE", path, deleteOptions__propagationPolicy=policy)
        wait_for(lambda: runs["Background"] not in server.names(archived="false"))
        wait_for(lambda: not server.get(runs["Orphan"])["metadata"].get("ownerReferences"))
        server.call("DELETE", f"workflows/{{ns}}/{runs['Orphan']}")

    def test_a_container_that_never_restarted_has_no_previous_log(self, server):
        name = server.create(spec_of(shell("main", "echo only"), archiveLogs=True))
        server.wait_for_end(name)
        assert "only" in server.tiphys("logs", name)
        assert server.tiphys("logs", name, "--previous") == ""

    @pytest.mark.parametrize("token", ["", "Bearer wrong", "Bearer ", "Basic d3Jvbmc6d3Jvbmc="])
    def test_every_route_refuses_a_missing_or_wrong_token(self, server, token):
        paths = {(r.method, filled(r, namespace=server.namespace)) for r in GUARDED}
        answers = {each: server.request(*each, {}, token=token.strip()) for each in paths}
        assert len(answers) > 60
        assert {each for each, answer in answers.items() if answer.status_code != 401} == set()
        assert {answer.json()["code"] for answer in answers.values()} == {16}

    def test_pages_hold_while_what_they_listed_is_deleted(self, server):
        label = unique("page")
        names = [server.create(paused(), f"{label}-{n}", labels={label: "x"}) for n in range(7)]
        query = {"listOptions__labelSelector": label, "listOptions__limit": 3}
        assert server.names(**query) == names[:-4:-1]
        assert server.names(**query, listOptions__continue=6) == names[:1]
        counting = "ext.showRemainingItemCount=true"
        first = server.call("GET", "workflows/{ns}", **query, listOptions__fieldSelector=counting)
        assert first["metadata"]["remainingItemCount"] == 4
        seen, token = [], ""
        while True:
            page = server.call("GET", "workflows/{ns}", **query, listOptions__continue=token)
            for item in page["items"]:
                seen.append(item["metadata"]["name"])
                server.call("DELETE", f"workflows/{{ns}}/{seen[-1]}")
            if not (token := page["metadata"].get("continue")):
                break
        assert seen == names[::-1]
        assert server.names(**query) == []

    def test_a_list_goes_on_into_the_archive_and_gives_each_workflow_once(self, server):
        label = unique("both")
        names = [server.create(spec_of(), f"{label}-{n}", labels={label: "x"}) for n in range(5)]
        for name in names[:3]:
            server.archive_only(name)
        for limit in (0, 1, 2):
            items, token = [], ""
            while token is not None:
                page = server.call(
                    "GET",
                    "workflows/{ns}",
                    listOptions__fieldSelector=f"metadata.name={label}",
                    nameFilter="Prefix",
                    listOptions__limit=limit,
                    listOptions__continue=token,
                    fields="metadata.continue,items.metadata.name",
                )
                items, token = items + (page["items"] or []), page["metadata"].get("continue")
            assert sorted(items, key=str) == [{"metadata": {"name": name}} for name in names]

    def test_a_watch_takes_up_where_a_list_ended(self, server):
        label = unique("watch")
        old, gone = (
            server.wait_for_end(server.create(spec_of(), labels={label: "x"})) for _ in "ab"
        )
        status = ARGO + "workflow-archiving-status"
        archived = f"{label},{status}=Archived"
        wait_for(lambda: len(server.names(listOptions__labelSelector=archived)) == 2)
        listed = server.call("GET", "workflows/{ns}", listOptions__limit=1)
        version = listed["metadata"]["resourceVersion"]
        server.call("DELETE", f"workflows/{{ns}}/{gone['metadata']['name']}")
        query = {"listOptions__labelSelector": label, "listOptions__resourceVersion": version}
        with server.stream("workflow-events/{ns}", **query, fields="-result.object.spec") as events:
            first = next(events)
            assert (first["type"], first["object"]["metadata"]["uid"]) == (
                "DELETED",
                gone["metadata"]["uid"],
            )
            name = server.create(spec_of(), labels={label: "x"})
            for event in events:
                assert event["object"]["metadata"]["name"] == name != old["metadata"]["name"]
                assert "spec" not in event["object"]
                if event["object"]["status"].get("phase") == "Succeeded":
                    assert name in event["object"]["status"]["nodes"]
                    break

    def test_logs_come_from_the_archive_once_the_workflow_is_gone(self, server):
        name = server.create(spec_of(shell("main", "echo one; echo two"), archiveLogs=True))
        server.wait_for_end(name)
        path = f"workflows/{{ns}}/{name}/log"
        with server.stream(path, logOptions__timestamps="true", grep="^t") as lines:
            [line] = lines
        assert re.fullmatch(r"\d{4}-\S+Z two", line["content"])
        server.archive_only(name)
        with server.stream(path) as lines:
            assert list(lines) == [{"content": text, "podName": name} for text in ("one", "two")]
        answer = server.request("GET", path, headers={"Accept": "text/event-stream"})
        assert answer.text.startswith('data: {"result":{"content":"one"')

    def test_a_folder_artifact_is_browsed_in_a_sandbox(self, server, tmp_path):
        script = "mkdir -p /o/sub; cd /o; echo '<script>1</script>' | tee sub/a.html '<b>.js'"
        outputs = {"artifacts": [{"name": "o", "path": "/o", "archive": {"none": {}}}]}
        name = server.create(spec_of(shell("main", script, outputs=outputs)))
        assert server.wait_for_end(name)["status"]["phase"] == "Succeeded"
        base = f"/artifact-files/{{ns}}/workflows/{name}/{name}/outputs/o"
        listing = server.request("GET", base, allow_redirects=True)
        assert '<a href="./sub/">' in listing.text
        assert "&lt;b&gt;.js" in listing.text
        page = server.request("GET", f"{base}/sub/a.html")
        assert page.text == "<script>1</script>\n"
        assert page.headers["Content-Security-Policy"].startswith("sandbox;")
        code = server.request("GET", f"{base}/%3Cb%3E.js").headers
        assert (code["Content-Type"][:10], code["X-Content-Type-Options"]) == (
            "text/plain",
            "nosniff",
        )
        assert server.request("GET", f"{base}/sub%2F..%2F..%2Fother").status_code == 400
        assert server.request("GET", f"{base}/absent").status_code == 404
        server.tiphys("cp", name, str(tmp_path))
        assert {path.name for path in tmp_path.rglob("*.*")} == {"a.html", "<b>.js"}

    def test_an_upload_becomes_an_input(self, server):
        name = unique("upload")
        inputs = {"artifacts": [{"name": "data", "path": "/tmp/data"}]}
        arguments = {"artifacts": [{"name": "data", "s3": {"key": "unset"}}]}
        spec = spec_of(shell("main", "cat /tmp/data", inputs=inputs), arguments=arguments)
        body = {"template": manifest("WorkflowTemplate", name, spec)}
        server.call("POST", "workflow-templates/{ns}", body)
        path = f"/upload-artifacts/{{ns}}/{name}/data"
        answer = server.request("POST", path, files={"file": ("../in.txt", b"uploaded\n")})
        key = answer.json()["key"]
        assert re.fullmatch(rf"uploads/{server.namespace}/[-0-9a-f]{{36}}/in.txt", key)
        assert server.request("POST", path, data="no form").status_code == 400
        options = {"artifacts": [f"data={key}"]}
        wanted = {
            "resourceKind": "WorkflowTemplate",
            "resourceName": name,
            "submitOptions": options,
        }
        run = server.call("POST", "workflows/{ns}/submit", wanted)["metadata"]["name"]
        assert server.wait_for_end(run)["status"]["phase"] == "Succeeded"
        assert "uploaded" in server.request("GET", f"workflows/{{ns}}/{run}/log").text

    def test_each_event_of_a_burst_has_its_workflow_when_it_is_answered(self, server):
        hook = bind_events(server, "payload.said != 'skip'")
        assert hook in server.names("workflow-event-bindings/{ns}")
        said = [*map(str, range(8)), 12, {"a": [1]}, "skip"]
        with ThreadPoolExecutor(len(said)) as pool:
            list(
                pool.map(lambda x: server.call("POST", f"events/{{ns}}/{hook}", {"said": x}), said)
            )
        values = [
            run["spec"]["arguments"]["parameters"][0]["value"] for run in runs_of(server, hook)
        ]
        assert sorted(values) == sorted([*said[:8], "12", '{"a":[1]}'])

    def test_an_event_that_cannot_be_dispatched_is_not_accepted(self, server):
        hook = bind_events(server, "payload.a.b > 1")
        answer = server.call("POST", f"events/{{ns}}/{hook}", {}, status=500)
        assert f"{hook}: failed to evaluate workflow template expression" in answer["message"]
        assert (answer["code"], answer["errorCode"]) == (13, "BINDING_FAILED")

    def test_signed_webhooks(self, server):
        hook, kinds = bind_events(server), ("github", "gitlab", "bitbucket", "bitbucketserver")
        for kind in kinds:
            server.add_account(kind)
        clients = {kind: json.dumps({"type": kind, "secret": f"of {kind}"}) for kind in kinds}
        server.apply(secret("argo-workflows-webhook-clients", **clients))
        body = b'{"said": "signed"}'

        def send(header, proof, body=body):
            headers = {header: proof, "X-Via": header}
            path = f"events/{{ns}}/{hook}"
            return server.request("POST", path, token="", data=body, headers=headers).status_code

        def digest(kind, algorithm):
            return f"{algorithm}={hmac.digest(f'of {kind}'.encode(), body, algorithm).hex()}"

        proofs = [
            ("X-Hub-Signature-256", digest("github", "sha256")),
            ("X-Hub-Signature", digest("github", "sha1")),
            ("X-Hub-Signature", digest("bitbucketserver", "sha256")),
            ("X-Gitlab-Token", "of gitlab"),
            ("X-Hook-UUID", "of bitbucket"),
        ]
        assert [send(*proof) for proof in proofs] == [200] * 5
        assert [send(header, proof + "0") for header, proof in proofs] == [401] * 5
        assert send(*proofs[0], b'{"said": "altered"}') == 401
        via = [run["metadata"]["annotations"]["via"] for run in runs_of(server, hook)]
        assert sorted(via) == sorted(header for header, _ in proofs)

    def test_a_client_that_leaves_is_no_error_and_holds_nothing(self, server):
        name = server.wait_for_gate(server.create(paused()))
        streams = lambda: metrics_of(server)["tiphys_server_open_streams"]  # noqa: E731
        with (
            server.stream("workflow-events/{ns}") as events,
            server.stream(f"workflows/{{ns}}/{name}/log", logOptions__follow="true"),
            server.stream("stream/events/{ns}"),
        ):
            assert next(events)["type"] == "ADDED"
            assert streams() == 3
        wait_for(lambda: streams() == 0)
        assert server.errors() == []

    def test_bad_requests_get_argos_error_body(self, server):
        workflow = manifest("Workflow", unique("once"), spec_of())
        server.call("POST", "workflows/{ns}", {"workflow": workflow})
        elsewhere = manifest("Workflow", "a", spec_of(), namespace="elsewhere")
        cases = [
            ("POST", "workflows/{ns}", {"workflow": workflow}, 409, 6, "already exists"),
            ("POST", "workflows/{ns}", {}, 400, 3, "workflow body not specified"),
            ("POST", "workflows/{ns}", {"workflow": {"spec": []}}, 400, 3, "spec"),
            ("POST", "workflows/{ns}", {"workflow": elsewhere}, 400, 3, "does not match"),
            ("POST", "workflows/{ns}/submit", {"resourceKind": "Pod"}, 400, 3, "not supported"),
            ("POST", "events/{ns}/", "x" * 3_000_000, 413, 8, "at most 2 MiB"),
            ("GET", "workflows/{ns}/absent", None, 404, 5, '"absent" not found'),
            ("GET", "workflows/No_Such", None, 400, 3, "not a valid namespace"),
            ("GET", "workflows/{ns}?listOptions.limit=-1", None, 400, 3, "listOptions.limit"),
            ("GET", "workflows/{ns}?listOptions.continue=x", None, 400, 3, "continue"),
            ("GET", "workflows/{ns}?listOptions.labelSelector=a=(", None, 400, 3, "selector"),
            ("GET", "workflows/{ns}?listOptions.fieldSelector=a=b", None, 400, 3, "unsupported"),
            ("GET", "workflows/{ns}/absent/log?logOptions.follow=true", None, 404, 5, "not found"),
            ("GET", "no-such-kind/{ns}", None, 404, 5, ""),
        ]
        for method, path, body, status, code, words in cases:
            answer = server.call(method, path, body, status=status)
            assert answer["code"] == code, path
            assert words in answer["message"], path

    def test_an_unknown_field_is_warned_of_or_on_request_refused(self, server):
        body = {"workflow": manifest("Workflow", "typo", spec_of(paralelism=2))}
        answer = server.request("POST", "workflows/{ns}/lint", body)
        assert (answer.status_code, "paralelism" in answer.headers["Warning"]) == (200, True)
        body["createOptions"] = {"fieldValidation": "Strict"}
        assert "paralelism" in server.call("POST", "workflows/{ns}", body, status=400)["message"]
