"""How a launcher file is checked together with the DeepSpeed file that it names."""

import json
import os

import pytest

import trainconf as tc

BATCH = {"train_batch_size": 8, "train_micro_batch_size_per_gpu": 2, "zero_optimization": {"stage": 2}}
WRITTEN = {
    "compute_environment": "LOCAL_MACHINE",
    "debug": False,
    "downcast_bf16": "no",
    "enable_cpu_affinity": False,
    "machine_rank": 0,
    "main_training_function": "main",
    "mixed_precision": "bf16",
    "num_machines": 1,
    "num_processes": 8,
    "rdzv_backend": "static",
    "same_network": True,
    "tpu_env": [],
    "tpu_use_cluster": False,
    "tpu_use_sudo": False,
    "use_cpu": False,
}
FSDP = {
    "fsdp_activation_checkpointing": False,
    "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP",
    "fsdp_cpu_ram_efficient_loading": True,
    "fsdp_offload_params": False,
    "fsdp_state_dict_type": "SHARDED_STATE_DICT",
}
FSDP_1 = {
    "fsdp_version": 1,
    "fsdp_backward_prefetch": "BACKWARD_PRE",
    "fsdp_forward_prefetch": False,
    "fsdp_reshard_after_forward": "FULL_SHARD",
    "fsdp_sync_module_states": True,
    "fsdp_use_orig_params": True,
}
OFFLOAD = {"offload_optimizer_device": "cpu", "offload_param_device": "cpu", "zero3_save_16bit_model": True}
NO_OFFLOAD = {"offload_optimizer_device": "none", "offload_param_device": "none"}


def summary(report):
    return [(f.severity, f.rule, f.path) for f in report.findings if f.severity != "note"]


def write_launcher(folder, named="ds.json", processes=4):
    path = folder / "launch.yaml"
    path.write_text(
        f"distributed_type: DEEPSPEED\nnum_processes: {processes}\n"
        f"deepspeed_config:\n  deepspeed_config_file: {named}\n"
    )
    return path


@pytest.mark.parametrize(
    "answers",
    [
        {"distributed_type": "NO", "num_processes": 1, "gpu_ids": "all", "mixed_precision": "no"},
        {"distributed_type": "MULTI_CPU", "use_cpu": True},
        {"distributed_type": "MULTI_GPU", "dynamo_config": {"dynamo_backend": "INDUCTOR"}},
        {"distributed_type": "MULTI_GPU", "num_machines": 2, "main_process_ip": "a", "main_process_port": 1},
        {"distributed_type": "DEEPSPEED", "deepspeed_config": {"zero_stage": 0, "gradient_clipping": 1.0}},
        {"distributed_type": "DEEPSPEED", "deepspeed_config": {"zero_stage": 2, **NO_OFFLOAD}},
        {"distributed_type": "DEEPSPEED", "deepspeed_config": {"zero_stage": 3, **OFFLOAD}},
        {"distributed_type": "FSDP", "fsdp_config": FSDP | FSDP_1},
        {
            "distributed_type": "FSDP",
            "fsdp_config": FSDP | {"fsdp_version": 2, "fsdp_reshard_after_forward": True},
        },
    ],
)
def test_what_accelerate_config_writes_is_clean(answers):
    assert summary(tc.check(WRITTEN | answers)) == []


def test_the_named_file_is_checked_for_the_launchers_processes(tmp_path):
    (tmp_path / "ds.json").write_text(json.dumps(BATCH, indent=2))
    assert summary(tc.check(write_launcher(tmp_path))) == []
    (finding,) = (
        f for f in tc.check(write_launcher(tmp_path, processes=8)).findings if f.severity == "error"
    )
    assert (finding.rule, finding.file, finding.line) == ("batch-mismatch", str(tmp_path / "ds.json"), 2)


def test_a_given_world_size_stands_for_the_flag(tmp_path):
    (tmp_path / "ds.json").write_text(json.dumps(BATCH))
    report = tc.check(write_launcher(tmp_path, processes=8), world_size=4)
    assert summary(report) == [("warning", "launcher-processes", "num_processes")]
    assert summary(tc.check({"distributed_type": "MULTI_GPU"}, world_size=4)) == []


def test_the_current_folder_comes_first(tmp_path, monkeypatch):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "ds.json").write_text("{")
    (tmp_path / "ds.json").write_text(json.dumps(BATCH))
    launcher = write_launcher(tmp_path / "configs")
    assert not tc.check(launcher).ok
    monkeypatch.chdir(tmp_path)
    assert tc.check(launcher).ok


def test_the_host_is_never_deepspeed_alone(tmp_path):
    (tmp_path / "ds.json").write_text(json.dumps(BATCH) + " // Hjson")
    for host in (None, "deepspeed", "transformers", "accelerate"):
        assert summary(tc.check(write_launcher(tmp_path), host=host)) == [("error", "syntax-error", "")]


@pytest.mark.parametrize(
    ("host", "severities"), [(None, ["warning"]), ("accelerate", ["error"]), ("transformers", [])]
)
def test_automatic_accumulation_depends_on_the_script(host, severities):
    config = WRITTEN | {
        "distributed_type": "DEEPSPEED",
        "deepspeed_config": {"gradient_accumulation_steps": "auto"},
    }
    assert [severity for severity, _, _ in summary(tc.check(config, host=host))] == severities


def test_the_trainers_arguments_are_compared_with_the_launchers():
    config = WRITTEN | {
        "distributed_type": "DEEPSPEED",
        "deepspeed_config": {"gradient_accumulation_steps": 4},
    }
    assert summary(
        tc.check(config, training_arguments={"gradient_accumulation_steps": 2, "bf16": False})
    ) == [
        ("error", "trainer-mismatch", "deepspeed_config.gradient_accumulation_steps"),
        ("error", "trainer-mismatch", "mixed_precision"),
    ]
    assert (
        summary(tc.check(config, training_arguments={"gradient_accumulation_steps": 4, "bf16": True})) == []
    )


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("named", ["pipe", ".", "missing.json", "a" * 5000])
def test_only_a_regular_file_is_opened(tmp_path, named):
    os.mkfifo(tmp_path / "pipe")
    expected = [("warning", "launcher-deepspeed-file", "deepspeed_config.deepspeed_config_file")]
    assert summary(tc.check(write_launcher(tmp_path, named))) == expected


@pytest.mark.parametrize("tail", ["", " // Hjson"])
def test_a_launcher_that_names_itself_is_not_followed(tmp_path, tail):
    config = {"distributed_type": "DEEPSPEED", "deepspeed_config": {"deepspeed_config_file": "self.json"}}
    (tmp_path / "self.json").write_text(json.dumps(config) + tail)
    assert ("error", "launcher-deepspeed-file") in [
        row[:2] for row in summary(tc.check(tmp_path / "self.json"))
    ]


def test_the_trainer_does_not_divide_by_the_launchers_tensor_parallel_size(tmp_path):
    (tmp_path / "ds.json").write_text(json.dumps(BATCH | {"tensor_parallel": {"autotp_size": 0}}))
    assert not tc.check(tmp_path / "ds.json", host="transformers").ok
    assert tc.check(write_launcher(tmp_path), host="transformers").ok


def test_a_named_file_that_is_not_text_is_an_error(tmp_path):
    (tmp_path / "ds.json").write_bytes(b"\x80\x00")
    assert [row[:2] for row in summary(tc.check(write_launcher(tmp_path)))] == [
        ("error", "launcher-deepspeed-file")
    ]


def test_safe_fixes_leave_ignored_keys_alone():
    config = {
        "distributed_type": "DEEPSPEED",
        "num_processes": 2,
        "gpu_ids": [0, 1],
        "deepspeed_config": {"stage": 3},
    }
    assert tc.fix(config).to_dict() == config | {"gpu_ids": "0,1"}
    assert tc.fix(config, unsafe=True)["deepspeed_config"].to_dict() == {"zero_stage": 3}


@pytest.mark.parametrize("kind", ["NO", "MULTI_GPU", "DEEPSPEED", "FSDP", "XLA"])
@pytest.mark.parametrize("value", [None, True, 0, -(2**63), 2**63 - 1, 1e300, "", "é,", [], [[]], {"a": {}}])
def test_any_value_anywhere_gives_a_report_and_fixes_that_settle(kind, value):
    sizes = {f"parallelism_config_{axis}_size": 2 for axis in ("dp_shard", "tp", "cp")}
    base = tc.Config(
        WRITTEN | {"distributed_type": kind, "gpu_ids": "0,1", "main_process_port": 1, "num_machines": 2}
    )
    sections = {
        "fsdp_config": FSDP | FSDP_1,
        "deepspeed_config": OFFLOAD | {"zero_stage": 3},
        "parallelism_config": sizes,
    }
    base = base.merge(sections)
    changes = [{name: value} for name in base]
    changes += [{section: {name: value}} for section, keys in sections.items() for name in keys]
    for change in changes:
        fixed = tc.fix(base.merge(change), unsafe=True)
        assert tc.fix(fixed, unsafe=True) == fixed, change
