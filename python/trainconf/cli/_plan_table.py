"""The table of `trainconf plan`, with a bar for each plan."""

import itertools
from collections.abc import Sequence

from rich.text import Text

from trainconf import Estimate, Plan
from trainconf._core.memory import format_size
from trainconf.cli import _drawing

_BAR_WIDTH = 40
_FREE = "."
# A part's letter tells it apart where there is no colour.
_PARTS = {
    "W": ("weights", "blue"),
    "G": ("gradients", "cyan"),
    "O": ("optimizer states", "magenta"),
    "B": ("ZeRO's buffers", "red"),
    "A": ("saved activations", "green"),
    "T": ("temporaries (logits, recomputation or the step)", "yellow"),
    "R": ("reserve", "bright_black"),
}


def plan_table(plans: Sequence[Plan], gpu_memory: int, *, colour: bool) -> list[str]:
    """A row for each plan, with a bar whose full width is the GPU, and the bars' legend."""
    scale = "0" + format_size(gpu_memory).rjust(_BAR_WIDTH - 1)
    rows: list[list[str | Text]] = [
        ["#", "stage", "offload", "checkpoint", "batch", "GPU peak", "host", scale]
    ]
    for number, plan in enumerate(plans, 1):
        checkpointing = "yes" if plan.checkpointing else "no"
        batch = f"{plan.micro_batch} x {plan.accumulation}"
        host = format_size(plan.estimate.host_memory) if plan.estimate.host_memory else "-"
        peak, bar = format_size(plan.estimate.peak), _bar(plan.estimate, gpu_memory)
        rows.append([str(number), str(plan.stage), plan.offload, checkpointing, batch, peak, host, bar])
    keys = [Text.assemble(_part(letter, 1), f" {name}") for letter, (name, _) in _PARTS.items()]
    legend = Text("\n").join(Text("  ").join(line) for line in (keys[:5], [*keys[5:], Text(f"{_FREE} free")]))
    lines = _drawing.table(rows, ["right"] * len(rows[0]), colour=colour)
    return [*lines, "", *_drawing.render(legend, colour=colour)]


def _bar(estimate: Estimate, gpu_memory: int) -> Text:
    buffers, saved = estimate.buckets + estimate.gathered_parameters, estimate.saved_activations
    passing = estimate.peak - estimate.model_states - estimate.reserve
    if estimate.optimizer_step > buffers + estimate.activation_peak:
        buffers = saved = 0
    states = [estimate.weights, estimate.gradients, estimate.optimizer_states]
    sizes = [*states, buffers, saved, passing - buffers - saved, estimate.reserve]
    # Rounding the edges, not the widths, keeps the whole bar true.
    edges = [round(_BAR_WIDTH * total / gpu_memory) for total in itertools.accumulate(sizes, initial=0)]
    spans = zip(_PARTS, itertools.pairwise(edges), strict=True)
    parts = [_part(letter, end - start) for letter, (start, end) in spans]
    return Text.assemble(*parts, _FREE * (_BAR_WIDTH - edges[-1]))


def _part(letter: str, width: int) -> tuple[str, str]:
    return letter * width, f"reverse {_PARTS[letter][1]}"
