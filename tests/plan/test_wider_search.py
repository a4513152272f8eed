"""`plan` among one GPU, DDP, FSDP 2 and ZeRO, with adapters if allowed."""

import json
import pickle
import shlex

import pytest

import trainconf as tc
from support import ROOT
from trainconf.cli import main

MODELS = ROOT / "examples/models"
EVERYTHING = {"strategies": "all", "methods": ["full", "lora", "qlora"]}
CLUSTERS = [
    ("llama-3.2-3b", {"gpu_memory": "T4", "gpus_per_node": 1, "global_batch": 8, "seq_len": 512}),
    ("llama-3-8b", {"gpu_memory": "RTX-4090", "gpus_per_node": 2, "global_batch": 16, "seq_len": 2048}),
    (
        "llama-2-7b",
        {"gpu_memory": "40GiB", "gpus_per_node": 8, "nodes": 2, "global_batch": 512, "seq_len": 4096},
    ),
    ("llama-2-70b", {"gpu_memory": "H100", "gpus_per_node": 8, "global_batch": 96, "seq_len": 2048}),
]
SMALL = {"gpu_memory": "H100", "gpus_per_node": 4, "global_batch": 32, "seq_len": 512}


def plan(model="llama-3.2-3b", **keywords):
    return tc.plan(MODELS / model, **SMALL | keywords)


@pytest.mark.parametrize(("model", "cluster"), CLUSTERS)
def test_what_fits_comes_first_and_then_full_training(model, cluster):
    plans = plan(model, **cluster, **EVERYTHING)
    verdicts = [each.estimate.verdict(cluster["gpu_memory"]) for each in plans]
    order = [
        (["fits", "tight"].index(verdict), each.method) for verdict, each in zip(verdicts, plans, strict=True)
    ]
    assert order == sorted(order) and verdicts[0] == "fits"
    for each in plans:
        assert (
            each.micro_batch * each.accumulation * each.nodes * each.gpus_per_node == cluster["global_batch"]
        )
        assert (each.method == "full") == (each.estimate.trainable_parameters == each.estimate.parameters)


@pytest.mark.parametrize(("model", "cluster"), CLUSTERS[:3])
def test_the_written_job_passes_the_check_and_reads_back_as_planned(model, cluster, tmp_path):
    last_of_each_kind = {(each.strategy, each.method): each for each in plan(model, **cluster, **EVERYTHING)}
    for each in last_of_each_kind.values():
        job = each.write_slurm(tmp_path / "a folder", sbatch={"time": "1:00:00"}, setup="module load cuda")
        (launch,) = tc.launches(job)
        assert (launch.nodes, launch.world_size) == (each.nodes, each.nodes * each.gpus_per_node)
        findings = tc.check(launch, ignore=["missing-file"]).findings
        assert [finding.message for finding in findings if finding.severity != "note"] == []
        assert tc.estimate(MODELS / model, launch, seq_len=cluster["seq_len"]).peak == each.estimate.peak


def test_a_tight_plan_follows_a_dearer_one_that_fits():
    first = plan("llama-2-7b", seq_len=4096, global_batch=4, checkpointing=False)[0]
    assert first.estimate.process > first.estimate.peak
    plans = plan("llama-2-7b", seq_len=4096, global_batch=4, gpu_memory=first.estimate.peak)
    tight = [each for each in plans if each.estimate.verdict(first.estimate.peak) == "tight"]
    assert first.config in [each.config for each in tight] and plans[-len(tight) :] == tight != plans


def test_a_small_model_needs_no_sharding():
    alone = plan(strategies="all", gpus_per_node=1, global_batch=1)
    assert [(each.strategy, each.offload) for each in alone] == [("single", "none"), ("zero", "optimizer")]
    plans = plan(strategies="all", global_batch=4)
    assert (plans[0].strategy, plans[-1].strategy, plans[-1].gpus_per_node) == ("ddp", "single", 1)


def test_adapters_only_if_allowed():
    cramped = {"gpu_memory": "T4", "gpus_per_node": 1, "offload": False, "strategies": "all"}
    with pytest.raises(tc.DoesNotFitError, match=r"The closest \(single, full, checkpointing") as caught:
        plan("llama-3-8b", **cramped)
    assert plan("llama-3-8b", **cramped | {"nodes": caught.value.fewest_gpus})
    best = plan("llama-3-8b", **cramped, methods={"full", "lora", "qlora"}, lora_rank=8)[0]
    assert (best.method, best.model_arguments["lora_r"], best.model_arguments["load_in_4bit"]) == (
        "qlora",
        8,
        True,
    )


def test_sharded_4_bit_weights_are_stored_as_floats():
    storage = {
        each.strategy: each.model_arguments.get("bnb_4bit_quant_storage")
        for each in plan(strategies=["ddp", "fsdp2"], methods="qlora")
    }
    assert storage == {"ddp": None, "fsdp2": "bfloat16"}


def test_a_refused_strategy_is_left_out_unless_it_is_named():
    plans = plan(strategies="all", optimizer="adamw_8bit")
    assert (
        "fsdp2" not in {each.strategy for each in plans}
        and plans[0].trainer_arguments["optim"] == "adamw_8bit"
    )
    with pytest.raises(tc.ConfigError, match=r"optimizer: .* FSDP 2"):
        plan(strategies=["ddp", "fsdp2"], optimizer="adamw_8bit")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"strategies": "fsdp"}, "strategies.*fsdp2"),
        ({"strategies": []}, "strategies: must name at least one"),
        ({"methods": ["dora"]}, "methods.*qlora"),
        ({"methods": "full", "lora_rank": 8}, "lora_rank: has no effect"),
        ({"methods": "lora", "quantization": "nf4"}, "quantization: has no effect"),
    ],
)
def test_bad_keywords_are_named(keywords, message):
    with pytest.raises(tc.ConfigError, match=message):
        plan(**keywords)


def test_without_the_keywords_plans_are_deepspeeds_in_the_same_json(capsys):
    flags = ["plan", "--model", str(MODELS / "llama-3.2-3b"), "--format", "json"]
    flags += [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
    assert main([*flags, "--lora-rank=8"]) == 0
    narrow = json.loads(capsys.readouterr().out)["plans"]
    assert all("zero_optimization" in each["config"] for each in narrow)
    assert main([*flags, "--strategies=zero,fsdp2"]) == 0
    wide = json.loads(capsys.readouterr().out)["plans"]
    assert wide[0].keys() - narrow[0].keys() == {"strategy", "method", "model_arguments"}
    assert "lora" not in plan(lora_rank=8)[0].command("launch.yaml")


def test_a_plan_pickles():
    best = plan(strategies="fsdp2", methods="lora")[0]
    assert pickle.loads(pickle.dumps(best)) == best


def test_the_clusters_own_requests_replace_the_usual_ones(tmp_path):
    job = plan()[0].write_slurm(tmp_path, sbatch={"gres": "gpu:h100:4", "exclusive": True}).read_text()
    assert "--gres=gpu:h100:4" in job and "--gpus-per-node" not in job and "--cpus-per-task" not in job
    for sbatch, message in [
        ({"nodes": 2}, "follows from the plan"),
        ({"time": "1\n#SBATCH -N9"}, "one line"),
    ]:
        with pytest.raises(tc.ConfigError, match=message):
            plan()[0].write_slurm(tmp_path, sbatch=sbatch)


def test_the_command_writes_the_job(tmp_path, capsys):
    flags = ["plan", "--model", str(MODELS / "llama-3.2-3b"), "--strategies=all"]
    flags += [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
    assert main([*flags, "--slurm", str(tmp_path / "a b"), "--sbatch=time=5", "--sbatch=exclusive"]) == 0
    _, job = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert "#SBATCH --time=5\n#SBATCH --exclusive\n" in (tmp_path / job).read_text()
    assert main([*flags, "--sbatch=time=5"]) == 2 and "needs --slurm" in capsys.readouterr().err
