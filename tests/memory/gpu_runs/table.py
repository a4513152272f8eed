"""The estimate's error on runs from GPUs. An argument names other rows, beside their models.json."""

import json
import statistics
import sys
from collections import Counter
from pathlib import Path

import trainconf as tc

HERE = Path(__file__).parent
LOSSES = {False: "standard", "cross_entropy": "fused", "linear_cross_entropy": "fused-linear"}
STRATEGIES = {"single": "One GPU", "ddp": "DDP", "fsdp": "FSDP 1", "fsdp2": "FSDP 2"}
METHODS = {"full": "all weights", "lora": "LoRA", "qlora": "QLoRA"}
READINGS = {
    "reserved": ("reserved_peak", "reserved_bytes"),
    "process": ("device_used", "device_bytes"),
}


def estimate(run, models):
    keywords = {name: run[name] for name in ("seq_len", "checkpointing", "attention")}
    keywords |= {f"lora_{name}": value for name, value in (run["lora"] or {}).items()}
    keywords |= {name: run.get(name, False) for name in ("padded", "keeps_logits")}
    config = run.get("ds_config")
    if config is None:
        dtype, *mixed = run["precision"].split("-")
        keywords |= {name: run[name] for name in ("micro_batch", "accumulation", "optimizer")}
        keywords |= {name: run.get(name, False) for name in ("fused_layers", "kbit_upcast")}
        keywords |= {"dtype": dtype, "mixed_precision": dtype if mixed else "no"}
        keywords |= {"loss": LOSSES[run["fused_loss"]], "transformers": run["stack"].get("transformers")}
        keywords["quantization"] = run["weights_dtype"] if run["method"] == "qlora" else None
    if run["strategy"].startswith("fsdp"):
        fsdp = {
            "fsdp_version": 2 if run["strategy"] == "fsdp2" else 1,
            "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP",
            "fsdp_offload_params": run["offload"] == "all",
        }
        config = {"distributed_type": "FSDP", "num_processes": run["gpus"], "fsdp_config": fsdp}
    model = models[run["model"]]
    return tc.estimate(
        model, config, world_size=run["gpus"], deepspeed=run["stack"].get("deepspeed"), **keywords
    )


def estimated(path=HERE / "runs.jsonl"):
    """Each run whose length is known, with its estimate."""
    models = json.loads(Path(path).with_name("models.json").read_text())
    runs = map(json.loads, Path(path).read_text().splitlines())
    return [(run, estimate(run, models)) for run in runs if run["seq_exact"]]


def errors(pairs):
    return [ours.allocated / run["bytes"] - 1 for run, ours in pairs if run["metric"] == "allocated_peak"]


def verdicts(pairs, *, failed):
    judged = [(run, ours) for run, ours in pairs if run["gpu_gib"] and (run["metric"] == "oom") == failed]
    return Counter(ours.verdict(int(run["gpu_gib"] * 2**30)) for run, ours in judged)


def row(name, signed):
    median = statistics.median(map(abs, signed))
    return f"| {name} | {len(signed)} | {median:.1%} | {min(signed):+.1%} to {max(signed):+.1%} |"


def tables(pairs):
    """The rows of three tables: the tensors' error, that of the allowances, and the verdicts."""
    groups = {}
    for run, ours in pairs:
        name = f"{STRATEGIES.get(run['strategy'], 'ZeRO')}, {METHODS[run['method']]}"
        groups.setdefault(name, []).append((run, ours))
    lines = [row(name, errors(group)) for name, group in sorted(groups.items()) if errors(group)]
    lines.append(row("All", errors(pairs)))
    for name, (metric, field) in READINGS.items():
        read = [(run["bytes"] if run["metric"] == metric else run.get(field), ours) for run, ours in pairs]
        signed = [getattr(ours, name) / real - 1 for real, ours in read if real]
        lines += [row(f"`{name}`", signed)] if signed else []
    for name, failed in [("Ran", False), ("Ran out of memory", True)]:
        counts = verdicts(pairs, failed=failed)
        lines.append(f"| {name} | {counts['fits']} | {counts['tight']} | {counts['does not fit']} |")
    return lines


if __name__ == "__main__":
    print(*tables(estimated(*sys.argv[1:])), sep="\n")
