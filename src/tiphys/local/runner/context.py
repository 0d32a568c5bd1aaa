"""What the workflows of one `tiphys` process share."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from tiphys.base.errors import PortError
from tiphys.local.runner.admission.queue import Admission
from tiphys.local.runner.isolations.isolation import Isolation
from tiphys.local.runner.kubelet.sources import Kind, Sources
from tiphys.local.runner.link import Link
from tiphys.ports.given import Given
from tiphys.ports.settings import Settings
from tiphys.ports.store import Store
from tiphys.spec.types.base import ObjectMeta
from tiphys.stores.given import WorkflowReader

_COLLECTING_AT_ONCE = 8


class RunnerContext:
    def __init__(self, home: Path, store: Store, settings: Settings, given: Given) -> None:
        self.home, self.store, self.settings, self.given = home, store, settings, given
        self.admission = Admission(home)
        self.collecting = asyncio.Semaphore(_COLLECTING_AT_ONCE)
        self._isolations: dict[str, Isolation] = {}
        self._link: Link | None = None
        self._workflows = 0

    def isolation(self, runner: str) -> Isolation:
        if runner not in self._isolations:
            self._isolations[runner] = _new_isolation(runner)
        return self._isolations[runner]

    async def read_sources(
        self, workflow: ObjectMeta, wanted: Iterable[tuple[Kind, str]]
    ) -> Sources:
        sources = Sources()
        reader = WorkflowReader(workflow, self.given, self.store)
        await sources.read(reader, workflow.namespace, wanted)
        return sources

    def link(self) -> Link:
        if self._link is None or not self._link.is_open:
            self._link = Link(self.home)
        return self._link

    def hurry_stop(self, folder: str, *, force: bool) -> None:
        """Our own supervisor need not wait to come upon the step's stop file."""
        if self._link:
            self._link.stop(folder, force=force)

    def workflow_opened(self) -> None:
        self._workflows += 1

    def workflow_closed(self) -> None:
        """With nothing to drive, let the supervisor end after its last step."""
        self._workflows -= 1
        if not self._workflows and self._link:
            self._link.close()


def _new_isolation(runner: str) -> Isolation:
    if runner == "sandbox":
        from tiphys.local.runner.isolations.sandbox import SandboxIsolation

        return SandboxIsolation()
    if runner == "host":
        from tiphys.local.runner.isolations.host import HostIsolation

        return HostIsolation()
    if runner in ("docker", "podman"):
        from tiphys.local.runner.isolations.container import ContainerIsolation

        return ContainerIsolation(runner)
    raise PortError(f"unknown runner {runner!r}: use sandbox, host, docker or podman")
