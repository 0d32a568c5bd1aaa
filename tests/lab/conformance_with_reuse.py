"""Run the conformance suite on the cluster, with pod reuse on for every workflow.

    lab/kubelab exec -- python -m tests.lab.conformance_with_reuse [CASE...]

The suite reads each step's log from the step's own pod, and a step that a worker ran has none. So
here it asks `tiphys logs`, as a user would. Any arguments go to the suite's `check cluster`.
"""

import runpy
import sys
import tempfile
from pathlib import Path

LAB = Path(__file__).resolve().parent
SUITE = LAB.parents[2] / "shared/conformance"
TIPHYS = Path(sys.executable).with_name("tiphys")


def turn_reuse_on(engines):
    create = engines.Cluster.create

    def create_with_reuse(cluster, namespace, item):
        if item["kind"] == "Workflow":
            item["metadata"].setdefault("annotations", {})["tiphys.io/reuse-pods"] = "true"
        create(cluster, namespace, item)

    def logs(run):
        printed = engines.call(TIPHYS, "logs", run.name, "--kube", "-n", run.namespace)
        found = {}
        for line in printed.split("\n"):
            pod, _, text = line.partition(": ")
            found.setdefault(pod, []).append(engines.ARGO_OWN_LOG_LINE.sub("", text))
        return found

    engines.Cluster.create = create_with_reuse
    engines.ClusterRun.logs = logs


def main():
    sys.path.insert(0, str(SUITE))
    sys.dont_write_bytecode = True
    import engines

    turn_reuse_on(engines)
    with tempfile.NamedTemporaryFile("w") as excepted:
        excepted.writelines(path.read_text() for path in sorted(LAB.glob("except*.txt")))
        excepted.flush()
        sys.argv[1:1] = ["cluster", "--except", excepted.name]
        runpy.run_path(str(SUITE / "check"), run_name="__main__")


if __name__ == "__main__":
    main()
