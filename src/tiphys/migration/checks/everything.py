"""All the checks of a switch, and the plan that they have tried."""

from collections.abc import AsyncIterator, Collection, Mapping

from msgspec import Struct

from tiphys.base.errors import Forbidden
from tiphys.installation.programs import Role, programs_in
from tiphys.installation.rights import missing_rights
from tiphys.installation.settings import check_settings
from tiphys.kube.client.client import KubeClient
from tiphys.migration.checks import policies, programs
from tiphys.migration.checks.findings import error, placed
from tiphys.migration.checks.objects import StoredObjects, differences
from tiphys.migration.plan import Planner, Stage
from tiphys.migration.replacement import account_annotations, replacement_for
from tiphys.migration.sides import Sides
from tiphys.operations.written import listed
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import Problem
from tiphys.spec.types.base import KubeObject


class OurPrograms(Struct, frozen=True):
    """What only the command line knows of `tiphys controller` and `tiphys server`."""

    refusal: programs.Refusal
    flags_without_effect: Mapping[Role, Collection[str]]


class Check:
    def __init__(self, client: KubeClient, sides: Sides, ours: OurPrograms, image: str) -> None:
        """Without an `image`, the Tiphys that is installed is used as it is."""
        self._client, self._sides, self._ours, self._image = client, sides, ours, image
        self.problems: list[Problem] = []
        self.stages: list[Stage] = []
        self.checked = 0  # How many objects.

    @property
    def is_safe(self) -> bool:
        return not any(problem.is_error for problem in self.problems)

    async def run(self) -> None:
        sides, controller = self._sides, self._sides.argo["controller"]
        place = f"ConfigMap {sides.scope.namespace}/{controller.config_map.metadata.name}"
        config, problems = check_settings(controller.config_map)
        problems += differences(config, (), config)
        for each in problems:
            remedy = "Change it." if each.is_error else "Nothing needs to be done."
            self.problems.append(placed(place, each, remedy))
        self.problems += programs.check_config(sides, config, place)
        self.problems += programs.check_version(controller)
        self.problems += programs.check_others(sides)
        stored = StoredObjects(self._client, sides.scope, config)
        await self._gather(stored.check())
        await self._gather(self._check_installation(config, stored.namespaces))
        self.checked = stored.count + len(sides.argo) + 1

    async def _gather(self, problems: AsyncIterator[Problem]) -> None:
        try:
            async for problem in problems:
                self.problems.append(problem)
        except Forbidden as fault:
            remedy = "Run it as a user who may, such as the cluster's administrator."
            self.problems.append(error("The check", f"it is not complete: {fault}", remedy))

    async def _check_installation(
        self, config: Config, namespaces: set[str]
    ) -> AsyncIterator[Problem]:
        client, sides, objects = self._client, self._sides, list[KubeObject]()
        if self._image or not sides.tiphys:
            objects = await replacement_for(client, sides, config, self._image)
            for argo in sides.argo.values():
                without_effect = self._ours.flags_without_effect[argo.role]
                self.problems += programs.check_program(argo, self._ours.refusal, without_effect)
                self.problems += programs.check_account(
                    argo, await account_annotations(client, argo)
                )
        ours = programs_in(objects) or list(sides.tiphys.values())
        self.stages = await Planner(client, sides).switch(objects)
        checks = [policies.check_network(client, sides, ours)]
        if not sides.gitops_tool:  # That has rights of its own.
            changes = [change for stage in self.stages for change in stage.changes]
            checks.append(policies.check_changes(client, changes))
        for program in ours:
            if objects:
                checks.append(policies.check_own_pod(client, program, sides.argo[program.role]))
            elif missing := await missing_rights(client, program):
                message = f"its account may not {listed(missing, most=8)}"
                yield error(program.deployment, message, "Upgrade its chart or manifests.")
        image = next(each for each in ours if each.role == "controller").container["image"]
        checks += [
            policies.check_step_pods(client, each, config, image) for each in sorted(namespaces)
        ]
        for check in checks:
            await self._gather(check)
