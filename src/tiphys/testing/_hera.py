"""Loading a Hera object from a Python file, which a test file names as `flow.py:name`."""

import runpy
import sys
from pathlib import Path
from types import ModuleType

from tiphys.testing._errors import faulty

# By folder, the modules beside it that its files have imported. Each folder may have a `common`.
_neighbours: dict[Path, dict[str, ModuleType]] = {}


def load_object(path: str, name: str) -> object:
    """The file runs under the name that `import` gives it, which Hera writes into commands."""
    file = Path(path).absolute()
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    module = ".".join(file.with_suffix("").relative_to(root).parts).removesuffix(".__init__")
    folders = list(dict.fromkeys([str(root), str(file.parent)]))
    own = _neighbours.setdefault(file.parent, {})
    others = set(sys.modules)
    sys.modules.update({key: each for key, each in own.items() if key not in others})
    sys.path[:0] = folders
    try:
        found = runpy.run_path(path, run_name=module).get(name)
        # Hera looks into the modules of its scripts, so they must still be imported.
        found = to_dict() if callable(to_dict := getattr(found, "to_dict", None)) else found
    except (Exception, SystemExit) as error:
        raise faulty(f"cannot load {path}: {type(error).__name__}: {error}", "files") from None
    finally:
        for folder in folders:
            sys.path.remove(folder)
        for key in sys.modules.keys() - others:
            if any(_is_from(folder, key) for folder in folders):
                own[key] = sys.modules.pop(key)
    if found is None:
        raise faulty(f"{path} defines no '{name}'", "files")
    return found


def _is_from(folder: str, name: str) -> bool:
    """The module was found through that entry of `sys.path`, and not a virtual environment's."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    top = Path(folder, name.partition(".")[0])
    return any(Path(each).is_relative_to(top) or each == f"{top}.py" for each in places)
