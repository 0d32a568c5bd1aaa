"""Startup, readiness and liveness probes. Each try is a child process, so that none can block."""

import os
import signal
import socket
import time
from collections.abc import Callable

from tiphys.local.supervisor.jobs import Probe
from tiphys.local.supervisor.loop import Loop, exit_code
from tiphys.local.supervisor.process import Process, null_device, sandboxes
from tiphys.local.supervisor.spawning import signal_group, spawn

# Until a probe first passes it is tried this often, whatever its period: dependants are waiting.
_EAGER_SECONDS = 0.2


class Prober:
    """Probes one process for as long as it runs."""

    def __init__(self, loop: Loop, process: Process, changed: Callable[[], None]) -> None:
        checks = [_Check(loop, process, probe, changed) for probe in process.container["probes"]]
        self._gates = [check for check in checks if check.purpose != "liveness"]
        startup = next((check for check in checks if check.purpose == "startup"), None)
        if startup:
            startup.followers = [check for check in checks if check is not startup]
        for check in [startup] if startup else checks:
            check.begin()

    @property
    def ready(self) -> bool:
        return all(check.passing for check in self._gates)


class _Check:
    def __init__(
        self, loop: Loop, process: Process, probe: Probe, changed: Callable[[], None]
    ) -> None:
        self._loop, self._process, self._probe, self._changed = loop, process, probe, changed
        self.purpose = probe["purpose"]
        self.passing = False
        self.followers: list[_Check] = []
        self._eager = self.purpose != "liveness"
        self._streak = 0  # Successes in a row if positive, failures if negative.
        self._first_try = 0.0

    def begin(self) -> None:
        self._first_try = time.monotonic() + self._probe["delay"]
        self._loop.later(self._probe["delay"], self._try)

    def _try(self) -> None:
        if self._process.exit:
            return
        try:
            pid = os.fork()
        except OSError:
            self._loop.later(self._probe["period"], self._try)
            return
        if pid == 0:
            passed = False
            try:
                passed = _passes(self._probe, self._process)
            finally:
                os._exit(0 if passed else 1)
        timeout = self._loop.later(
            self._probe["timeout"], lambda: signal_group(pid, signal.SIGKILL)
        )

        def ended(code: int) -> None:
            timeout.cancel()
            self._judge(passed=code == 0)

        self._loop.on_exit(pid, ended)

    def _judge(self, *, passed: bool) -> None:
        probe, was_passing = self._probe, self.passing
        self._streak = max(self._streak, 0) + 1 if passed else min(self._streak, 0) - 1
        if self._streak >= probe["successes"]:
            self.passing, self._eager = True, False
        elif self._has_failed():
            self.passing = False
            if self.purpose != "readiness":
                self._process.send(signal.SIGKILL, f"its {self.purpose} probe failed")
        if self.passing != was_passing:
            self._changed()
        if self.purpose == "startup" and self.passing:
            for follower in self.followers:
                follower.begin()
        else:
            self._loop.later(_EAGER_SECONDS if self._eager else probe["period"], self._try)

    def _has_failed(self) -> bool:
        probe = self._probe
        # Eager tries must not use up the time that the user's period and threshold allow.
        allowed = probe["period"] * probe["failures"] if self._eager else 0
        return -self._streak >= probe["failures"] and time.monotonic() >= self._first_try + allowed


def _passes(probe: Probe, process: Process) -> bool:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for standard in range(3):
        os.dup2(null_device(), standard)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    if probe["command"]:
        container = process.container
        if container["sandbox"]:
            sandboxes().join(process.pid)
        spawn(probe["command"], container["env"], container["cwd"], (0, 1, 2), own_group=False)
        return exit_code(os.wait()[1]) == 0
    if probe["url"]:
        return _answers_well(probe)
    socket.create_connection(probe["address"]).close()
    return True


def _answers_well(probe: Probe) -> bool:
    import http.client

    from tiphys.base.tls import unverified_context

    scheme, _, path = probe["url"].partition(":")
    connection = http.client.HTTPConnection(*probe["address"])
    if scheme == "https":  # As for a kubelet, any certificate will do.
        connection = http.client.HTTPSConnection(*probe["address"], context=unverified_context())
    connection.request("GET", path, headers=probe["headers"])
    return 200 <= connection.getresponse().status < 400
