import json

import pytest

from tiphys.kube.store.stored_form import read_object
from tiphys.kube.store.workflow_writer import Packing, WorkflowWriter
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import WorkflowStatus


@pytest.mark.parametrize(("phase", "end"), [("Running", None), ("Failed", "2030-01-01T00:00:00Z")])
async def test_a_workflow_that_has_begun_always_has_the_key_finished_at(phase, end):
    workflow = Workflow(status=WorkflowStatus(phase=phase, finished_at=end))
    body = await WorkflowWriter(Packing(), b"{}").encode(workflow, None)
    assert json.loads(body)["status"] == {"phase": phase, "finishedAt": end}
    assert read_object(body, Workflow) == (workflow, "")
