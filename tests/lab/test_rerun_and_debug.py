"""`debug` and `retry --file` on a workflow that ran in the cluster."""

import json

import pytest

from tests.support.lab.cluster import call, config_map
from tests.support.pipeline import pipeline

pytestmark = pytest.mark.lab


def with_cluster_things(manifest, repository):
    spec = manifest["spec"]
    spec["arguments"]["parameters"][0]["value"] = "mon"
    spec["templates"][1]["outputs"] = {"artifacts": [{"name": "f", "path": "/tmp/f", **repository}]}
    sources = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "s3"}}]
    spec["templates"][2]["container"]["envFrom"] = sources
    return manifest


def test_a_failed_step_comes_here_and_is_mended_there(namespace, tmp_path, monkeypatch):
    monkeypatch.setenv("TIPHYS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TIPHYS_RUNNER", "sandbox")
    secret = config_map("s3") | {"kind": "Secret"}
    secret["stringData"] = {"user": "admin", "password": "password"}
    s3 = {"endpoint": "10.200.0.1:9000", "insecure": True, "bucket": "my-bucket"}
    s3["accessKeySecret"] = {"name": "s3", "key": "user"}
    s3["secretKeySecret"] = {"name": "s3", "key": "password"}
    place = {"s3": s3 | {"key": f"{namespace.name}/f.tgz"}}
    namespace.apply(secret, config_map("settings", MODE="fast"))
    namespace.apply(with_cluster_things(pipeline(), place))
    assert namespace.wait_for_end("w")["phase"] == "Failed"

    debug = ("tiphys", "debug", "--kube", "-n", namespace.name, "w", "use")
    assert "unless you add --secrets" in call(*debug, "--", "true", status=1)
    seen = call(*debug, "--secrets", "--", "sh", "-c", "echo $(cat /tmp/f) $X $MODE $user")
    assert seen == "42 mon fast admin\n"

    made = namespace.nodes("w")["make"]
    edited = tmp_path / "edited.yaml"
    edited.write_text(json.dumps(with_cluster_things(pipeline(use="cat /tmp/f"), place)))
    namespace.tiphys("retry", "w", "--from", "use", "--file", str(edited), "--wait")
    assert namespace.nodes("w")["make"]["finishedAt"] == made["finishedAt"]
    assert namespace.tiphys("logs", "w").split()[-1] == "42"
