"""A config that DeepSpeed or Accelerate would refuse or partly ignore is returned with a `ConfigWarning`."""

import re
import warnings
from pathlib import Path
from types import SimpleNamespace as Namespace
from unittest import mock

import pytest

from trainconf import ConfigWarning
from trainconf.compat import beam, compvis, disco, foundry, launcher

train, evaluate = launcher.get_train_ds_config, launcher.get_eval_ds_config
accelerate = launcher.get_accelerate_config


def lora(ranks, gpus):
    with (
        mock.patch.dict("os.environ", WORLD_SIZE=str(ranks)),
        mock.patch("torch.cuda.device_count", lambda: gpus),
    ):
        return train(stage=3, enable_mixed_precision_lora=True)


def from_compvis(stage=1, name="AdamW", lr=1e-3, warmup=10, batch=4, **others):
    settings = {"accum": 1, "log_every": 10, "max_grad_norm": 1.0, "mixed_precision": "bf16"} | others
    return compvis.get_ds_config(
        Namespace(
            data=Namespace(batch_size=batch),
            optim=Namespace(name=name, lr=lr, wd=0.0),
            lrschedule=Namespace(warmup_steps=warmup),
            ds=Namespace(zero_stage=stage),
            **settings,
        )
    )


def from_beam(file=None, **parameters):
    if file is not None:
        parameters["deepspeed_config"] = "over.yaml"
        Path("over.yaml").write_text(file)
    return beam.deepspeed_config_generator({"batch_size": 4, "accumulate": 1, "lr-dense": 1e-3} | parameters)


def from_disco(**arguments):
    usual = {
        "deepspeed": True,
        "do_train": True,
        "local_train_batch_size": 4,
        "log_dir": "logs",
        "max_grad_norm": 1,
    }
    return disco.get_deepspeed_config(Namespace(**usual | arguments))


def init_device(dtype, fsdp):
    return foundry.process_init_device({"master_weights_dtype": dtype}, fsdp)


@pytest.fixture
def warned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WORLD_SIZE", raising=False)

    def warned(call):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert eval(compile(call, __file__, "eval")) is not None
        caught = [warning for warning in caught if warning.category is ConfigWarning]
        assert {warning.filename for warning in caught} <= {__file__}
        return [str(warning.message) for warning in caught]

    return warned


FAULTS = {
    'accelerate(deepspeed=True, mixed_precision="bf16")': "mixed_precision: .*fp32.*--mixed_precision",
    "accelerate(deepspeed=True)": "zero_init_flag.*zero3_init_flag",
    "accelerate(distributed=False, offload=True)": "use_cpu: .*deepspeed=True",
    'accelerate(deepspeed=True, task="eval")': "zero_optimization.stage: .*stage=0",
    'accelerate(deepspeed=True, task="evaluate")': "task: ",
    "accelerate(stage=3, pin_memory=False)": "stage, pin_memory: no effect",
    "accelerate(deepspeed=True, distributed=False)": "distributed=False",
    "accelerate(num_machines=2, num_processes=4)": "main_process_ip",
    'accelerate(num_processes=2, mixed_precision="junk")': "mixed_precision ",
    "accelerate(num_processes=0)": "num_processes ",
    "train(offload=True)": "zero_optimization.offload_param",
    "train(stage=0, offload=True)": "zero_optimization.offload_optimizer",
    'train(stage=3, offload="nvme")': "offload='nvme' counts as true",
    "train(stage=4)": "zero_optimization.stage ",
    "lora(12, 8)": "zero_hpz_partition_size ",
    "lora(2, 8)": "zero_hpz_partition_size ",
    "evaluate(False, stage=1)": "zero_optimization.stage: ",
    "evaluate(3)": "zero_optimization.offload_param",
    "from_compvis()": "fp16.auto_cast ",
    "from_compvis(stage=0)": "gradient_accumulation_dtype; .*data_types.grad_accum_dtype",
    'from_compvis(mixed_precision="fp16")': "fp16.initial_scale_power ",
    "from_compvis(stage=3)": "activation_checkpointing.*number_checkpoints",
    "from_compvis(log_every=0)": "steps_per_print ",
    "from_compvis(warmup=0)": "warmup_num_steps ",
    'from_compvis(mixed_precision="bfloat16")': "leaves both off",
    'from_compvis(name="SGD")': "zero_allow_untested_optimizer",
    'from_compvis(name="bogus")': "optimizer.type ",
    "from_compvis(max_grad_norm=None)": "gradient_clipping ",
    'from_compvis(lr="1e-4")': "optimizer.params.lr ",
    "from_compvis(batch=2.5)": "train_micro_batch_size_per_gpu ",
    "from_compvis(lr=object())": "optimizer.params.lr: ",
    "from_beam(stage3_gather_16bit_weights_on_model_save=True)": "belongs at zero_opt",
    'from_beam(**{"lr-dense": None, "lr_dense": 0.1})': "optimizer.params.lr: .*lr_dense",
    'from_beam(zero_stage=3, offload_param_device="nvme")': "nvme_path",
    'from_beam(offload_optimizer_device="nvme")': "zero_optimization.offload_optimizer",
    'from_beam(grad_accum_dtype="float32")': "data_types.grad_accum_dtype: ",
    'from_beam(deepspeed_optimizer="OneBitAdam")': "optimizer.type ",
    'from_beam(zero_stage=None, offload_optimizer_device="cpu")': "zero_stage=None",
    "from_beam(batch_size=None)": "train_micro_batch_size_per_gpu",
    'from_beam(training_framework="deepsped")': "optimizer: none is written",
    "from_beam(epoch_length_train=0, epoch_length_eval=0)": "steps_per_print ",
    'from_beam("optimizer: {type: SGD}")': "optimizer.params.betas ",
    'from_beam("bf16: {enabled: true}", model_dtype="float16")': "(fp16|bf16).enabled ",
    'from_beam("bfloat16: {enabled: true}")': "bfloat16",
    'from_beam("train_batch_size: 6")': "train_batch_size ",
    'from_beam("optimizer: {params: {lr: 1e-4}}")': "optimizer.params.lr ",
    "from_disco(deepspeed=False)": "amp .*remove",
    "from_disco(max_grad_norm=0)": "gradient_clipping .*set it to 0",
    "from_disco()": "zero_force_ds_cpu_optimizer",
    'from_disco(log_dir=Path("logs"))': "tensorboard.output_path: ",
    "from_disco(log_dir=None)": "tensorboard.output_path ",
    "from_disco(gradient_accumulation_steps=8)": "gradient_accumulate_steps",
    'from_disco(deepspeed="false")': "counts as true",
    'init_device("BF16", {"a": 1})': "master_weights_dtype: ",
    'init_device("bf16", {})': "mixed_precision: ",
    'init_device("bf16", {"mixed_precision": "PURE"})': "mixed_precision: .*PURE",
    'init_device("bf16", {"mixed_precision": {"cast_forward_inputs": True}})': "cast_forward_inputs",
}


@pytest.mark.parametrize("call", FAULTS)
def test_the_fault_is_named_once_at_the_callers_line(warned, call):
    messages = warned(call)
    assert any(re.search(FAULTS[call], message) for message in messages), messages
    assert len(set(messages)) == len(messages)


@pytest.mark.parametrize(
    "call",
    [
        "train()",
        "train(stage=3, offload=True)",
        "lora(16, 8)",
        "evaluate(True, stage=3)",
        "evaluate(False)",
        "accelerate()",
        "accelerate(distributed=False)",
        'accelerate(num_processes=8, mixed_precision="bf16")',
        "from_beam(zero_stage=None)",
        "from_disco(do_train=False)",
        'init_device("bf16", {"mixed_precision": {"reduce_dtype": "fp32"}})',
    ],
)
def test_a_sound_config_gets_no_warning(warned, call):
    assert warned(call) == []
