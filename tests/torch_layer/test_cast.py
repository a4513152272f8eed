import collections
import dataclasses
from collections.abc import Mapping, MutableMapping
from types import MappingProxyType, SimpleNamespace

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

import trainconf
from trainconf.torch import cast_floating

Pair = collections.namedtuple("Pair", "x labels")


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    x: torch.Tensor
    labels: torch.Tensor = dataclasses.field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "labels", torch.ones(1))


class Tagged(list):
    def __init__(self, tag, items):
        super().__init__(items)
        self.tag = tag


class ReadOnly(Mapping):
    def __init__(self, name, **items):
        self.name, self._items = name, items

    def __getitem__(self, key):
        return self._items[key]

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return len(self._items)


class Writable(ReadOnly, MutableMapping):
    def __setitem__(self, key, value):
        self._items[key] = value

    def __delitem__(self, key):
        del self._items[key]


class Computed(ReadOnly):
    def __getitem__(self, key):
        return torch.ones(1)


CONTAINERS = {
    "list": (lambda x: [x], lambda c: c[0]),
    "list subclass": (lambda x: Tagged("t", [x]), lambda c: c.tag and c[0]),
    "tuple": (lambda x: ("id", x), lambda c: c[1]),
    "named tuple": (lambda x: Pair(x, None), lambda c: c.x),
    "struct sequence": (lambda x: x.max(0), lambda c: c.values),
    "PackedSequence": (lambda x: pack_sequence([x]), lambda c: c.data),
    "deque": (lambda x: collections.deque([x], maxlen=3), lambda c: c.maxlen and c[0]),
    "dict": (lambda x: {1: {"x": [x]}}, lambda c: c[1]["x"][0]),
    "OrderedDict": (lambda x: collections.OrderedDict(x=x), lambda c: c["x"]),
    "defaultdict": (lambda x: collections.defaultdict(list, x=x), lambda c: c.default_factory and c["x"]),
    "UserDict": (lambda x: collections.UserDict(x=x), lambda c: c["x"]),
    "ChainMap": (lambda x: collections.ChainMap({}, {"x": x}), lambda c: c["x"]),
    "mapping proxy": (lambda x: MappingProxyType({"x": x}), lambda c: c["x"]),
    "read-only Mapping": (lambda x: ReadOnly("n", x=x), lambda c: c.name and c["x"]),
    "MutableMapping": (lambda x: Writable("n", x=x), lambda c: c.name and c["x"]),
    "dataclass": (Frozen, lambda c: c.x),
    "namespace": (lambda x: SimpleNamespace(x=x), lambda c: c.x),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_keeps_the_container_and_leaves_the_original(kind, dtype):
    make, read = CONTAINERS[kind]
    batch = make(torch.tensor([1.5, 2.0]))
    result = cast_floating(batch, dtype)
    assert type(result) is type(batch)
    assert (read(result).dtype, read(batch).dtype) == (dtype, torch.float32)
    assert torch.equal(read(result).float(), read(batch))


def test_transformers_containers():
    from tokenizers import Tokenizer, models
    from transformers import BatchEncoding, BatchFeature
    from transformers.modeling_outputs import BaseModelOutput

    encoding = Tokenizer(models.WordLevel({"a": 0}, unk_token="a")).encode("a")
    batch = BatchEncoding({"input_ids": torch.tensor([[0]]), "weights": torch.ones(1)}, encoding=encoding)
    result = cast_floating(batch, "bf16")
    assert type(result) is BatchEncoding
    assert (result.input_ids.dtype, result.weights.dtype) == (torch.int64, torch.bfloat16)
    assert (result.tokens(0), result.n_sequences, batch.weights.dtype) == (["a"], 1, torch.float32)

    feature = cast_floating(BatchFeature({"pixel_values": torch.ones(1)}), "fp16")
    assert (type(feature), feature.pixel_values.dtype) == (BatchFeature, torch.float16)
    output = cast_floating(BaseModelOutput(last_hidden_state=torch.ones(1)), "fp16")
    assert type(output) is BaseModelOutput
    assert output.last_hidden_state.dtype == output[0].dtype == torch.float16


def test_casts_every_float_and_nothing_else():
    floats = [torch.ones(1, dtype=dtype) for dtype in (torch.float64, torch.float32, torch.bfloat16)]
    assert {tensor.dtype for tensor in cast_floating(floats, "half")} == {torch.float16}
    config = trainconf.Config({"a": 1})
    others = [
        torch.ones(1).long(),
        torch.ones(1).bool(),
        torch.ones(1).cfloat(),
        torch.Size([2]),
        Frozen,
        config,
    ]
    assert all(new is old for new, old in zip(cast_floating(others, "fp16"), others, strict=True))


def test_gradients_flow_through():
    x = torch.ones(2, requires_grad=True)
    cast_floating(x, torch.bfloat16).sum().backward()
    assert x.grad.tolist() == [1, 1]


@pytest.mark.parametrize("skip", ["labels", ["labels"]])
def test_skips_keys_and_fields_at_any_depth(skip):
    x = torch.ones(1)
    result = cast_floating({"labels": [x], "a": [Pair(x, x), Frozen(x)], "x": x}, "fp16", skip=skip)
    pair, frozen = result["a"]
    assert {t.dtype for t in (result["labels"][0], pair.labels, frozen.labels)} == {torch.float32}
    assert {t.dtype for t in (result["x"], pair.x, frozen.x)} == {torch.float16}


def test_overflow_check_names_the_place():
    batch = {"a": [Pair(torch.tensor([1.0, 7e4]), None)]}
    assert cast_floating(batch, "fp16")["a"][0].x[1].isinf()
    with pytest.raises(OverflowError, match=r"batch\['a'\]\[0\]\.x holds 70000"):
        cast_floating(batch, "fp16", check_overflow=True)
    assert cast_floating(batch, "bf16", check_overflow=True)["a"][0].x.isfinite().all()


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
def test_overflow_check_sees_a_mask_and_a_sparse_tensor_but_not_an_old_infinity(dtype):
    mask = torch.tensor([0, torch.finfo(torch.float32).min])
    for tensor in (mask, mask.to_sparse()):
        with pytest.raises(OverflowError):
            cast_floating(tensor, dtype, check_overflow=True)
    assert cast_floating(torch.tensor([-torch.inf, torch.nan]), dtype, check_overflow=True)[0].isinf()


def test_shared_tensors_stay_shared_and_cycles_end():
    x = torch.ones(1)
    batch = {"a": x, "b": [x]}
    batch["b"].append((batch,))
    result = cast_floating(batch, "fp16")
    assert result["a"] is result["b"][0]
    assert result["b"][1][0] is result is not batch


def test_a_mapping_that_cannot_be_rebuilt_is_refused():
    with pytest.raises(TypeError, match="Computed"):
        cast_floating(Computed("n", x=None), "fp16")


@pytest.mark.parametrize("dtype", [torch.int8, "fp8", None])
def test_refuses_other_dtypes(dtype):
    with pytest.raises(trainconf.ConfigError, match=r"^dtype: "):
        cast_floating([], dtype)
