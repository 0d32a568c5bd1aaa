"""What reaches a bucket's server, and what works under a role with few rights."""

import pytest
from msgspec import structs

from tests.support.artifacts import STORAGE, location, read, secret, secrets
from tests.support.bucket_stub import FOUND
from tests.support.servers import web_server
from tiphys.artifacts.errors import AccessDenied
from tiphys.executor.deleting import delete_artifacts
from tiphys.ports.runner import StoredArtifact
from tiphys.spec.locations import placed_at
from tiphys.spec.types.artifact import ArchiveStrategy, Artifact

KINDS = ["s3", "gcs", "oss"]
HTML = "text/html; charset=utf-8"


@pytest.mark.parametrize("kind", KINDS)
def test_an_upload_has_the_type_of_its_name(bucket, file, tmp_path, kind):
    (site := tmp_path / "site").mkdir()
    for name in ("index.html", "a.png", "a.tar.gz", "main.log", "plain"):
        (site / name).write_text("x")
    (site / "large.json").write_bytes(bytes(9 << 20))
    STORAGE.save(site, bucket.at(kind, "d"))
    STORAGE.save(site / "index.html", bucket.at(kind, "latest"))
    STORAGE.save(file, bucket.at(kind, "report.html"))
    assert bucket.types == {
        "d/index.html": HTML,
        "d/a.png": "image/png",
        "d/a.tar.gz": "application/gzip",
        "d/main.log": "text/plain; charset=utf-8",
        "d/plain": "application/octet-stream",
        "d/large.json": "application/json",
        "latest": HTML,
        "report.html": HTML,
    }
    assert not any(request.headers["Content-Encoding"] for request in bucket.server.requests)


@pytest.mark.parametrize("key", ["a/r.html", "a//r.html"], ids=["obstore", "boto3"])
def test_no_variable_beats_what_an_s3_artifact_names(bucket, file, monkeypatch, key):
    with web_server(lambda request: (400, {}, b"")) as other:
        variables = {
            **dict.fromkeys(["ENDPOINT", "ENDPOINT_URL", "ENDPOINT_URL_S3"], other.url),
            **dict.fromkeys(["ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"], "other"),
            **dict.fromkeys(["REGION", "DEFAULT_REGION", "BUCKET", "PROFILE"], "other"),
            **dict.fromkeys(["SKIP_SIGNATURE", "S3_EXPRESS", "USE_FIPS_ENDPOINT"], "true"),
            **dict.fromkeys(["VIRTUAL_HOSTED_STYLE_REQUEST", "USE_DUALSTACK_ENDPOINT"], "true"),
            "SERVER_SIDE_ENCRYPTION": "aws:kms",
        }
        for name, value in variables.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        place = bucket.at("s3", key, encryptionOptions={"enableEncryption": True})
        STORAGE.save(file, place)
        assert read(place) == b"content"
    assert not other.requests
    assert bucket.types == {key: HTML}
    assert bucket.server.requests[0].headers["x-amz-server-side-encryption"] == "AES256"
    for request in bucket.server.requests:
        assert "Credential=id/" in request.headers["Authorization"]
        assert "/r/s3/" in request.headers["Authorization"]
        assert request.headers["x-amz-security-token"] is None


@pytest.mark.parametrize("key", ["a2V5", "?sv=1&sig=mine"], ids=["account-key", "signature"])
def test_no_variable_beats_what_an_azure_artifact_names(file, monkeypatch, key):
    with (
        web_server(lambda request: (201, FOUND, b"")) as named,
        web_server(lambda request: (400, {}, b"")) as other,
    ):
        variables = {
            **dict.fromkeys(["AZURE_STORAGE_ENDPOINT", "AZURITE_BLOB_STORAGE_URL"], other.url),
            **dict.fromkeys(["AZURE_STORAGE_USE_EMULATOR", "AZURE_SKIP_SIGNATURE"], "true"),
            **dict.fromkeys(["AZURE_STORAGE_TOKEN", "AZURE_STORAGE_ACCOUNT_NAME"], "other"),
            "AZURE_STORAGE_ACCOUNT_KEY": "b3RoZXI=",
            "AZURE_STORAGE_SAS_KEY": "sv=1&sig=other",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        blob = {"endpoint": f"{named.url}/account", "container": "c", "blob": "r.html"}
        STORAGE.save(file, location(azure=blob | {"accountKeySecret": secret(key)}))
    assert not other.requests
    (request,) = named.requests
    assert request.headers["x-ms-blob-content-type"] == HTML
    login = request.path, (request.headers["Authorization"] or "").partition(":")[0]
    path = "/account/c/r.html"
    assert login == ((path + key, "") if "sig=" in key else (path, "SharedKey account"))


def test_no_variable_beats_the_keys_of_an_oss_artifact(bucket, file, monkeypatch):
    for name in ("ACCESS_KEY_ID", "ACCESS_KEY_SECRET", "SECURITY_TOKEN"):
        monkeypatch.setenv(f"ALIBABA_CLOUD_{name}", "other")
    STORAGE.save(file, bucket.at("oss", "k"))
    (request,) = bucket.server.requests
    assert request.headers["Authorization"].startswith("OSS id:")
    assert request.headers["x-oss-security-token"] is None


def collect(place, **archive):
    artifact = placed_at(Artifact(name="a"), place)
    artifact = structs.replace(artifact, archive=ArchiveStrategy(**archive) if archive else None)
    return [
        each.message for each in delete_artifacts([StoredArtifact("n", artifact, None)], secrets)
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("archive", [{}, {"none": {}}], ids=["packed", "unpacked"])
def test_a_role_that_may_only_delete_collects_a_file(bucket, kind, archive):
    bucket.objects["k"], bucket.rights = b"x", {"delete"}
    assert collect(bucket.at(kind, "k"), **archive) == []
    assert not bucket.objects


@pytest.mark.parametrize("kind", KINDS)
def test_a_folder_is_collected_without_the_right_to_read(bucket, kind):
    bucket.objects |= {"d/_SUCCESS": b"", "d/f": b"x"}
    bucket.rights = {"delete"}
    assert "AccessDenied" in collect(bucket.at(kind, "d/"), none={})[0]
    bucket.rights = {"delete", "list"}
    assert collect(bucket.at(kind, "d"), none={}) == []
    assert not bucket.objects


@pytest.mark.parametrize("kind", KINDS)
def test_collecting_an_archive_twice_spares_the_folder_of_its_name(bucket, kind):
    bucket.objects |= {"k": b"x", "k/anothers": b"y"}
    assert collect(bucket.at(kind, "k")) == collect(bucket.at(kind, "k")) == []
    assert list(bucket.objects) == ["k/anothers"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_role_that_may_only_read_loads_an_empty_file(bucket, tmp_path, kind):
    bucket.objects |= {"empty": b"", "d/f": b"x"}
    bucket.rights = {"get"}
    STORAGE.load(bucket.at(kind, "empty"), tmp_path / "empty")
    assert (tmp_path / "empty").read_bytes() == b""
    assert not STORAGE.is_directory(bucket.at(kind, "empty"))
    with pytest.raises(AccessDenied):
        STORAGE.load(bucket.at(kind, "d"), tmp_path / "d")
