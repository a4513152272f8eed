"""Runs on each rank: train under real DeepSpeed and record the bytes of the tensors that are alive.

Arguments: a JSON file of cases, and a folder for each rank's results.
"""

import gc
import json
import os
import sys
from pathlib import Path

import deepspeed
import torch
import torch.distributed as dist
from memory.measure import LiveBytes, build_model, make_batch

# Plain gloo needs no compiler.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


def start_engine(case):
    network = build_model(case["model"], **case["options"])
    trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
    # The Trainer's default, which keeps no temporaries.
    optimizer = None if "optimizer" in case["config"] else torch.optim.AdamW(trainable, fused=True)
    return deepspeed.initialize(
        model=network, optimizer=optimizer, model_parameters=trainable, config=case["config"]
    )[0]


def train(case):
    steps = []
    with LiveBytes() as live:
        engine = start_engine(case)
        accumulation = engine.gradient_accumulation_steps()
        shape = case["model"]["vocab_size"], engine.train_micro_batch_size_per_gpu(), case["seq_len"]
        for _ in range(4):
            gc.collect()
            seen = {"backward": 0}
            steps.append(seen)
            for micro_step in range(accumulation):
                live.peak = 0
                engine.backward(engine(**make_batch(*shape)).loss)
                seen["backward"] = max(seen["backward"], live.peak)
                # Gloo's threads keep a collective's tensors until they get the next one.
                dist.barrier()
                dist.barrier()
                if micro_step == 0:
                    seen["held"] = live.now
                live.peak = 0
                engine.step()
                seen["step"] = live.peak
    engine.destroy()
    # The first step creates the optimizer's states, and ZeRO-3 prefetches only after it.
    # In a later one a gloo thread may be slow to let go of a tensor. That only ever adds bytes,
    # so the least figure is the true one.
    return {phase: min(step[phase] for step in steps[1:]) for phase in seen}


def main(cases, folder):
    deepspeed.init_distributed("gloo")
    # Spares each collection a walk through the libraries' own objects.
    gc.freeze()
    results = {name: train(case) for name, case in json.loads(Path(cases).read_text()).items()}
    Path(folder, f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
