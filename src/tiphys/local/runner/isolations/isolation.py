"""What differs between the runners: how a container is given its files and its program."""

import posixpath
import re
from pathlib import Path

from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.local.runner.files.folders import share_folder
from tiphys.local.runner.files.journal import Record
from tiphys.local.runner.files.view import Mount, View
from tiphys.local.supervisor.jobs import (
    COPIES_FAULTS,
    COPIES_ROOT,
    Container,
    Copies,
    Job,
    is_within,
)
from tiphys.local.supervisor.removal import remove_tree
from tiphys.pods.build import PROGRESS_FILE, RUN_FOLDER
from tiphys.ports.runner import Step
from tiphys.spec.project.types import ImageStandIn
from tiphys.spec.types.base import KubeObject

_ABSOLUTE_PATH = re.compile(r"(?<![\w./!-])(?:/[\w.-]{1,255}){1,16}")
_MOST_MENTIONS = 100


class Draft(Struct):
    """A container on its way to the supervisor."""

    spec: KubeObject
    container: Container  # `argv` holds the command and the arguments, and `env` only its own.
    has_command: bool
    view: View
    inputs: list[str] = []  # Where input artifacts are mounted.
    outputs: list[str] = []  # The paths of its outputs, as declared.
    project_folders: list[str] = []  # The project's, which it sees at their own paths.
    private_copies: dict[str, str] = {}  # By path, the folders that it sees and cannot change.


class Setting(Struct):
    """The step that some containers belong to."""

    step: Step
    pod: KubeObject
    job: Job
    record: Record
    interactive: bool = False
    environments: dict[str, ImageStandIn] = {}  # What the project gives each container.


class Isolation:
    # Preparing, fetching and disposing take long enough to need a thread.
    is_slow = False

    def view(self, setting: Setting, spec: KubeObject) -> View:
        """The container's files before anything is mounted."""
        raise NotImplementedError

    def mount_path(self, draft: Draft, path: str) -> str:
        """Where a volume or an input goes. For a kubelet a relative path starts at the root."""
        return posixpath.join("/", path)

    def give_progress_file(self, draft: Draft, job: Job) -> str:
        """Give the container a place for its progress file, and return that file's path there."""
        folder = share_folder(f"{job['folder']}/argo")
        job["progress"] = f"{folder}/progress"
        self.give_file(draft, RUN_FOLDER, folder)
        return PROGRESS_FILE

    def give_file(self, draft: Draft, path: str, source: str) -> str:
        """Show the container a file or folder of ours, and return the path that it has there."""
        draft.view.mount(path, Mount(source))
        return path

    def inherited(self, setting: Setting, draft: Draft) -> dict[str, str]:
        """The variables that the container has besides its own."""
        raise NotImplementedError

    def image_id(self, draft: Draft) -> str:
        """Empty where the image plays no part."""
        return ""

    def show_folders(self, draft: Draft, folders: list[str]) -> None:
        """Let the container read folders of this machine at their own paths."""
        for folder in outermost(folders):
            self.give_private_copy(draft, folder, folder)

    def give_private_copy(self, draft: Draft, path: str, source: str) -> None:
        """Show it a file or a folder that its writes must not reach."""
        draft.view.mount(path, Mount(source, read_only=True))

    def shelter_input(self, source: str) -> None:
        """Keep a staged input from other users, if it is to leave the home."""

    def complete(self, setting: Setting, draft: Draft) -> None:
        """Make `draft.container` ready to run."""
        raise NotImplementedError

    def fetch(self, record: Record, paths: list[str]) -> None:
        """Bring outputs to where the record's view finds them. Raises PortError."""
        if not (view := record.view) or not view.is_copy:
            return
        try:
            faults = Path(view.root).with_name(COPIES_FAULTS).read_bytes().decode(errors="replace")
        except FileNotFoundError:
            remove_tree(view.root)
            faults = "the outputs were not copied: the disk is full, or the copying was killed"
        if faults:
            raise PortError(faults)

    def explain_absence(self, record: Record, paths: list[str]) -> str:
        """What to add to the message about a missing output."""
        return ""

    def dispose(self, record: Record) -> None:
        """Remove what the step has outside its folder."""

    def dispose_of_workflow(self, uid: str) -> None:
        """Likewise for every step of a workflow, even one that a crash left unrecorded."""

    def remove_folder(self, folder: str) -> None:
        """Remove a folder of the home that steps have written to."""
        remove_tree(folder)


def mentioned_paths(setting: Setting, draft: Draft) -> list[str]:
    """The absolute paths in the container's script, command and variables."""
    source = (setting.step.template.script or {}).get("source") or ""
    text = "\n".join([source, *draft.container["argv"], *draft.container["env"].values()])
    return list(dict.fromkeys(_ABSOLUTE_PATH.findall(text)))[:_MOST_MENTIONS]


def outermost(folders: list[str]) -> list[str]:
    """Those that exist, and lie in no other."""
    found = {folder for folder in folders if posixpath.exists(folder)}
    return sorted(f for f in found if not any(is_within(f, other) for other in found - {f}))


def copy_outputs(setting: Setting, draft: Draft) -> None:
    """Have the supervisor copy the container's outputs, and collect them from that copy."""
    if not draft.outputs:
        return
    view, folder = draft.view, f"{setting.job['folder']}/outputs"
    paths = [posixpath.join(view.cwd, path) for path in draft.outputs]
    draft.container["copies"] = Copies(paths=paths, mounts=list(view.mounts), folder=folder)
    setting.record.view = View(f"{folder}/{COPIES_ROOT}", view.cwd, view.mounts, is_copy=True)


def require_command(draft: Draft, runner: str) -> None:
    if not draft.has_command:
        image = draft.spec.get("image")
        raise PortError(
            f"container '{draft.spec['name']}' has no command, and the {runner} runner cannot read"
            f" the entrypoint of {image}; set `command`, give the image one under `images` in"
            " tiphys.yaml, or use --runner container"
        )
