"""A mixture's experts, as Transformers runs them unless it is told otherwise."""

from typing import Any

import torch

from . import Tensor, tape


def grouped(self: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
    """Each token is copied once for each of its experts, and one grouped product serves all experts."""
    if tape.has_experts_apart():
        return tape.experts_apart(hidden_states, top_k_weights)
    tokens, chosen = top_k_index.shape[0], top_k_index.shape[-1]
    experts = torch.empty(tokens * chosen, dtype=torch.int64)
    order = torch.empty_like(experts)
    rows = hidden_states[torch.empty_like(order)]
    offsets = torch.empty(self.num_experts, dtype=torch.int32)
    name = "gate_up_proj" if self.has_gate else "up_proj"
    result = grouped_product(self, name, rows, experts, offsets)
    if not self.has_gate:
        result = self.act_fn(result)
    elif hasattr(self, "_apply_gate"):
        result = self._apply_gate(result)
    else:
        result = gated(self, result)
    result = grouped_product(self, "down_proj", result, experts, offsets)
    if self.has_post_expert_norm:
        result = self._apply_post_expert_norm(result, experts)
    result = tape.kernel(torch.empty_like(result), [result], [order, result])
    weighted = (result.view(tokens, chosen, -1) * top_k_weights.reshape(tokens, chosen, 1)).sum(1)
    return weighted.to(result.dtype).to(hidden_states.dtype)


def gated(self: Any, both: Tensor) -> Tensor:
    gate, up = both.chunk(2, dim=-1)
    return self.act_fn(gate) * up


def grouped_product(self: Any, name: str, rows: Tensor, experts: Tensor, offsets: Tensor) -> Tensor:
    weight = tape.same(getattr(self, name))
    bias = getattr(self, f"{name}_bias")[experts] if self.has_bias else None
    rows = rows.to(weight.dtype)
    saved = [rows if tape.needs_gradient(weight) else None, weight if tape.needs_gradient(rows) else None]
    result = rows.new_empty(rows.shape[0], weight.shape[2 if self.is_transposed else 1])
    return tape.kernel(result, [rows, weight, bias], [*saved, offsets])
