"""torch's operators that the core does not have itself. A name that Python has too ends in `_of`."""

from typing import Any

import torch

from . import Tensor, tape


def type_as(x: Tensor, other: Tensor) -> Tensor:
    return x.to(other.dtype)


def view_as(x: Tensor, other: Tensor) -> Tensor:
    return x.reshape(other.shape)


def expand_as(x: Tensor, other: Tensor) -> Tensor:
    return x.expand(other.shape)


def t(x: Tensor) -> Tensor:
    return x.transpose(0, 1)


def numel(x: Tensor) -> Any:
    return x.reshape(-1).shape[0]


def squeeze(x: Tensor, dim: int = 0) -> Tensor:
    return x.reshape(tape.with_item(x.shape, dim, ())) if x.shape[dim] == 1 else x


def flatten(x: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    return x.reshape((*x.shape[:start_dim], -1, *x.shape[end_dim:][1:]))


def unflatten(x: Tensor, dim: int, sizes: Any) -> Tensor:
    return x.reshape(tape.with_item(x.shape, dim, sizes))


def chunk(x: Tensor, chunks: int, dim: int = 0) -> Any:
    return x.split(x.shape[dim] / chunks, dim)


def tensor_split(x: Tensor, places: list[int], dim: int) -> Any:
    (place,) = places
    return x.split([place, x.shape[dim] - place], dim)


def unbind(x: Tensor, dim: int) -> Any:
    query, key, value = x.split(1, dim)
    return query.squeeze(dim), key.squeeze(dim), value.squeeze(dim)


def stack(tensors: Any, dim: int = 0) -> Tensor:
    return torch.cat([x.unsqueeze(dim) for x in tensors], dim)


def arange(start: int, end: int | None = None, step: int = 1, dtype: Any = torch.int64) -> Tensor:
    return torch.empty(start if end is None else (end - start) // step, dtype=dtype)


def tensor(data: Any, dtype: Any = torch.float32) -> Tensor:
    return torch.empty((), dtype=dtype)


def repeat(x: Tensor, *times: Any) -> Tensor:
    shape = ((1,) * len(times) + x.shape)[-len(times) :]
    for dim, count in enumerate(times):
        shape = tape.with_item(shape, dim, shape[dim] * count)
    return tape.kernel(x.new_empty(shape), [x], [])


def repeat_interleave(x: Tensor, repeats: int, dim: int) -> Tensor:
    return tape.kernel(x.new_empty(tape.with_item(x.shape, dim, x.shape[dim] * repeats)), [x], [])


def pad(x: Tensor, pad: Any, mode: str = "constant", value: float = 0) -> Tensor:
    shape = x.shape
    for at in range(len(pad) // 2):
        shape = tape.with_item(shape, -1 - at, shape[-1 - at] + pad[2 * at] + pad[2 * at + 1])
    return tape.kernel(x.new_empty(shape), [x], [])


def mean(x: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    return tape.kernel(x.new_empty(tape.with_item(x.shape, dim, 1 if keepdim else ())), [x], [])


def std(x: Tensor, dim: int, keepdim: bool = False, unbiased: bool = True) -> Tensor:
    result = x.new_empty(tape.with_item(x.shape, dim, 1 if keepdim else ()))
    return tape.kernel(result, [x], [x, result])


def sum_of(x: Tensor, dim: int, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return tape.sum(x, tape.with_item(x.shape, dim, 1 if keepdim else ()))


def max_of(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    if dim is None:
        return x.new_empty(())
    if isinstance(dim, torch.Tensor):
        return tape.kernel(torch.empty_like(x), [x, dim], [x, dim])
    values = x.new_empty(tape.with_item(x.shape, dim, 1 if keepdim else ()))
    indices = torch.empty_like(values, dtype=torch.int64)
    return tape.kernel(values, [x], [indices]), indices


def min_of(x: Tensor, dim: Any, keepdim: bool = False) -> Any:
    return x.max(dim, keepdim)


def topk(x: Tensor, k: int, dim: int = -1, sorted: bool = True) -> Any:
    values = x.new_empty(tape.with_item(x.shape, dim, k))
    indices = torch.empty_like(values, dtype=torch.int64)
    return tape.kernel(values, [x], [indices]), indices


def argmax(x: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    return x.detach().max(dim, keepdim)[1]


def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return tape.kernel(x.new_empty(index.shape), [x], [x, index])


def scatter(x: Tensor, dim: int, index: Tensor, src: Any) -> Tensor:
    return tape.kernel(torch.empty_like(x), [x, src], [index])


def copy(x: Tensor, source: Tensor) -> Tensor:
    return source


def masked_fill(x: Tensor, mask: Tensor, value: float) -> Tensor:
    return tape.kernel(x.new_empty(x.shape), [x], [mask])


def where(condition: Tensor, x: Any, y: Any) -> Tensor:
    return tape.kernel(x.detach() + condition, [x, y], [condition])


def softmax(x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    # On a GPU, autocast runs it in fp32.
    x = (x.float() if tape.is_autocast() else x) if dtype is None else x.to(dtype)
    return tape.activate("softmax", x.contiguous())


def norm(x: Tensor, p: float, dim: int, keepdim: bool = False) -> Tensor:
    return x.std(dim, keepdim)


def logsumexp(x: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    return x.std(dim, keepdim)


def normalize(x: Tensor, p: float = 2.0, dim: int = 1, eps: float = 0.0) -> Tensor:
    return x / x.norm(p, dim, True).clamp_min(eps).expand_as(x)


def uniform(x: Tensor, *bounds: float) -> Tensor:
    return x


def dropout(x: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """On the CPU the mask has the input's type. CUDA's takes one byte an element, so this errs high."""
    return x * torch.empty_like(x) if training and p > 0 else x


def linear(x: Tensor, weight: Tensor, bias: Tensor = None) -> Tensor:
    return x @ weight.T


def baddbmm(x: Tensor, batch1: Tensor, batch2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    return batch1 @ batch2


def layer_norm(
    x: Tensor, normalized_shape: Any, weight: Tensor = None, bias: Tensor = None, eps: Any = 0
) -> Tensor:
    # On a GPU, autocast runs it in fp32.
    x = x.float() if tape.is_autocast() else x
    statistics = x.new_empty(tape.with_item(x.shape, -1, 2))
    return tape.kernel(x.new_empty(x.shape), [x, weight], [x, weight, statistics])


def rms_norm(x: Tensor, normalized_shape: Any, weight: Tensor = None, eps: Any = None) -> Tensor:
    """torch's fused kernel for CUDA."""
    scales = torch.empty(tape.with_item(x.shape, -1, 1))
    return tape.kernel(x.new_empty(x.shape), [x, weight], [x, scales])


def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor, **options: Any
) -> Tensor:
    return tape.attend(query, key, value, attn_mask, 1).transpose(1, 2)


def polar(length: Tensor, angle: Tensor) -> Tensor:
    return torch.empty_like(angle, dtype=torch.complex64)


def view_as_complex(x: Tensor) -> Tensor:
    return tape.retype(x, x.shape[:-1], torch.complex64)


def view_as_real(x: Tensor) -> Tensor:
    return tape.retype(x, (*x.shape, 2), torch.float32)
