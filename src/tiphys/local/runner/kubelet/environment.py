"""A container's variables and command, as a kubelet works them out."""

import os
import re
import sys

from tiphys.base.errors import PortError
from tiphys.local.runner.kubelet.downward import field_value, resource_value
from tiphys.local.runner.kubelet.sources import Kind, Sources, name_in
from tiphys.ports.runner import Step
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import KubeObject

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
# What the host's programs need in order to work, in place of an image's own variables. The rest of
# the user's environment, with its credentials, stays out, as it would on a cluster.
_INHERITED = re.compile(
    r"HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|TZDIR|LOCALE_ARCHIVE|LD_LIBRARY_PATH"
    r"|(?i:(https?|all|no)_proxy)|(NIX_)?SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)|JAVA_HOME|GOROOT|(CARGO|RUSTUP)_HOME"
)
_KINDS: dict[str, Kind] = {"configMap": "configmap", "secret": "secret"}


def inherited_variables() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    # Many hosts have no `python`, which is what scripts ask for. Ours comes last.
    folders = [*os.environ.get("PATH", os.defpath).split(":"), os.path.dirname(sys.executable)]
    return inherited | {"PATH": ":".join(dict.fromkeys(map(os.path.abspath, folders)))}


def variables_of(
    container: KubeObject, step: Step, pod: KubeObject, sources: Sources
) -> dict[str, str]:
    variables: dict[str, str] = {}
    for source in container.get("envFrom") or ():
        for field, kind in _KINDS.items():
            if reference := source.get(f"{field}Ref"):
                optional = bool(reference.get("optional"))
                for key, data in sources.entries(
                    kind, name_in(reference), optional=optional
                ).items():
                    variables[f"{source.get('prefix') or ''}{key}"] = os.fsdecode(data)
    for variable in container["env"]:
        name = variable.get("name") or ""
        if not name or "=" in name:
            raise PortError(f"{name!r} is not a valid name for an environment variable")
        if not (source := variable.get("valueFrom")):
            variables[name] = expand(_text(variable.get("value")), variables)
        elif (value := _value_from(source, container, step, pod, sources)) is not None:
            variables[name] = value
    return variables


def expand(text: str, variables: dict[str, str]) -> str:
    """Replace `$(NAME)`. An unknown name stays as it is, and `$$` gives `$`."""
    if "$" not in text:
        return text
    return _REFERENCE.sub(
        lambda match: "$" if match[1] is None else variables.get(match[1], match[0]), text
    )


def command_of(
    container: KubeObject, variables: dict[str, str], config: Config
) -> tuple[list[str], list[str]]:
    """Its command, which is empty if only the image knows it, and its arguments."""
    command, arguments = container.get("command") or [], container.get("args") or []
    if not command and (image := config.images.get(container.get("image") or "")):
        command, arguments = image.entrypoint, arguments or image.cmd
        if not command:
            command, arguments = arguments[:1], arguments[1:]
    return (
        [expand(_text(word), variables) for word in command],
        [expand(_text(word), variables) for word in arguments],
    )


def _value_from(
    source: KubeObject, container: KubeObject, step: Step, pod: KubeObject, sources: Sources
) -> str | None:
    for field, kind in _KINDS.items():
        if reference := source.get(f"{field}KeyRef"):
            key, optional = reference.get("key") or "", bool(reference.get("optional"))
            data = sources.value(kind, name_in(reference), key, optional=optional)
            return None if data is None else os.fsdecode(data)
    if reference := source.get("fieldRef"):
        return field_value(reference.get("fieldPath") or "", step, pod)
    if reference := source.get("resourceFieldRef"):
        return resource_value(reference, container, pod)
    raise PortError(f"valueFrom.{next(iter(source))} is not available on one machine")


def _text(value: object) -> str:
    return "" if value is None else str(value)
