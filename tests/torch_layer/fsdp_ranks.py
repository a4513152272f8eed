"""Runs on each rank: creates models as `plan_init` says, trains them under FSDP, and writes the losses."""

import copy
import json
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from transformers import LlamaConfig, LlamaForCausalLM

from trainconf import plan_init
from trainconf.compat.foundry import process_init_device

CPU = torch.device("cpu")


def model_in(context, dtype=torch.float32):
    torch.manual_seed(0)
    with context:
        layers = [torch.nn.Linear(16, 32, dtype=dtype), torch.nn.Tanh(), torch.nn.Linear(32, 4, dtype=dtype)]
    return torch.nn.Sequential(*layers), layers[0].weight.device.type


def train(model, created_on, dtype=torch.float32):
    data = torch.Generator().manual_seed(dist.get_rank())
    x, y = torch.randn(4, 16, generator=data).to(dtype), torch.randn(4, 4, generator=data)
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=1e-2), []
    for _ in range(4):
        output = model(x)
        loss = torch.nn.functional.mse_loss(output.float(), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    held = sum(getattr(p, "_local_tensor", p).numel() for p in model.parameters())
    return {"created_on": created_on, "losses": losses, "held": held, "output": str(output.dtype)}


def first_version(plan, dtype=torch.float32):
    model, device = model_in(plan.context(), dtype)
    return train(FullyShardedDataParallel(model, **plan.fsdp_keywords(model)), device, dtype)


def transformers_model():
    """Its norm has no `reset_parameters`, its head is tied, and its constructor makes a buffer."""
    plan = plan_init("meta", fsdp={"use_orig_params": True})
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    with plan.context():
        model = LlamaForCausalLM(LlamaConfig(vocab_size=64, tie_word_embeddings=True, **sizes))
    rotary = model.model.rotary_emb.inv_freq.clone()
    sharded = FullyShardedDataParallel(model, **plan.fsdp_keywords(model))
    with FullyShardedDataParallel.summon_full_params(sharded):
        outcome = {
            "tied": model.lm_head.weight is model.model.embed_tokens.weight,
            "norm": model.model.norm.weight.unique().tolist(),
            "spread": model.model.layers[0].mlp.up_proj.weight.std().item(),
            "rotary": torch.equal(rotary, model.model.rotary_emb.inv_freq),
        }
    ids, optimizer, losses = torch.arange(16)[None], torch.optim.AdamW(sharded.parameters(), lr=1e-2), []
    for _ in range(3):
        (loss := sharded(input_ids=ids, labels=ids).loss).backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return outcome | {"losses": losses}


def second_version(context):
    """Ranks without weights get rank 0's, which FSDP 1 can do only on a GPU."""
    model, device = model_in(context)
    source = model if device == "cpu" else model_in(plan_init().context())[0]
    weights = copy.deepcopy(source.state_dict()) if dist.get_rank() == 0 else {}
    fully_shard(model.to("meta"), mesh=init_device_mesh("cpu", (dist.get_world_size(),)))
    model.to_empty(device=CPU)
    set_model_state_dict(
        model, weights, options=StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
    )
    return train(model, device)


if __name__ == "__main__":
    dist.init_process_group("gloo", timeout=timedelta(seconds=120))
    pure = {"mixed_precision": "PURE", "sharding_strategy": "FULL_SHARD", "cpu_offload": False}
    outcomes = {
        "cpu": first_version(plan_init("cpu", fsdp={})),
        "meta": first_version(plan_init("meta", fsdp={})),
        "meta bf16": first_version(plan_init("meta", fsdp=pure, master_weights_dtype="BF16"), torch.bfloat16),
        "preset": first_version(plan_init("meta", fsdp={"mixed_precision": "DEFAULT"}, precision="bf16")),
        "transformers": transformers_model(),
        "drop-in": second_version(process_init_device({"init_device": "meta"}, {})),
        "mixed": second_version(plan_init("mixed", fsdp={}).context()),
    }
    Path(sys.argv[1], f"{dist.get_rank()}.json").write_text(json.dumps(outcomes))
    dist.barrier()
    dist.destroy_process_group()
