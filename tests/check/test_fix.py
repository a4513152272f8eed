"""`fix` and `check --fix`."""

import json
from types import SimpleNamespace

import mutations
import pytest

import trainconf as tc
from support.command import trainconf
from trainconf._core import check as core
from trainconf.compat import beam, compvis, disco, launcher

BASE = tc.Config({"train_micro_batch_size_per_gpu": 2, "zero_optimization": {"stage": 2}})


def changed(config, overrides):
    return config.override(*overrides.replace("Z.", "zero_optimization.").split())


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("Z.overlap_com=true", "Z.overlap_comm=true"),
        ("Z.aio.queue_depth=4", "aio.queue_depth=4"),
        ("Z.cpu_offload=true", "Z.offload_optimizer.device=cpu"),
        ("Z.cpu_offload=false", ""),
        ("Z.cpu_offload_params=false", ""),
        ("Z.offload_optimizer.device=CPU", "Z.offload_optimizer.device=cpu"),
        ("amp.enabled=false sparse_gradients=false", ""),
        ("bf16={enabled:true,loss_scale:0}", "bf16.enabled=true"),
        ("fp16=true", "fp16.enabled=true"),
        ("communication_data_type=bfloat16", "communication_data_type=bf16"),
        ("gradient_clipping='0.5'", "gradient_clipping=0.5"),
        ("optimizer={type:FusedAdam,params:{learning_rate:0.1}}", "optimizer={type:Adam,params:{lr:0.1}}"),
    ],
)
def test_a_safe_fix_keeps_the_evident_meaning(fault, cure):
    assert tc.fix(changed(BASE, fault), host="deepspeed") == changed(BASE, cure)


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("gradient_accumulation_step=4", "gradient_accumulation_steps=4"),
        ("overlap_comm=true", "Z.overlap_comm=true"),
        ("aio.thread_count=2", "aio.intra_op_parallelism=2"),
        # The Trainer and Accelerate, which may be the host, act only on the new name.
        ("Z.cpu_offload=true", "Z.offload_optimizer.device=cpu"),
        ("amp.enabled=true", ""),
        ("optimizer={type:Adam,params:{beta1:0.9}}", "optimizer={type:Adam,params:{}}"),
        ("fp16.hysteresis=3", "fp16={hysteresis:3,enabled:true}"),
        ("dump_state='false'", "dump_state=false"),
        ("monitors.wandb.enabled=true", "wandb.enabled=true"),
    ],
)
def test_switching_on_or_choosing_needs_opting_in(fault, cure):
    faulty = changed(BASE, fault)
    assert tc.fix(faulty) == faulty
    assert tc.fix(faulty, unsafe=True) == changed(BASE, cure)


def test_an_upgrade_writes_out_the_defaults_that_changed():
    old = changed(
        BASE, "Z.cpu_offload=true bf16.enabled=true scheduler={type:WarmupLR,params:{}} amp.enabled=false"
    )
    new = tc.fix(old, host="deepspeed", upgrade_from="0.16.3", deepspeed="0.20.3")
    assert new == changed(
        BASE,
        "Z.offload_optimizer={device:cpu,pin_memory:false} bf16.enabled=true gradient_clipping=0"
        " scheduler={type:WarmupLR,params:{warmup_max_lr:0.001}}",
    )
    assert tc.fix(new, host="deepspeed", upgrade_from="0.16.3", deepspeed="0.20.3") == new
    assert tc.diff(old.override("~amp"), new, deepspeed=("0.16.3", "0.20.3")) == []


@pytest.mark.parametrize("unsafe", [False, True])
@pytest.mark.parametrize("host", ["deepspeed", "transformers"])
def test_fixing_settles_and_a_file_ends_as_its_config_does(unsafe, host, tmp_path):
    generator, mended = mutations.Generator(f"fix/{host}", training=False), 0
    options = core.Options(2, host, "0.20.3")
    for index in range(600):
        file = tc.save(generator.mutated(), tmp_path / str(index), format="yaml")
        config = tc.load(file)
        once = tc.fix(config, unsafe=unsafe, world_size=2, host=host)
        assert tc.fix(once, unsafe=unsafe, world_size=2, host=host) == once, config
        mended += once != config
        core.fix_file(file, options, unsafe, True)
        assert tc.load(file) == once, config
        assert core.fix_file(file, options, unsafe, True)[1] == [], config
    assert mended > 20


def test_a_file_keeps_its_comments_order_and_layout(tmp_path):
    file = tmp_path / "ds.json"
    file.write_text(
        """{
    // two nodes
    "zero_optimization": {
        "stage": 2,
        "overlap_com": true,  // hides latency
        "reduce_bucket_size": 5e8
    },
    "amp": {"enabled": false},
    "train_batch_size": 8
}
"""
    )
    expected = (
        file.read_text()
        .replace("overlap_com", "overlap_comm")
        .replace('    "amp": {"enabled": false},\n', "")
    )
    before = file.read_text()
    shown = trainconf("check", file, "--diff")
    assert shown.returncode == 1 and file.read_text() == before
    assert '+        "overlap_comm": true,  // hides latency' in shown.stdout
    assert trainconf("check", file, "--fix").returncode == 0
    assert file.read_text() == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"train_batch_size": "auto", "zero_optimization": {"stage": 2,},}',
        '{"train_batch_size": 2, "zero_optimization": {"stage": 2, "overlap_comm": True}}',
        '{"train_batch_size": 2, "zero_optimization": {"stage": 2, "stage": 2}}',
        '\ufeff{"train_batch_size": "auto", "zero_optimization": {"stage": 2}}',
    ],
)
def test_a_file_that_its_host_cannot_read_is_made_readable(text, tmp_path):
    file = tmp_path / "ds.json"
    file.write_text(text, encoding="utf-8")
    assert not tc.check(file).ok
    assert trainconf("check", file, "--fix").returncode == 0
    assert json.loads(file.read_bytes().decode())["zero_optimization"]["stage"] == 2


def compat_outputs():
    space = SimpleNamespace
    yield launcher.get_train_ds_config(offload=True, stage=2)
    yield launcher.get_eval_ds_config(offload=True)
    for stage in range(4):
        for precision in ("bf16", "fp16", "no"):
            yield compvis.get_ds_config(
                space(
                    data=space(batch_size=4),
                    accum=1,
                    log_every=0,
                    optim=space(name="SGD" if stage == 1 else "AdamW", lr=0.01, wd=0.0),
                    lrschedule=space(warmup_steps=0),
                    max_grad_norm=1.0,
                    mixed_precision=precision,
                    ds=space(zero_stage=stage),
                )
            )
    yield beam.deepspeed_config_generator(
        beam.DeepspeedConfig(batch_size=2, stage3_gather_16bit_weights_on_model_save=True)
    )
    for uses_deepspeed in (True, False):
        yield disco.get_deepspeed_config(
            space(deepspeed=uses_deepspeed, do_train=True, local_train_batch_size=4, log_dir="logs")
        )


@pytest.mark.filterwarnings("ignore::trainconf.ConfigWarning")
def test_it_mends_what_the_compat_builders_make():
    for config in compat_outputs():
        # No fix changes the stage, which the fp16 configs without ZeRO would need.
        report = tc.check(tc.fix(config, unsafe=True, world_size=2), world_size=2, ignore=["release-defect"])
        assert [finding for finding in report.findings if finding.severity != "note"] == [], config
