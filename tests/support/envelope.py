"""The launcher's report, for whatever stands in for a kubelet."""

import msgspec

from tiphys.pods.envelope import with_checksum


def seal(envelope):
    """What the launcher would write."""
    return with_checksum(msgspec.json.encode(envelope))
