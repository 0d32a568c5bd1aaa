"""Logins by token, with the clouds' SDKs, stand-ins for their services, and a real PostgreSQL."""

import datetime
import hashlib
import hmac
import json
import os
from urllib.parse import parse_qs, quote, urlencode

import pytest
import sqlalchemy as sa

from tests.support.servers import make_certificates, web_server
from tiphys.base.errors import Unavailable
from tiphys.sql.database import connect

JSON = {"Content-Type": "application/json"}
NOW = datetime.datetime.now(datetime.UTC).replace(microsecond=0)


@pytest.fixture
def site(postgresql, tmp_path, monkeypatch):
    """No SDK may look for credentials anywhere but where a test points it."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "WorkloadIdentityCredential")
    site = postgresql.new_database()
    del site.secret["password"]  # `passwordSecret` must not be read.
    (tmp_path / "identity").write_text("the pod's identity")
    return site


async def login_of(database):
    query = sa.text("SELECT current_user, ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
    return await database.read(None, lambda db: tuple(db.execute(query).one()))


@pytest.mark.parametrize("scope", ["", "https://example.invalid/.default"])
async def test_azure_gives_each_new_connection_a_token(site, tmp_path, monkeypatch, scope):
    def answer(_):
        if token is None:
            return 400, JSON, b'{"error": "invalid_client", "error_description": "who is that"}'
        return 200, JSON, json.dumps({"access_token": token, "expires_in": 3600}).encode()

    certificates = make_certificates(tmp_path)
    site.settings["postgresql"]["azureToken"] = {"enabled": True, "scope": scope}
    with web_server(answer, certificates.tls) as azure:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificates.authority))
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", azure.url)
        monkeypatch.setenv("AZURE_TENANT_ID", "tenant")
        monkeypatch.setenv("AZURE_CLIENT_ID", "client")
        monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(tmp_path / "identity"))
        database, token = connect(site.settings, site.secrets), None
        with pytest.raises(Unavailable, match=r"(?s)Azure gives no token.*who is that"):
            await login_of(database)
        for token in ("first", "second"):
            site.server.set_password(site.name, token)
            assert await login_of(database) == await login_of(database) == (site.name, True)
        await database.close()

    assert len(azure.requests) == 3
    sent = parse_qs(azure.requests[-1].body.decode())
    assert sent["scope"] == [scope or "https://ossrdbms-aad.database.windows.net/.default"]
    assert sent["client_assertion"] == ["the pod's identity"]


def rds_token(site, key, region):
    """What RDS expects, by the rules of Signature Version 4."""
    host, day = f"127.0.0.1:{site.server.port}", f"{NOW:%Y%m%d}"
    scope, time = f"{day}/{region}/rds-db/aws4_request", f"{NOW:%Y%m%dT%H%M%SZ}"
    query = {
        "Action": "connect",
        "DBUser": site.name,
        "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
        "X-Amz-Credential": f"{key}/{scope}",
        "X-Amz-Date": time,
        "X-Amz-Expires": "900",
        "X-Amz-SignedHeaders": "host",
        "X-Amz-Security-Token": "session",
    }
    in_order = urlencode(sorted(query.items()), quote_via=quote)
    request = f"GET\n/\n{in_order}\nhost:{host}\n\nhost\n{hashlib.sha256().hexdigest()}"
    text = f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    signature = b"AWS4secret"
    for part in (*scope.split("/"), text):
        signature = hmac.digest(signature, part.encode(), "sha256")
    return f"{host}/?{urlencode(query, quote_via=quote)}&X-Amz-Signature={signature.hex()}"


@pytest.mark.parametrize("region", ["", "eu-west-3"])
async def test_aws_signs_a_token_for_each_new_connection(site, tmp_path, monkeypatch, region):
    def answer(_):
        if key is None:
            return 403, {}, b"<R><Error><Code>AccessDenied</Code><Message>no</Message></Error></R>"
        fields = (
            f"<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>"
            "<SessionToken>session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>"
        )
        result = "AssumeRoleWithWebIdentityResult"
        return 200, {}, f"<R><{result}><Credentials>{fields}</Credentials></{result}></R>".encode()

    login = {"ssl": True, "awsRDSToken": {"enabled": True, "region": region}}
    site.settings["postgresql"] |= login
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: NOW)
    with web_server(answer) as sts:
        monkeypatch.setenv("AWS_ENDPOINT_URL", sts.url)
        monkeypatch.setenv("AWS_REGION", "us-east-2")
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/workflows")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "identity"))
        database, key = connect(site.settings, site.secrets), None
        with pytest.raises(Unavailable, match=r"AWS gives no token.*AccessDenied"):
            await login_of(database)
        for key in ("FIRST", "SECOND"):
            site.server.set_password(site.name, rds_token(site, key, region or "us-east-2"))
            assert await login_of(database) == await login_of(database) == (site.name, True)
        await database.close()

    assert len(sts.requests) == 3
    assert parse_qs(sts.requests[-1].body.decode())["WebIdentityToken"] == ["the pod's identity"]


async def test_without_credentials_the_database_is_unavailable(site):
    site.settings["postgresql"] |= {"ssl": True, "awsRDSToken": {"enabled": True, "region": "x"}}
    database = connect(site.settings, site.secrets)
    with pytest.raises(Unavailable, match="AWS gives no token for the database: Unable to locate"):
        await login_of(database)
    await database.close()
