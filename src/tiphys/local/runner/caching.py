"""One step's use of the step cache, from its preparation to its final report."""

from msgspec import structs

from tiphys.local.cache.steps import Miss, StepCache
from tiphys.local.runner.isolations.isolation import Draft
from tiphys.local.runner.preparing.launching import Launch
from tiphys.ports.runner import StepReport


class Caching:
    """Both of its steps block."""

    def __init__(self, cache: StepCache, launch: Launch, *, beside_daemon: bool) -> None:
        self._cache, self._launch = cache, launch
        self._miss = Miss(cache.why_never_reused(launch.setting.step, beside_daemon=beside_daemon))
        self.hit: StepReport | None = None

    def prepare(self) -> None:
        self._launch.prepare(must_run=self._must_run)

    def keep(self, report: StepReport) -> StepReport:
        setting, storage = self._launch.setting, self._launch.open_storage()
        self._cache.keep(setting.step, self._miss, report, storage, setting.job["log"])
        return structs.replace(report, cache_miss=self._miss.reason)

    def _must_run(self, drafts: list[Draft]) -> bool:
        if not self._miss.reason:
            launch = self._launch
            storage = launch.open_storage()
            found = self._cache.look_up(launch.setting, drafts, launch.isolation, storage)
            if isinstance(found, Miss):
                self._miss = found
            else:
                self.hit = found
        return self.hit is None
