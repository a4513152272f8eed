"""The size of the job."""

import torch

from trainconf import _ranks


def gpu_count() -> int:
    """The number of CUDA or ROCm GPUs that this process can see, 0 if there are none."""
    return torch.cuda.device_count()


def world_size() -> int:
    """The number of processes in the job.

    It is the size of the process group. Before there is one, it is what torchrun, Accelerate, DeepSpeed,
    MPI or Slurm put in the environment, and 1 if none of them started this process.
    """
    return _ranks.world_size() or 1
