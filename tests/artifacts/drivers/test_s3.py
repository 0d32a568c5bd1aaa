import base64
import json
import subprocess
import sys

import pytest

from tests.support.artifacts import STORAGE, location, read, secret, secrets
from tests.support.bucket_stub import BucketStub
from tests.support.servers import web_server
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.storage import Storage
from tiphys.executor.data import run_data
from tiphys.spec.types.template import DataSource, DataTemplate

KEYS = {"accessKeySecret": secret("id"), "secretKeySecret": secret("key")}


@pytest.fixture
def stub():
    """For what SeaweedFS would accept without showing that it was sent."""
    bucket = BucketStub()

    def answer(request):
        if request.method == "HEAD" and request.path == "/bucket":
            return 403, {"x-amz-bucket-region": "eu-north-1"}, b""
        return bucket(request)

    with web_server(answer) as server:
        server.objects = bucket.objects
        server.place = {"endpoint": server.host, "insecure": True, "bucket": "bucket", "key": "k"}
        yield server


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"secretKeySecret": secret("wrong")}, "S3 bucket bucket: SignatureDoesNotMatch"),
        ({"bucket": "absent"}, "S3 bucket absent does not exist"),
        ({"secretKeySecret": {"name": "s", "key": "k"}}, "key 'k' of secret 's': not found"),
        ({"secretKeySecret": None}, "needs both"),
        ({"endpoint": "a b/c"}, "s3.endpoint must be"),
        ({"addressingStyle": "dns"}, "must be path or virtual-hosted"),
    ],
)
def test_a_fault_is_named_and_is_not_a_missing_artifact(seaweed, tmp_path, change, message):
    with pytest.raises(ArtifactError, match=message) as caught:
        STORAGE.load(location(s3=seaweed.plain | {"key": "first"} | change), tmp_path / "f")
    assert not isinstance(caught.value, ArtifactNotFound)


@pytest.mark.parametrize("key", ["sealed", "sealed-too//f"])
def test_a_customer_key_over_tls_with_a_private_authority(seaweed, file, key):
    def place(password):
        options = {"enableEncryption": True, "serverSideCustomerKeySecret": secret(password)}
        return location(s3=seaweed.secure | {"key": key, "encryptionOptions": options})

    STORAGE.save(file, place("right"))
    assert read(place("right")) == b"content"
    with pytest.raises(ArtifactError):
        read(place("wrong"))


def test_a_locking_bucket_is_made_once(seaweed, file):
    creation = {
        "bucket": "locking",
        "key": "k",
        "createBucketIfNotPresent": {"objectLocking": True},
    }
    for _ in range(2):
        STORAGE.save(file, location(s3=seaweed.secure | creation))
    assert read(location(s3=seaweed.secure | creation)) == b"content"


@pytest.mark.parametrize("use_sdk", [True, False])
def test_credentials_from_the_environment(seaweed, monkeypatch, use_sdk):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "admin")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "password")
    place = seaweed.plain | dict.fromkeys(KEYS) | {"key": "first", "useSDKCreds": use_sdk}
    assert b"identities" in read(location(s3=place))


def test_a_role_is_assumed(stub, file, monkeypatch):
    granted = b"""<AssumeRoleResponse><AssumeRoleResult><Credentials>
        <AccessKeyId>role</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
        <SessionToken>token</SessionToken></Credentials></AssumeRoleResult></AssumeRoleResponse>"""
    with web_server(lambda request: (200, {}, granted)) as sts:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", sts.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "own")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "own")
        STORAGE.save(file, location(s3=stub.place | {"roleARN": "arn:aws:iam::1:role/writer"}))
    assert b"writer" in sts.requests[0].body
    assert "Credential=role/" in stub.requests[-1].headers["Authorization"]
    assert stub.requests[-1].headers["x-amz-security-token"] == "token"


def test_the_region_is_asked_for_and_the_session_token_is_sent(stub, file):
    STORAGE.save(file, location(s3=stub.place | KEYS | {"sessionTokenSecret": secret("t")}))
    assert "/eu-north-1/s3/" in stub.requests[-1].headers["Authorization"]
    assert stub.requests[-1].headers["x-amz-security-token"] == "t"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"": "AES256"}),
        ({"kmsKeyId": "id"}, {"": "aws:kms", "-aws-kms-key-id": "id"}),
        (
            {"kmsKeyId": "id", "kmsEncryptionContext": '{"a":"b"}'},
            {"": "aws:kms", "-context": base64.b64encode(b'{"a":"b"}').decode()},
        ),
    ],
)
def test_encryption_is_asked_for(stub, file, options, expected):
    encryption = {"encryptionOptions": options | {"enableEncryption": True}}
    STORAGE.save(file, location(s3=stub.place | KEYS | encryption))
    headers = stub.requests[-1].headers
    assert {end: headers[f"x-amz-server-side-encryption{end}"] for end in expected} == expected


def test_folder_markers_are_not_files(stub, tmp_path):
    stub.objects.update(
        {"k": b"", "k/": b"", "k/a": b"", "k/a/f": b"x", "k/b/": b"", "k/b/f": b"y"}
    )
    STORAGE.load(location(s3=stub.place | KEYS), tmp_path / "k")
    assert [(tmp_path / "k" / name).read_bytes() for name in ("a/f", "b/f")] == [b"x", b"y"]


def test_a_large_artifact_passes_in_little_memory(seaweed, tmp_path):
    size = 160 << 20
    with (tmp_path / "large").open("wb") as large:
        large.truncate(size)
    stored = {"name": "a", "s3": seaweed.plain | {"key": "large"}}
    packed = {"path": str(tmp_path / "large"), "archive": {"tar": {"compressionLevel": 0}}}
    template = {
        "outputs": {"artifacts": [stored | packed]},
        "inputs": {"artifacts": [stored | {"path": str(tmp_path / "back")}]},
    }
    (tmp_path / "literal").mkdir()
    for key in ("admin", "password\n"):
        (tmp_path / "literal" / key).write_text(key)
    task = {"workflow": {}, "template": template, "secretsDir": str(tmp_path)}
    (tmp_path / "task").write_text(json.dumps(task))
    # Measured from a small parent, since a child's peak starts at its parent's size.
    measure = """if True:
        import resource, subprocess, sys
        for verb in ("collect", "stage"):
            subprocess.run([sys.executable, "-m", "tiphys.executor", verb, sys.argv[1]], check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(peak if sys.platform == "darwin" else peak * 1024)"""
    peak = int(subprocess.check_output([sys.executable, "-c", measure, tmp_path / "task"]))
    assert (tmp_path / "back").stat().st_size == size
    (tmp_path / "back").unlink()
    assert peak < size * 0.8


def test_virtual_hosted_addressing_puts_the_bucket_in_the_host(file):
    with web_server(lambda request: (200, {"ETag": "e"}, b"")) as server:
        # Joined, these two are the server's address, so no name has to resolve.
        bucket, _, endpoint = server.host.partition(".")
        place = {
            "endpoint": endpoint,
            "bucket": bucket,
            "key": "k",
            "region": "r",
            "insecure": True,
        }
        STORAGE.save(file, location(s3=place | KEYS | {"addressingStyle": "virtual-hosted"}))
    assert [request.path for request in server.requests] == ["/k"]


def test_a_data_template_lists_the_bucket_that_it_names(seaweed):
    repository = location(s3=seaweed.plain | {"bucket": "another", "key": "wf/pod"})
    source = DataSource(artifact_paths=location(s3={"bucket": "bucket"}))
    outcome = run_data(DataTemplate(source=source), Storage(secrets, repository))
    assert "first" in json.loads(outcome.outputs.result)


def test_argos_variables_size_the_parts_of_an_upload(stub, file, monkeypatch):
    file.write_bytes(bytes(11 << 20))
    monkeypatch.setenv("ARTIFACT_S3_UPLOAD_PART_SIZE_MIB", "5")
    monkeypatch.setenv("ARTIFACT_S3_UPLOAD_THREADS", "1")
    STORAGE.save(file, location(s3=stub.place | KEYS))
    parts = [len(request.body) >> 20 for request in stub.requests if "partNumber" in request.path]
    assert parts == [5, 5, 1]
    monkeypatch.setenv("ARTIFACT_S3_UPLOAD_THREADS", "0")
    with pytest.raises(ArtifactError, match="ARTIFACT_S3_UPLOAD_THREADS must be a number from 1"):
        STORAGE.save(file, location(s3=stub.place | KEYS))
