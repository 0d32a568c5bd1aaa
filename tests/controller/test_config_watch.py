import asyncio
import logging
from asyncio import sleep

from tests.support.housekeeping import in_skipped_time, raising
from tiphys.base.errors import PortError, Unavailable
from tiphys.controller.config_watch import follow_config
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap


def follow(house):
    """The parallelism of each of the settings applied."""
    applied = []

    def apply(config):
        if config.parallelism == 13:
            raise PortError("unlucky")
        applied.append(config.parallelism)

    house.tasks.append(asyncio.create_task(follow_config(house.faulty, "ns", "config", apply)))
    return applied


async def create(house, **data):
    meta = ObjectMeta(name="config", namespace="ns")
    await house.store.create(ConfigMap(metadata=meta, data=data))
    await sleep(1)


async def write(house, **data):
    await house.store.edit(ConfigMap, "ns", "config", lambda each: setattr(each, "data", data))
    await sleep(1)


@in_skipped_time
async def test_f1b_settings_that_are_absent_created_corrupted_and_deleted(house, caplog):
    caplog.set_level(logging.INFO)
    applied = follow(house)
    await sleep(60)
    assert applied == [0]
    assert caplog.messages == ["ConfigMap ns/config does not exist, so the default settings apply"]
    await create(house, parallelism="3")
    await write(house, parallelism="[")
    await write(house, parallelism="13")
    await write(house, persistence="archiveTTL: a week")
    assert applied == [0, 3]
    assert sum("the last good settings stay" in line for line in caplog.messages) == 3
    await house.store.delete(ConfigMap, "ns", "config")
    await sleep(1)
    assert applied == [0, 3, 0]


@in_skipped_time
async def test_f1_only_a_real_change_is_applied(house):
    await create(house, parallelism="3")
    applied = follow(house)
    for number in range(100):
        await write(house, parallelism=f"3 # {number}")
    house.faulty.before["get ConfigMap"] = raising(Unavailable("away"))
    await write(house, parallelism="4")
    assert applied == [3]
    house.faulty.before.clear()
    await sleep(10)
    assert applied == [3, 4]


@in_skipped_time
async def test_settings_that_are_invalid_from_the_start_do_not_give_way_to_defaults(house):
    await create(house, instanceID="mine", paralelism="3")
    applied = follow(house)
    await sleep(60)
    assert applied == []
    await write(house, parallelism="3")
    assert applied == [3]
