"""What every workflow of one controller shares."""

import os
from collections.abc import Callable
from random import Random

from msgspec import Struct, structs

from tiphys.controller.locks.manager import LockManager
from tiphys.controller.lookups import Lookups
from tiphys.expressions.host import Host
from tiphys.ports.listener import Listener
from tiphys.ports.runner import Runner
from tiphys.ports.settings import Settings
from tiphys.ports.store import Store
from tiphys.spec.config.settings import Config
from tiphys.spec.config.variables import with_variables
from tiphys.spec.types.base import ObjectMeta


class ControllerContext(Struct):
    store: Store
    runner: Runner
    settings: Settings
    locks: LockManager
    lookups: Lookups
    listener: Listener
    clock: Callable[[], float]
    random: Random
    former_leader_may_act: Callable[[], bool]
    host: Host
    lazy_save_delay: float

    async def config_of(self, workflow: ObjectMeta) -> Config:
        config = await self.settings.of(workflow)
        if config.workflow_restrictions and not config.user_override_allowlist:
            from tiphys.spec.config.reading import read_override_allowlist

            allowed = read_override_allowlist(os.environ)
            config = structs.replace(config, user_override_allowlist=allowed)
        return with_variables(config, os.environ)
