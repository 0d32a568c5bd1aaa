import select
import socket
import socketserver
import threading

import pytest

from tests.support.artifacts import location, read
from tests.support.servers import web_server
from tiphys.artifacts import web
from tiphys.artifacts.errors import ArtifactError


@pytest.fixture(autouse=True)
def _no_other_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def socks():
    """A SOCKS5 proxy with a password, which takes every host for this machine."""

    class Handler(socketserver.StreamRequestHandler):
        def field(self, skipped=0):
            return self.rfile.read(self.rfile.read(skipped + 1)[-1])

        def handle(self):
            self.field(1)
            self.wfile.write(b"\5\2")
            if (self.field(1), self.field()) != (b"user", b"p@ss"):
                self.wfile.write(b"\1\1")
                return
            self.wfile.write(b"\1\0")
            server.hosts.append(self.field(4).decode())
            port = int.from_bytes(self.rfile.read(2))
            with socket.create_connection(("127.0.0.1", port)) as far:
                self.wfile.write(b"\5\0\0\1" + bytes(6))
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.hosts, server.host = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("scheme", "kind"), [("http", "socks5"), ("https", "socks5h")])
def test_a_socks_proxy_resolves_the_name(socks, certificates, monkeypatch, scheme, kind):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.authority))
    tls = certificates.tls if scheme == "https" else None
    with web_server(lambda request: (200, {}, request.path.encode()), tls) as server:
        place = location(http={"url": server.url.replace("127.0.0.1", "files.invalid") + "/f"})
        monkeypatch.setenv(f"{scheme.upper()}_PROXY", f"{kind}://user:p%40ss@{socks.host}")
        assert (read(place), socks.hosts) == (b"/f", ["files.invalid"])

        monkeypatch.setenv(f"{scheme.upper()}_PROXY", f"{kind}://user:hidden@{socks.host}")
        with pytest.raises(ArtifactError, match="the SOCKS proxy refused") as caught:
            read(place)
        assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("headers", [{}, {"Content-Type": "text/csv", "Host": "other"}])
def test_a_request_through_socks_is_the_same_as_a_direct_one(
    socks, certificates, monkeypatch, file, scheme, headers
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.authority))
    content = bytes(1 << 20)  # More than comes with the headers.

    def answer(request):
        return (
            (200, {}, content) if "?" in request.path else (307, {"Location": "/?s=%7e|%2f"}, b"")
        )

    with web_server(answer, certificates.tls if scheme == "https" else None) as server:
        monkeypatch.setenv(f"{scheme.upper()}_PROXY", f"socks5://user:p%40ss@{socks.host}")
        for host in ("127.0.0.1", "files.invalid"):
            for method, body in (("PUT", file), ("POST", b"text"), ("POST", None), ("GET", None)):
                url = server.url.replace("127.0.0.1", host)
                response = web.send(method, url, headers.items(), body)
                assert b"".join(web.read_body(response)) == content
    seen = [
        (
            each.method,
            each.path,
            each.body,
            {k: v.replace("files.invalid", "127.0.0.1") for k, v in each.headers.items()},
        )
        for each in server.requests
    ]
    assert socks.hosts == ["files.invalid"] * 8
    assert seen[8:] == seen[:8]
    assert seen[1][:3] == ("PUT", "/?s=%7e|%2f", b"content")
    assert seen[1][3].get("Content-Type") == headers.get("Content-Type")


def test_an_http_proxy_is_given_the_whole_url(monkeypatch):
    with web_server(lambda request: (200, {}, request.path.encode())) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert read(location(http={"url": "http://files.invalid/f"})) == b"http://files.invalid/f"


@pytest.mark.parametrize("kind", ["socks4", "https"])
def test_another_kind_of_proxy_is_refused(socks, monkeypatch, kind):
    monkeypatch.setenv("HTTPS_PROXY", f"{kind}://{socks.host}")
    with pytest.raises(ArtifactError, match=f"HTTPS_PROXY names a {kind}:// proxy"):
        read(location(http={"url": "https://files.invalid/f"}))
