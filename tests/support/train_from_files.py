"""One rank: trains a small model from each config file that it is given, and writes rankN.json."""

import json
import sys
from pathlib import Path

import deepspeed
import torch

# Plain gloo needs no compiler.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
deepspeed.init_distributed("gloo")
rank = torch.distributed.get_rank()
results = []
for file in sys.argv[1:]:
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 24), torch.nn.GELU(), torch.nn.Linear(24, 2))
    engine, *_ = deepspeed.initialize(model=model, config=file)
    inputs = torch.randn(4, 8, generator=torch.Generator().manual_seed(rank))
    losses = []
    for _ in range(12):
        loss = (engine(inputs) - inputs[:, :2]).square().mean()
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())
    with torch.no_grad():
        probe = engine(torch.ones(1, 8)).tolist()
    facts = {"stage": engine.zero_optimization_stage(), "accumulation": engine.gradient_accumulation_steps()}
    results.append({**facts, "losses": losses, "probe": probe})
    engine.destroy()
Path(f"rank{rank}.json").write_text(json.dumps(results))
torch.distributed.barrier()
torch.distributed.destroy_process_group()
