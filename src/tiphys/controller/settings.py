"""The Settings of a controller that has one ConfigMap for all its workflows, as on a cluster."""

import asyncio
from collections.abc import AsyncIterator

from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta


class SharedSettings:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._replaced = asyncio.Event()

    def replace(self, config: Config) -> None:
        self.config = config
        self._replaced.set()
        self._replaced = asyncio.Event()

    async def of(self, subject: ObjectMeta) -> Config:
        return self.config

    async def in_use(self) -> list[Config]:
        return [self.config]

    def group_of(self, namespace: str) -> str:
        return ""

    async def changes(self) -> AsyncIterator[None]:
        while True:
            replaced = self._replaced
            yield
            await replaced.wait()
