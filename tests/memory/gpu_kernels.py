"""What models hold under the GPU kernels of Liger and of hybrid layers, measured on a CPU.

These packages allocate and save their tensors in Python, and a kernel only fills them. So with every kernel
idle, the values are wrong and the sizes are a GPU's. Run this file to record the types that are named, or
all. It needs liger-kernel, fla-core, mamba-ssm and causal-conv1d, the last two built without their CUDA code.
"""

import contextlib
import json
import re
import sys
import types
import warnings
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[2]
RECORDING = Path(__file__).with_name("gpu_kernels.jsonl")
PACKAGES = ("liger-kernel", "fla-core", "mamba-ssm", "causal-conv1d")
# Whole chunks of every scan, and enough tokens for the activations to outweigh the gradients of the weights.
OPTIONS = {"micro_batch": 2, "seq_len": 128}
# A kernel's temporaries go with these sizes, so they are those of published models.
REAL_SIZES = dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim", "linear_head_dim"], 128)
REAL_SIZES |= dict.fromkeys(["mamba_chunk_size", "chunk_size", "ssm_state_size"], 128)
NEEDS = {name: {"mamba_d_state": 128} for name in ("bamba", "falcon_h1", "granitemoehybrid")}
NEEDS |= {
    "mamba2": {"state_size": 128},
    "olmo_hybrid": {"linear_key_head_dim": 96, "linear_value_head_dim": 192},
}
SCAN_CHUNK = 2048


def scan_forward(u, delta, A, B, C, D, z, *_):
    """What mamba-ssm's csrc/selective_scan/selective_scan.cpp allocates."""
    import torch

    states = torch.empty(*u.shape[:2], -(-u.shape[2] // SCAN_CHUNK), 2 * A.shape[1])
    return torch.empty_like(delta), states, torch.empty_like(z)


def scan_backward(u, delta, A, B, C, D, z, bias, dout, states, out, dz, _, gives_output):
    import torch

    like = torch.empty_like
    sums = [like(each, dtype=torch.float32) for each in (B, C)]
    gradients = [like(u), like(delta), like(A), *(each.to(B.dtype) for each in sums), like(D), like(bias)]
    return [*gradients, like(z) if dz is None else dz, *([like(out)] if gives_output else [])]


def idle_kernels():
    import torch
    import triton
    from transformers.integrations import hub_kernels

    def idle(*_, **__):
        pass

    def tuned(self, *_, **__):
        self.best_config = self.configs[0]

    triton.runtime.JITFunction.run = triton.runtime.Heuristics.run = idle
    triton.runtime.Autotuner.run = tuned
    sys.modules["causal_conv1d_cuda"] = types.SimpleNamespace(causal_conv1d_fwd=idle, causal_conv1d_bwd=idle)
    sys.modules["selective_scan_cuda"] = types.SimpleNamespace(fwd=scan_forward, bwd=scan_backward)
    # Experts are chosen by these values, and must be the same when a layer is computed again.
    torch.empty, torch.empty_like = torch.zeros, torch.zeros_like
    torch.cuda.device = lambda _: contextlib.nullcontext()
    torch.cuda.get_device_properties = lambda _: types.SimpleNamespace(multi_processor_count=1)
    hub_kernels._PACKAGE_SUPPORTED_DEVICES.clear()


def resized(config):
    text = config.get("text_config", config)
    sizes = {key: size for key, size in REAL_SIZES.items() if key in text}
    sizes |= NEEDS.get(config["model_type"], {})
    return config | ({"text_config": text | sizes} if "text_config" in config else sizes)


def record(model_type, kind):
    from generate_liger import patched
    from memory import model_types

    config = model_types.recorded()[model_type]["cases"][0]["config"]
    config = resized(config) if kind == "hybrid" else config
    row = {"model_type": model_type, "kind": kind, "config": config}
    for name, checkpointing in {"plain": False, "checkpointed": True}.items():
        network = model_types.build(config)
        with patched(network) if kind == "liger" else contextlib.nullcontext():
            row[name] = model_types.measure_network(network, **OPTIONS, checkpointing=checkpointing)
    return row


def recorded():
    lines = RECORDING.read_text().splitlines() if RECORDING.exists() else []
    return {(row["kind"], row["model_type"]): row for row in map(json.loads, lines)}


def main():
    warnings.simplefilter("ignore")
    idle_kernels()
    page = (ROOT / "docs/models.md").read_text()
    hybrid = re.findall(r"`(\w+)`", re.search(r"^\| Hybrid.*", page, re.MULTILINE)[0])
    liger = json.loads((ROOT / "rust/core/data/models/liger.json").read_text())
    rows, stack = recorded(), {name: metadata.version(name) for name in PACKAGES}
    for kind, names in {"hybrid": hybrid, "liger": liger}.items():
        for name in (name for name in names if name in (sys.argv[1:] or names)):
            try:
                rows[kind, name] = record(name, kind) | {"stack": stack}
            except Exception as error:
                print(f"{name} cannot run so: {error!r:.200}", file=sys.stderr)
            lines = (json.dumps(rows[key], separators=(",", ":")) + "\n" for key in sorted(rows))
            RECORDING.write_text("".join(lines))


if __name__ == "__main__":
    sys.path[:1] = [str(ROOT / "tests"), str(ROOT / "scripts")]
    main()
