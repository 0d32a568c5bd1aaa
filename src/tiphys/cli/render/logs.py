"""The lines of a workflow's logs, each with the name of its pod."""

import zlib
from contextlib import aclosing
from datetime import UTC, datetime
from typing import TextIO

from tiphys.cli.render import text
from tiphys.service.backend import Backend, LogOptions

_POD_COLOURS = ("green", "yellow", "blue", "magenta", "cyan")


async def print_logs(
    backend: Backend,
    namespace: str,
    name: str,
    options: LogOptions,
    stream: TextIO,
    *,
    plain: bool = False,
    timed: bool = False,
) -> None:
    colour = text.wants_colour(stream) and not plain
    async with aclosing(backend.logs(namespace, name, options)) as entries:
        async for entry in entries:
            label = f"{entry.pod}:"
            if colour:
                label = text.coloured(label, _POD_COLOURS[zlib.crc32(entry.pod.encode()) % 5])
            if timed and entry.time is not None:
                label += f" {datetime.fromtimestamp(entry.time, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
            stream.write(f"{label} {entry.text}\n")
            if options.follow:
                stream.flush()
