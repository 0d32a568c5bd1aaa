"""The earlier tries of one machine: nodes in the store, and files among the workflow's steps."""

import os
from collections.abc import Callable
from pathlib import Path

from tiphys.base.errors import PortError
from tiphys.local.runner.files.folders import WorkflowFolders
from tiphys.local.store.store import SqliteStore
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow


class HomeTries:
    def __init__(self, home: Path, store: SqliteStore) -> None:
        self._home, self._store = home, store

    async def edit_and_keep(
        self, namespace: str, name: str, change: Callable[[Workflow], None], copies: Path | None
    ) -> Workflow:
        from tiphys.operations.kept_tries import pack
        from tiphys.operations.tries import tries_of

        def change_and_keep(workflow: Workflow) -> dict[str, bytes]:
            number, content = tries_of(workflow.metadata).number, pack(workflow)
            change(workflow)
            # While the store is locked, so that no step of the next try can have begun.
            try:
                self._keep_files(WorkflowFolders(self._home, workflow.metadata), number, copies)
            except OSError as error:
                raise PortError(f"cannot keep the files of try {number}: {error}") from error
            return {_attachment(number): content}

        return await self._store.edit_and_attach(Workflow, namespace, name, change_and_keep)

    async def find(self, workflow: ObjectMeta, number: int) -> Workflow | None:
        from tiphys.operations.kept_tries import unpack

        content = await self._store.attachment(workflow, _attachment(number))
        return unpack(content, is_trusted=True) if content else None

    def new_folder(self, workflow: ObjectMeta) -> Path:
        folders = WorkflowFolders(self._home, workflow)
        folders.make()
        # If this process is killed, the next run clears that folder.
        (folder := Path(folders.waste, f"copies-{os.urandom(8).hex()}")).mkdir()
        return folder

    def artifacts_of(self, workflow: ObjectMeta, number: int) -> Path:
        return Path(WorkflowFolders(self._home, workflow).of_try(number), "artifacts")

    def _keep_files(self, folders: WorkflowFolders, number: int, copies: Path | None) -> None:
        import shutil

        from tiphys.artifacts.files import link_or_copy

        folders.make()
        own = folders.of_try(number)
        # A retry that failed to be stored may have left some.
        shutil.rmtree(logs := f"{own}/logs", ignore_errors=True)
        shutil.copytree(folders.logs, logs, copy_function=link_or_copy)
        if copies and copies.exists():  # It has been moved already if the write is being repeated.
            shutil.rmtree(f"{own}/artifacts", ignore_errors=True)
            os.rename(copies, f"{own}/artifacts")


def _attachment(number: int) -> str:
    return f"try {number}"
