import gc
import tarfile

from tiphys.artifacts.packing import forget_members


def headers_alive():
    gc.collect()
    return sum(
        type(each) is tarfile.TarInfo and each.name.startswith("counted-")
        for each in gc.get_objects()
    )


def test_an_open_archive_holds_no_header_that_has_passed(tmp_path):
    """It fails if `tarfile` comes to keep them elsewhere than in its undocumented `members`."""
    names = [f"counted-{number}" for number in range(20)]
    with tarfile.TarFile(tmp_path / "a.tar", "w") as tar:
        for name in names:
            tar.addfile(tarfile.TarInfo(name))
            forget_members(tar)
        assert headers_alive() == 0
    seen = []
    with tarfile.TarFile(tmp_path / "a.tar") as tar:
        while entry := tar.next():
            seen.append(entry.name)
            forget_members(tar)
        assert headers_alive() == 0
    assert seen == names
