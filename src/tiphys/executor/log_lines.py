"""The executor's own log, in the forms of Argo's."""

import logging
import os

import msgspec

from tiphys.ports.task import LOG_FORMAT_VARIABLE, LOG_LEVEL_VARIABLE
from tiphys.spec.times import to_timestamp


class _ArgoLine(logging.Formatter):
    """The form by which a cluster's log pipelines tell the executor's lines from a step's own."""

    def format(self, record: logging.LogRecord) -> str:
        text = msgspec.json.encode(super().format(record)).decode()
        return f"time={to_timestamp(record.created)} level={record.levelname} msg={text} argo=true"


class _JsonLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {"time": to_timestamp(record.created), "level": record.levelname}
        return msgspec.json.encode(head | {"msg": super().format(record), "argo": True}).decode()


def set_up_log(*, in_cluster: bool) -> None:
    logging.basicConfig(format="%(message)s")
    handler = logging.getLogger().handlers[0]
    if os.environ.get(LOG_FORMAT_VARIABLE) == "json":
        handler.setFormatter(_JsonLine())
    elif in_cluster:
        handler.setFormatter(_ArgoLine())
    level = os.environ.get(LOG_LEVEL_VARIABLE, "").upper()
    logging.getLogger("tiphys").setLevel(logging.getLevelNamesMapping().get(level, logging.INFO))
