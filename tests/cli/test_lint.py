import json
import shlex
from pathlib import Path

import pytest

from tests.support.manifests import SAY, manifest, workflow
from tests.support.project import PROJECT
from tiphys.cli.main import main
from tiphys.spec.yaml.reading import parse_yaml

CALLER = workflow("steps: [[{name: a, templateRef: {name: lib, template: say}}]]")
FILES = {
    "good.yaml": workflow("suspend: {}"),
    "bad.yaml": workflow("container: {image: alpine, comand: []}", "onExit: sya"),
    "doubtful.yaml": workflow("suspend: {duration: soon}"),
    "unknown.yaml": workflow("suspend: {}, future: 1"),
    "caller.yaml": CALLER,
    "lib.yaml": manifest(f"templates: [{SAY}]", "WorkflowTemplate", "lib"),
    "values.yaml": "replicas: 2",
}


@pytest.fixture
def tiphys(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIPHYS_HOME", str(tmp_path / ".home"))
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(line):
        with pytest.raises(SystemExit) as exit_:
            main(shlex.split(line))
        return exit_.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("good.yaml", 0, "Checked 1 object: no errors."),
        ("bad.yaml good.yaml", 2, "Checked 2 objects: 2 errors."),
        ("doubtful.yaml", 0, "1 warning"),
        ("doubtful.yaml --fail-on-warnings", 2, "1 warning"),
        ("--strict=false unknown.yaml", 0, '"future" is ignored'),
        ("--kinds workflowtemplates,cronworkflows .", 0, "Checked 1 object"),
        ("--kinds pods .", 2, "'pods' is not one of"),
        ("--offline caller.yaml", 2, "'lib' not found"),
        ("caller.yaml lib.yaml", 0, "Checked 2 objects"),
        ("caller.yaml --templates .", 0, "Checked 1 object"),
        ("values.yaml", 2, "found no Workflow"),
        ("absent.yaml", 2, "absent.yaml: error: cannot read it"),
    ],
)
def test_verdicts(tiphys, arguments, status, words):
    found, output = tiphys(f"lint {arguments}")
    assert (found, words in output) == (status, True), output
    assert not Path(".home").exists()


def test_a_stored_template_is_found_unless_offline(tiphys):
    assert tiphys("lint caller.yaml")[0] == 2
    assert tiphys("template create lib.yaml")[0] == 0
    assert tiphys("lint caller.yaml")[0] == 0
    assert tiphys("lint --offline caller.yaml")[0] == 2


def test_github_annotations_keep_a_users_text_as_text(tiphys):
    Path("a,b.yaml").write_text(workflow("suspend: {}", 'onExit: "5%\\n::error::x"'))
    _, output = tiphys("lint -o github a,b.yaml")
    (line,) = output.splitlines()
    assert line.startswith("::error file=a%2Cb.yaml,line=10,col=11,")
    assert "5%25%0A::error::x" in line


def test_json_output(tiphys):
    problems = json.loads(tiphys("lint -o json bad.yaml")[1])
    assert [(each["line"], each["path"]) for each in problems] == [
        (7, "spec.templates[0].container.comand"),
        (10, "spec.onExit"),
    ]


def test_the_pre_commit_hooks_command(tiphys):
    (hook,) = parse_yaml((PROJECT / ".pre-commit-hooks.yaml").read_text())
    command = hook["entry"].removeprefix("tiphys ")
    assert tiphys(f"{command} values.yaml")[0] == 0
    assert tiphys(f"{command} values.yaml caller.yaml")[0] == 0
    assert tiphys(f"{command} bad.yaml")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("graph caller.yaml lib.yaml", 0, "flowchart TB"),
        ("graph -o dot --sideways lib.yaml", 0, "rankdir=LR"),
        ("graph -o svg good.yaml", 0, "<svg"),
        ("graph good.yaml --entrypoint sya", 2, "Did you mean 'say'?"),
        ("graph good.yaml doubtful.yaml", 2, "--name"),
        ("graph bad.yaml", 2, "comand"),
        ("schema", 0, "draft-07"),
    ],
)
def test_graph_and_schema(tiphys, arguments, status, words):
    found, output = tiphys(arguments)
    assert (found, words in output) == (status, True), output
