"""From the folder of an executor plugin to the ConfigMap that installs it, and its README."""

from pathlib import Path
from typing import Any

from msgspec import structs

from tiphys.spec import keys
from tiphys.spec.object_names import why_unstorable
from tiphys.spec.problems import InvalidInput, Position, Problem, raise_errors
from tiphys.spec.types.kinds import ConfigMap
from tiphys.spec.types.workflow_spec import ExecutorPlugin
from tiphys.spec.validation.place import Place, Report
from tiphys.spec.validation.workflow import check_executor_plugin
from tiphys.spec.yaml.conforming import Conformer
from tiphys.spec.yaml.decoding import build
from tiphys.spec.yaml.reading import read_file
from tiphys.spec.yaml.source import Source
from tiphys.spec.yaml.values import parse_documents
from tiphys.spec.yaml.writing import to_yaml

_KIND = "ExecutorPlugin"
_GENERATED = "This is an auto-generated file. DO NOT EDIT"
_README = """\
<!-- {generated} -->
# {name}

* Needs: {version}
* Image: {image}

{description}

Install:

    kubectl apply -f {name}-executor-plugin-configmap.yaml

Uninstall:

    kubectl delete cm {name}-executor-plugin
"""


def plugin_files(folder: Path) -> dict[Path, str]:
    """The files to write, with the names and the content that Argo's CLI gives them."""
    plugin = _read_plugin(folder / "plugin.yaml")
    assert plugin.metadata
    assert plugin.spec
    assert plugin.spec.sidecar
    metadata, sidecar = plugin.metadata, plugin.spec.sidecar
    container = sidecar.container
    if len(servers := sorted(folder.glob("server.*"))) > 1:
        names = ", ".join(each.name for each in servers)
        raise InvalidInput(f"plugin {metadata.name} has more than one server.* file: {names}")
    if servers:
        container = container | {"args": [read_file(str(servers[0]))]}
    name = f"{metadata.name}-executor-plugin"
    given = {
        "annotations": metadata.annotations,
        "labels": {keys.CONFIG_MAP_TYPE: _KIND} | metadata.labels,
        "name": name,
        "namespace": metadata.namespace,
    }
    has_account = sidecar.automount_service_account_token
    config_map = {
        "apiVersion": "v1",
        "data": {
            "sidecar.automountServiceAccountToken": str(has_account).lower(),
            "sidecar.container": to_yaml(dict(sorted(container.items()))),
        },
        "kind": "ConfigMap",
        "metadata": {field: value for field, value in given.items() if value},
    }
    return {
        folder / f"{name}-configmap.yaml": f"# {_GENERATED}\n{to_yaml(config_map)}",
        folder / "README.md": _README.format(
            generated=_GENERATED,
            name=metadata.name,
            version=metadata.annotations.get(keys.ARGO + "version", ""),
            image=container.get("image", ""),
            description=metadata.annotations.get(keys.ARGO + "description", ""),
        ),
    }


def _read_plugin(path: Path) -> ExecutorPlugin:
    source = Source(str(path), read_file(str(path)))
    documents = [each for each in enumerate(parse_documents(source)) if each[1] is not None]
    if len(documents) != 1 or not _is_plugin(documents[0][1]):
        message = f"expected one object of the kind {_KIND}"
        raise InvalidInput(Problem(message, position=Position(source.name)))
    index, value = documents[0]
    conformer, report = Conformer(), Report()
    fields = {name: item for name, item in value.items() if name not in ("apiVersion", "kind")}
    plugin = build(fields, ExecutorPlugin, conformer)
    check_executor_plugin(plugin, Place(report))
    if (metadata := plugin.metadata) and metadata.name:
        namespace = metadata.namespace or "default"
        stored = ConfigMap(metadata=structs.replace(metadata, namespace=namespace))
        if why := why_unstorable(stored):
            Place(report)("metadata").error(why)
    raise_errors([source.locate(each, (index,)) for each in conformer.problems or report.problems])
    return plugin


def _is_plugin(value: Any) -> bool:
    return isinstance(value, dict) and value.get("kind") == _KIND
