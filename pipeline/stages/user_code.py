"""Finds the files of a user's filter function, and takes them to the workers."""

import ast
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

import msgspec

from webtext import storage
from webtext.errors import UsageError
from webtext.filters.custom import Answer, Document, imported
from webtext.filters.settings import Custom
from webtext.hashing import digest
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.work import Job, copy_file


class UserCode(msgspec.Struct, frozen=True):
    function: str
    modules: tuple[str, ...]  # the top-level modules among its files
    files: dict[str, str]  # by path from the folder that it is imported from, their names in work/
    installed: str = ""  # for a function in an installed package, which workers have too: a hash of that package


def check_function(run: Run, settings: Custom, key: str) -> None:
    root, modules = _locate(run, settings, key)
    _data_files(run, settings, root, key)
    try:
        with imported(settings.function, str(root), [] if _is_installed(root) else list(modules)) as function:
            if not callable(function):
                raise TypeError("it is not a function")
    except Exception as error:
        raise UsageError(f"{key}: cannot load {settings.function}: {type(error).__name__}: {error}") from error


def share_function(run: Run, settings: Custom, key: str) -> UserCode:
    root, modules = _locate(run, settings, key)
    sources = sorted(path for paths in modules.values() for path in paths)
    if _is_installed(root):
        stamps = run.files(settings.files, f"{key}.files")
        return UserCode(settings.function, (), {}, digest([path.read_bytes() for path in sources], stamps))
    paths = sources + _data_files(run, settings, root, key)
    files = {str(path.relative_to(root)): run.share(str(path)) for path in paths}
    return UserCode(settings.function, tuple(sorted(modules)), files)


@contextmanager
def load_function(job: Job, code: UserCode) -> Iterator[Callable[[Document], Answer]]:
    """Import a function from copies of its files, so that it can see none whose change would go unnoticed."""
    with job.scratch_folder() as folder:
        for path, name in code.files.items():
            copy_file(job.location(name), os.path.join(folder, path))
        with imported(code.function, folder, code.modules) as function:
            yield function


def _locate(run: Run, settings: Custom, key: str) -> tuple[Path, dict[str, list[Path]]]:
    """Return the folder that a function is imported from, and the files of the modules there that it needs."""
    top = settings.function.partition(":")[0].partition(".")[0]
    if top == "__main__":
        raise UsageError(f"{key}: workers cannot import __main__. Move the function to a module of its own.")
    spec = PathFinder.find_spec(top, [run.folder]) if storage.is_local(run.folder) else None
    if spec and top in sys.stdlib_module_names:
        raise UsageError(f"{key}: {top} is also a module of Python's own. Give your file another name.")
    spec = spec or find_spec(top)
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    if not place:
        raise UsageError(f"{key}: no module {top} beside the recipe or on Python's path.")
    root = Path(place).parent
    modules = {top: _sources(root, top)}
    pending = [] if _is_installed(root) else list(modules[top])
    while pending:
        for name in _imports(pending.pop(), key) - modules.keys() - sys.stdlib_module_names - {"webtext"}:
            if (root / f"{name}.py").is_file() or (root / name / "__init__.py").is_file() or not find_spec(name):
                modules[name] = _sources(root, name)
                pending += modules[name]
    return root, modules


def _sources(root: Path, module: str) -> list[Path]:
    return [*root.glob(f"{module}.py"), *root.glob(f"{module}/**/*.py")]


def _imports(path: Path, key: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except SyntaxError as error:
        raise UsageError(f"{key}: {path}, line {error.lineno}: {error.msg}") from None
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return {name.partition(".")[0] for name in names} - {"__main__"}


def _is_installed(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages")


def _data_files(run: Run, settings: Custom, root: Path, key: str) -> list[Path]:
    paths = [Path(file.path) for file in run.files(settings.files, f"{key}.files")]
    real_root = root.resolve()
    if _is_installed(root):
        return []
    if outside := [path for path in paths if not path.is_relative_to(real_root)]:
        raise UsageError(f"{key}.files: {outside[0]} is outside {root}, the folder that goes to the workers.")
    return [root / path.relative_to(real_root) for path in paths]
