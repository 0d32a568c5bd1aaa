"""Every call of Hera's services, and the classes that are built on them."""

import inspect

import pytest
from hera import workflows as hera
from hera.events import models as event_models
from hera.events.service import EventsService
from hera.exceptions import AlreadyExists, BadRequest, NotFound
from hera.workflows import models

from tests.support.server.api_suite import bind_events, runs_of
from tests.support.server.harness import paused, unique, wait_for

LINKS = {"get_workflow_link", "get_cron_workflow_link", "close"}  # They call nothing.


def recording(kind, server):
    """A service whose `uncalled` are the calls that have not been made, and `answer` its last."""

    class Recording(kind):
        uncalled = {name for name in vars(kind) if not name.startswith("_")} - LINKS

        def _request(self, method, **details):
            self.uncalled.discard(inspect.currentframe().f_back.f_code.co_name)
            self.answer = super()._request(method, **details)
            return self.answer

    return Recording(
        host=server.url, token=server.token, namespace=server.namespace, verify_ssl=False
    )


def needs_a_cluster(call):
    """tests/support/server/events_suite.py makes these calls of the EventsService."""
    return "sensor" in call or "event_source" in call or call == "watch_events"


def step(script, **fields):
    return hera.Container(name="main", image="busybox", command=["sh", "-c", script], **fields)


class Hera:
    @pytest.mark.filterwarnings("ignore:The `json` method is deprecated")
    def test_every_call(self, server):
        service = recording(hera.WorkflowsService, server)
        common = {"workflows_service": service, "namespace": server.namespace, "entrypoint": "main"}
        self.about(service)
        self.artifacts_and_logs(server, service, common)
        self.steering_and_archive(server, service)
        self.stored_kinds(server, service, common)
        self.limits(server, service)
        assert service.uncalled == set()

    @pytest.mark.filterwarnings("ignore:The `json` method is deprecated")
    def test_the_events_service(self, server):
        service, hook = recording(EventsService, server), bind_events(server)
        self.about(service)
        service.receive_event(hook, event_models.Item({"said": "by Hera"}))
        [run] = runs_of(server, hook)
        assert run["spec"]["arguments"]["parameters"][0]["value"] == "by Hera"
        workflows = recording(hera.WorkflowsService, server)
        common = {"workflows_service": workflows, "namespace": server.namespace}
        self.artifacts(server, service, self.run_with_artifacts(server, common))
        assert all(map(needs_a_cluster, service.uncalled)), service.uncalled

    def about(self, service):
        assert service.get_version().git_tag.startswith("v4.")
        assert service.get_info().modals["feedback"] is False
        assert service.get_user_info().email is None

    def run_with_artifacts(self, server, common):
        given = hera.RawArtifact(name="given", path="/tmp/given", data="raw text")
        made = hera.Artifact(name="made", path="/tmp/made", archive=hera.NoneArchiveStrategy())
        with hera.Workflow(generate_name="hera-", **common | {"entrypoint": "main"}) as workflow:
            step("echo hello; echo made text >/tmp/made", inputs=[given], outputs=[made])
        workflow.lint()
        server.wait_for_end(workflow.create().metadata.name)  # Hera fails on one not yet begun.
        done = workflow.wait(poll_interval=0)
        assert done.status.phase == "Succeeded"
        return done.metadata

    def artifacts_and_logs(self, server, service, common):
        name = (metadata := self.run_with_artifacts(server, common)).name
        [listed] = service.list_workflows(field_selector=f"metadata.name={name}").items
        assert listed.status.nodes[name].phase == "Succeeded"
        assert not service.list_workflows(label_selector=unique("absent")).items
        # Hera reads a stream as one JSON value, so the step prints one line.
        service.workflow_logs(name, container="main")
        service.pod_logs(name, name, container="main")
        self.artifacts(server, service, metadata)
        with pytest.raises(NotFound):
            service.get_workflow("absent")
        with pytest.raises(BadRequest, match="undefined"):
            hera.Workflow(name="broken", **common).create()

    def artifacts(self, server, service, metadata):
        name, uid = metadata.name, metadata.uid
        assert "made text" in service.get_output_artifact(name, name, "made")
        assert "raw text" in service.get_input_artifact(name, name, "given")
        assert "made text" in service.get_artifact_file("workflows", name, name, "made", "outputs")
        server.archive_only(name)
        assert "made text" in service.get_output_artifact_by_uid(uid, name, "made")
        assert "raw text" in service.get_input_artifact_by_uid(uid, name, "given")

    def steering_and_archive(self, server, service):
        label = unique("label")
        name = server.wait_for_gate(server.create(paused(), labels={label: "x"}))
        assert service.suspend_workflow(name, models.WorkflowSuspendRequest()).spec.suspend
        answer = models.WorkflowSetRequest(
            node_field_selector="displayName=gate", output_parameters='{"answer": "yes"}'
        )
        service.set_workflow(name, answer)
        service.resume_workflow(name, models.WorkflowResumeRequest())
        assert server.wait_for_end(name)["status"]["phase"] == "Succeeded"
        copy = service.resubmit_workflow(name, models.WorkflowResubmitRequest()).metadata.name
        service.stop_workflow(server.wait_for_gate(copy), models.WorkflowStopRequest())
        server.wait_for_end(copy)
        assert not service.retry_workflow(copy, models.WorkflowRetryRequest()).status.finished_at
        service.terminate_workflow(server.wait_for_gate(copy), models.WorkflowTerminateRequest())
        assert server.wait_for_end(copy)["status"]["phase"] == "Failed"

        uid = server.archive_only(copy)
        wait_for(lambda: len(service.list_archived_workflows(label_selector=label).items) == 2)
        assert service.get_archived_workflow(uid).metadata.name == copy
        assert label in service.list_archived_workflow_label_keys().items
        assert service.list_archived_workflow_label_values(label_selector=label).items == ["x"]
        again = service.resubmit_archived_workflow(uid, models.ResubmitArchivedWorkflowRequest())
        retried = service.retry_archived_workflow(uid, models.RetryArchivedWorkflowRequest())
        assert retried.metadata.name == copy != again.metadata.name
        service.delete_archived_workflow(uid)
        for each in (again, retried):
            service.delete_workflow(each.metadata.name)

    def stored_kinds(self, server, service, common):
        name, everywhere = unique("hera"), {k: v for k, v in common.items() if k != "namespace"}
        kinds = [
            (hera.WorkflowTemplate(name=name, **common), service.list_workflow_templates),
            (
                hera.ClusterWorkflowTemplate(name=name, **everywhere),
                service.list_cluster_workflow_templates,
            ),
            (
                hera.CronWorkflow(name=name, schedules=["0 0 29 2 *"], **common),
                service.list_cron_workflows,
            ),
        ]
        for stored, list_them in kinds:
            with stored:
                hera.Suspend(name="main", duration="0")
            stored.lint()
            stored.create()
            with pytest.raises(AlreadyExists):
                stored.create()
            stored.annotations = {"edited": "yes"}
            try:
                stored.update()
            except AlreadyExists:  # The controller wrote a new CronWorkflow's status meanwhile.
                stored.update()
            assert stored.get().metadata.annotations["edited"] == "yes"
            assert name in [each.metadata.name for each in list_them().items]
        wanted = models.WorkflowSubmitRequest(resource_kind="WorkflowTemplate", resource_name=name)
        run = service.submit_workflow(wanted).metadata.name
        assert server.wait_for_end(run)["status"]["phase"] == "Succeeded"
        assert service.suspend_cron_workflow(name, models.CronWorkflowSuspendRequest()).spec.suspend
        assert not service.resume_cron_workflow(
            name, models.CronWorkflowResumeRequest()
        ).spec.suspend
        service.delete_workflow_template(name)
        service.delete_cluster_workflow_template(name)
        service.delete_cron_workflow(name)

    def limits(self, server, service):
        for kind in ("CONFIGMAP", "DATABASE"):
            place = {"type": kind, "cm_name": "hera-limits"}
            service.create_sync_limit(models.CreateSyncLimitRequest(key="k", limit=1, **place))
            service.update_sync_limit("k", models.UpdateSyncLimitRequest(limit=4, **place))
            service.get_sync_limit("k", type_=kind, cm_name="hera-limits")  # It drops the answer.
            assert server.call("GET", "sync/{ns}/k", type=kind, cmName="hera-limits")["limit"] == 4
            service.delete_sync_limit("k", type_=kind, cm_name="hera-limits")
