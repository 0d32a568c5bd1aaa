"""Everything that a staged step can see, as named digests. Together they are its key."""

import os
import shutil
import stat

import msgspec
from msgspec import structs

from tiphys.local.cache.project_files import ProjectFiles
from tiphys.local.cache.trees import (
    LeftOut,
    Stamp,
    Tree,
    Unreadable,
    digest_of,
    package_folders,
    read_tree,
    scan,
    stamp_at,
)
from tiphys.local.detection import ENGINES
from tiphys.local.runner.isolations.isolation import (
    Draft,
    Isolation,
    Setting,
    mentioned_paths,
    outermost,
)
from tiphys.local.supervisor.jobs import NOT_MIRRORED, is_within
from tiphys.pods.build import MAIN
from tiphys.spec.project.matching import entry_for
from tiphys.spec.project.types import Project
from tiphys.spec.types.template import NO_INPUTS

PROJECT_FILES = "the project's files"
# They differ in each run, so they count only for a step whose text names them.
_OF_ONE_RUN = ("ARGO_NODE_ID", "ARGO_WORKFLOW_NAME", "ARGO_DEADLINE")
# A step that names one of these folders does not mean all that is in it.
_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64")
_TOO_WIDE = ("/home", "/opt", "/tmp", "/var", "/var/lib", "/var/run", "/var/tmp")
_COUNTED_APART = ("command", "args", "env", "envFrom", "containers", "initContainers", "volumes")


class Key:
    """Making one blocks, and raises Unreadable."""

    def __init__(
        self,
        setting: Setting,
        drafts: list[Draft],
        isolation: Isolation,
        project: Project,
        files: ProjectFiles,
    ) -> None:
        self._setting, self._isolation = setting, isolation
        self._project, self._files = project, files
        # What each is called when it has changed. The most telling come first.
        self.parts: dict[str, str] = {}
        self.listing: dict[str, str] = {}  # The project's files that count.
        self._trees: dict[str, Tree] = {}  # Of the project's folders.
        self._shared: dict[str, Tree] = {}  # Of the mounts that outlive the step.
        self._before: dict[tuple[str, LeftOut], dict[str, Stamp]] = {}  # All else that must stay.
        mounts = [each for draft in drafts for each in draft.view.mounts.values()]
        self._root_mounts = [each for each in mounts if each.source == project.root]
        template = setting.step.template
        source = (template.script or {}).get("source") or ""
        words = [word for each in drafts for word in _words_of(each)]
        self._text = "\n".join([source, *words])
        for each in template.inputs.parameters:
            self._add(f"the parameter {each.name}", each.value)
        self._add("its script", source)
        for draft in drafts:
            self._add_container(draft)
        self._add_project(drafts)
        self._add_template(drafts)
        self.digest = digest_of(sorted(self.parts.items()))

    def begin_run(self) -> None:
        """A write to an ignored file is no change, but a hit would skip it like any other."""
        is_writable = any(not each.read_only for each in self._root_mounts)
        if self._project.settings.ignore and (is_writable or self._setting.record.runner == "host"):
            self._scan(self._project.root, self._files.noise_and_stand_ins)

    def still_holds(self) -> bool:
        """Neither the step nor anybody else has written to what it could see.

        So a step that fills a volume is never reused, which would leave the volume empty.
        """
        trees = (self._files.tree(top).stamps == tree.stamps for top, tree in self._trees.items())
        return all(trees) and all(scan(*at) == stamps for at, stamps in self._before.items())

    def _scan(self, top: str, left_out: LeftOut) -> dict[str, Stamp]:
        stamps = self._before[top, left_out] = scan(top, left_out)
        return stamps

    def _add(self, label: str, value: object) -> None:
        own = self._setting.job["folder"]
        self.parts[label.replace(own, "")] = digest_of(repr(value).replace(own, ""))

    def _add_container(self, draft: Draft) -> None:
        container, setting = draft.container, self._setting
        of = "" if container["name"] == MAIN else f" of {container['name']}"
        self._add(f"the command{of}", (container["argv"], draft.has_command))
        inherited = self._isolation.inherited(setting, draft)
        variables = inherited | container["env"]
        for name, value in variables.items():
            if name not in _OF_ONE_RUN or name in self._text:
                self._add(f"the variable {name}{of}", value)
        inputs = {each.path: each.name for each in setting.step.template.inputs.artifacts}
        for path, mount in draft.view.mounts.items():
            label = f"the input {inputs[path]}" if path in inputs else f"the content of {path}"
            self._add(label + of, (mount.read_only, self._content_of(mount.source)))
        self._add(f"the mounts{of}", sorted(draft.private_copies.items()))
        self._add(f"the image{of}", (draft.spec.get("image"), self._isolation.image_id(draft)))
        if setting.record.runner not in ENGINES:
            search = variables.get("PATH", "")
            program = shutil.which(container["argv"][0], path=search) if container["argv"] else ""
            stamps = [
                stamp_at(program or ""),
                *map(self._files.installed_in, search.split(os.pathsep)),
            ]
            self._add(f"the installed programs or packages{of}", stamps)
            for path in map(os.path.normpath, mentioned_paths(setting, draft)):
                if self._is_other(draft, path) and (found := self._scan(path, self._files.noise)):
                    self._add(path, sorted(found.items()))

    def _is_other(self, draft: Draft, path: str) -> bool:
        """A path of this machine that the step names, and that is counted nowhere else."""
        counted = [*NOT_MIRRORED, self._project.root, self._setting.job["folder"], *draft.outputs]
        if self._setting.record.runner == "host":
            counted.remove("/tmp")
        counted += [*draft.view.mounts, *draft.private_copies]
        if any(is_within(path, each) or is_within(each, path) for each in counted):
            return False
        is_wide = path in _TOO_WIDE or any(is_within(path, each) for each in _SYSTEM)
        return not os.path.isdir(path) or (path in self._text and not is_wide)

    def _content_of(self, source: str) -> object:
        if is_within(source, self._setting.job["folder"]):
            return sorted(read_tree(source).digests.items())
        if source == self._project.root:
            return PROJECT_FILES
        if source not in self._shared:
            self._shared[source] = tree = read_tree(source, left_out=_nothing)
            self._before[source, _nothing] = tree.stamps
            for path, (mode, *_) in tree.stamps.items():
                if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
                    whole = os.path.join(source, path).rstrip("/")
                    raise Unreadable(f"it can reach the socket or device {whole}")
        return sorted(self._shared[source].digests.items())

    def _add_project(self, drafts: list[Draft]) -> None:
        project, step = self._project, self._setting.step
        seen = [each for d in drafts for each in (*d.project_folders, *d.private_copies.values())]
        if self._root_mounts or self._setting.record.runner not in ENGINES:
            seen.append(project.root)
        outside = outermost([each for each in seen if not is_within(each, project.root)])
        # A mount counts whole, whatever is said of the project's files.
        copies = [top for d in drafts for at, top in d.private_copies.items() if at != top]
        for top in (*outside, *copies):
            if top != project.root and not package_folders(top):
                self._trees[top] = self._files.tree(top)
                self._add(f"the content of {top}", sorted(self._trees[top].digests.items()))
        if project.root in seen:
            tree = self._trees[project.root] = self._files.tree(project.root)
            own = entry_for(step.node_name, step.template.name, project.settings.steps)
            found = self._files.listing(tree, own.files if own else None, self._text)
            self.parts[PROJECT_FILES], self.listing = found

    def _add_template(self, drafts: list[Draft]) -> None:
        setting, template = self._setting, self._setting.step.template
        holders = [setting.pod | {"affinity": None}, *(each.spec for each in drafts)]
        rest = [{k: v for k, v in each.items() if k not in _COUNTED_APART} for each in holders]
        written = structs.replace(template, name="", inputs=NO_INPUTS, archive_location=None)
        keeps_logs = bool(template.archive_location and template.archive_location.archive_logs)
        self._add("the runner", setting.record.runner)
        self._add("its template", msgspec.json.encode([written, rest, keeps_logs], order="sorted"))


def _words_of(draft: Draft) -> list[str]:
    own = [str(each.get("value") or "") for each in draft.spec["env"]]
    return [*draft.container["argv"], *own]


def _nothing(path: str, status: os.stat_result) -> bool:
    return False
