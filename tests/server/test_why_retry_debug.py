"""An author's loop through a server."""

import pytest

from tests.support.pipeline import USES_DAY, pipeline
from tests.support.server.harness import unique


@pytest.mark.slow
def test_why_debug_and_a_rerun_with_a_fix(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TIPHYS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TIPHYS_RUNNER", "sandbox")
    name = unique("loop")
    server.tiphys("submit", "--name", name, "-p", "day=mon", given=pipeline())
    server.wait_for_end(name)
    assert "use failed with exit code 3\n  | bad input\n" in server.tiphys("why", name)
    assert server.tiphys("debug", name, "use", "--", "cat", "/tmp/f") == "42\n"
    refusal = server.tiphys("retry", name, "--file", given=pipeline(make="true"), status=2)
    assert "make: the edit changes container.command" in refusal
    server.tiphys("retry", name, "--from", "use", "--file", given=pipeline(use="cat /tmp/f"))
    assert server.wait_for_end(name)["status"]["phase"] == "Succeeded"


def test_argo_s_route_keeps_the_steps_that_had_an_old_value_and_records_it(server):
    name = unique("dated")
    server.tiphys("submit", "--name", name, "-p", "day=mon", given=pipeline(make=USES_DAY))
    server.wait_for_end(name)
    assert "make: it uses the parameter day" in server.tiphys(
        "retry", name, "-p", "day=tue", status=2
    )
    retried = server.call("PUT", f"workflows/{{ns}}/{name}/retry", {"parameters": ["day=tue"]})
    said = {each["type"]: each.get("message") for each in retried["status"]["conditions"]}
    assert said["OldParameterValues"] == "make ran with the old value 'mon' of the parameter day"
