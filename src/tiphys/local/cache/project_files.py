"""The project's files that a step can see, read once for all the steps that start together."""

import contextlib
import os
import re
import threading
import time
from pathlib import Path

from tiphys.local.cache.store import CacheStore
from tiphys.local.cache.trees import (
    NO_TREE,
    Stamp,
    Tree,
    Unreadable,
    digest_of,
    left_out_of,
    matcher,
    package_folders,
    read_tree,
    stamp_at,
)
from tiphys.spec.project.types import Project

_FRESH_NS = 1_000_000_000
_GIT_STATE = ("HEAD", "packed-refs", "refs", "reftable", "config", "index")
_IS_TEST = matcher(["test_*.py", "*_test.py", "conftest.py"])


class ProjectFiles:
    """Its methods block, and any thread may call them."""

    def __init__(self, project: Project, home: Path, store: CacheStore) -> None:
        self._project, self._store = project, store
        settings = project.settings
        self._ignored = left_out_of(settings.ignore, [str(home)])
        # `ignore` speaks of what steps read in the project, and of nothing else.
        self.noise = left_out_of([], [str(home)])
        stand_ins = [*settings.volumes.values(), *settings.buckets.values()]
        self.noise_and_stand_ins = left_out_of([], [str(home), *stand_ins])
        self._expired_ns = 0
        self._trees: dict[str, Tree] = {}
        self._faults: dict[str, Unreadable] = {}
        self._lock = threading.Lock()
        # By the tree's time, the patterns and the manifests that are left out.
        self._listings: dict[tuple[object, ...], tuple[str, dict[str, str]]] = {}
        self._is_imported: dict[tuple[int, str, bool], bool] = {}
        self._package_folders: dict[str, list[str]] = {}
        self._imports: dict[str, str] = {}  # A file's import statements, by its digest.

    def expire(self) -> None:
        """A step may have written to them. This one does not block."""
        self._expired_ns = time.time_ns()

    def tree(self, top: str) -> Tree:
        """It may be a second old, but is from after the last `expire`."""
        oldest = max(time.time_ns() - _FRESH_NS, self._expired_ns)
        left_out = self._ignored if top == self._project.root else self.noise
        with self._lock:
            if top in self._faults:
                raise self._faults[top]
            name = digest_of(("tree", top))
            known = self._trees.get(top) or self._store.note(name, Tree) or NO_TREE
            if top not in self._trees or known.time_ns < oldest:
                try:
                    tree = read_tree(top, known, left_out)
                except Unreadable as error:
                    self._faults[top] = error
                    raise
                if top not in self._trees or tree.stamps != known.stamps:
                    self._store.write_note(name, tree)
                self._trees[top] = tree
            return self._trees[top]

    def listing(
        self, tree: Tree, patterns: list[str] | None, text: str
    ) -> tuple[str, dict[str, str]]:
        """A digest of the files that count for a step whose words are `text`, and those files."""
        hidden = tuple(path for path in self._manifests() if not self._may_read(tree, path, text))
        reads_git = bool(re.search(r"\bgit\b", text))
        key = (tree.time_ns, patterns is None or tuple(patterns), hidden, reads_git)
        if not (found := self._listings.get(key)):
            files = {path: each for path, each in tree.digests.items() if path not in hidden}
            if patterns is not None:
                files = _matching(tree.digests, patterns)
            for name in _GIT_STATE if reads_git else ():
                state = [read_tree(f"{each}/{name}") for each in _git_folders(self._project.root)]
                files[f".git/{name}"] = digest_of([sorted(each.digests.items()) for each in state])
            self._listings = {k: v for k, v in [*self._listings.items()] if k[0] == key[0]}
            self._listings[key] = found = digest_of(sorted(files.items())), files
        return found

    def installed_in(self, programs: str) -> list[Stamp]:
        """It changes when a program is installed in that folder, or a package in its Python."""
        if programs not in self._package_folders:
            self._package_folders[programs] = package_folders(os.path.dirname(programs))
        return [*map(stamp_at, (programs, *self._package_folders[programs]))]

    def _manifests(self) -> list[str]:
        project = self._project
        paths = filter(None, (project.file, *project.manifests))
        return [os.path.relpath(path, project.root) for path in paths]

    def _may_read(self, tree: Tree, manifest: str, text: str) -> bool:
        """A manifest acts through the template, unless the step names it or can import it."""
        name = os.path.basename(manifest)
        stem, suffix = os.path.splitext(name)
        if suffix != ".py":
            return name in text or f"*{suffix}" in text
        module = re.compile(rf"\b{re.escape(stem)}\b")
        if name in text or stem == "__init__" or module.search(_uses_of_modules(text)):
            return True
        key = (tree.time_ns, manifest, "test" in text)
        if key not in self._is_imported:
            others = (p for p in tree.digests if p.endswith(".py") and p != manifest)
            others = (path for path in others if "test" in text or not _IS_TEST(path))
            self._is_imported[key] = any(module.search(self._imports_in(tree, p)) for p in others)
        return self._is_imported[key]

    def _imports_in(self, tree: Tree, path: str) -> str:
        if (digest := tree.digests[path]) not in self._imports:
            try:
                source = Path(self._project.root, path).read_text(errors="replace")
            except OSError:
                source = ""
            self._imports[digest] = _uses_of_modules(source)
        return self._imports[digest]


def _git_folders(root: str) -> list[Path]:
    """The project may lie deep in its repository, or in a worktree, whose `.git` is a file."""
    places = (each / ".git" for each in (Path(root), *Path(root).parents))
    found = [each for each in places if os.path.exists(each)][:1]
    with contextlib.suppress(OSError, ValueError, IndexError):
        found[0] = found[0].parent / found[0].read_text().removeprefix("gitdir:").strip()
        found.append(found[0] / (found[0] / "commondir").read_text().strip())
    return found


def _uses_of_modules(text: str) -> str:
    """The lines that may load a module: imports, `python -m`, and Hera's `module:function`."""
    pattern = r"^-m\n.*$|^.*import\s*\([^)]*|^.*(?:import|runpy|\.py\b|-m\b|\w:\w).*$"
    return "\n".join(re.findall(pattern, text, re.MULTILINE))


def _matching(files: dict[str, str], patterns: list[str]) -> dict[str, str]:
    for pattern in patterns:
        if not any(map(matcher([pattern]), files)):  # A slip would otherwise hide every change.
            raise Unreadable(f"its pattern '{pattern}' matches no file of the project")
    matches = matcher(patterns)
    return {path: digest for path, digest in files.items() if matches(path)}
