"""The artifacts of one test, which are in a temporary folder and never in a real repository."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TypeAlias

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.files import regular_files
from tiphys.artifacts.storage import Storage
from tiphys.executor.collecting import collect_outputs
from tiphys.executor.staging import stage_artifact
from tiphys.local.supervisor.removal import remove_tree
from tiphys.ports.runner import Step
from tiphys.spec.locations import driver_of, is_complete, is_located, key_of, placed_at
from tiphys.spec.types.artifact import Artifact, ArtifactLocation, RawArtifact, S3Artifact
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs
from tiphys.testing._errors import faulty
from tiphys.testing._values import to_text

# Text, or bytes if they are not UTF-8. A folder is each file's content by its relative path.
Content: TypeAlias = str | bytes | dict[str, str | bytes]

UNSCRIPTED = "unscripted/"  # The start of the key of an output that has no content.
_LONGEST_PATH = 255


class Artifacts:
    def __init__(self) -> None:
        self.given: dict[str, ArtifactLocation] = {}
        # Where the steps' outputs really are, by the place that their templates name.
        self._made: dict[tuple[str, str], ArtifactLocation] = {}
        self._scripted_texts: set[RawArtifact] = set()
        self._numbers = count()
        self._removal: Callable[[], object] | None = None

    @cached_property
    def folder(self) -> Path:
        """It lasts for as long as a result may still be asked for an artifact."""
        folder = tempfile.mkdtemp(prefix="tiphys-test-")
        self._removal = weakref.finalize(self, remove_tree, folder)
        return Path(folder)

    def discard(self) -> None:
        if self._removal is not None:
            self._removal()

    @cached_property
    def repository(self) -> Path:
        (self.folder / "repository").mkdir()
        return self.folder / "repository"

    def new_path(self, name: str) -> Path:
        parent = self.folder / str(next(self._numbers))
        parent.mkdir()
        return parent / (os.path.basename(name) or "file")

    def give(self, name: str, value: object) -> None:
        """Store what the test gives as an input, as if it had been uploaded as it is."""
        if isinstance(value, str) and len(value) < _LONGEST_PATH and os.path.isfile(value):
            message = f"artifact '{name}' would be the text {value!r}. For that file, give a Path"
            raise faulty(message, "artifacts", name)
        location = ArtifactLocation(s3=S3Artifact(key=f"given/{next(self._numbers)}/artifact"))
        try:
            self._storage.save(self._file_of(value), location)
        except ArtifactError as error:
            raise faulty(f"artifact '{name}': {error}", "artifacts", name) from None
        self.given[name] = self._made[_place(location)] = location

    def write(self, artifact: Artifact, value: object) -> Artifact:
        """A step's output, packed as its template says. Raises ArtifactError."""
        if isinstance(value, str):
            self._scripted_texts.add(raw := RawArtifact(value))
            placed = placed_at(artifact, ArtifactLocation(raw=raw))
            placed = structs.replace(placed, archive=None)
        else:
            file = self._file_of(value)
            own = structs.replace(placed_at(artifact, ArtifactLocation()), optional=False)
            own = structs.replace(own, path=artifact.path or f"/{artifact.name}")
            folder = ArtifactLocation(s3=S3Artifact(key=f"scripted/{next(self._numbers)}"))
            template = Template(outputs=Outputs(artifacts=[own]), archive_location=folder)
            collected = collect_outputs(template, self._storage, lambda path: file)
            if collected.error:
                raise ArtifactError(collected.error)
            placed = placed_at(artifact, collected.outputs.artifacts[0])
            self._made[_place(placed)] = placed
        if key_of(artifact):
            self._made[_place(artifact)] = placed
        return placed

    def note_outputs(self, outputs: Outputs | None) -> None:
        for artifact in outputs.artifacts if outputs else ():
            if key_of(artifact) and not key_of(artifact).startswith(UNSCRIPTED):
                self._made[_place(artifact)] = artifact

    def with_local_inputs(self, step: Step) -> Step:
        """Its inputs from outside the workflow give way to those that the test has."""
        inputs = step.template.inputs
        if not inputs.artifacts:
            return step
        local = [self._local(each) for each in inputs.artifacts]
        template = structs.replace(step.template, inputs=structs.replace(inputs, artifacts=local))
        return structs.replace(step, template=template)

    def unpack(self, artifact: Artifact) -> Path:
        """What a step would find at the artifact's path. Raises ArtifactError."""
        if is_complete(artifact) and artifact.raw is None:
            raise ArtifactError(f"it is outside the test, at its {driver_of(artifact)} location")
        if key_of(artifact).startswith(UNSCRIPTED):
            raise ArtifactError("the test scripts none for the step that makes it")
        path = self.new_path(artifact.path.rstrip("/") or artifact.name)
        stage_artifact(structs.replace(artifact, mode=None), self._storage, path)
        return path

    def _local(self, artifact: Artifact) -> Artifact:
        if key_of(artifact) and (made := self._made.get(_place(artifact))):
            return placed_at(artifact, made)
        if artifact.name in self.given and artifact.raw not in self._scripted_texts:
            return placed_at(artifact, self.given[artifact.name])
        return artifact

    @property
    def _storage(self) -> Storage:
        return Storage(lambda selector: b"", home=self.repository)

    def _file_of(self, value: object) -> Path:
        if isinstance(value, os.PathLike):
            if not os.path.exists(value):
                raise ArtifactError(f"{os.fspath(value)} does not exist")
            return Path(value).resolve()
        path = self.new_path("content")
        path.write_bytes(value if isinstance(value, bytes) else to_text(value).encode())
        return path


class Contents(Mapping[str, Content]):
    """Artifacts by name. Each is read when it is asked for."""

    def __init__(self, store: Artifacts, artifacts: Iterable[Artifact]) -> None:
        self._store = store
        self._artifacts = {each.name: each for each in artifacts if is_located(each)}

    def __getitem__(self, name: str) -> Content:
        try:
            path = self._store.unpack(self._artifacts[name])
        except ArtifactError as error:
            raise faulty(f"the content of the artifact '{name}' is unknown: {error}") from None
        try:
            return content_of(path)
        finally:
            remove_tree(str(path.parent))

    def __contains__(self, name: object) -> bool:
        return name in self._artifacts

    def __iter__(self) -> Iterator[str]:
        return iter(self._artifacts)

    def __len__(self) -> int:
        return len(self._artifacts)

    def __repr__(self) -> str:
        return repr(list(self._artifacts))


def content_of(path: Path) -> Content:
    if path.is_dir():
        return {str(each.relative_to(path)): _read(each) for each in sorted(regular_files(path))}
    return _read(path)


def _read(file: Path) -> str | bytes:
    data = file.read_bytes()
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _place(location: ArtifactLocation) -> tuple[str, str]:
    """Two buckets may have one key."""
    driver = driver_of(location)
    details = getattr(location, driver) if driver else None
    holder = getattr(details, "bucket", "") or getattr(details, "container", "")
    return f"{driver}:{holder}", getattr(details, "url", "") or key_of(location)
