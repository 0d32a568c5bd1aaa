"""The server's process, which runs until a signal ends it."""

import asyncio
import signal
from contextlib import suppress
from typing import Any

from tiphys.app.server.machine import serve_machine
from tiphys.base import memory
from tiphys.server.settings import ServerSettings
from tiphys.service.options import Options


def run_server(options: Options, settings: ServerSettings, flags: dict[str, Any]) -> None:
    async def main() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            if options.kube:
                from tiphys.app.server.cluster import serve_cluster

                await serve_cluster(options, settings, flags)
            else:
                await serve_machine(options, settings, flags)

    memory.tune_for_long_run()
    asyncio.run(main())
