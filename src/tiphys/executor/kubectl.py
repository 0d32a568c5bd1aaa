"""Running kubectl. Resource templates pass it any flag, so nothing else would do."""

import json
import logging
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

from tiphys.base.retrying import with_retries
from tiphys.executor.errors import StepFailed

log = logging.getLogger(__name__)

# Faults after which nothing has changed, so that even `create` may be repeated.
_REFUSED_FOR_NOW = re.compile(
    r"connection refused|was refused|TLS handshake timeout|\(TooManyRequests\)|exceeded quota"
    r"|the object has been modified|Operation cannot be fulfilled on resourcequotas"
)


class KubectlFailed(StepFailed):
    """The message is kubectl's."""


class _TryAgain(KubectlFailed):
    pass


class Kubectl:
    def __init__(self, kubeconfig: str, cache: Path) -> None:
        self._environment = dict(os.environ)
        if kubeconfig:
            self._environment["KUBECONFIG"] = kubeconfig
        else:  # In a pod, whose home folder may be read-only.
            self._environment["KUBECACHEDIR"] = str(cache)

    def run(self, *arguments: str) -> str:
        log.info("kubectl %s", shlex.join(arguments))
        return with_retries(lambda: self.run_once(*arguments), _TryAgain)

    def run_once(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["kubectl", *arguments],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise StepFailed("resource templates need the program `kubectl` on PATH") from None
        # Its own log lines, such as "E0102 15:04:05.000", repeat what the last line says.
        lines = [line for line in done.stderr.splitlines() if not re.match(r"[EWI]\d{4} ", line)]
        message = "\n".join(lines).strip()
        if done.returncode:
            kind = _TryAgain if _REFUSED_FOR_NOW.search(message) else KubectlFailed
            raise kind(message or f"kubectl ended with exit code {done.returncode}")
        if message:
            log.warning("%s", message)
        return done.stdout


def read_objects(output: str) -> dict[str, Any] | None:
    """What `-o json` printed: nothing, one object, or several, which are made a List."""
    objects, rest = [], output.strip()
    while rest:
        try:
            found, end = json.JSONDecoder().raw_decode(rest)
        except ValueError:
            raise StepFailed(f"kubectl printed something other than JSON: {rest[:200]}") from None
        objects.append(found)
        rest = rest[end:].lstrip()
    if len(objects) > 1:
        return {"apiVersion": "v1", "kind": "List", "items": objects}
    return objects[0] if objects else None
