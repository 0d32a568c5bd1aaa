"""Going through the stages of a plan, or saying which of its changes someone else may make now."""

from collections.abc import Callable, Iterator

from tiphys.installation.applying import wait_until_done
from tiphys.kube.client.client import KubeClient
from tiphys.migration.changes import Change
from tiphys.migration.plan import Stage

_USUAL_TIMEOUT_SECONDS = 1800


async def carry_out(
    client: KubeClient, stages: list[Stage], timeout: float | None, tell: Callable[[str], None]
) -> None:
    """`timeout` is for each stage. Without one, running steps may take as long as they need."""
    for heading, stage in _with_headings(stages):
        tell(heading)
        for change in stage.changes:
            await change.make(client)
        limit = timeout or (None if stage.waits_for_steps else _USUAL_TIMEOUT_SECONDS)
        await wait_until_done(stage.waiting_for, limit, lambda line: tell(f"  {line}"))


async def changes_due(stages: list[Stage]) -> tuple[dict[str, list[Change]], str]:
    """The changes under their stages' headings, and what the others wait for, if anything.

    What must wait for running steps is held back, lest it be applied with the rest.
    """
    due: dict[str, list[Change]] = {}
    for heading, stage in _with_headings(stages):
        if stage.changes:
            due[heading] = stage.changes
        if stage.waits_for_steps and (awaited := await stage.waiting_for()):
            return due, awaited
    return due, ""


def _with_headings(stages: list[Stage]) -> Iterator[tuple[str, Stage]]:
    for number, stage in enumerate(stages, start=1):
        yield f"Stage {number} of {len(stages)}: {stage.title}", stage
