"""What every server must do over gRPC, beyond what `argo` shows."""

import pytest

from tests.support.server.api_suite import bind_events, runs_of
from tests.support.server.grpc_client import PATHS
from tests.support.server.harness import manifest, paused, shell, spec_of, unique, wait_for

NAMED = dict.fromkeys(("name", "uid", "key", "podName"), "x")


def assert_refused(client, token, name, uid, *, excepted=()):
    """Every method, with a token that has no right in the client's namespace or in the cluster."""
    cron = {"schedules": ["0 0 29 2 *"], "workflowSpec": spec_of()}
    request = NAMED | {"name": name, "uid": uid, "type": 1, "limit": 1, "payload": {}}
    request |= {"resourceKind": "WorkflowTemplate", "resourceName": name}
    request |= {key: {"metadata": {"name": name}} for key in ("sensor", "eventSource")}
    request |= {
        key: {"metadata": {"name": name}, "spec": spec_of()} for key in ("workflow", "template")
    }
    request |= {"cronWorkflow": {"metadata": {"name": name}, "spec": cron}}
    outcomes = {method: client.outcome(method, request, token=token)[0] for method in PATHS}
    # These tell nothing of any namespace. A lint reads templates only with the caller's rights.
    harmless = [m for m, path in PATHS.items() if path.startswith("/info.") or "/Lint" in path]
    expected = dict.fromkeys(PATHS, "PERMISSION_DENIED") | dict.fromkeys(harmless, "OK")
    wrong = dict(outcomes.items() - (expected | dict(excepted)).items())
    assert not wrong, wrong


class Grpc:
    """`client` is a GrpcClient of `server`."""

    @pytest.mark.parametrize("token", ["", "Bearer wrong", "Bearer", "Basic d3Jvbmc6d3Jvbmc="])
    def test_every_method_refuses_a_missing_or_wrong_token(self, client, token):
        outcomes = {name: client.outcome(name, NAMED, token=token)[0] for name in PATHS}
        assert len(outcomes) > 65
        assert outcomes == dict.fromkeys(PATHS, "UNAUTHENTICATED")

    def test_a_list_is_that_of_rest_and_has_pages(self, server, client):
        label = unique("page")
        names = [server.create(paused(), f"{label}-{n}", labels={label: "x"}) for n in range(3)]
        options, seen = {"labelSelector": label, "limit": 2}, []
        for expected in (2, 1):
            page = client.call("ListWorkflows", {"listOptions": options})
            assert len(page["items"]) == expected
            seen += [item["metadata"]["name"] for item in page["items"]]
            options["continue"] = page["metadata"].get("continue")
        assert (seen, options["continue"]) == (names[::-1], None)
        assert page["items"][0]["spec"] == paused()
        only = {"listOptions": {"labelSelector": label}, "fields": "items.metadata.name"}
        items = client.call("ListWorkflows", only)["items"]
        assert items == [{"metadata": {"name": name}} for name in names[::-1]]
        none = client.call("ListWorkflows", {"listOptions": {"labelSelector": unique("none")}})
        assert list(none) == ["metadata"]
        for name in names:
            client.call("DeleteWorkflow", {"name": name})

    def test_a_watch_and_a_log_follow_a_workflow(self, server, client):
        name = unique("followed")
        only = {"listOptions": {"labelSelector": name}}
        with client.stream("WatchWorkflows", only) as events:
            spec = spec_of(shell("main", "echo één; echo two"))
            workflow = manifest("Workflow", name, spec, labels={name: "x"})
            client.call("CreateWorkflow", {"workflow": workflow})
            event = next(events)
            assert event["type"] == "ADDED"
            while "finishedAt" not in (last := event["object"]).get("status", {}):
                event = next(events)
        assert last["status"]["nodes"][name]["phase"] == "Succeeded"
        for method in ("WorkflowLogs", "PodLogs"):
            with client.stream(method, {"name": name, "logOptions": {"follow": True}}) as lines:
                assert [line["content"] for line in lines] == ["één", "two"]
        with client.stream("WorkflowLogs", {"name": name, "logOptions": {"tailLines": 0}}) as lines:
            assert list(lines) == []

    def test_an_event_brings_its_payload_and_metadata(self, server, client):
        name = bind_events(server)
        event = {"discriminator": name, "payload": {"said": [1, None]}}
        assert client.call("ReceiveEvent", event, metadata=[("x-via", "grpc")]) == {}
        [run] = wait_for(lambda: runs_of(server, name))
        assert run["metadata"]["annotations"]["via"] == "grpc"
        assert run["spec"]["arguments"]["parameters"] == [{"name": "said", "value": "[1,null]"}]

    def test_errors_have_the_codes_and_words_of_rest(self, server, client):
        name = server.create(spec_of())
        again = {"workflow": manifest("Workflow", name, spec_of())}
        broken = {"workflow": manifest("Workflow", "b", spec_of() | {"entrypoint": "100% é"})}
        for method, request, rest, code in (
            ("GetWorkflow", {"name": "absent"}, ("GET", "workflows/{ns}/absent"), "NOT_FOUND"),
            ("CreateWorkflow", again, ("POST", "workflows/{ns}", again), "ALREADY_EXISTS"),
            ("LintWorkflow", broken, ("POST", "workflows/{ns}/lint", broken), "INVALID_ARGUMENT"),
            ("WorkflowLogs", {"name": "no"}, ("GET", "workflows/{ns}/no/log"), "NOT_FOUND"),
        ):
            message = server.request(*rest).json()["message"]
            assert client.outcome(method, request) == (code, message)
