"""An all-gather whose ranks agree on what they send before they send it."""

from __future__ import annotations

import hashlib
import math
import struct
from typing import NamedTuple

import torch
import torch.distributed as dist

from trainconf import _ranks

# Rows, a digest of what must match, and a description for messages. The size is fixed, because a
# collective over buffers of different sizes hangs or aborts the process.
_HEADER = struct.Struct("<q16s104s")
_UNUSABLE = -1


class _Offer(NamedTuple):
    rows: int
    layout: bytes
    description: str


def all_gather(tensor: torch.Tensor, *, group: dist.ProcessGroup | None = None) -> torch.Tensor:
    """Join every rank's tensor on dimension 0, in rank order.

    The first dimension may differ between ranks, and a 0-dim tensor counts as one row. The result is
    detached and lies on the device of `tensor`. Without a process group, `tensor` itself is returned.

    Raises:
        ValueError: on every rank, if the dtypes, the kinds of device or the other dimensions differ.
        TypeError: on every rank, if one of them passes anything but a dense tensor with data.
    """
    if _ranks.distributed() is None:
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"all_gather takes a tensor, got {type(tensor).__name__}")
        return tensor
    if dist.get_rank(group) < 0:
        raise ValueError(f"all_gather: rank {dist.get_rank()} is not a member of the given group")

    rows = _agree_on_rows(tensor, group)
    row_shape = tensor.shape[1:]
    padded_shape = (max(rows), *row_shape)
    size = math.prod(padded_shape) * tensor.element_size()
    if size == 0:
        return torch.empty((sum(rows), *row_shape), dtype=tensor.dtype, device=tensor.device)

    # Every backend carries bytes, whereas each lacks some dtypes.
    sent = torch.zeros(size, dtype=torch.uint8, device=_carrier(group, tensor.device))
    sent.view(tensor.dtype).view(padded_shape)[: rows[dist.get_rank(group)]].copy_(tensor.detach())
    received = _exchange(sent, group)
    parts = [part[: count * size // max(rows)] for part, count in zip(received, rows, strict=True)]
    return torch.cat(parts).view(tensor.dtype).view(sum(rows), *row_shape).to(tensor.device)


def _agree_on_rows(tensor: object, group: dist.ProcessGroup | None) -> list[int]:
    """Each rank's number of rows. All ranks see the same offers, so all of them raise or none does."""
    offers = _exchange_offers(tensor, group)
    for rank, offer in enumerate(offers):
        if offer.rows == _UNUSABLE:
            raise TypeError(f"all_gather takes a dense tensor, but rank {rank} has {offer.description}")
    for rank, offer in enumerate(offers):
        if offer.layout != offers[0].layout:
            raise ValueError(
                "all_gather needs the same dtype, kind of device and shape after dimension 0 on every rank, "
                f"but rank 0 has {offers[0].description} and rank {rank} has {offer.description}"
            )
    return [offer.rows for offer in offers]


def _exchange_offers(tensor: object, group: dist.ProcessGroup | None) -> list[_Offer]:
    own = _offer(tensor)
    header = bytearray(_HEADER.pack(own.rows, own.layout, own.description.encode()))
    # Ranks may hold different kinds of device, so the group alone decides which kind carries the header.
    kinds = _device_kinds(group)
    kind = "cpu" if "cpu" in kinds else kinds[0]
    device = torch.device(kind)
    if isinstance(tensor, torch.Tensor) and tensor.device.type == kind:
        device = tensor.device
    received = _exchange(torch.frombuffer(header, dtype=torch.uint8).to(device), group)
    fields = (_HEADER.unpack(bytes(part.tolist())) for part in received)
    return [
        _Offer(rows, layout, text.rstrip(b"\0").decode(errors="replace")) for rows, layout, text in fields
    ]


def _offer(tensor: object) -> _Offer:
    if not isinstance(tensor, torch.Tensor):
        return _Offer(_UNUSABLE, b"", f"a value of type {type(tensor).__name__}")
    for kind, unusable in (
        ("nested", tensor.is_nested),
        ("sparse", tensor.layout != torch.strided),
        ("quantized", tensor.is_quantized),
        ("meta", tensor.is_meta),
        ("distributed", hasattr(tensor, "device_mesh")),
    ):
        if unusable:
            return _Offer(_UNUSABLE, b"", f"a {kind} tensor")
    layout = repr((tensor.dtype, tensor.device.type, tensor.dim(), tuple(tensor.shape[1:])))
    return _Offer(
        rows=len(tensor) if tensor.dim() else 1,
        layout=hashlib.blake2b(layout.encode(), digest_size=16).digest(),
        description=f"{tensor.dtype} of shape {tuple(tensor.shape)} on {tensor.device.type}",
    )


def _exchange(sent: torch.Tensor, group: dist.ProcessGroup | None) -> list[torch.Tensor]:
    received = [torch.empty_like(sent) for _ in range(dist.get_world_size(group))]
    dist.all_gather(received, sent, group=group)
    return received


def _device_kinds(group: dist.ProcessGroup | None) -> list[str]:
    """The kinds of device that the group has a backend for, from text such as `cpu:gloo,cuda:nccl`."""
    return [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]


def _carrier(group: dist.ProcessGroup | None, device: torch.device) -> torch.device:
    kinds = _device_kinds(group)
    return device if device.type in kinds else torch.device(kinds[0])
