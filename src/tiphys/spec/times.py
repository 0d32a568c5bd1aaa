"""Timestamps: RFC 3339 text in stored objects, Unix seconds everywhere else."""

import time
from datetime import datetime
from functools import lru_cache

from tiphys.spec.types.base import Timestamp


def to_timestamp(seconds: float) -> Timestamp:
    return _format_whole(int(seconds))


@lru_cache(maxsize=256)
def _format_whole(seconds: int) -> Timestamp:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def to_seconds(timestamp: Timestamp) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
