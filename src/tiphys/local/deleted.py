"""Finding the steps that deleted workflows have left in the home.

A process may end between deleting a workflow and removing its files, and a watch misses a workflow
that comes and goes between two of its looks. So the folders are compared with the store.
"""

import os
import re
from pathlib import Path

from tiphys.local.runner.files.folders import WorkflowFolders
from tiphys.local.store.store import SqliteStore
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow

_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


async def deleted_with_steps(home: Path, store: SqliteStore) -> list[ObjectMeta]:
    """For each, as much of its metadata as the runner needs to remove them."""
    # Folders first: each is made after its workflow is stored, so no new one passes for old.
    try:
        found = set(filter(_UID.fullmatch, os.listdir(home / "steps")))
    except FileNotFoundError:
        return []
    # A store that has deleted nothing may stand in for one that is being restored.
    if not (found and await store.count_deletions()):
        return []
    deleted = []
    for uid in sorted(found - await store.uids(Workflow)):
        folders = WorkflowFolders(home, ObjectMeta(uid=uid))
        if not folders.is_in_use():
            deleted.append(ObjectMeta(uid=uid, annotations={keys.RUNNER: folders.noted_runner()}))
    return deleted
