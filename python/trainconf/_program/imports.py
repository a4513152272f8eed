"""Finds the repository's modules as Python would, and reads each when one of its names is needed."""

from __future__ import annotations

import ast
import os
import sys

from . import libraries, statements
from .files import UnreadableError
from .reading import MAX_FILES, MAX_TEXT, Reading
from .values import (
    ABSENT,
    ARGV,
    UNKNOWN,
    Conditions,
    External,
    Lazy,
    Module,
    Scope,
    Unknown,
    Value,
    elements,
    force,
)

# A module that has one of these may affect the command line just by being imported.
_SIDE_EFFECTS = (b"argv", b"add_argument", b"parse_args", b"parse_known_args", b"sys.path")


def guess_installed(reading: Reading, folder: str) -> None:
    """Notes where the repository's own packages are, since `pip install -e .` puts them on the path."""
    for root in dict.fromkeys((*reading.files.project_roots(folder), reading.cwd)):
        reading.likely_installed.append(root)
        if "src" in reading.files.names_in(root):
            reading.likely_installed.append(os.path.join(root, "src"))
    if "__init__.py" in reading.files.names_in(folder):
        while "__init__.py" in reading.files.names_in(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        reading.likely_installed.append(folder)


def _find_in(reading: Reading, folders: list[str], name: str, parent: Module | None) -> Module | None:
    full_name = f"{parent.name}.{name}" if parent else name
    bare_folders = []
    reading.spend(len(folders))
    for folder in folders:
        names = reading.files.names_in(folder)
        if name in names:
            inner = os.path.join(folder, name)
            if "__init__.py" in reading.files.names_in(inner):
                return Module(full_name, os.path.join(inner, "__init__.py"), [inner], parent)
            if reading.files.names_in(inner):
                bare_folders.append(inner)
        if f"{name}.py" in names:
            return Module(full_name, os.path.join(folder, f"{name}.py"), [], parent)
    return Module(full_name, "", bare_folders, parent) if bare_folders else None


def _find_top(reading: Reading, name: str) -> Module | None:
    # A repository's own copy of Accelerate or torch declares none of the program's flags.
    if name in sys.stdlib_module_names or name in ("accelerate", "torch"):
        return None
    found = _find_in(reading, reading.search_path, name, None)
    if found and found.file:
        return found
    installed = _find_in(reading, reading.likely_installed, name, None)
    if installed and installed.file and (installed.folders or name not in libraries.TRAINING):
        return installed
    # A folder of configs that is called deepspeed does not hide the installed package.
    if name in libraries.TRAINING:
        return None
    if found and installed and not installed.file:
        found.folders += installed.folders
    return found or installed


def locate(reading: Reading, name: str, parent: Module | None) -> Module | None:
    return _find_in(reading, parent.folders, name, parent) if parent else _find_top(reading, name)


def find(reading: Reading, name: str, parent: Module | None = None) -> Module | None:
    """The repository's module of this dotted name, inside `parent` if one is given."""
    for part in name.split("."):
        full_name = f"{parent.name}.{part}" if parent else part
        module = reading.modules.get(full_name)
        if module is None:
            module = locate(reading, part, parent)
            if module is None:
                return None
            reading.modules[full_name] = module
            _on_first_import(reading, module)
        parent = module
    return parent


def _on_first_import(reading: Reading, module: Module) -> None:
    if not module.file:
        return
    if not reading.search_path_is_known:
        reading.doubt(f"{module.name} is imported after a computed folder was put first in sys.path")
    source = b"" if reading.is_decided else reading.files.source(module.file)
    if isinstance(source, bytes) and any(word in source for word in _SIDE_EFFECTS):
        read(reading, module, reading.conditions)
    else:
        conditions = reading.conditions
        reading.put_off.append(Lazy(lambda: read(reading, module, conditions)))


def read(reading: Reading, module: Module, conditions: Conditions = ()) -> None:
    """Goes through the module's top level, once."""
    if module.started or not module.file:
        return
    module.started = True
    reading.files_read += 1
    if reading.files_read > MAX_FILES:
        raise UnreadableError(f"reading the program takes more than {MAX_FILES} files")
    # Many programs import one module. A program itself is read once, and its result is kept.
    tree = reading.files.tree(module.file, keep=module.name != "__main__")
    if isinstance(tree, str):
        reading.doubt(tree)
        return
    outer, reading.conditions = reading.conditions, conditions
    reading.importing += module.name != "__main__"
    statements.block(reading, module.scope, tree.body)
    reading.importing -= module.name != "__main__"
    reading.conditions = outer


def member(reading: Reading, module: Value, name: str) -> Value:
    """What `from module import name` gives."""
    if type(module) is External:
        full_name = libraries.usual_name(f"{module.name}.{name}")
        if len(full_name) > MAX_TEXT:
            return UNKNOWN
        return ARGV if full_name == "sys.argv" else External(full_name)
    if type(module) is not Module:
        return module
    read(reading, module)
    value = module.scope.names.get(name, ABSENT)
    # `from . import x` in a package's __init__.py is waiting for this very answer.
    if value is not ABSENT and not (type(value) is Lazy and type(force(value)) is Unknown):
        return force(value)
    if submodule := find(reading, name, module):
        return submodule
    if value is not ABSENT:
        return force(value)
    return from_starred_library(module, name) or Unknown(f"{name} was not found in {module.name}")


def from_starred_library(module: Module, name: str) -> Value:
    """A name that only a `from library import *` can have brought, if there was one."""
    starred = module.starred_libraries
    if len(starred) > 1:
        return Unknown(f"{name} may come from any of several imports with *")
    return External(libraries.usual_name(f"{starred[0]}.{name}")) if starred else None


def _absolute(reading: Reading, name: str) -> Value:
    top = libraries.package_of(name)
    if module := find(reading, name):
        return module
    if top in reading.modules and reading.modules[top].file:
        return Unknown(f"the module {name} was not found")
    reading.libraries.add(top)
    return External("typing" if name == "typing_extensions" else name)


def _relative(reading: Reading, importer: Module, level: int, name: str | None) -> Value:
    package = importer if importer.folders else importer.parent
    for _ in range(level - 1):
        package = package and package.parent
    found = find(reading, name, package) if package and name else package
    return found or Unknown(f"the module {'.' * level}{name or ''} was not found")


def import_modules(reading: Reading, scope: Scope, node: ast.Import) -> None:
    for alias in node.names:
        module, top = _absolute(reading, alias.name), libraries.package_of(alias.name)
        if alias.asname is None and top != alias.name:
            module = _absolute(reading, top)
        statements.bind(reading, scope, alias.asname or top, module)


def import_names(reading: Reading, scope: Scope, node: ast.ImportFrom) -> None:
    if node.level:
        module = _relative(reading, scope.module, node.level, node.module)
    else:
        module = _absolute(reading, node.module or "")
    for alias in node.names:
        if alias.name == "*":
            _import_all(reading, scope, module)
        else:
            statements.bind(reading, scope, alias.asname or alias.name, _later(reading, module, alias.name))


def _later(reading: Reading, module: Value, name: str) -> Value:
    if type(module) is not Module:
        return member(reading, module, name)
    if module.folders:
        find(reading, name, module)  # a submodule, which may have side effects
    if module.started and name in module.scope.names:
        return module.scope.names[name]
    return Lazy(lambda: member(reading, module, name))


def _import_all(reading: Reading, scope: Scope, module: Value) -> None:
    if type(module) is not Module:
        name = module.name if type(module) is External else "a missing module"
        scope.module.starred_libraries.append(name)
        if not libraries.is_familiar(name):
            for known, value in scope.names.items():
                if type(value) is External and value.name.startswith(("transformers.", "trl.")):
                    scope.names[known] = Unknown(f"{known} may be replaced by the import of * from {name}")
        return
    read(reading, module)
    names = module.scope.names
    reading.spend(len(names) // 16)
    if "__all__" not in names:
        scope.names.update((name, value) for name, value in names.items() if not name.startswith("_"))
        scope.module.starred_libraries += module.starred_libraries
        return
    listed = elements(force(names["__all__"]))
    if listed is not None and all(type(name) is str for name in listed):
        scope.names.update((name, _later(reading, module, name)) for name in listed)
        return
    for name, value in list(names.items()):
        if not name.startswith("__"):
            scope.names[name] = statements.merge(reading, scope.names.get(name, ABSENT), value)
