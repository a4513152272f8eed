"""A safe fix does no harm, and an unsafe one adds no error. All inputs are model-written."""

import contextlib
import io
import json
import random
from pathlib import Path

import mutations
import pytest

import trainconf as tc
from support.ranks import launch
from trainconf.cli import main

HOSTS = ["deepspeed", "transformers", "accelerate"]
NEW, OLD = "0.20.3", "0.14.0"
UPGRADE = {"upgrade_from": OLD, "deepspeed": NEW}
PLAIN = tc.Config({"train_micro_batch_size_per_gpu": 2, "zero_optimization": {"stage": 2}})
HOSTED = tc.Config(
    {
        "train_micro_batch_size_per_gpu": "auto",
        "train_batch_size": "auto",
        "gradient_accumulation_steps": "auto",
        "zero_optimization": {"stage": 2, "reduce_bucket_size": 4096, "allgather_bucket_size": 4096},
    }
)


def fix_in_place(file, *flags):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert main(["check", str(file), "--fix", *flags]) in (0, 1)


def only(rule, report):
    (finding,) = [finding for finding in report.findings if finding.rule == rule]
    return finding


def errors(config, **options):
    findings = tc.check(config, **options).findings
    return {(finding.rule, finding.path) for finding in findings if finding.severity == "error"}


def test_under_the_trainer_the_upgrade_offers_auto_and_names_the_argument():
    finding = only("changed-default", tc.check(HOSTED, **UPGRADE))
    assert "--max_grad_norm 0" in finding.message and not finding.fix.safe
    assert tc.fix(HOSTED, **UPGRADE) == HOSTED
    assert tc.fix(HOSTED, unsafe=True, **UPGRADE) == HOSTED.override("gradient_clipping=auto")


@pytest.mark.parametrize(("limit", "added"), [(1.0, []), (0.0, ["gradient_clipping=auto"])])
def test_the_upgrade_is_safe_if_the_trainers_argument_is_the_old_value(limit, added):
    fixed = tc.fix(HOSTED, training_arguments={"max_grad_norm": limit}, **UPGRADE)
    assert fixed == HOSTED.override(*added)


@pytest.mark.parametrize("config", [PLAIN, PLAIN.override("amp.enabled=false")])
def test_a_config_without_auto_may_still_be_the_trainers(config):
    upgraded = PLAIN.override("steps_per_print=10")
    assert tc.fix(config, **UPGRADE) == upgraded
    assert tc.fix(config, host="deepspeed", **UPGRADE) == upgraded.override("gradient_clipping=0")


def test_the_real_trainer_runs_the_upgraded_file_and_refuses_a_literal_limit(tmp_path):
    pytest.importorskip("transformers")
    files = {name: tmp_path / f"{name}.json" for name in ("safe", "unsafe", "literal")}
    for name, flags in [("safe", []), ("unsafe", ["--unsafe-fixes"])]:
        files[name].write_text(json.dumps(HOSTED.to_dict()))
        fix_in_place(files[name], "--upgrade-from", OLD, "--deepspeed", NEW, *flags)
    files["literal"].write_text(json.dumps(HOSTED.override("gradient_clipping=0").to_dict()))
    runs = [(files["safe"], 1.0), (files["unsafe"], 0.0), (files["literal"], 1.0)]
    script = Path(__file__).with_name("clipping_under_trainer.py")
    launch(script, *(word for run in runs for word in run), ranks=1, cwd=tmp_path)
    safe, unsafe, literal = json.loads((tmp_path / "outcomes.json").read_text())
    assert (safe, unsafe) == (1.0, 0.0)
    assert "gradient_clipping" in literal and "max_grad_norm" in literal


@pytest.mark.parametrize(
    "ignored",
    [
        "seq_parallel_comm_data_type=auto",
        "seq_parallel_comm_data_type=bf16",
        "aio.thread_count=2",
        "scheduler={type:WarmupLR,params:{warmup_type:Linear}}",
        "fp16={enabled:false,auto_cast:true}",
    ],
)
def test_a_safe_fix_leaves_a_working_config_as_it_runs(ignored):
    config = tc.Config({"train_batch_size": 2}).override(ignored)
    report = tc.check(config, deepspeed=NEW)
    assert report.ok and any(finding.fix for finding in report.findings)
    assert tc.fix(config, deepspeed=NEW) == config


def test_an_upgrade_renames_a_key_that_the_old_release_read():
    fixed = tc.fix(PLAIN.override("gradient_clipping=1", "aio.thread_count=2"), **UPGRADE)
    assert fixed["aio"]["intra_op_parallelism"] == 2 and "thread_count" not in fixed["aio"]


def test_an_auto_that_deepspeed_drops_is_not_deleted():
    config = PLAIN.override("zero_optimization.stage3_max_live_parameters=auto")
    config = config.override("zero_optimization.reduce_bucket_size=auto")
    assert tc.check(config).ok and tc.fix(config) == config


PLACEHOLDERS = [
    "${STAGE}",
    "$STAGE",
    "{{ stage }}",
    "{stage}",
    "<STAGE>",
    "%s",
    "%(stage)d",
    "@STAGE@",
    "__STAGE__",
]
JSON_TEMPLATE = """{"train_batch_size": BATCH,
 "amp": {"enabled": false},
 "zero_optimization": {
   "stage": HOLE,
   "overlap_com": true}}
"""
YAML_TEMPLATES = [
    "train_batch_size: 8\namp:\n  enabled: false\nzero_optimization:\n  stage: HOLE\n",
    "distributed_type: deepspeed\nnum_processes: 2\ndeepspeed_config:\n  zero_stage: HOLE\n",
]


@pytest.mark.parametrize("batch", ['"auto"', "8"])
@pytest.mark.parametrize("hole", [*PLACEHOLDERS, '"${STAGE}"', "STAGE"])
def test_a_json_template_is_left_alone(hole, batch, tmp_path):
    file = tmp_path / "ds.json"
    text = JSON_TEMPLATE.replace("BATCH", batch)
    file.write_text(text.replace("HOLE", hole))
    fix_in_place(file)
    assert file.read_text() == text.replace("HOLE", hole)
    file.write_text(text.replace("HOLE", "2"))
    fix_in_place(file)
    assert "overlap_comm" in file.read_text()


@pytest.mark.parametrize("text", YAML_TEMPLATES)
@pytest.mark.parametrize("hole", ["${STAGE}", "$STAGE", "'{{ stage }}'", "{stage}", "<STAGE>", "'%s'"])
def test_a_yaml_template_is_left_alone(hole, text, tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text(text.replace("HOLE", hole))
    fix_in_place(file)
    assert file.read_text() == text.replace("HOLE", hole)
    file.write_text(text.replace("HOLE", "2") + "# run it with ${CONFIG}\n")
    fix_in_place(file)
    assert not file.read_text().startswith(text.replace("HOLE", "2"))


def test_not_even_an_unsafe_fix_quotes_a_placeholder_with_its_comma(tmp_path):
    file = tmp_path / "ds.json"
    file.write_text(JSON_TEMPLATE.replace("BATCH", '"auto"').replace("HOLE", "${STAGE}"))
    fix_in_place(file, "--unsafe-fixes")
    assert '"stage": ${STAGE},\n' in file.read_text()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("train_batch_size: 010\nzero_optimization: {stage: 2}\n", "utf-8"),
        ("train_batch_size: 8\nzero_optimization: {stage: 2}\ntensorboard: {job_name: 1e3}\n", "utf-8"),
        ("train_batch_size: 8\nzero_optimization: {stage: 2}\n", "utf-16"),
        ("distributed_type: MULTI_GPU\nnum_processes: 010\n", "utf-8"),
        ("distributed_type: 'NO'\ngpu_ids: ALL\n", "utf-8"),
    ],
)
def test_yaml_that_works_as_it_is_read_is_changed_only_on_request(text, encoding, tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text(text, encoding=encoding)
    before = file.read_bytes()
    fix_in_place(file)
    assert file.read_bytes() == before
    fix_in_place(file, "--unsafe-fixes")
    assert file.read_bytes() != before


def test_an_unsafe_fix_that_would_add_an_error_is_left_out_and_the_others_are_applied():
    config = tc.Config({"train_batch_size": 8, "train_mico_batch_size_per_gpu": 2, "gradient_cliping": 0.5})
    expected = config.override("~gradient_cliping", "gradient_clipping=0.5")
    assert tc.fix(config, unsafe=True, world_size=8) == expected
    assert tc.fix(config, unsafe=True, world_size=4)["train_micro_batch_size_per_gpu"] == 2


def test_one_harmful_fix_among_thousands_keeps_none_of_the_others_back():
    junk = {f"junk{index}": index for index in range(5000)}
    kept = {"train_batch_size": 8, "train_mico_batch_size_per_gpu": 2}
    fixed = tc.fix({**kept, "zero_optimization": {"stage": 2, **junk}}, unsafe=True, world_size=8)
    assert fixed == tc.Config({**kept, "zero_optimization": {"stage": 2}})


def test_an_unsafe_fix_is_followed_by_those_for_the_errors_that_it_uncovers():
    config = PLAIN.override("optimizer={type:OneBitAdam,params:{lr:0.1,freeze_step:4}}")
    assert tc.fix(config, unsafe=True, deepspeed=NEW) == PLAIN.override(
        "optimizer={type:Adam,params:{lr:0.1}}"
    )


# Settings that pass under some host or release and yet draw a fix. Random values alone rarely do both.
FIXABLE = [
    *(
        "zero_optimization.cpu_offload=true",
        "zero_optimization.cpu_offload_param=false",
        "zero_optimization=true",
    ),
    *(
        "zero_optimization.cpu_offload_use_pin_memory=true",
        "zero_optimization.stage='3'",
        "amp.enabled=false",
    ),
    *(
        "zero_optimization.stage3_gather_fp16_weights_on_model_save=true",
        "zero_optimization.sub_group_size=auto",
    ),
    *(
        "bfloat16.enabled=true",
        "bf16.loss_scale=0",
        "fp16.auto_cast=true",
        "fp16.enabled='true'",
        "bf16=null",
    ),
    *("seq_parallel_comm_data_type=fp16", "aio.thread_count=2", "dump_state='true'", "steps_per_print='5'"),
    *("train_micro_batch_size_per_gpu=auto", "gradient_clipping=auto", "tensor_parallel.autotp_size=0"),
    *(
        "gradient_predivide_factor='2'",
        "zero_optimization.offload_optimizer=null",
        "gradient_acumulation_steps=3",
    ),
]


def deepspeed_configs(seed, count):
    generator = mutations.Generator(seed, training=False)
    for index in range(count):
        config = tc.Config(generator.mutated() if index % 3 == 0 else generator.ordinary())
        for override in generator.random.sample(FIXABLE, 2):
            # Some overrides reach into what another has made a plain value.
            with contextlib.suppress(tc.ConfigError):
                config = config.override(override)
        yield config


def differences(before, after, ignored, **options):
    found = tc.diff(before, after, world_size=2, **options)
    return {difference.path for difference in found} - ignored


def ignored_keys(config, **options):
    """In a config that passes, these two rules report only keys that DeepSpeed does not read."""
    findings = tc.check(config, **options).findings
    paths = {finding.path for finding in findings if finding.rule in ("unknown-key", "conflicting-keys")}
    return {path.replace("bfloat16.", "bf16.") for path in paths}


@pytest.mark.parametrize("release", [NEW, "0.16.9"])
@pytest.mark.parametrize("suffix", [None, "json", "yaml"])
def test_safe_fixes_keep_what_a_passing_config_does_under_each_host(suffix, release, tmp_path):
    compared = 0
    for index, config in enumerate(deepspeed_configs(f"safe/{suffix}/{release}", 150 if suffix else 600)):
        if suffix:
            before = tc.save(config, tmp_path / f"before{index}", format=suffix)
            after = tc.save(config, tmp_path / f"after{index}", format=suffix)
            fix_in_place(after, "--world-size", "2", "--deepspeed", release)
            is_changed = after.read_bytes() != before.read_bytes()
        else:
            before, after = config, tc.fix(config, world_size=2, deepspeed=release)
            is_changed = after != before
        for host in HOSTS if is_changed else []:
            run = {"host": host, "deepspeed": release}
            if tc.check(before, world_size=2, **run).ok:
                assert tc.check(after, world_size=2, **run).ok, (host, config)
                assert not differences(before, after, ignored_keys(before, **run), **run), (host, config)
                compared += 1
    assert compared > 20


@pytest.mark.parametrize("stated", [None, *HOSTS])
def test_an_upgrade_only_brings_a_passing_config_closer_to_the_old_release(stated):
    restored = 0
    for config in deepspeed_configs(f"upgrade/{stated}", 300):
        fixed = tc.fix(config, world_size=2, host=stated, **UPGRADE)
        for host in [stated] if stated else HOSTS:
            if not all(tc.check(config, world_size=2, host=host, deepspeed=each).ok for each in (OLD, NEW)):
                continue
            assert tc.check(fixed, world_size=2, host=host, deepspeed=NEW).ok, (host, config)
            ignored = ignored_keys(config, host=host, deepspeed=NEW)
            renamed = {"aio.intra_op_parallelism", "seq_parallel_communication_data_type"}
            changed = differences(config, fixed, ignored | renamed, host=host, deepspeed=NEW)
            assert not changed & differences(config, fixed, ignored, host=host, deepspeed=(OLD, NEW)), config
            assert host != "transformers" or "gradient_clipping" not in changed, config
            restored += bool(changed)
    assert restored > 5


LAUNCHERS = [
    {"distributed_type": "'NO'", "num_processes": "1"},
    {"distributed_type": "MULTI_GPU", "num_processes": "8"},
    {"distributed_type": "DEEPSPEED", "num_processes": "8", "deepspeed_config.zero_stage": "2"},
    {"distributed_type": "FSDP", "num_processes": "8", "fsdp_config.fsdp_version": "2"},
]
LAUNCHER_VALUES = {
    "distributed_type": ["NO", "multi_gpu"],
    "num_processes": ["010", "'8'", "8.0"],
    "num_machines": ["2", "'1'", "1.0"],
    "machine_rank": ["1", "01"],
    "main_process_port": ["'29500'", "2.95e4", "011000"],
    "gpu_ids": ["ALL", "all", "0"],
    "mixed_precision": ["bf16", "no", "'no'", "BF16"],
    "fp16": ["true"],
    "debug": ["'false'"],
    "mixed_precison": ["bf16"],
    "deepspeed_config.gradient_accumulation_steps": ["auto", "010", "2"],
    "deepspeed_config.gradient_cliping": ["0.5"],
    "deepspeed_config.offload_optimizer_device": ["cpu", "CPU"],
    "deepspeed_config.zero3_init_flag": ["true"],
    "fsdp_config.fsdp_sharding_strategy": ["SHARD_GRAD_OP"],
    "fsdp_config.fsdp_min_num_params": ["1e8", "0100"],
    "fsdp_config.fsdp_offload_param": ["true"],
}


def launcher_texts(seed, count):
    draw = random.Random(seed)
    for _ in range(count):
        values = draw.choice(LAUNCHERS) | draw.choice([{}, {"fp16": "true", "mixed_precision": "bf16"}])
        values |= {key: draw.choice(LAUNCHER_VALUES[key]) for key in draw.sample(sorted(LAUNCHER_VALUES), 3)}
        nested = {}
        for key, value in values.items():
            mutations.put(nested, key, value)
        yield "".join(
            f"{key}:\n" + "".join(f"  {name}: {inner}\n" for name, inner in value.items())
            if isinstance(value, dict)
            else f"{key}: {value}\n"
            for key, value in nested.items()
        )


def as_accelerate_runs(launcher):
    """A launcher config in which the spellings that Accelerate treats alike are made the same."""
    settings = {
        key: value for key, value in launcher.items() if key != "fp16" or "mixed_precision" not in launcher
    }
    settings["distributed_type"] = settings["distributed_type"] or "NO"
    settings["main_process_port"] = str(settings.get("main_process_port"))
    settings["deepspeed_config"] = {
        "gradient_accumulation_steps": "auto",
        **settings.get("deepspeed_config", {}),
    }
    return settings


@pytest.mark.parametrize("as_file", [False, True])
def test_safe_fixes_keep_what_a_passing_launcher_does_under_each_host(as_file, tmp_path):
    yaml, file, compared = pytest.importorskip("yaml"), tmp_path / "launcher.yaml", 0
    for text in launcher_texts(f"launcher/{as_file}", 250):
        file.write_text(text)
        before = yaml.safe_load(text)
        hosts = [host for host in HOSTS[1:] if tc.check(file if as_file else before, host=host).ok]
        if not hosts:
            continue
        if as_file:
            fix_in_place(file)
        after = yaml.safe_load(file.read_text()) if as_file else tc.fix(before).to_dict()
        assert all(tc.check(file if as_file else after, host=host).ok for host in hosts), text
        assert as_accelerate_runs(after) == as_accelerate_runs(before), text
        compared += after != before
    assert compared > 20


@pytest.mark.parametrize("host", [None, *HOSTS])
def test_unsafe_fixes_add_no_error(host):
    yaml, applied = pytest.importorskip("yaml"), 0
    launchers = map(yaml.safe_load, launcher_texts(f"unsafe/{host}", 150))
    options = {"world_size": 8, "host": host, "deepspeed": NEW}
    for config in [*deepspeed_configs(f"unsafe/{host}", 500), *launchers]:
        safe, fixed = tc.fix(config, **options), tc.fix(config, unsafe=True, **options)
        assert errors(fixed, **options) <= errors(safe, **options), config
        applied += fixed != safe
    assert applied > 50
