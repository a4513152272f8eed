"""What mixtures of experts hold under Transformers 4, which runs their experts one after another.

Run this file to record them anew, with that release first on the PYTHONPATH.
"""

import json
import sys
import warnings
from pathlib import Path

RECORDING = Path(__file__).with_name("older_experts.jsonl")
OPTIONS = {"micro_batch": 2, "seq_len": 64}
EXPERTS = {"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"}
# Without their kernels, the other layers of these would hide the experts.
HYBRID = {"granitemoehybrid", "jamba", "qwen3_next"}


def record(config):
    import torch
    import transformers
    from memory import model_types

    row = {"config": config, "transformers": transformers.__version__}
    for name, checkpointing in {"plain": False, "checkpointed": True}.items():
        # Random weights spread the tokens over the experts.
        torch.manual_seed(0)
        network = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(**config), dtype=torch.bfloat16
        )
        # As a collator gives it. Without one, this release takes the samples to be packed.
        mask = torch.ones(OPTIONS["micro_batch"], OPTIONS["seq_len"], dtype=torch.bool)
        options = OPTIONS | {"checkpointing": checkpointing, "attention_mask": mask}
        row[name] = model_types.measure_network(network, **options)
    return row


def recorded():
    return {row["config"]["model_type"]: row for row in map(json.loads, RECORDING.read_text().splitlines())}


def main():
    import transformers
    from memory import model_types

    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    configs = [row["cases"][0]["config"] for row in model_types.recorded().values()]
    mixtures = [config for config in configs if EXPERTS & config.keys()]
    rows = []
    for config in mixtures:
        if config["model_type"] in transformers.CONFIG_MAPPING and config["model_type"] not in HYBRID:
            rows.append(record(config))
    RECORDING.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    main()
