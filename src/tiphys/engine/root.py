"""The workflow itself: setting up, its lock, its entrypoint, its hooks and its verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import structs

from tiphys.engine import metrics, setup
from tiphys.engine.call import Call, Site
from tiphys.engine.catalog import Catalog
from tiphys.engine.effects import ReadEstimates
from tiphys.engine.errors import AUTHOR_ERRORS, SpecError
from tiphys.engine.frames import Frame
from tiphys.engine.retry_record import retry_record
from tiphys.engine.templates.body import Outcome
from tiphys.engine.templates.hooks import EXIT, Hooks
from tiphys.engine.templates.pod import STOP_PATIENCE
from tiphys.engine.values.globals import failures_text, fixed_variables
from tiphys.engine.values.slots import Slots
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.spec import keys
from tiphys.spec.locations import repository_location
from tiphys.spec.merge import with_default_metadata
from tiphys.spec.times import to_seconds
from tiphys.spec.types.status import FINISHED, STEP_TYPES, UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.types.template import NO_ARGUMENTS, LifecycleHook, WorkflowStep
from tiphys.spec.types.values import Arguments
from tiphys.spec.types.workflow_spec import WorkflowSpec

if TYPE_CHECKING:
    from tiphys.engine.run import Run

KINSHIP_LABELS = (keys.WORKFLOW_TEMPLATE, keys.CLUSTER_WORKFLOW_TEMPLATE, keys.CRON_WORKFLOW)


class Entrypoint(Call):
    __slots__ = ()

    def target(self) -> WorkflowStep:
        return WorkflowStep(template=self.run.spec.entrypoint, arguments=self.run.spec.arguments)

    written = target

    def written_arguments(self) -> Arguments:
        return NO_ARGUMENTS  # The workflow's are text that a user may have given.

    def progressed(self) -> None:
        self.run.root.wake()


class Root(Frame):
    def __init__(self, run: Run) -> None:
        super().__init__(run, ())
        self._is_set_up = self._is_checked = self._is_past_deadline = False
        self._entry: Entrypoint | None = None
        self._hooks: Hooks | None = None
        self._outcome: Outcome | None = None

    @property
    def watches_everything(self) -> bool:
        """A hook of the workflow can come true on any change."""
        return self._hooks is not None and self._hooks.is_watching

    def advance(self) -> None:
        if self._outcome is None:
            try:
                outcome = self._proceed()
            except setup.InvalidSpec as error:
                outcome = Outcome(Phase.FAILED, str(error))
            except AUTHOR_ERRORS as error:
                outcome = Outcome(Phase.ERROR, str(error))
            if outcome is None:
                return
            self.end(outcome)
        patience = max(self.run.steps.stopping.values(), default=-STOP_PATIENCE) + STOP_PATIENCE
        if self.run.now < patience:
            self.wake_at(patience)
        else:
            self.run.verdict = self._outcome

    def end(self, outcome: Outcome) -> None:
        """Nothing more will start. Whatever is still unfinished ends with the workflow."""
        run = self.run
        self._outcome = outcome
        run.queue.clear()
        run.live.clear()
        self.queued, self.alarm = False, None
        for node in list(run.nodes.by_id.values()) if run.nodes.unfinished else ():
            if node.phase not in FINISHED:
                self._abandon(node, outcome)
        self.wake()

    def _abandon(self, node: Node, outcome: Outcome) -> None:
        run = self.run
        if node.daemoned:
            phase, message = Phase.SUCCEEDED, ""
        elif node.started_at is None:
            phase, message = Phase.OMITTED, "omitted: the workflow ended before it"
        else:
            phase, message = Phase.ERROR, outcome.message or "the workflow ended before it"
        if node.type in STEP_TYPES and node.started_at and node.synchronization_status is None:
            run.steps.unfollow(node.id)
            run.steps.stop_and_await(run.steps.key_of(node))
        run.nodes.update(
            node, phase=phase, message=message, finished_at=run.timestamp, daemoned=None
        )

    def _proceed(self) -> Outcome | None:
        run = self.run
        if not self._is_set_up:
            self._set_up()
            self._is_set_up = True
        if self._entry is None:
            if not self._has_lock():
                reason = run.halt_reason(in_exit_handler=False)
                return Outcome(Phase.FAILED, reason) if reason else None
            self._start()
        assert self._entry is not None
        self._watch_deadline()
        node = self._entry.node
        if node is None:
            return None
        if node.type == NodeType.SKIPPED and node.phase == Phase.ERROR:
            return Outcome(Phase.ERROR, f"error in entry template execution: {node.message}")
        if node.daemoned:
            self._entry.dismiss()
        hooks = self._hooks = self._hooks or self._make_hooks(node)
        run.globals.set("workflow.status", _status_of(node.phase))
        if not hooks.advance() or node.phase not in FINISHED or run.is_suspended():
            return None
        return self._verdict(node, hooks)

    def _verdict(self, node: Node, hooks: Hooks) -> Outcome:
        exit_handler = hooks.exit_call.node if hooks.exit_call else None
        if exit_handler and exit_handler.type == NodeType.SKIPPED and exit_handler.message:
            return Outcome(
                Phase.ERROR, f"error in exit template execution : {exit_handler.message}"
            )
        if node.phase in UNSUCCESSFUL:
            is_stopped = self.run.is_shutting_down(in_exit_handler=False)
            reason = self.run.halt_reason(in_exit_handler=False) if is_stopped else None
            return Outcome(node.phase, reason or node.message)
        if exit_handler is not None and exit_handler.phase in UNSUCCESSFUL:
            return Outcome(exit_handler.phase, exit_handler.message)
        return Outcome(Phase.ERROR, hooks.error) if hooks.error else Outcome(Phase.SUCCEEDED)

    def _set_up(self) -> None:
        """Runs on every load. It may park at each lookup, and then runs again from its start."""
        run, workflow = self.run, self.run.workflow
        run.retry_record = retry_record(workflow.metadata)
        run.restrictions.enforce()
        # A run is stored with a phase once it has been set up, whatever an annotation claims.
        begun = workflow.status.phase and workflow.metadata.annotations.get(keys.BEGUN_RUN)
        is_beginning = begun != str(run.number)
        spec = setup.joined_spec(run, is_beginning=is_beginning)
        run.spec = spec  # For the clean-up, should this fail.
        if is_beginning and not self._is_checked:
            setup.check(run)
            self._is_checked = True
            self._label(spec)
        try:
            fixed = fixed_variables(run, spec)
        except SpecError as error:
            raise setup.InvalidSpec(f"failed to set global parameters: {error}") from None
        header = Slots(structs.replace(spec, templates=[]))
        if spec.workflow_metadata is not None:
            wanted = Slots(spec.workflow_metadata).fill(lambda text: expand(text, fixed))
            setup.refuse_own_keys(wanted.annotations, wanted.labels, wanted.labels_from)
            if is_beginning:
                setup.apply_metadata(workflow, wanted, fixed)
        resolved = header.fill(lambda text: expand(text, fixed))
        run.spec = structs.replace(resolved, templates=spec.templates)
        run.globals.parent = fixed
        run.catalog = Catalog(run, run.spec)
        if is_beginning or run.restrictions.has_dropped_copies:
            self._store_copies(spec)
        if is_beginning:
            self._begin_run()
        status = workflow.status
        stored = status.artifact_repository_ref
        repository = stored.artifact_repository if stored else None
        run.repository = repository_location(repository, run.number)
        run.claims, volumes = setup.claims_for(workflow, resolved)
        status.persistent_volume_claims = volumes
        run.settings = Slots(
            structs.replace(
                resolved,
                volumes=[*resolved.volumes, *volumes],
                arguments=NO_ARGUMENTS,
                template_defaults=None,
                hooks={},
                metrics=None,
                workflow_metadata=None,
            )
        )

    def _label(self, spec: WorkflowSpec) -> None:
        workflow, defaults = self.run.workflow, self.run.config.workflow_defaults
        if defaults is not None:
            joined = with_default_metadata(workflow.metadata, defaults.metadata)
            workflow.metadata.labels = joined.labels
            workflow.metadata.annotations = joined.annotations
        if reference := spec.workflow_template_ref:
            is_cluster = reference.cluster_scope
            label = keys.CLUSTER_WORKFLOW_TEMPLATE if is_cluster else keys.WORKFLOW_TEMPLATE
            workflow.metadata.labels[label] = reference.name[:63].rstrip("-.")

    def _store_copies(self, spec: WorkflowSpec) -> None:
        """Of what the run takes from other objects, so that later edits of those don't reach it."""
        run, status = self.run, self.run.workflow.status
        if status.artifact_repository_ref is None:
            reference = run.spec.artifact_repository_ref
            status.artifact_repository_ref = setup.find_repository(run, reference)
        run.catalog.store_referenced(run.spec)
        defaults = run.config.workflow_defaults
        if spec.workflow_template_ref is not None or (defaults and defaults.spec):
            status.stored_workflow_template_spec = structs.replace(spec, shutdown="")

    def _begin_run(self) -> None:
        """What is done once for each run, a retry's too."""
        run, workflow = self.run, self.run.workflow
        status, metadata = workflow.status, workflow.metadata
        if label := next((label for label in KINSHIP_LABELS if label in metadata.labels), None):
            status.estimated_duration = run.need(ReadEstimates(label, metadata.labels[label]))
        status.synchronization = None
        for node in list(run.nodes.by_id.values()):
            if node.phase not in FINISHED:
                # Its arguments may have been changed. If it is Pending, it has yet to run.
                started_at = None if node.phase == Phase.PENDING else node.started_at
                run.nodes.update(node, inputs=None, started_at=started_at, finished_at=None)
        metadata.annotations.setdefault(keys.POD_NAME_FORMAT, "v2")
        metadata.annotations[keys.BEGUN_RUN] = str(run.number)
        run.is_beginning = True

    def _has_lock(self) -> bool:
        run = self.run
        try:
            if run.locks.acquire(self, None, run.spec.synchronization):
                return True
        except SpecError as error:
            message = f"Failed to acquire the synchronization lock. {error}"
            raise setup.InvalidSpec(message) from None
        if run.workflow.status.phase != Phase.RUNNING:
            run.set_phase(Phase.PENDING)
        return False

    def _start(self) -> None:
        run, status = self.run, self.run.workflow.status
        if status.started_at is None:
            status.started_at, run.started = run.timestamp, run.now
        else:
            run.started = to_seconds(status.started_at)
        status.message = ""
        run.set_phase(Phase.RUNNING)
        run.globals.set("workflow.status", Phase.RUNNING)
        run.tick()
        if run.spec.active_deadline_seconds is not None:
            run.deadline = run.started + run.spec.active_deadline_seconds
        if status.outputs is not None:
            run.publish_outputs(status.outputs)
        if run.spec.metrics is not None:
            metrics.emit_for_node(run, run.spec.metrics, None, run.started)
        name = run.workflow.metadata.name
        self._entry = Entrypoint(run, (0,), name, Site(None, run.catalog.own_scope))
        self._entry.wake()

    def _watch_deadline(self) -> None:
        run = self.run
        if run.deadline is None or self._is_past_deadline:
            return
        if run.now < run.deadline:
            self.wake_at(run.deadline)
            return
        self._is_past_deadline = True
        for call in run.live:
            call.wake()

    def _make_hooks(self, node: Node) -> Hooks:
        run = self.run
        hooks = run.spec.hooks
        if run.spec.on_exit:
            hooks = hooks | {EXIT: LifecycleHook(template=run.spec.on_exit)}
        watches_failures = any("failures" in hook.expression for hook in hooks.values())

        def scope(phase: str) -> Scope:
            if watches_failures or node.phase in FINISHED:
                run.globals.set("workflow.failures", failures_text(run.workflow))
            return Scope({"workflow.status": _status_of(phase)}, run.globals)

        if hooks:
            run.globals.set("workflow.failures", '"null"')
        return Hooks(self, Site(None, run.catalog.own_scope), node, hooks, scope)


def _status_of(phase: str) -> str:
    return Phase.SUCCEEDED if phase in (Phase.SKIPPED, Phase.OMITTED) else phase
