"""Argo Events' kinds in the API, on a cluster that has their CRDs.

The fixture `run_pod` takes a name, labels and lines, and returns once the pod has printed them.
"""

import pytest
from hera.events import models
from hera.events.service import EventsService
from hera.exceptions import NotFound

from tests.support.server.harness import unique
from tests.support.server.hera_suite import needs_a_cluster, recording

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

    @pytest.mark.slow
    @pytest.mark.filterwarnings("ignore:The `json` method is deprecated")
    def test_heras_calls(self, server, run_pod):
        """Hera reads a stream as one JSON value and drops its result, so each has one."""
        service, name = recording(EventsService, server), unique("hera")
        metadata = {"name": name, "labels": {name: "x"}}
        dependency = {"name": "d", "eventSourceName": name, "eventName": "tick"}
        triggers = [{"template": {"name": "t", "log": {"intervalSeconds": "20"}}}]
        specs = {
            "event_source": {"calendar": {"tick": {"interval": "10s", "schedule": ""}}},
            "sensor": {"dependencies": [dependency], "triggers": triggers},
        }
        run_pod(name, {"sensor-name": name, "eventsource-name": name}, ["started"])
        for kind, spec in specs.items():
            title = kind.title().replace("_", "")

            def call(pattern, *arguments, kind=kind, **options):
                return getattr(service, pattern.format(kind))(*arguments, **options)

            given = {kind: getattr(models, title)(metadata=metadata, spec=spec)}
            made = call("create_{}", getattr(models, f"Create{title}Request")(**given))
            assert call("list_{}s", label_selector=name).items == [made]
            call("watch_{}s", label_selector=name, timeout_seconds="3")
            assert service.answer.json()["result"]["object"]["metadata"]["name"] == name
            call("{}s_logs", name=name, tail_lines="1")
            assert service.answer.json()["result"]["msg"] == "started"
            made.spec.replicas = 2
            call("update_{}", name, getattr(models, f"Update{title}Request")(**{kind: made}))
            assert call("get_{}", name).spec.replicas == 2
            call("delete_{}", name)
            with pytest.raises(NotFound):
                call("get_{}", name)
            assert not call("list_{}s", label_selector=name).items

        about = {"kind": "Pod", "name": name, "namespace": server.namespace}
        event = {"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about}
        server.apply(event)
        with pytest.raises(ValueError, match="selector"):  # Hera expects a binding's `event`.
            service.watch_events(label_selector=name, timeout_seconds="3")
        assert service.answer.json()["result"]["involvedObject"] == about
        assert not any(map(needs_a_cluster, service.uncalled)), service.uncalled
