"""This process's claims that are not yet granted, kept in order so that no turn must sort them."""

import bisect
from typing import TypeAlias

from tiphys.ports.locks import Claim

Sizes: TypeAlias = tuple[tuple[str, int], ...]  # As in `Claim.sizes`.


class Waiting:
    def __init__(self) -> None:
        self.claims: dict[str, Claim] = {}  # By holder.
        # Those that want the same, the first to be served first.
        self.queues: dict[tuple[tuple[str, ...], Sizes], list[Claim]] = {}

    def add(self, claim: Claim) -> None:
        if self.claims.get(claim.holder) != claim:
            self.discard(claim.holder)
            self.claims[claim.holder] = claim
            bisect.insort(self.queues.setdefault((claim.locks, claim.sizes), []), claim, key=_rank)

    def discard(self, holder: str) -> None:
        if claim := self.claims.pop(holder, None):
            queue = self.queues[claim.locks, claim.sizes]
            del queue[queue.index(claim, bisect.bisect_left(queue, _rank(claim), key=_rank))]
            if not queue:
                del self.queues[claim.locks, claim.sizes]

    def copy(self) -> "Waiting":
        """For a transaction, which runs on another thread."""
        other = Waiting()
        other.claims = self.claims.copy()
        other.queues = {wish: queue.copy() for wish, queue in self.queues.items()}
        return other


def _rank(claim: Claim) -> tuple[int, float]:
    return claim.rank
