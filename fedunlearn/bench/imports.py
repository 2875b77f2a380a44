"""The files of a user's own on which one of their modules rests."""

import ast
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from fedunlearn.versions import PACKAGES


def files_behind(module: str) -> set[str]:
    """Its own file, and those that it imports, even late. Other libraries are not followed."""
    waiting, seen, files = [module], set(), set[str]()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            if _is_users(name.partition(".")[0], module) and (spec := _spec_of(name)):
                files |= {spec.origin} if spec.origin else set()
                waiting += [name.rpartition(".")[0] or name, *_imports_in(name, spec)]
    return files


def _is_users(package: str, module: str) -> bool:
    if package == module.partition(".")[0]:
        return True
    if package in PACKAGES or not (spec := _spec_of(package)):
        return False
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    places = spec.submodule_search_locations or [str(spec.origin)]
    return any(Path(own).exists() and not own.startswith(libraries) for own in places)


def _spec_of(name: str) -> ModuleSpec | None:
    """Unlike `find_spec` for a dotted name, this runs no module."""
    parent, _, own = name.rpartition(".")
    if not parent:
        with suppress(ValueError):
            return find_spec(name)
        return None
    places = (above := _spec_of(parent)) and above.submodule_search_locations
    return PathFinder.find_spec(own, list(places)) if places else None


def _imports_in(name: str, spec: ModuleSpec) -> Iterator[str]:
    source = Path(spec.origin).read_bytes() if spec.origin and spec.origin.endswith(".py") else b""
    package = name if spec.submodule_search_locations else name.rpartition(".")[0]
    with suppress(SyntaxError):  # in a file that is never really imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    yield (base := resolve_name("." * node.level + (node.module or ""), package))
                    yield from (f"{base}.{alias.name}" for alias in node.names)
