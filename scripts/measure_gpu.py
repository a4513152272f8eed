"""Measure the memory of a matrix of training runs on this machine's GPUs, to hold the estimate against.

Each run trains a model with random weights for three steps under the Trainer, in processes of its own, and
adds a row to OUT/gpu_runs.jsonl, or under FSDP 2 to OUT/gpu_runs_fsdp2.jsonl. A run that has a row is
skipped, so the script can be started again.
"""

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from typing import Any

import trainconf

WORKER = Path(__file__).with_name("measure_gpu_worker.py")
MODEL = Path(__file__).parents[1] / "examples/models/llama-3.2-3b"
STRATEGIES = ["single", "ddp", "fsdp", "fsdp2", "zero1", "zero2", "zero3"]
PACKAGES = ["accelerate", "bitsandbytes", "deepspeed", "peft", "torch", "transformers"]
LORA = {"rank": 16, "targets": ["all-linear"], "dropout": 0.0}
# The published rows have no word for FSDP 2, and their readers take an unknown strategy for DDP.
FILES = dict.fromkeys(STRATEGIES, "gpu_runs.jsonl") | {"fsdp2": "gpu_runs_fsdp2.jsonl"}
Row = dict[str, Any]


@dataclass(frozen=True)
class Gpus:
    name: str
    count: int
    gib: float
    has_bf16: bool


def find_gpus() -> Gpus | None:
    # Asked in another process, so that this one holds no memory on the GPU.
    code = (
        "import json, torch; n = torch.cuda.device_count(); p = n and torch.cuda.get_device_properties(0);"
        "print(json.dumps(n and [p.name, n, round(p.total_memory / 2**30, 2), p.major >= 8]))"
    )
    found = json.loads(subprocess.check_output([sys.executable, "-c", code], timeout=600).splitlines()[-1])
    return Gpus(*found) if found else None


def obstacle(strategy: str, method: str, gpus: Gpus) -> str | None:
    """Why a kind of run cannot be measured here."""
    is_zero = strategy.startswith("zero")
    needed = ["deepspeed"] * is_zero + ["peft"] * (method != "full") + ["bitsandbytes"] * (method == "qlora")
    if missing := [name for name in needed if util.find_spec(name) is None]:
        return f"{missing[0]} is not installed"
    if gpus.count == 1 and strategy != "single" and not is_zero:
        return "it needs two GPUs"
    if method == "qlora" and is_zero:
        return "a row with a DeepSpeed config has no quantization"
    if method == "full" and not gpus.has_bf16 and strategy in ("single", "ddp"):
        return "torch's loss scaler refuses fp16 weights"
    return None


def matrix(options: argparse.Namespace, gpus: Gpus) -> Iterator[Row]:
    """The settings of each run, as the fields of its row."""
    dtype: Any = "bf16" if gpus.has_bf16 else "fp16"
    for strategy, method in itertools.product(options.strategies, options.methods):
        if reason := obstacle(strategy, method, gpus):
            print(f"leaving out {strategy} with {method}: {reason}")
            continue
        sizes = itertools.product(options.models, options.micro_batches, options.seq_lens, (False, True))
        for model, micro_batch, seq_len, checkpointing in sizes:
            row = {
                "model": model.name,
                "gpu": gpus.name,
                "gpu_gib": gpus.gib,
                "gpus": 1 if strategy == "single" else gpus.count,
                "strategy": strategy,
                "method": method,
                "lora": None if method == "full" else LORA,
                "micro_batch": micro_batch,
                "accumulation": 1,
                "seq_len": seq_len,
                "seq_exact": True,
                "padded": False,
                "precision": dtype if strategy.startswith("zero") else f"{dtype}-mixed",
                "weights_dtype": "nf4-double" if method == "qlora" else dtype,
                "kbit_upcast": False,
                "fused_loss": False,
                "fused_layers": False,
                "optimizer": "adamw_torch_fused",
                "checkpointing": checkpointing,
                "attention": "sdpa",
                "offload": "none",
            }
            if strategy.startswith("zero"):
                batch: Row = {"micro_batch": micro_batch, "accumulation": 1, "world_size": gpus.count}
                config = trainconf.build(
                    host="transformers", stage=int(strategy[-1]), precision=dtype, **batch
                )
                row["ds_config"] = config.to_dict()
            yield {"id": f"own-{trainconf.fingerprint(row)[:10]}"} | row


def launcher_of(row: Row, folder: Path) -> trainconf.Config:
    if "ds_config" in row:
        file = trainconf.save(row["ds_config"], folder)
        return trainconf.build_launcher(world_size=row["gpus"], deepspeed_config=file)
    version = {"fsdp": 1, "fsdp2": 2}.get(row["strategy"])
    fsdp: Any = version and {"version": version}
    return trainconf.build_launcher(world_size=row["gpus"], precision=row["precision"][:4], fsdp=fsdp)


def measure(row: Row, weights: Path, seconds: float) -> Row | None:
    """The fields that a run gives, or None if it fails for another cause than memory."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        launcher = trainconf.save(launcher_of(row, folder), folder)
        command = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", str(launcher)]
        command += [str(WORKER), json.dumps(row), str(weights), name]
        variables = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        with (folder / "log").open("w") as log:
            job = subprocess.Popen(command, env=variables, stdout=log, stderr=log, start_new_session=True)
        try:
            job.wait(seconds)
        except subprocess.TimeoutExpired:
            print(f"{row['id']} took more than {seconds} seconds", file=sys.stderr)
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGTERM)
                job.wait()
        ranks = [json.loads(path.read_text()) for path in folder.glob("rank*.json")]
        if any(rank["metric"] == "oom" for rank in ranks):
            return {"metric": "oom", "bytes": None}
        if len(ranks) == row["gpus"]:
            fullest: Row = max(ranks, key=lambda rank: rank["bytes"])
            return fullest
        print((folder / "log").read_text(errors="replace")[-3000:], file=sys.stderr)
        return None


def save_random_weights(model: Path, folder: Path) -> Row:
    """Returns the model's entry in models.json."""
    import torch
    import transformers

    built = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.from_pretrained(model), dtype=torch.bfloat16
    )
    built.save_pretrained(folder)
    return dict(json.loads((model / "config.json").read_text()), _parameters=built.num_parameters())


def estimated(row: Row, model: Path, folder: Path) -> trainconf.Estimate:
    keywords: Row = {name: row[name] for name in ("micro_batch", "accumulation", "checkpointing", "seq_len")}
    keywords |= {f"lora_{name}": value for name, value in (row["lora"] or {}).items()}
    keywords |= {
        "dtype": row["precision"][:4],
        "quantization": "nf4-double" if row["method"] == "qlora" else None,
    }
    return trainconf.estimate(model, launcher_of(row, folder), world_size=row["gpus"], **keywords)


def stack() -> dict[str, str]:
    return {name: metadata.version(name) for name in PACKAGES if util.find_spec(name)}


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("out", type=Path, metavar="OUT", help="the folder for the rows and models.json")
    add("--models", nargs="+", type=Path, default=[MODEL], help="folders with a config.json")
    add("--strategies", nargs="+", choices=STRATEGIES, default=STRATEGIES, help="fsdp is version 1")
    add(
        "--methods",
        nargs="+",
        choices=["full", "lora", "qlora"],
        default=["full", "lora", "qlora"],
        help="what is trained",
    )
    add("--micro-batches", nargs="+", type=int, default=[1, 4], help="samples in a pass")
    add("--seq-lens", nargs="+", type=int, default=[2048], help="tokens in a sample")
    add("--timeout", type=float, default=900, help="seconds for each run")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> int:
    options, gpus = parse(arguments), find_gpus()
    if gpus is None:
        print("error: torch finds no CUDA GPU here", file=sys.stderr)
        return 2
    options.out.mkdir(parents=True, exist_ok=True)
    shapes = options.out / "models.json"
    files = [options.out / name for name in set(FILES.values())]
    done = {
        json.loads(line)["id"] for file in files if file.exists() for line in file.read_text().splitlines()
    }
    models = json.loads(shapes.read_text()) if shapes.exists() else {}
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        for row in (row for row in matrix(options, gpus) if row["id"] not in done):
            model, weights = (
                next(each for each in options.models if each.name == row["model"]),
                Path(name, row["model"]),
            )
            if not weights.exists():
                models[model.name] = save_random_weights(model, weights)
                shapes.write_text(json.dumps(models, indent=1) + "\n")
            measured = measure(row, weights, options.timeout)
            if measured is None:
                failures += 1
                continue
            about = {"source": "trainconf:scripts/measure_gpu.py", "licence": "none stated", "stack": stack()}
            with (options.out / FILES[row["strategy"]]).open("a") as file:
                print(
                    json.dumps(
                        row | about | measured | {"notes": "Trainer; random weights; the fullest rank"}
                    ),
                    file=file,
                )
            estimate = estimated(row, model, Path(name))
            outcome = (
                f"{estimate.allocated / measured['bytes'] - 1:+.1%} off"
                if measured["bytes"]
                else "out of memory"
            )
            settings = (
                row[key] for key in ("id", "model", "strategy", "method", "micro_batch", "checkpointing")
            )
            print(*settings, f"{outcome}, estimated as: {estimate.verdict(f'{gpus.gib}GiB')}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
