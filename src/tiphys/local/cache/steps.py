"""Reusing and keeping the results of one run's steps."""

import logging
import os
import posixpath
import re
import shutil
import threading
from pathlib import Path

from msgspec import Struct, structs

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.files import link_or_copy
from tiphys.artifacts.storage import Storage
from tiphys.executor.collecting import in_folder
from tiphys.local.cache.keys import PROJECT_FILES, Key
from tiphys.local.cache.project_files import ProjectFiles
from tiphys.local.cache.store import CacheStore, Result
from tiphys.local.cache.trees import Unreadable, changed_paths, digest_of
from tiphys.local.runner.isolations.isolation import Draft, Isolation, Setting
from tiphys.local.runner.reports import success_without_run
from tiphys.pods.needs import runs_executor
from tiphys.ports.runner import Step, StepReport
from tiphys.spec import keys
from tiphys.spec.locations import is_located, key_of
from tiphys.spec.project.matching import entry_for
from tiphys.spec.project.reading import parse_bytes
from tiphys.spec.project.types import Project
from tiphys.spec.reuse import switch_of
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import Phase

log = logging.getLogger(__name__)

_GROUP_OR_ATTEMPT = re.compile(r"\[\d+\]|\(\d+\)\Z")
_WROTE = "it wrote to a volume or to the project last time, or they changed while it ran"


class Miss(Struct):
    reason: str  # It follows "Ran because".
    key: Key | None = None  # None if the result is not to be kept.
    name: str = ""


class _Last(Struct):
    """What a step saw when it last ran or was reused."""

    parts: dict[str, str]
    why_not_kept: str = ""


class StepCache:
    def __init__(self, project: Project, home: Path) -> None:
        self._project, self._store = project, CacheStore(home)
        self._files = ProjectFiles(project, home, self._store)
        self._limit = parse_bytes(project.settings.cache_size)
        self._added = 0  # Bytes, since the last trim.
        # Equal steps of one run, such as the throws of a die, each have a result of their own.
        self._equals: dict[str, dict[str, int]] = {}
        self._noted: set[str] = set()
        self._lock = threading.Lock()

    def why_never_reused(self, step: Step, *, beside_daemon: bool) -> str:
        template = step.template
        own = entry_for(step.node_name, template.name, self._project.settings.steps)
        wish = switch_of(keys.CACHE, template, step.settings, step.workflow.annotations)
        reasons = {
            "it opts out of the cache": wish is False or (own and not own.cache),
            "only a container or a script is cached": runs_executor(template),
            "a daemon is never cached": template.daemon,
            "an exit handler is never cached": step.is_exit_handler,
            "a hook is never cached": ".hooks." in step.node_name.removeprefix(step.workflow.name),
            "a daemon is running, which it may read or change": beside_daemon,
        }
        return next((reason for reason, applies in reasons.items() if applies), "")

    def look_up(
        self, setting: Setting, drafts: list[Draft], isolation: Isolation, storage: Storage
    ) -> StepReport | Miss:
        """Blocks. After a hit, the step's artifacts and log are where a run would have put them."""
        step = setting.step
        try:
            key = Key(setting, drafts, isolation, self._project, self._files)
        except Unreadable as error:
            return Miss(str(error))
        name, found = self._find(key, step)
        last = self._store.note(self._note_of(step), _Last)
        if last is None or last.parts != key.parts:
            self._remember(step, key, "" if found else "it did not succeed last time")
        is_retry = setting.record.run > 1
        if found and not is_retry:
            try:
                return _restore(step, *found, storage, setting.job["log"])
            except (OSError, ArtifactError) as error:
                log.debug("cannot reuse the result of %s: %s", step.name, error)
            finally:
                if found[0].outputs.artifacts and self._project.settings.buckets:
                    self.note_writes()
        try:
            key.begin_run()
        except Unreadable as error:
            return Miss(str(error))
        return Miss("this is a retry" if is_retry else self._what_changed(last, key), key, name)

    def note_writes(self) -> None:
        """A step has ended, cached or not, and the next must see what it wrote to the project."""
        self._files.expire()

    def keep(
        self, step: Step, miss: Miss, report: StepReport, storage: Storage, log_file: str
    ) -> None:
        """Blocks, and never fails the step."""
        if miss.key is None:
            return
        try:
            holds = miss.key.still_holds()
            if report.phase != Phase.SUCCEEDED or not report.outputs or report.oversized_result:
                return
            if holds:
                self._add(step, miss.name, report, storage, log_file)
            self._remember(step, miss.key, "" if holds else _WROTE)
        except (OSError, ArtifactError, Unreadable) as error:
            self._remember(step, miss.key, f"its last result could not be kept: {error}")

    def close(self) -> None:
        """Blocks."""
        if self._added:
            self._added = 0
            self._store.trim(self._limit)

    def _find(self, key: Key, step: Step) -> tuple[str, tuple[Result, Path] | None]:
        with self._lock:
            equals = self._equals.setdefault(key.digest, {})
            while True:
                name = f"{key.digest}-{equals.setdefault(_path_of(step), len(equals))}"
                found = self._store.find(name)
                if not (found and found[0].uid == step.workflow.uid):
                    return name, found
                # It is another step's, from before this workflow was resumed or retried.
                equals[name] = equals.pop(_path_of(step))

    def _add(
        self, step: Step, name: str, report: StepReport, storage: Storage, log_file: str
    ) -> None:
        assert report.outputs
        result = Result(step.workflow.name, step.workflow.uid, report.outputs)
        with self._store.adding(name, result, self._limit) as folder:
            for index, artifact in enumerate(report.outputs.artifacts):
                storage.load(artifact, folder / str(index))
            _copy_log(log_file, f"{folder}/log")
        self._added += result.size + 1
        if self._added > self._limit // 10:
            self.close()

    def _note_of(self, step: Step) -> str:
        workflow = step.workflow.generate_name or step.workflow.name
        return digest_of((self._project.root, workflow, _path_of(step)))

    def _remember(self, step: Step, key: Key, why_not_kept: str) -> None:
        self._store.write_note(self._note_of(step), _Last(key.parts, why_not_kept))
        if (listing := key.parts.get(PROJECT_FILES)) and listing not in self._noted:
            self._noted.add(listing)
            self._store.write_note(listing, key.listing)

    def _what_changed(self, last: _Last | None, key: Key) -> str:
        if last is None:
            return "the cache knows no earlier run of it"
        labels = [n for n in (*key.parts, *last.parts) if last.parts.get(n) != key.parts.get(n)]
        if not labels:
            return last.why_not_kept or "its last result is no longer in the cache"
        if labels[0] == PROJECT_FILES:
            before = self._store.note(last.parts.get(PROJECT_FILES, "none"), dict[str, str])
            if before is not None and (paths := changed_paths(before, key.listing)):
                name = os.fsencode(paths[0]).decode(errors="replace")
                return f"{name} {f'and {len(paths) - 1:,} more ' if paths[1:] else ''}changed"
        return f"{labels[0]} changed"


def _path_of(step: Step) -> str:
    return _GROUP_OR_ATTEMPT.sub("", step.node_name.removeprefix(step.workflow.name))


def _restore(
    step: Step, result: Result, folder: Path, storage: Storage, log_file: str
) -> StepReport:
    declared = {each.name for each in step.template.outputs.artifacts if is_located(each)}
    artifacts = []
    for index, artifact in enumerate(result.outputs.artifacts):
        if artifact.name not in declared:
            file_name = posixpath.basename(key_of(artifact))
            artifact = in_folder(artifact, step.template.archive_location, file_name)
        storage.save(folder / str(index), artifact)
        artifacts.append(artifact)
    _copy_log(f"{folder}/log", log_file)
    cause = Cause(Reason.CACHED, f"Reused from {result.workflow}")
    return success_without_run(step, cause, structs.replace(result.outputs, artifacts=artifacts))


def _copy_log(source: str, target: str) -> None:
    """A log is only ever replaced, so the two can be one file."""
    Path(target).unlink(missing_ok=True)
    link_or_copy(source, target)
    if os.path.isdir(f"{source}+"):
        shutil.rmtree(f"{target}+", ignore_errors=True)
        shutil.copytree(f"{source}+", f"{target}+", copy_function=link_or_copy)
