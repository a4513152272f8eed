"""Launches on both sides of the changes in the Trainer and Accelerate. real.py says what a case holds."""

import json
from typing import Any

import trainconf

from .stacks import Case

_BATCH = ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"]
_BASE = trainconf.Config(
    {**dict.fromkeys([*_BATCH, "gradient_clipping"], "auto"), "zero_optimization": {"stage": 1}}
)
_ADAM = "optimizer={type: AdamW, params: {lr: auto, weight_decay: auto}}"
_DECAY = "scheduler={type: WarmupDecayLR, params: {warmup_max_lr: auto, total_num_steps: auto}}"
_WARMUP = "scheduler.params.warmup_num_steps"
_STAGE_3 = "zero_optimization.stage=3"
_PREFETCH = "zero_optimization.stage3_prefetch_bucket_size=auto"
_OFFLOAD = "zero_optimization.offload_optimizer.device=cpu"
_BY_CLASS = "fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP"
_BY_SIZE = "fsdp_auto_wrap_policy: SIZE_BASED_WRAP"
_FILE = "deepspeed_config_file: ds.json"
# Whatever a fill reads is given, since a mapping of arguments has no defaults.
_TRAINER = {
    "per_device_train_batch_size": 2,
    "gradient_accumulation_steps": 1,
    "max_steps": 4,
    "learning_rate": 0.01,
    "weight_decay": 0.0,
    "max_grad_norm": 0.5,
    "warmup_steps": 0,
    "warmup_ratio": 0.0,
    "fp16": False,
    "bf16": False,
}
_LOOP = {"batch_size": 2, "lr": 0.01, "mixed_precision": "no", "total_num_steps": 4, "warmup_num_steps": 0}


def _trainer(*overrides: str, **arguments: Any) -> Case:
    config = _BASE.override(*overrides).to_dict()
    return {"config": config, "trainer": _TRAINER | {"deepspeed": "ds.json"} | arguments}


def _loop(*overrides: str, **arguments: Any) -> Case:
    return {"config": _BASE.override(*overrides).to_dict(), "accelerate": _LOOP | arguments}


def _launcher(kind: str, *lines: str, section: str = "", processes: int | None = 1, flags: str = "") -> Case:
    top = [f"distributed_type: {kind}", *([f"num_processes: {processes}"] if processes else [])]
    rest = [f"{section}:", *(f"  {line}" for line in lines)] if section else lines
    return {"launcher": "".join(f"{line}\n" for line in [*top, *rest]), "flags": flags}


def _fsdp(*lines: str) -> Case:
    return _launcher("FSDP", *lines, section="fsdp_config", processes=2)


def _launched_trainer(*lines: str, flags: str = "", **arguments: Any) -> Case:
    launcher = _launcher("DEEPSPEED", *lines, section="deepspeed_config", flags=flags)
    return launcher | {"config": _BASE.to_dict(), "trainer": _TRAINER | arguments}


_UNDER_TRAINER = {
    "plain": _trainer(),
    "warm-up from a ratio": _trainer(_ADAM, _DECAY, f"{_WARMUP}=auto", warmup_ratio=0.5),
    "warm-up equal to the ratio": _trainer(_ADAM, _DECAY, f"{_WARMUP}=2", warmup_ratio=0.5),
    "warm-up steps beside a ratio": _trainer(
        _ADAM, _DECAY, f"{_WARMUP}=auto", warmup_ratio=0.5, warmup_steps=3
    ),
    "no warm-up, left open": _trainer(_ADAM, _DECAY, f"{_WARMUP}=auto"),
    "no warm-up, written as 0": _trainer(_ADAM, _DECAY, f"{_WARMUP}=0"),
    "no warm-up, written as 1": _trainer(_ADAM, _DECAY, f"{_WARMUP}=1"),
    "optimizer without scheduler": _trainer(_ADAM),
    "adafactor by name": _trainer(_ADAM, _DECAY, optim="adafactor"),
    "adafactor by flag": _trainer(_ADAM, _DECAY, adafactor=True),
    "amp left open": _trainer("amp={enabled: auto, opt_level: auto}", fp16_opt_level="O1"),
    "amp level differs": _trainer("amp={enabled: false, opt_level: O2}", fp16_opt_level="O1"),
    "clipping differs": _trainer("gradient_clipping=1.0"),
    "prefetch at stage 2": _trainer("zero_optimization.stage=2", _PREFETCH),
    "prefetch at stage 3": _trainer(_STAGE_3, _PREFETCH),
    "stage left open": _trainer("zero_optimization.stage=auto"),
    "an auto that nothing fills": _trainer("zero_optimization.overlap_comm=auto"),
    "no ZeRO section": _trainer("~zero_optimization"),
    "no micro batch": _trainer("~train_micro_batch_size_per_gpu"),
    "no global batch at stage 3": _trainer(_STAGE_3, "~train_batch_size"),
    "no global batch at stage 1": _trainer("~train_batch_size"),
    "no accumulation": _trainer("~gradient_accumulation_steps", gradient_accumulation_steps=2),
    "offload without an optimizer": _trainer(_OFFLOAD),
    "offload with leave": _trainer(_OFFLOAD, "zero_force_ds_cpu_optimizer=false"),
    "bf16 without its section": _trainer(bf16=True),
    "bf16 left open": _trainer("bf16.enabled=auto", "fp16.enabled=auto", bf16=True),
    "tensor size of 0": _trainer("tensor_parallel.autotp_size=0"),
    "batch search at stage 1": _trainer(auto_find_batch_size=True),
    "JSON in place of the path": _trainer(deepspeed=json.dumps(_BASE.to_dict())),
}

_UNDER_ACCELERATE = {
    "loop": _loop(),
    "loop with accumulation": _loop("gradient_accumulation_steps=2"),
    "loop without warm-up": _loop(_ADAM, _DECAY, f"{_WARMUP}=auto"),
    "loop with warm-up": _loop(_ADAM, _DECAY, f"{_WARMUP}=auto", warmup_num_steps=2),
    "loop with prefetch": _loop(_STAGE_3, _PREFETCH),
    "loop without micro batch": _loop("~train_micro_batch_size_per_gpu", "train_batch_size=2"),
    "loop without global batch": _loop(_STAGE_3, "~train_batch_size"),
    "loop with a tensor size as text": _loop("tensor_parallel.autotp_size='0'"),
}

_LAUNCHED = {
    "built config": _launched_trainer("zero_stage: 1"),
    "built config with accumulation": _launched_trainer("zero_stage: 1", gradient_accumulation_steps=2),
    "built config with open clipping": _launched_trainer("zero_stage: 1", "gradient_clipping: auto"),
    "built config with clipping none": _launched_trainer("zero_stage: 1", "gradient_clipping: none"),
    "built config with clipping 0": _launched_trainer(
        "zero_stage: 1", "gradient_clipping: 0", max_grad_norm=0.0
    ),
    "built config with open accumulation": _launched_trainer(
        "zero_stage: 1", "gradient_accumulation_steps: auto"
    ),
    "named file with accumulation": _launched_trainer(_FILE, gradient_accumulation_steps=2),
    "flag against the section": _launched_trainer(
        "zero_stage: 1",
        "gradient_accumulation_steps: 2",
        flags="--gradient_accumulation_steps 4",
        gradient_accumulation_steps=4,
    ),
    "no processes": _launcher("'NO'", processes=None),
    "processes by flag": _launcher("MULTI_GPU", processes=None, flags="--num_processes 2"),
    "bare no": _launcher("'NO'", "mixed_precision: no"),
    "debug": _launcher("'NO'", "debug: false"),
    "cpu affinity": _launcher("'NO'", "enable_cpu_affinity: false"),
    "ipex": _launcher("'NO'", "ipex: false", section="ipex_config"),
    "type of a later release": _launcher("MULTI_MUSA", processes=2),
    "port as text": _launcher("MULTI_GPU", "main_process_port: '29511'", processes=2),
    "dynamo without its prefix": _launcher("'NO'", "backend: EAGER", section="dynamo_config"),
    "dynamo backend that went": _launcher("'NO'", "dynamo_backend: NVFUSER", section="dynamo_config"),
    "dynamo with null": _launcher(
        "'NO'", "dynamo_backend: EAGER", "dynamo_use_dynamic: null", section="dynamo_config"
    ),
    "parallelism": _launcher("'NO'", "parallelism_config_tp_size: 1", section="parallelism_config"),
    "strategy by name": _fsdp("fsdp_sharding_strategy: SHARD_GRAD_OP"),
    "strategy by number": _fsdp("fsdp_sharding_strategy: 2"),
    "strategy in small letters": _fsdp("fsdp_sharding_strategy: shard_grad_op"),
    "FSDP 2": _fsdp("fsdp_version: 2", "fsdp_reshard_after_forward: false"),
    "state dict by number": _fsdp("fsdp_state_dict_type: 3"),
    "old name of the prefetch": _fsdp("fsdp_backward_prefetch_policy: BACKWARD"),
    "misspelt wrap policy": _fsdp("fsdp_auto_wrap_policy: TRANSFORMER_WRAP"),
    "wrap without classes": _fsdp(_BY_CLASS),
    "wrap with classes": _fsdp(_BY_CLASS, "fsdp_transformer_layer_cls_to_wrap: Linear"),
    "wrap without a size": _fsdp(_BY_SIZE),
    "wrap with a size": _fsdp(_BY_SIZE, "fsdp_min_num_params: 10"),
    "no sync of module states": _fsdp("fsdp_sync_module_states: false"),
}


def cases_for(versions: dict[str, str]) -> dict[str, Case]:
    """The cases by name. The last are what trainconf builds for these releases."""
    launcher = trainconf.build_launcher(
        world_size=2, fsdp={"sharding": "grad_op", "wrap": "Linear"}, versions=versions
    )
    config = trainconf.build(host="transformers", stage=3, offload_optimizer="cpu", versions=versions)
    built: dict[str, Case] = {
        "what build_launcher gives": {"launcher": json.dumps(launcher.to_dict()), "flags": ""},
        "what build gives": _trainer() | {"config": config.to_dict()},
    }
    return _UNDER_TRAINER | _UNDER_ACCELERATE | _LAUNCHED | built
