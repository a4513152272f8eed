"""torch's functions and methods. In the forward pass they become steps; before it, only shapes count."""

import ast
from dataclasses import replace
from typing import Any

import torch

from . import python
from .source import definitions
from .stand_ins import operators
from .state import DTYPES, kind_of
from .values import (
    Choice,
    Formula,
    Function,
    Native,
    Special,
    Step,
    Stored,
    Unsupported,
    formula,
    is_plain,
    node_of,
)

NAMESPACES = ("torch", "torch.nn.functional")
# By what their backward pass needs. The core knows each group by one of its members.
POINTWISE = {
    "silu": "silu gelu softplus mish log log1p cos sin abs clamp clip clamp_min logsigmoid erf elu",
    "tanh": "tanh sigmoid relu exp expm1 sqrt rsqrt reciprocal",
    "square": "square pow",
    "scale": "neg floor ceil round sign cumsum tril triu flip roll",
    "copy": "clone",
}
FUNCTIONS = {name: group for group, names in POINTWISE.items() for name in names.split()}
CASTS = {
    "float": torch.float32,
    "bool": torch.bool,
    "long": torch.int64,
    "int": torch.int32,
    "half": torch.half,
}
SYMBOLS = {"add": ast.Add(), "sub": ast.Sub(), "mul": ast.Mult(), "div": ast.Div(), "matmul": ast.MatMult()}
SYMBOLS |= {"bmm": ast.MatMult(), "mm": ast.MatMult(), "multiply": ast.Mult(), "logical_and": ast.BitAnd()}
# The core's own operators, with their parameters. A star takes a shape, as one argument or as many.
PRIMITIVES = {
    "reshape": "*",
    "view": "*",
    "expand": "*",
    "permute": "*",
    "transpose": "dim0 dim1",
    "unsqueeze": "dim",
    "contiguous": "",
    "detach": "",
    "cat": "dim=0",
    "concat": "dim=0",
    "split": "split_size_or_sections dim=0",
}
FILLS = ("empty", "zeros", "ones", "randn", "rand", "full")
DEVICE = torch.device("cuda")


class Tape(Special):
    """`tape.NAME(...)` in a stand-in is the core's operator of that name."""

    def attribute(self, reader: Any, name: str) -> Any:
        sizes = ("with_item", "needs_gradient", "attention", "has_experts_apart", "is_autocast")
        kind = "size" if name in sizes else "any" if name in ("mask", "store") else "tensor"
        return Native(lambda reader, *operands: Step((name, *map(reader.lift, operands)), kind))


def attribute(reader: Any, tensor: Step | Stored, name: str) -> Any:
    if name in ("device", "is_cuda"):
        return DEVICE if name == "device" else True
    if isinstance(tensor, Stored) and name == "shape":
        return tensor.shape
    if isinstance(tensor, Step) and tensor.node == ("attention",):
        raise Unsupported("a method of the attention's name")
    if reader.program is None:
        return (
            tensor if name == "data" else Native(lambda reader, *a, **k: stored_result(name, [tensor, *a], k))
        )
    match name:
        case "shape" | "dtype":
            return Step(({"dtype": "type_of"}.get(name, name), reader.lift(tensor)), "size")
        case "ndim":
            return python.length(reader, attribute(reader, tensor, "shape"))
        case "values" | "indices":
            return Step(("item", reader.lift(tensor), int(name == "indices")))
        case "T" | "mT":
            return Step(("transpose", reader.lift(tensor), -1, -2))
        case "last_hidden_state" | "data":
            return tensor
    if not name.endswith("_"):
        return Native(lambda reader, *a, **k: apply(reader, name, [tensor, *a], k))

    def in_place(reader: Any, *arguments: Any, **keywords: Any) -> Any:
        if name[:-1] in SYMBOLS:
            return python.Changed(reader.arithmetic(SYMBOLS[name[:-1]], tensor, arguments[0], in_place=True))
        return python.Changed(apply(reader, name[:-1], [tensor, *arguments], keywords))

    return Native(in_place)


def function(namespace: Any, name: str) -> Any:
    found = getattr(namespace, name)
    if not callable(found) or isinstance(found, type) or name.startswith(("is_", "get_")):
        return Native(lambda reader, dtype: torch.finfo()) if found is torch.finfo else found
    return Native(lambda reader, *arguments, **keywords: apply(reader, name, list(arguments), keywords))


def apply(reader: Any, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    keywords = {key: value for key, value in keywords.items() if key not in ("device", "requires_grad")}
    arguments = [*([keywords.pop("input")] if "input" in keywords else []), *arguments]
    if arguments and isinstance(arguments[0], Choice):
        return reader.either(
            arguments[0], lambda first: apply(reader, name, [first, *arguments[1:]], keywords)
        )
    if reader.program is None:
        return stored_result(name, arguments, keywords)
    first, rest = arguments[0], arguments[1:]
    if name in FILLS or name.removeprefix("new_") in FILLS:
        sizes = rest if name.startswith("new_") else arguments
        dtype = keywords.get("dtype") or (
            attribute(reader, first, "dtype") if sizes is rest else torch.float32
        )
        return Step(("empty", shape_of(reader, sizes[:1] if "full" in name else sizes), reader.lift(dtype)))
    if name.removesuffix("_like") in FILLS:
        return Step(("empty_like", reader.lift(first), reader.lift(keywords.get("dtype"))))
    if name in FUNCTIONS:
        return Step(("activate", node_of(FUNCTIONS[name]), reader.lift(first)))
    if name in SYMBOLS:
        return reader.arithmetic(SYMBOLS[name], first, rest[0])
    if name in ("to", "type", *CASTS):
        wanted = [
            value for value in (CASTS.get(name), *rest, keywords.get("dtype")) if value not in (None, DEVICE)
        ]
        return Step(("cast", reader.lift(first), reader.lift(wanted[0]))) if wanted else first
    if name == "size":
        shape, dims = attribute(reader, first, "shape"), [*rest, *keywords.values()]
        return reader.item(shape, *dims) if dims else shape
    if name == "dim":
        return attribute(reader, first, "ndim")
    if name in PRIMITIVES:
        return primitive(reader, name, first, rest, keywords)
    if node := definitions(operators).get(name) or definitions(operators).get(f"{name}_of"):
        return reader.invoke(Function(node, operators), arguments, keywords)
    raise Unsupported(f"the operator {name}")


def primitive(reader: Any, name: str, first: Any, rest: list[Any], keywords: dict[str, Any]) -> Step:
    if PRIMITIVES[name] == "*":
        operands = [shape_of(reader, rest)]
    else:
        parameters = [parameter.partition("=") for parameter in PRIMITIVES[name].split()]
        values = rest + [keywords.get(key, int(default or 0)) for key, _, default in parameters[len(rest) :]]
        operands = [reader.lift(value) for value in values]
    name = {"view": "reshape", "concat": "cat"}.get(name, name)
    return Step((name, reader.lift(first), *operands), "any" if name == "split" else "tensor")


def shape_of(reader: Any, sizes: list[Any]) -> Any:
    """The core takes a lone number as a shape of one dimension."""
    return reader.lift(sizes[0] if len(sizes) == 1 else sizes)


def arithmetic(reader: Any, symbol: str, left: Any, right: Any, in_place: bool) -> Any:
    if reader.program is None:
        return stored_result(symbol, [left, right], {})
    if kind_of(left) == kind_of(right) == "size":
        if symbol == "**" and isinstance(right, float):
            # A root of a size is only ever a scale.
            return 1.0
        if symbol == "^":
            return Step(("not", ("==", reader.lift(left), reader.lift(right))), "size")
        return Step((symbol, reader.lift(left), reader.lift(right)), "size")
    if symbol == "**":
        return Step(
            ("activate", node_of("square"), reader.lift(left if isinstance(left, Step | Stored) else right))
        )
    if isinstance(left, tuple | list) or isinstance(right, tuple | list):
        return Step((symbol, reader.lift(left), reader.lift(right)), "any")
    # Which number a tensor is scaled by does not matter, and layers that differ only in that are of one make.
    operands = [2 if isinstance(operand, Formula) else reader.lift(operand) for operand in (left, right)]
    symbol = symbol if symbol in ("+", "-", "*", "/", "matmul") else "+"
    return Step(("in_place", (symbol, *operands)) if in_place else (symbol, *operands))


def item(reader: Any, container: Step | Stored, key: Any) -> Any:
    if reader.program is None:
        keys = key if isinstance(key, tuple) else (key,)
        if not isinstance(container, Stored) or any(key not in (None, slice(None)) for key in keys):
            raise Unsupported("a part of a tensor outside the forward pass")
        sizes = iter(container.shape)
        return replace(container, shape=(*(1 if key is None else next(sizes) for key in keys), *sizes))
    return Step(("item", reader.lift(container), reader.lift(key)), kind_of(container))


def stored_result(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Stored:
    """The shape of what a constructor computes."""
    tensors = [argument for argument in arguments if isinstance(argument, Stored)]
    dtypes = [
        value
        for value in (CASTS.get(name), keywords.get("dtype"), *arguments)
        if isinstance(value, torch.dtype)
    ]
    dtype = DTYPES.get(dtypes[0]) if dtypes else None
    if name in FILLS and is_plain(arguments):
        is_whole = name == "full" or isinstance(arguments[0], tuple | list)
        sizes = arguments[0] if is_whole else arguments
        return Stored(tuple(sizes) if isinstance(sizes, tuple | list) else (sizes,), dtype)
    if name == "linspace":
        return Stored((arguments[2],))
    if name == "normal":
        return Stored(tuple(keywords["size"]))
    if name == "tensor":
        return Stored((len(arguments[0]),) if isinstance(arguments[0], tuple | list) else (), dtype)
    if name == "arange":
        start, stop, step = (0, *arguments, 1) if len(arguments) == 1 else (*arguments, 1)[:3]
        return Stored((formula("ceil", formula("/", formula("-", stop, start), step)),), dtype or "int64")
    if name == "unsqueeze" and tensors and arguments[1] == 0:
        return replace(tensors[0], shape=(1, *tensors[0].shape))
    if name == "expand" and tensors:
        sizes = arguments[1] if isinstance(arguments[1], tuple) else arguments[1:]
        own = (1,) * (len(sizes) - len(tensors[0].shape)) + tensors[0].shape
        return replace(tensors[0], shape=tuple(a if b == -1 else b for a, b in zip(own, sizes, strict=True)))
    if name == "view" and tensors:
        return replace(tensors[0], shape=tuple(arguments[1:]))
    keeps_shape = (*FUNCTIONS, *CASTS, "to", "contiguous", "detach", "bitwise_xor", "+", "-", "*", "/", "**")
    if tensors and (name in keeps_shape or name.endswith(("_", "_like"))):
        widest = max(tensors, key=lambda tensor: len(tensor.shape))
        return Stored(widest.shape, dtype or ("float32" if name == "/" and widest.dtype else widest.dtype))
    raise Unsupported(f"the operator {name} outside the forward pass")
