"""What a template sees of the run that it is in. It cannot drive that run, or end it."""

from tiphys.engine.catalog import Catalog
from tiphys.engine.frames import Frame, Gate
from tiphys.engine.locks import Locks
from tiphys.engine.recursion import Recursion
from tiphys.engine.retry_record import RetryRecord
from tiphys.engine.state import RunState
from tiphys.engine.step_tracker import StepTracker
from tiphys.engine.values.slots import Slots
from tiphys.spec.config.settings import Config
from tiphys.spec.types.artifact import ArtifactLocation
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.workflow_spec import WorkflowSpec


class Context(RunState):
    def __init__(self, workflow: Workflow, config: Config) -> None:
        super().__init__(workflow, config)
        self.locks = Locks(self)
        self.steps = StepTracker(self)
        self.recursion = Recursion(self.nodes.by_id)
        self.live: dict[Frame, None] = {}  # The calls that the workflow's deadline wakes.
        self.gate = Gate(self.queue, self._has_room)
        self.nodes.pods.on_release = self.gate.reconsider
        # These are replaced when the run is set up.
        self.catalog = Catalog(self, WorkflowSpec())
        self.settings = Slots(WorkflowSpec())
        self.retry_record = RetryRecord()
        self.repository = ArtifactLocation()
        self.claims: list[KubeObject] = []

    def _has_room(self) -> bool:
        limit = self.spec.parallelism
        return not self.is_suspended() and (not limit or self.nodes.pods.is_below(limit))
