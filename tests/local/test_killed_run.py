"""`tiphys run` and `resume` are killed again and again, and every step still runs exactly once."""

import json
import os
import signal
import subprocess
import time

import pytest

from tiphys.base.errors import PortError
from tiphys.local.detection import choose_runner

ITEMS = [f"item-{number}" for number in range(12)]
WORKFLOW = """
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: killed}
spec:
  entrypoint: main
  parallelism: 3
  volumes: [{name: marks, hostPath: {path: MARKS}}]
  templates:
    - name: main
      steps:
        - - {name: first, template: mark, arguments: {parameters: [{name: word, value: first}]}}
        - - name: each
            template: mark
            withItems: ITEMS
            arguments: {parameters: [{name: word, value: "{{item}}"}]}
        - - {name: alone, template: mark, arguments: {parameters: [{name: word, value: alone}]}}
        - - {name: adopted, template: mark, arguments: {parameters: [{name: word, value: adopted}]}}
        - - name: last
            template: mark
            arguments: {parameters: [{name: word, value: "after-{{steps.alone.outputs.result}}"}]}
    - name: mark
      inputs: {parameters: [{name: word}]}
      outputs: {parameters: [{name: word, valueFrom: {path: word}}]}
      script:
        image: busybox
        command: [sh]
        volumeMounts: [{name: marks, mountPath: MARKS}]
        source: |
          word={{inputs.parameters.word}}
          echo $word >>MARKS/started
          while [ -e MARKS/hold-$word ]; do sleep 0.02; done
          echo $word | tee word
          echo $word >>MARKS/ended
"""


def wait_until(condition, process=None):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up
        assert process is None or process.poll() is None, "tiphys ended by itself"
        time.sleep(0.002)


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["sandbox", "host"])
def test_no_step_is_lost_or_repeated(tmp_path, runner):
    try:
        choose_runner(runner)
    except PortError as error:
        pytest.skip(str(error))
    (marks := tmp_path / "marks").mkdir()
    holds = [marks / f"hold-{word}" for word in ("alone", "adopted")]
    for file in (*holds, marks / "started", marks / "ended"):
        file.touch()
    (manifest := tmp_path / "workflow.yaml").write_text(
        WORKFLOW.replace("MARKS", str(marks)).replace("ITEMS", json.dumps(ITEMS))
    )
    home = tmp_path / "home"
    env = os.environ | {"TIPHYS_HOME": str(home)}
    owners = []

    def marked(file):
        return (marks / file).read_text().split()

    def own(*arguments):
        command = ["tiphys", *arguments, "-o", "json"]
        owner = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, start_new_session=True)
        owners.append(owner)
        return owner

    def kill_when(condition, owner):
        wait_until(condition, owner)
        os.killpg(owner.pid, signal.SIGKILL)
        owner.communicate()

    try:
        # The first moment falls as the workflow is taken up, before or during its first start.
        kill_when((home / "steps").exists, own("run", str(manifest), "--runner", runner))
        for count in (1, 3, 8):
            before = len(marked("started"))
            goal = min(max(count, before + 1), len(ITEMS) + 2)
            kill_when(lambda goal=goal: len(marked("started")) >= goal, own("resume", "killed"))
        kill_when(lambda: "alone" in marked("started"), own("resume", "killed"))
        holds[0].unlink()
        wait_until(lambda: "alone" in marked("ended"))  # It ends with no owner.
        kill_when(lambda: "adopted" in marked("started"), own("resume", "killed"))
        last = own("resume", "killed")
        holds[1].unlink()
        workflow = json.loads(last.communicate(timeout=120)[0])
    finally:
        for hold in holds:
            hold.unlink(missing_ok=True)
        for owner in owners:
            owner.kill()

    words = sorted(["first", *ITEMS, "alone", "adopted", "after-alone"])
    assert (last.returncode, workflow["status"]["phase"]) == (0, "Succeeded")
    assert sorted(marked("started")) == sorted(marked("ended")) == words
    pods = [node for node in workflow["status"]["nodes"].values() if node["type"] == "Pod"]
    assert sorted(pod["outputs"]["parameters"][0]["value"] for pod in pods) == words
    logs = subprocess.check_output(["tiphys", "logs", "killed", "--no-color"], env=env, text=True)
    assert sorted(line.partition(": ")[2] for line in logs.splitlines()) == words
    assert list(home.glob("steps/*/live/*")) == []
