"""Structured logs for long-running processes: a line for each record, as key=value or as JSON."""

import json
import logging
import re
from datetime import UTC, datetime

LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
}
_OWN_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}
_BARE = re.compile(r"[\w./:@+-]+", re.ASCII)


class StructuredFormatter(logging.Formatter):
    """The fields are those of Argo's logs, and then whatever was passed as `extra`."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {
            "time": moment.replace("+00:00", "Z"),
            "level": "WARN" if record.levelno == logging.WARNING else record.levelname,
            "msg": record.getMessage(),
            "component": record.name.removeprefix("tiphys."),
        }
        fields |= {k: v for k, v in vars(record).items() if k not in _OWN_ATTRIBUTES}
        if record.exc_info:
            fields["stack"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields, default=str)
        return " ".join(f"{key}={_as_word(str(value))}" for key, value in fields.items())


def _as_word(text: str) -> str:
    return text if _BARE.fullmatch(text) else json.dumps(text)


def set_up_service_logs(level: str, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(StructuredFormatter(as_json=log_format == "json"))
    logging.basicConfig(handlers=[handler], level=max(LEVELS[level], logging.WARNING), force=True)
    logging.getLogger("tiphys").setLevel(LEVELS[level])
    logging.captureWarnings(True)
