"""An estimate as text."""

from trainconf._core.memory import format_size
from trainconf._memory import Estimate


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
