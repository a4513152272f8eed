"""Cast the floating-point tensors of a batch, whatever holds them."""

from __future__ import annotations

import copy
import dataclasses
from collections import UserDict, UserList, deque
from collections.abc import Hashable, Iterable, Mapping, MutableMapping
from types import MappingProxyType, SimpleNamespace
from typing import Any, TypeVar, cast

import torch

from trainconf._core import build as _native

_Batch = TypeVar("_Batch")
_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def floating_dtype(dtype: torch.dtype | str, keyword: str) -> torch.dtype:
    """The dtype that a name such as `"bf16"` stands for. `keyword` is for the message."""
    if isinstance(dtype, torch.dtype) and dtype.is_floating_point:
        return dtype
    return _DTYPES[_native.dtype_name(str(dtype), keyword)]


def cast_floating(
    batch: _Batch, dtype: torch.dtype | str, *, skip: Iterable[Hashable] = (), check_overflow: bool = False
) -> _Batch:
    """Return `batch` with every floating-point tensor in `dtype`. The argument is not changed.

    Lists, tuples, named tuples, deques, Mappings (Transformers' `BatchEncoding` among them), dataclasses
    and `SimpleNamespace` are entered and keep their types. Anything else is passed on as it is.

    Args:
        batch: A tensor, or containers of them.
        dtype: A floating-point dtype, or its name: `"bf16"`, `"fp16"`, `"fp32"`.
        skip: Keys and field names whose values stay as they are, at any depth.
        check_overflow: Raise `OverflowError` if a finite value would become infinite. It waits for the GPU.
    """
    keys = frozenset([skip] if isinstance(skip, str) else skip)
    return cast("_Batch", _Caster(floating_dtype(dtype, "dtype"), keys, check_overflow).visit(batch, "batch"))


class _Caster:
    def __init__(self, dtype: torch.dtype, skip: frozenset[Hashable], check_overflow: bool) -> None:
        self.dtype = dtype
        self.skip = skip
        self.check_overflow = check_overflow
        # Holding the original keeps its id from being reused by a value that a Mapping makes on demand.
        self.visited: dict[int, tuple[object, Any]] = {}

    def visit(self, value: Any, where: str) -> Any:
        if id(value) in self.visited:
            return self.visited[id(value)][1]
        if isinstance(value, torch.Tensor):
            return self.remember(value, self.tensor(value, where))
        if isinstance(value, Mapping):
            return self.mapping(value, where)
        if isinstance(value, tuple):
            return self.fixed_sequence(value, where)
        if isinstance(value, (list, deque, UserList)):
            return self.sequence(value, where)
        if isinstance(value, SimpleNamespace):
            return self.record(value, list(vars(value)), where)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self.record(value, [field.name for field in dataclasses.fields(value)], where)
        return value

    def remember(self, original: object, result: Any) -> Any:
        """A container is remembered before it is filled, which is what ends a cycle."""
        return self.visited.setdefault(id(original), (original, result))[1]

    def member(self, key: Hashable, value: Any, where: str) -> Any:
        return value if key in self.skip else self.visit(value, where)

    def tensor(self, tensor: torch.Tensor, where: str) -> torch.Tensor:
        if not tensor.is_floating_point() or tensor.dtype == self.dtype:
            return tensor
        result = tensor.to(self.dtype)
        if self.check_overflow and not tensor.is_meta:
            before, after = _stored_values(tensor), _stored_values(result)
            lost = before[before.isfinite() & ~after.float().isfinite()]
            if lost.numel():
                raise OverflowError(
                    f"{where} holds {lost[0].item():g}, beyond the largest {self.dtype} "
                    f"({torch.finfo(self.dtype).max:g}); name its key in skip= or use a wider dtype"
                )
        return result

    def sequence(self, sequence: Any, where: str) -> Any:
        result = self.remember(sequence, copy.copy(sequence))
        for index, item in enumerate(sequence):
            if not isinstance(item, (int, float, str)):  # a list of token ids is long and holds no tensor
                result[index] = self.visit(item, f"{where}[{index}]")
        return result

    def fixed_sequence(self, sequence: Any, where: str) -> Any:
        names = getattr(sequence, "_fields", None) or getattr(sequence, "__match_args__", ())
        if len(names) == len(sequence):
            pairs = zip(names, sequence, strict=True)
            items = [self.member(name, item, f"{where}.{name}") for name, item in pairs]
        else:
            items = [self.visit(item, f"{where}[{index}]") for index, item in enumerate(sequence)]
        if all(new is old for new, old in zip(items, sequence, strict=True)):
            return self.remember(sequence, sequence)
        return self.remember(sequence, getattr(sequence, "_make", type(sequence))(items))

    def record(self, record: Any, names: list[str], where: str) -> Any:
        # A copy, where `dataclasses.replace` would run `__post_init__` again and refuse `init=False` fields.
        result = self.remember(record, copy.copy(record))
        for name in names:
            if hasattr(record, name):
                object.__setattr__(result, name, self.member(name, getattr(record, name), f"{where}.{name}"))
        return result

    def mapping(self, mapping: Any, where: str) -> Any:
        result: Any
        storage: Any
        if isinstance(mapping, (dict, UserDict)):
            result = storage = copy.copy(mapping)
        elif isinstance(mapping, MappingProxyType):
            storage = dict(mapping)
            result = MappingProxyType(storage)
        else:
            return self.remember(mapping, self.other_mapping(mapping, where))
        self.remember(mapping, result)
        for key, old in mapping.items():
            new = self.member(key, old, f"{where}[{key!r}]")
            if new is not old:
                storage[key] = new
        return result

    def other_mapping(self, mapping: Mapping[Any, Any], where: str) -> Any:
        """Rebuild a Mapping whose storage is unknown, and which a shallow copy might therefore share."""
        old = dict(mapping)
        new = {key: self.member(key, value, f"{where}[{key!r}]") for key, value in old.items()}
        if all(new[key] is value for key, value in old.items()):
            return mapping
        result = copy.deepcopy(mapping, {id(value): new[key] for key, value in old.items()})
        stale = [key for key in new if result[key] is not new[key]]
        if not isinstance(result, MutableMapping):
            # Lists are always rebuilt, so only a tensor that was not replaced shows a real failure.
            if any(
                isinstance(old[key], torch.Tensor) and result[key].dtype != new[key].dtype for key in stale
            ):
                raise TypeError(
                    f"{where}: cannot make a {type(mapping).__name__} with other values; pass a dict"
                )
            return result
        for key in stale:
            result[key] = new[key]
        return result


def _stored_values(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach()
    if tensor.is_sparse:
        return tensor.coalesce().values()
    return tensor if tensor.layout == torch.strided and not tensor.is_nested else tensor.values()
