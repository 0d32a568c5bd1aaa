"""Reading an image from an OCI archive."""

import gzip
import json
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from lab.api import Json
from lab.errors import LabError
from lab.images import Store, architecture


def add_archive(store: Store, names: list[str], path: Path) -> None:
    """Store the archive's image for this machine's architecture."""
    try:
        with tarfile.open(path) as archive:
            for manifest in manifests(archive, json.load(member(archive, "index.json"))):
                config = json.load(blob(archive, manifest["config"]))
                if config["architecture"] == architecture():
                    store.add(names, config, (blob(archive, each) for each in manifest["layers"]))
                    return
    except (OSError, EOFError, KeyError, ValueError, tarfile.TarError, zlib.error) as error:
        raise LabError(f"cannot import {path} as an OCI archive: {error}") from None
    raise LabError(f"{path} has no image for {architecture()}")


def manifests(archive: tarfile.TarFile, document: Json) -> Iterator[Json]:
    """An image of several architectures is an index inside the archive's own."""
    if "layers" in document:
        yield document
    for entry in document.get("manifests", ()):
        yield from manifests(archive, json.load(blob(archive, entry)))


def blob(archive: tarfile.TarFile, descriptor: Json) -> IO[bytes]:
    content = member(archive, "blobs/" + descriptor["digest"].replace(":", "/"))
    if descriptor["mediaType"].endswith("gzip"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=content))
    return content


def member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    content = archive.extractfile(name)
    if content is None:
        raise ValueError(f"{name} is not a file")
    return content
