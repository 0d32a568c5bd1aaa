"""Scripts and large values, which reach a pod as files."""

import hashlib
import posixpath
import re
from collections.abc import Iterable

import msgspec

from tiphys.base.errors import PortError
from tiphys.pods.build import SCRIPT_FOLDER
from tiphys.pods.record import owned_by
from tiphys.spec import keys
from tiphys.spec.types.base import KubeObject, ObjectMeta

# Linux refuses to start a program with an argument or variable this long (MAX_ARG_STRLEN).
_ARGUMENT_BYTES = 128 << 10
# Up to this size a value travels in the pod itself, which saves an object and a request.
_INLINE_BYTES = 64 << 10
_CONFIG_MAP_BYTES = 1 << 20

_FOLDER = "/argo/config"
_VOLUME = "argo-env-config"
_SCRIPT_VOLUME = "argo-staging"
_SCRIPT_ANNOTATION = keys.OWN + "script"

_SHELL = re.compile(r"(ba|da|a|z|k)?sh")
_PYTHON = re.compile(r"python[\d.]*")
_CODE_FLAG = re.compile(r"-[a-zA-Z]*c[a-z]*")


class Files:
    """The files of one pod. Each is sent once, however many containers use it."""

    def __init__(self, workflow: ObjectMeta) -> None:
        self._workflow = workflow
        self._data: dict[str, str] = {}
        self._mounted = False
        self._script_key = ""
        self._script_inline = False
        self.annotations: dict[str, str] = {}

    def add_script(self, source: str) -> KubeObject:
        """Returns the mount that shows it."""
        if len(source.encode()) <= _INLINE_BYTES:
            self.annotations[_SCRIPT_ANNOTATION] = source
            self._script_inline = True
        else:
            self._script_key = self._add(source)
        return {"name": _SCRIPT_VOLUME, "mountPath": SCRIPT_FOLDER}

    def set_json(self, container: KubeObject, variable: str, value: object) -> None:
        """Give the container a variable that holds the JSON, or "@FILE" if it is large."""
        text = msgspec.json.encode(value).decode()
        inline = len(text.encode()) <= _INLINE_BYTES
        text = _literal(text) if inline else "@" + self._show(container, text)
        add_variables(container, [{"name": variable, "value": text}])

    def json_argument(self, container: KubeObject, variable: str, value: object) -> list[str]:
        """As `set_json`, for a program that takes the file as an argument instead."""
        text = msgspec.json.encode(value).decode()
        if len(text.encode()) > _INLINE_BYTES:
            return [self._show(container, text)]
        add_variables(container, [{"name": variable, "value": _literal(text)}])
        return []

    def offload(self, container: KubeObject) -> None:
        """Replace each argument and variable that Linux would refuse with "@FILE", as Argo does.

        A shell or Python is told to read its program from the file, which needs no help from it.
        """
        words = [*(container.get("command") or ()), *(container.get("args") or ())]
        if any(map(is_too_long, words)):
            words = [self._argument(container, words, index) for index in range(len(words))]
            split = len(container.get("command") or ())
            container["command"], container["args"] = words[:split], words[split:]
        if any(map(_variable_too_long, container.get("env") or ())):
            container["env"] = [
                each | {"value": "@" + self._show(container, each["value"])}
                if _variable_too_long(each)
                else each
                for each in container["env"]
            ]

    def finish(self, spec: KubeObject) -> KubeObject | None:
        """Add the volumes to the spec, and return the ConfigMap that they need, if any."""
        if self._script_inline:
            field = {"fieldPath": f"metadata.annotations['{_SCRIPT_ANNOTATION}']"}
            script = {"path": "script", "mode": 0o755, "fieldRef": field}
            spec["volumes"].append({"name": _SCRIPT_VOLUME, "downwardAPI": {"items": [script]}})
        if not self._data:
            return None
        size = sum(len(text.encode()) for text in self._data.values())
        if size > _CONFIG_MAP_BYTES:
            raise PortError(
                f"the step's script and large values have {size} bytes, and a pod can be given "
                f"{_CONFIG_MAP_BYTES}. Pass them as artifacts"
            )
        # Named by content, so that the steps of a loop share one and a repeated create is harmless.
        name = f"{self._workflow.name}-files-{_digest(' '.join([self._workflow.uid, *self._data]))}"
        if self._mounted:
            spec["volumes"].append({"name": _VOLUME, "configMap": {"name": name}})
        if self._script_key:
            items = [{"key": self._script_key, "path": "script", "mode": 0o755}]
            source = {"name": name, "items": items}
            spec["volumes"].append({"name": _SCRIPT_VOLUME, "configMap": source})
        metadata = {
            "name": name,
            "labels": {keys.WORKFLOW: self._workflow.name},
            "ownerReferences": owned_by(self._workflow),
        }
        return {"metadata": metadata, "immutable": True, "data": self._data}

    def _argument(self, container: KubeObject, words: list[str], index: int) -> str:
        if not is_too_long(words[index]):
            return words[index]
        path = self._show(container, words[index])
        if index >= 2 and _CODE_FLAG.fullmatch(words[index - 1]):
            program = posixpath.basename(words[0])
            if _SHELL.fullmatch(program):
                return f". {path}"
            if _PYTHON.fullmatch(program):
                return f"exec(compile(open('{path}', 'rb').read(), '<string>', 'exec'))"
        return "@" + path

    def _show(self, container: KubeObject, text: str) -> str:
        self._mounted = True
        add_mounts(container, [{"name": _VOLUME, "mountPath": _FOLDER}])
        return f"{_FOLDER}/{self._add(text)}"

    def _add(self, text: str) -> str:
        key = _digest(text)
        self._data[key] = text
        return key


def add_mounts(container: KubeObject, mounts: Iterable[KubeObject]) -> None:
    """Add mounts, except at a path that is taken."""
    by_path = {mount.get("mountPath"): mount for mount in container.get("volumeMounts") or ()}
    for mount in mounts:
        by_path.setdefault(mount.get("mountPath"), mount)
    if by_path:
        container["volumeMounts"] = list(by_path.values())


def add_variables(container: KubeObject, variables: Iterable[KubeObject]) -> None:
    container["env"] = [*(container.get("env") or ()), *variables]


def _literal(text: str) -> str:
    """The kubelet expands `$(NAME)` in a variable, and reads `$$` as `$`."""
    return text.replace("$", "$$")


def is_too_long(text: object, beside: int = 0) -> bool:
    # No character takes more than four bytes, so most text need not be encoded to be measured.
    return (
        isinstance(text, str)
        and len(text) * 4 + beside >= _ARGUMENT_BYTES
        and len(text.encode()) + beside >= _ARGUMENT_BYTES
    )


def _variable_too_long(variable: KubeObject) -> bool:
    return is_too_long(variable.get("value"), len(variable.get("name", "")) + 1)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
