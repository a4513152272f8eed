"""Runs on each rank: train with plain torch, alone and under DDP, and record the bytes of the live tensors.

Arguments: a JSON file of cases, and a folder for each rank's results.
"""

import gc
import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import torch
import torch.distributed as dist
from memory.measure import LiveBytes, build_model, make_batch
from torch.nn.parallel import DistributedDataParallel


def train(case):
    peaks = []
    with LiveBytes() as live:
        network = build_model(case["model"], **case["options"])
        is_replica = case["processes"] > 1
        if is_replica:
            network = DistributedDataParallel(network)
        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trainable, **case["optimizer"])
        for _ in range(4):
            gc.collect()
            live.peak = 0
            for left in reversed(range(case["accumulation"])):
                with network.no_sync() if is_replica and left else nullcontext():
                    with torch.autocast("cpu", enabled=case["precision"] == "bf16"):
                        loss = network(**make_batch(case["model"]["vocab_size"], 1, case["seq_len"])).loss
                    loss.backward()
            held = live.now
            optimizer.step()
            optimizer.zero_grad()
            peaks.append(live.peak)
    # The first step creates the optimizer's states, and in the second DDP builds its buckets again.
    return {"held": held, "peak": min(peaks[2:])}


def main(cases, folder):
    dist.init_process_group("gloo")
    gc.freeze()
    results = {name: train(case) for name, case in json.loads(Path(cases).read_text()).items()}
    Path(folder, f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
