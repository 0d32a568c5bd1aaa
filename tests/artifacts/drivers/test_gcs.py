import gzip
import json
from urllib.parse import parse_qs

import pytest
from joserfc import jwt

from tests.support.artifacts import STORAGE, files_in, location, read, secret
from tests.support.bucket_stub import GOOGLE_KEY, in_bucket
from tests.support.servers import web_server
from tiphys.artifacts import web
from tiphys.artifacts.errors import AccessDenied, ArtifactError, ArtifactNotFound


def test_a_service_account_signs_its_token_whatever_the_variables_say(bucket, file, monkeypatch):
    for name in ("SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(file))
    monkeypatch.setenv("GOOGLE_SKIP_SIGNATURE", "true")
    with web_server(lambda request: (400, {}, b"")) as other:
        monkeypatch.setenv("GOOGLE_BASE_URL", other.url)
        STORAGE.save(file, bucket.at("gcs", "k"))
    (request,) = bucket.server.requests
    token = jwt.decode(request.headers["Authorization"].removeprefix("Bearer "), GOOGLE_KEY)
    assert token.header == {"typ": "JWT", "alg": "RS256", "kid": "1"}
    assert token.claims["iss"] == token.claims["sub"] == "test@example.invalid"
    assert token.claims["exp"] - token.claims["iat"] == 3600


def federation(file, token_url):
    pool = "projects/1/locations/global/workloadIdentityPools/p/providers/q"
    return json.dumps(
        {
            "type": "external_account",
            "audience": f"//iam.googleapis.com/{pool}",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": token_url,
            "credential_source": {"file": str(file)},
        }
    )


def test_workload_identity_federation(bucket, file, tmp_path, monkeypatch):
    granted = b'{"access_token": "federated", "expires_in": 3600}'
    with web_server(lambda request: (200, {}, granted)) as exchange:
        (tmp_path / "account.json").write_text(federation(file, exchange.url))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        monkeypatch.setenv("GOOGLE_BASE_URL", bucket.server.url)
        STORAGE.save(tmp_path, location(gcs={"bucket": "bucket", "key": "d"}))
    (request,) = exchange.requests
    assert parse_qs(request.body)[b"subject_token"] == [b"content"]
    assert [each.headers["Authorization"] for each in bucket.server.requests] == [
        "Bearer federated"
    ] * 2


def test_a_workflows_secret_cannot_make_us_read_a_file(bucket, file):
    key = secret(federation(file, bucket.server.url))
    with pytest.raises(ArtifactError, match="is not a service account's key"):
        read(bucket.at("gcs", "k", serviceAccountKeySecret=key))
    assert not bucket.server.requests


def test_an_object_that_is_stored_with_gzip_is_unpacked(tmp_path):
    packed, encoded = gzip.compress(b"content" * 100), {"Content-Encoding": "gzip"}
    answers = iter([(503, {}, b""), (200, encoded, packed[:-9]), *[(200, encoded, packed)] * 2])
    with web_server(lambda request: next(answers)) as server:
        STORAGE.load(in_bucket("gcs", server, "k"), tmp_path / "k")
        assert (tmp_path / "k").read_bytes() == b"content" * 100
        assert read(in_bucket("gcs", server, "k")) == b"content" * 100


def test_an_object_that_the_server_unpacks_has_no_length():
    with web_server(lambda request: (200, {"Content-Length": None}, b"content")) as server:
        assert read(in_bucket("gcs", server, "k")) == b"content"


def test_an_input_may_be_a_bare_prefix(bucket, tmp_path):
    bucket.objects |= {"d/other": b"0", "d/part-1": b"1", "d/part-2/x": b"2"}
    STORAGE.load(bucket.at("gcs", "d/part-"), tmp_path / "parts")
    assert files_in(tmp_path / "parts") == {"1": b"1", "2/x": b"2"}
    with pytest.raises(ArtifactNotFound):
        STORAGE.load(bucket.at("gcs", "d/part-/"), tmp_path / "folder")


def test_a_missing_bucket_is_not_a_missing_artifact(bucket):
    with pytest.raises(ArtifactError, match="GCS bucket absent does not exist") as caught:
        read(bucket.at("gcs", "k", bucket="absent"))
    assert not isinstance(caught.value, ArtifactNotFound)


def test_a_refused_upload_says_why(file):
    reason = {"message": "Permission 'storage.objects.create' denied."}
    answer = json.dumps({"error": {"code": 403, **reason, "errors": [reason]}}).encode()
    with web_server(lambda _: (403, {}, answer)) as server, pytest.raises(AccessDenied) as caught:
        STORAGE.save(file, in_bucket("gcs", server, "a b/c"))
    assert str(caught.value) == f"GCS bucket bucket: {reason['message']}"
    (request,) = server.requests
    assert request.path == "/upload/storage/v1/b/bucket/o?uploadType=media&name=a%20b%2Fc"


@pytest.mark.manual
def test_the_emulator_keeps_types_and_lists_by_prefix(gcs_emulator, file, tmp_path):
    for name in ("part-1.html", "part-2/x", "rest"):
        STORAGE.save(file, in_bucket("gcs", gcs_emulator, f"typed/{name}"))
    prefix = in_bucket("gcs", gcs_emulator, "typed/part-")
    assert STORAGE.list(prefix) == ["typed/part-1.html", "typed/part-2/x"]
    STORAGE.load(prefix, tmp_path / "parts")
    assert files_in(tmp_path / "parts") == {"1.html": b"content", "2/x": b"content"}
    with web.send("GET", f"{gcs_emulator.url}/storage/v1/b/bucket/o/typed%2Fpart-1.html") as about:
        assert json.loads(about.read())["contentType"] == "text/html; charset=utf-8"


@pytest.mark.manual
def test_the_emulators_gzip_object_is_unpacked(gcs_emulator):
    query = "uploadType=media&name=packed&contentEncoding=gzip"
    url = f"{gcs_emulator.url}/upload/storage/v1/b/bucket/o?{query}"
    with web.send("POST", url, body=gzip.compress(b"content" * 100)) as response:
        assert json.loads(response.read())["contentEncoding"] == "gzip"
    assert read(in_bucket("gcs", gcs_emulator, "packed")) == b"content" * 100


@pytest.mark.manual
def test_an_upload_names_the_bucket_that_the_emulator_lacks(gcs_emulator, file):
    with pytest.raises(ArtifactError, match="GCS bucket absent does not exist"):
        STORAGE.save(file, in_bucket("gcs", gcs_emulator, "k", bucket="absent"))
