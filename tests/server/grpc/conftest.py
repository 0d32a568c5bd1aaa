import pytest

from tests.support.server.grpc_client import GrpcClient


@pytest.fixture(scope="module")
def client(server):
    with GrpcClient(server) as client:
        yield client
