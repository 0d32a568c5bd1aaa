"""HDFS over its own RPC protocol, with simple authentication. It needs no Java."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

from tiphys.artifacts.driver import Driver, Secrets
from tiphys.artifacts.drivers.operators import OperatorDriver
from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.unsupported import why_unsupported
from tiphys.spec.locations import clean_key
from tiphys.spec.types.artifact import HDFSArtifact

_CONNECTING = threading.Lock()


class HdfsDriver(OperatorDriver):
    def __init__(self, details: HDFSArtifact) -> None:
        self._force = details.force
        name_nodes = ",".join(
            f"hdfs://{each.removeprefix('hdfs://')}" for each in details.addresses
        )
        # The library takes its user only from the environment, when it connects.
        with _CONNECTING:
            os.environ["HADOOP_USER_NAME"] = details.hdfs_user
            os.environ.pop("HADOOP_PROXY_USER", None)  # It would act in that user's place.
            name = f"HDFS at {details.addresses[0]}"
            super().__init__(name, "hdfs-native", name_node=name_nodes, root="/")
            self._wait(lambda: self._operator.stat("/"))

    def stored_key(self, key: str) -> str:
        return clean_key(key).lstrip("/")  # It is a path in a file system.

    def write(self, source: Path, key: str) -> None:
        if not self._force and self.exists(key):
            raise ArtifactError(f"/{key} exists in {self.name}: set `force: true` to replace it")
        super().write(source, key)

    def keys_below(self, key: str) -> Iterator[str]:
        # HDFS lists a file as if it were a folder that holds itself.
        return iter(()) if key and self.exists(key) else super().keys_below(key)


def open_driver(details: HDFSArtifact, secrets: Secrets) -> Driver:
    if why := why_unsupported(details):
        raise ArtifactError(why)
    if not details.hdfs_user:
        raise ArtifactError("hdfs.hdfsUser is required")
    return HdfsDriver(details)
