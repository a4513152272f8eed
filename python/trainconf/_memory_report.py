"""Estimates and plans as text."""

import itertools
from collections.abc import Sequence

from trainconf._core.memory import format_size
from trainconf._memory import Estimate, Plan

_BAR_WIDTH = 40
_FREE = "."
# A part's letter tells it apart where there is no colour.
_PARTS = {
    "W": ("weights", 34),
    "G": ("gradients", 36),
    "O": ("optimizer states", 35),
    "B": ("ZeRO's buffers", 31),
    "A": ("saved activations", 32),
    "T": ("temporaries (logits, recomputation or the step)", 33),
    "R": ("reserve", 90),
}


def breakdown(estimate: Estimate) -> list[str]:
    """A line for each part of an estimate."""
    rows = [
        ("weights", estimate.weights),
        ("gradients", estimate.gradients),
        ("optimizer states", estimate.optimizer_states),
        ("buckets", estimate.buckets),
        ("gathered parameters", estimate.gathered_parameters),
        ("activation peak", estimate.activation_peak),
        ("  saved activations", estimate.saved_activations),
        ("  logits peak", estimate.logits_peak),
        ("optimizer step, instead of the passes", estimate.optimizer_step),
        ("reserve", estimate.reserve),
        ("peak on each GPU", estimate.peak),
        ("host memory on each node", estimate.host_memory),
    ]
    return [parameter_count(estimate), *(f"{name:38}{format_size(size):>11}" for name, size in rows if size)]


def parameter_count(estimate: Estimate) -> str:
    """The number of parameters, and how many are trained if not all."""
    is_partial = estimate.trainable_parameters < estimate.parameters
    trained = f", {estimate.trainable_parameters:,} of them trained" if is_partial else ""
    return f"{estimate.parameters:,} parameters{trained}"


def table(plans: Sequence[Plan], gpu_memory: int, *, colour: bool) -> list[str]:
    """A row for each plan, with a bar whose full width is the GPU, and the bars' legend."""
    rows = [["#", "stage", "offload", "checkpoint", "batch", "GPU peak", "host"]]
    for number, plan in enumerate(plans, 1):
        checkpointing = "yes" if plan.checkpointing else "no"
        batch = f"{plan.micro_batch} x {plan.accumulation}"
        host = format_size(plan.estimate.host_memory) if plan.estimate.host_memory else "-"
        peak = format_size(plan.estimate.peak)
        rows.append([str(number), str(plan.stage), plan.offload, checkpointing, batch, peak, host])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    scale = "0" + format_size(gpu_memory).rjust(_BAR_WIDTH - 1)
    bars = [scale, *(_bar(plan.estimate, gpu_memory, colour) for plan in plans)]
    lines = ["  ".join([*map(str.rjust, row, widths), bar]) for row, bar in zip(rows, bars, strict=True)]
    keys = [f"{_paint(letter, 1, colour)} {name}" for letter, (name, _) in _PARTS.items()]
    return [*lines, "", "  ".join(keys[:5]), "  ".join([*keys[5:], f"{_FREE} free"])]


def _bar(estimate: Estimate, gpu_memory: int, colour: bool) -> str:
    buffers, saved = estimate.buckets + estimate.gathered_parameters, estimate.saved_activations
    passing = estimate.peak - estimate.model_states - estimate.reserve
    if estimate.optimizer_step > buffers + estimate.activation_peak:
        buffers = saved = 0
    states = [estimate.weights, estimate.gradients, estimate.optimizer_states]
    sizes = [*states, buffers, saved, passing - buffers - saved, estimate.reserve]
    # Rounding the edges, not the widths, keeps the whole bar true.
    edges = [round(_BAR_WIDTH * total / gpu_memory) for total in itertools.accumulate(sizes, initial=0)]
    spans = zip(_PARTS, itertools.pairwise(edges), strict=True)
    filled = "".join(_paint(letter, end - start, colour) for letter, (start, end) in spans)
    return filled + _FREE * (_BAR_WIDTH - edges[-1])


def _paint(letter: str, count: int, colour: bool) -> str:
    return f"\x1b[7;{_PARTS[letter][1]}m{letter * count}\x1b[0m" if colour and count else letter * count
