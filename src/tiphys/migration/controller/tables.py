"""Moving what the database holds between Argo's tables and ours."""

import asyncio
import logging
from contextlib import suppress

from tiphys.base.errors import Conflict, NotFound, PortError
from tiphys.base.retrying import growing_pauses
from tiphys.kube.client.apis import WORKFLOWS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.watch import read_metadata
from tiphys.kube.store.persistence import Persistence
from tiphys.kube.store.stored_form import offloaded_version
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta

log = logging.getLogger(__name__)

_SETTINGS_POLL_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_WORKFLOWS_AT_ONCE = 8


async def copy_argos_archive(persistence: Persistence) -> None:
    if archive := persistence.archive():
        from tiphys.sql.archive.copying import copy_from_argo

        await copy_from_argo(archive)


async def keep_argos_archive_copied(persistence: Persistence) -> None:
    """Argo adds nothing while we lead, so once is enough, unless the settings change."""
    copied, pauses = None, growing_pauses(1, _LONGEST_PAUSE_SECONDS)
    while True:
        if (archive := persistence.archive()) is copied:
            await asyncio.sleep(_SETTINGS_POLL_SECONDS)
            continue
        try:
            await copy_argos_archive(persistence)
            copied = archive
        except PortError as error:
            log.warning("Cannot copy Argo's archive, and will try again: %s", error)
            await asyncio.sleep(next(pauses))


async def give_tables_to_argo(
    client: KubeClient,
    persistence: Persistence,
    namespace: str | None,
    instance_id: str,
    *,
    only_finished: bool = False,
) -> None:
    """Afterwards Argo can read every node that we offloaded, and all that we archived."""
    if (offload := persistence.tables) is None:
        return

    async def move(workflow: ObjectMeta) -> None:
        body = await client.get(WORKFLOWS, workflow.namespace, workflow.name)
        stored, version = read_metadata(body), offloaded_version(body, workflow.uid)
        is_ours = stored.labels.get(keys.INSTANCE_ID, "") == instance_id
        is_due = not only_finished or stored.labels.get(keys.COMPLETED) == "true"
        if is_ours and is_due and version.startswith("tiphys"):
            version = await offload.save_for_argo(stored, await offload.load(stored.uid, version))
            patch = {
                "metadata": {"resourceVersion": stored.resource_version},
                "status": {"offloadNodeStatusVersion": version},
            }
            await client.patch(WORKFLOWS, stored.namespace, stored.name, patch, metadata_only=True)

    async def move_some() -> None:
        while left:
            try:
                with suppress(NotFound):
                    await move(workflow := left.pop())
            except Conflict:
                left.append(workflow)

    left = [each for each in await offload.workflows() if namespace in (None, each.namespace)]
    await asyncio.gather(*(move_some() for _ in range(_WORKFLOWS_AT_ONCE)))
    if archive := persistence.archive():
        from tiphys.sql.archive.copying import copy_to_argo

        await copy_to_argo(archive)
