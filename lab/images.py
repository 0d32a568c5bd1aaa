"""Container images: layers, a small store, and loading them into containerd."""

import fcntl
import fnmatch
import hashlib
import io
import json
import os
import platform
import re
import tarfile
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from lab.api import Json
from lab.errors import LabError, run

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Link:
    """A symbolic link in a layer."""

    target: str


@dataclass(frozen=True)
class Folder:
    """An empty folder in a layer."""

    mode: int = 0o755


# Absolute path in the image -> a local file to copy, literal content, a link or a folder.
Layer = dict[str, Path | bytes | Link | Folder]


def architecture() -> str:
    """This machine's, as images name it."""
    return {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def with_tag(name: str) -> str:
    """Check an image name, which may hold `*`, and give it a tag if it has none."""
    word = r"[a-z0-9*]+(?:[._-]+[a-z0-9*]+)*"
    if not re.fullmatch(rf"(?:[\w.-]+:\d+/)?{word}(?:/{word})*(?::[\w*][\w.*-]*)?", name):
        raise LabError(f"{name!r} is not an image name")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def lookup_key(name: str) -> str:
    """Reduce a tagged name to `repository:tag`; the host plays no part in look-ups."""
    first, slash, rest = name.partition("/")
    if slash and ("." in first or ":" in first or first == "localhost"):
        name = rest
    return name.removeprefix("library/")


class Store:
    """Content-addressed blobs, and a table from image names to manifest digests."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.table = root / "names.json"

    def blob(self, digest: str) -> Path:
        return self.root / digest.replace(":", "-")

    def names(self) -> dict[str, str]:
        return json.loads(self.table.read_bytes()) if self.table.exists() else {}

    def resolve(self, name: str) -> str | None:
        """The manifest digest for a tagged name: an exact match, or else the newest pattern."""
        wanted = lookup_key(name)
        table = [(lookup_key(known), digest) for known, digest in reversed(self.names().items())]
        exact = [digest for key, digest in table if key == wanted]
        loose = [digest for key, digest in table if fnmatch.fnmatchcase(wanted, key)]
        return next(iter(exact + loose), None)

    def build(self, names: list[str], base: str | None, layer: Layer, settings: Json) -> None:
        """Store `base` plus `layer` under `names`. `settings` are OCI image config fields."""
        names = [with_tag(name) for name in names]
        self.root.mkdir(parents=True, exist_ok=True)
        layers: list[Json] = []
        inherited: Json = {"Env": [f"PATH={SEARCH_PATH}"]}
        if base is not None:
            digest = self.resolve(with_tag(base))
            if digest is None:
                raise LabError(f"there is no image called {base}")
            parent = self._load(digest)
            layers, inherited = parent["layers"], self._load(parent["config"]["digest"])["config"]
        if layer:
            with tempfile.TemporaryFile(dir=self.root) as archive:
                write_layer(layer, archive)
                layers.append(self._put(LAYER_TYPE, archive))
        if "Entrypoint" in settings:
            inherited.pop("Cmd", None)
        env = {item.partition("=")[0]: item for item in inherited["Env"] + settings.get("Env", [])}
        config = {
            "architecture": architecture(),
            "os": "linux",
            "config": inherited | settings | {"Env": list(env.values())},
            "rootfs": {"type": "layers", "diff_ids": [item["digest"] for item in layers]},
        }
        self._put_image(names, config, layers)

    def add(self, names: list[str], config: Json, layers: Iterable[IO[bytes]]) -> None:
        """Store an image that was built elsewhere. Its layers must not be compressed."""
        names = [with_tag(name) for name in names]
        self.root.mkdir(parents=True, exist_ok=True)
        stored = [self._put(LAYER_TYPE, layer) for layer in layers]
        if [layer["digest"] for layer in stored] != config["rootfs"]["diff_ids"]:
            raise LabError("the image's layers are not those that its configuration lists")
        self._put_image(names, config, stored)

    def export(self, names: Iterable[str], out: IO[bytes]) -> None:
        """Write the images in the archive format that `ctr images import` reads."""
        table = self.names()
        tags: dict[str, list[str]] = {}
        for name in names:
            tags.setdefault(table[name], []).append(name)
        index, files = [], set()
        for digest, repo_tags in tags.items():
            manifest = self._load(digest)
            parts = [self.blob(p["digest"]).name for p in [manifest["config"], *manifest["layers"]]]
            index.append({"Config": parts[0], "Layers": parts[1:], "RepoTags": repo_tags})
            files.update(parts)
        content: Layer = {f"/{name}": (self.root / name).resolve() for name in files}
        write_layer(content | {"/manifest.json": json.dumps(index).encode()}, out)

    def _load(self, digest: str) -> Json:
        document: Json = json.loads(self.blob(digest).read_bytes())
        return document

    def _put_image(self, names: list[str], config: Json, layers: list[Json]) -> None:
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self._put(CONFIG_TYPE, json_stream(config)),
            "layers": layers,
        }
        self._name(names, self._put(MANIFEST_TYPE, json_stream(manifest))["digest"])

    def _put(self, media_type: str, source: IO[bytes]) -> Json:
        source.seek(0)
        checksum = hashlib.sha256()
        with tempfile.NamedTemporaryFile(dir=self.root, delete=False) as copy:
            while chunk := source.read(1 << 20):
                checksum.update(chunk)
                copy.write(chunk)
        digest = f"sha256:{checksum.hexdigest()}"
        os.replace(copy.name, self.blob(digest))
        return {"mediaType": media_type, "digest": digest, "size": source.tell()}

    def _name(self, names: list[str], digest: str) -> None:
        with open(self.root / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            table = {name: old for name, old in self.names().items() if name not in names}
            draft = self.table.with_suffix(".new")
            draft.write_text(json.dumps(table | dict.fromkeys(names, digest), indent=1))
            draft.replace(self.table)


def json_stream(document: Json) -> IO[bytes]:
    return io.BytesIO(json.dumps(document, sort_keys=True).encode())


def write_layer(layer: Layer, out: IO[bytes]) -> None:
    """Write a tar stream in which root owns everything."""
    with tarfile.open(fileobj=out, mode="w|") as tar:
        for name, item in sorted(layer.items()):
            info = tarfile.TarInfo(name.lstrip("/"))
            if isinstance(item, Path):
                info = tar.gettarinfo(item, info.name)
                if info is None:
                    raise LabError(f"{item} cannot be put in an image")
                # Modification times stay: Python checks its bytecode cache against them.
                info.uid, info.gid, info.uname, info.gname = 0, 0, "", ""
                if info.isreg():
                    with item.open("rb") as content:
                        tar.addfile(info, content)
                    continue
            elif isinstance(item, bytes):
                info.size = len(item)
                tar.addfile(info, io.BytesIO(item))
                continue
            elif isinstance(item, Link):
                info.type, info.linkname, info.mode = tarfile.SYMTYPE, item.target, 0o777
            else:
                info.type, info.mode = tarfile.DIRTYPE, item.mode
            tar.addfile(info)


def copy_of(source: Path, destination: str) -> Layer:
    """A layer with a local file at `destination`, or a local folder's content beneath it."""
    if not source.exists():
        raise LabError(f"{source} does not exist")
    source = source.resolve()
    layer: Layer = {} if source.is_dir() else {destination: source}
    for path in source.rglob("*"):
        layer[str(Path(destination, path.relative_to(source)))] = path
    return layer


def import_images(store: Store, names: list[str], prefix: list[str]) -> None:
    """Load images into containerd. Names that are patterns are left to the registry."""
    if exact := [name for name in names if "*" not in name]:
        with tempfile.NamedTemporaryFile(dir=store.root) as archive:
            store.export(exact, archive)
            archive.flush()
            run(*prefix, "ctr", "--namespace=k8s.io", "images", "import", archive.name)
