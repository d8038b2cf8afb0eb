import importlib.util
from pathlib import Path


def load_alone(package, file):
    """One file of an installed package, without all that the package would import."""
    path = Path(importlib.util.find_spec(package).submodule_search_locations[0], file)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
