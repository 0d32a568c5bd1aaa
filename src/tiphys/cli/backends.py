"""Choosing the backend, and running a command against it."""

import asyncio
import functools
import logging
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any

from tiphys.cli.options import current_options, shared_options
from tiphys.service.backend import Backend
from tiphys.service.options import Options


def open_backend(options: Options) -> AbstractAsyncContextManager[Backend]:
    if options.server:
        from tiphys.client.backend import open_remote_backend

        return open_remote_backend(options)
    if options.kube:
        from tiphys.app.cluster import open_kube_backend

        return open_kube_backend(options)
    from tiphys.app.local.machine import open_machine

    return open_machine(options)


def with_backend(command: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., Any]:
    """Make a click callback of `async def verb(backend, ...)`, which may return an exit status.

    It adds the shared options, so put it nearest to the function.
    """

    @shared_options
    @functools.wraps(command)
    def callback(**parameters: Any) -> int | None:
        options = current_options()
        set_up_logging(options)

        async def run() -> int | None:
            async with open_backend(options) as backend:
                return await command(backend, **parameters)

        return asyncio.run(run())

    return callback


def set_up_logging(options: Options) -> None:
    # Python's own last resort looks for stderr at each line, and so writes above a live tree.
    handlers = [logging.lastResort] if logging.lastResort else None
    logging.basicConfig(format="%(levelname)s: %(message)s", handlers=handlers)
    if options.verbose and logging.lastResort:
        logging.lastResort.setLevel(logging.DEBUG)
        logging.getLogger("tiphys").setLevel(logging.DEBUG)
