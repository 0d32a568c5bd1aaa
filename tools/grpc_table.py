"""Derive the gRPC server's table of methods and field numbers from checkouts of Argo Workflows.

    python tools/grpc_table.py NEWEST [OLDER...] > src/tiphys/server/grpc/table.txt

A field's number and type come from the .proto files, and how it is written in JSON from the Go
struct. An older checkout adds the fields that have since been removed, which its clients still
send. It warns of what the table cannot say, such as `Cache`, which versions.py deals with.
It needs Go, to find the modules of Kubernetes and Argo Events that NEWEST depends on.
"""

import json
import re
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import NamedTuple

HEADING = """\
# Argo's gRPC methods and their messages. tools/grpc_table.py writes it, and schema.py reads it.
# A method has its request, its reply and, if that is not the whole request, its REST body.
# A field is JSON_NAME=NUMBER:TYPE, and a string if it has no type. [T] is a list and {T} a map.
# After a `!`, a zero is a value. The fields of `*` are inlined, and `.` stands for its message.
"""
ARGO_TYPES = "pkg/apis/workflow/v1alpha1"
DEPENDENCIES = {
    "k8s.io/api": ("core/v1", "policy/v1"),
    "k8s.io/apimachinery": (
        "pkg/apis/meta/v1",
        "pkg/api/resource",
        "pkg/util/intstr",
        "pkg/runtime",
    ),
    "github.com/argoproj/argo-events": ("pkg/apis/events/v1alpha1",),
}
SCALARS = {"string", "bytes", "bool", "int32", "int64", "uint32", "uint64", "float", "double"}
# Go types that write their own JSON. The last are converted in encoding.py and decoding.py.
HOLD_JSON = {"Item", "Object", "Amount", "FieldsV1", "K8SResource", "RawExtension"}
ARE_THEIR_FIELD = {"Quantity", "Plugin", "ParallelSteps"}
HAVE_A_CONVERSION = {"Time", "MicroTime", "IntOrString", "Int64OrString"}


class Field(NamedTuple):
    name: str
    type: str  # A scalar, or a package and a message.
    shape: str  # "%s", "[%s]" or "{%s}"
    keeps_zero: bool


class Api:
    def __init__(self):
        self.messages: dict[str, dict[int, Field]] = {}
        self.methods: dict[str, tuple[str, str, str]] = {}
        self.doubts: dict[str, str] = {}  # By message. They matter only if it is used.

    def read(self, file: Path) -> None:
        proto = re.sub(r"(?m)^\s*//.*", "", file.read_text())
        sources = (each for each in file.parent.glob("*.go") if not each.stem.endswith("_test"))
        go = "\n".join(each.read_text() for each in sorted(sources))
        package = re.search(r"(?m)^package (\S+);", proto)[1]
        enums = re.findall(r"(?m)^enum (\w+)", proto)

        def full(name: str) -> str:
            if name in SCALARS or name in enums:
                return "int32" if name in enums else name
            owner, _, name = name.rpartition(".")
            return f"{short_package(owner or package)}.{name}"

        for name in re.findall(r"func \(\w+ \*?(\w+)\) MarshalJSON\(", go):
            if name not in HOLD_JSON | ARE_THEIR_FIELD | HAVE_A_CONVERSION:
                self.doubts[full(name)] = "it writes its own JSON, in a way that is not known"
        structs = dict(re.findall(r"(?ms)^type (\w+) struct \{\n(.*?)^\}", go))
        for name, body in re.findall(r"(?ms)^message (\w+) \{(.*?)\}$", proto):
            fields = self.messages.setdefault(full(name), {})
            declared = r"(repeated |map<string, ?)?([\w.]+)>? +(\w+) *= (\d+)"
            for many, kind, label, number in re.findall(declared, body):
                shape = "{%s}" if many.startswith("map") else "[%s]" if many else "%s"
                spelling, keeps_zero = json_spelling(name, structs.get(name, ""), number, label)
                if not spelling:
                    self.doubts[full(name)] = f"field {number} has no tag in Go"
                kind = "json" if name in HOLD_JSON else full(kind)
                keeps_zero = keeps_zero and kind in SCALARS and not many
                field = Field(spelling, kind, shape, keeps_zero)
                if fields.setdefault(int(number), field)[:3] != field[:3]:
                    self.doubts[full(name)] = f"field {number} differs between the checkouts"
        for service, body in re.findall(r"(?ms)^service (\w+) \{(.*?)^\}", proto):
            for rpc in body.split(" rpc ")[1:]:
                signature = r"(\w+) ?\((\S+)\)\s+returns \((?:stream )?(\S+)\)"
                name, request, reply = re.match(signature, rpc).groups()
                part = "".join(re.findall(r'body: "(\w+)"', rpc))
                method = (full(request), full(reply), part)
                self.methods.setdefault(f"/{package}.{service}/{name}", method)

    def used(self) -> set[str]:
        found, waiting = set(), [name for method in self.methods.values() for name in method[:2]]
        while waiting:
            if "." in (name := waiting.pop()) and name not in found:
                found.add(name)
                waiting += (field.type for field in self.messages[name].values())
        for name in sorted(found & self.doubts.keys()):
            print(f"{name}: {self.doubts[name]}", file=sys.stderr)
        return found

    def table(self) -> str:
        used = self.used()
        namesakes = Counter(name.partition(".")[2] for name in used)

        def short(name: str) -> str:
            last = name.rpartition(".")[2]
            return last if namesakes[last] < 2 or name.startswith(("argo.", "k8s.")) else name

        def spelt(number: int, field: Field) -> str:
            kind = field.shape % short(field.type)
            typed = "" if kind == "string" else f":{kind}"
            return f"{field.name}={number}{typed}{'!' * field.keeps_zero}"

        rows = {
            short(name): [spelt(*each) for each in sorted(self.messages[name].items())]
            for name in used
        }
        assert len(rows) == len(used), "two messages have one name"
        for path, (request, reply, part) in self.methods.items():
            rows[path] = [short(request), short(reply), part]
        lines = (f"{name}: {' '.join(words)}" for name, words in sorted(rows.items()))
        wrapping = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
        return HEADING + "".join(wrapping.fill(line) + "\n" for line in lines)


def short_package(package: str) -> str:
    for mark, name in (
        ("argo_workflows", "argo"),
        ("argo_events", "events"),
        ("k8s.io.api.core", "core"),
        ("k8s.io.api.policy", "policy"),
        ("k8s.io", "k8s"),
    ):
        if mark in package:
            return name
    return package


def json_spelling(message: str, struct: str, number: str, label: str) -> tuple[str, bool]:
    """A field's name in JSON, and whether Go writes it when it is zero."""
    if message in HOLD_JSON | ARE_THEIR_FIELD:
        return ".", True
    if message in HAVE_A_CONVERSION:
        return label, True
    tagged = re.findall(r"(?m)^\t([^/`\n][^`\n]*)`([^`\n]*)`", struct)
    for declaration, tags in tagged:
        if re.search(rf'protobuf:"\w+,{number}\b', tags):
            written = re.search(r'json:"([^"]*)"', tags)
            name, *options = written[1].split(",") if written else [""]
            words = declaration.split()
            name = name or ("*" if len(words) == 1 else words[0])
            return name, words[-1].startswith("*") or "omitempty" not in options
    return "", False


def own_files(tree: Path) -> list[Path]:
    """The artifact service is between an executor and a plugin, and no server has it."""
    services = sorted(tree.glob("pkg/apiclient/*/*.proto"))
    return [tree / ARGO_TYPES / "generated.proto", *(f for f in services if f.stem != "artifact")]


def main(newest: Path, *older: Path) -> None:
    api = Api()
    for module, folders in DEPENDENCIES.items():
        found = subprocess.check_output(["go", "mod", "download", "-json", module], cwd=newest)
        for folder in folders:
            api.read(Path(json.loads(found)["Dir"], folder, "generated.proto"))
    for tree in (newest, *older):
        for file in own_files(tree):
            api.read(file)
    sys.stdout.write(api.table())


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
