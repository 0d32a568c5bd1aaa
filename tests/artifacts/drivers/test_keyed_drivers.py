"""Every store of keyed objects behaves alike."""

import base64
import getpass
import os
import random
import shutil
import subprocess
import sys
import uuid
from email.utils import formatdate
from hmac import digest
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from msgspec import structs

from tests.support.artifacts import STORAGE, location, read, secret, secrets
from tests.support.bucket_stub import BucketStub, in_bucket
from tests.support.servers import free_ports, program, web_server
from tiphys.artifacts import web
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.storage import Storage

AZURE_KEY = base64.b64encode(b"a dummy key").decode()


@pytest.fixture(scope="module")
def s3(seaweed):
    return location(s3=seaweed.plain | {"key": "unused"})


@pytest.fixture(scope="module")
def gcs():
    with web_server(BucketStub()) as server:
        yield in_bucket("gcs", server, "unused")


@pytest.fixture(scope="module")
def emulated_gcs(gcs_emulator):
    return in_bucket("gcs", gcs_emulator, "unused")


@pytest.fixture(scope="module")
def oss():
    with web_server(BucketStub()) as server:
        yield in_bucket("oss", server, "unused")


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    if not shutil.which("azurite-blob"):
        pytest.skip("needs Azurite: npm install -g azurite")
    (port,) = free_ports(1)
    command = ["env", f"AZURITE_ACCOUNTS=account:{AZURE_KEY}", "azurite-blob", "--disableTelemetry"]
    command += ["--skipApiVersionCheck", "--blobHost", "127.0.0.1", "--blobPort", str(port)]
    with program(command, tmp_path_factory.mktemp("azurite") / "log", [port]):
        endpoint, now = f"http://127.0.0.1:{port}/account", formatdate(usegmt=True)
        signed = "PUT" + "\n" * 12 + f"x-ms-date:{now}\nx-ms-version:2021-08-06\n"
        signed += "/account/account/bucket\nrestype:container"
        signature = base64.b64encode(digest(b"a dummy key", signed.encode(), "sha256")).decode()
        headers = {"x-ms-date": now, "x-ms-version": "2021-08-06"}
        headers["Authorization"] = f"SharedKey account:{signature}"
        with web.send("PUT", f"{endpoint}/bucket?restype=container", headers.items()) as response:
            assert response.status == 201
        place = {"endpoint": endpoint, "container": "bucket", "blob": "unused"}
        yield location(azure=place | {"accountKeySecret": secret(AZURE_KEY)})


MINI_CLUSTER = """
class Cluster {
  public static void main(String[] arguments) throws Exception {
    var settings = new org.apache.hadoop.conf.Configuration();
    settings.set("hdfs.minidfs.basedir", "data");
    var cluster = new org.apache.hadoop.hdfs.MiniDFSCluster.Builder(settings)
        .nameNodePort(Integer.parseInt(arguments[0])).build();
    var loopback = java.net.InetAddress.getLoopbackAddress();
    var ready = new java.net.ServerSocket(Integer.parseInt(arguments[1]), 50, loopback);
    while (true) ready.accept().close();
  }
}"""


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    if not (jars := os.environ.get("TIPHYS_TEST_HADOOP_JARS")):
        pytest.skip("needs Java and TIPHYS_TEST_HADOOP_JARS: see docs/contributing/development.md")
    folder, ports = tmp_path_factory.mktemp("hdfs"), free_ports(2)
    (folder / "Cluster.java").write_text(MINI_CLUSTER)
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{jars}/*", "Cluster.java"]
    with program([*command, *map(str, ports)], folder / "log", ports):
        cluster = {"addresses": [f"127.0.0.1:{ports[0]}"], "hdfsUser": getpass.getuser()}
        yield location(hdfs=cluster | {"path": "/unused", "force": True})


SLOW_TO_INSTALL = [
    pytest.param(name, marks=pytest.mark.manual) for name in ("azure", "emulated_gcs", "hdfs")
]


@pytest.fixture(
    params=["home", pytest.param("s3", marks=pytest.mark.slow), "gcs", "oss", *SLOW_TO_INSTALL]
)
def store(request, tmp_path):
    repository = None if request.param == "home" else request.getfixturevalue(request.param)
    storage, prefix = Storage(secrets, repository, tmp_path / "home"), uuid.uuid4().hex

    def at(key):
        return location(s3={"key": f"{prefix}/{key}"})

    def put(key, content):
        (tmp_path / "source").write_bytes(content)
        storage.save(tmp_path / "source", at(key))

    return SimpleNamespace(storage=storage, at=at, put=put, prefix=prefix)


@pytest.mark.parametrize("size", [0, 5, 17 << 20], ids=["empty", "small", "in-parts"])
def test_a_file_comes_back_the_same(store, tmp_path, size):
    content = random.Random(size).randbytes(size)
    store.put("f", b"replaced")
    store.put("f", content)
    store.storage.load(store.at("f"), tmp_path / "loaded")
    assert (tmp_path / "loaded").read_bytes() == content
    assert read(store.at("f"), store.storage) == content
    assert not store.storage.is_directory(store.at("f"))


def test_a_folder_is_saved_listed_loaded_and_deleted(store, tmp_path):
    files = {"a b+c%20&=#?é.txt": b"1", "deep/er/empty": b"", "z": b"3"}
    for name, content in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_bytes(content)
    store.storage.save(tmp_path / "tree", store.at("dir"))
    store.put("dir-neighbour", b"kept")

    assert store.storage.is_directory(store.at("dir"))
    assert store.storage.list(store.at("dir/")) == [f"{store.prefix}/dir/{name}" for name in files]
    store.storage.load(store.at("dir"), loaded := tmp_path / "loaded")
    found = [path for path in loaded.rglob("*") if path.is_file()]
    assert {str(path.relative_to(loaded)): path.read_bytes() for path in found} == files
    store.storage.delete(store.at("dir"))
    assert store.storage.list(store.at("")) == [f"{store.prefix}/dir-neighbour"]


def test_what_is_absent_is_not_found_and_may_be_deleted_again(store, tmp_path):
    store.put("f", b"x")
    store.storage.delete(store.at("f"))
    store.storage.delete(store.at("f"))
    for attempt in (store.storage.stream, store.storage.list):
        with pytest.raises(ArtifactNotFound):
            attempt(store.at("f"))
    with pytest.raises(ArtifactNotFound, match="no key found of name"):
        store.storage.load(store.at("f"), tmp_path / "loaded")
    assert not (tmp_path / "loaded").exists()


def test_a_link_in_a_folder_is_saved_as_its_target_or_is_an_error(store, tmp_path, caplog):
    (tree := tmp_path / "tree").mkdir()
    (tree / "v1").mkdir()
    (tree / "v1/model").write_text("weights")
    for name, target in {"latest": "v1", "best": "v1/model", "loop": ".", "dead": "no"}.items():
        (tree / name).symlink_to(target)
    store.storage.save(tree, store.at("dir"))
    kept = [f"{store.prefix}/dir/{name}" for name in ("best", "latest/model", "v1/model")]
    assert store.storage.list(store.at("dir")) == kept
    assert read(store.at("dir/latest/model"), store.storage) == b"weights"

    (tmp_path / "private").write_text("not the step's")
    (tree / "outward").symlink_to("../private")
    store.storage.save(tree, store.at("dir"))
    assert "'outward' is not saved" in caplog.text
    assert store.storage.list(store.at("dir")) == kept


def test_no_key_climbs_out_or_deletes_everything(store):
    with pytest.raises(ArtifactError, match="illegal key"):
        store.put("../../outside", b"x")
    with pytest.raises(ArtifactError, match="refusing to delete the whole"):
        store.storage.delete(location(s3={"key": "/"}))


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        ({"s3": {"key": "k"}}, "no artifact repository is configured"),
        ({"azure": {"container": "c", "blob": "b"}}, "azure.endpoint must be"),
        ({"azure": {"endpoint": "http://127.0.0.1", "container": "c", "blob": "b"}}, "accountKey"),
        ({"oss": {"endpoint": "127.0.0.1", "bucket": "b", "key": "k"}}, "needs accessKeySecret"),
        ({"hdfs": {"addresses": ["127.0.0.1:1"], "path": "/p", "krbRealm": "R"}}, "Kerberos"),
        ({"hdfs": {"addresses": ["127.0.0.1:1"], "path": "/p"}}, "hdfsUser is required"),
        ({"raw": {"data": "x"}}, "raw artifacts cannot be outputs"),
        ({"git": {"repo": "r"}}, "git artifacts cannot be outputs"),
    ],
)
def test_what_cannot_work_is_refused(driver, message, tmp_path):
    with pytest.raises(ArtifactError, match=message):
        STORAGE.save(tmp_path, location(**driver))


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "tiphys.artifacts.drivers.azure", raising=False)
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(ArtifactError, match=r"pip install 'tiphys\[azure\]'"):
        STORAGE.stream(location(azure={"container": "c", "blob": "b"}))


def test_no_driver_is_imported_before_it_is_used():
    code = "import sys, tiphys.executor.verbs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"obstore", "boto3", "opendal", "urllib.request"} & set(loaded)


@pytest.mark.manual
def test_hdfs_keeps_to_its_user_and_replaces_only_by_force(hdfs, tmp_path, monkeypatch):
    def place(**changes):
        return structs.replace(hdfs, hdfs=structs.replace(hdfs.hdfs, force=False, **changes))

    (tmp_path / "f").write_text("x")
    with pytest.raises(ArtifactError, match="user=stranger"):
        STORAGE.save(tmp_path / "f", place(hdfs_user="stranger"))
    monkeypatch.setenv("HADOOP_PROXY_USER", "stranger")
    STORAGE.save(tmp_path / "f", place())
    with pytest.raises(ArtifactError, match="set `force: true`"):
        STORAGE.save(tmp_path / "f", place())


@pytest.mark.manual
def test_azure_with_a_shared_access_signature(azure, tmp_path):
    grant = {"sp": "rwl", "ss": "b", "srt": "sco", "st": "", "se": "2999-01-01"}
    signed = "\n".join(["account", *grant.values(), "", "", "2019-12-12", ""])
    signature = base64.b64encode(digest(b"a dummy key", signed.encode(), "sha256")).decode()
    del grant["st"]

    def place(signature):
        token = "?" + urlencode(grant | {"sv": "2019-12-12", "sig": signature})
        where = {"endpoint": azure.azure.endpoint, "container": "bucket", "blob": "signed"}
        return location(azure=where | {"accountKeySecret": secret(token)})

    (tmp_path / "f").write_text("x")
    STORAGE.save(tmp_path / "f", place(signature))
    assert read(place(signature)) == b"x"
    with pytest.raises(ArtifactError, match="Authorization") as caught:
        read(place("hidden"))
    assert "hidden" not in str(caught.value)


@pytest.mark.manual
def test_azure_keeps_a_type_and_lists_by_prefix(azure, tmp_path):
    from obstore import get

    from tiphys.artifacts.drivers.azure import open_driver

    (tmp_path / "f").write_text("x")
    driver = open_driver(azure.azure, secrets)
    for name in ("part-1.html", "part-2.html", "rest"):
        driver.save(tmp_path / "f", f"typed/{name}")
    assert driver.list("typed/part-") == ["typed/part-1.html", "typed/part-2.html"]
    stored = get(driver.store_for(""), "typed/part-1.html")
    assert stored.attributes["Content-Type"] == "text/html; charset=utf-8"
