"""Checking the controller's ConfigMap from outside, with the readers that the controller uses."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import structs

from tiphys.base.errors import PortError
from tiphys.controller.config_watch import check_archiving
from tiphys.controller.observability.settings import (
    MetricsSettings,
    read_metrics_settings,
    read_telemetry_settings,
)
from tiphys.spec.config.reading import read_config
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import WARNING, InvalidInput, Problem
from tiphys.spec.types.kinds import ConfigMap
from tiphys.sql import engines
from tiphys.sql.locks.locks import read_lock_settings
from tiphys.sql.settings import DatabaseSettings, read_settings


def check_settings(config_map: ConfigMap) -> tuple[Config, list[Problem]]:
    """The settings that can be read, and all that is wrong with them."""
    try:
        config, problems = read_config(config_map), list[Problem]()
    except InvalidInput as error:
        problems, faulty = error.problems, {each.path[1:2] for each in error.problems}
        sound = {key: text for key, text in config_map.data.items() if (key,) not in faulty}
        if len(sound) == len(config_map.data):
            return Config(), problems
        config, more = check_settings(structs.replace(config_map, data=sound))
        return config, problems + more
    readers: list[Callable[[], object]] = [
        partial(check_archiving, config),
        partial(read_metrics_settings, config.metrics_config),
        partial(read_telemetry_settings, config.telemetry_config, MetricsSettings()),
        *(
            partial(_check_database, each)
            for each in (config.persistence, config.synchronization)
            if each
        ),
    ]
    if config.synchronization:
        readers.append(partial(read_lock_settings, config.synchronization))
    for read in readers:
        try:
            read()
        except (PortError, InvalidInput) as error:
            problems.append(Problem(str(error)))
    for name, why in config.without_effect().items():
        problems.append(Problem(f"{name} has no effect: {why}", WARNING))
    return config, problems


def _check_database(section: dict[str, object]) -> None:
    with suppress(engines.MissingDriver):  # The image has them all.
        engines.server_engine(read_settings(section, DatabaseSettings))
