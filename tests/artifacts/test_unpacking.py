import gzip
import io
import os
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.unpacking import unpack
from tiphys.spec.types.artifact import ArchiveStrategy
from tiphys.spec.types.base import Empty

FILE, FOLDER, LINK, HARD = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def tgz(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for kind, name, target in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = kind, target, 0o4755
            entry.size = int(kind == FILE)
            tar.addfile(entry, io.BytesIO(b"x"))
    return buffer.getvalue()


def unpacked(folder, content, archive=None):
    (folder / "source").write_bytes(content)
    unpack(folder / "source", folder / "result", archive)
    return folder / "result"


def test_several_entries_make_a_folder(tmp_path):
    entries = (FOLDER, "./", ""), (FILE, "./a", ""), (FILE, "/b", ""), (HARD, "c", "./a")
    result = unpacked(tmp_path, tgz(*entries))
    assert {path.name: path.read_text() for path in result.iterdir()} == dict.fromkeys("abc", "x")
    assert (result / "a").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    "content",
    [b"", b"\x1f\x8b", gzip.compress(b"text" * 500), gzip.decompress(tgz((FILE, "a", "")))],
    ids=["empty", "magic number", "gzipped text", "plain tar"],
)
def test_only_a_gzipped_tar_is_detected(tmp_path, content):
    assert unpacked(tmp_path, content).read_bytes() == content


def test_archive_none_leaves_a_tarball_packed(tmp_path):
    content = tgz((FILE, "a", ""))
    assert unpacked(tmp_path, content, ArchiveStrategy(none=Empty())).read_bytes() == content


def test_a_cut_archive_is_an_error(tmp_path):
    with pytest.raises(ArtifactError, match="not a valid tar archive"):
        unpacked(tmp_path, tgz((FILE, "a", ""))[:-4])


@pytest.mark.parametrize(
    "entries",
    [
        [(FILE, "../../escaped", "")],
        [(FILE, "a", ""), (LINK, "b", "/")],
        [(FILE, "a", ""), (LINK, "b", "..")],
        [(LINK, "alone", "neighbour")],
        [(LINK, "a", "b/.."), (LINK, "b", ".")],
        [(LINK, "a", "../.."), (LINK, "a/escaped", "x")],
        [(LINK, "a", "../.."), (FILE, "a/escaped", "")],
        [(HARD, "a", "../../source")],
    ],
)
def test_a_tar_cannot_reach_outside(tmp_path, entries):
    with pytest.raises(ArtifactError):
        unpacked(tmp_path, tgz(*entries))
    assert os.listdir(tmp_path) == ["source"]


def test_a_zip_cannot_reach_outside(tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        zipped.writestr("../../escaped", "x")
    with pytest.raises(ArtifactError, match="illegal file path"):
        unpacked(tmp_path, buffer.getvalue(), ArchiveStrategy(zip=Empty()))
    assert os.listdir(tmp_path) == ["source"]


NAMES = st.lists(st.sampled_from(["a", "b", ".", "..", "tree"]), min_size=1, max_size=3).map(
    "/".join
)
ENTRIES = st.tuples(st.sampled_from([FILE, FOLDER, LINK, LINK, HARD]), NAMES, NAMES)


@given(st.lists(ENTRIES, min_size=1, max_size=4))
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
def test_no_archive_leaves_anything_outside_or_leading_outside(entries):
    with tempfile.TemporaryDirectory() as outer:
        folder = Path(outer).resolve() / "inner"
        folder.mkdir()
        with suppress(ArtifactError):
            result = unpacked(folder, tgz(*entries))
            for path in (result, *result.rglob("*")):
                assert Path(os.path.realpath(path)).is_relative_to(result)
        assert os.listdir(outer) == ["inner"]
        assert os.listdir(folder) in (["source"], ["result"])
