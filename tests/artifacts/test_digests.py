import os

import pytest

from tiphys.artifacts.digests import digests_of
from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.packing import pack_tgz, pack_zip
from tiphys.base.errors import TooLarge
from tiphys.service.compare import ArtifactBudget
from tiphys.spec.types.artifact import ArchiveStrategy
from tiphys.spec.types.base import Empty


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "folder/inner").mkdir(parents=True)
    (folder / "zeros").write_bytes(bytes(2 << 20))
    return folder.parent


def test_packing_names_and_times_do_not_count(folder, tmp_path):
    pack_tgz(folder, "one", tgz := tmp_path / "a.tgz")
    os.utime(folder / "inner/zeros", (10**9, 10**9))
    pack_zip(folder, "other", zipped := tmp_path / "a.zip")
    expected = digests_of(folder)
    assert list(expected) == ["inner/zeros"]
    assert digests_of(tgz) == digests_of(zipped, ArchiveStrategy(zip=Empty())) == expected
    (folder / "inner/zeros").write_text("changed")
    assert digests_of(folder) != expected


def test_an_archive_that_is_too_large_or_cut_short_is_refused(folder, tmp_path):
    pack_tgz(folder, "one", tgz := tmp_path / "a.tgz")
    with pytest.raises(TooLarge):
        digests_of(tgz, None, ArtifactBudget(1 << 20).count)
    tgz.write_bytes(tgz.read_bytes()[:1500])
    with pytest.raises(ArtifactError, match="not a valid tar"):
        digests_of(tgz)
