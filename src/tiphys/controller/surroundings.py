"""What every workflow of one controller shares."""

from collections.abc import Callable
from random import Random

from msgspec import Struct

from tiphys.controller.lock_desk import LockDesk
from tiphys.controller.lookups import Lookups
from tiphys.ports.listener import Listener
from tiphys.ports.runner import Runner
from tiphys.ports.store import Store
from tiphys.spec.config import Config


class Surroundings(Struct):
    store: Store
    runner: Runner
    config: Config
    locks: LockDesk
    lookups: Lookups
    listener: Listener
    clock: Callable[[], float]
    random: Random
    former_leader_may_act: Callable[[], bool]
