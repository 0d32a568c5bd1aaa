"""Checks of Argo's controller and server: their versions, flags, variables and settings."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import TypeAlias

from tiphys.base.quantities import parse_quantity
from tiphys.installation.programs import Program, Role
from tiphys.migration.checks.findings import error, placed, warning
from tiphys.migration.replacement import DROPPED_VARIABLES, auth_modes, carried_flags
from tiphys.migration.sides import Sides
from tiphys.server.auth.sso import read_sso_settings
from tiphys.spec.config import variables
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import InvalidInput, Problem

# Why our program would refuse to start with those arguments and variables. Empty if it would not.
Refusal: TypeAlias = Callable[[Role, list[str], dict[str, str]], str]

_OLDEST_ARGO = (3, 6)  # Before it, executors did not say when their outputs were complete.
_LEAST_MEMORY = 256 * 2**20
_CLOUD_IDENTITIES = (
    "eks.amazonaws.com/role-arn",
    "iam.gke.io/gcp-service-account",
    "azure.workload.identity/client-id",
)


def check_program(
    argo: Program, refusal: Refusal, flags_without_effect: Collection[str]
) -> Iterator[Problem]:
    place = argo.deployment
    yield from _refusals(argo, refusal)
    for name in flags_without_effect:
        if argo.last(name) not in ("", "0"):
            message = f"--{name} has no effect, since Tiphys has no such pool, queue or log"
            yield warning(place, message, "Nothing needs to be done.")
    for name in sorted(variables.WITHOUT_EFFECT & argo.variables.keys()):
        message = f"{name} has no effect, since it tunes a part of Argo that Tiphys lacks"
        yield warning(place, message, "Nothing needs to be done.")
    limit = argo.container.get("resources", {}).get("limits", {}).get("memory")
    if limit and parse_quantity(limit) < _LEAST_MEMORY:
        message = f"Tiphys takes over its memory limit of {limit}, and may need more"
        yield warning(place, message, "Raise it to 256Mi or more.")


def check_version(controller: Program) -> Iterator[Problem]:
    match = re.search(r":v?(\d+)\.(\d+)[^/]*$", controller.container["image"].partition("@")[0])
    if match and (int(match[1]), int(match[2])) < _OLDEST_ARGO:
        message = f"the pods of Argo {match[1]}.{match[2]} cannot be adopted"
        yield error(controller.deployment, message, "Upgrade Argo to 3.7 or later first.")


def check_account(argo: Program, annotations: dict[str, str]) -> Iterator[Problem]:
    for key in filter(annotations.__contains__, _CLOUD_IDENTITIES):
        place, ours = argo.deployment.namespace, f"tiphys-{argo.role}"
        yield warning(
            f"ServiceAccount {place}/{argo.account}",
            f"{key} is copied to the account {ours}, which the cloud does not know yet",
            f"Let system:serviceaccount:{place}:{ours} use {annotations[key]} too.",
        )


def check_config(sides: Sides, config: Config, place: str) -> Iterator[Problem]:
    """What matters only to a switch. The controller's own readers check the rest."""
    if (config.persistence or {}).get("skipMigration"):
        message = "persistence.skipMigration keeps Tiphys from creating its tables, tiphys_*"
        yield error(place, message, "Turn it off until the switch is done.")
    server = sides.argo.get("server")
    if server and "sso" in auth_modes(server):
        try:
            read_sso_settings(config.sso)
        except InvalidInput as fault:
            yield from (placed(place, each, "Mend it.") for each in fault.problems)
        yield warning(place, "sso: Argo's sessions do not carry over", "Users log in once more.")


def check_others(sides: Sides) -> Iterator[Problem]:
    for rival in sides.rivals:
        if rival.scope.overlaps(sides.scope):
            message = "it would run the same workflows as the new controller, under another Lease"
            yield error(rival.deployment, message, "Stop it, or give it an instance ID.")
        else:
            message = "it has the name that the new controller needs, and runs other workflows"
            remedy = "Give it Argo's instance ID, or install a second Tiphys with Helm."
            yield error(rival.deployment, message, remedy)
    ours = sides.tiphys.get("controller")
    if ours and ours.scope != sides.scope:
        message = "it manages other namespaces than Argo's controller does"
        yield error(
            ours.deployment, message, "Give it the same --namespaced and --managed-namespace."
        )
    if ours and ours.config_map.data != sides.argo["controller"].config_map.data:
        message = "its settings are not those of Argo's controller"
        yield warning(
            ours.deployment, message, "See that they name the same database and repository."
        )
    if ours and "server" in sides.argo and "server" not in sides.tiphys:
        message = "it stays in use, and will not show what Tiphys archives or offloads"
        yield warning(sides.argo["server"].deployment, message, "Install the Tiphys server too.")


def _refusals(argo: Program, refusal: Refusal) -> Iterator[Problem]:
    """A program stops at its first fault, so it is asked again without what that one names."""
    flags = carried_flags(argo)
    given = {name: text for name, text in argo.variables.items() if name not in DROPPED_VARIABLES}
    while why := refusal(argo.role, [word for each in flags for word in each], given):
        yield error(argo.deployment, why, "Remove or change it there.")
        words = set(re.findall(r"[\w-]+", why))
        words |= {"ARGO_" + w[2:].upper().replace("-", "_") for w in words if w.startswith("--")}
        sound = [each for each in flags if each[0].partition("=")[0] not in words]
        if sound == flags and not words & given.keys():
            return
        flags, given = sound, {name: text for name, text in given.items() if name not in words}
