"""An election on a thread and a connection of its own, so that no amount of work delays it."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from tiphys.kube.client.client import Call, KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import ClusterAccess
from tiphys.kube.election.lease import Election, Term

log = logging.getLogger(__name__)


@asynccontextmanager
async def stand_for_election(
    access: ClusterAccess,
    make: Callable[[KubeClient, Callable[[Term], None]], Election],
    failed: Callable[[str], None],
    observe: Callable[[Call], None] | None = None,
) -> AsyncIterator[asyncio.Queue[Term]]:
    """Give each term as it is won. On leaving, by when all work must have stopped, resign.

    `failed` is told if the election breaks down, after which this replica can never lead.
    """
    caller = asyncio.get_running_loop()
    terms: asyncio.Queue[Term] = asyncio.Queue()
    leaving = threading.Event()

    def elected(term: Term) -> None:
        caller.call_soon_threadsafe(terms.put_nowait, term)

    async def stand() -> None:
        client = KubeClient(HttpTransport(access), attempts=1, observe=observe)
        election = make(client, elected)
        running = asyncio.create_task(election.run())
        while not leaving.is_set() and not running.done():
            await asyncio.wait([running], timeout=0.2)
        running.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await running
            await election.resign()
        finally:
            await client.close()

    def main() -> None:
        try:
            asyncio.run(stand())
        except Exception as error:
            log.exception("Leader election has stopped")
            failed(f"leader election has stopped: {error!r}")

    thread = threading.Thread(target=main, name="election", daemon=True)
    thread.start()
    try:
        yield terms
    finally:
        leaving.set()
        await asyncio.to_thread(thread.join)
