"""How many keys each queue of background work takes at once."""

from msgspec import Struct


class Workers(Struct, frozen=True):
    cron: int = 8
    ttl: int = 4
    archive: int = 2  # Each holds one whole workflow.
