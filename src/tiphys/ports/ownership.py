"""Ownership: which of several controllers that share one store drives a workflow."""

from typing import Protocol


class Ownership(Protocol):
    def try_claim(self, namespace: str, name: str) -> bool:
        """Become the workflow's one owner, unless a live process is. Never blocks."""

    def release(self, namespace: str, name: str) -> None:
        """Stop being its owner."""
