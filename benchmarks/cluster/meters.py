"""What a trial cost, by the accounts of the API server and the kernel."""

import os
import re
import time
from pathlib import Path

from benchmarks.trials import Sample
from lab.api import Api

# What controllers write. A pod's status is the node's doing, and reads are left out.
_WRITES = re.compile(
    r'^apiserver_request_total\{.*resource="(?:pods|workflow\w*)".*'
    r'subresource="",verb="(?:POST|PUT|PATCH|DELETE)".*\} (\S+)$',
    re.MULTILINE,
)
_BODIES = re.compile(
    r'^apiserver_request_body_size_bytes_sum\{.*resource="workflows[".].*\} (\S+)$', re.MULTILINE
)
_QUIET_CORES = 0.25
_MOST_SECONDS_FOR_QUIET = 15
_KINDS_OF_WORK = {"kube-apiserver": "API server", "etcd": "etcd"}


def api_server_totals(api: Api) -> Sample:
    text = api.request("GET", "/metrics").decode()
    return {
        "writes": sum(map(float, _WRITES.findall(text))),
        "MB written": sum(map(float, _BODIES.findall(text))) / 1e6,
    }


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def machine_cpu_seconds() -> float:
    user, nice, system, _, _, irq, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft) / os.sysconf("SC_CLK_TCK")


def wait_for_quiet() -> None:
    """The cluster is busy for a while after it starts, gets CRDs, or has run another trial."""
    for _ in range(_MOST_SECONDS_FOR_QUIET):
        before = machine_cpu_seconds()
        time.sleep(1)
        if machine_cpu_seconds() - before < _QUIET_CORES:
            return


def cluster_cpu_seconds() -> Sample:
    """Of the whole machine, and of the processes that share its cores with the controller."""
    totals = {"all": machine_cpu_seconds()}
    totals |= dict.fromkeys(_KINDS_OF_WORK.values(), 0.0)
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if kind := _KINDS_OF_WORK.get((process / "comm").read_text().strip()):
                totals[kind] += cpu_seconds(int(process.name))
        except OSError:  # It has just ended.
            continue
    return totals
