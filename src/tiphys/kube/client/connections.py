"""Connections that are kept between calls, and no more of them than the work needs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from tiphys import __version__

CONNECT_SECONDS = 10
# An idle connection is closed after one to two times this.
KEEP_ALIVE_SECONDS = 20
MOST_IDLE = 128


class Connections:
    """The last one to be given back is the next to be used, so those that a burst opened fall idle.

    One aiohttp session would use its connections in turn, and a trickle of calls would keep all
    of them open. So here each has a session of its own.
    """

    def __init__(self) -> None:
        self._idle: list[aiohttp.ClientSession] = []
        self._open: set[aiohttp.ClientSession] = set()

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[aiohttp.ClientSession]:
        session = self._idle.pop() if self._idle else self._new_session()
        try:
            yield session
        finally:
            if not session.closed:
                self._idle.append(session)
            if len(self._idle) > MOST_IDLE:
                await self._close(self._idle.pop(0))

    async def close(self) -> None:
        self._idle.clear()
        for session in list(self._open):
            await self._close(session)

    def _new_session(self) -> aiohttp.ClientSession:
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            headers={"User-Agent": f"tiphys/{__version__}"},
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._open.add(session)
        return session

    async def _close(self, session: aiohttp.ClientSession) -> None:
        self._open.discard(session)
        await session.close()
