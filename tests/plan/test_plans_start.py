"""The files and the command of each kind of plan train under the real Trainer, on two CPU ranks."""

import json
import shlex

import pytest

import trainconf as tc
from support import slurm
from support.training import QUIET, SCRIPT, tiny_llama, train_each

TRAINING = ["--max_steps", "4", "--learning_rate", "0.02"]


def planned(model, strategy, method, **keywords):
    """A plan that accumulates, because its GPU is just large enough for a smaller micro batch."""
    keywords = {"gpus_per_node": 2, "seq_len": 2048, "strategies": strategy, "methods": method} | keywords
    keywords |= {"offload": False, "reserve": 0}
    size = tc.plan(model, gpu_memory="H100", global_batch=4, **keywords)[0].estimate.peak
    best = tc.plan(model, gpu_memory=f"{size * 5 // 4}B", global_batch=8, **keywords)[0]
    assert best.accumulation > 1
    return best


def check(seen, plan):
    assert (seen["processes"], seen["precision"]) == (plan.nodes * plan.gpus_per_node, "bf16")
    assert (seen["trainable"], seen["checkpointing"]) == (
        plan.estimate.trainable_parameters,
        plan.checkpointing,
    )
    assert seen["sharded_layers"] == (plan.strategy == "fsdp2")
    assert seen["stage"] == (plan.stage if plan.strategy == "zero" else None)
    assert (seen["wrapper"] == "DistributedDataParallel") == (plan.strategy == "ddp")
    assert len(seen["losses"]) == 4 and seen["losses"][-1] < seen["losses"][0]


def test_each_strategy_trains_in_full_and_with_adapters(tmp_path):
    model = tiny_llama(tmp_path / "model")
    plans = {
        f"{strategy}-{method}": planned(model, strategy, method, checkpointing=method == "lora")
        for strategy in ("ddp", "fsdp2", "zero")
        for method in ("full", "lora")
    }
    commands = {
        name: [*shlex.split(plan.command(plan.save(tmp_path)[1], script=SCRIPT))[2:], *TRAINING]
        for name, plan in plans.items()
    }
    for name, seen in train_each(commands, tmp_path).items():
        check(seen, plans[name])


@pytest.mark.parametrize(("strategy", "nodes"), [("single", 1), ("fsdp2", 2)])
def test_the_job_trains_under_a_real_slurm(strategy, nodes, tmp_path):
    slurm.require()
    model = tiny_llama(tmp_path / "model")
    plan = planned(model, strategy, "full", nodes=nodes, gpus_per_node=1, checkpointing=False)
    # The test's nodes have no GPUs to ask for.
    job = plan.write_slurm(
        tmp_path / "a job",
        script=SCRIPT,
        sbatch={"gres": "none"},
        setup=f"export MODEL={shlex.quote(str(model))}",
    )
    with slurm.cluster() as cluster:
        cluster.run("sbatch", "--output=log", job, *TRAINING, *QUIET, "--output_dir", "my run", cwd=tmp_path)
        cluster.drain()
    assert (tmp_path / "my run/seen.json").exists(), (tmp_path / "log").read_text()[-4000:]
    check(json.loads((tmp_path / "my run/seen.json").read_text()), plan)
