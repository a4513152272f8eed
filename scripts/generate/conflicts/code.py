"""The modules of one release, and what each name in them stands for."""

import ast
import functools
import re
import warnings
import zipfile
from dataclasses import dataclass

from releases import folder

from ..fetch import Source, archive
from .packages import PACKAGES

Function = ast.FunctionDef | ast.AsyncFunctionDef
# Names that compiled code defines are listed in these files.
_STUBS = {
    "torch": ("torch/_C/__init__.pyi", "torch/_C/_VariableFunctions.pyi"),
    "numpy": ("numpy/__init__.pyi",),
}
# A module with one of these may have names that no statement of it binds.
_MAKES_NAMES = (
    "_LazyModule",
    "\ndef __getattr__",
    "__getattr__, ",
    "__getattr__ = ",
    "globals()",
    "sys.modules[",
)
_COMPOUND = {ast.If, ast.Try, ast.For, ast.While, ast.With, ast.Match}
_LONGEST_CHAIN = 12


@dataclass(frozen=True)
class Found:
    """A module, or the statement in it that binds a name. With `is_opaque`, no more is known of it."""

    module: str
    node: ast.AST | None = None
    is_opaque: bool = False


@dataclass(frozen=True)
class Outline:
    """A module's statements, the last that binds each name on any branch, and its star imports."""

    body: list[ast.stmt]
    bound: dict[str, ast.stmt]
    stars: list[ast.ImportFrom]
    makes_names: bool


def statements(body: list[ast.stmt]) -> list[ast.stmt]:
    """The statements of one scope, on all branches."""
    every = []
    for statement in body:
        every.append(statement)
        if type(statement) in _COMPOUND:
            for part in [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ()), statement]:
                for block in ("body", "orelse", "finalbody"):
                    every += statements(getattr(part, block, []))
    return every


def names_bound(statement: ast.stmt) -> list[str]:
    """The names that a statement itself binds."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [statement.name]
        case ast.Import() | ast.ImportFrom():
            return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
        case ast.Assign([ast.Name(name)]):
            return [name]
        case ast.Assign():
            targets = statement.targets
        case ast.AnnAssign() | ast.AugAssign() | ast.For():
            targets = [statement.target]
        case _:
            return []
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


@functools.lru_cache(maxsize=1500)
def _outline(text: str) -> Outline:
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(text).body
    except SyntaxError:
        return Outline([], {}, [], makes_names=True)
    every = list(statements(body))
    stars = [each for each in every if isinstance(each, ast.ImportFrom) and each.names[0].name == "*"]
    bound: dict[str, ast.stmt] = {}
    for statement in every:
        for name in names_bound(statement):
            # Transformers imports the real class first, and then a dummy for where torch is missing.
            if not (isinstance(statement, ast.ImportFrom) and "dummy" in (statement.module or "")):
                bound[name] = statement
    return Outline(body, bound, stars, any(word in text for word in _MAKES_NAMES))


class Installed:
    """The Python files of a release of DeepSpeed, which has no wheels. The tests install the same folders."""

    def __init__(self, release: str) -> None:
        self._root = folder(release)
        self.paths = [path.relative_to(self._root).as_posix() for path in self._root.rglob("*.py")]

    def text(self, path: str) -> str:
        """One file's text."""
        return (self._root / path).read_text()


class Code:
    """One release of a package."""

    def __init__(self, package: str, release: str) -> None:
        self.package, self.release, self.top = package, release, PACKAGES[package].module
        self._source = Installed(release) if package == "deepspeed" else Source(package, release)
        self._paths: dict[str, str] = {}
        for path in sorted(self._source.paths):
            dotted = path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            if dotted.partition(".")[0] == self.top:
                self._paths[dotted] = path
        self._folders = {dotted.rpartition(".")[0] for dotted in self._paths}
        self._texts: dict[str, str] = {}
        self._outlines: dict[str, Outline] = {}
        self._lineages: dict[Found, list[Found | str]] = {}
        self._members: dict[tuple[str, str], Found | None] = {}

    def has_module(self, module: str) -> bool:
        """Whether it can be imported. A folder needs no `__init__.py` for that."""
        return module in self._paths or module in self._folders

    def modules(self) -> list[str]:
        """Every module that has a file."""
        return list(self._paths)

    def text(self, module: str) -> str:
        """A module's source."""
        if module not in self._texts:
            self._texts[module] = self._source.text(self._paths[module]) if module in self._paths else ""
        return self._texts[module]

    def outline(self, module: str) -> Outline:
        """A module's syntax."""
        if module not in self._outlines:
            self._outlines[module] = _outline(self.text(module))
        return self._outlines[module]

    def source_of(self, module: str, statement: ast.ImportFrom) -> str:
        """The absolute name of the module that a statement of this one imports from."""
        if not statement.level:
            return statement.module or ""
        up = statement.level - self._paths.get(module, "").endswith("__init__.py")
        parts = module.split(".")
        return ".".join([*parts[: len(parts) - up], *filter(None, [statement.module])])

    @functools.cached_property
    def _compiled_names(self) -> set[str]:
        if self.top not in _STUBS:
            return set()
        with zipfile.ZipFile(archive(self.package, self.release)) as wheel:
            return {
                word for path in _STUBS[self.top] for word in re.findall(r"\w+", wheel.read(path).decode())
            }

    def find(self, dotted: str, depth: int = 0) -> Found | None:
        """What an absolute name stands for. None only if this release surely lacks it."""
        top, *names = dotted.split(".")
        found: Found | None = Found(top, is_opaque=top != self.top or depth > _LONGEST_CHAIN)
        for name in names:
            if found is None or found.is_opaque:
                break
            if found.node is None:
                below = f"{found.module}.{name}"
                found = Found(below) if self.has_module(below) else self.member(found.module, name, depth)
            elif isinstance(found.node, ast.ClassDef):
                found = self.attribute(found, name)
            else:
                found = Found(found.module, is_opaque=True)
        return found

    def member(self, module: str, name: str, depth: int = 0) -> Found | None:
        """What a name at the top of a module stands for."""
        if (module, name) not in self._members:
            # Star imports may run in a circle.
            self._members[module, name] = None
            self._members[module, name] = self._member(module, name, depth + 1)
        return self._members[module, name]

    def _member(self, module: str, name: str, depth: int) -> Found | None:
        outline, opaque = self.outline(module), Found(module, is_opaque=True)
        match outline.bound.get(name):
            case ast.ImportFrom() as statement:
                original = next(each.name for each in statement.names if (each.asname or each.name) == name)
                return self.find(f"{self.source_of(module, statement)}.{original}", depth) or opaque
            case ast.Import():
                return opaque
            case None:
                pass
            case statement:
                return Found(module, statement)
        for source in self._star_sources(module, name):
            if not self.has_module(source):
                return opaque
            if found := self.member(source, name, depth):
                return found
        is_made = outline.makes_names and re.search(rf"[\"']{name}[\"']", self.text(module))
        is_compiled = name.startswith("_C") or (module == self.top and name in self._compiled_names)
        # NumPy's compiled code also fills its submodules, such as `dtypes`.
        is_compiled |= module.startswith("numpy.")
        return opaque if is_made or is_compiled or name.startswith("__") else None

    def _star_sources(self, module: str, name: str) -> list[str]:
        if module in ("transformers", "transformers.models"):
            # Reading hundreds of models is slow, and a class's name starts with that of its model's folder.
            folders = (each for each in self._folders if each.startswith("transformers.models."))
            plain = name.lower().replace("_", "")
            near = [each for each in folders if plain.startswith(each.split(".")[2].replace("_", "")[:4])]
            has_models = any("models" in (star.module or "") for star in self.outline("transformers").stars)
            return ["transformers.models.auto", *sorted(near)] if has_models or module != self.top else []
        return [self.source_of(module, star) for star in self.outline(module).stars]

    def lineage(self, found: Found) -> list[Found | str]:
        """A class and its bases. A base from another package, or one that is not understood, is its name."""
        if found in self._lineages:
            return self._lineages[found]
        line = self._lineages[found] = [found]
        for base in found.node.bases if isinstance(found.node, ast.ClassDef) else []:
            first, _, rest = ast.unparse(base).partition(".")
            statement, dotted = self.outline(found.module).bound.get(first), f"{found.module}.{first}"
            if isinstance(statement, ast.ImportFrom):
                original = next(each.name for each in statement.names if (each.asname or each.name) == first)
                dotted = f"{self.source_of(found.module, statement)}.{original}"
            dotted = ".".join(filter(None, [dotted, rest]))
            parent = self.find(dotted)
            is_own = parent and isinstance(parent.node, ast.ClassDef) and parent != found
            line.extend(self.lineage(parent) if parent and is_own else [dotted])
        return line

    def attribute(self, found: Found, name: str) -> Found | None:
        """What a name of a class or of its objects stands for."""
        line = self.lineage(found)
        for each in line:
            if isinstance(each, str):
                return Found(found.module, is_opaque=True)
            for statement in reversed(list(statements(getattr(each.node, "body", [])))):
                if name in names_bound(statement):
                    return Found(each.module, statement)
        modules = [each.module for each in line if isinstance(each, Found)]
        is_named = any(
            re.search(rf"\.{name}\b|[\"']{name}[\"']|def __getattr__", self.text(each)) for each in modules
        )
        return Found(found.module, is_opaque=True) if is_named or name.startswith("__") else None
