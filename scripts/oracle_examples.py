"""Configs for the oracle, each written as overrides of one sound config.

`Z.` stands for `zero_optimization.`, and a word in capitals for the overrides that `SHORTHANDS` gives it.
What is set under `run` is no part of the config: it goes to the oracle, as `run.world_size=2` does.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import oracle

import trainconf

SOUND = trainconf.Config(
    {
        "train_micro_batch_size_per_gpu": 2,
        "optimizer": {"type": "AdamW", "params": {"lr": 0.01}},
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 4096, "allgather_bucket_size": 4096},
    }
)

_CURRICULUM = "{min_difficulty:8,max_difficulty:16,schedule_type:fixed_linear,schedule_config:STEPS}"
_CURRICULUM = _CURRICULUM.replace("STEPS", "{total_curriculum_step:9,difficulty_step:8}")
_PREFIXES = {
    "Z.": "zero_optimization.",
    "EP.": "expert_parallel.",
    "TP.": "tensor_parallel.",
    "OFFLOAD.": "zero_optimization.offload_optimizer.",
    "ZENFLOW.": "zero_optimization.zenflow.",
    "LTD.": "data_efficiency.data_routing.random_ltd.",
    "CT.": "compression_training.",
    "SAMPLING.": "data_efficiency.data_sampling.",
    "METRIC.": "data_efficiency.data_sampling.curriculum_learning.curriculum_metrics.length.",
}
SHORTHANDS = {
    "BF16": "bf16.enabled=true",
    "FP16": "fp16={enabled:true,initial_scale_power:4}",
    "TWO": "run.world_size=2",
    "PIPELINE": "Z.stage=1 run.model_kind=pipeline",
    "OFFLOAD": "OFFLOAD.device=cpu",
    "NVME": "Z.stage=3 Z.offload_optimizer={device:nvme,nvme_path:swap} run={model:Llama,stand_ins:[nvme]}",
    "NVME_PARAMS": "Z.stage=3 Z.offload_param={device:nvme,nvme_path:swap,buffer_size:600000,max_in_cpu:0} "
    "OFFLOAD run={model:Llama,stand_ins:[nvme]}",
    "SUPER": "Z.stage=3 OFFLOAD OFFLOAD.super_offload=true run={stand_ins:[super_offload],steps:0}",
    "REFLOW": "Z.stage=3 BF16 OFFLOAD Z.reflow={pin_main_thread:false} run={stand_ins:[reflow],steps:0}",
    "ZENFLOW": "BF16 OFFLOAD gradient_accumulation_steps=2 "
    "Z.zenflow={select_strategy:step,select_interval:2,update_interval:2}",
    "COMPILE": "compile.deepcompile=true run={stand_ins:[compiler],calls:[compile],steps:0}",
    "TP": "TP.autotp_size=2 TWO run.model=Llama",
    "EP": "expert_parallel={enabled:true,autoep_size:2,use_grouped_mm:false} TWO run.model=Mixtral",
    "EP1": "EP.enabled=true",
    "DEEPEP": "EP BF16 expert_parallel={comm_backend:deepep,comm_max_tokens_per_rank:64,use_grouped_mm:true}",
    "REGIONS": "EP compile.autoep_non_moe=true run={calls:[compile],steps:0}",
    "MESH": "sequence_parallel_size=2 data_parallel_size=1 TWO",
    "ELASTIC": "~train_micro_batch_size_per_gpu "
    "elasticity={enabled:true,max_train_batch_size:8,micro_batch_sizes:[2,4]}",
    "CURRICULUM": f"curriculum_learning={_CURRICULUM} curriculum_learning={{enabled:true,curriculum_type:x}}",
    "METRIC": "SAMPLING.curriculum_learning={enabled:true,data_cluster_path:clusters} "
    f"SAMPLING.curriculum_learning.curriculum_metrics.length={_CURRICULUM} METRIC.difficulty_type=value "
    "METRIC.clustering_type=single_cluster run={calls:[loader],steps:0}",
    "LTD": "LTD.enabled=true LTD.total_layer_num=2 LTD.random_ltd_layer_num=1 LTD.random_ltd_schedule="
    "{min_value:4,max_value:8,schedule_type:fixed_linear,schedule_config:{require_steps:9,seq_per_step:2}}",
}


def _overrides(example: str) -> Iterator[str]:
    for word in example.split():
        if word in SHORTHANDS:
            yield from _overrides(SHORTHANDS[word])
            continue
        removal, path = ("~", word[1:]) if word.startswith("~") else ("", word)
        short = next((short for short in _PREFIXES if path.startswith(short)), "")
        yield removal + _PREFIXES.get(short, "") + path.removeprefix(short)


def case(example: str) -> oracle.Case:
    """The oracle's case for an example."""
    config = SOUND.override(*_overrides(example)).to_dict()
    run = config.pop("run", {})
    return {"train": True, **run, "stand_ins": ["no_builds", *run.get("stand_ins", [])], "config": config}


def report(case: oracle.Case, release: str) -> trainconf.Report:
    """What trainconf says of a case, when it is told what the oracle's script does."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "ds_config.json")
        file.write_text(case.get("text", ""), encoding=case.get("encoding", "utf-8"))
        return trainconf.check(
            file if "text" in case else case["config"],
            world_size=case.get("world_size", 1),
            host="deepspeed",
            deepspeed=release,
            client_optimizer=case.get("client_optimizer"),
            model_kind=case.get("model_kind"),
        )
