"""What Transformers' models share, and what the generator cannot follow in single ones, by its own names."""

from typing import Any

import torch
from torch.nn import functional

from . import Tensor, tape


class PreTrainedModel:
    def __init__(self, config: Any, *arguments: Any, **keywords: Any) -> None:
        self.config = config

    def post_init(self) -> None:
        pass

    def warn_if_padding_and_no_attention_mask(self, *arguments: Any) -> None:
        pass


def slice_logits_to_keep(hidden_states: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    return hidden_states


def tower_layer(self: Any, hidden_states: Tensor, **inputs: Any) -> Tensor:
    """A tower that is told where each image ends takes the patches of all images as one sequence."""
    size = hidden_states.shape[-1]
    result = self.forward(
        hidden_states.reshape(-1, size) if "cu_seqlens" in inputs else hidden_states, **inputs
    )
    return (result[0] if isinstance(result, tuple) else result).reshape(hidden_states.shape)


def get_max_seqlen(*arguments: Any, **keywords: Any) -> None:
    pass


def _get_alibi_slopes(num_heads: int, device: Any) -> Tensor:
    return torch.empty(num_heads)


def scaled_frequencies(config: Any, layer_type: Any = None, **options: Any) -> Any:
    """Every type of rotary scaling has a frequency for each pair of the elements that it turns."""
    rope = config.rope_parameters if layer_type is None else config.rope_parameters[layer_type]
    head_dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    share = 1 if rope["rope_type"] == "proportional" else rope.get("partial_rotary_factor", 1)
    return torch.arange(0, int(head_dim * share), 2, dtype=torch.float32), 1.0


def create_causal_mask(config: Any, inputs_embeds: Tensor, attention_mask: Tensor, **options: Any) -> Tensor:
    return tape.mask(inputs_embeds, attention_mask, None if options.get("allow_is_causal_skip", True) else 0)


def create_sliding_window_causal_mask(
    config: Any, inputs_embeds: Tensor, attention_mask: Tensor, **_: Any
) -> Tensor:
    return tape.mask(inputs_embeds, attention_mask, config.sliding_window)


def create_chunked_causal_mask(
    config: Any, inputs_embeds: Tensor, attention_mask: Tensor, **_: Any
) -> Tensor:
    return tape.mask(inputs_embeds, attention_mask, config.attention_chunk_size)


def create_recurrent_attention_mask(
    config: Any, inputs_embeds: Tensor, attention_mask: Tensor, **_: Any
) -> Tensor:
    return attention_mask


def create_sinusoidal_positions(num_pos: int, dim: int) -> Tensor:
    return torch.empty(num_pos, dim)


def compute_mup_vector(config: Any) -> Tensor:
    return torch.empty(1)


def build_alibi_tensor(attention_mask: Tensor, num_heads: int, dtype: Any) -> Tensor:
    return torch.empty(attention_mask.shape[0] * num_heads, 1, attention_mask.shape[1], dtype=dtype)


def sparsemixer(scores: Tensor, jitter_eps: float, training: bool, top_k: int = 2) -> Any:
    """Phi-MoE's router. Each of two draws saves a mask, the probabilities, the choice and its weight."""
    weights, choices = [], []
    for _ in range(2):
        probabilities = scores.masked_fill(torch.empty_like(scores, dtype=torch.bool), 0).softmax(-1)
        choice = torch.empty(scores.shape[0], 1, dtype=torch.int64)
        weight = probabilities.gather(-1, choice)
        weights.append(tape.kernel(torch.empty_like(weight), [scores, weight], [weight]))
        choices.append(choice)
    return torch.cat(weights, -1), torch.cat(choices, -1)


class AnyClass:
    """These methods take the place of any that has their name."""

    def recomposition_frequencies(self, tables: Tensor) -> Tensor:
        """Each frequency follows time, height or width, and serves two elements."""
        return torch.cat((tables[0], tables[0]), dim=-1)

    def _compute_std_multiplier(self) -> Tensor:
        return torch.empty(())


class StableLmLayerNormPerHead:
    dim: int

    def forward(self, x: Tensor) -> Tensor:
        """Each head has a norm of its own. Together they save what one norm over all heads would."""
        return torch.cat([functional.layer_norm(x, [self.dim], torch.empty(1))], dim=1)


class BloomGelu:
    def forward(self, x: Tensor) -> Tensor:
        """Its backward pass is written out, with four temporaries at most."""
        return tape.kernel(torch.empty_like(x), [x], [x], 8 * x.numel())


class FalconH1Mixer:
    @property
    def mup_vector(self) -> Tensor:
        """The model sets it after it has built its layers."""
        return torch.empty(1)


class Gemma4TextConfig:
    num_hidden_layers: int
    num_kv_shared_layers: int
    layer_types: list[str]

    @property
    def kv_sharing_modes(self) -> list[str | None]:
        """The last layers take their keys and values from the last earlier layer of their type."""
        own = self.num_hidden_layers - self.num_kv_shared_layers
        if self.num_kv_shared_layers == 0:
            return [None] * own
        return [
            "reuse" if at >= own else None if kind in self.layer_types[at + 1 : own] else "store"
            for at, kind in enumerate(self.layer_types)
        ]


class GraniteSWAModel:
    def forward(self: Any, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """It has rotary tables for each base that a layer uses. One set stands for all of them."""
        embedded = self.embed_tokens(input_ids) * self.embedding_multiplier
        masks = {
            "full_attention": create_causal_mask(self.config, embedded, attention_mask),
            "sliding_attention": create_sliding_window_causal_mask(self.config, embedded, attention_mask),
        }
        tables = self.rotary_emb(embedded, torch.arange(embedded.shape[1])[None])
        hidden = embedded
        for at, layer in enumerate(self.layers):
            turns = tables if self.config.layer_rope_theta[at] else None
            hidden = layer(
                hidden, attention_mask=masks[self.config.layer_types[at]], position_embeddings=turns
            )
        return self.norm(hidden)


class Gemma4TextModel:
    def _maybe_slice_kv_shared_inputs(self, *inputs: Any, **keywords: Any) -> Any:
        """Training keeps the logits of all tokens."""
        return inputs[:4]


ALIKE = {
    "Gemma4UnifiedTextConfig": Gemma4TextConfig,
    "Gemma4UnifiedTextModel": Gemma4TextModel,
    "Gemma3nTextConfig": Gemma4TextConfig,
    "GraniteMoeSWAModel": GraniteSWAModel,
}
