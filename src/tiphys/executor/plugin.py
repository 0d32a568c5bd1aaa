"""The `plugin` template, by Argo's executor plugin protocol."""

import logging
import os
import time
from pathlib import Path

import msgspec

from tiphys.artifacts import web
from tiphys.base.retrying import with_retries
from tiphys.executor.collecting import MAX_PARAMETER_BYTES
from tiphys.executor.errors import StepFailed
from tiphys.executor.following import Follower
from tiphys.expressions.durations import parse_duration
from tiphys.ports.task import Outcome, Plugin, Task
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.base import Frozen
from tiphys.spec.types.values import Outputs
from tiphys.spec.yaml.reading import decode

log = logging.getLogger(__name__)

START_SECONDS = 120.0  # For a sidecar to have its image pulled and begin to listen.
_CALL_SECONDS = 30
_PROGRESS_LENGTH = 40  # The engine takes none as long. The outcome must stay small.


class _Node(Frozen, frozen=True):
    phase: str = ""
    message: str = ""
    progress: str = ""
    outputs: Outputs | None = None


class _Reply(Frozen, frozen=True):
    node: _Node | None = None
    requeue: str = ""


class _Busy(StepFailed):
    """The plugin answered 503, which asks for another call."""


def parse_plugins(text: str) -> list[Plugin]:
    """Read `name=http://host:port,...`. The names are optional."""
    entries = [entry.strip().rpartition("=") for entry in text.split(",") if entry.strip()]
    return [Plugin(name or address, address) for name, _, address in entries]


def write_tokens(plugins: list[Plugin]) -> None:
    """Give each plugin the token by which it will know our calls."""
    for path in (Path(plugin.token_file) for plugin in plugins if plugin.token_file):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(os.urandom(16).hex())
        path.chmod(0o644)  # The sidecar runs as another user, and sees only its own token.


def run_plugin(task: Task, follower: Follower) -> Outcome:
    """Offer the template to each plugin in turn, and follow the first that takes it to its end."""
    workflow = task.workflow
    metadata = {"name": workflow.name, "namespace": workflow.namespace, "uid": workflow.uid}
    # Go writes these even when empty, and plugins index them without looking.
    always = {"inputs": {}, "outputs": {}, "metadata": {}}  # type: ignore[var-annotated]
    template = always | msgspec.to_builtins(task.template)
    request = msgspec.json.encode({"workflow": {"metadata": metadata}, "template": template})
    for plugin in task.plugins:
        reply = _call(plugin, request)
        if reply.node is not None:
            return _follow(plugin, request, reply, follower)
    asked = ", ".join(plugin.name for plugin in task.plugins)
    raise StepFailed(
        "no plugin executed the template: " + (f"asked {asked}" if asked else "none is installed")
    )


def _follow(plugin: Plugin, request: bytes, reply: _Reply, follower: Follower) -> Outcome:
    progress = ""
    while node := reply.node:
        log.info("plugin %s: %s %s", plugin.name, node.phase, node.message)
        progress = node.progress[:_PROGRESS_LENGTH] or progress
        if node.phase in ("Succeeded", "Failed", "Error"):
            return Outcome(node.phase, node.message, node.outputs, progress=progress)
        if progress:
            follower.progress(progress)
        if node.phase not in ("", "Pending", "Running"):
            raise StepFailed(f"plugin {plugin.name} gave the unknown phase '{node.phase}'")
        pause = parse_duration(reply.requeue) if reply.requeue else 0
        if pause <= 0:
            raise StepFailed(
                f"plugin {plugin.name} gave neither a final phase nor `requeue`, "
                "so the step could never end"
            )
        follower.sleep(pause)
        reply = _call(plugin, request)
    raise StepFailed(f"plugin {plugin.name} began the step, and then no longer knew it")


def _call(plugin: Plugin, request: bytes) -> _Reply:
    give_up = time.monotonic() + START_SECONDS
    while True:
        try:
            return with_retries(lambda: _call_once(plugin, request), _Busy)
        except web.Unreachable as error:
            # After any other fault it may have acted, and must not be asked to act twice.
            refused = isinstance(getattr(error.__cause__, "reason", None), ConnectionRefusedError)
            if not refused or time.monotonic() > give_up:
                raise StepFailed(f"plugin {plugin.name}: {error}") from error
            time.sleep(0.2)


def _call_once(plugin: Plugin, request: bytes) -> _Reply:
    token = Path(plugin.token_file).read_text().strip() if plugin.token_file else ""
    headers = [("Content-Type", "application/json"), ("Authorization", f"Bearer {token}")]
    url = f"{plugin.address.rstrip('/')}/api/v1/template.execute"
    response = web.send("POST", url, headers, request, timeout=_CALL_SECONDS)
    body = web.read_small_body(response, MAX_PARAMETER_BYTES)
    if response.status == 404:
        return _Reply()
    if response.status != 200:
        text = body[:1000].decode(errors="replace")
        kind = _Busy if response.status == 503 else StepFailed
        raise kind(f"plugin {plugin.name}: {response.status} {response.reason}: {text}")
    try:
        return decode(body, _Reply, strict=False)
    except InvalidInput as error:
        raise StepFailed(f"plugin {plugin.name} gave an invalid reply: {error}") from error
