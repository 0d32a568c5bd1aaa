"""Finding out which files of a finished run are gone, before it goes on without them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import TypeAlias

from tiphys.base.errors import PortError
from tiphys.operations.carry_on import CarriedOn
from tiphys.service.artifacts import ArtifactReader
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.status import Node

Opener: TypeAlias = Callable[[Node, Artifact], Awaitable[ArtifactReader]]

_AT_ONCE = 8
# The user's machine may not reach the repository. What it cannot look at counts as being there.
_TIMEOUT_SECONDS = 5


async def missing_artifacts(trial: CarriedOn, open_artifact: Opener) -> set[str]:
    """The keys of those that are gone, if any that the run needs is."""
    missing: set[str] = set()

    async def look_until_a_fault(keys: Iterator[str]) -> None:
        with suppress(PortError, TimeoutError):
            for key in keys:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    if not await (await open_artifact(*trial.kept_artifacts[key])).exists():
                        missing.add(key)

    async def look_at_all(keys: set[str]) -> None:
        shared = iter(sorted(keys))
        await asyncio.gather(*(look_until_a_fault(shared) for _ in range(_AT_ONCE)))

    await look_at_all(trial.needed_artifacts)
    if missing:  # Their makers will run again, and need others in turn.
        await look_at_all(trial.kept_artifacts.keys() - trial.needed_artifacts)
    return missing
