"""The Settings: which of the controller's settings apply to a workflow."""

from collections.abc import AsyncIterator
from typing import Protocol

from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import ObjectMeta


class Settings(Protocol):
    async def of(self, subject: ObjectMeta) -> Config:
        """Those that apply now to a workflow or a CronWorkflow, or else to a bare namespace."""

    async def in_use(self) -> list[Config]:
        """Those of every namespace."""

    def group_of(self, namespace: str) -> str:
        """A `retentionPolicy` counts the workflows of one group together."""

    def changes(self) -> AsyncIterator[None]:
        """Yields at once, and then whenever any settings may have changed."""
