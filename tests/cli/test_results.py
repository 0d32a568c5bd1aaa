"""Earlier tries, `diff`, `outputs` and `report`, through the real command."""

import json
import os
from contextlib import closing

import pytest

from tests.support.bucket_stub import BucketStub
from tests.support.cli import Shell, in_turn, manifest, shell
from tests.support.project_runs import Author
from tests.support.results import worded
from tests.support.servers import web_server
from tiphys.base.error_codes import ErrorCode

pytestmark = pytest.mark.slow
NOT_FOUND = ErrorCode.NOT_FOUND.exit_status


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    """Three tries, of which the last succeeds."""
    with closing(Shell(tmp_path_factory.mktemp("tries"))) as cli:
        cli("run", cli.write(worded()), status=1)
        cli("retry", "w", "-p", "word=two", status=1)
        cli("retry", "w", "-p", "word=good")
        yield cli


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def trained(word):
    folders = {f"train/{name}/word": f"{word}\n" for name in ("packed", "loose")}
    folders |= {f"train/{name}/same": "same\n" for name in ("packed", "loose")}
    return folders | {"train/fixed.txt": f"{word}\n", "train/steady": "same\n"}


@pytest.mark.parametrize(("number", "word"), [(1, "one"), (2, "two"), (3, "good")])
def test_each_try_has_its_own_logs_and_outputs(tried, number, word):
    lines = tried("logs", "w", "--try", str(number)).stdout.splitlines()
    assert sorted(each.split(": ")[1] for each in lines) == ["prepared", f"training on {word}"]
    printed = json.loads(tried("outputs", f"w@{number}").stdout)
    folder = f"tiphys-outputs/w@{number}"
    assert printed["steps"]["train"]["parameters"] == {"said": word}
    assert printed["steps"]["train"]["artifacts"]["fixed"] == f"{folder}/train/fixed.txt"
    assert printed["steps"]["prepare"].get("origin") == ("kept from try 1" if number > 1 else None)
    assert files_in(tried.folder / folder) == trained(word)


def test_a_try_is_named_by_its_number_and_cannot_be_changed(tried):
    assert tried.get("@latest@1")["status"]["phase"] == "Failed"
    assert "3. The one before is w@2." in tried("get", "w").stdout
    assert "| training on two" in tried("why", "w@2").stdout
    assert "it has tries 1 to 3" in tried("get", "w@4", status=NOT_FOUND).stderr
    assert "named only in" in tried("retry", "w@1", "--from", "train", status=NOT_FOUND).stderr
    tried("retry", "w", status=2)  # Refused, since it has succeeded.
    assert tried.get("w@3") == tried.get("w")


def test_diff_compares_a_try_with_the_one_before(tried):
    said = tried("diff", "w").stdout
    assert 'Parameters:\n  word: "two" -> "good"' in said
    assert '    outputs.said: "two" -> "good"' in said
    assert "    artifact packed: changed (changed word)" in said
    assert ("steady" not in said, "Spec:" not in said) == (True, True)
    steps = json.loads(tried("diff", "w@1", "w@2", "-o", "json").stdout)["steps"]
    assert [(each["name"], each["differs"]) for each in steps] == [
        ("prepare", False),
        ("train", True),
    ]
    states = {each["name"]: each["state"] for each in steps[1]["artifacts"]}
    assert states == dict.fromkeys(("packed", "fixed", "loose"), "changed")


def test_report_has_usage_beside_requests(tried):
    prepare, train = json.loads(tried("report", "w", "-o", "json").stdout)["steps"]
    assert (prepare["origin"], "isCritical" in prepare) == ("kept from try 1", False)
    assert (train["requestedCpus"], train["requestedMemoryBytes"]) == (0.25, 64 << 20)
    assert (train["isCritical"], train["seconds"] > 0, "cpuSeconds" in train) == (True,) * 3
    assert "Critical path:       prepare -> train" in tried("report", "w@1").stdout
    ours, terminal = os.openpty()
    with open(ours), open(terminal, "w") as stream:
        said = tried.start("report", "w", "--html", stdout=stream).stderr.read()
    assert said == 'Created "tiphys-outputs/w@3.html"\n'
    tried("report", "w", "--html", "page.html")
    page = (tried.folder / "page.html").read_text()
    assert '<th scope="row">train' in page
    assert tried("report", "--html", "w").stdout == page


def test_outputs_replaces_a_file_only_if_it_is_told_to(tried, tmp_path):
    words = ("outputs", "w", "train", "--dir", str(folder := tmp_path / "out"))
    tried(*words)
    (folder / "train/packed/word").write_text("mine")
    refusal = tried(*words, status=1)
    assert refusal.stderr.count("exists, with other content") == 1
    assert json.loads(refusal.stdout)["steps"]["train"]["artifacts"]["packed"] is None
    assert files_in(folder) == trained("good") | {"train/packed/word": "mine"}
    tried(*words, "--force")
    assert files_in(folder) == trained("good")

    (linked := tmp_path / "linked").mkdir()
    (linked / "train").symlink_to(outside := tmp_path / "outside")
    outside.mkdir()
    assert "is a link" in tried("outputs", "w", "-d", str(linked), "--force", status=1).stderr
    assert not files_in(outside)


def test_a_bucket_is_copied_before_a_retry_and_all_goes_with_the_workflow(cli):
    with web_server(BucketStub()) as server:
        cli.environment |= {"AWS_EC2_METADATA_DISABLED": "true"}
        selector = {"name": "keys", "key": "k"}
        place = {"endpoint": server.url, "bucket": "bucket", "region": "r"}
        place |= {"accessKeySecret": selector, "secretKeySecret": selector}
        keys = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}}
        cli("run", cli.write(worded(place=place), keys | {"stringData": {"k": "v"}}), status=1)
        cli("retry", "w", "-p", "word=good")
        cli("outputs", "w@1", "-d", "first")
    assert files_in(cli.folder / "first") == trained("one")
    cli("delete", "w")
    assert not list((cli.folder / "home/steps").glob("*/"))


def test_each_item_of_a_loop_gets_a_folder_inside_the_chosen_one(cli):
    items = ["../../up", "/etc", "a b", "a/b", "x" * 300]
    value = {"parameters": [{"name": "n", "value": "{{item}}"}]}
    each = {"name": "each", "template": "write", "arguments": value, "withItems": items}
    write = shell(
        "write",
        "echo '{{inputs.parameters.n}} {{retries}}' > f; test {{retries}} = 1",
        inputs={"parameters": [{"name": "n"}]},
        outputs={"artifacts": [{"name": "f", "path": "f"}]},
        retryStrategy={"limit": "1"},
    )
    outer = {"name": "main", "dag": {"tasks": [{"name": "outer", "template": "loop"}]}}
    cli("run", cli.write(manifest(outer, {"name": "loop", "steps": [[each]]}, write)))
    steps = json.loads(cli("outputs", "w", "outer", "-d", "a/b/out").stdout)["steps"]
    assert list(steps) == [f"outer.each({at}:{item})" for at, item in enumerate(items)]
    files = files_in(cli.folder / "a")
    assert sorted(files.values()) == sorted(f"{item} 1\n" for item in items)
    assert {name.count("/") for name in files} == {3}
    assert files["b/out/outer.each_2_a-b/f"] == "a b 1\n"
    cli("outputs", "w", "each(2:a b)(0)", "-d", "attempt")
    assert files_in(cli.folder / "attempt") == {"outer.each_2_a-b_0/f": "a b 0\n"}


def test_stubbed_and_cached_steps_are_marked_and_fetched_outputs_spoil_no_cache(cli):
    Author(cli).project("stubs: {prepare: {}}")
    made = shell(
        "make", "echo 1 > /tmp/f", outputs={"artifacts": [{"name": "f", "path": "/tmp/f"}]}
    )
    cli.write(manifest(in_turn("prepare", "make"), shell("prepare", "false"), made))
    for name, origin in (("first", None), ("second", "cached")):
        cli("run", "w.yaml", "--cache", "--name", name)
        steps = json.loads(cli("outputs", name).stdout)["steps"]
        assert [each.get("origin") for each in steps.values()] == ["stubbed", origin]
    assert files_in(cli.folder / "tiphys-outputs/second") == {"make/f": "1\n"}
    said = cli("diff", "first", "second").stdout
    assert ("are the same" in said, "Succeeded -> Succeeded (cached)" in said) == (True, True)
    assert "1 stubbed and 1 cached" in cli("report", "second").stdout
