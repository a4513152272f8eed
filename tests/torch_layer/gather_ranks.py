"""Runs on each rank: gathers in every way, and writes what came of each case."""

import json
import sys
import traceback
from datetime import timedelta
from io import StringIO
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.distributed as dist

import trainconf.torch
from trainconf.compat.compvis import all_gather_my
from trainconf.torch import all_gather

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16]
DTYPES += [torch.float8_e4m3fn, torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64]


def agrees(make, gather=all_gather):
    """Gathering `make(rank)` gives what joining every rank's tensor here gives."""
    parts = [torch.atleast_1d(make(rank)).detach() for rank in range(WORLD)]
    result, expected = gather(make(RANK)), torch.cat(parts)
    assert (result.dtype, result.shape, result.requires_grad) == (expected.dtype, expected.shape, False)
    assert result.tolist() == expected.tolist()


def refused(error, message, tensor, gather=all_gather):
    with pytest.raises(error, match=message):
        gather(tensor)
    agrees(lambda rank: torch.tensor([rank]))  # the group is still in step


def equal_shapes():
    agrees(lambda rank: torch.arange(6.0).view(2, 3) + rank)


def zero_dim():
    agrees(lambda rank: torch.tensor(rank + 0.5))


def uneven_rows():
    agrees(lambda rank: torch.full((rank * 3 + 1, 2), rank))


def empty():
    agrees(lambda rank: torch.ones(rank, 2))
    agrees(lambda rank: torch.ones(0, 2))
    agrees(lambda rank: torch.ones(rank + 1, 0))


def requires_grad():
    agrees(lambda rank: torch.ones(2, requires_grad=True) * rank)


def every_dtype():
    for dtype in DTYPES:
        agrees(lambda rank, dtype=dtype: torch.arange(3 * rank + 3).view(-1, 3).to(dtype))


def odd_strides():
    agrees(lambda rank: (torch.arange(6).view(2, 3) + rank).T)
    agrees(lambda rank: torch.tensor(rank).expand(4))
    agrees(lambda rank: torch.tensor([1 + rank * 1j]).conj())


def subgroup():
    members = [0, WORLD - 1] if WORLD > 2 else [1]
    group = dist.new_group(members)
    if RANK in members:
        assert all_gather(torch.tensor(RANK), group=group).tolist() == members
    else:
        with pytest.raises(ValueError, match="not a member"):
            all_gather(torch.tensor(RANK), group=group)


def other_shape():
    refused(ValueError, r"\(2, 3\).* rank 1 .*\(3, 2\)", torch.ones(3, 2) if RANK == 1 else torch.ones(2, 3))
    refused(ValueError, "rank 1", torch.ones(()) if RANK == 1 else torch.ones(1))
    refused(ValueError, "rank 1", torch.ones([1] * 50 + [2 if RANK == 1 else 1]))


def other_dtype():
    refused(ValueError, "float32.*int32", torch.ones(2, dtype=torch.int32 if RANK == 1 else torch.float32))


def no_tensor():
    refused(TypeError, "rank 1 has a value of type list", [1.0] if RANK == 1 else torch.ones(1))
    refused(TypeError, "rank 0 has a sparse", torch.ones(1).to_sparse() if RANK == 0 else torch.ones(1))
    refused(TypeError, "rank 0 has a meta", torch.ones(1, device="meta"))


def drop_in():
    agrees(lambda rank: torch.full((2, 2), rank), all_gather_my)
    agrees(lambda rank: torch.tensor(rank), all_gather_my)
    refused(ValueError, "rank 1", torch.ones(1, 2 if RANK == 1 else 1), all_gather_my)


def size_and_voice():
    with (
        mock.patch.dict("os.environ", WORLD_SIZE="99", RANK="0"),
        mock.patch("sys.stdout", StringIO()) as out,
    ):
        assert trainconf.torch.world_size() == WORLD
        trainconf.log_config({"a": 1})
    assert out.getvalue() == ("a: 1\n" if RANK == 0 else "")


CASES = [equal_shapes, zero_dim, uneven_rows, empty, requires_grad, every_dtype, odd_strides, subgroup]
CASES += [other_shape, other_dtype, no_tensor, drop_in, size_and_voice]

if __name__ == "__main__":
    dist.init_process_group("gloo", timeout=timedelta(seconds=120))
    RANK, WORLD = dist.get_rank(), dist.get_world_size()
    outcomes = {}
    for case in CASES:
        try:
            case()
            outcomes[case.__name__] = "ok"
        except (Exception, pytest.fail.Exception):
            outcomes[case.__name__] = traceback.format_exc()
    Path(sys.argv[1], f"{RANK}.json").write_text(json.dumps(outcomes))
    dist.barrier()
    dist.destroy_process_group()
