"""How moving an artifact fails."""

from collections.abc import Iterator
from contextlib import contextmanager


class ArtifactError(Exception):
    """The message is for the user, and holds no credential."""


class ArtifactNotFound(ArtifactError):
    """Nothing is there, which an optional artifact allows."""


class AccessDenied(ArtifactError):
    """The credentials lack the right to this request, though they may have others."""


class UnsupportedKey(ArtifactError):
    """The store's client would take this key for another one."""


def describe(error: BaseException) -> str:
    """An error's cause in a few words, without Python's decoration."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:] if error.filename else error.strerror
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])
    return str(error) or type(error).__name__


@contextmanager
def file_errors() -> Iterator[None]:
    """Report a full disk, a missing permission and the like as an ArtifactError."""
    try:
        yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise ArtifactError(place + describe(error)) from error
    except ValueError as error:  # A name with a null character, or one that cannot be encoded.
        raise ArtifactError(str(error)) from error
