import ssl

import pytest

from tests.support.artifacts import STORAGE, location, read, secret
from tests.support.servers import make_certificates, web_server
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound

LOGIN = {"usernameSecret": secret("user"), "passwordSecret": secret("pass")}


def test_artifactory_saves_loads_and_deletes(tmp_path):
    files = {}

    def answer(request):
        if request.headers["Authorization"] != "Basic dXNlcjpwYXNz":
            return 401, {}, b""
        if request.method == "PUT":
            files[request.path] = request.body
        if request.path not in files:
            return 404, {}, b""
        return 200, {}, (files.pop if request.method == "DELETE" else files.get)(request.path)

    (tmp_path / "f").write_bytes(b"content")
    with web_server(answer) as server:
        place = location(artifactory={"url": f"{server.url}/repo/a é.tgz", **LOGIN})
        STORAGE.save(tmp_path / "f", place)
        assert (read(place), list(files)) == (b"content", ["/repo/a%20%C3%A9.tgz"])
        STORAGE.delete(place)
        STORAGE.delete(place)
        with pytest.raises(ArtifactNotFound):
            read(place)


def test_credentials_do_not_follow_a_redirect_to_another_server():
    with (
        web_server(lambda request: (200, {}, b"moved")) as other,
        web_server(lambda request: (302, {"Location": other.url}, b"")) as first,
    ):
        details = {"auth": {"basicAuth": LOGIN}, "headers": [{"name": "Accept", "value": "a/b"}]}
        assert read(location(http={"url": first.url, **details})) == b"moved"
    assert first.requests[0].headers["Authorization"] == "Basic dXNlcjpwYXNz"
    assert other.requests[0].headers["Authorization"] is None
    assert other.requests[0].headers["Accept"] == "a/b"


def test_a_redirects_query_is_sent_as_written():
    signed = "/f?signature=a%2fb%7e|[c]"

    def answer(request):
        return (302, {"Location": signed}, b"") if request.path == "/" else (200, {}, b"")

    with web_server(answer) as server:
        read(location(http={"url": f"{server.url}/"}))
    assert server.requests[-1].path == signed


def test_an_upload_follows_only_a_redirect_that_keeps_its_body(tmp_path):
    def answer(request):
        return (
            (200, {}, b"")
            if request.path == "/"
            else (int(request.path[1:]), {"Location": "/"}, b"")
        )

    (tmp_path / "f").write_bytes(b"content")
    with web_server(answer) as server:
        STORAGE.save(tmp_path / "f", location(http={"url": f"{server.url}/307"}))
        assert (server.requests[-1].path, server.requests[-1].body) == ("/", b"content")
        with pytest.raises(ArtifactError, match="302"):
            STORAGE.save(tmp_path / "f", location(http={"url": f"{server.url}/302"}))


def test_a_busy_server_and_a_cut_download_are_tried_again(tmp_path):
    answers = iter([(503, {}, b""), (200, {"Content-Length": 9}, b"cut"), (200, {}, b"whole")])
    with web_server(lambda request: next(answers)) as server:
        STORAGE.load(location(http={"url": server.url}), tmp_path / "f")
    assert (tmp_path / "f").read_bytes() == b"whole"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((403, {}, b""), "403 Forbidden"),
        ((200, {"Content-Length": 9}, b"cut"), "ended 6 bytes early"),
        ((302, {"Location": "/"}, b""), "stopped after 10 redirects"),
        ((302, {}, b""), "302 Found"),
        ((302, {"Location": "ftp://127.0.0.1:1/"}, b""), "invalid URL"),
        ((302, {"Location": "http://["}, b""), "invalid URL"),
        ((302, {"Location": "file:///nothing"}, b""), "it must be http://HOST"),
    ],
)
def test_a_failure_shows_no_token(tmp_path, answer, message):
    with web_server(lambda request: answer) as server:
        place = location(http={"url": f"http://user:hidden@{server.host}/f?token=hidden"})
        with pytest.raises(ArtifactError, match=message) as caught:
            STORAGE.load(place, tmp_path / "f")
    assert "hidden" not in str(caught.value)


def test_a_query_is_sent_as_it_is_written():
    query = '?sig=a|b^c{d}`e"f<g>\\h%2f%'

    def answer(request):
        moved = {"Location": f"/é{query}".encode().decode("latin-1")}
        return (302, moved, b"") if request.path.startswith("/old") else (200, {}, b"")

    with web_server(answer) as server:
        read(location(http={"url": f"{server.url}/old{query}&x=a é"}))
    paths = [request.path for request in server.requests]
    assert paths == [f"/old{query}&x=a%20%C3%A9", f"/%C3%A9{query}"]


@pytest.mark.parametrize("grant", [b'{"access_token": "t"}', b"access_token=t&token_type=bearer"])
def test_oauth2(grant):
    def answer(request):
        if request.path != "/token":
            return 200, {}, request.headers["Authorization"].encode()
        granted = b"client_secret=s" in request.body
        return (200, {}, grant) if granted else (401, {}, b"")

    with web_server(answer) as server:
        oauth2 = {
            "clientIDSecret": secret("c"),
            "clientSecretSecret": secret("s"),
            "tokenURLSecret": secret(f"{server.url}/token"),
            "scopes": ["a", "b"],
            "endpointParams": [{"key": "audience", "value": "x"}],
        }
        assert read(location(http={"url": server.url, "auth": {"oauth2": oauth2}})) == b"Bearer t"
    assert server.requests[0].body == b"audience=x&grant_type=client_credentials&scope=a+b"


def test_tls_is_verified_and_a_client_certificate_is_shown(tmp_path, monkeypatch):
    made = make_certificates(tmp_path)
    made.tls.verify_mode = ssl.CERT_REQUIRED
    made.tls.load_verify_locations(made.authority)
    own = {
        "clientCertSecret": secret(made.certificate.read_text()),
        "clientKeySecret": secret(made.key.read_text()),
    }
    with web_server(lambda request: (200, {}, b"trusted"), made.tls) as server:
        place = location(http={"url": server.url, "auth": {"clientCert": own}})
        with pytest.raises(ArtifactError, match="certificate verify failed"):
            read(place)
        monkeypatch.setenv("SSL_CERT_FILE", str(made.authority))
        assert read(place) == b"trusted"
