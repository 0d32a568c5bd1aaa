"""What a project file holds, and the form in which a run keeps it."""

from typing import ClassVar

from msgspec import field

from tiphys.spec.types.base import Frozen
from tiphys.spec.types.kinds import Resource

FILE_NAME = "tiphys.yaml"
PROJECT_FORMAT = 1
LOCAL_FOLDER = ".tiphys"  # Where `tiphys init` puts volumes and buckets. It holds no project files.
OUTPUTS_FOLDER = "tiphys-outputs"  # Where `outputs` and `report` write. Nor does it hold any.


class Environment(Frozen, frozen=True):
    """What an image would have held. In the file, paths start at the file's folder."""

    virtual_env: str | None = None
    python_path: list[str] | None = None
    path: list[str] = []
    env: dict[str, str] = {}
    mounts: list[str] = []


class ImageStandIn(Environment, frozen=True):
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    working_dir: str = ""

    @property
    def needs_no_image(self) -> bool:
        return not self.image and bool(self.command or self.virtual_env or self.path)


class ValueSource(Frozen, frozen=True):
    env: str = ""
    file: str = ""
    default: str | None = None
    value: str | None = None


class Stub(Frozen, frozen=True):
    parameters: dict[str, str] = {}
    artifacts: dict[str, str] = {}  # A file or a folder. Empty for an empty file.
    result: str = ""


class StepCaching(Frozen, frozen=True):
    cache: bool = True
    files: list[str] | None = None


class Profile(Frozen, frozen=True):
    parameters: dict[str, str] = {}
    cpus: str = ""
    memory: str = ""
    jobs: int | None = None


class ProjectFile(Environment, frozen=True):
    version: int = 0
    runner: str = ""
    files: list[str] = []
    inherit_env: list[str] = []
    images: dict[str, ImageStandIn] = {}
    volumes: dict[str, str] = {}
    secrets: dict[str, dict[str, ValueSource]] = {}
    config_maps: dict[str, dict[str, ValueSource]] = {}
    buckets: dict[str, str] = {}
    urls: dict[str, str] = {}
    stubs: dict[str, Stub] = {}
    profiles: dict[str, Profile] = {}
    cache: bool | None = None
    cache_size: str = "5Gi"
    ignore: list[str] = []
    steps: dict[str, StepCaching] = {}


class Overrides(Frozen, frozen=True):
    """The flags of one command. They still apply when a retry reads the file again."""

    profile: str = ""
    limits: Profile = Profile()
    env: dict[str, str] = {}
    mounts: list[str] = []
    cache: bool | None = None


class Project(Resource):
    """It is given to a run. It is not among the kinds that a manifest may hold."""

    namespaced: ClassVar[bool] = False

    version: int = PROJECT_FORMAT
    root: str = ""
    file: str = ""  # Empty if the run has only a working tree, or only flags.
    manifests: list[str] = []  # The files that the workflow and its templates were read from.
    import_paths: list[str] = []  # Where those that are Python found the project's modules.
    # With absolute paths, and with the overrides applied.
    settings: ProjectFile = field(default_factory=ProjectFile)
    profile: Profile = field(default_factory=Profile)
    overrides: Overrides = field(default_factory=Overrides)

    @property
    def places(self) -> dict[str, str]:
        """The paths that stand in for buckets and URLs."""
        return self.settings.buckets | self.settings.urls
