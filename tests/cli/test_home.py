"""The home: whose files a run gets, who may read them, and what a full or damaged disk does."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.cli import in_turn, manifest, settings, shell, until

ARCHIVING = settings("default", persistence={"archive": True})
MUTEX = {"mutexes": [{"name": "m"}]}


def making_a_folder(cli, then="true"):
    """Its output is a folder that holds one file, named by the file `day`."""
    script = f"mkdir rows; touch rows/$(cat {cli.folder}/day); {then}"
    rows = {"name": "rows", "path": "rows", "archive": {"none": {}}}
    return manifest(shell("main", script, outputs={"artifacts": [rows]}))


def copied(cli, *words):
    shutil.rmtree(cli.folder / "copy", ignore_errors=True)
    cli("cp", "w", "copy", *words)
    return [path.name for path in (cli.folder / "copy").rglob("*") if path.is_file()]


def test_runs_of_one_name_keep_their_own_artifacts(cli):
    cli.write(making_a_folder(cli))
    for day, namespace in (("monday", "one"), ("tuesday", "two")):
        (cli.folder / "day").write_text(day)
        cli("run", "w.yaml", "-q", "-n", namespace)
    assert copied(cli, "-n", "one") == ["monday"]
    cli("delete", "w", "-n", "one")
    cli("run", "w.yaml", "-q", "-n", "one")
    assert copied(cli, "-n", "one") == copied(cli, "-n", "two") == ["tuesday"]


def test_a_retried_step_gets_none_of_its_earlier_files(cli):
    cli.write(making_a_folder(cli, then="test -e rows/tuesday"))
    (cli.folder / "day").write_text("monday")
    cli("run", "w.yaml", "-q", status=1)
    (cli.folder / "day").write_text("tuesday")
    cli("retry", "w")
    assert copied(cli) == ["tuesday"]
    # A cache entry or a resubmitted copy may still point at the earlier artifact.
    assert list((cli.folder / "home" / "artifacts").rglob("monday"))


def test_no_other_user_can_reach_into_a_home_that_was_open(cli):
    home = cli.folder / "home"
    for folder in (home, home / "artifacts", home / "claims"):
        folder.mkdir()
        folder.chmod(0o755)
    (cli.folder / "day").write_text("monday")
    workflow = making_a_folder(cli)
    workflow["spec"]["synchronization"] = MUTEX
    for name in ("with-old-folders", "with-new-ones"):
        cli("run", cli.write(ARCHIVING, workflow), "-q", "--name", name, umask=0o022)
        assert [path.name for path in home.iterdir() if path.stat().st_mode & 0o077] == []
        shutil.rmtree(home / "artifacts")


def test_the_steps_of_a_deletion_that_was_cut_short_go_at_the_next_list(cli):
    cli.write(manifest(shell("main", "echo said")))
    for name in ("kept", "gone"):
        cli("run", "w.yaml", "-q", "--name", name)
    steps = cli.folder / "home" / "steps"
    folder = steps / cli.get("gone")["metadata"]["uid"]
    shutil.copytree(folder, cli.folder / "before")
    cli("delete", "gone")
    shutil.copytree(cli.folder / "before", folder)
    cli("list")
    assert not folder.exists()
    assert "said" in cli("logs", "kept").stdout


def test_a_new_store_leaves_the_logs_of_one_that_was_moved_away(cli):
    cli("run", cli.write(manifest(shell("main", "echo said"))), "-q")
    store = cli.folder / "home" / "store.db"
    aside = store.rename(cli.folder / "aside")
    cli("list")
    aside.rename(store)
    assert "said" in cli("logs", "w").stdout


def overwrite(path):
    path.write_bytes(b"rubbish\n" * 1000)


def empty(path):
    path.write_bytes(b"")


def cut_short(path):
    os.truncate(path, 5000)


def spoil_rows(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE objects SET metadata = x'ff'")


@pytest.mark.slow
@pytest.mark.parametrize("damage", [overwrite, empty, cut_short, spoil_rows])
def test_a_damaged_store_is_named_by_each_command(cli, damage):
    cli("run", cli.write(manifest(shell("main", "true"))), "-q")
    damage(cli.folder / "home" / "store.db")
    for command in ("list", "wait w", "run w.yaml", "server --port=0"):
        assert "store.db is damaged" in cli(*command.split(), status=1, timeout=120).stderr


def test_a_damaged_lock_database_is_named_and_the_run_goes_on_without_it(cli):
    cli("list")
    overwrite(locks := cli.folder / "home" / "locks.db")
    cli.write(manifest(shell("main", cli.mark("ran")), synchronization=MUTEX))
    assert "locks.db is damaged" in cli("run", "w.yaml", status=1, timeout=120).stderr
    assert not cli.marks()
    locks.unlink()
    cli("resume", "w")
    assert cli.marks() == ["ran"]


def test_a_damaged_archive_is_named_and_what_waits_for_it_stays(cli):
    cli("apply", cli.write(ARCHIVING))
    overwrite(cli.folder / "home" / "archive.db")
    cli.write(manifest(shell("main", "true"), ttlStrategy={"secondsAfterCompletion": 0}))
    assert "archive.db is damaged" in cli("run", "w.yaml").stderr
    assert cli("list", "-o", "name").stdout == "w\n"
    assert "archive.db is damaged" in cli("archive", "list", status=1).stderr


@pytest.fixture
def disk(cli):
    """The home, on 12 MiB that only the commands of `cli` and the returned path can see."""
    (point := cli.folder / "home").mkdir()
    script = f"mount -t tmpfs -o size=12m tmpfs {point} && echo mounted && read _"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        enter = ("nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials")
        cli.command = (*enter, f"--wdns={cli.folder}", *cli.command)
        yield f"/proc/{holder.pid}/root{point}"


def fill(disk):
    with open(f"{disk}/filler", "ab", buffering=0) as file, pytest.raises(OSError, match="space"):  # noqa: PT012
        while True:
            file.write(bytes(4096))


needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it mounts a small disk")


@needs_linux
def test_a_step_whose_log_fills_the_disk_errs_and_delete_frees_the_space(cli, disk):
    cli.write(manifest(shell("main", "yes 0123456789012345678901234567890 | head -c 20000000")))
    ended = json.loads(cli("run", "w.yaml", "-o", "json", status=1, timeout=120).stdout)["status"]
    assert ended["phase"] == "Error"
    assert "No space left" in ended["message"]
    fill(disk)
    assert cli("list", "-o", "name").stdout == "w\n"
    fill(disk)
    cli("delete", "w")
    assert shutil.disk_usage(disk).free > 8_000_000


@pytest.mark.slow
@needs_linux
@pytest.mark.parametrize("event", ["step ends", "SIGTERM"])
def test_run_leaves_when_it_cannot_save_and_can_be_resumed(cli, disk, event):
    cli.write(manifest(in_turn("a", "b"), shell("a", cli.gate("a")), shell("b", cli.mark("b"))))
    run = cli.start("run", "w.yaml", "-q")
    until(lambda: cli.marks() and cli.phases()["a"] == "Running")
    os.unlink(f"{disk}/reserve")
    fill(disk)
    if event == "SIGTERM":
        run.send_signal(signal.SIGTERM)
    else:
        cli.open()
    said = run.communicate(timeout=120)[1]
    assert run.returncode
    assert "is full" in said
    assert "Traceback" not in said
    os.unlink(f"{disk}/filler")
    cli.open()
    cli("resume", "w")
    assert cli.marks() == ["a", "b"]
