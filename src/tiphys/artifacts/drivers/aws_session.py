"""The process's boto3 sessions. A new one reads AWS's models, which is slower than a transfer."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
_making = threading.Lock()


@contextmanager
def shared_session(region: str, *, finds_credentials: bool) -> Iterator[Any]:
    """One thread at a time has it. The clients that it makes are safe to use afterwards.

    Give a location's credentials to its client, never to the session, which holds only those that
    AWS's chain finds for the process. The chain may ask the region's STS, so only then does the
    region choose the session.
    """
    with _making:
        session, lock = _session(region if finds_credentials else None, _aws_settings())
    with lock:
        yield session


@lru_cache(maxsize=8)
def _session(chain_region: str | None, _settings: object) -> tuple[Any, threading.Lock]:
    from boto3.session import Session
    from botocore.session import get_session

    # With credentials in hand, an AWS_PROFILE that does not exist here is of no concern.
    core = get_session({"profile": (None, None, None, None)} if chain_region is None else None)
    return Session(botocore_session=core, region_name=chain_region), threading.Lock()


def _aws_settings() -> object:
    """A session reads these once, and would go on with a key that has since been replaced."""
    variables = frozenset(each for each in os.environ.items() if each[0].startswith("AWS_"))
    return variables, *(_version(os.environ.get(name, usual)) for name, usual in _FILES.items())


def _version(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(os.path.expanduser(os.path.expandvars(path)))
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
