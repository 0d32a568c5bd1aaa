"""What a test takes from the project file: its library, and its stand-ins for real steps."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from tiphys.local.home import find_home
from tiphys.local.project.consent import not_yet_allowed
from tiphys.local.project.loading import find_project_file, load_project
from tiphys.local.project.objects import values_of
from tiphys.ports.given import R
from tiphys.spec.hera.source import import_paths_of
from tiphys.spec.project.types import Overrides, Project
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.yaml.source import Source
from tiphys.testing._errors import faulty


def project_for(sources: Sequence[Source]) -> Project | None:
    """A test says itself what its steps do, so it uses neither the stubs nor the cache."""
    file, manifests = find_project_file(Path.cwd()), [each.name for each in sources]
    project = load_project(file, manifests, Overrides(), import_paths_of(sources))
    if project:
        project.settings = structs.replace(project.settings, stubs={}, cache=False)
    return project


class ProjectObjects:
    """The `Given` of real steps."""

    def __init__(self, project: Project, namespace: str) -> None:
        if not_yet_allowed(project, find_home()):
            raise faulty(
                f"a real step uses {project.file}. Read it, and if you trust it run `tiphys allow`"
            )
        self._objects = [project, *values_of(project, namespace)]

    async def find(
        self, workflow: ObjectMeta, kind: type[R], namespace: str, name: str
    ) -> R | None:
        own = await self.all_of(workflow, kind)
        return next((each for each in own if each.metadata.name == name), None)

    async def all_of(self, workflow: ObjectMeta, kind: type[R]) -> list[R]:
        return [each for each in self._objects if isinstance(each, kind)]
