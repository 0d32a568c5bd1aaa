"""The home's folder, where it stands in for a repository."""

import pytest

from tests.support.artifacts import files_in, location, read, secrets
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.storage import Storage

UNUSUAL = ["a//b", "a/./b", "./a/b", "/a/b"]


def at(key):
    return location(s3={"key": key})


@pytest.fixture
def home(tmp_path):
    return Storage(secrets, home=tmp_path / "home")


@pytest.mark.parametrize("key", UNUSUAL)
def test_keys_that_a_file_system_takes_for_one_stay_apart(home, file, tmp_path, key):
    (tmp_path / "other").write_text("another")
    home.save(tmp_path / "other", at("a/b"))
    with pytest.raises(ArtifactNotFound):
        home.load(at(key), tmp_path / "loaded")
    home.save(file, at(key))
    assert (read(at("a/b"), home), read(at(key), home)) == (b"another", b"content")
    assert home.list(at("/")) == sorted(["a/b", key])
    for _ in range(2):
        home.delete(at(key), is_file=True)
    assert files_in(tmp_path / "home") == {"a/b": b"another"}


@pytest.mark.parametrize("key", [*UNUSUAL, "a/b/"])
def test_what_the_first_release_saved_under_a_cleaned_key_still_opens(home, tmp_path, key):
    (tmp_path / "home/a").mkdir(parents=True)
    (tmp_path / "home/a/b").write_text("old")
    home.load(at(key), tmp_path / "file")
    home.load(at("/a"), tmp_path / "folder")
    assert (tmp_path / "file").read_text() == (tmp_path / "folder/b").read_text() == "old"
    home.delete(at(key), is_file=True)
    assert not any((tmp_path / "home").iterdir())


def test_a_name_of_our_own_is_refused(home, file):
    with pytest.raises(ArtifactError, match="keeps for itself"):
        home.save(file, at("a/.tiphys-empty/b"))


def test_a_folder_replaces_its_writers_files_and_no_others(home, tmp_path_factory, tmp_path):
    def save(writer, *names):
        source = tmp_path_factory.mktemp("source")
        for name in names:
            (source / name).parent.mkdir(exist_ok=True)
            (source / name).touch()
        Storage(secrets, home=tmp_path / "home", writer=writer).save(source, at("d"))
        return [key.removeprefix("d/") for key in home.list(at("d"))]

    save("one", "done", "old", "was/a-folder")
    assert save("two", "done", "second") == ["done", "old", "second", "was/a-folder"]
    assert save("one", "new", "was") == ["done", "new", "second", "was"]
    assert save("one") == ["done", "second"]
    home.delete(at("d"))
    assert not any((tmp_path / "home").iterdir())
