import msgspec

from tiphys.artifacts.storage import Storage
from tiphys.spec.artifact import ArtifactLocation


def location(**driver):
    return msgspec.convert(driver, ArtifactLocation)


def secret(value):
    """A selector that `STORAGE` answers with this value."""
    return {"name": "literal", "key": value}


def secrets(selector):
    if selector.name != "literal":
        raise KeyError("not found")
    return selector.key.encode()


STORAGE = Storage(secrets)


def read(place, storage=STORAGE):
    return b"".join(storage.stream(place))
