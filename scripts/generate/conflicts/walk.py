"""Follows a library's source from where a launch enters it, and notes what is sure to be needed on the way.

A branch is followed only under the cases in which its test is sure to lead there. So nothing is noted behind
a test that is not understood, inside a `try` that catches, or in a function that is not sure to be called.
"""

import ast
from dataclasses import dataclass, field, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .code import Code, Found, Function, names_bound, statements
from .helpers import ROLES, known_call, package_named
from .logic import ALWAYS, FALSE, NEVER, TRUE, Cases, Test, both, either, release_test, setting_test
from .needs import HOOKS, Need
from .packages import BY_MODULE, PACKAGES, setting_names
from .values import Constant, Given, Keywords, Name, Object, Value, VersionOf, compared, truth

_DEEPEST_CALL = 5
# A launch may run these only because another library imports them.
_OPTIONAL = ("trl", "peft", "datasets", "deepspeed", "torchvision", "bitsandbytes")
_SWITCHES = {"ACCELERATE_USE_DEEPSPEED": "deepspeed", "ACCELERATE_USE_FSDP": "fsdp"}


@dataclass
class Notes:
    """What some code needs of other packages, and which modules of its own it imports."""

    needs: dict[tuple[Need, str], Cases] = field(default_factory=dict)
    imports: dict[str, Cases] = field(default_factory=dict)


@dataclass
class Scope:
    """A module or a call that is being followed."""

    module: str
    notes: Notes
    names: dict[str, Value] = field(default_factory=dict)
    # The classes that `super()` may stand for, and the functions on the way here.
    bases: list[Found | str] = field(default_factory=list)
    calls: tuple[ast.AST, ...] = ()
    results: list[Value] = field(default_factory=list)


class Walk:
    """One release that is being followed."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._modules: dict[str, Scope] = {}
        # The names of other packages that this one assigns itself.
        self.patched: set[str] = set()
        self._settings = setting_names(code.package)

    def entered_at(self, dotted: str) -> dict[tuple[Need, str], Cases]:
        """The needs of importing a module or of calling a function, each with the module that has it."""
        notes, found = Notes(), self.code.find(dotted)
        owner = self.code.find(dotted.rpartition(".")[0] or dotted)
        if owner and isinstance(owner.node, ast.ClassDef):
            scope = Scope(owner.module, notes)
            self._import(owner.module, scope, ALWAYS)
            self._note_overrides(owner, scope)
            self._call_method(
                Object(owner), self.code.lineage(owner), dotted.rpartition(".")[2], [], {}, scope, ALWAYS
            )
        elif found and not found.is_opaque:
            scope = Scope(found.module, notes)
            self._import(found.module, scope, ALWAYS)
            self._call_own(found, [], {}, scope, ALWAYS)
        needs, reached, waiting = dict(notes.needs), dict[str, Cases](), list(notes.imports.items())
        while waiting:
            module, path = waiting.pop()
            wider = either(reached.get(module, NEVER) | path)
            if wider != reached.get(module, NEVER):
                reached[module] = wider
                waiting += [
                    (other, both(wider, cases)) for other, cases in self._module(module).notes.imports.items()
                ]
        for module, path in reached.items():
            for key, cases in self._module(module).notes.needs.items():
                needs[key] = either(needs.get(key, NEVER) | both(path, cases))
        return needs

    def _module(self, module: str) -> Scope:
        if module not in self._modules:
            scope = self._modules[module] = Scope(module, Notes())
            self._block(self.code.outline(module).body, scope, ALWAYS)
        return self._modules[module]

    def _note(self, need: Need, scope: Scope, path: Cases) -> None:
        key = (need, scope.module)
        if path:
            known = scope.notes.needs.get(key)
            scope.notes.needs[key] = path if known in (None, path) else either(known | path)

    def _note_foreign(self, kind: str, dotted: str, scope: Scope, path: Cases, detail: str = "") -> None:
        package = BY_MODULE.get(dotted.partition(".")[0])
        if package and package != self.code.package and PACKAGES[package].looked_up:
            self._note(Need(kind, package, dotted, detail), scope, path)

    def _note_overrides(self, owner: Found, scope: Scope) -> None:
        line = self.code.lineage(owner)
        own = {hook: self._method(line, hook) for hook in {"train", *HOOKS, *sum(HOOKS.values(), ())}}
        if "transformers.Trainer" not in line or own["train"]:
            return
        for hook, callers in HOOKS.items():
            found = own[hook]
            if found and isinstance(found[0].node, Function) and not any(own[each] for each in callers):
                taken = found[0].node.args
                if not (taken.vararg or taken.kwarg):
                    parameters = " ".join(each.arg for each in taken.args[1:] + taken.kwonlyargs)
                    place = replace(scope, module=found[0].module)
                    self._note_foreign("override", f"transformers.Trainer.{hook}", place, ALWAYS, parameters)

    def _import(self, dotted: str, scope: Scope, path: Cases) -> None:
        parts = dotted.split(".")
        if parts[0] != self.code.top:
            if (package := BY_MODULE.get(parts[0])) in _OPTIONAL:
                self._note(Need("load", package), scope, path)
            return self._note_foreign("name", dotted, scope, path)
        modules = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
        # A lazy package imports the module of a name only when that name is asked for.
        if not self.code.has_module(dotted) and "_LazyModule" in self.code.text(dotted.rpartition(".")[0]):
            modules += [found.module for found in [self.code.find(dotted)] if found]
        for module in filter(self.code.has_module, modules):
            known = scope.notes.imports.get(module)
            scope.notes.imports[module] = path if known in (None, path) else either(known | path)
        return None

    # Statements. Each function returns the cases in which what follows is sure to be reached.

    def _block(self, body: list[ast.stmt], scope: Scope, path: Cases) -> Cases:
        for at, statement in enumerate(body):
            if not path:
                self._skip(body[at:], scope, path)
                break
            path = self._statement(statement, scope, path)
        return path

    def _skip(self, body: list[ast.stmt], scope: Scope, path: Cases) -> Cases:
        """Forgets what code that is not followed may change."""
        for statement in statements(body):
            for target in statement.targets if isinstance(statement, ast.Assign) else ():
                if isinstance(target, ast.Attribute):
                    self._assign(target, None, scope, NEVER)
            scope.names.update(dict.fromkeys(names_bound(statement)))
            if isinstance(statement, ast.Return):
                scope.results.append(None)
                path = NEVER
        return path

    def _statement(self, node: ast.stmt, scope: Scope, path: Cases) -> Cases:
        match node:
            case ast.Import():
                for alias in node.names:
                    self._import(alias.name, scope, path)
                    first = alias.name.partition(".")[0]
                    scope.names[alias.asname or first] = Name(alias.name if alias.asname else first)
            case ast.ImportFrom():
                source = self.code.source_of(scope.module, node)
                for alias in node.names:
                    dotted = source if alias.name == "*" else f"{source}.{alias.name}"
                    self._import(dotted, scope, path)
                    scope.names[alias.asname or alias.name] = Name(dotted)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                for expression in [*node.decorator_list, *node.args.defaults]:
                    self._value(expression, scope, path)
                self._annotations(node, scope, path)
                scope.names[node.name] = None if scope.calls else Name(f"{scope.module}.{node.name}")
            case ast.ClassDef():
                for expression in [*node.bases, *node.decorator_list]:
                    self._value(expression, scope, path)
                self._block(node.body, replace(scope, names=dict(scope.names)), path)
                scope.names[node.name] = None if scope.calls else Name(f"{scope.module}.{node.name}")
            case ast.Assign(targets, expression):
                value = self._value(expression, scope, path)
                for target in targets:
                    self._assign(target, value, scope, path)
            case ast.AnnAssign(target, _, expression) if expression:
                self._assign(target, self._value(expression, scope, path), scope, path)
            case ast.Expr(expression):
                self._value(expression, scope, path)
            case ast.If():
                return self._branch(node, scope, path)
            case ast.With() if "suppress" not in ast.unparse(node.items[0]):
                return self._block(node.body, scope, path)
            case ast.Try() if all(isinstance(handler.body[-1], ast.Raise) for handler in node.handlers):
                return self._block(node.body + node.orelse + node.finalbody, scope, path)
            case ast.For(ast.Name(name), items) if isinstance(
                known := self._value(items, scope, path), Constant
            ):
                for item in known.value if isinstance(known.value, tuple) else ():
                    scope.names[name] = Constant(item)
                    self._block(node.body, scope, NEVER if _leaves(node.body, ast.Break) else path)
                return self._skip([node], scope, path)
            case ast.Raise():
                # Only a `raise` that the release of another package leads to is a guard.
                self._note(
                    Need("guard", "", detail=str(node.lineno)), scope, frozenset(c for c in path if c.masks)
                )
            case ast.Return(expression):
                scope.results.append(self._value(expression, scope, path) if expression else None)
                return NEVER
            case ast.Continue():
                return NEVER
            case _:
                return self._skip([node], scope, path)
        return path

    def _annotations(self, node: Function, scope: Scope, path: Cases) -> None:
        """Python reads the names in a signature as it defines the function, unless `__future__` says no."""
        if "annotations" in self.code.outline(scope.module).bound:
            return
        written = [node.returns, *(each.annotation for each in node.args.args + node.args.kwonlyargs)]
        for part in (part for each in written if each for part in ast.walk(each)):
            if isinstance(part, ast.Attribute):
                self._value(part, scope, path)

    def _branch(self, node: ast.If, scope: Scope, path: Cases) -> Cases:
        test = truth(self._value(node.test, scope, path))
        if ALWAYS in (test.passes, test.fails):
            return self._block(node.body if test.passes else node.orelse, scope, path)
        first, second = (replace(scope, names=dict(scope.names)) for _ in range(2))
        ends = self._block(node.body, first, both(path, test.passes))
        ends |= self._block(node.orelse, second, both(path, test.fails))
        for name, value in {**first.names, **second.names}.items():
            scope.names[name] = value if first.names.get(name, value) == value else None
        return either(ends) if _leaves([node], ast.Return, ast.Continue) else path

    def _assign(self, target: ast.expr, value: Value, scope: Scope, path: Cases) -> None:
        match target:
            case ast.Name(name):
                scope.names[name] = value
            case ast.Subscript(owner, ast.Constant(str(key))):
                if isinstance(keywords := self._value(owner, scope, NEVER), Keywords):
                    keywords.keys[key] = either(keywords.keys.get(key, NEVER) | path)
                    keywords.values.pop(key, None)
            case ast.Attribute(owner, name):
                if isinstance(patched := self._value(owner, scope, NEVER), Name):
                    self.patched.add(f"{patched.dotted}.{name}")
            case ast.Tuple(parts):
                for part in parts:
                    self._assign(part, None, scope, path)

    # Expressions.

    def _value(self, node: ast.expr, scope: Scope, path: Cases) -> Value:
        match node:
            case ast.Constant(value):
                return Constant(value)
            case ast.Name(name):
                return self._variable(name, scope)
            case ast.Attribute(owner, name):
                return self._attribute(self._value(owner, scope, path), name, scope, path)
            case ast.Call():
                return self._call(node, scope, path)
            case ast.UnaryOp(ast.Not(), operand):
                return truth(self._value(operand, scope, path)).negated()
            case ast.BoolOp(operator, operands):
                is_or, going = isinstance(operator, ast.Or), TRUE
                for operand in operands:
                    test = truth(self._value(operand, scope, both(path, going.passes)))
                    going = going.and_(test.negated() if is_or else test)
                return going.negated() if is_or else going
            case ast.IfExp(condition, first, second):
                test = truth(self._value(condition, scope, path))
                self._value(first, scope, both(path, test.passes))
                self._value(second, scope, both(path, test.fails))
            case ast.Compare(left, [operator], [right]):
                return _switch(node) or compared(
                    self._value(left, scope, path), operator, self._value(right, scope, path)
                )
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                values = [self._value(item, scope, path) for item in items]
                known = tuple(each.value for each in values if isinstance(each, Constant))
                return Constant(known) if len(known) == len(values) and known else None
            case ast.Dict(keys, items):
                pairs = zip(keys, (self._value(item, scope, path) for item in items), strict=True)
                entries = {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
                return Keywords(dict.fromkeys(entries, ALWAYS), entries)
            case ast.Subscript(owner, index):
                table, key = self._value(owner, scope, path), self._value(index, scope, NEVER)
                if isinstance(table, Keywords) and isinstance(key, Constant):
                    return table.values.get(str(key.value))
        return None

    def _variable(self, name: str, scope: Scope) -> Value:
        value = scope.names.get(name)
        if scope.calls and name in ROLES and not isinstance(value, Keywords):
            return ROLES[name]
        if name not in scope.names and scope.calls:
            value = self._module(scope.module).names.get(name)
        return self._resolved(value.dotted) if isinstance(value, Name) else value

    def _resolved(self, dotted: str) -> Value:
        """The value behind an absolute name, where that is a constant or a version."""
        top, _, rest = dotted.partition(".")
        if dotted == "typing.TYPE_CHECKING":
            return FALSE
        if top != self.code.top:
            package = package_named(top)
            return VersionOf(package) if package and rest == "__version__" else Name(dotted)
        found = self.code.find(dotted)
        if found and isinstance(found.node, ast.Assign | ast.AnnAssign):
            if found.node.col_offset and isinstance(found.node.value, ast.Constant):
                owner = self.code.find(dotted.rpartition(".")[0])
                return Constant(found.node.value.value) if owner and owner.node else None
            return self._module(found.module).names.get(next(iter(names_bound(found.node)), ""))
        return Name(dotted)

    def _attribute(self, owner: Value, name: str, scope: Scope, path: Cases) -> Value:
        match owner:
            case Name(dotted):
                self._note_foreign("name", f"{dotted}.{name}", scope, path)
                return self._resolved(f"{dotted}.{name}")
            case VersionOf() if name == "base_version":
                return owner
            case Object(of) if name == "accelerator" and self.code.package != "accelerate":
                return Name("accelerate.Accelerator")
            case Object(of) if getattr(of.node, "name", "").endswith(("Arguments", "Config")):
                return self._attribute(Given(), name, scope, path)
            case Given("") if name in self._settings:
                return Given(name)
        return ROLES.get(name) if scope.calls and (name != "args" or isinstance(owner, Object)) else None

    def _call(self, node: ast.Call, scope: Scope, path: Cases) -> Value:
        arguments = [self._value(each, scope, path) for each in node.args]
        keywords = {each.arg: self._value(each.value, scope, path) for each in node.keywords if each.arg}
        passed = dict.fromkeys(keywords, path)
        for spread in (self._value(each.value, scope, path) for each in node.keywords if not each.arg):
            if isinstance(spread, Keywords):
                passed |= {key: both(path, cases) for key, cases in spread.keys.items()}
        if any(isinstance(each, ast.Starred) for each in node.args):
            arguments = []
        function: Value
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super")), name) if isinstance(
                me := scope.names.get("self"), Object
            ):
                return self._call_method(me, scope.bases, name, arguments, keywords, scope, path, passed)
            case ast.Attribute(inner, name):
                match owner := self._value(inner, scope, path):
                    case Object(of):
                        line = self.code.lineage(of)
                        return self._call_method(owner, line, name, arguments, keywords, scope, path, passed)
                    case Keywords() if name in ("pop", "clear"):
                        owner.keys.clear()
                    case Constant(str(text)) if name == "split" and not arguments:
                        return Constant(tuple(text.split()))
                function = self._attribute(owner, name, scope, path)
            case _:
                function = self._value(node.func, scope, path)
        if not isinstance(function, Name):
            return None
        name = function.dotted.rpartition(".")[2]
        if name in ("require_version", "require_version_core"):
            self._require(arguments[0] if arguments else None, scope, path)
            return None
        found = self.code.find(function.dotted)
        if found and isinstance(found.node, Function) and not arguments and not keywords:
            # The least release that counts as available may be a default.
            defaults = self._defaults(found.node, self._module(found.module))
            arguments = [defaults["min_version"]] if "min_version" in defaults else []
        if result := known_call(name, arguments, keywords):
            return result
        for keyword, cases in passed.items():
            self._note_foreign("keyword", function.dotted, scope, cases, keyword)
        if found and isinstance(found.node, ast.ClassDef):
            for method in ("__init__", "__post_init__"):
                line = self.code.lineage(found)
                self._call_method(Object(found), line, method, arguments, keywords, scope, path)
        return self._call_own(found, arguments, keywords, scope, path) if found else None

    def _require(self, text: Value, scope: Scope, path: Cases) -> None:
        try:
            wanted = Requirement(str(text.value) if isinstance(text, Constant) else "")
        except InvalidRequirement:
            return
        if package := package_named(canonicalize_name(wanted.name)):
            fails = release_test(package, str(wanted.specifier)).fails
            self._note(Need("guard", package, str(wanted.specifier)), scope, both(path, fails))

    def _method(self, line: list[Found | str], name: str) -> tuple[Found, list[Found | str]] | None:
        """The package's own method of that name, with the classes after the one that has it."""
        for at, each in enumerate(line):
            if isinstance(each, str):
                return None
            for node in getattr(each.node, "body", []):
                if isinstance(node, Function) and node.name == name:
                    return Found(each.module, node), line[at + 1 :]
        return None

    def _call_method(
        self,
        me: Object,
        line: list[Found | str],
        name: str,
        arguments: list[Value],
        keywords: dict[str, Value],
        scope: Scope,
        path: Cases,
        passed: dict[str, Cases] | None = None,
    ) -> Value:
        if own := self._method(line, name):
            is_static = "staticmethod" in map(ast.unparse, getattr(own[0].node, "decorator_list", []))
            arguments = arguments if is_static else [me, *arguments]
            return self._call_own(own[0], arguments, keywords, replace(scope, bases=own[1]), path)
        bases = [each for each in line if isinstance(each, str)]
        if len(bases) == 1 and passed is not None:
            self._note_foreign("name", f"{bases[0]}.{name}", scope, path)
            for keyword, cases in passed.items():
                self._note_foreign("keyword", f"{bases[0]}.{name}", scope, cases, keyword)
        return None

    def _defaults(self, node: Function, module: Scope) -> dict[str, Value]:
        pairs = zip(reversed(node.args.args), reversed(node.args.defaults), strict=False)
        return {each.arg: self._value(default, module, NEVER) for each, default in pairs}

    def _call_own(
        self, found: Found, arguments: list[Value], keywords: dict[str, Value], scope: Scope, path: Cases
    ) -> Value:
        node = found.node
        if (
            not isinstance(node, Function)
            or not path
            or node in scope.calls
            or len(scope.calls) > _DEEPEST_CALL
        ):
            return None
        # A generator does not run when it is called.
        if any(
            isinstance(getattr(each, "value", None), ast.Yield | ast.YieldFrom)
            for each in statements(node.body)
        ):
            return None
        parameters = [each.arg for each in node.args.args + node.args.kwonlyargs]
        names: dict[str, Value] = dict.fromkeys(parameters)
        if "mandatory" in parameters:
            names |= self._defaults(node, self._module(found.module))
        names |= dict(zip(parameters, arguments, strict=False)) | keywords
        inner = Scope(found.module, scope.notes, names, scope.bases, (*scope.calls, node))
        self._block(node.body, inner, path)
        return (
            inner.results[0] if len(inner.results) == 1 and isinstance(inner.results[0], Keywords) else None
        )


def _leaves(body: list[ast.stmt], *ways: type[ast.stmt]) -> bool:
    return any(isinstance(each, ways) for each in statements(body))


def _switch(node: ast.Compare) -> Test | None:
    """The test of a variable of the environment that stands for a fact of the launch."""
    if not isinstance(node.left, ast.Call) or not isinstance(node.ops[0], ast.Eq | ast.In):
        return None
    text = ast.unparse(node)
    facts = {**_SWITCHES, "DISABLE_VERSION_CHECK": "$DISABLE_VERSION_CHECK"}
    named = [fact for variable, fact in facts.items() if f"'{variable}'" in text]
    return setting_test(named[0]) if named and "'true'" in ast.unparse(node.comparators[0]) else None
