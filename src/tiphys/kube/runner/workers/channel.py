"""The connection to one worker, through the API server, for as long as the worker is wanted."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from tiphys.base.backoff import Backoff
from tiphys.base.errors import Forbidden, PortError
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.transport import Attachment
from tiphys.pods.workers.protocol import REPLY_MARK, Reply, Session

log = logging.getLogger(__name__)

_GREETING_SECONDS = 1  # Between greetings, until one is answered.
_QUIET_SECONDS = 30  # After this long, another greeting shows whether the connection lives.
_UNANSWERED_GREETINGS = 15
_FAILURES = 7  # In a row, which takes about ten seconds.


class Channel:
    """An order may be lost at any time. Each whole reply shows which must be sent again."""

    def __init__(
        self,
        client: KubeClient,
        place: tuple[str, str, str],
        take: Callable[[Reply], None],
        is_unreachable: Callable[[PortError], None],
    ) -> None:
        """`place` is the namespace, the pod and the container."""
        self._client, self._place = client, place
        self._take, self._is_unreachable = take, is_unreachable
        self._session = Session()
        self._orders: list[bytes] = []
        self._has_orders = asyncio.Event()
        self._is_heard = False  # The worker has answered this connection's greeting.

    def send(self, order: bytes) -> None:
        if self._is_heard:
            self._orders.append(order)
            self._has_orders.set()

    async def run(self) -> None:
        backoff, failures = Backoff(self._client.random, cap=5), 0
        while True:
            try:
                async with self._client.attach(*self._place) as attachment:
                    failures = 0
                    await self._talk(attachment)
            except PortError as error:
                failures += 1
                log.debug("The connection to worker %s/%s failed: %s", *self._place[:2], error)
                if isinstance(error, Forbidden) or failures >= _FAILURES:
                    self._is_unreachable(error)
            finally:
                if self._is_heard:
                    backoff.reset()
                self._is_heard, self._orders = False, []
            await backoff.wait()

    async def _talk(self, attachment: Attachment) -> None:
        tasks = [asyncio.create_task(each(attachment)) for each in (self._write, self._read)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _write(self, attachment: Attachment) -> None:
        now, unanswered, greeted_at = asyncio.get_running_loop().time, 0, 0.0
        while unanswered < _UNANSWERED_GREETINGS:
            self._has_orders.clear()
            orders, self._orders = self._orders, []
            pause = _QUIET_SECONDS if self._is_heard else _GREETING_SECONDS
            if not greeted_at or now() >= greeted_at + pause:
                unanswered = 1 if self._is_heard else unanswered + 1
                self._is_heard, greeted_at, pause = False, now(), _GREETING_SECONDS
                orders.append(self._session.greeting)
            if orders:
                await attachment.send(b"".join(orders))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(greeted_at + pause + 0.001):
                    await self._has_orders.wait()

    async def _read(self, attachment: Attachment) -> None:
        async for line in _lines(attachment.chunks):
            if REPLY_MARK.encode() not in line:
                continue
            if (reply := self._session.read(line)) is None:
                self._is_heard = False  # Another controller has greeted it, so we must again.
                self._has_orders.set()
                continue
            self._is_heard |= reply.is_whole
            self._take(reply)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    pending = bytearray()
    async for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                yield bytes(line)
