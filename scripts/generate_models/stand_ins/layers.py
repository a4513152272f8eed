"""torch's layers, under their own names."""

from typing import Any

import torch
from torch.nn import functional

from . import Tensor, block, own_weight, run_own, tape


class Module:
    def __init__(self) -> None:
        pass

    def register_buffer(self, name: str, tensor: Tensor, persistent: bool = True) -> None:
        setattr(self, name, tensor)

    def register_parameter(self, name: str, tensor: Tensor) -> None:
        setattr(self, name, tensor)

    def to(self, *arguments: Any, **keywords: Any) -> Any:
        return self

    def _register_load_state_dict_pre_hook(self, *hook: Any) -> None:
        pass


class Linear:
    def __init__(self, in_features: int, out_features: int, bias: bool = True, dtype: Any = None) -> None:
        self.in_features, self.out_features, self._dtype = in_features, out_features, dtype
        self._own = block("linear", in_features, out_features, bias)
        self.bias = torch.empty(out_features) if bias else None

    @property
    def weight(self) -> Tensor:
        weight = own_weight(self, self.out_features, self.in_features)
        return weight if self._dtype is None else weight.to(self._dtype)

    def forward(self, x: Tensor) -> Tensor:
        return run_own(self, x)


class Conv1D:
    """GPT-2's linear layer."""

    def __init__(self, nf: int, nx: int) -> None:
        self._own = block("linear", nx, nf, True)


class Embedding:
    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: Any = None, **options: Any
    ) -> None:
        self.num_embeddings, self.embedding_dim, self.padding_idx = num_embeddings, embedding_dim, padding_idx
        self._own = block("embedding", num_embeddings, embedding_dim)

    @property
    def weight(self) -> Tensor:
        return own_weight(self, self.num_embeddings, self.embedding_dim)

    def forward(self, ids: Tensor) -> Tensor:
        return run_own(self, ids)


def sizes(size: Any, count: int) -> Any:
    return tuple(size[at] if isinstance(size, list | tuple) else size for at in range(count))


class LayerNorm:
    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 0,
        elementwise_affine: bool = True,
        bias: bool = True,
        **options: Any,
    ) -> None:
        self.normalized_shape, self.eps = sizes(normalized_shape, 1), eps
        self.weight = torch.nn.Parameter(torch.ones(self.normalized_shape)) if elementwise_affine else None
        self.bias = (
            torch.nn.Parameter(torch.ones(self.normalized_shape)) if elementwise_affine and bias else None
        )

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.normalized_shape, self.weight)


class RMSNorm:
    def __init__(self, normalized_shape: Any, eps: float = 0, elementwise_affine: bool = True) -> None:
        self.weight = (
            torch.nn.Parameter(torch.ones(sizes(normalized_shape, 1))) if elementwise_affine else None
        )

    def forward(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x, [], self.weight)


class GroupNorm:
    def __init__(self, num_groups: int, num_channels: int, eps: float = 0, affine: bool = True) -> None:
        self.weight = torch.nn.Parameter(torch.ones(num_channels)) if affine else None
        self.bias = torch.nn.Parameter(torch.ones(num_channels)) if affine else None


class _BatchNorm:
    def __init__(self, num_features: int, **options: Any) -> None:
        self.weight = torch.nn.Parameter(torch.ones(num_features))
        self.bias = torch.nn.Parameter(torch.ones(num_features))


def convolution(
    layer: Any,
    dimensions: int,
    in_channels: int,
    out_channels: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    bias: bool = True,
    **options: Any,
) -> None:
    layer.kernel_size, layer.padding = sizes(kernel_size, dimensions), padding
    layer.weight = torch.nn.Parameter(torch.empty(out_channels, in_channels // groups, *layer.kernel_size))
    layer.bias = torch.nn.Parameter(torch.empty(out_channels)) if bias else None


class Conv1d:
    weight: Tensor
    kernel_size: Any
    padding: int

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        convolution(self, 1, *arguments, **keywords)

    def forward(self, x: Tensor) -> Tensor:
        length = x.shape[2] + 2 * self.padding - self.kernel_size[0] + 1
        return tape.kernel(x.new_empty(x.shape[0], self.weight.shape[0], length), [x, self.weight], [x])


class Conv2d:
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        convolution(self, 2, *arguments, **keywords)


class Conv3d:
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        convolution(self, 3, *arguments, **keywords)


class MultiheadAttention:
    def __init__(self, embed_dim: int, num_heads: int, **options: Any) -> None:
        self.in_proj_weight = torch.nn.Parameter(torch.empty(3 * embed_dim, embed_dim))
        self.in_proj_bias = torch.nn.Parameter(torch.empty(3 * embed_dim))
        self.out_proj = torch.nn.Linear(embed_dim, embed_dim)


class Sequential:
    def __init__(self, *layers: Any) -> None:
        self._count = len(layers)
        for at, layer in enumerate(layers):
            setattr(self, str(at), layer)

    def forward(self, x: Tensor) -> Tensor:
        for at in range(self._count):
            x = getattr(self, str(at))(x)
        return x


class Dropout:
    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.p)


class Identity:
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        return x


class GELU:
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(x)


class ReLU:
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x)


class Softmax:
    def __init__(self, dim: int) -> None:
        pass

    def forward(self, x: Tensor) -> Tensor:
        return x.softmax(-1)


class OnlyInTowers:
    """A layer without parameters whose forward pass is never read."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass


ALIKE = {
    **dict.fromkeys(["SiLU", "Softplus", "LeakyReLU"], GELU),
    **dict.fromkeys(["Sigmoid", "Tanh"], ReLU),
    **dict.fromkeys(["BatchNorm1d", "BatchNorm2d"], _BatchNorm),
    **dict.fromkeys(
        ["AvgPool1d", "AvgPool2d", "AdaptiveAvgPool2d", "Unfold", "Flatten", "PixelShuffle", "MaxPool2d"],
        OnlyInTowers,
    ),
}
