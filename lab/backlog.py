"""Fill the lab with completed workflows, as months of use would."""

import argparse
import contextlib
from concurrent.futures import ThreadPoolExecutor

from lab.api import Api, ApiError, Json

LABEL = "workflows.argoproj.io"
TIMES = {"startedAt": "2026-01-01T00:00:00Z", "finishedAt": "2026-01-01T00:10:00Z"}


def completed(name: str, size: int) -> Json:
    def node(number: int) -> Json:
        value = f"s3://warehouse/daily/{name}/part-{number:05}.parquet"
        return TIMES | {
            "id": f"{name}-{number}",
            "name": f"{name}.part-{number}",
            "displayName": f"part-{number}",
            "type": "Pod",
            "phase": "Succeeded",
            "templateName": "step",
            "templateScope": f"local/{name}",
            "boundaryID": name,
            "hostNodeName": "kubelab",
            "progress": "1/1",
            "resourcesDuration": {"cpu": 60, "memory": 600},
            "inputs": {"parameters": [{"name": "source", "value": value}]},
            "outputs": {
                "exitCode": "0",
                "parameters": [{"name": "rows", "value": str(number * 997)}],
            },
        }

    nodes = {item["id"]: item for item in map(node, range(size))}
    root = {"id": name, "name": name, "displayName": name, "type": "DAG", "phase": "Succeeded"}
    nodes[name] = TIMES | root | {"templateName": "main", "children": list(nodes)}
    step = {"name": "step", "container": {"image": "busybox:1", "command": ["true"]}}
    main = {"name": "main", "dag": {"tasks": [{"name": "part-0", "template": "step"}]}}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {
            "name": name,
            "labels": {f"{LABEL}/completed": "true", f"{LABEL}/phase": "Succeeded"},
        },
        "spec": {"entrypoint": "main", "templates": [main, step]},
        "status": TIMES | {"phase": "Succeeded", "progress": f"{size}/{size}", "nodes": nodes},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--nodes", type=int, default=100)
    parser.add_argument("--namespace", default="backlog")
    args = parser.parse_args()

    api = Api()
    with contextlib.suppress(ApiError):  # It exists.
        api.request("POST", "/api/v1/namespaces", {"metadata": {"name": args.namespace}})
    path = f"/apis/argoproj.io/v1alpha1/namespaces/{args.namespace}/workflows"

    def create(number: int) -> None:
        api.request("POST", path, completed(f"old-{number}", args.nodes))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, range(args.count)))


if __name__ == "__main__":
    main()
