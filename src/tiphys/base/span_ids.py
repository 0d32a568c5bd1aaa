"""The IDs of spans. Those that are derived can be found again by another process."""

import hashlib
import os
import re

from msgspec import Struct

_TRACEPARENT = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})")


class SpanId(Struct, frozen=True, gc=False):
    trace: str  # Both in hexadecimal.
    span: str
    is_sampled: bool = True

    def derive(self, name: str) -> "SpanId":
        return SpanId(self.trace, _digest(f"{self.span}/{name}")[:16], self.is_sampled)

    def another(self) -> "SpanId":
        return SpanId(self.trace, os.urandom(8).hex(), self.is_sampled)

    @property
    def traceparent(self) -> str:
        """In the form of W3C Trace Context."""
        return f"00-{self.trace}-{self.span}-{self.is_sampled:02x}"


def derive_root(name: str) -> SpanId:
    digest = _digest(name)
    return SpanId(digest[:32], digest[32:48])


def parse_traceparent(text: str) -> SpanId | None:
    match = _TRACEPARENT.fullmatch(text)
    return SpanId(match[1], match[2], bool(int(match[3], 16) & 1)) if match else None


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()
