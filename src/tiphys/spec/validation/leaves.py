"""Templates that call no others: containers, scripts, resources and the rest."""

from collections.abc import Collection, Iterator
from typing import Any

from tiphys.spec.locations import PLUGIN_CONTAINER
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.template import (
    ContainerSetTemplate,
    ResourceTemplate,
    Template,
    containers_of_set,
)
from tiphys.spec.validation.naming import check_names
from tiphys.spec.validation.ordering import describe_cycle, sort_and_find_cycles
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.run_time import INTEGER, check_duration, without_tags
from tiphys.spec.validation.scope import UNKNOWN, Scope, is_open
from tiphys.spec.validation.variables import check_expression
from tiphys.spec.yaml.reading import parse_yaml

_ACTIONS = ("get", "create", "apply", "delete", "replace", "patch")
_RESERVED_NAMES = ("wait", "supervisor")


def check_leaf(
    template: Template,
    defaults: list[Template],
    volumes: Collection[str] | None,
    scope: Scope,
    at: Place,
) -> None:
    """`volumes` are the workflow's, if they are known."""
    if volumes is not None:
        own = (volume for each in (template, *defaults) for volume in each.volumes)
        volumes = {*volumes, *(str(volume.get("name")) for volume in own)}
    for container, here in _containers(template, at):
        field = here.path[len(at.path)]
        if field in ("container", "script"):
            _check_image(container, str(field), template, defaults, scope, here)
        elif field != "initContainers":
            _check_not_reserved(scope.resolve(container.get("name", "")), here("name"))
        if field == "container":
            _check_mount_paths(container, template, here, at)
        _check_volumes_exist(container, volumes, here)
    if template.container_set:
        _check_container_set(template.container_set, template, scope, at("containerSet"))
    if template.resource:
        _check_resource(template.resource, template, scope, at("resource"))
    _check_deadline(template.active_deadline_seconds, scope, at("activeDeadlineSeconds"))
    if template.parallelism is not None:
        at("parallelism").error("parallelism is only valid for steps and dag templates")
    if template.plugin is not None and len(template.plugin) != 1:
        at("plugin").error(f"a plugin template needs exactly one key, got {len(template.plugin)}")
    if template.suspend:
        check_duration(template.suspend.duration, scope, at("suspend", "duration"))
    if template.http and not template.http.url:
        at("http").warn("an HTTP template needs a url")
    check_leaf_expressions(template, at)


def check_leaf_expressions(template: Template, at: Place) -> None:
    if template.http:
        here = at("http", "successCondition")
        check_expression(template.http.success_condition, None, here, extras=False)
    for index, step in enumerate(template.data.transformation if template.data else ()):
        here = at("data", "transformation", index, "expression")
        check_expression(step.expression, None, here, extras=False)


def _containers(template: Template, at: Place) -> Iterator[tuple[dict[str, Any], Place]]:
    if template.container is not None:
        yield at("container").fitted(template.container, "Container"), at("container")
    if template.script is not None:
        yield at("script").fitted(template.script, "ScriptTemplate"), at("script")
    members = containers_of_set(template)
    for place, containers, kube_type in (
        (at("containerSet", "containers"), members, "ContainerNode"),
        (at("initContainers"), template.init_containers, "UserContainer"),
        (at("sidecars"), template.sidecars, "UserContainer"),
    ):
        for index, container in enumerate(containers):
            yield place(index).fitted(container, kube_type), place(index)


def _check_image(
    container: dict[str, Any],
    field: str,
    template: Template,
    defaults: list[Template],
    scope: Scope,
    at: Place,
) -> None:
    inherited = any((getattr(each, field) or {}).get("image") for each in defaults)
    if not inherited and not scope.resolve(container.get("image", "")):
        of = f" of template '{template.name}'" if template.name else ""
        advice = f"Set it here, or under spec.templateDefaults.{field}."
        at("image").error(f"{field}.image{of} may not be empty", advice)


def _check_not_reserved(name: str, at: Place) -> None:
    if name in _RESERVED_NAMES or name.startswith(PLUGIN_CONTAINER):
        at.error(f'"{name}" is a reserved Argo container name', "Choose another name.")


def _check_mount_paths(
    container: dict[str, Any], template: Template, at: Place, template_at: Place
) -> None:
    mounted = _check_mounts(container.get("volumeMounts", []), at("volumeMounts"))
    for index, artifact in enumerate(template.inputs.artifacts):
        if artifact.path and artifact.path in mounted:
            message = f"'{artifact.path}' already mounted in {mounted[artifact.path]}"
            template_at("inputs", "artifacts", index, "path").error(message)
        mounted[artifact.path] = f"inputs.artifacts.{artifact.name}"


def _check_mounts(mounts: list[dict[str, Any]], at: Place) -> dict[str, str]:
    mounted: dict[str, str] = {}
    for index, mount in enumerate(mounts):
        path = str(mount.get("mountPath", ""))
        if path in mounted:
            at(index, "mountPath").error(f"'{path}' already mounted in {mounted[path]}")
        mounted[path] = f"volumeMounts.{mount.get('name', '')}"
    return mounted


def _check_volumes_exist(
    container: dict[str, Any], volumes: Collection[str] | None, at: Place
) -> None:
    for index, mount in enumerate(container.get("volumeMounts", [])):
        name = mount.get("name", "")
        if volumes is not None and name not in volumes and not any(map(is_open, (name, *volumes))):
            advice = at.suggest(name, volumes, "Add it under volumes or volumeClaimTemplates.")
            at("volumeMounts", index, "name").warn(f"volume '{name}' not found", advice)


def _check_container_set(
    container_set: ContainerSetTemplate, template: Template, scope: Scope, at: Place
) -> None:
    containers = container_set.containers
    if not containers:
        at.error("containers must have at least one container")
        return
    names = [scope.name_of(str(container.get("name") or "")) for container in containers]
    check_names(names, at("containers"))
    _check_mounts(container_set.volume_mounts, at("volumeMounts"))
    graph: dict[str, list[str]] = {name: [] for name in names}
    for index, (name, container) in enumerate(zip(names, containers, strict=True)):
        written = container.get("dependencies")
        for position, each in enumerate(written if isinstance(written, list) else ()):
            if (dependency := scope.name_of(str(each))) in graph:
                graph[name].append(dependency)
            elif "{{=" not in dependency:
                here = at("containers", index, "dependencies", position)
                here.error(f"dependency '{dependency}' not defined", at.suggest(dependency, graph))
    for cycle in sort_and_find_cycles(graph)[1]:
        at("containers", names.index(cycle[0]), "dependencies").error(describe_cycle(cycle))
    has_files = (
        template.inputs.artifacts or template.outputs.parameters or template.outputs.artifacts
    )
    if has_files and "main" not in names:
        at("containers").error('there must be a container named "main" for input or output')


def _check_resource(
    resource: ResourceTemplate, template: Template, scope: Scope, at: Place
) -> None:
    action = scope.resolve(resource.action)
    if action not in _ACTIONS and UNKNOWN not in action and "{{=" not in action:
        message = f"action '{action}' must be one of: {', '.join(_ACTIONS)}"
        at("action").error(message, at.suggest(action, _ACTIONS, " ").strip())
    if action in ("get", "delete") or "{{=" in action:
        return
    if not resource.manifest and not resource.manifest_from:
        at.error("either manifest or manifestFrom must be specified")
    if resource.manifest and resource.manifest_from:
        at("manifestFrom").error("shouldn't have both `manifest` and `manifestFrom` specified")
    if resource.manifest_from and (artifact := resource.manifest_from.artifact):
        names = [each.name for each in template.inputs.artifacts]
        if artifact.name not in names and not is_open(artifact.name):
            at("manifestFrom", "artifact", "name").error(
                f"artifact '{artifact.name}' in `manifestFrom` is not an input artifact",
                at.suggest(artifact.name, names),
            )
    manifest = scope.resolve(resource.manifest)
    if not manifest.startswith((UNKNOWN, "{{")):
        try:
            parse_yaml(without_tags(manifest, UNKNOWN))
        except InvalidInput as error:
            problem = error.problems[0]
            line = problem.position.source.strip() if problem.position else ""
            at("manifest").leniently("{{=" in manifest).error(
                f"manifest must be a valid yaml: {problem.message}", problem.suggestion, line
            )


def _check_deadline(deadline: int | str | None, scope: Scope, at: Place) -> None:
    text = None if deadline is None else scope.settled(str(deadline))
    if text is not None and not (INTEGER.fullmatch(text) and int(text) >= 0):
        at.error(f"activeDeadlineSeconds '{text}' must be a positive integer or an argo variable")
