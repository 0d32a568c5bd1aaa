"""Sees one workflow through to its end, whatever goes wrong on the way."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tiphys.base.backoff import Backoff, persist
from tiphys.base.call_limiter import CallLimiter
from tiphys.base.errors import Conflict, Forbidden, NotFound, PortError, Unavailable, Unusable
from tiphys.controller.context import ControllerContext
from tiphys.controller.observability.unanswered_saves import UnansweredSaves
from tiphys.controller.operation import Operation
from tiphys.engine.locks import parallelism_locks, stored_holdings, stored_waiters
from tiphys.engine.state import run_number
from tiphys.engine.workflow.ending import mark_deleted, mark_finished
from tiphys.expressions.durations import parse_duration
from tiphys.operations.take_over import is_left_by_argo, take_over
from tiphys.ports.store import Change, is_older
from tiphys.spec import keys
from tiphys.spec.causes import other_cause
from tiphys.spec.config.settings import Config
from tiphys.spec.deletion import is_going
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Phase

_LONGEST_PAUSE_SECONDS = 30


class Reconciler:
    def __init__(
        self,
        context: ControllerContext,
        namespace: str,
        name: str,
        loading: CallLimiter,
        on_first_load: Callable[[], None] = lambda: None,
    ) -> None:
        self._context = context
        self._namespace = namespace
        self._name = name
        self._loading = loading
        self._on_first_load = on_first_load
        self._metadata: ObjectMeta | None = None
        self._news: list[Change] = []
        self._operation: Operation | None = None
        self._driven_uid = ""
        self._unanswered = UnansweredSaves()
        self._holds_locks = False  # As far as its last drive knew.
        # Why the workflow cannot go on. It is ended properly if that works, and bluntly if not.
        self._fatal: list[str] = []

    def notice(self, change: Change) -> None:
        self._news = [*self._news[-1:], change]
        if self._operation is not None:
            self._operation.wake()

    def is_outdated(self) -> bool:
        """Whether the watch has told of anything but our own writes and older ones."""
        own = self._metadata
        self._news = [
            change
            for change in self._news
            if own is None
            or change.deleted
            or change.metadata.uid != own.uid
            or not (
                (version := change.metadata.resource_version) == own.resource_version
                or is_older(version, own.resource_version)
            )
        ]
        return bool(self._news)

    def has_successor(self) -> bool:
        return self.is_outdated() and not self._news[-1].deleted

    async def keep(self) -> Workflow | None:
        """The finished workflow, or None if it was deleted."""
        backoff = Backoff(self._context.random, cap=_LONGEST_PAUSE_SECONDS)
        try:
            while True:
                version = self._metadata and self._metadata.resource_version
                try:
                    return await self._load_and_drive()
                except Conflict:
                    await asyncio.sleep(0)
                except Exception as error:
                    self._context.listener.fault(self._metadata, error)
                    if not isinstance(error, Unavailable):
                        self._on_first_load()  # It must not keep every lock from being granted.
                    if version != (self._metadata and self._metadata.resource_version):
                        backoff.reset()
                    await backoff.wait(error)
        finally:
            self._on_first_load()
            if self._metadata is not None:
                self._context.listener.left(self._metadata)

    async def _load_and_drive(self) -> Workflow | None:
        context = self._context
        workflow = await self._load()
        if workflow is None:
            return None
        if workflow.metadata.uid == self._driven_uid:
            # A save may have landed though it got no answer, and nobody has been told of it.
            context.listener.saved(workflow, workflow.status.nodes)
            for sample in self._unanswered.take_landed(workflow):
                context.listener.metric(workflow.metadata, sample)
        if workflow.status.phase in COMPLETED or len(self._fatal) > 1:
            return await self._close(workflow)
        if is_left_by_argo(workflow):
            await context.store.edit(Workflow, self._namespace, self._name, take_over)
            raise Conflict("it is loaded again as it was stored")
        # `argo retry` clears the phase. Kubeflow sets it to Running, in a run that has not begun.
        run = str(run_number(workflow.metadata))
        has_begun = workflow.metadata.annotations.get(keys.BEGUN_RUN, run) == run
        if workflow.status.nodes and not (workflow.status.phase and has_begun):
            await self._complete_reopening(workflow)
        config = await context.config_of(workflow.metadata)
        holdings = context.locks.restore(workflow, config)
        await self._fence(workflow, config)
        self._on_first_load()
        if not workflow.status.phase and config.initial_delay:
            await asyncio.sleep(parse_duration(config.initial_delay))
        context.listener.loaded(workflow)
        self._driven_uid = workflow.metadata.uid
        try:
            self._operation = Operation(
                context, workflow, config, holdings, self._unanswered, self.is_outdated
            )
            if self._fatal:
                self._operation.run.abort(self._fatal[0], context.clock())
            await self._operation.to_the_end()
        except NotFound:
            raise Conflict("the workflow is gone") from None
        except (Conflict, Unavailable, Unusable, Forbidden):
            raise
        except Exception as error:
            is_ours = not isinstance(error, PortError)
            self._fatal.append(f"{type(error).__name__}: {error}" if is_ours else str(error))
            raise
        finally:
            self._operation, self._holds_locks = None, bool(stored_holdings(workflow))
        context.locks.forget(self._namespace, self._name)
        context.lookups.estimator.note_end(workflow)
        return workflow

    async def _complete_reopening(self, workflow: Workflow) -> None:
        """`argo retry` rewrites the workflow itself, and leaves its daemons and hooks finished."""
        from tiphys.operations.carry_on import complete_reopening

        def store(stored: Workflow) -> None:
            if stored.metadata.resource_version != workflow.metadata.resource_version:
                raise Conflict("the workflow has been changed from outside")
            stored.status.nodes = workflow.status.nodes

        if complete_reopening(workflow, self._context.clock()):
            await self._context.store.edit(Workflow, self._namespace, self._name, store)
            raise Conflict("it is loaded again as it was stored")

    async def _fence(self, workflow: Workflow, config: Config) -> None:
        """Make a grant that an earlier leader sent meet a conflict, before we grant any lock."""
        context = self._context
        if context.locks.restored.is_set() or not context.former_leader_may_act():
            return
        phase, slots = workflow.status.phase, parallelism_locks(config, self._namespace)
        if phase == Phase.PENDING or (slots and not phase) or stored_waiters(workflow):
            workflow.metadata.annotations[keys.FENCE] = workflow.metadata.resource_version
            await self._loading.run(lambda: context.store.save(workflow, ()))

    async def _read(self) -> Workflow | None:
        self._news = []
        try:
            return await self._context.store.get(Workflow, self._namespace, self._name)
        except NotFound:
            return None

    async def _load(self) -> Workflow | None:
        context, earlier = self._context, self._metadata
        workflow = await self._loading.run(self._read)
        if earlier is not None and (workflow is None or workflow.metadata.uid != earlier.uid):
            context.listener.deleted(earlier)
            await self._remove(earlier)
            context.listener.left(earlier)
            self._metadata, self._fatal = None, []
            self._unanswered.clear()
        if workflow is None:
            return None
        self._metadata = workflow.metadata
        if is_going(workflow.metadata) and workflow.status.phase not in COMPLETED:
            context.listener.deleted(workflow.metadata)
            await self._remove(workflow.metadata)
            if keys.ARTIFACT_GC_FINALIZER in workflow.metadata.finalizers:
                await self._end_deleted(workflow.metadata)
            return None
        return workflow

    async def _end_deleted(self, deleted: ObjectMeta) -> None:
        """It stays until its artifacts are gone, which may be long, and must not look alive."""

        def end(stored: Workflow) -> None:
            if stored.metadata.uid == deleted.uid and stored.status.phase not in COMPLETED:
                mark_deleted(stored, self._context.clock())

        with suppress(NotFound):
            await self._context.store.edit(Workflow, self._namespace, self._name, end)

    async def _remove(self, metadata: ObjectMeta) -> None:
        # A container runs on through its grace period, and must not meet the next holder.
        remove = partial(self._context.runner.remove, metadata, wait=self._holds_locks)
        self._holds_locks = False
        try:
            await persist(remove, self._context.random)
        except PortError as error:
            self._context.listener.fault(metadata, error)
        self._context.locks.forget(self._namespace, self._name)

    async def _close(self, workflow: Workflow) -> Workflow:
        """Mark it completed with the smallest write that will do. A final phase stays as it is."""
        context = self._context
        config = await context.config_of(workflow.metadata)

        def close(stored: Workflow) -> None:
            status = stored.status
            if stored.metadata.resource_version != workflow.metadata.resource_version:
                raise Conflict("the workflow has been changed from outside")
            if status.phase in COMPLETED:
                stored.metadata.labels |= {keys.PHASE: status.phase, keys.COMPLETED: "true"}
                return
            status.phase, status.nodes = Phase.ERROR, {}
            message = f"{self._fatal[0]} (its nodes could not be kept)"
            mark_finished(stored, stored.spec, config, other_cause(message), context.clock())

        if workflow.status.phase not in COMPLETED:
            await self._remove(workflow.metadata)
        is_labelled = workflow.metadata.labels.get(keys.COMPLETED) == "true"
        if workflow.status.phase not in COMPLETED or not is_labelled:
            workflow = await context.store.edit(Workflow, self._namespace, self._name, close)
            self._metadata = workflow.metadata
        context.locks.forget(self._namespace, self._name)
        return workflow
