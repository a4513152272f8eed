import json
import threading
from pathlib import Path

import pytest
import torch

from support.ranks import launch
from trainconf.torch import init_empty_weights

PARAMETERS = 16 * 32 + 32 + 32 * 4 + 4


def test_parameters_are_meta_and_buffers_keep_their_values():
    with init_empty_weights():
        norm = torch.nn.BatchNorm1d(3)
    assert norm.weight.is_meta and norm.weight.requires_grad and norm.weight.is_leaf
    assert norm.running_var.tolist() == [1, 1, 1]
    with init_empty_weights(include_buffers=True):
        assert torch.nn.BatchNorm1d(3).running_var.is_meta


def test_ties_subclasses_and_attributes_survive():
    class Marked(torch.nn.Parameter):
        def __new__(cls, size):
            return super().__new__(cls, torch.ones(size, dtype=torch.bfloat16), requires_grad=False)

    with init_empty_weights():
        first, second = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2, bias=False)
        second.weight = first.weight
        marked = Marked(2)
        marked.tag = "kept"
        first.extra = second.extra = marked
        lazy = torch.nn.LazyLinear(2)
    assert second.weight is first.weight and second.extra is first.extra
    extra = first.extra
    assert (type(extra), extra.tag, extra.dtype, extra.requires_grad) == (
        Marked,
        "kept",
        torch.bfloat16,
        False,
    )
    assert extra.is_meta and lazy.has_uninitialized_params()


def test_ends_with_its_block_and_spares_other_threads():
    made = []
    with pytest.raises(KeyError), init_empty_weights():
        with init_empty_weights():
            pass
        assert torch.nn.Linear(1, 1).weight.is_meta
        thread = threading.Thread(target=lambda: made.append(torch.nn.Linear(1, 1)))
        thread.start()
        thread.join()
        raise KeyError
    assert not made[0].weight.is_meta and not torch.nn.Linear(1, 1).weight.is_meta


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fsdp")
    launch(Path(__file__).with_name("fsdp_ranks.py"), folder)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("case", ["meta", "meta bf16", "preset", "drop-in"])
def test_a_meta_model_trains_sharded_under_fsdp(ranks, case):
    for outcome in (rank[case] for rank in ranks):
        assert (outcome["created_on"], outcome["held"]) == ("meta", PARAMETERS / 2)
        assert outcome["losses"][-1] < outcome["losses"][0]
        assert outcome["output"] == ("torch.bfloat16" if case in ("meta bf16", "preset") else "torch.float32")


def test_the_documented_call_trains_a_transformers_model(ranks):
    for outcome in (rank["transformers"] for rank in ranks):
        assert (outcome["tied"], outcome["norm"], outcome["rotary"]) == (True, [1.0], True)
        assert outcome["spread"] == pytest.approx(0.02, rel=0.2)
        assert outcome["losses"][-1] < outcome["losses"][0]


def test_mixed_init_has_weights_on_rank_0_only_and_trains_like_cpu_init(ranks):
    assert [rank["mixed"]["created_on"] for rank in ranks] == ["cpu", "meta"]
    for rank in ranks:
        assert rank["mixed"]["losses"] == pytest.approx(rank["cpu"]["losses"], abs=1e-5)
