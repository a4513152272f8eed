"""Fit a tiny model with DeepSpeed, on GPUs or on the CPU. The sweep examples start it.

torchrun --nproc_per_node 1 train.py --deepspeed base.json
"""

import argparse
import json
import os
from pathlib import Path

import deepspeed
import torch


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--deepspeed", required=True, help="the config file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--result", type=Path, help="where to write the losses")
    options = parser.parse_args()

    if not torch.cuda.is_available():
        # Plain gloo will do, and needs no compiler.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    torch.manual_seed(options.seed)
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
    engine, *_ = deepspeed.initialize(model=model, config=options.deepspeed)

    inputs = torch.randn(engine.train_micro_batch_size_per_gpu(), 8, device=engine.device)
    losses = []
    for _ in range(5 * engine.gradient_accumulation_steps()):
        loss = (engine(inputs) - inputs.sum(1, keepdim=True)).square().mean()
        engine.backward(loss)
        engine.step()
        losses.append(loss.item())

    if engine.global_rank == 0:
        result = {
            "run_id": os.environ.get("TRAINCONF_RUN_ID"),
            "seed": options.seed,
            "stage": int(engine.zero_optimization_stage()),
            "world_size": engine.world_size,
            "accumulation": engine.gradient_accumulation_steps(),
            "first_loss": losses[0],
            "loss": losses[-1],
        }
        print(json.dumps(result))
        if options.result:
            options.result.parent.mkdir(parents=True, exist_ok=True)
            options.result.write_text(json.dumps(result))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
