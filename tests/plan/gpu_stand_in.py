"""The worker of scripts/measure_gpu.py on a CPU, whose stand-in for CUDA's counters reports fixed bytes."""

import json
import os
import sys

import measure_gpu_worker
import torch

from support.trainer_ranks import take_cpus_for_gpus

take_cpus_for_gpus()
torch.cuda.mem_get_info = lambda: (6000, 10_000)
torch.cuda.max_memory_allocated = lambda: 2000 + int(os.environ.get("RANK", 0))
torch.cuda.max_memory_reserved = lambda: 3000
torch.cuda.memory_allocated = lambda: 1000


def run_out(*_):
    raise torch.OutOfMemoryError


if not json.loads(sys.argv[1])["checkpointing"]:
    measure_gpu_worker.load = run_out
measure_gpu_worker.main(*sys.argv[1:])
