"""`lab/kubelab image --archive`, as far as it needs no cluster."""

import gzip
import hashlib
import json

import pytest

from lab.command import make_image, parser
from lab.errors import LabError
from lab.images import Store, architecture, write_layer


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def write_archive(path, architectures, listed=digest_of):
    """Each image has one layer, whose content is the name of its architecture."""
    files = {}

    def put(kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        files["/blobs/" + digest_of(content).replace(":", "/")] = content
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(content)}

    def image(name):
        config = {"architecture": name, "config": {"Env": ["A=b"], "User": "7"}}
        config["rootfs"] = {"diff_ids": [listed(name.encode())]}
        layer = put("layer.v1.tar+gzip", gzip.compress(name.encode()))
        return put("manifest.v1+json", {"config": put("config.v1+json", config), "layers": [layer]})

    index = put("index.v1+json", {"manifests": [image(name) for name in architectures]})
    with path.open("wb") as out:
        write_layer(files | {"/index.json": json.dumps({"manifests": [index]}).encode()}, out)
    return path


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def kubelab_image(store, *words):
    make_image(store, parser().parse_args(["image", *map(str, words)]))


def test_the_image_of_this_machine_is_imported_and_can_be_built_on(store, tmp_path):
    archive = write_archive(tmp_path / "a.tar", ["s390x", architecture()])
    kubelab_image(store, "first", "--archive", archive)
    kubelab_image(store, "second", "--base", "first", "--workdir", "/tmp")
    manifest = json.loads(store.blob(store.resolve("second:latest")).read_bytes())
    config = json.loads(store.blob(manifest["config"]["digest"]).read_bytes())
    assert [store.blob(each["digest"]).read_text() for each in manifest["layers"]] == [
        architecture()
    ]
    assert config["config"] == {"Env": ["A=b"], "User": "7", "WorkingDir": "/tmp"}


def test_what_cannot_be_imported_gets_no_name(store, tmp_path):
    (tmp_path / "text").write_text("no archive")
    foreign = write_archive(tmp_path / "foreign.tar", ["s390x"])
    corrupt = write_archive(tmp_path / "corrupt.tar", [architecture()], lambda _: digest_of(b""))
    for words, message in [
        ([tmp_path / "absent"], "cannot import"),
        ([tmp_path / "text"], "cannot import"),
        ([foreign], f"no image for {architecture()}"),
        ([corrupt], "layers are not those"),
        ([foreign, "--user", "0"], "takes no other option"),
    ]:
        with pytest.raises(LabError, match=message):
            kubelab_image(store, "name", "--archive", *words)
    assert store.names() == {}
