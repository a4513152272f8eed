"""Python's own functions and methods, on formulas and steps."""

import ast
import contextlib
import copy
import inspect
import math
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from .source import function_of
from .state import kind_of
from .values import (
    MISSING,
    Appended,
    Choice,
    Distinct,
    Formula,
    Module,
    Native,
    Raises,
    Repeated,
    Span,
    Special,
    Step,
    Stored,
    Unreachable,
    Unsupported,
    choose,
    formula,
    has,
    is_constant,
    is_plain,
    negation,
)

WITHOUT_EFFECT = (
    "logger.",
    "warnings.",
    "init.",
    "nn.init.",
    "torch_compilable_check",
    "torch._check",
    "print",
)


@dataclass
class Changed:
    """What a method that changes its object leaves in the object's place, and what it returns."""

    owner: Any
    result: Any = None


def for_real(function: Any, *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except (KeyError, IndexError) as error:
        raise Unreachable(repr(error)) from None
    except Exception as error:
        raise Unsupported(f"{getattr(function, '__name__', function)}: {error}") from None


def is_pure(node: ast.expr) -> bool:
    calls = (ast.unparse(inner.func) for inner in ast.walk(node) if isinstance(inner, ast.Call))
    return all(call in ("isinstance", "hasattr", "getattr") or call.startswith("is_") for call in calls)


def attempt(reader: Any, node: ast.expr) -> Any:
    """The truth of an expression, or None if it has none by itself."""
    try:
        return reader.truth(reader.value(node))
    except (Raises, Unsupported):
        return None


def attempt_call(reader: Any, function: Any) -> None:
    """Reads a function for the checks that it makes, as far as it can be followed."""
    with contextlib.suppress(Raises, Unsupported):
        reader.call(function, [], {})


def entries(value: Any) -> dict[str, Any]:
    """What `**value` passes on."""
    if isinstance(value, Special):
        return {"**": value}
    if not isinstance(value, dict):
        raise Unsupported("keywords that depend on the config")
    return {key: item for key, item in value.items() if item is not MISSING}


def call(reader: Any, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if callee in (copy.copy, copy.deepcopy):
        return arguments[0].copy_of() if hasattr(arguments[0], "copy_of") else arguments[0]
    if callee == dict.fromkeys:
        return as_set(reader, arguments[0])
    home = getattr(callee, "__module__", None) or ""
    if home == "math" and has(arguments, Formula):
        return on_formula(callee, *arguments)
    is_source = inspect.isfunction(callee) and home.startswith(("transformers.", __package__ or ""))
    if is_source and (arguments or keywords) and (function := function_of(callee)):
        return reader.invoke(function, arguments, keywords)
    if callable(callee) and is_constant([arguments, keywords]):
        return for_real(callee, *arguments, **keywords)
    raise Unsupported(f"a call of {getattr(callee, '__name__', type(callee).__name__)}")


def on_formula(function: Any, first: Any, *rest: Any) -> Formula:
    if function in (math.sqrt, math.pow):
        return formula("**", first, *(rest or [0.5]))
    if function is math.log2:
        return formula("/", formula("log", first), math.log(2))
    if function in (math.ceil, math.log) and not rest:
        return formula(function.__name__, first)
    if function is math.floor:
        return formula("int", formula("//", first, 1))
    raise Unsupported(f"math.{function.__name__} of a setting")


def with_item(reader: Any, container: Any, key: Any, value: Any) -> Any:
    match container:
        case dict() if is_constant(key):
            return container | {key: value}
        case list() if isinstance(key, int):
            return [value if at == key % len(container) else item for at, item in enumerate(container)]
        case Appended(is_kept=False) if is_constant(value):
            return Appended(key, True, value)
        case Formula() if key == -1:
            return formula("+", formula("slice", container, None, -1), [value])
        case Step() if isinstance(key, Formula | str):
            reader.emit("put", container.node, reader.lift(key), reader.lift(value))
            return container
        case Step():
            inputs = reader.lift([container, value])
            return Step(("kernel", container.node, inputs, ("list",)), "tensor")
        case Stored():
            return container
        case Special():
            reader.attributes[container, key] = value
            return container
    raise Unsupported(f"an assignment to an item of {type(container).__name__}")


def method(owner: Any, name: str) -> Any:
    def get(reader: Any, key: Any, default: Any = None) -> Any:
        if isinstance(owner, dict) and is_constant(key):
            found = owner.get(key, MISSING)
            return or_default(reader, found, default)
        if isinstance(owner, dict) and not is_plain(owner):
            for own, item in reversed(entries(owner).items()):
                default = reader.branch(
                    formula("==", key, own), lambda item=item: item, lambda rest=default: rest
                )
            return default
        found = formula("get", owner, key)
        return found if default is None else choose(formula("is_null", found), default, found)

    def pop(reader: Any, key: Any, default: Any = None) -> Any:
        if not isinstance(owner, dict):
            raise Unsupported("pop on a setting")
        return Changed({own: item for own, item in owner.items() if own != key}, get(reader, key, default))

    methods: dict[str, Any] = {
        "get": get,
        "pop": pop,
        "copy": lambda reader: owner,
        "append": lambda reader, item: Changed(reader.arithmetic(ast.Add(), owner, [item])),
        "extend": lambda reader, items: Changed(reader.arithmetic(ast.Add(), owner, items)),
        "index": lambda reader, item: formula("position", owner, item),
        "count": lambda reader, item: formula("count", owner, item),
        "lower": lambda reader: owner,
    }
    if isinstance(owner, dict):
        methods |= {
            "update": lambda reader, other=None, **more: Changed(owner | entries(other or {}) | more),
            "setdefault": lambda reader, key, item: Changed({key: item} | owner, owner.get(key, item)),
            "items": lambda reader: list(entries(owner).items()),
            "values": lambda reader: list(entries(owner).values()),
            "keys": lambda reader: list(entries(owner)),
        }
    if name not in methods:
        raise Unsupported(f"the method {name}")
    return Native(methods[name])


def append_once(appended: Appended) -> Native:
    if appended.item is not MISSING:
        raise Unsupported("a loop that appends twice")
    return Native(lambda reader, item: Changed(Appended(item, True)))


def or_default(reader: Any, found: Any, default: Any) -> Any:
    if isinstance(found, Choice) and has(found, type(MISSING)):
        return reader.either(found, lambda found: or_default(reader, found, default))
    return default if found is MISSING else found


def is_there(reader: Any, found: Any) -> Any:
    if isinstance(found, Choice):
        return reader.either(found, lambda found: is_there(reader, found))
    return found is not MISSING


def get_attribute(reader: Any, owner: Any, name: Any, *default: Any) -> Any:
    if not isinstance(name, str):
        raise Unsupported("an attribute whose name depends on the config")
    found = reader.attribute(owner, name)
    return reader.known(or_default(reader, found, *default) if default else found)


def is_instance(reader: Any, value: Any, kinds: Any) -> Any:
    if isinstance(value, Choice):
        return reader.either(value, lambda value: is_instance(reader, value, kinds))
    kinds = kinds if isinstance(kinds, tuple) else getattr(kinds, "__args__", (kinds,))
    kinds = tuple(kind for kind in kinds if isinstance(kind, type))
    match value:
        case Module():
            return issubclass(value.cls, kinds)
        case Step(kind="any") if tuple in kinds or torch.Tensor in kinds:
            return Step(("is_list" if tuple in kinds else "is_tensor", value.node), "size")
        case Step(kind="size"):
            return int in kinds
        case Step() | Stored():
            return torch.Tensor in kinds
        case Formula():
            samples = {"whole": 1, "number": 0.5, "text": "", "list": [], "map": {}}
            names = [name for name, sample in samples.items() if isinstance(sample, kinds)]
            names += ["flag"] * (bool in kinds) + ["list"] * (tuple in kinds and list not in kinds)
            return bool(names) and formula("in", formula("kind", value), names)
        case Special():
            return any(issubclass(kind, transformers.PreTrainedConfig) for kind in kinds)
    return isinstance(value, kinds)


def length(reader: Any, value: Any) -> Any:
    match value:
        case Step():
            return Step(("len", value.node), "size")
        case Repeated(count) | Span(count):
            return count
        case Distinct():
            raise Unsupported("the size of a set")
    return formula("len", value) if isinstance(value, Formula) else for_real(len, value)


def count_up(reader: Any, *bounds: Any) -> Any:
    if is_constant(bounds):
        return list(range(*bounds))
    if len(bounds) == 1:
        return Span(bounds[0], lambda index: index)
    start, stop, step = (*bounds, 1)[:3]
    count = formula("max", 0, formula("ceil", formula("/", formula("-", stop, start), step)))
    return Span(count, lambda index: formula("+", start, formula("*", index, step)))


def zipped(reader: Any, *values: Any, strict: bool = False) -> Any:
    parts = [reader.iterate(value) for value in values]
    if all(isinstance(part, list) for part in parts):
        return list(zip(*parts, strict=False))
    if not all(isinstance(part, Span) for part in parts):
        raise Unsupported("lists of fixed and of open length, side by side")
    return Span(parts[0].count, lambda index: tuple(part.item(index) for part in parts))


def enumerated(reader: Any, value: Any, start: int = 0) -> Any:
    items = reader.iterate(value)
    if isinstance(items, list):
        return list(enumerate(items, start))
    return Span(
        length(reader, items),
        lambda index: (formula("+", index, start) if start else index, items.item(index)),
    )


def as_list(reader: Any, value: Any = ()) -> Any:
    if isinstance(value, Span):
        return reader.collect(value.count, reader.counting(value.count, value.item), True)
    is_kept = isinstance(value, Formula | Step | Repeated | Distinct | Choice)
    return value if is_kept else reader.iterate(value)


def as_set(reader: Any, value: Any = ()) -> Any:
    return Distinct(value) if isinstance(value, Formula) else as_list(reader, value)


def of_numbers(function: Any) -> Native:
    def apply(reader: Any, *values: Any) -> Any:
        if is_constant(values):
            return for_real(function, *values)
        if function in (float, str):
            return values[0]
        if function is bool:
            return negation(negation(reader.truth(values[0])))
        if function is min and 0 in values and has(values, Step):
            return 0
        if has(values, Step):
            is_whole = function is int and kind_of(values[0]) == "size"
            name, values = ("//", (values[0], 1)) if is_whole else (function.__name__, values)
            if name not in ("//", "min", "max") or len(values) != 2:
                raise Unsupported(f"{name} of a tensor")
            return Step((name, *map(reader.lift, values)), "size")
        if function in (min, max) and len(values) != 2:
            raise Unsupported(f"{function.__name__} of a list")
        return formula(function.__name__, *values)

    return Native(apply)


def some(reader: Any, values: Any, wanted: bool) -> Any:
    """Whether the truth of any value is the wanted one."""
    items = reader.iterate(values)
    if isinstance(items, Span):
        falsehood = reader.counting(items.count, lambda index: formula("not", items.item(index)))
        return formula("in", not wanted, reader.collect(items.count, falsehood, True))
    found: Any = False
    for item in reversed(items):
        holds = reader.truth(item) if wanted else negation(reader.truth(item))
        found = reader.branch(holds, lambda: True, lambda rest=found: rest)
    return found


BY_NAME = {
    "getattr": Native(get_attribute),
    "hasattr": Native(lambda reader, owner, name: is_there(reader, reader.attribute(owner, name))),
    "setattr": Native(lambda reader, owner, name, value: reader.set_attribute(owner, name, value)),
    "isinstance": Native(is_instance),
    "len": Native(length),
    "enumerate": Native(enumerated),
    "sorted": Native(as_list),
    "any": Native(lambda reader, values: some(reader, values, True)),
    "all": Native(lambda reader, values: negation(some(reader, values, False))),
    **{function.__name__: of_numbers(function) for function in (min, max, sum, round)},
}
# These are types too, so they keep their names and are replaced when they are called.
TYPES: dict[type, Native] = {
    range: Native(count_up),
    zip: Native(zipped),
    list: Native(as_list),
    tuple: Native(as_list),
    set: Native(as_set),
    dict: Native(
        lambda reader, other=None, **more: (entries(other or {}) | more) if more or not other else other
    ),
    torch.nn.ModuleList: Native(as_list),
    torch.nn.ModuleDict: Native(lambda reader, modules=None: modules or {}),
    **{kind: of_numbers(kind) for kind in (int, float, bool, str)},
}
