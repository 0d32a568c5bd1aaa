import pytest

from tests.support.cli import in_turn, manifest, shell


def saving(name, key, **spec):
    folder = {"name": "out", "path": "out", "archive": {"none": {}}}
    outputs = {"artifacts": [folder | ({"s3": {"key": key}} if key else {})]}
    step = shell(name, f"mkdir out; touch out/{name}.txt", outputs=outputs)
    return manifest(in_turn(name), step, name=name, **spec)


@pytest.mark.parametrize(
    ("key", "left"),
    [
        ("reports", {"first.txt", "report.txt"}),
        ("reports/", set()),
        ("reports/{{workflow.name}}", {"first.txt"}),
        ("reports-{{workflow.uid}}", {"first.txt"}),
        (None, {"first.txt"}),
    ],
)
def test_a_folder_is_collected_only_if_it_is_the_workflows_own_or_asked_for(cli, key, left):
    cli("run", cli.write(saving("first", key)))
    cli("run", cli.write(saving("report", key, artifactGC={"strategy": "OnWorkflowCompletion"})))
    assert {path.name for path in (cli.folder / "home/artifacts").rglob("*.txt")} == left
