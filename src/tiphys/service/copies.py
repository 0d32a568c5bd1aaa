"""Copies of the artifacts that a workflow's next try may overwrite."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import TypeAlias

from msgspec.json import encode

from tiphys.artifacts.drivers.folder import FolderDriver
from tiphys.artifacts.errors import ArtifactError
from tiphys.base.errors import NotFound, PortError, TooLarge
from tiphys.service.artifacts import ArtifactReader, find_artifact
from tiphys.spec.locations import clean_key, is_run_key, key_of, placed_at
from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType

Open: TypeAlias = Callable[[Node, Artifact], Awaitable[ArtifactReader]]

log = logging.getLogger(__name__)

# For what is outside the home. A retry must not wait for a large download, or fill the disk.
_MOST_DOWNLOADED_BYTES = 1 << 30
_DOWNLOAD_SECONDS = 30


def at_risk(workflow: Workflow, discarded: Iterable[Node]) -> list[tuple[Node, Artifact]]:
    # By location, since the steps of a loop may fill one folder together.
    found = {
        encode(placed_at(ArtifactLocation(), artifact)): (node, artifact)
        for node in discarded
        if node.type == NodeType.POD and node.outputs
        for artifact in node.outputs.artifacts
        if (key := key_of(artifact)) and not artifact.deleted
        if not is_run_key(key, workflow.metadata)
    }
    return list(found.values())


async def copy_artifacts(
    artifacts: list[tuple[Node, Artifact]], open_artifact: Open, folder: Path
) -> None:
    """One that cannot be copied is only warned of, since the retry matters more."""
    downloads = _Downloads(open_artifact)
    for node, artifact in artifacts:
        try:
            reader = await open_artifact(node, artifact)
            root = reader.root_in(folder)
            if not await asyncio.to_thread(reader.link_into, root):
                await downloads.copy(node, artifact, reader, root)
        except (PortError, ArtifactError, OSError) as error:
            if not isinstance(error, NotFound):
                reason = str(error) or f"the downloads took over {_DOWNLOAD_SECONDS} seconds"
                place = f"{artifact.name} of {node.display_name}"
                log.warning("the earlier try keeps no copy of the artifact %s: %s", place, reason)


class _Downloads:
    def __init__(self, open_artifact: Open) -> None:
        self._open = open_artifact
        self._room = _MOST_DOWNLOADED_BYTES
        self._deadline = asyncio.get_running_loop().time() + _DOWNLOAD_SECONDS

    async def copy(self, node: Node, artifact: Artifact, whole: ArtifactReader, root: Path) -> None:
        key, download = key_of(artifact), root.with_suffix(".partial")
        try:
            async with asyncio.timeout_at(self._deadline):
                for path in await whole.files() or [""]:
                    one = find_artifact(node, artifact.name, path=path)
                    await self._fetch(await self._open(node, one), download)
                    FolderDriver(root).adopt(download, f"{clean_key(key)}/{path}" if path else key)
                    download.unlink()
        except BaseException:
            FolderDriver(root).delete(key)  # Half a folder must not pass for the whole.
            raise
        finally:
            download.unlink(missing_ok=True)

    async def _fetch(self, reader: ArtifactReader, target: Path) -> None:
        with target.open("wb") as file:
            async with aclosing(reader.chunks()) as chunks:
                async for chunk in chunks:
                    if (room := self._room - len(chunk)) < 0:
                        raise TooLarge(f"a retry copies at most {_MOST_DOWNLOADED_BYTES >> 30} GiB")
                    self._room = room
                    file.write(chunk)
