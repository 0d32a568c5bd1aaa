import pytest

from tests.support.kube import SILENCE, Script
from tiphys.base.errors import AlreadyExists, Conflict, Forbidden, PortError, TooLarge, Unavailable
from tiphys.kube.client.apis import NAMESPACES, PODS, WORKFLOWS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.errors import Invalid, QuotaExceeded, error_for


async def test_a_read_is_repeated_through_passing_faults():
    script = Script(Unavailable("reset"), (503, b"<html>"), (200, b"{}"))
    assert await KubeClient(script).get(PODS, "ns", "p") == b"{}"


async def test_a_write_is_repeated_only_if_it_surely_did_nothing():
    script = Script((429, {}), (500, {"message": "etcdserver: leader changed"}), (201, b"{}"))
    with pytest.raises(Unavailable, match="leader changed"):
        await KubeClient(script).create(PODS, "ns", {})
    assert len(script.requests) == 2


async def test_a_request_without_an_answer_ends():
    with pytest.raises(Unavailable, match="no answer"):
        await KubeClient(Script((200, SILENCE)), timeout=0.01).create(PODS, "ns", {})


@pytest.mark.parametrize(
    ("code", "body", "kind"),
    [
        (409, b'{"reason": "AlreadyExists"}', AlreadyExists),
        (409, b'{"reason": "Conflict"}', Conflict),
        (403, b'{"message": "pods is forbidden: exceeded quota: q"}', QuotaExceeded),
        (403, b"denied by a proxy", Forbidden),
        (422, b"{}", Invalid),
        (413, b"", TooLarge),
        (500, b'{"message": "etcdserver: request is too large"}', TooLarge),
        (502, b"[]", Unavailable),
    ],
)
def test_refusals_become_the_errors_of_the_ports(code, body, kind):
    assert type(error_for(code, body)) is kind


def test_paths():
    assert WORKFLOWS.path(None) == "/apis/argoproj.io/v1alpha1/workflows"
    assert PODS.path("ns", "a b?c", "log") == "/api/v1/namespaces/ns/pods/a%20b%3Fc/log"
    assert NAMESPACES.path("ignored", "ns") == "/api/v1/namespaces/ns"


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "a%2Fb"])
def test_a_name_cannot_address_something_else(name):
    with pytest.raises(PortError, match="not a valid name"):
        PODS.path("ns", name)
    with pytest.raises(PortError, match="not a valid namespace"):
        PODS.path(name, "p")
