import json
import shutil
from types import SimpleNamespace

import pytest

from tests.support.artifacts import STORAGE, location, secret
from tests.support.bucket_stub import BucketStub, in_bucket
from tests.support.servers import free_ports, make_certificates, program, web_server
from tiphys.base import retrying


@pytest.fixture(autouse=True)
def _no_cloud(monkeypatch):
    """No library may look for this machine's own credentials, and no test waits to try again."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, "/dev/null")
    monkeypatch.setattr(retrying, "PAUSES_SECONDS", (0, 0))


@pytest.fixture(scope="session")
def _unrelated_authority(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("unrelated")).authority


@pytest.fixture(autouse=True)
def _quick_clients(monkeypatch, _unrelated_authority):
    """Each transfer's new client would otherwise read all authorities."""
    monkeypatch.setenv("SSL_CERT_FILE", str(_unrelated_authority))


@pytest.fixture
def bucket():
    """Unlike SeaweedFS, it keeps every key as it comes, as AWS does."""
    stub = BucketStub()
    with web_server(stub) as stub.server:
        stub.at = lambda kind, key, **more: in_bucket(kind, stub.server, key, **more)
        yield stub


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_bytes(b"content")
    return tmp_path / "file"


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def gcs_emulator(tmp_path_factory):
    """fake-gcs-server, with a bucket."""
    if not shutil.which("fake-gcs-server"):
        pytest.skip("needs fake-gcs-server: see docs/contributing/development.md")
    folder, (port,) = tmp_path_factory.mktemp("gcs"), free_ports(1)
    (folder / "data/bucket").mkdir(parents=True)
    command = ["fake-gcs-server", "-scheme=http", "-backend=memory", f"-data={folder}/data"]
    command += ["-host=127.0.0.1", f"-port={port}", f"-public-host=127.0.0.1:{port}"]
    with program(command, folder / "log", [port]):
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}")


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory, certificates):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS: run .ci/setup/40-seaweedfs.sh")
    folder = tmp_path_factory.mktemp("seaweed")
    identity = {
        "name": "admin",
        "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{"accessKey": "admin", "secretKey": "password"}],
    }
    (folder / "users.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip([*names, "s3.port.https"], free_ports(len(names) + 1), strict=True))
    command = [
        *["weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
        *[f"-dir={folder}", "-volume.max=100", "-master.volumeSizeLimitMB=256"],
        *["-volume.minFreeSpace=0", "-s3", "-s3.config=users.json", "-s3.port.iceberg=0"],
        *[f"-s3.cert.file={certificates.certificate}", f"-s3.key.file={certificates.key}"],
        *[f"-{name}={port}" for name, port in ports.items()],
    ]
    with program(command, folder / "log", [ports["s3.port"], ports["s3.port.https"]]):
        plain = {
            "endpoint": f"127.0.0.1:{ports['s3.port']}",
            "insecure": True,
            "bucket": "bucket",
            "accessKeySecret": secret("admin"),
            "secretKeySecret": secret("password\n"),
        }
        secure = plain | {
            "endpoint": f"127.0.0.1:{ports['s3.port.https']}",
            "insecure": False,
            "caSecret": secret(certificates.authority.read_text()),
        }
        first = location(s3=plain | {"key": "first", "createBucketIfNotPresent": {}})
        STORAGE.save(folder / "users.json", first)
        yield SimpleNamespace(plain=plain, secure=secure)
    shutil.rmtree(folder, ignore_errors=True)
