"""A key names the object that it spells, or is refused. It never names another."""

import pytest

from tests.support.artifacts import STORAGE, files_in, location, read, secret
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound

UNUSUAL = ["a//b", "a/./b", "./a/b", "/a/b"]


@pytest.mark.parametrize("key", [*UNUSUAL, "a/b ", "a/b\t"])
def test_s3_takes_a_files_key_as_it_is_written(bucket, file, tmp_path, key):
    bucket.objects["a/b"] = b"another"
    with pytest.raises(ArtifactNotFound):
        STORAGE.load(bucket.at("s3", key), tmp_path / "loaded")
    STORAGE.save(file, bucket.at("s3", key))
    assert bucket.objects == {"a/b": b"another", key: b"content"}
    assert STORAGE.list(bucket.at("s3", "/")) == sorted(["a/b", key])
    STORAGE.load(bucket.at("s3", key), tmp_path / "loaded")
    assert (tmp_path / "loaded").read_bytes() == read(bucket.at("s3", key)) == b"content"
    STORAGE.delete(bucket.at("s3", key))
    assert bucket.objects == {"a/b": b"another"}


@pytest.mark.parametrize("kind", ["s3", "gcs"])
def test_a_folder_may_hold_any_key(bucket, tmp_path, kind):
    bucket.objects |= {"d/a": b"1", "d/b/": b"", "d/b//c": b"2", "d/e/./f": b"3", "d//g": b"4"}
    assert STORAGE.list(bucket.at(kind, "d")) == ["d//g", "d/a", "d/b//c", "d/e/./f"]
    STORAGE.load(bucket.at(kind, "d"), tmp_path / "d")
    assert files_in(tmp_path / "d") == {"a": b"1", "b/c": b"2", "e/f": b"3", "g": b"4"}

    bucket.objects["d/b/c"] = b"5"
    with pytest.raises(ArtifactError, match="would both be loaded as 'b/c'"):
        STORAGE.load(bucket.at(kind, "d"), tmp_path / "again")
    STORAGE.delete(bucket.at(kind, "d"))
    assert bucket.objects == {"d/b/": b""}


@pytest.mark.parametrize("kind", ["s3", "gcs"])
def test_a_folders_key_is_cleaned_as_argo_cleans_it(bucket, file, tmp_path, kind):
    STORAGE.save(tmp_path, bucket.at(kind, "/a//b/"))
    assert list(bucket.objects) == ["/a/b/file"]
    STORAGE.load(bucket.at(kind, "/a//b/"), tmp_path / "loaded")
    assert files_in(tmp_path / "loaded") == {"file": b"content"}


def test_gcs_cleans_a_files_key_as_argo_does(bucket, file):
    STORAGE.save(file, bucket.at("gcs", "/a//b"))
    assert list(bucket.objects) == ["/a/b"]


@pytest.mark.parametrize("kind", ["s3", "oss"])
def test_a_key_that_ends_with_a_slash_is_not_the_key_without(bucket, file, tmp_path, kind):
    bucket.objects["a"] = b"another"
    with pytest.raises(ArtifactError, match="a key that ends with a slash names a folder"):
        STORAGE.save(file, bucket.at(kind, "a/"))
    with pytest.raises(ArtifactNotFound):
        STORAGE.load(bucket.at(kind, "a/"), tmp_path / "loaded")
    assert bucket.objects == {"a": b"another"}


def test_a_file_that_argo_saved_with_a_slash_at_the_end_is_loaded(bucket, tmp_path):
    bucket.objects["a/"] = b"content"
    STORAGE.load(bucket.at("s3", "a/"), tmp_path / "loaded")
    assert (tmp_path / "loaded").read_bytes() == b"content"


@pytest.mark.parametrize(
    ("kind", "key"),
    [*(("azure", key) for key in UNUSUAL), *(("oss", key) for key in (*UNUSUAL[:3], "a/b "))],
)
def test_a_key_that_the_client_would_change_is_refused(bucket, file, tmp_path, kind, key):
    blob = {"endpoint": f"{bucket.server.url}/account", "container": "c", "blob": key}
    azure = location(azure=blob | {"accountKeySecret": secret("a2V5")})
    place = azure if kind == "azure" else bucket.at(kind, key)
    for attempt in (
        lambda: STORAGE.save(file, place),
        lambda: STORAGE.load(place, tmp_path / "loaded"),
        lambda: STORAGE.list(place),
        lambda: STORAGE.delete(place),
    ):
        with pytest.raises(ArtifactError, match=f"the key '{key}'"):
            attempt()
    assert not bucket.server.requests


def test_oss_names_the_key_in_a_folder_that_it_cannot_load(bucket, tmp_path):
    bucket.objects |= {"d/a//b": b"1", "d/a/b": b"2"}
    with pytest.raises(ArtifactError, match="the key 'd/a//b' is not supported"):
        STORAGE.load(bucket.at("oss", "d"), tmp_path / "d")


@pytest.mark.parametrize("kind", ["gcs", "oss"])
def test_a_listing_takes_a_bare_prefix(bucket, kind):
    bucket.objects |= dict.fromkeys(["d/other", "d/part-1", "d/part-2/x", "d/part-3", "d2"], b"x")
    assert STORAGE.list(bucket.at(kind, "d/part-")) == ["d/part-1", "d/part-2/x", "d/part-3"]
    assert STORAGE.list(bucket.at(kind, "d/other")) == ["d/other"]
    assert "d2" not in STORAGE.list(bucket.at(kind, "d"))
