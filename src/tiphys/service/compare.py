"""`diff` on any Backend: the comparison, with the contents of the artifacts that can be read."""

import asyncio
import tempfile
import time
from pathlib import Path

from tiphys.artifacts.digests import digests_of
from tiphys.artifacts.errors import ArtifactError
from tiphys.base.errors import PortError, TooLarge
from tiphys.results.diff import Comparison, Content, Diff, Place
from tiphys.service.backend import Backend
from tiphys.service.fetching import fetch, request_for
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import Workflow


class ArtifactBudget:
    """What one comparison may spend on artifacts, packed and unpacked bytes together."""

    def __init__(self, each: int, total: int | None = None, seconds: float | None = None) -> None:
        self._each, self._left, self._used = each, total, 0
        self.deadline = None if seconds is None else asyncio.get_running_loop().time() + seconds

    def begin_artifact(self) -> None:
        self._used = 0
        self.count(0)

    def count(self, size: int) -> None:
        self._used += size
        if self._left is not None:
            self._left -= size
            if self._left < 0:
                raise TooLarge("the runs have more artifacts than are compared here")
        if self._used > self._each:
            raise TooLarge(f"reading it takes more than {self._each >> 20:,} MiB")


async def compare_stored(
    backend: Backend, left: Workflow, right: Workflow, budget: ArtifactBudget | None
) -> Diff:
    """Without an budget, no artifact is read."""
    comparison = Comparison(left, right)
    contents: dict[Place, Content] = {}
    for place, artifact in comparison.to_read() if budget else ():
        assert budget
        workflow = (left, right)[place.side]
        try:
            contents[place] = await _read(backend, workflow, place, artifact, budget)
        except TimeoutError:
            contents[place] = "there was no time left to read it"
        except (PortError, ArtifactError, OSError) as error:
            contents[place] = str(error)
    return comparison.diff(contents, time.time())


async def _read(
    backend: Backend, workflow: Workflow, place: Place, artifact: Artifact, budget: ArtifactBudget
) -> Content:
    budget.begin_artifact()
    with tempfile.TemporaryDirectory(prefix="tiphys-diff-") as scratch:
        request, target = request_for(workflow, place.node_id, place.name), Path(scratch, "stored")
        async with asyncio.timeout_at(budget.deadline):
            await fetch(backend, request, target, budget.count)
        return await asyncio.to_thread(digests_of, target, artifact.archive, budget.count)
