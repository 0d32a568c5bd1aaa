"""Each workflow that shows a fault reported against Argo ends as its header says."""

import json
import os
import re
import subprocess


def test_each_reported_fault_is_absent(shared, tmp_path):
    cases = sorted((shared / "cases/reports").glob("*.yaml"))
    assert cases
    wanted, got = {}, {}
    for case in cases:
        wanted[case.stem] = re.search(r"^# phase: (\w+)", case.read_text(), re.M)[1]
        done = subprocess.run(
            ["tiphys", "run", case, "-o", "json"],
            env=os.environ | {"TIPHYS_HOME": str(tmp_path / case.stem)},
            capture_output=True,
            text=True,
            check=False,
        )
        got[case.stem] = json.loads(done.stdout)["status"]["phase"] if done.stdout else done.stderr
    assert got == wanted
