"""A field that we accept either works or is refused. Some code that acts must therefore read it."""

import ast
from pathlib import Path

import msgspec
import pytest

import tiphys
from tiphys.spec.config import Config
from tiphys.spec.kinds import CronWorkflowSpec, WorkflowEventBindingSpec
from tiphys.spec.workflow_spec import WorkflowSpec

SOURCE = Path(tiphys.__file__).parent
# They copy or check fields, and so prove nothing about whether a field has an effect.
PASSIVE = ("spec/validation/", "spec/merge.py", "spec/schema", "cli/schema.py")
NOT_READ = {
    "Parameter.description": "clients show it to people",
    "HTTPArtifact.save_stream_via_file": "uploads always come from a file",
    "PluginArtifact.configuration": "the whole location is refused",
    "PluginArtifact.connection_timeout_seconds": "the whole location is refused",
    "PluginRepository.configuration": "the whole location is refused",
}


def fields_below(*roots):
    found, pending, seen = [], [msgspec.inspect.type_info(root) for root in roots], set()
    while pending:
        kind = pending.pop()
        if isinstance(kind, msgspec.inspect.StructType):
            if kind.cls not in seen and kind.cls.__name__ != "ObjectMeta":
                seen.add(kind.cls)
                found += [(kind.cls.__name__, each.name, each.encode_name) for each in kind.fields]
                pending += [each.type for each in kind.fields]
            continue
        pending += getattr(kind, "types", ())
        pending += [
            getattr(kind, n) for n in ("item_type", "value_type", "type") if hasattr(kind, n)
        ]
    return found


@pytest.fixture(scope="module")
def names_read():
    names = set()
    for path in SOURCE.rglob("*.py"):
        if path.relative_to(SOURCE).as_posix().startswith(PASSIVE):
            continue
        tree = ast.parse(path.read_text())
        declarations = {
            id(inner)
            for node in ast.walk(tree)
            if isinstance(node, ast.ClassDef)
            for statement in node.body
            if isinstance(statement, ast.AnnAssign)
            for inner in ast.walk(statement)
        }
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                names.add(node.attr)
            elif isinstance(node, ast.Constant) and id(node) not in declarations:
                names.add(node.value)
    return names


def unhandled(names_read, *roots):
    fields = fields_below(*roots)
    unread = {f"{owner}.{name}" for owner, name, key in fields if not {name, key} & names_read}
    return unread - NOT_READ.keys()


def test_every_field_of_the_spec_and_the_settings_is_read(names_read):
    roots = (WorkflowSpec, CronWorkflowSpec, WorkflowEventBindingSpec, Config)
    assert unhandled(names_read, *roots) == set()


def test_a_new_field_that_nothing_reads_is_noticed(names_read):
    class Extended(WorkflowSpec, frozen=True):
        warp_factor: int = 0

    assert "Extended.warp_factor" in unhandled(names_read, Extended)
