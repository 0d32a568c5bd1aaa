import asyncio
import time

import pytest

from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.election.lease import Election, Timing
from tiphys.kube.election.thread import stand_for_election

pytestmark = pytest.mark.lab

TIMING = Timing(lease=9, renew_deadline=8, retry=0.5)


async def test_the_lease_is_renewed_while_the_event_loop_is_busy(namespace):
    def make(client, elected):
        return Election(client, namespace.name, "lease", "me", elected, timing=TIMING)

    async with stand_for_election(find_cluster(), make, pytest.fail) as terms:
        term = await asyncio.wait_for(terms.get(), 120)
        first_end = term.valid_until
        while time.monotonic() < first_end:
            pass  # As a very long pass does, this gives no other task a turn.
        assert term.is_held()
