import msgspec

from tiphys.artifacts.storage import Storage
from tiphys.spec.types.artifact import ArtifactLocation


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


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def read(place, storage=STORAGE):
    return b"".join(storage.stream(place))
