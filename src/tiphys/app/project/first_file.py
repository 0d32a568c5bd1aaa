"""The project file that `tiphys init` writes."""

import os
from pathlib import Path

from tiphys.app.project.missing import lines_for
from tiphys.app.project.needs import Need
from tiphys.base.virtual_env import own_files_below
from tiphys.spec.hera.target import imports_hera
from tiphys.spec.project.types import LOCAL_FOLDER, PROJECT_FORMAT
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.validation.references import spec_of
from tiphys.spec.yaml.reading import Document
from tiphys.spec.yaml.writing import to_yaml

_HEADING = "# What stands in for the cluster when Tiphys runs these workflows on one machine.\n"
_NOTES = {
    "images": "Fill in the command that each image starts, as you would type it in this folder.",
    "volumes": "A folder for each volume.",
    "secrets": "Each key comes from outside this file, as in token: {env: NAME} or {file: PATH}.",
    "configMaps": "Each key is a value, or comes from {env: NAME} or {file: PATH}.",
    "buckets": "A folder for each bucket. Remove a line to use the real bucket.",
    "urls": "A folder or a file in the place of a Git repository or a download.",
    "stubs": "These steps do not run. They succeed, with the outputs that you give them here.",
}


def text_of_first_file(needs: list[Need], documents: list[Document]) -> str:
    files = _files_of(documents)
    text = f"{_HEADING}version: {PROJECT_FORMAT}\n"
    if files:
        text += (
            f"\n# Templates and other objects that every run may use.\n{to_yaml({'files': files})}"
        )
    return text + lines_for(needs, _NOTES)


def _files_of(documents: list[Document]) -> list[str]:
    """A folder of templates is named whole, so that one which is added there is found."""
    files = set()
    for each in (one for one in documents if not isinstance(one.resource, Workflow)):
        if os.path.isfile(name := os.path.relpath(each.source.name)) and not name.endswith(".py"):
            files.add((os.path.dirname(name) if spec_of(each.resource) else "") or name)
    return sorted(f for f in files if not any(f.startswith(f"{other}/") for other in files))


def hera_files_below(top: str) -> list[str]:
    """They are only read, since nobody has asked for them to be run."""
    paths = (Path(each) for each in own_files_below(top) if each.endswith(".py"))
    return [str(each) for each in paths if each.is_file() and imports_hera(each.read_bytes())]


def write_first_file(file: Path, text: str) -> None:
    with file.open("x", encoding="utf-8") as output:
        output.write(text)
    if LOCAL_FOLDER in text and not (folder := file.with_name(LOCAL_FOLDER)).exists():
        folder.mkdir()
        (folder / ".gitignore").write_text("*\n")
