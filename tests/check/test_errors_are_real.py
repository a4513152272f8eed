"""For each error rule, real DeepSpeed fails on a faulty config and trains on the mended one."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

import oracle
import oracle_examples
import pytest

import trainconf
from support import ROOT
from trainconf._core.check import rule_summaries

TEXT = json.dumps(oracle_examples.SOUND.to_dict(), indent=1)


@dataclass
class Pair:
    """Overrides that make the fault, and those that then mend it, in the words of oracle_examples.py."""

    rule: str
    fault: str
    cure: str
    release: str = "0.20.3"
    script: dict = field(default_factory=dict)

    def cases(self):
        examples = (self.fault, f"{self.fault} {self.cure}")
        return [{**oracle_examples.case(example), **self.script} for example in examples]


@dataclass
class FilePair:
    rule: str
    fault: str
    encoding: str = "utf-8"
    release: str = "0.20.3"

    def cases(self):
        return [{"text": self.fault, "encoding": self.encoding, "train": True}, {"text": TEXT, "train": True}]


TWO = {"world_size": 2}
FP16_AUTOCAST = "torch_autocast={enabled:true,dtype:float16}"
OFFLOAD = "Z.offload_optimizer.device=cpu"
WARMUP = "scheduler={type:WarmupLR,params:{warmup_num_steps:2}}"
SAMPLING = "data_efficiency.data_sampling"
ZENFLOW = "Z.zenflow={select_strategy:step,select_interval:2,update_interval:2}"

PAIRS = [
    FilePair("syntax-error", TEXT[:-20]),
    FilePair("file-encoding", TEXT, encoding="utf-16"),
    FilePair("duplicate-key", TEXT.replace('"stage": 2', '"stage": 2, "stage": 2')),
    Pair("wrong-type", "Z.offload_optimizer=true", "~Z.offload_optimizer"),
    Pair("wrong-type", "gradient_clipping='1.0'", "gradient_clipping=1.0"),
    Pair("wrong-type", "optimizer.params.lr='1e-4'", "optimizer.params.lr=1e-4"),
    Pair(
        "wrong-type", f"{WARMUP} scheduler.params.warmup_num_steps=4.0", "scheduler.params.warmup_num_steps=4"
    ),
    Pair("out-of-range", "steps_per_print=0", "steps_per_print=1"),
    Pair("out-of-range", "Z.reduce_bucket_size=0", "Z.reduce_bucket_size=64"),
    Pair("invalid-choice", "communication_data_type=float32", "communication_data_type=FP32"),
    Pair("invalid-choice", "data_types.grad_accum_dtype=FP32", "data_types.grad_accum_dtype=float32"),
    Pair("unfilled-auto", "gradient_clipping=auto", "gradient_clipping=1"),
    Pair("unknown-key", "Z.overlap_com=true", "~Z.overlap_com"),
    Pair("removed-key", "amp.enabled=false", "~amp"),
    Pair("conflicting-keys", f"Z.cpu_offload=false {OFFLOAD}", "~Z.cpu_offload"),
    Pair("conflicting-keys", "Z.max_reuse_distance=1 Z.stage3_max_reuse_distance=1", "~Z.max_reuse_distance"),
    Pair("not-switched-on", "amp.opt_level=O1", "amp.enabled=false", "0.16.9"),
    Pair("batch-missing", "~train_micro_batch_size_per_gpu", "train_batch_size=2"),
    Pair("batch-mismatch", "train_batch_size=6", "train_batch_size=8", script=TWO),
    Pair("parallel-size", "Z.stage=1 tensor_parallel.autotp_size=2", "~tensor_parallel"),
    Pair(
        "parallel-size",
        "Z.stage=3 Z.zero_hpz_partition_size=2",
        "Z.zero_hpz_partition_size=3",
        script={"world_size": 3},
    ),
    Pair("parallel-size", "sequence_parallel_size=1 data_parallel_size=4", "~data_parallel_size", script=TWO),
    Pair("precision-conflict", "fp16.enabled=true bf16.enabled=true", "fp16.enabled=false"),
    Pair(
        "precision-conflict", "bf16.enabled=true data_types.param_dtype=fp16", "data_types.param_dtype=bf16"
    ),
    Pair("precision-conflict", "amp.enabled=true", "amp.enabled=false", "0.16.9"),
    Pair(
        "precision-conflict",
        "torch_autocast.enabled=true Z.zero_quantized_weights=true",
        "~Z.zero_quantized_weights",
    ),
    Pair("precision-conflict", f"{FP16_AUTOCAST} Z.stage=0 fp16.enabled=true", "Z.stage=1"),
    Pair("precision-conflict", f"{FP16_AUTOCAST} Z.stage=0 bf16.enabled=true", "bf16.enabled=false"),
    Pair("accumulation-dtype", "Z.stage=0 bf16.enabled=true data_types.grad_accum_dtype=fp32", "Z.stage=1"),
    Pair(
        "accumulation-dtype",
        "Z.stage=0 bf16.enabled=true data_types.grad_accum_dtype=bf16",
        "~data_types",
        "0.16.9",
    ),
    Pair("loss-scale", "fp16={enabled:true,initial_scale_power:64}", "fp16.initial_scale_power=63"),
    Pair("loss-scale", "fp16={enabled:true,loss_scale_window:0}", "fp16.loss_scale=128"),
    Pair("master-weights", "fp16={enabled:true,fp16_master_weights_and_grads:true}", OFFLOAD),
    Pair("master-weights", "bf16={enabled:true,bf16_optimizer_states:true}", "~bf16.bf16_optimizer_states"),
    Pair("optimizer-missing", "~optimizer.type", "optimizer.type=Adam"),
    Pair("optimizer-missing", "~optimizer", "Z.stage=3", script={"client_optimizer": False, "steps": 0}),
    Pair("optimizer-type", "optimizer.type=FusedAdam", "optimizer.type=adam"),
    Pair("optimizer-type", "optimizer.type=LBFGS Z.stage=0", "optimizer.type=SGD"),
    Pair("optimizer-params", "optimizer.params.amsgrad=true", "optimizer.params.torch_adam=true"),
    Pair("optimizer-params", "optimizer.params.max_grad_norm=1", "~optimizer.params.max_grad_norm"),
    Pair(
        "optimizer-params",
        "optimizer.params={torch_adam:true,betas:[0,0.9]}",
        "optimizer.params.betas.0=1e-9",
    ),
    Pair("optimizer-type", "optimizer.legacy_fusion=true Z.stage=0 fp16.enabled=true", "Z.stage=1"),
    Pair("optimizer-type", "optimizer.legacy_fusion=true Z.stage=0 bf16.enabled=true", "~bf16"),
    Pair(
        "scheduler-params",
        "scheduler={type:WarmupCosineLR,params:{total_num_steps:9,warmup_type:x}}",
        "scheduler.type=WarmupDecayLR",
        "0.16.9",
    ),
    Pair("loss-scale", "Z.stage=0 fp16={enabled:true,loss_scale:8}", "fp16.loss_scale=0", "0.16.9"),
    Pair("gradient-scaling", "Z.stage=0 gradient_predivide_factor=0", "gradient_predivide_factor=2"),
    Pair("wrong-type", "flops_profiler={enabled:true,profile_step:'2'}", "flops_profiler.profile_step=2"),
    Pair(
        "invalid-choice",
        "expert_parallel={enabled:true,preset_model:mistral}",
        "expert_parallel.enabled=false",
    ),
    Pair("data-efficiency", "data_efficiency.data_routing.random_ltd.enabled=true", "~data_efficiency"),
    Pair(
        "scheduler-params",
        "Z.stage=0 scheduler={type:OneCycleLR,params:{max_lr:0.1}}",
        "scheduler.params.total_steps=9",
    ),
    Pair(
        "optimizer-params",
        "optimizer.params.betas=[0.9]",
        "scheduler={type:OneCycle,params:{cycle_min_lr:0,cycle_max_lr:0.1}}",
    ),
    Pair("parallel-size", "train_batch_size=8 sequence_parallel_size=1000", "sequence_parallel_size=2"),
    Pair("untested-optimizer", "optimizer.type=SGD", "zero_allow_untested_optimizer=true"),
    Pair("scheduler-type", f"{WARMUP} scheduler.type=cosine", "scheduler.type=WarmupLR"),
    Pair("scheduler-type", "scheduler={type:StepLR,params:{step_size:2}}", "Z.stage=0"),
    Pair("scheduler-params", "scheduler.type=WarmupLR", "scheduler.params={}"),
    Pair("scheduler-params", f"{WARMUP} scheduler.params.total_num_steps=9", "scheduler.type=WarmupDecayLR"),
    Pair("offload-stage", f"{OFFLOAD} Z.offload_optimizer.ratio=0.5", "Z.offload_optimizer.ratio=1"),
    Pair(
        "offload-client-optimizer",
        f"~optimizer {OFFLOAD}",
        "zero_force_ds_cpu_optimizer=false",
        script={"client_optimizer": True},
    ),
    Pair("nvme-path", "Z.stage=3 Z.offload_optimizer.device=nvme", OFFLOAD),
    Pair("nvme-path", "NVME_PARAMS ~Z.offload_param.nvme_path", "Z.offload_param.nvme_path=swap"),
    Pair("swap-buffers", "NVME OFFLOAD.buffer_count=3", "optimizer.type=Adagrad"),
    Pair("super-offload", "SUPER optimizer.type=Lion", "optimizer.type=Adam"),
    Pair("super-offload", "SUPER ~OFFLOAD.device", "OFFLOAD"),
    Pair("super-offload", "SUPER OFFLOAD.cpuadam_cores_perc=0", "OFFLOAD.cpuadam_cores_perc=0.5"),
    Pair("zero-setting", "Z.allgather_bucket_size=4097", "Z.stage=3"),
    Pair("zero-setting", "Z.legacy_stage1=true", "Z.stage=0"),
    Pair("gradient-scaling", "prescale_gradients=true", "Z.reduce_scatter=false"),
    Pair("gradient-scaling", "gradient_predivide_factor=2", "Z.stage=1"),
    Pair("gradient-norm", "Z.compute_grad_norm=false", "gradient_clipping=0"),
    Pair("incompatible-features", "gradient_allreduce_op=sum Z.stage=3", "Z.stage=2"),
    Pair(
        "incompatible-features",
        "managed_gradient_accumulation=false Z.stage=1 Z.overlap_comm=true",
        "Z.stage=2",
    ),
    Pair(
        "expert-parallel",
        "expert_parallel={enabled:true,comm_backend:deepep}",
        "expert_parallel.enabled=false",
    ),
    Pair("zenflow", ZENFLOW, "~Z.zenflow"),
    Pair("expert-parallel", "EP Z.stage=3 Z.zero_hpz_partition_size=2", "~Z.zero_hpz_partition_size"),
    Pair("expert-parallel", "EP Z.contiguous_gradients=false", OFFLOAD),
    Pair("expert-parallel", "EP ~optimizer run.client_optimizer=true", "Z.stage=3"),
    Pair("expert-parallel", "TP EP OFFLOAD", "Z.stage=3"),
    Pair(
        "tensor-parallel",
        "TP Z.stage=3 TP.vocab_parallel_lm_head=true TP.vocab_parallel_ce_backend=fused_linear run.steps=0",
        "Z.stage=2",
    ),
    Pair(
        "deepcompile",
        "COMPILE Z.stage=3 compile.offload_opt_states=true OFFLOAD",
        "~compile.offload_opt_states",
    ),
    Pair("zenflow", "ZENFLOW Z.stage=0 ~Z.offload_optimizer", f"Z.stage=3 {OFFLOAD}"),
    Pair("zenflow", "ZENFLOW Z.stage=3 ~Z.offload_optimizer", OFFLOAD),
    Pair("zenflow", "ZENFLOW Z.stage=3 ZENFLOW.offload=true Z.overlap_comm=false", "ZENFLOW.offload=false"),
    Pair("zenflow", "ZENFLOW optimizer.type=Lion", "optimizer.type=Adam"),
    Pair("zenflow", "ZENFLOW Z.reduce_scatter=false", "Z.stage=3"),
    Pair("zenflow", "ZENFLOW optimizer.params.bias_correction=true", "Z.stage=3"),
    Pair("master-weights", "ZENFLOW bf16.bf16_master_weights_and_grads=true", "~Z.zenflow"),
    Pair("untested-optimizer", "ZENFLOW", "zero_allow_untested_optimizer=true", "0.18.9"),
    Pair(
        "compression",
        "CT.row_pruning.different_groups.all.params.dense_ratio=0.5",
        "CT.row_pruning.different_groups.all.modules=[dense]",
        "0.16.9",
    ),
    Pair("reflow", "Z.reflow={}", "Z.reflow=null"),
    Pair("reflow", "REFLOW optimizer.type=Adagrad", "optimizer.type=Lion"),
    Pair(
        "reflow",
        "REFLOW optimizer.params.fp32_optimizer_states=false",
        "optimizer.params.fp32_optimizer_states=true",
    ),
    Pair("batch-mismatch", "gradient_accumulation_steps=2.5 train_batch_size=4", "train_batch_size=5"),
    Pair(
        "elasticity",
        "ELASTIC gradient_accumulation_steps=2",
        "elasticity.ignore_non_elastic_batch_info=true",
        "0.16.9",
    ),
    Pair(
        "compression",
        "compression_training.row_pruning={}",
        "compression_training.row_pruning.different_groups={}",
        "0.16.9",
    ),
    Pair(
        "data-efficiency",
        "CURRICULUM curriculum_learning.schedule_type=fixed_root",
        "curriculum_learning.schedule_config.root_degree=2 run.steps=0",
        "0.16.9",
    ),
    Pair(
        "subchannel-quantization",
        "quantization.subchannel.dx.hadamard_size=3",
        "quantization.subchannel.dx.hadamard_size=4",
    ),
    Pair(
        "data-efficiency",
        f"{SAMPLING}.dynamic_batching.enabled=true",
        f"{SAMPLING}.dynamic_batching.max_tokens=9",
    ),
    Pair("model-kind", "Z.stage=2", "Z.stage=1", script={"model_kind": "pipeline"}),
    Pair("model-kind", "Z.stage=3", "Z.stage=2", script={"model_kind": "moe"}),
    Pair("model-kind", "Z.contiguous_gradients=false", "Z.stage=1", script={"model_kind": "moe"}),
]

NEVER_AN_ERROR = {
    *("checkpoint-writer", "deterministic-mode", "quantized-gradients"),
    *("autocast-clipping", "unusual-value", "unused-feature", "zero3-saving"),
    *(
        "misread-value",
        "text-as-flag",
        "deprecated-key",
        "no-effect",
        "changed-default",
        "auto-cast-without-fp16",
    ),
    *(
        "learning-rate-override",
        "warmup-shape",
        "activation-checkpointing",
        "trainer-argument-ignored",
        "will-not-fit",
    ),
}
# The hosts' rules are run in tests/hosts. world-size only says that the others fail at every size.
# Each advisory of release-defect names its own evidence.
PROVED_ELSEWHERE = {"host-reading", "release-defect", "trainer-mismatch", "world-size"}

# Only a warning, since the fault shows when a host saves. Scheme 1 gives its two runs one id.
AUTOTP_SAVED = Pair(
    "zero3-saving",
    "TP BF16 Z.stage=1 run.calls=[host_saves]",
    "Z.stage3_gather_16bit_weights_on_model_save=true",
)


@pytest.fixture(scope="module")
def verdicts():
    pairs = [*PAIRS, AUTOTP_SAVED]
    by_release = defaultdict(list)
    for index, pair in enumerate(pairs):
        by_release[pair.release].append(index)
    answers = {}
    for release, indices in by_release.items():
        asked = oracle.ask(release, [case for index in indices for case in pairs[index].cases()])
        answers.update(zip(indices, zip(asked[::2], asked[1::2], strict=True), strict=True))
    return answers


def error_rules(case, release):
    findings = oracle_examples.report(case, release).findings
    return {finding.rule for finding in findings if finding.severity == "error"}


@pytest.mark.parametrize("index", range(len(PAIRS)), ids=lambda index: f"{PAIRS[index].rule}-{index}")
def test_the_fault_fails_and_the_cure_trains(index, verdicts):
    pair = PAIRS[index]
    (faulty, mended), (failure, success) = pair.cases(), verdicts[index]
    assert error_rules(faulty, pair.release) == {pair.rule}
    assert error_rules(mended, pair.release) == set()
    assert failure["error"] not in (None, "a rank hangs")
    assert success["error"] is None


def test_autotp_runs_of_which_only_one_can_be_saved_have_different_ids(verdicts):
    failure, success = verdicts[len(PAIRS)]
    assert failure["error"].startswith("ValueError: Cannot get 16bit model weights")
    assert success["error"] is None and success["losses"][0][-1] < success["losses"][0][0]
    run = {"deepspeed": AUTOTP_SAVED.release, "host": "accelerate", "world_size": 2}
    assert len({trainconf.run_id(case["config"], **run) for case in AUTOTP_SAVED.cases()}) == 2


def test_every_error_rule_about_a_deepspeed_config_has_a_pair():
    folders = [ROOT / "rust/core/src/check/rules" / name for name in ("deepspeed", "files")]
    modules = {file.stem.replace("_", "-") for folder in folders for file in folder.glob("*.rs")}
    rules = {name for name, _ in rule_summaries()} & modules - {"unknown-kind"}
    assert rules - NEVER_AN_ERROR - PROVED_ELSEWHERE == {pair.rule for pair in PAIRS}
