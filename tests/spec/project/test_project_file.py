import jsonschema
import pytest

from tests.support.project import PROJECT
from tiphys.spec.problems import InvalidInput
from tiphys.spec.project.matching import stand_in_for
from tiphys.spec.project.reading import read_project_file
from tiphys.spec.project.schema import project_schema
from tiphys.spec.project.types import ImageStandIn, ProjectFile
from tiphys.spec.yaml.reading import parse_yaml

EXAMPLE = PROJECT / "examples/orders/tiphys.yaml"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "tiphys.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_project_file(str(tmp_path / "tiphys.yaml"))

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_reads_the_same(read, encoding):
    text = EXAMPLE.read_text()
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text)


def test_text_stays_as_it_was_typed(read):
    found = read("version: '1'\ncache: yes\nenv: {n: no, V: 1.10, E: }\nprofiles: {p: {jobs: 2}}")
    assert (found.cache, found.profiles["p"].jobs) == (True, 2)
    assert found.env == {"n": "no", "V": "1.10", "E": ""}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "which format"),
        ("version: 2\nnew: 1", "reads version 1, and not 2"),
        ("version: 1\nvolume: {}", "2:1: volume: unknown field"),
        ("version: 1\nenv: {}\nenv: {}", "twice"),
        ("version: 1\n---\nenv: {a: b}", "one document"),
        ("version: 1\nsecrets: {s: {k: hush}}", "checked in"),
        ("version: 1\nconfigMaps: {c: {k: {env: A, file: b}}}", "needs one of"),
        ("version: 1\nmounts: [a:b]", "is not a mount"),
        ("version: 1\nimages: {a: {command: run it}}", "expected a list"),
        ("version: 1\nvolumes: {a: }", "needs a path"),
        ('version: 1\nvolumes: {a: "a\\0"}', "needs a path"),
        ("version: 1\nbuckets: {a: $HOME/a}", "no variable"),
        ("version: 1\nignore: ['*.md', '!prompt.md']", "cannot be undone"),
        ("version: 1\nprofiles: {p: {memory: 512m}}", "less than 1Mi"),
        ("version: 1\nprofiles: {p: {cpus: 0}}", "number of CPUs"),
        ("version: 1\nprofiles: {p: {jobs: 0}}", "at least 1"),
    ],
)
def test_a_fault_is_named(read, text, words):
    with pytest.raises(InvalidInput, match=words):
        read(text)


def test_the_schema_accepts_the_example_and_refuses_a_slip():
    example = parse_yaml(EXAMPLE.read_text())
    jsonschema.validate(example | {"configMaps": {"c": {"k": 1}}}, project_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(example | {"volume": {}}, project_schema())


@pytest.mark.parametrize(
    ("image", "entry"),
    [
        ("host:5000/a:1", "host:5000/a:1"),
        ("host:5000/a:2@sha256:00", "host:5000/a"),
        ("host:5000/b", "host:5000/*"),
        ("a", None),
    ],
)
def test_the_most_exact_entry_of_an_image_applies(image, entry):
    names = ("host:5000/*", "host:5000/a", "host:5000/a:1")
    found = stand_in_for(image, ProjectFile(images={n: ImageStandIn(image=n) for n in names}))
    assert (found and found.image) == entry
