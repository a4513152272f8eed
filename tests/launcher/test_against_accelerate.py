"""Each launcher error fails in the real Accelerate, its twin works, and each warning is true."""

import json
import sys
from pathlib import Path

import pytest

import trainconf as tc
from support.ranks import run
from trainconf._core import check as core
from trainconf.cli import main

pytest.importorskip("accelerate")


def launcher(kind, processes, section=None):
    """Writes files of one kind. `top` and `inner` are lines of YAML, joined by `; `."""

    def text(inner="", top=""):
        lines = dict.fromkeys(top.split("; ") if top else [])
        for name, value in [("distributed_type", kind), ("num_processes", processes)]:
            if f"{name}:" not in top and f"~{name}" not in top:
                lines[f"{name}: {value}"] = None
        nested = [f"{section}:", *(f"  {line}" for line in inner.split("; "))] if inner else []
        return "".join(f"{line}\n" for line in [*lines, *nested] if not line.startswith("~"))

    return text


plain, multi = launcher("'NO'", 1, "dynamo_config"), launcher("MULTI_GPU", 4, "parallelism_config")
ds, fsdp = launcher("DEEPSPEED", 1, "deepspeed_config"), launcher("FSDP", 4, "fsdp_config")
fp8 = launcher("'NO'", 1, "fp8_config")
SAGEMAKER = "compute_environment: AMAZON_SAGEMAKER\nec2_instance_type: a\n"
TWO = "num_machines: 2; main_process_ip: 127.0.0.1"
FILE, V2 = "deepspeed_config_file: ds.json", "fsdp_version: 2"
BY_CLASS, BY_SIZE = "fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP", "fsdp_auto_wrap_policy: SIZE_BASED_WRAP"
CLASSES = f"{BY_CLASS}; fsdp_transformer_layer_cls_to_wrap"
ZERO = {"train_micro_batch_size_per_gpu": "auto", "zero_optimization": {"stage": 2}}
SIBLINGS = {
    "ds.json": json.dumps(ZERO),
    "ds.yaml": "train_micro_batch_size_per_gpu: auto\nzero_optimization:\n  stage: 2\n",
    "json.yaml": json.dumps(ZERO),
    "comma.json": json.dumps(ZERO)[:-1] + ",}",
    "no_zero.json": json.dumps({"train_batch_size": 2}),
    "other.json": json.dumps({"distributed_type": "DEEPSPEED"}),
    "hosts": "one slots=1\ntwo slots=1\n",
}


def mesh(**sizes):
    return "parallelism_config: " + json.dumps({f"parallelism_config_{k}": v for k, v in sizes.items()})


def te(inner):
    return fp8(f"backend: TE; {inner}", "mixed_precision: fp8")


def hostfile(name):
    return ds(f"deepspeed_hostfile: hosts; deepspeed_multinode_launcher: {name}", f"{TWO}; num_processes: 2")


FIXED = None  # the twin is what `fix(unsafe=True)` makes of the faulty file

# rule -> [(faulty, twin)]
ERRORS = {
    "launcher-unknown-key": [
        (plain(top="learning_rate: 0.1"), FIXED),
        (plain(top="mixed_precison: bf16"), FIXED),
        (plain(top="ipex_config: {ipex: false}"), FIXED),
        (plain(top="_comment: mine"), FIXED),
        (ds(top="zero_stage: 3"), FIXED),
        (multi(top="master_port: 29777"), FIXED),
    ],
    "launcher-missing-key": [
        (plain(top="~distributed_type"), plain()),
        (
            SAGEMAKER + "distributed_type: DATA_PARALLEL\n",
            SAGEMAKER + "distributed_type: DATA_PARALLEL\niam_role_name: a\n",
        ),
    ],
    "launcher-invalid-value": [
        (SAGEMAKER + "iam_role_name: a\ndistributed_type: 'NO'\n", FIXED),
        (plain(top="compute_environment: local_machine"), FIXED),
        (multi(top="distributed_type: multi_gpu"), FIXED),
        (multi(top="distributed_type: DDP"), FIXED),
        (plain(top="mixed_precision: no"), FIXED),
        (multi(top="mixed_precision: bfloat16"), FIXED),
        (ds(top="mixed_precision: fp32"), FIXED),
        (plain(top="gpu_ids: 0"), FIXED),
        (multi(top="gpu_ids: [0, 1, 2, 3]"), FIXED),
        (multi(top="num_machines: '1'"), FIXED),
        (multi(top=f"{TWO}; machine_rank: $RANK"), multi(top=f"{TWO}; machine_rank: '1'")),
        (plain(top="use_cpu: null"), FIXED),
        (plain(top="dynamo_backend: NO"), FIXED),
        (plain("dynamo_backend: inducter"), plain("backend: eager")),
        (plain("dynamo_backend: INDUCTOR; dynamo_mode: max_autotune"), FIXED),
        (plain("dynamo_use_fullgraph: maybe"), plain("dynamo_use_fullgraph: 'yes'")),
        (ds(top="deepspeed_config: ds.json"), FIXED),
        (ds("zero_stage: auto"), ds("zero_stage: '1'")),
        (ds("zero_stage: 3.0"), FIXED),
        (ds("gradient_accumulation_steps: 2.0"), FIXED),
        (ds("gradient_accumulation_steps: auto"), FIXED),
        (ds("gradient_clipping: none"), ds("gradient_clipping: 5e-1")),
        (ds("offload_optimizer_device: auto"), FIXED),
        (ds("zero3_init_flag: auto"), ds("zero3_init_flag: 0")),
        (ds("deepspeed_config_file: {train_batch_size: 2}"), ds(FILE)),
        (ds("deepspeed_moe_layer_cls_names: [Block]"), FIXED),
        (hostfile("torchrun"), hostfile("standard")),
        (fsdp("fsdp_version: 3"), fsdp(V2)),
        (plain("dynamo_mode: null"), FIXED),
        (fsdp("fsdp_version: v2"), fsdp("fsdp_version: '2'")),
        (fsdp("fsdp_sharding_strategy: FULL"), FIXED),
        (fsdp("fsdp_sharding_strategy: 6"), fsdp("fsdp_sharding_strategy: 2")),
        (fsdp("fsdp_sharding_strategy: null"), FIXED),
        (fsdp(f"{V2}; fsdp_reshard_after_forward: FULL_SHARD"), fsdp(f"{V2}; reshard_after_forward: true")),
        (fsdp("fsdp_offload_params: cpu"), fsdp("fsdp_offload_params: true")),
        (fsdp("fsdp_use_orig_params: null"), fsdp(f"{V2}; fsdp_use_orig_params: null")),
        (fsdp("fsdp_auto_wrap_policy: TRANSFORMER_BASED"), FIXED),
        (fsdp(f"{BY_SIZE}; fsdp_min_num_params: 1e8"), FIXED),
        (fsdp(f"{CLASSES}: [Block, Head]"), FIXED),
        (fsdp(f"{V2}; {CLASSES}: Block, Head"), FIXED),
        (fsdp(f"{V2}; fsdp_backward_prefetch: PRE"), fsdp("fsdp_backward_prefetch: no_prefetch")),
        (fsdp("fsdp_backward_prefetch: 3"), fsdp("fsdp_backward_prefetch: 2")),
        (fsdp("fsdp_state_dict_type: SHARDED"), FIXED),
        (fsdp(V2, mesh(dp_shard_size=-1)), fsdp(V2, mesh(dp_shard_size="4"))),
        (fsdp(V2, mesh(cp_size="4")), FIXED),
        (
            fsdp(V2, mesh(cp_size=4, cp_comm_strategy="ring")),
            fsdp(V2, mesh(dp_shard_size=4, cp_comm_strategy="ring")),
        ),
        (fsdp(V2, mesh(cp_size=4, cp_backend="Torch")), FIXED),
        (
            multi(top=mesh(sp_size=4, sp_attn_implementation="eager")),
            multi(top=mesh(sp_size=1, sp_attn_implementation="eager")),
        ),
        (fp8("backend: te", "mixed_precision: fp8"), FIXED),
        (te("fp8_format: E3M4"), te("fp8_format: e4m3")),
        (te("amax_history_len: 1e3"), FIXED),
        (te("override_linear_precision: (false, false, true)"), FIXED),
    ],
    "launcher-processes": [
        (multi(top="num_processes: 0"), multi(top="num_processes: '2'")),
        (multi(top="num_processes: 4.0"), FIXED),
        (multi(top="num_processes: $GPUS"), multi(top="num_processes: cpu")),
        (plain(top="num_processes: '1'"), FIXED),
        (multi(top=f"{TWO}; num_processes: '4'"), FIXED),
        (multi(top=f"{TWO}; num_processes: 1"), multi(top=TWO)),
        (multi(top="num_machines: 2.0; main_process_ip: 127.0.0.1"), FIXED),
    ],
    "launcher-gpu-ids": [
        (multi(top="gpu_ids: '0'"), multi(top="gpu_ids: 0,1,2,3")),
        (multi(top="gpu_ids: ALL"), FIXED),
    ],
    "launcher-machines": [
        (multi(top="main_process_port: '29777'"), FIXED),
        (ds(top="main_process_port: 70000"), ds(top="main_process_port: 29777")),
    ],
    "launcher-parallelism": [
        (fsdp(V2, mesh(dp_shard_size=2)), fsdp(V2, mesh(dp_shard_size=2, dp_replicate_size=2))),
        (fsdp(V2, mesh(dp_shard_size=4, tp_size=2)), fsdp(V2, mesh(dp_shard_size=2, tp_size=2))),
        (fsdp(V2, mesh(dp_replicate_size=4)), fsdp(V2, mesh(dp_replicate_size=1))),
        (fsdp(top=mesh(dp_shard_size=4)), fsdp(top=mesh(dp_shard_size=1))),
        (fsdp(top=mesh(cp_size=4)), fsdp(V2, mesh(cp_size=4))),
        (multi(top=mesh(cp_size=4)), multi(top=mesh(dp_replicate_size=4))),
        (fsdp(V2, mesh(cp_size=2, sp_size=2)), fsdp(V2, mesh(cp_size=2, dp_shard_size=2))),
        (fsdp(V2, mesh(cp_size=2, dp_replicate_size=2)), fsdp(V2, mesh(cp_size=2, dp_shard_size=2))),
    ],
    "launcher-deepspeed-conflict": [
        (ds(FILE, "mixed_precision: 'no'"), FIXED),
        (ds(FILE, "fp16: true"), ds(FILE, "fp16: false")),
        (ds(f"{FILE}; zero_stage: 2"), FIXED),
        (ds(f"{FILE}; gradient_clipping: null"), FIXED),
        (ds(f"{FILE}; mixed_precision: bf16"), FIXED),
        (ds(f"{FILE}; offload_param_nvme_path: /a"), ds("deepspeed_config_file: none; zero_stage: 1")),
    ],
    "launcher-deepspeed-file": [
        (ds("deepspeed_config_file: ds.yaml"), ds("deepspeed_config_file: json.yaml")),
        (ds("deepspeed_config_file: launch.yaml"), ds(f"deepspeed_config_file: '{json.dumps(ZERO)}'")),
        (ds("deepspeed_config_file: other.json"), ds(FILE)),
    ],
    "fsdp-conflict": [
        (fsdp("fsdp_sync_module_states: false"), FIXED),
        (fsdp(f"{V2}; fsdp_sync_module_states: false; fsdp_cpu_ram_efficient_loading: true"), FIXED),
        (fsdp("fsdp_sync_module_states: false; fsdp_cpu_ram_efficient_loading: 'false'"), FIXED),
        (fsdp(f"{V2}; fsdp_state_dict_type: LOCAL_STATE_DICT"), FIXED),
        (
            fsdp(f"{V2}; fsdp_activation_checkpointing: true"),
            fsdp(f"{V2}; fsdp_activation_checkpointing: true; {BY_CLASS}"),
        ),
        (fsdp(f"{V2}; fsdp_activation_checkpointing_offload: true"), FIXED),
        (fsdp("fsdp_activation_checkpointing: true; fsdp_activation_checkpointing_offload: true"), FIXED),
        (fsdp(V2, "mixed_precision: fp8; fp8_config: {backend: AO}"), FIXED),
    ],
    # DeepSpeed's own rules, on the config that the launcher stands for or names.
    "out-of-range": [(ds("gradient_accumulation_steps: 0"), ds())],
    "invalid-choice": [
        (ds("zero_stage: 4"), ds("zero_stage: 3")),
        (ds("offload_param_device: disk"), ds("offload_param_device: None")),
    ],
    "syntax-error": [(ds("deepspeed_config_file: comma.json"), ds(FILE))],
    "host-reading": [(ds("deepspeed_config_file: no_zero.json"), ds(FILE))],
}

# rule, file, and what the real run shows in place of what the file asks for
WARNINGS = [
    ("launcher-unknown-key", ds("stage: 3"), lambda run: run["stage"] == 2),
    (
        "launcher-unknown-key",
        fsdp("fsdp_backward_prefetch_policy: BACKWARD_PRE"),
        lambda run: run["prefetch"] is None,
    ),
    ("launcher-missing-key", multi(top="~num_processes"), lambda run: "--num_processes" in run["error"]),
    (
        "launcher-missing-key",
        plain(top="~num_processes; distributed_type: NO"),
        lambda run: "--num_processes" in run["error"],
    ),
    ("launcher-misread-value", multi(top="num_processes: 010"), lambda run: run["world"] == 8),
    (
        "launcher-misread-value",
        plain(top="debug: 'false'"),
        lambda run: run["env"]["ACCELERATE_DEBUG_MODE"] == "true",
    ),
    (
        "launcher-misread-value",
        ds("zero_stage: 3; zero3_save_16bit_model: 1"),
        lambda run: run["save_16bit"] is False,
    ),
    (
        "launcher-ignored-section",
        multi(top="deepspeed_config: {zero_stage: 3}"),
        lambda run: "stage" not in run,
    ),
    (
        "launcher-ignored-section",
        ds(top="dynamo_config: {dynamo_backend: EAGER}"),
        lambda run: run["dynamo"] == "NO",
    ),
    ("launcher-ignored-value", ds("zero3_init_flag: true"), lambda run: run["zero3_init"] is False),
    ("launcher-ignored-value", ds(f"{FILE}; zero3_init_flag: true"), lambda run: run["zero3_init"] is False),
    (
        "launcher-ignored-value",
        multi(top=f"{TWO}; rdzv_backend: c10d"),
        lambda run: run["rdzv_backend"] == "static",
    ),
    (
        "launcher-ignored-value",
        multi(top="use_cpu: true"),
        lambda run: "ACCELERATE_USE_CPU" not in run["env"],
    ),
    ("launcher-processes", plain(top="num_processes: 4"), lambda run: run["world"] == 1),
    ("launcher-processes", multi(top=f"{TWO}; num_processes: 5"), lambda run: run["world"] == 4),
    ("launcher-machines", plain(top="num_machines: 2"), lambda run: "main process IP" in run["error"]),
    (
        "launcher-deepspeed-file",
        ds("deepspeed_config_file: gone.json"),
        lambda run: "gone.json" in run["error"],
    ),
    (
        "fsdp-ignored-value",
        fsdp("fsdp_reshard_after_forward: SHARD_GRAD_OP"),
        lambda run: run["strategy"] == "FULL_SHARD",
    ),
    (
        "fsdp-ignored-value",
        fsdp(f"{V2}; fsdp_sharding_strategy: SHARD_GRAD_OP"),
        lambda run: run["reshard"] is True,
    ),
    ("fsdp-ignored-value", fsdp("fsdp_transformer_layer_cls_to_wrap: Block"), lambda run: not run["wraps"]),
]

PAIRS = {f"{rule}-{n}": (rule, *pair) for rule, pairs in ERRORS.items() for n, pair in enumerate(pairs)}


def write(folder, text):
    folder.mkdir()
    for name, content in {**SIBLINGS, "launch.yaml": text}.items():
        (folder / name).write_text(content)
    return folder / "launch.yaml"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By name, each file's report and its real outcome."""
    root = tmp_path_factory.mktemp("launchers")
    files = {f"warning-{n}": write(root / f"warning-{n}", case[1]) for n, case in enumerate(WARNINGS)}
    for name, (_, faulty, twin) in PAIRS.items():
        files[name] = write(root / name, faulty)
        files[f"{name}-twin"] = write(root / f"{name}-twin", twin or faulty)
        if twin is FIXED:
            main(["check", "--fix", "--unsafe-fixes", "--host", "accelerate", str(files[f"{name}-twin"])])
    done = run([sys.executable, Path(__file__).with_name("real_accelerate.py"), root])
    assert done.returncode == 0, done.stdout[-6000:]
    outcomes = json.loads((root / "outcomes.json").read_text())
    return {name: (tc.check(file, host="accelerate"), outcomes[name]) for name, file in files.items()}


def rules(report, severity):
    return {finding.rule for finding in report.findings if finding.severity == severity}


@pytest.mark.parametrize("name", PAIRS)
def test_an_error_fails_for_real_and_its_twin_works(runs, name):
    report, real = runs[name]
    assert rules(report, "error") == {PAIRS[name][0]}, report
    assert "error" in real, PAIRS[name][1]
    report, real = runs[f"{name}-twin"]
    assert report.ok, report
    assert "error" not in real, real["error"]


@pytest.mark.parametrize("number", range(len(WARNINGS)))
def test_a_warning_describes_the_real_run(runs, number):
    rule, _, shows = WARNINGS[number]
    report, real = runs[f"warning-{number}"]
    assert report.ok and rules(report, "warning") == {rule}, report
    assert shows(real), real


def test_every_launcher_rule_is_put_to_the_real_library():
    names = {name for name, _ in core.rule_summaries() if name.startswith(("launcher-", "fsdp-"))}
    # These need a command line, and meet the real library in tests/script/test_real_launchers.py.
    names -= {"launcher-unknown-flag", "launcher-flag-value", "launcher-overridden", "fsdp-wrapped-class"}
    assert names <= set(ERRORS) | {rule for rule, _, _ in WARNINGS}


def test_every_key_of_accelerate_is_known():
    from accelerate.commands.config.config_args import ClusterConfig
    from accelerate.commands.launch import launch_command_parser

    arguments = vars(launch_command_parser().parse_args(["train.py"]))
    config = dict.fromkeys(ClusterConfig.__dataclass_fields__)
    for prefix in ["fsdp", "fp8", "deepspeed", "megatron_lm", "dynamo", "mpirun", "parallelism"]:
        config[f"{prefix}_config"] = {name: None for name in arguments if name.startswith(f"{prefix}_")}
    assert [f.path for f in tc.check(config).findings if f.rule == "launcher-unknown-key"] == []
