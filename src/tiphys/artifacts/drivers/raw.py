"""Content that is written in the workflow itself."""

from collections.abc import Iterator

from tiphys.artifacts.driver import Driver, Secrets
from tiphys.spec.types.artifact import RawArtifact


class RawDriver(Driver):
    name = "raw"

    def __init__(self, data: str) -> None:
        self._data = data

    def stream(self, key: str) -> Iterator[bytes]:
        return iter([self._data.encode()])


def open_driver(details: RawArtifact, secrets: Secrets) -> Driver:
    return RawDriver(details.data)
