import http.client
import ssl
from contextlib import closing

import pytest

from tiphys.base.errors import PortError
from tiphys.controller.observability.health import STALL_SECONDS, Health
from tiphys.controller.observability.health_server import Answer, PageServer
from tiphys.kube.client.kubeconfig import ClusterAccess
from tiphys.kube.election.thread import stand_for_election


def test_a_stalled_loop_is_named_in_the_answer_the_log_and_a_metric(caplog):
    now, failures = [0], []
    health = Health(failed=failures.append, clock=lambda: now[0])
    assert health.problem() == ""
    now[0] = STALL_SECONDS
    assert health.problem() == health.problem() == "the event loop has not turned for 60 seconds"
    assert failures == ["stalled", "stalled"]
    [record] = caplog.records
    assert "test_a_stalled_loop" in record.stack


def get(port, path, tls):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    secure = http.client.HTTPSConnection("127.0.0.1", port, context=context)
    with closing(secure if tls else http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.mark.parametrize("tls", [False, True])
def test_one_port_serves_both_schemes_unless_told_which(tls):
    with closing(PageServer(0, {"/page": lambda: Answer(200, b"ok")}, None)) as server:
        assert get(server.port, "/page?x=1", tls) == (200, b"ok")
        assert get(server.port, "/other", tls)[0] == 404
        server.secure = not tls
        with pytest.raises((ConnectionError, ssl.SSLError)):
            get(server.port, "/page", tls)


def test_a_port_in_use_is_explained():
    with closing(PageServer(0, {})) as server, pytest.raises(PortError, match="cannot listen"):
        PageServer(server.port, {})


async def test_a_broken_election_is_named_in_the_answer_the_log_and_a_metric(caplog):
    def make(client, elected):
        raise RuntimeError("no more threads")

    failures = []
    health = Health(failed=failures.append)
    nowhere = ClusterAccess(server="never called", credentials=lambda: None)
    async with stand_for_election(nowhere, make, health.mark_broken):
        pass
    assert health.problem() == "leader election has stopped: RuntimeError('no more threads')"
    assert failures == ["broken"]
    assert "no more threads" in caplog.text
