"""The GPU kernels of hybrid layers, under the names that Transformers calls them by.

Without their packages Transformers falls back on plain torch, which needs several times the memory.
"""

from typing import Any

import torch

from . import Tensor, needs_package, tape

# The tokens that fla's kernels take at a time, and those of Mamba's first scan.
DELTA_CHUNK = 64
SCAN_CHUNK = 2048


def causal_conv1d_forward(conv1d: Any, x: Tensor, *cache: Any, **options: Any) -> Tensor:
    """The kernel applies the activation too, and computes it again in the backward pass."""
    needs_package("causal-conv1d")
    return tape.kernel(torch.empty_like(x), [x, conv1d.weight], [x])


def causal_conv1d_fn(x: Tensor, weight: Tensor, *bias: Any, **options: Any) -> Tensor:
    needs_package("causal-conv1d")
    return tape.kernel(torch.empty_like(x), [x, weight], [x])


def torch_chunk_gated_delta_rule(
    query: Tensor, key: Tensor, value: Tensor, g: Tensor, beta: Tensor, **options: Any
) -> Any:
    """fla's chunked delta rule. It saves one small matrix for each chunk, and computes the states again."""
    needs_package("flash-linear-attention")
    batch, length, heads, size = value.shape
    inputs = [torch.empty_like(query), torch.empty_like(key), value.contiguous(), torch.empty_like(g)]
    matrices = value.new_empty(batch, length, heads, DELTA_CHUNK)
    # The states of all chunks and their gradients, and six tensors like the values, in 16 bits.
    scratch = 2 * batch * length * heads * size * (2 * key.shape[-1] / DELTA_CHUNK + 6)
    saved = [*inputs, beta, matrices]
    return tape.kernel(value.new_empty(value.shape), [query, key, value, g, beta], saved, scratch), None


def chunk_kimi_delta_attention(
    query: Tensor, key: Tensor, value: Tensor, g: Tensor, beta: Tensor, **options: Any
) -> Any:
    """The same with a decay for each element of a key, and a second matrix for each chunk."""
    output, _ = torch_chunk_gated_delta_rule(query, key, value, g, beta)
    return tape.kernel(
        output, [output], [value.new_empty(tape.with_item(value.shape, -1, DELTA_CHUNK))]
    ), None


def scan_scratch(tokens: Any, inner: Any, state_size: Any, groups: Any, chunk_size: Any) -> Any:
    """Mamba 2's backward pass: each chunk's state, its gradient and two products, all in fp32."""
    return 4 * tokens * (2 * inner * state_size / chunk_size + 2 * groups * chunk_size + inner)


def mamba2_split_conv1d_scan_combined(
    joined: Tensor, conv: Tensor, conv_bias: Tensor, dt_bias: Tensor, A: Tensor, **options: Any
) -> Tensor:
    """Mamba 2's convolution, scan, gated norm and output layer. It saves its input and the scan's result."""
    needs_package("mamba-ssm")
    batch, length, _ = joined.shape
    weight = tape.same(options["outproj_weight"])
    hidden, inner = weight.shape
    state_size = (conv.shape[0] - inner) / 2 / options["ngroups"]
    scratch = scan_scratch(batch * length, inner, state_size, options["ngroups"], options["chunk_size"])
    # The convolution's result and the output layer's input are computed again, and each has a gradient.
    scratch += 2 * batch * length * 2 * (conv.shape[0] + inner)
    saved = [joined, joined.new_empty(batch, length, inner)]
    return tape.kernel(joined.new_empty(batch, length, hidden), [joined, weight], saved, scratch)


def mamba2_scan_forward(
    module: Any, x: Tensor, B: Tensor, C: Tensor, dt: Tensor, *cache: Any, **_: Any
) -> Tensor:
    needs_package("mamba-ssm")
    batch, length, inner = x.shape
    scratch = scan_scratch(batch * length, inner, module.ssm_state_size, module.n_groups, module.chunk_size)
    output = x.new_empty(x.shape)
    return tape.kernel(output, [x, B, C, dt], [x, B, C, dt, output], scratch)


def mamba_inner_fn(*arguments: Any, **options: Any) -> None:
    """Left to the separate kernels, which save the convolution's result and the step sizes besides."""


def mamba_scan_forward(
    module: Any, x: Tensor, time_step: Tensor, B: Tensor, C: Tensor, gate: Tensor, *cache: Any, **_: Any
) -> Tensor:
    """Mamba's first scan. It saves its inputs, its result before the gate, and a state for each chunk."""
    needs_package("mamba-ssm")
    batch, inner, length = x.shape
    inputs = [x, time_step, B, C, gate]
    states = torch.empty(batch, inner, (length + SCAN_CHUNK - 1) // SCAN_CHUNK, 2 * B.shape[-1])
    return tape.kernel(torch.empty_like(x), inputs, [*inputs, torch.empty_like(x), states])
