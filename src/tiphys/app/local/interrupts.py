"""What Ctrl-C and SIGTERM do to the workflows that this process drives."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tiphys.app.local.machine import MachineBackend
from tiphys.app.local.owner import left_unfinished
from tiphys.base.errors import NotFound, PortError
from tiphys.operations.requests import Refused
from tiphys.spec.types.base import ObjectMeta


@contextmanager
def stopping_on_interrupt(
    machine: MachineBackend,
    owned: Sequence[ObjectMeta],
    say: Callable[[str], None],
    on_interrupt: Callable[[], None],
) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM stops the workflows, the second terminates them."""
    loop, command = asyncio.get_running_loop(), asyncio.current_task()
    requests: list[asyncio.Task[None]] = []

    async def shut_down(earlier: list[asyncio.Task[None]]) -> None:
        await asyncio.gather(*earlier)
        for workflow in owned:
            try:
                verb = machine.terminate if earlier else machine.stop
                await verb(workflow.namespace, workflow.name)
            except (Refused, NotFound):
                continue  # It has just ended.
            except PortError as error:
                say(f"Leaving, since it cannot be stopped: {left_unfinished(error)}")
                assert command
                command.cancel()
                return

    def interrupted() -> None:
        on_interrupt()
        if len(requests) == 2 and command:
            say("Leaving. Steps may still be running: `tiphys resume` finishes the job.")
            command.cancel()
            return
        say(
            "Terminating."
            if requests
            else "Stopping, then running exit handlers. Press Ctrl-C again to terminate."
        )
        requests.append(loop.create_task(shut_down(list(requests))))

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, interrupted)
    try:
        yield
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.remove_signal_handler(number)
