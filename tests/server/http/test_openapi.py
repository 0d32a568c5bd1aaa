"""Schemathesis sends what the OpenAPI document allows, and what it does not."""

import os

import jsonschema
import pytest

from tests.support.server.harness import MachineServer, manifest, run, shell, spec_of


def test_answers_fit_the_document(server):
    document = server.call("GET", "/openapi.json", token="")
    name = server.create(spec_of(shell("main", "true")))
    server.wait_for_end(name)
    for path in ("/api/v1/workflows/{namespace}/{name}", "/api/v1/workflows/{namespace}"):
        schema = document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]
        answer = server.call("GET", path.format(namespace="{ns}", name=name))
        jsonschema.Draft202012Validator(document | schema["schema"]).validate(answer)


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(tmp_path):
    """TIPHYS_FUZZ_EXAMPLES sets the budget for each route."""
    objects = [manifest("WorkflowTemplate", "known", spec_of())]
    parameters = '[parameters]\n"path.namespace" = "default"\n'
    (tmp_path / "schemathesis.toml").write_text(parameters)
    with MachineServer(tmp_path, objects=objects) as server:
        server.wait_for_end(server.create(spec_of(), "known"))
        report = run(
            "env",
            f"--chdir={tmp_path}",
            "schemathesis",
            "run",
            f"{server.url}/openapi.json",
            f"--header=Authorization: {server.token}",
            "--checks=not_a_server_error",
            "--phases=fuzzing",
            "--exclude-operation-id-regex=Watch",  # They never end.
            f"--max-examples={os.environ.get('TIPHYS_FUZZ_EXAMPLES', '3')}",
            "--generation-deterministic",
            "--suppress-health-check=all",
        )
        assert "passed" in report
        assert server.errors() == []
