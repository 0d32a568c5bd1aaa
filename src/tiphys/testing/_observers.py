"""Who is told of each workflow that a test runs. The plugin imports this, so it imports nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiphys.testing._running import Played

OBSERVERS: list[Callable[[Played], None]] = []
