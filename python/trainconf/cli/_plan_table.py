"""The table of `trainconf plan`, with a bar for each plan."""

from collections.abc import Sequence

from rich.text import Text

from trainconf import Plan
from trainconf._core.memory import format_size
from trainconf.cli import _drawing
from trainconf.cli._memory_bars import bar, legend

_BAR_WIDTH = 40


def plan_table(plans: Sequence[Plan], gpu_memory: int, *, is_wide: bool, colour: bool) -> list[str]:
    """A row for each plan, with a bar whose full width is the GPU, and the bars' legend."""
    rows = [_row(number, plan, gpu_memory) for number, plan in enumerate(plans, 1)]
    has_tight = not plans[0].estimate.states_only and any(row["verdict"] == "tight" for row in rows)
    hidden = () if is_wide else ("method", "strategy") if has_tight else ("method", "strategy", "verdict")
    columns = [name for name in rows[0] if name not in hidden]
    cells: list[Sequence[str | Text]] = [columns, *([row[name] for name in columns] for row in rows)]
    return [*_drawing.table(cells, ["right"] * len(columns), colour=colour), "", *legend(colour=colour)]


def _row(number: int, plan: Plan, gpu_memory: int) -> dict[str, str | Text]:
    estimate = plan.estimate
    return {
        "#": str(number),
        "method": plan.method,
        "strategy": plan.strategy,
        "stage": str(plan.stage) if plan.strategy in ("fsdp2", "zero") else "-",
        "offload": plan.offload,
        "checkpoint": "yes" if plan.checkpointing else "no",
        "batch": f"{plan.micro_batch} x {plan.accumulation}",
        "GPU peak": format_size(estimate.peak),
        "verdict": estimate.verdict(gpu_memory),
        "host": format_size(estimate.host_memory) if estimate.host_memory else "-",
        "0" + format_size(gpu_memory).rjust(_BAR_WIDTH - 1): bar(estimate, gpu_memory, _BAR_WIDTH),
    }
