"""Argo Events' kinds in the API, on a cluster that has their CRDs."""

import pytest

from tests.support.server.harness import unique

KINDS = [("sensors", "sensor", "Sensor"), ("event-sources", "eventsource", "EventSource")]


class ArgoEvents:
    @pytest.mark.parametrize(("path", "key", "kind"), KINDS)
    def test_an_object_is_created_listed_watched_updated_and_deleted(self, server, path, key, kind):
        name, spec = unique("events"), {"of": {"a later version": [1, None]}}
        every, one = f"{path}/{{ns}}", f"{path}/{{ns}}/{name}"
        only = {"listOptions__labelSelector": name}
        given = {"metadata": {"name": name, "labels": {name: "x"}}, "spec": spec}
        server.call("POST", every, {key: given, "createOptions": {"dryRun": ["All"]}})
        assert server.names(every, **only) == []
        made = server.call("POST", every, {key: given})
        assert (made["kind"], made["spec"]) == (kind, spec)
        server.call("POST", every, {key: given}, status=409)
        server.call("POST", every, {key: {"metadata": []}}, status=400)
        listed = server.call("GET", every, **only)
        assert listed["items"] == [made] == [server.call("GET", one)]

        with server.stream(f"stream/{every}", **only) as changes:
            assert next(changes) == {"type": "ADDED", "object": made}
        updated = server.call("PUT", one, {key: made | {"spec": {"replicas": 2}}})
        server.call("PUT", one, {key: made}, status=409)
        server.call("DELETE", one, deleteOptions__preconditions__uid="other", status=409)
        server.call("DELETE", one, deleteOptions__dryRun="All")
        server.call("DELETE", one)
        server.call("GET", one, status=404)
        since = {"listOptions__resourceVersion": listed["metadata"]["resourceVersion"]}
        with server.stream(f"stream/{every}", **only, **since) as changes:
            assert next(changes) == {"type": "MODIFIED", "object": updated}
            assert next(changes)["type"] == "DELETED"
