"""Volumes, variables, inputs and outputs, under both runners that need no engine."""

import tarfile

import msgspec

from tests.support.local_runner import key, shell
from tiphys.ports.runner import StoredArtifact
from tiphys.spec.config.settings import CONFIG_MAP_NAME
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Secret
from tiphys.spec.types.workflow_spec import WorkflowSpec


async def add_sources(bench):
    metadata = {"namespace": "ns"}
    data = {"PORT": "80", "conf": "a=1\n"}
    await bench.store.create(ConfigMap(metadata=ObjectMeta("settings", **metadata), data=data))
    await bench.store.create(Secret(metadata=ObjectMeta("keys", **metadata), data={"w": b"fleece"}))


async def test_variables_come_from_every_source(bench, monkeypatch):
    monkeypatch.setenv("A_CREDENTIAL", "of the user")
    await add_sources(bench)
    await bench.run("""
        metadata: {labels: {team: argo}}
        container:
          image: x
          command: [sh, -c]
          args:
            - |
              echo "$C_PORT $WORD $JOINED $TEAM $CPU ${ABSENT-unset} ${A_CREDENTIAL-unset}"
              echo '$(WORD) $$(WORD) $(UNKNOWN)' $ARGO_NODE_ID $HOSTNAME
          resources: {limits: {cpu: 1500m}}
          envFrom: [{prefix: C_, configMapRef: {name: settings}}]
          env:
            - {name: WORD, valueFrom: {secretKeyRef: {name: keys, key: w}}}
            - {name: ABSENT, valueFrom: {secretKeyRef: {name: keys, key: x, optional: true}}}
            - {name: JOINED, value: "$(WORD):$(C_PORT)"}
            - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
    """)
    assert await bench.log() == [
        "80 fleece fleece:80 argo 1500 unset unset",
        "fleece $(WORD) $(UNKNOWN) id-a a",
    ]


async def test_the_images_setting_gives_a_command(bench):
    images = {"images": "say: {entrypoint: [echo], cmd: [default]}"}
    place = ObjectMeta(name=CONFIG_MAP_NAME, namespace="ns")
    await bench.store.create(ConfigMap(metadata=place, data=images))
    await bench.run({"container": {"image": "say"}})
    await bench.run({"container": {"image": "say", "args": ["own"]}}, "b")
    assert await bench.log() + await bench.log("b") == ["default", "own"]


async def test_volumes_of_files(bench, tmp_path):
    await add_sources(bench)
    at = tmp_path / "mounts"
    report = await bench.run(f"""
        script:
          image: x
          command: [sh, -e]
          source: |
            cd {at}
            cat one all/deep/word; echo; cat all/name; echo
            ls -lL all/deep/word | cut -c1-10
          volumeMounts:
            - {{name: settings, mountPath: {at}/one, subPath: conf}}
            - {{name: all, mountPath: {at}/all}}
        volumes:
          - {{name: settings, configMap: {{name: settings}}}}
          - name: all
            projected:
              sources:
                - secret: {{name: keys, items: [{{key: w, path: deep/word, mode: 256}}]}}
                - configMap: {{name: absent, optional: true}}
                - downwardAPI: {{items: [{{path: name, fieldRef: {{fieldPath: metadata.name}}}}]}}
    """)
    assert report.phase == "Succeeded", report.message
    assert await bench.log() == ["a=1", "fleece", "a", "-r--------"]
    assert not (at / "one").exists()


async def test_a_claim_is_shared_and_collected(bench, tmp_path):
    claims = [{"metadata": {"name": "wf-work"}}]
    volumes = [{"name": "work", "persistentVolumeClaim": {"claimName": "wf-work"}}]
    mounts = [{"name": "work", "mountPath": f"{tmp_path}/work"}]
    for name, script in ("a", "echo kept >f"), ("b", "cat f"):
        container = shell(script, volumeMounts=mounts, workingDir=f"{tmp_path}/work")
        await bench.run(
            {"container": container}, name, settings={"volumes": volumes}, claims=claims
        )
    assert await bench.log("b") == ["kept"]
    await bench.steps.clean_up(WorkflowSpec(), claims, "Failed")
    assert (bench.home / "steps/uid-1/claims/wf-work/f").exists()
    await bench.steps.clean_up(WorkflowSpec(), claims, "Succeeded")
    assert not (bench.home / "steps/uid-1/claims").exists()


async def test_artifacts_pass_between_steps_and_are_deleted(bench, tmp_path):
    made = await bench.run(f"""
        container:
          image: x
          command: [sh, -c]
          args: ["mkdir -p {tmp_path}/out; echo 7 >{tmp_path}/out/n; echo near >rel; echo hi"]
        archiveLocation: {{archiveLogs: true, s3: {{key: wf/a}}}}
        outputs:
          parameters:
            - {{name: number, valueFrom: {{path: {tmp_path}/out/n}}}}
            - {{name: relative, valueFrom: {{path: rel}}}}
          artifacts: [{{name: out, path: {tmp_path}/out}}]
    """)
    assert [parameter.value for parameter in made.outputs.parameters] == ["7", "near"]
    assert (bench.home / "artifacts/wf/a/main.log").read_text() == "hi\n"
    artifact = made.outputs.artifacts[0]
    given = msgspec.to_builtins(artifact) | {"path": f"{tmp_path}/in"}
    await bench.run(
        {"container": shell(f"cat {tmp_path}/in/n"), "inputs": {"artifacts": [given]}}, "b"
    )
    assert await bench.log("b") == ["7"]
    assert not (tmp_path / "in").exists()

    stored = [StoredArtifact("id-a", artifact, None)]
    done = await bench.runner.delete_artifacts(bench.workflow, WorkflowSpec(), stored)
    assert done.failures == {}
    assert not (bench.home / "artifacts/wf/a/out.tgz").exists()


async def test_an_output_holds_the_volumes_below_it(bench, tmp_path):
    await bench.run(f"""
        container:
          image: x
          command: [sh, -c, "cd {tmp_path}/top; touch own v/mounted"]
          volumeMounts: [{{name: v, mountPath: {tmp_path}/top/v}}]
        volumes: [{{name: v, emptyDir: {{}}}}]
        outputs: {{artifacts: [{{name: top, path: {tmp_path}/top}}]}}
    """)
    with tarfile.open(bench.home / "artifacts/wf/a/top.tgz") as archive:
        assert {"top/own", "top/v/mounted"} <= set(archive.getnames())


async def test_a_missing_file_is_an_error(bench, tmp_path):
    outputs = {"parameters": [{"name": "p", "valueFrom": {"path": f"{tmp_path}/absent"}}]}
    report = await bench.run({"container": shell("true"), "outputs": outputs})
    assert (report.phase, report.message[:26]) == ("Error", "wait: Error (exit code 64)")
    inputs = {"artifacts": [{"name": "i", "path": "i", "s3": {"key": "absent"}}]}
    report = await bench.run({"container": shell("true"), "inputs": inputs}, "b")
    assert (report.phase, report.message[:26]) == ("Error", "init: Error (exit code 64)")


async def test_steps_that_name_one_path_keep_their_own_values(bench, tmp_path):
    outputs = {"parameters": [{"name": "p", "valueFrom": {"path": f"{tmp_path}/out"}}]}
    for index in range(6):
        inputs = {
            "artifacts": [{"name": "i", "path": f"{tmp_path}/in", "raw": {"data": f"{index}"}}]
        }
        container = shell(f"sleep 0.05; cp {tmp_path}/in {tmp_path}/out")
        bench.start({"container": container, "inputs": inputs, "outputs": outputs}, f"s{index}")
    for index in range(6):
        assert (await bench.final(f"s{index}")).outputs.parameters[0].value == f"{index}"


async def test_the_host_runner_replaces_no_file_of_the_host(host, tmp_path):
    (mine := tmp_path / "mine").write_text("precious")
    inputs = {"artifacts": [{"name": "i", "path": str(mine), "raw": {"data": "new"}}]}
    report = await host.run({"container": shell("true"), "inputs": inputs})
    assert (report.phase, "will not replace it" in report.message) == ("Error", True)
    assert mine.read_text() == "precious"


async def test_a_huge_argument_arrives_as_a_file(bench):
    container = shell('wc -c <"${0#@}"', args=["x" * 200_000])
    await bench.run({"container": container})
    assert [line.strip() for line in await bench.log()] == ["200000"]


async def test_progress_is_reported_while_the_step_runs(bench):
    bench.start({"container": shell("printf '1/4\\n3/4\\n' >$ARGO_PROGRESS_FILE; sleep 600")})
    await bench.report(lambda report: report.progress == "3/4")
    bench.steps.stop(key(), force=True)
    assert (await bench.final()).progress == "3/4"
