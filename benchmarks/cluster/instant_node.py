"""Finish each pod of one namespace without running it, to load a controller alone."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lab.api import Api, ApiError, Json


def finish(api: Api, pod: Json) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    ended = {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}

    def statuses(kind: str) -> list[Json]:
        common = {"imageID": "", "restartCount": 0, "ready": False, "state": {"terminated": ended}}
        return [
            common | {"name": c["name"], "image": c["image"]} for c in pod["spec"].get(kind, ())
        ]

    status = {
        "phase": "Succeeded",
        "startTime": now,
        "initContainerStatuses": statuses("initContainers"),
        "containerStatuses": statuses("containers"),
    }
    path = "/api/v1/namespaces/{namespace}/pods/{name}/status".format_map(pod["metadata"])
    with suppress(ApiError):  # It has been deleted meanwhile.
        api.request("PATCH", path, {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status})


def main(namespace: str) -> None:
    api, pool, seen = Api(), ThreadPoolExecutor(8), set()
    path = f"/api/v1/namespaces/{namespace}/pods"
    for pod in api.watch(path, "fieldSelector=status.phase=Pending", "application/json"):
        if pod["metadata"]["uid"] not in seen:
            seen.add(pod["metadata"]["uid"])
            pool.submit(finish, api, pod)


if __name__ == "__main__":
    main(sys.argv[1])
