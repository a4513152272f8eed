"""An estimate as a bar, with a letter for each part."""

import itertools

from rich.text import Text

from trainconf import Estimate
from trainconf._core.memory import format_size
from trainconf.cli import _drawing

_WIDTH_ALONE = 72
_FREE = "."
# A part's letter tells it apart where there is no colour.
_PARTS = {
    "W": ("weights", "blue"),
    "G": ("gradients", "cyan"),
    "O": ("optimizer states", "magenta"),
    "B": ("buffers", "red"),
    "A": ("saved activations", "green"),
    "T": ("temporaries (logits, recomputation or the step)", "yellow"),
    "R": ("reserve", "bright_black"),
}


def bar(estimate: Estimate, whole: int, width: int) -> Text:
    """A bar whose full width stands for `whole` bytes."""
    buffers, saved = estimate.buckets + estimate.gathered_parameters, estimate.saved_activations
    passing = estimate.peak - estimate.model_states - estimate.reserve
    if estimate.optimizer_step > buffers + estimate.activation_peak:
        buffers = saved = 0
    states = [estimate.weights, estimate.gradients, estimate.optimizer_states]
    sizes = [*states, buffers, saved, passing - buffers - saved, estimate.reserve]
    # Rounding the edges, not the widths, keeps the whole bar true.
    edges = [round(width * total / whole) for total in itertools.accumulate(sizes, initial=0)]
    spans = zip(_PARTS, itertools.pairwise(edges), strict=True)
    parts = [_part(letter, end - start) for letter, (start, end) in spans]
    return Text.assemble(*parts, _FREE * (width - edges[-1]))


def legend(*, colour: bool) -> list[str]:
    """What the letters stand for."""
    keys = [Text.assemble(_part(letter, 1), f" {name}") for letter, (name, _) in _PARTS.items()]
    lines = (keys[:5], [*keys[5:], Text(f"{_FREE} free")])
    return _drawing.render(Text("\n").join(Text("  ").join(line) for line in lines), colour=colour)


def bar_with_legend(estimate: Estimate, gpu_memory: int | None, *, colour: bool) -> list[str]:
    """One wide bar, with a mark where the GPU ends."""
    whole = max(estimate.peak, gpu_memory or 1)
    lines = _drawing.render(bar(estimate, whole, _WIDTH_ALONE), colour=colour)
    if gpu_memory is not None:
        lines.append("^".rjust(round(_WIDTH_ALONE * gpu_memory / whole)) + f" GPU: {format_size(gpu_memory)}")
    return [*lines, *legend(colour=colour)]


def _part(letter: str, width: int) -> tuple[str, str]:
    return letter * width, f"reverse {_PARTS[letter][1]}"
