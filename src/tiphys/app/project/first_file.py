"""The project file that `tiphys init` writes."""

import os
from pathlib import Path

from tiphys.app.project.missing import lines_for
from tiphys.app.project.needs import Need
from tiphys.spec.project.types import LOCAL_FOLDER, PROJECT_FORMAT
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.yaml.reading import Document
from tiphys.spec.yaml.writing import to_yaml

_HEADING = "# What stands in for the cluster when Tiphys runs these workflows on one machine.\n"
_NOTES = {
    "images": "Fill in the command that each image starts, as you would type it in this folder.",
    "volumes": "A folder for each volume.",
    "secrets": "Each key comes from a variable, or from {file: PATH}, so that none is checked in.",
    "configMaps": "Each key is a value, or comes from {env: NAME} or {file: PATH}.",
    "buckets": "A folder for each bucket. Remove a line to use the real bucket.",
    "urls": "A folder or a file in the place of a Git repository or a download.",
    "stubs": "These steps do not run. They succeed, with the outputs that you give them here.",
}


def text_of_first_file(needs: list[Need], documents: list[Document]) -> str:
    others = (each for each in documents if not isinstance(each.resource, Workflow))
    names = (os.path.relpath(each.source.name) for each in others)
    files = sorted({name for name in names if os.path.isfile(name) and not name.endswith(".py")})
    text = f"{_HEADING}version: {PROJECT_FORMAT}\n"
    if files:
        text += (
            f"\n# Templates and other objects that every run may use.\n{to_yaml({'files': files})}"
        )
    return text + lines_for(needs, _NOTES)


def write_first_file(file: Path, text: str) -> None:
    with file.open("x", encoding="utf-8") as output:
        output.write(text)
    if LOCAL_FOLDER in text and not (folder := file.with_name(LOCAL_FOLDER)).exists():
        folder.mkdir()
        (folder / ".gitignore").write_text("*\n")
