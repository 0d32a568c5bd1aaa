import os
import tarfile

import pytest
from msgspec import structs

from tests.support.executor import no_secrets, template
from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.storage import Storage
from tiphys.executor import collecting
from tiphys.executor.collecting import collect_outputs
from tiphys.executor.paths import map_path, resolve_links
from tiphys.executor.staging import stage_inputs
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Inputs


class Machine:
    """Two steps' file systems, and the home between them."""

    def __init__(self, folder):
        self.first, self.second, self.home = folder / "first", folder / "second", folder / "home"
        self.first.mkdir()
        self.storage = Storage(no_secrets, home=self.home)

    def write(self, path, content):
        file = self.first / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file

    def collect(self, outputs, *, archive_logs=False, **more):
        folder = {"s3": {"key": "wf/pod"}, "archiveLogs": archive_logs}
        return collect_outputs(
            template(f"outputs: {outputs}", archiveLocation=folder),
            self.storage,
            lambda path: resolve_links(path, lambda seen: map_path(seen, {"/": self.first})),
            **more,
        )

    def stage(self, artifact, **changes):
        if isinstance(artifact, str):
            artifact = template(f"inputs: {{artifacts: [{artifact}]}}").inputs.artifacts[0]
        step = Template(inputs=Inputs(artifacts=[structs.replace(artifact, **changes)]))
        return stage_inputs(step, self.storage, lambda input_: self.second / input_.path[1:])


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("archive", "key"),
    [
        ("null", "wf/pod/a.tgz"),
        ("{tar: {compressionLevel: 0}}", "wf/pod/a.tgz"),
        ("{zip: {}}", "wf/pod/a.zip"),
        ("{none: {}}", "wf/pod/out"),
    ],
)
@pytest.mark.parametrize("inner", ["", "/deep/é x.txt"], ids=["file", "folder"])
def test_an_output_arrives_as_the_next_input(machine, archive, key, inner):
    machine.write(f"tmp/out{inner}", b"hello\n")
    collected = machine.collect(f"{{artifacts: [{{name: a, path: /tmp/out, archive: {archive}}}]}}")
    (artifact,) = collected.outputs.artifacts
    assert (collected.error, artifact.s3.key) == ("", key)
    machine.stage(artifact, path="/in")
    assert (machine.second / f"in{inner}").read_bytes() == b"hello\n"
    assert os.listdir(machine.second) == ["in"]


def test_a_tarball_has_argos_layout_and_keeps_modes_links_and_empty_folders(machine):
    script = machine.write("out/run", b"#!")
    script.chmod(0o750)
    (machine.first / "out/empty").mkdir()
    (machine.first / "out/link").symlink_to("run")
    os.link(script, machine.first / "out/twin")
    os.mkfifo(machine.first / "out/pipe")
    (artifact,) = machine.collect("{artifacts: [{name: a, path: /out/}]}").outputs.artifacts
    with tarfile.open(machine.home / "wf/pod/a.tgz") as tar:
        assert tar.getnames() == ["out", "out/empty", "out/link", "out/run", "out/twin"]
        assert tar.getmember("out/twin").isreg()
    machine.stage(artifact, path="/in")
    assert (machine.second / "in/link").readlink().name == "run"
    assert (machine.second / "in/run").stat().st_mode & 0o777 == 0o750
    assert (machine.second / "in/empty").is_dir()


@pytest.mark.parametrize(
    ("content", "value"),
    [(b"a\n", "a"), (b"a\n\n", "a\n"), (b" a\r\n", " a\r"), (b"", ""), (b"\xff", "\ufffd")],
)
def test_results_and_parameters_lose_exactly_one_newline(machine, content, value):
    file = machine.write("p", content)
    outputs = machine.collect("{parameters: [{name: p, valueFrom: {path: /p}}]}", stdout=file)
    assert (outputs.outputs.result, outputs.outputs.parameters[0].value) == (value, value)


def test_a_long_result_is_whole(machine):
    text = "begin" + "a" * 300_000 + "end"
    file = machine.write("stdout", text.encode() + b"\n")
    assert machine.collect("{}", stdout=file).outputs.result == text


@pytest.mark.parametrize(
    ("printed", "result", "oversized"),
    [(b"1234\n", "1234", 0), (b"12345", None, 5), (b"1234\n\n", None, 5)],
)
def test_a_result_past_the_limit_leaves_its_size(machine, monkeypatch, printed, result, oversized):
    monkeypatch.setattr(collecting, "MAX_PARAMETER_BYTES", 4)
    collected = machine.collect("{}", stdout=machine.write("stdout", printed))
    assert (collected.outputs.result, collected.oversized_result) == (result, oversized)
    assert not collected.error


def test_a_parameter_is_never_cut_short(machine, monkeypatch):
    monkeypatch.setattr(collecting, "MAX_PARAMETER_BYTES", 4)
    machine.write("p", b"12345")
    collected = machine.collect("{parameters: [{name: p, valueFrom: {path: /p, default: d}}]}")
    assert "has 5 bytes" in collected.error


def test_what_is_missing_is_named_and_the_rest_is_kept(machine):
    machine.write("there", b"x")
    collected = machine.collect("""{
        parameters: [{name: d, valueFrom: {path: /no, default: ""}},
                     {name: p, valueFrom: {path: /no}}],
        artifacts: [{name: maybe, path: /no, optional: true}, {name: must, path: /no},
                    {name: there, path: /there}]}""")
    assert collected.error == (
        "output parameter 'p': open /no: no such file or directory; "
        "output artifact 'must': open /no: no such file or directory"
    )
    assert [parameter.value for parameter in collected.outputs.parameters] == ["", None]
    assert [artifact.name for artifact in collected.outputs.artifacts] == ["there"]


def test_a_pipe_is_refused_rather_than_waited_for(machine):
    os.mkfifo(machine.first / "p")
    collected = machine.collect("{parameters: [{name: p, valueFrom: {path: /p}}]}")
    assert "not a regular file" in collected.error


def test_links_lead_where_they_would_in_the_container(machine, tmp_path):
    (tmp_path / "host").write_text("host")
    machine.write("data/real", b"inner")
    (machine.first / "good").symlink_to("/data/../../data/real")
    (machine.first / "bad").symlink_to(tmp_path / "host")
    (machine.first / "loop").symlink_to("loop")
    collected = machine.collect("""{parameters: [
        {name: good, valueFrom: {path: /good}},
        {name: bad, valueFrom: {path: /bad, default: no one}},
        {name: loop, valueFrom: {path: /loop}}]}""")
    assert [p.value for p in collected.outputs.parameters] == ["inner", "no one", None]
    assert "too many levels" in collected.error


def test_logs_are_archived_only_when_asked(machine):
    logs = {"main": machine.write("log", b"line\n"), "never-ran": machine.first / "none"}
    assert machine.collect("{}", logs=logs).outputs.artifacts == []
    (artifact,) = machine.collect("{}", logs=logs, archive_logs=True).outputs.artifacts
    assert (artifact.name, artifact.s3.key) == ("main-logs", "wf/pod/main.log")
    assert b"".join(machine.storage.stream(artifact)) == b"line\n"


def test_key_only_artifacts_of_any_driver_share_the_home(machine):
    machine.write("d/sub/f", b"x")
    machine.collect("{artifacts: [{name: a, path: /d, archive: {none: {}}, gcs: {key: k}}]}")
    machine.stage("{name: a, path: /f, subPath: sub/f, azure: {blob: k}}")
    assert (machine.second / "f").read_bytes() == b"x"


def test_modes(machine):
    machine.stage("{name: a, path: /f, mode: 0500, raw: {data: ''}}")
    assert (machine.second / "f").stat().st_mode & 0o777 == 0o500
    machine.write("d/sub/f", b"x")
    (artifact,) = machine.collect("{artifacts: [{name: a, path: /d}]}").outputs.artifacts
    machine.stage(artifact, path="/flat", mode=0o711)
    machine.stage(artifact, path="/deep", mode=0o711, recurse_mode=True)
    assert (machine.second / "flat/sub/f").stat().st_mode & 0o777 != 0o711
    assert (machine.second / "deep/sub/f").stat().st_mode & 0o777 == 0o711


def test_staging_into_a_folder_that_exists_keeps_its_other_files(machine):
    machine.write("d/f", b"new")
    (artifact,) = machine.collect("{artifacts: [{name: a, path: /d}]}").outputs.artifacts
    machine.stage("{name: a, path: /volume/f, raw: {data: old}}")
    machine.stage("{name: a, path: /volume/other, raw: {data: other}}")
    machine.stage(artifact, path="/volume")
    files = {path.name: path.read_text() for path in (machine.second / "volume").iterdir()}
    assert files == {"f": "new", "other": "other"}


MAKERS = {
    "file": lambda path: path.write_text(str(path)),
    "folder": lambda path: (path / "deep").mkdir(parents=True),
    "link": lambda path: path.symlink_to("."),
    "special file": os.mkfifo,
}


@pytest.mark.parametrize(
    ("new", "old"), [(new, old) for new in list(MAKERS)[:3] for old in MAKERS if new != old]
)
def test_staging_never_replaces_one_kind_of_thing_with_another(machine, new, old):
    for name in "az":
        machine.write(f"d/{name}", b"new")
    MAKERS[new](machine.first / "d/build")
    (artifact,) = machine.collect("{artifacts: [{name: a, path: /d}]}").outputs.artifacts
    (volume := machine.second / "volume").mkdir(parents=True)
    MAKERS[old](volume / "build")
    before = (volume / "build").lstat()
    with pytest.raises(ArtifactError, match=f"a {new} for /volume/build, where .* has a {old}"):
        machine.stage(artifact, path="/volume")
    assert (os.listdir(volume), (volume / "build").lstat()[:2]) == (["build"], before[:2])


def test_an_input_is_staged_again_and_its_mode_spares_the_volumes_files(machine):
    machine.write("d/f", b"new")
    (machine.first / "d/link").symlink_to("f")
    (artifact,) = machine.collect("{artifacts: [{name: a, path: /d}]}").outputs.artifacts
    machine.stage("{name: a, path: /volume/private, mode: 0600, raw: {data: mine}}")
    for _ in range(2):
        machine.stage(artifact, path="/volume", mode=0o755, recurse_mode=True)
    modes = {path.name: path.stat().st_mode & 0o777 for path in machine.second.glob("volume/*")}
    assert modes == {"f": 0o755, "link": 0o755, "private": 0o600}


@pytest.mark.parametrize("location", ["", ", s3: {key: absent}"])
def test_an_absent_optional_input_is_left_out(machine, location):
    assert machine.stage(f"{{name: a, path: /f, optional: true{location}}}") == []
    assert not (machine.second / "f").exists()


@pytest.mark.parametrize(
    ("artifact", "message"),
    [
        ("{name: a, path: /f}", "required artifact 'a' not supplied"),
        ("{name: a, path: /f, s3: {key: k}}", "artifact a failed to load: no key found of name k"),
        ("{name: a, path: /f, optional: true, s3: {key: ../first}}", "illegal key"),
        ("{name: a, path: /safe/../etc, raw: {data: x}}", "Directory traversal"),
        ("{name: a, path: /f, subPath: x, raw: {data: x}}", "raw artifact has no subPath"),
        ("{name: a, path: /f, archive: {zip: {}}, raw: {data: x}}", "not a valid zip"),
        ("{name: a, path: /f, plugin: {name: p, key: k}}", "set TIPHYS_ARTIFACT_PLUGINS"),
    ],
)
def test_a_bad_input_says_why(machine, artifact, message):
    with pytest.raises(ArtifactError, match=message):
        machine.stage(artifact)
