"""Arguments, inputs and outputs."""

import posixpath

from tiphys.spec.locations import driver_of, is_located
from tiphys.spec.types.artifact import Artifact, ArtifactLocation, HDFSArtifact
from tiphys.spec.types.template import Template, template_type
from tiphys.spec.types.values import Arguments, Inputs, Outputs, Parameter
from tiphys.spec.validation.naming import check_name, check_names
from tiphys.spec.validation.place import Place
from tiphys.spec.validation.scope import Scope, is_open
from tiphys.spec.validation.variables import check_expression

POD_TYPES = frozenset({"container", "container_set", "script", "resource", "data"})
LEAF_TYPES = POD_TYPES | {"http", "plugin"}
_OUTPUT_SOURCES = {
    "path": "path",
    "jq_filter": "jqFilter",
    "json_path": "jsonPath",
    "parameter": "parameter",
    "expression": "expression",
    "supplied": "supplied",
}
_SOURCES_BY_TYPE = {
    **dict.fromkeys(("container", "container_set", "script"), ("path",)),
    **dict.fromkeys(("steps", "dag"), ("parameter", "expression")),
    "resource": ("jqFilter", "jsonPath"),
}


def check_arguments(arguments: Arguments, scope: Scope, at: Place, *, may_be_empty: bool) -> None:
    _check_value_names(arguments, scope, at)
    for index, parameter in enumerate(arguments.parameters):
        _check_argument(parameter, scope, at("parameters", index), may_be_empty)
        # Argo stops looking at the first enum that is left for the caller to choose from.
        at = at.leniently(may_be_empty and bool(parameter.enum) and parameter.value is None)
    for index, artifact in enumerate(arguments.artifacts):
        here = at("artifacts", index)
        if not artifact.from_ and not has_place(artifact):
            here.error(f"'{artifact.name}' needs 'from', an artifact location, or a key")
        if artifact.from_ and artifact.from_expression:
            here.error(f"'{artifact.name}' shouldn't have both `from` and `fromExpression`")
        check_expression(artifact.from_expression, None, here("fromExpression"))


def _check_argument(parameter: Parameter, scope: Scope, at: Place, may_be_empty: bool) -> None:
    name, source = parameter.name, parameter.value_from
    if parameter.value is None and not may_be_empty and (source is None or parameter.enum):
        is_global = "templates" not in at.path
        advice = f"Give it a value, or pass -p {name}=VALUE." if is_global else ""
        if parameter.default is not None:
            advice = "An argument takes 'value', not 'default'."
        at.error(f"{name}.value or {name}.valueFrom is required", advice)
    if source and (
        not (source.config_map_key_ref or source.event or source.supplied)
        or any((source.path, source.json_path, source.parameter, source.expression))
    ):
        at("valueFrom").error(
            f"{name}.valueFrom only allows: default, configMapKeyRef and supplied",
            'To pass a value on, write value: "{{...}}".',
        )
    if parameter.enum and parameter.value is not None:
        value = scope.settled(parameter.value)
        if (
            value is not None
            and value not in parameter.enum
            and not any(map(is_open, parameter.enum))
        ):
            message = f"{name}.value '{value}' should be present in {name}.enum list"
            at("value").error(message, at.suggest(value, parameter.enum))


def check_supplied(template: Template, arguments: Arguments, at: Place) -> None:
    """That a call gives the template each input that it needs."""
    parameters = {each.name: each for each in reversed(arguments.parameters)}
    for wanted in template.inputs.parameters:
        given = parameters.get(wanted.name)
        if given is None and wanted.default is not None:
            continue
        chosen = given or wanted
        if chosen.value is None and not (
            chosen.value_from and chosen.value_from.config_map_key_ref
        ):
            _not_supplied("parameters", wanted.name, template, set(parameters), at)
    artifacts = {each.name for each in arguments.artifacts}
    for artifact in template.inputs.artifacts:
        if not (artifact.optional or artifact.name in artifacts or has_place(artifact)):
            _not_supplied("artifacts", artifact.name, template, artifacts, at)


def _not_supplied(field: str, name: str, template: Template, given: set[str], at: Place) -> None:
    if any(map(is_open, given)):
        return
    advice = f"Give it a value under arguments.{field}."
    spare = given - {each.name for each in getattr(template.inputs, field)}
    if spare and at.suggest(name, spare, "none") != "none":
        advice = f"The call gives {', '.join(sorted(spare))}. Did you mean '{name}'?"
    of = f"templates.{template.name} " if template.name else ""
    at.error(f"{of}inputs.{field}.{name} was not supplied", advice)


def check_inputs(template: Template, scope: Scope, at: Place) -> None:
    _check_value_names(template.inputs, scope, at)
    for index, artifact in enumerate(template.inputs.artifacts):
        here = at("artifacts", index)
        _check_path(artifact, template, here)
        if artifact.from_:
            advice = "Put it in the arguments of the calling step."
            here("from").error(f"'from' is not valid in inputs, as on '{artifact.name}'", advice)
        check_location(artifact, here)


def check_outputs(template: Template, scope: Scope, at: Place) -> None:
    outputs = template.outputs
    _check_value_names(outputs, scope, at)
    for index, artifact in enumerate(outputs.artifacts):
        here = at("artifacts", index)
        _check_path(artifact, template, here)
        _check_global_name(artifact.global_name, scope, here("globalName"))
        check_expression(artifact.from_expression, scope, here("fromExpression"))
    for index, parameter in enumerate(outputs.parameters):
        here = at("parameters", index)
        _check_output_parameter(parameter, template_type(template) or "", scope, here)
        _check_global_name(parameter.global_name, scope, here("globalName"))


def _check_output_parameter(parameter: Parameter, kind: str, scope: Scope, at: Place) -> None:
    name, source = parameter.name, parameter.value_from
    if source is None:
        if parameter.value is None:
            at.error(f"'{name}' does not have valueFrom or value specified")
        return
    at = at("valueFrom")
    given = [title for field, title in _OUTPUT_SOURCES.items() if getattr(source, field)]
    fitting = _SOURCES_BY_TYPE.get(kind, tuple(_OUTPUT_SOURCES.values()))
    if parameter.value is not None:
        at.error(f"'{name}' has both valueFrom and value specified, choose one")
    elif len(given) > 1:
        at.error(f"'{name}' has multiple valueFrom types specified: {', '.join(given)}")
    elif not given or given[0] not in fitting:
        at.error(
            f"{' or '.join(fitting)} must be specified for '{name}' in {title_of(kind)} templates"
        )
    check_expression(source.expression, scope, at("expression"))


def check_location(location: ArtifactLocation, at: Place) -> None:
    if location.git and not location.git.repo:
        at("git").error("git.repo is required")
    if location.hdfs:
        _check_hdfs(location.hdfs, at("hdfs"))


def _check_hdfs(hdfs: HDFSArtifact, at: Place) -> None:
    if not hdfs.addresses:
        at.error("hdfs.addresses is required")
    if not hdfs.path:
        at.error("hdfs.path is required")
    elif not hdfs.path.startswith(("/", "{{")):
        at("path").error("hdfs.path must be an absolute file path")
    if not (hdfs.hdfs_user or hdfs.krb_ccache_secret or hdfs.krb_keytab_secret):
        at.error("either hdfsUser, krbCCacheSecret or krbKeytabSecret is required")
    has_service = hdfs.krb_service_principal_name and hdfs.krb_config_config_map
    if hdfs.krb_keytab_secret and not (has_service and hdfs.krb_username and hdfs.krb_realm):
        at.error(
            "krbServicePrincipalName, krbConfigConfigMap, krbUsername and krbRealm are required "
            "with krbKeytabSecret"
        )
    if hdfs.krb_ccache_secret and not has_service:
        at.error("krbServicePrincipalName and krbConfigConfigMap are required with krbCCacheSecret")


def has_place(artifact: Artifact) -> bool:
    try:
        return is_located(artifact)
    except ValueError:  # A URL that a tag will complete.
        return driver_of(artifact) is not None


def title_of(kind: str) -> str:
    return "containerSet" if kind == "container_set" else kind


def _check_path(artifact: Artifact, template: Template, at: Place) -> None:
    if template_type(template) not in LEAF_TYPES:
        if artifact.path:
            at("path").error(f"'{artifact.name}': path is only valid in container/script templates")
    elif not artifact.path:
        at.error(f"artifact '{artifact.name}' did not specify a path")
    elif "/../" in artifact.path or artifact.path.endswith("/.."):
        safe = artifact.path.partition("/../")[0].removesuffix("/..")
        if safe and not posixpath.normpath(artifact.path).startswith(f"{safe}/"):
            at("path").error(
                f"artifact '{artifact.name}' attempted to use a path containing '..'. "
                "Directory traversal is not permitted"
            )


def _check_global_name(name: str, scope: Scope, at: Place) -> None:
    if name and (settled := scope.settled(name)):
        check_name(settled, at, set(), of_value=True)


def _check_value_names(holder: Arguments | Inputs | Outputs, scope: Scope, at: Place) -> None:
    for field, values in (("parameters", holder.parameters), ("artifacts", holder.artifacts)):
        if values:
            check_names((scope.name_of(each.name) for each in values), at(field), of_values=True)
