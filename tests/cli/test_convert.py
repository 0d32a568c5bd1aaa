"""`tiphys convert` and `tiphys executor-plugin build`, beside Argo's own commands."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tiphys.cli.main import main
from tiphys.pods.plugins import from_config_map
from tiphys.spec.yaml.reading import parse_yaml, read_text

LEGACY = """\
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: nightly}
spec:
  schedule: 0 2 * * *
  workflowSpec:
    podPriority: 1
    arguments: {parameters: [{name: count, value: 3}]}
    synchronization: {mutex: {name: old}, mutexes: [{name: new}]}
    templates:
    - name: main
      synchronization: {semaphore: {configMapKeyRef: {name: limits, key: main}}}
      container: {name: main, image: alpine, env: [{name: mutex, value: "no"}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: other}
data: {schedule: daily}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: both}
spec: {schedules: ["1 * * * *"], schedule: 2 * * * *, workflowSpec: {entrypoint: main}}
"""
PLUGIN = """\
apiVersion: argoproj.io/v1alpha1
kind: ExecutorPlugin
metadata:
  name: hello
  namespace: team
  labels: {owner: data}
  annotations:
    workflows.argoproj.io/description: Says hello.
    workflows.argoproj.io/version: ">= v3.3"
spec:
  sidecar:
    automountServiceAccountToken: true
    container:
      name: hello
      image: python:alpine
      command: [python, -c]
      ports: [{containerPort: 4355}]
      resources: {requests: {cpu: 100m}, limits: {memory: 64Mi}}
      securityContext: {runAsNonRoot: true}
"""
SERVER = 'if True:\n    print("héllo: {}")\n'
CONFIG_MAP = Path("hello-executor-plugin-configmap.yaml")


@pytest.fixture
def tiphys(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("old.yaml").write_text(LEGACY)
    Path("plugin.yaml").write_text(PLUGIN)
    Path("server.py").write_text(SERVER)

    def run(*words):
        with pytest.raises(SystemExit) as exit_:
            main(words)
        return exit_.value.code, *capsys.readouterr()

    return run


def argo(*words):
    if not shutil.which("argo"):
        pytest.skip("argo is not installed")
    return subprocess.run(["argo", *words], check=True, capture_output=True, text=True).stdout


def without_empties(value):
    """Go writes some structs and counters that were never set."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := without_empties(item))}
    return list(map(without_empties, value)) if isinstance(value, list) else value


def test_convert_prints_what_argo_does(tiphys):
    _, ours, _ = tiphys("convert", "-o", "json", "old.yaml")
    theirs = argo("convert", "-o", "json", "old.yaml")
    assert [json.loads(line) for line in ours.splitlines()] == [
        without_empties(json.loads(line)) for line in theirs.splitlines()
    ]


def test_convert_names_what_it_leaves_out_and_its_output_needs_no_more_converting(tiphys):
    status, output, warnings = tiphys("convert", "old.yaml")
    assert status == 0
    assert warnings.count("warning:") == 2
    assert "old.yaml:7:5: warning: spec.workflowSpec.podPriority" in warnings
    assert "'schedules' is left out" in warnings
    assert [each.problems for each in read_text(output)] == [[], [], []]
    Path("new.yaml").write_text(output)
    assert tiphys("convert", "new.yaml") == (0, output, "")


def test_convert_reaches_into_lists_and_inline_templates(tiphys):
    def exported(locks):
        task = {"name": "a", "inline": {"synchronization": locks}}
        item = {"kind": "Workflow", "spec": {"templates": [{"dag": {"tasks": [task]}}]}}
        return {"kind": "List", "items": [item]}

    Path("folder").mkdir()
    Path("folder/list.json").write_text(json.dumps(exported({"mutex": {"name": "m"}})))
    assert parse_yaml(tiphys("convert", "folder")[1]) == exported({"mutexes": [{"name": "m"}]})


def test_convert_warns_of_a_misspelt_kind(tiphys):
    Path("old.yaml").write_text(LEGACY.replace("CronWorkflow", "Cronworkflow"))
    assert "Did you mean 'CronWorkflow'?" in tiphys("convert", "old.yaml")[2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kind: Workflow\nspec: {templates: 3}", "bad.yaml:2:19: error: spec.templates: expected"),
        ("kind: CronWorkflow\nspec: 3", "expected a mapping"),
        ("a: [", "invalid YAML"),
        ("just words", "expected a manifest"),
    ],
)
def test_convert_prints_nothing_if_any_file_is_bad(tiphys, text, words):
    Path("bad.yaml").write_text(text)
    status, output, errors = tiphys("convert", "old.yaml", "bad.yaml")
    assert (status, output, words in errors) == (2, "", True), errors


def test_a_built_plugin_is_what_argo_builds(tiphys):
    def built():
        config_map = parse_yaml(CONFIG_MAP.read_text())
        data = {key: parse_yaml(text) for key, text in config_map["data"].items()}
        return without_empties(config_map | {"data": data}), Path("README.md").read_text().split()

    status, output, _ = tiphys("executor-plugin", "build", ".")
    ours = built()
    plugin = from_config_map(read_text(CONFIG_MAP.read_text())[0].resource)
    assert (plugin.name, plugin.has_account, plugin.container["args"]) == ("hello", True, [SERVER])
    assert (status, output) == (0, argo("executor-plugin", "build", "."))
    assert ours == built()


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("server.js", "", "more than one server.* file: server.js, server.py"),
        ("plugin.yaml", PLUGIN.replace("ports", "#"), "at least one port is mandatory"),
        ("plugin.yaml", PLUGIN.replace("image", "imag"), "plugin.yaml:15:7: error"),
        ("plugin.yaml", PLUGIN.replace("name: hello", "name: ../a", 1), "'../a' is invalid"),
        ("plugin.yaml", LEGACY, "expected one object of the kind ExecutorPlugin"),
    ],
)
def test_a_bad_plugin_is_refused_and_nothing_is_written(tiphys, file, text, words):
    Path(file).write_text(text)
    before = set(Path().iterdir())
    status, _, errors = tiphys("executor-plugin", "build", ".")
    assert (status, words in errors) == (2, True), errors
    assert set(Path().iterdir()) == before
