"""The GPU kernels of hybrid layers, under the names that Transformers calls them by.

Without their packages Transformers falls back on plain torch, which needs several times the memory.
tests/memory/gpu_kernels.py measures the packages themselves.
"""

from typing import Any

import torch

from . import Tensor, needs_package, tape

# The tokens that fla's kernels take at a time, and those of Mamba's first scan.
DELTA_CHUNK = 64
SCAN_CHUNK = 2048


def width(x: Tensor) -> Any:
    return 4 if x.dtype == torch.float32 else 2


def causal_conv1d_forward(conv1d: Any, x: Tensor, *cache: Any, **options: Any) -> Tensor:
    """The kernel applies the activation too, and computes it again in the backward pass."""
    needs_package("causal-conv1d")
    return tape.kernel(torch.empty_like(x), [x, conv1d.weight], [x])


def causal_conv1d_fn(x: Tensor, weight: Tensor, *bias: Any, **options: Any) -> Tensor:
    needs_package("causal-conv1d")
    return tape.kernel(torch.empty_like(x), [x, weight], [x])


def delta_rule(inputs: Any, also_saved: Any, scratch: Any) -> Any:
    """fla's rules save normalized queries and keys, the decays' sums, and a matrix for each chunk.

    The backward pass computes each chunk's state again, and takes `scratch` for each token and head.
    """
    needs_package("flash-linear-attention")
    query, key, value, g, beta = inputs
    batch, length, heads, size = value.shape
    normalized = [torch.empty_like(query), torch.empty_like(key), torch.empty(batch, length, heads, 2)]
    matrices = value.new_empty(batch, length, heads, DELTA_CHUNK)
    saved = [*normalized, value.contiguous(), torch.empty(g.shape), beta, matrices, *also_saved]
    states = 2 * width(value) * ((length + DELTA_CHUNK - 1) // DELTA_CHUNK) * key.shape[-1] * size
    output = value.new_empty(value.shape)
    return tape.kernel(
        output, [query, key, value, g, beta], saved, batch * heads * (states + length * scratch)
    )


def torch_chunk_gated_delta_rule(
    query: Tensor, key: Tensor, value: Tensor, g: Tensor, beta: Tensor, **options: Any
) -> Any:
    """The backward pass has the two halves of the WY form, the new values, and a gradient for each."""
    scratch = width(value) * (2 * key.shape[-1] + 4 * value.shape[-1])
    return delta_rule([query, key, value, g, beta], [], scratch), None


def chunk_kimi_delta_attention(
    query: Tensor, key: Tensor, value: Tensor, g: Tensor, beta: Tensor, **options: Any
) -> Any:
    """A decay for each element of a key, and a second matrix. Most gradients are first made in fp32."""
    matrices = value.new_empty(tape.with_item(value.shape, -1, DELTA_CHUNK))
    scratch = 3 * width(value) * (key.shape[-1] + value.shape[-1]) + 4 * (3 * key.shape[-1] + 2 * DELTA_CHUNK)
    return delta_rule([query, key, value, g, beta], [g.contiguous(), matrices], scratch), None


def scan_scratch(x: Tensor, inner: Any, heads: Any, state_size: Any, groups: Any, chunk_size: Any) -> Any:
    """Mamba 2's backward pass. It has each chunk's state and its gradient in fp32 and in the input's type."""
    batch, length, _ = x.shape
    states = 2 * (4 + width(x)) * inner * state_size
    # In fp32: the product of B and C with its gradient, their own gradients, and sums of the step sizes.
    others = 4 * chunk_size * (2 * groups * (chunk_size + state_size) + heads * (chunk_size / 32 + 6))
    return batch * ((length + chunk_size - 1) // chunk_size) * (states + others)


def mamba2_split_conv1d_scan_combined(
    joined: Tensor, conv: Tensor, conv_bias: Tensor, dt_bias: Tensor, A: Tensor, **options: Any
) -> Tensor:
    """Mamba 2's convolution, scan, gated norm and output layer. It saves its input and the scan's result."""
    needs_package("mamba-ssm")
    batch, length, _ = joined.shape
    weight = tape.same(options["outproj_weight"]).to(joined.dtype)
    hidden, inner = weight.shape
    groups = options["ngroups"]
    state_size = (conv.shape[0] - inner) / 2 / groups
    scratch = scan_scratch(joined, inner, A.shape[0], state_size, groups, options["chunk_size"])
    # The results of the convolution and of the gate are computed again, and each step has a gradient.
    scratch += width(joined) * batch * length * (2 * conv.shape[0] + 4 * inner)
    saved = [joined, weight, joined.new_empty(batch, length, inner), torch.empty(batch, length, groups)]
    return tape.kernel(joined.new_empty(batch, length, hidden), [joined, weight], saved, scratch)


def mamba2_scan_forward(
    module: Any, x: Tensor, B: Tensor, C: Tensor, dt: Tensor, *cache: Any, **_: Any
) -> Tensor:
    needs_package("mamba-ssm")
    sizes = module.num_heads, module.ssm_state_size, module.n_groups, module.chunk_size
    output = x.new_empty(x.shape)
    saved = [x, B, C, dt, output, torch.empty(dt.shape)]
    return torch.cat([tape.kernel(output, [x, B, C, dt], saved, scan_scratch(x, x.shape[-1], *sizes))], 1)


def scan_states(x: Tensor, inner: Any, state_size: Any) -> Any:
    """A state for each chunk, and the decay rates with the powers that they come from, all in fp32."""
    chunks = (x.shape[2] + SCAN_CHUNK - 1) // SCAN_CHUNK
    return [torch.empty(x.shape[0], inner, chunks, 2 * state_size), torch.empty(2, inner, state_size)]


def mamba_inner_fn(
    joined: Tensor,
    conv: Tensor,
    conv_bias: Tensor,
    x_proj: Tensor,
    dt_proj: Tensor,
    out_proj: Tensor,
    *_: Any,
    **__: Any,
) -> Tensor:
    """All of Mamba's mixer after its first layer. The convolution and the step sizes are computed again."""
    needs_package("mamba-ssm")
    needs_package("causal-conv1d")
    joined = joined.contiguous()
    weights = [tape.same(weight).to(joined.dtype) for weight in (x_proj, dt_proj, out_proj)]
    batch, _, length = joined.shape
    hidden, inner = weights[2].shape
    projected = weights[0].shape[0]
    both = projected - weights[1].shape[1]
    results = joined.new_empty(batch, length, projected + both + inner)
    saved = [joined, *weights, results, *scan_states(joined, inner, both / 2)]
    # Those two and the gated result, each with its gradient, and one copy in another order.
    scratch = batch * length * (width(joined) * (7 * inner + hidden + projected + both) + 4 * both)
    return tape.kernel(joined.new_empty(batch, length, hidden), [joined, *weights], saved, scratch)


def mamba_scan_forward(
    module: Any, x: Tensor, time_step: Tensor, B: Tensor, C: Tensor, gate: Tensor, *cache: Any, **_: Any
) -> Tensor:
    """Mamba's first scan. It saves its inputs with the tokens innermost, and its result before the gate."""
    needs_package("mamba-ssm")
    batch, inner, length = x.shape
    inputs = [each.contiguous() for each in (x, time_step, B.transpose(1, 2), C.transpose(1, 2), gate)]
    saved = [*inputs, x.new_empty(x.shape), *scan_states(x, inner, B.shape[-1])]
    # The gradient in that order too, and those of B and C in fp32.
    scratch = batch * length * (width(x) * inner + 8 * B.shape[-1])
    return torch.cat([tape.kernel(x.new_empty(x.shape), inputs, saved, scratch)], 2)
