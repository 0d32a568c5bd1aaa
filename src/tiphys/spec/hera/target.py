"""What `flow.py:name` means: the file, the name, and how Python would import that file."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from tiphys.spec.project.root import repository_of, working_tree_of


class Target(NamedTuple):
    path: str
    name: str  # Empty for all that the file defines.


class Import(NamedTuple):
    module: str  # Hera writes it into the command of a runner script.
    first: list[str]  # The folders to search before the installed packages,
    last: list[str]  # and those to search after them.


def python_target(argument: str) -> Target | None:
    """None unless it names a Python file. A folder never does, whatever it is called."""
    found = re.fullmatch(r"(.+\.py)(?::([^/:]*))?", argument, re.DOTALL)
    if not found or os.path.isdir(argument) or (found[2] and os.path.exists(argument)):
        return None
    return Target(found[1], found[2] or "")


def imports_hera(text: bytes) -> bool:
    return bool(re.search(rb"\b(from|import) hera\b", text))


def import_of(file: Path, text: bytes) -> Import:
    """`file` is absolute, and `text` is its content."""
    project = repository_of(file)
    tops = [project / "src", project] if project else []
    root = next((at for at in file.parents if not (at / "__init__.py").exists()), file.parent)
    if root == file.parent and re.search(rb"^from \.", text, re.MULTILINE):
        # It is in a package that has no __init__.py.
        root = next((top for top in tops if top in root.parents), root.parent)
    parts = [*file.parent.relative_to(root).parts, file.stem.replace(".", "_")]
    module = ".".join(parts).removesuffix(".__init__")
    module = "_main" if module == "__main__" else module  # Only `:__main__` runs it as a script.
    first = [str(each) for each in dict.fromkeys([root, *tops]) if each.is_dir()]
    # The working tree is among them, so that the file can import whatever its steps can.
    near = (file.parent, os.getcwd(), working_tree_of(file) or file.parent)
    last = [each for each in dict.fromkeys(map(str, near)) if each not in first]
    return Import(module, first, last)
