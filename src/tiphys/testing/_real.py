"""Steps that run for real, one at a time, under the runner of `tiphys run` in a passing home."""

import asyncio
import os
import tempfile
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from tiphys.controller.settings import SharedSettings
from tiphys.local.detection import choose_runner
from tiphys.local.runner import LocalRunner
from tiphys.local.store import SqliteStore
from tiphys.local.supervisor.removal import remove_tree
from tiphys.ports.errors import AlreadyExists, NotFound, PortError
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec import keys
from tiphys.spec.base import ObjectMeta
from tiphys.spec.config import Config
from tiphys.spec.kinds import ConfigMap, Resource, Secret
from tiphys.spec.status import COMPLETED
from tiphys.testing._errors import faulty

T = TypeVar("T")


class RealSteps:
    """Its event loop has a thread to itself, since the test may be running one of its own."""

    def __init__(self, workflow: ObjectMeta, objects: Iterable[Resource], config: Config) -> None:
        try:
            runner = choose_runner(os.environ.get("TIPHYS_RUNNER") or "auto")
        except PortError as error:
            advice = str(error).replace("--runner host", "TIPHYS_RUNNER=host")
            raise faulty(f"cannot run a step for real: {advice}") from None
        self._home = Path(tempfile.mkdtemp(prefix="tiphys-test-"))
        # A container engine names what it makes after the UID, and tests may run side by side.
        annotations = workflow.annotations | {keys.RUNNER: runner}
        uid = os.urandom(16).hex()
        self._workflow = structs.replace(workflow, annotations=annotations, uid=uid)
        self._reports: dict[str, StepReport] = {}
        self._news = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._loop.run_forever)
        self._call(self._open(objects, config))

    def run(self, step: Step) -> tuple[StepReport, str]:
        """Its final report and its log. A daemon is left running once it is ready."""
        return self._call(self._run(structs.replace(step, workflow=self._workflow, deadline=None)))

    def stop(self, key: StepKey) -> None:
        self._loop.call_soon_threadsafe(lambda: self._steps.stop(key, force=True))

    def close(self) -> None:
        try:
            self._call(self._close())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.shutdown()
            self._loop.close()
            remove_tree(str(self._home))

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C.

    async def _open(self, objects: Iterable[Resource], config: Config) -> None:
        self._store = SqliteStore(self._home)
        self._runner = LocalRunner(self._home, self._store, SharedSettings(config))
        self._steps = self._runner.open(self._workflow, 1, self._note)
        for each in objects:
            if isinstance(each, ConfigMap | Secret):
                metadata = structs.replace(each.metadata, namespace=self._workflow.namespace)
                with suppress(AlreadyExists):
                    await self._store.create(structs.replace(each, metadata=metadata))

    def _note(self, report: StepReport) -> None:
        self._reports[report.node_id] = report
        self._news.set()

    async def _run(self, step: Step) -> tuple[StepReport, str]:
        self._steps.start(step)
        while True:
            report = self._reports.get(step.node_id)
            if report and (report.phase in COMPLETED or (report.ready and step.template.daemon)):
                break
            self._news.clear()
            await self._news.wait()
        lines = []
        with suppress(NotFound):
            lines = [line.text async for line in self._runner.read_log(self._workflow, step.name)]
        return report, "\n".join(lines)

    async def _close(self) -> None:
        await self._runner.remove(self._workflow)
        await self._steps.close()
        self._store.close()
