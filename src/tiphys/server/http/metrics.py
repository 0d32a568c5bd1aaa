"""The server's own metrics, for Prometheus."""

from collections import Counter, defaultdict

from aiohttp import web

_PREFIX = "tiphys_server"


class RequestCounts:
    def __init__(self) -> None:
        self._counts = Counter[tuple[str, int]]()
        self._seconds = defaultdict[tuple[str, int], float](float)

    def observe(self, route: str, status: int, seconds: float) -> None:
        key = (route.partition(".")[0], status)
        self._counts[key] += 1
        self._seconds[key] += seconds

    def render(self, open_streams: int) -> str:
        """No label holds what a client wrote, so nothing needs escaping."""
        lines = [f"# TYPE {_PREFIX}_request_seconds summary"]
        for key, count in sorted(self._counts.items()):
            labels = f'{{operation="{key[0]}",status="{key[1]}"}}'
            lines.append(f"{_PREFIX}_request_seconds_count{labels} {count}")
            lines.append(f"{_PREFIX}_request_seconds_sum{labels} {self._seconds[key]}")
        lines.append(f"# TYPE {_PREFIX}_open_streams gauge")
        lines.append(f"{_PREFIX}_open_streams {open_streams}\n")
        return "\n".join(lines)


REQUESTS = web.AppKey("requests", RequestCounts)
