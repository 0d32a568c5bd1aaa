"""The LockTable: who holds each mutex and semaphore, and who waits."""

from collections.abc import Callable, Collection
from typing import Protocol

from msgspec import Struct


class Claim(Struct, frozen=True):
    """A wish for several locks, which are granted together or not at all."""

    holder: str  # "namespace/workflow", or "namespace/workflow/node ID".
    locks: tuple[str, ...]  # See `tiphys.spec.locks` for the names.
    priority: int = 0  # Higher goes first,
    created: float = 0  # and then the older workflow.
    # The sizes that locks have for this claim alone, from the ConfigMaps given to a run on one
    # machine. Every holder counts against them.
    sizes: tuple[tuple[str, int], ...] = ()

    @property
    def rank(self) -> tuple[int, float]:
        """The lowest is served first."""
        return -self.priority, self.created


def workflow_of(holder: str) -> str:
    return "/".join(holder.split("/", 2)[:2])


class LockAnswer(Struct, frozen=True):
    holder: str
    granted: bool = False
    error: str = ""  # It can never be granted, such as a semaphore that has no limit.
    # While it waits: the lock that stops it, that lock's limit and its holders.
    lock: str = ""
    limit: int = 0
    holders: tuple[str, ...] = ()


class LockTable(Protocol):
    """The plain methods return at once and never raise. They take effect in the order called."""

    def request(
        self, claim: Claim, answer: Callable[[LockAnswer], None], *, held: bool = False
    ) -> None:
        """Queue the claim. `answer` is called on the event loop if it must wait, and when granted.

        Asking again is harmless, and is answered again. With `held`, a stored workflow says that it
        has the locks already. They are granted whatever the limit, unless a shared table has lost
        the record of one and given it to another. The claim then waits.
        """

    def release(self, holder: str) -> None:
        """Give up what the holder has or waits for, and grant every slot that becomes free."""

    def keep_only(self, workflow: str, holders: Collection[str]) -> None:
        """Release every other holder of the workflow ("namespace/name")."""

    def set_limit(self, lock: str, limit: int) -> None:
        """Set the size of a semaphore whose size is not in the database."""

    async def close(self) -> None:
        """Finish the releases asked for. What is held stays held."""
