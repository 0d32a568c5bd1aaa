"""The container runner.

The `manual` tests need a working Podman, or the engine that TIPHYS_TEST_ENGINE names. They make
their image from this machine's programs: `pytest -m manual tests/local/runner/test_engine.py`.
"""

import json
import os
import re
import shutil
import socketserver
import subprocess
import tarfile
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.cli import in_turn
from tests.support.local_runner import Bench, key, open_bench, saved, shell, values
from tests.support.project_runs import Author
from tiphys.local.runner.isolations.engine import qualified

IMAGE = "localhost/tiphys-test:1"
ENGINE = os.environ.get("TIPHYS_TEST_ENGINE", "podman")


@pytest.mark.parametrize(
    ("image", "full"),
    [
        ("alpine:3.23", "docker.io/library/alpine:3.23"),
        ("argoproj/argosay:v2", "docker.io/argoproj/argosay:v2"),
        ("registry.test:5000/a", "registry.test:5000/a"),
        (IMAGE, IMAGE),
    ],
)
def test_short_names_mean_what_they_do_on_kubernetes(image, full):
    assert qualified(image) == full


@pytest.fixture
def requests_to_create(monkeypatch):
    """What Docker's real client asks of a daemon that has every image and creates nothing."""
    if not shutil.which("docker"):
        pytest.skip("needs Docker's client")
    bodies = []

    class Daemon(BaseHTTPRequestHandler):
        def answer(self):
            status, reply = 200, {"Config": {"WorkingDir": "/app", "Env": ["PYTHONPATH=/lib"]}}
            if "/containers/create" in self.path:
                bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                status, reply = 500, {"message": "only listening"}
            self.send_response(status)
            self.send_header("Api-Version", "1.44")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(json.dumps(reply).encode())

        do_GET = do_HEAD = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with (
        tempfile.TemporaryDirectory() as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/socket", Daemon) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
        monkeypatch.setenv("DOCKER_CONFIG", folder)
        monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
        yield bodies
        server.shutdown()


async def test_dockers_client_understands_what_we_ask(requests_to_create, tmp_path):
    bench = await Bench(tmp_path / 'odd, "home"', "docker").reopen()
    report = await bench.run("""
        securityContext: {runAsUser: 7}
        script:
          image: tool:1
          command: [python, -u]
          source: print(1)
          env: [{name: PATH, value: /own}, {name: TEXT, value: "two\\nlines"}]
          resources: {limits: {memory: 64Mi, cpu: 500m}}
          volumeMounts: [{name: v, mountPath: /data, readOnly: true}]
        volumes: [{name: v, emptyDir: {}}]
    """)
    await bench.close()
    assert (report.phase, "only listening" in report.message) == ("Error", True)
    (asked,) = requests_to_create
    host = asked["HostConfig"]
    assert (asked["Image"], asked["User"], asked["Entrypoint"]) == ("tool:1", "7", ["python"])
    assert asked["Cmd"] == ["-u", "/argo/staging/script"]
    assert {"PATH=/own", "TEXT=two\nlines"} <= set(asked["Env"])
    assert (host["Memory"], host["NanoCpus"], host["Init"]) == (64 << 20, 500_000_000, True)
    mounts = {mount["Target"]: mount for mount in host["Mounts"]}
    assert mounts.keys() == {"/data", "/argo/staging", "/var/run/argo"}
    assert mounts["/data"]["ReadOnly"]
    assert mounts["/data"]["Source"].startswith(str(bench.home))


@pytest.mark.slow
def test_a_project_reaches_an_image_only_by_its_file_and_may_need_no_image(requests_to_create, cli):
    author = Author(cli)
    author.save("pyproject.toml", "")
    local = {"name": "local", "container": {"image": "own", "args": ["here"]}}
    boxed = {"name": "boxed", "container": {"image": "tool:1"}}
    cli.environment |= {name: os.environ[name] for name in ("DOCKER_HOST", "DOCKER_CONFIG")}
    cli.environment.pop("DOCKER_CONTEXT", None)
    author.workflow(boxed)
    author.run("--runner", "docker", status=1)
    author.project("images: {own: {command: [echo]}, tool: {image: 'other:2'}}")
    author.workflow(in_turn("local", "boxed"), local, boxed)
    author.run("--runner", "docker", status=1)
    assert author.log("local") == ["here"]
    without, with_file = requests_to_create
    assert [each["Target"] for each in without["HostConfig"]["Mounts"]] == ["/var/run/argo"]
    mounts = {each["Target"]: each for each in with_file["HostConfig"]["Mounts"]}
    assert (with_file["Image"], mounts[str(cli.folder)]["ReadOnly"]) == ("other:2", True)
    assert f"PYTHONPATH={cli.folder}:/lib" in with_file["Env"]


@pytest.fixture
async def engine(tmp_path, monkeypatch):
    monkeypatch.setattr("tiphys.local.runner.isolations.engine._TOOLS_IMAGE", IMAGE)
    bench = await open_bench(tmp_path / 'odd, "home": a=b', ENGINE)
    names = ("sh", "cat", "sleep", "mkdir", "test", "ln", "id", "stat", "seq", "rm")
    programs = [shutil.which(name) for name in names]
    linked = subprocess.check_output(["ldd", *programs], text=True)
    with tarfile.open(layer := tmp_path / "layer.tar", "w", dereference=True) as archive:
        for program in programs:
            archive.add(program, f"bin/{os.path.basename(program)}")
        for library in set(re.findall(r"(/\S+) \(0x", linked)):
            archive.add(library)
        shared = tarfile.TarInfo("tmp")
        shared.type, shared.mode = tarfile.DIRTYPE, 0o1777
        archive.addfile(shared)
    changes = ["--change", "ENV PATH=/bin", "--change", 'CMD ["sh", "-c", "echo from the image"]']
    subprocess.run([ENGINE, "import", *changes, layer, IMAGE], check=True)
    yield bench
    await bench.close()
    left = subprocess.check_output([ENGINE, "ps", "-aq", "--filter", f"ancestor={IMAGE}"])
    subprocess.run([ENGINE, "rmi", "--force", IMAGE], check=True)
    assert not left.strip()


def in_image(script, **more):
    return shell(script, **more) | {"image": IMAGE}


def outputs_at(*paths):
    return {
        "parameters": [{"name": f"p{i}", "valueFrom": {"path": p}} for i, p in enumerate(paths)]
    }


@pytest.mark.manual
async def test_the_image_gives_the_command(engine):
    report = await engine.run({"container": {"image": IMAGE}}, captures_result=True)
    assert (report.phase, report.outputs.result) == ("Succeeded", "from the image")


@pytest.mark.manual
async def test_files_go_in_and_come_out(engine):
    report = await engine.run(f"""
        inputs: {{artifacts: [{{name: i, path: /in/word, raw: {{data: fleece}}}}]}}
        initContainers:
          - name: first
            image: {IMAGE}
            command: [sh, -c, echo golden >/v/f]
            mirrorVolumeMounts: true
        script:
          image: {IMAGE}
          command: [sh]
          workingDir: /new
          source: cat /v/f /in/word >out; exit 3
          volumeMounts: [{{name: v, mountPath: /v}}]
        volumes: [{{name: v, emptyDir: {{}}}}]
        outputs:
          parameters:
            - {{name: own, valueFrom: {{path: out}}}}
            - {{name: mounted, valueFrom: {{path: /v/f}}}}
            - {{name: absent, valueFrom: {{path: /absent, default: none}}}}
    """)
    assert report.message == "main: Error (exit code 3)"
    assert [each.value for each in report.outputs.parameters] == [
        "golden\nfleece",
        "golden",
        "none",
    ]


@pytest.mark.manual
async def test_a_daemon_is_probed_adopted_and_stopped(engine):
    probe = {"exec": {"command": ["test", "-d", "/up"]}}
    container = in_image("mkdir /up; exec sleep 600", readinessProbe=probe)
    engine.start({"container": container, "daemon": True})
    await engine.report(lambda report: report.ready)
    await engine.reopen()
    engine.steps.stop(key(), force=False)
    assert (await engine.final()).outputs.exit_code == "143"


@pytest.mark.manual
async def test_variables_arrive_whole_and_do_not_steer_the_client(engine):
    given = {
        "TEXT": "two\nlines",
        "EMPTY": "",
        "HOME": "/own",
        "STORAGE_DRIVER": "none of yours",
        "DOCKER_PASSWORD": ' a "b" #c=\u00e9 ',
        "CONTAINER_NOTE": "two\nlines",
    }
    script = "printf '%s|' " + " ".join(f'"${{{name}?}}"' for name in given)
    env = [{"name": name, "value": value} for name, value in given.items()]
    report = await engine.run({"container": in_image(script, env=env)}, captures_result=True)
    assert (report.message, report.outputs.result) == ("", "|".join(given.values()) + "|")


@pytest.mark.manual
@pytest.mark.parametrize("folder", ["/", "/tmp", "/tmp/new/deep", "/a:b"])
async def test_a_working_directory_is_made_and_the_image_keeps_its_modes(engine, folder):
    container = in_image("pwd; stat -c %a /tmp", workingDir=folder)
    report = await engine.run({"container": container}, captures_result=True)
    assert (report.message, report.outputs.result) == ("", f"{folder}\n1777")


@pytest.mark.manual
async def test_outputs_are_found_through_links_and_inside_folders(engine):
    script = "echo deep >f; ln -s /out/in/f /link; ln -s out/in /folder"
    outputs = outputs_at("/link", "/folder/f", "/out/in/f")
    outputs["artifacts"] = [{"name": "all", "path": "/out", "archive": {"none": {}}}]
    container = in_image(script, workingDir="/out/in")
    report = await engine.run({"container": container, "outputs": outputs})
    assert report.message == ""
    assert [each.value for each in report.outputs.parameters] == ["deep"] * 3
    (saved,) = (engine.home / "artifacts").rglob("in/f")
    assert saved.read_text() == "deep\n"


@pytest.mark.manual
async def test_a_long_log_is_whole_and_the_result_has_no_stderr(engine):
    container = in_image("echo aside >&2; seq 20000")
    report = await engine.run({"container": container}, captures_result=True)
    numbers = [str(number) for number in range(1, 20001)]
    assert report.outputs.result.split() == numbers
    assert sorted(await engine.log()) == sorted([*numbers, "aside"])


@pytest.mark.manual
async def test_the_security_context_and_limits_apply(engine):
    context = {
        "runAsUser": 7,
        "runAsGroup": 8,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }
    script = """id -u; id -G; mkdir /tmp/x || echo read-only; mkdir /v/x; cd /sys/fs/cgroup
        cat memory.max || cat memory/memory.limit_in_bytes"""
    container = in_image(
        script,
        securityContext=context,
        resources={"limits": {"memory": "64Mi", "cpu": "500m"}},
        volumeMounts=[{"name": "v", "mountPath": "/v"}],
    )
    template = {"container": container, "volumes": [{"name": "v", "emptyDir": {}}]}
    report = await engine.run(template | {"securityContext": {"fsGroup": 9}}, captures_result=True)
    *context, memory = report.outputs.result.split("\n")
    assert context == ["7", "8 9", "read-only"]
    assert (memory == str(64 << 20)) == can_limit_memory()


def can_limit_memory():
    """Without root, an engine cannot under cgroup v1."""
    if ENGINE != "podman" or os.geteuid() == 0:
        return True
    about = json.loads(subprocess.check_output([ENGINE, "info", "--format=json"]))
    return "memory" in about["host"]["cgroupControllers"]


@pytest.mark.manual
async def test_what_another_user_wrote_is_collected_and_removed(engine):
    report = await engine.run(f"""
        inputs: {{artifacts: [{{name: i, path: /in/word, raw: {{data: fleece}}}}]}}
        script:
          image: {IMAGE}
          command: [sh]
          securityContext: {{runAsUser: 7}}
          source: umask 077; mkdir /v/own; cat /in/word >/v/own/f; cat /in/word >/tmp/f
          volumeMounts: [{{name: v, mountPath: /v}}, {{name: v, mountPath: /tmp/v}}]
        volumes: [{{name: v, emptyDir: {{}}}}]
        outputs:
          parameters:
            - {{name: own, valueFrom: {{path: /tmp/f}}}}
            - {{name: mounted, valueFrom: {{path: /v/own/f}}}}
            - {{name: absent, valueFrom: {{path: /v/own/absent, default: none}}}}
          artifacts: [{{name: out, path: /tmp}}, {{name: inner, path: /v/own}}]
    """)
    assert values(report) == ["fleece", "fleece", "none"]
    assert saved(engine) == {"f": "fleece", "v": None, "v/own": None, "v/own/f": "fleece"}
    assert saved(engine, artifact="inner") == {"f": "fleece"}
    await engine.steps.close()
    await engine.runner.remove(engine.workflow)
    assert not list(engine.home.rglob("own"))


@pytest.mark.manual
async def test_a_sidecar_ends_with_the_main_container(engine):
    sidecar = in_image("exec sleep 600", name="side")
    report = await engine.run({"container": in_image("true"), "sidecars": [sidecar]})
    assert (report.phase, report.message) == ("Succeeded", "")


@pytest.mark.manual
async def test_a_step_that_ignores_sigterm_is_killed_and_its_outputs_kept(engine):
    container = in_image("trap '' TERM; echo kept >/f; echo up; sleep 600")
    engine.start({"container": container, "outputs": outputs_at("/f")})
    await engine.printed("up")
    engine.steps.stop(key(), force=True)
    outputs = (await engine.final()).outputs
    assert (outputs.exit_code, outputs.parameters[0].value) == ("137", "kept")


@pytest.mark.manual
async def test_a_member_of_a_set_is_tried_again(engine):
    member = in_image("test -d /again || { mkdir /again; exit 1; }", name="main")
    retries = {"retries": "2"}
    report = await engine.run({"containerSet": {"containers": [member], "retryStrategy": retries}})
    assert (report.phase, report.message) == ("Succeeded", "")


@pytest.mark.manual
async def test_an_absent_program_or_image_fails_with_a_reason(engine):
    report = await engine.run({"container": {"image": IMAGE, "command": ["absent-program"]}})
    assert report.phase == "Failed"
    assert "No such file" in "".join(await engine.log())  # The engine's init says so.
    container = {"image": "localhost/absent:1", "imagePullPolicy": "Never"}
    report = await engine.run({"container": container}, "b")
    assert (report.phase, "localhost/absent:1 is absent" in report.message) == ("Error", True)
