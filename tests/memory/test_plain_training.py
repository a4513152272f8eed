"""One process and DDP against the tensors that real torch holds."""

import json
from pathlib import Path

import pytest
from memory.common import TINY, launcher

import trainconf as tc
from support.ranks import launch

OPTIMIZERS = {"adamw_torch_fused": {"fused": True}, "adamw_torch": {"foreach": True}}


def case(processes, precision, accumulation=2, seq_len=2, optim="adamw_torch_fused", **options):
    run = {"processes": processes, "precision": precision, "accumulation": accumulation, "seq_len": seq_len}
    model = TINY | {"num_hidden_layers": 5}
    return run | {"model": model, "optim": optim, "optimizer": OPTIMIZERS[optim], "options": options}


STATES = {
    f"{processes} in {precision}": case(processes, precision)
    for processes in (1, 2)
    for precision in ("no", "bf16")
}
CASES = STATES | {
    "no accumulation": case(1, "no", 1),
    "no accumulation, activations": case(2, "bf16", 1, 256),
    "no accumulation, checkpointing": case(1, "bf16", 1, 256, checkpointing=True),
    "activations": case(2, "bf16", 2, 128),
    "unfused AdamW": case(2, "no", optim="adamw_torch"),
    "LoRA": case(2, "bf16", lora_rank=32, lora_targets="all-linear"),
}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    pytest.importorskip("peft")
    folder = tmp_path_factory.mktemp("ranks")
    (folder / "cases.json").write_text(json.dumps(CASES))
    launch(Path(__file__).with_name("torch_ranks.py"), folder / "cases.json", folder)
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


def launcher_of(run):
    kind = "MULTI_GPU" if run["processes"] > 1 else "NO"
    return launcher(kind, processes=run["processes"], precision=run["precision"])


@pytest.mark.parametrize("name", STATES)
def test_model_states_and_buckets_are_what_torch_holds(ranks, name):
    run = CASES[name]
    ours = tc.estimate(run["model"], launcher_of(run), world_size=run["processes"], seq_len=run["seq_len"])
    for rank in ranks:
        assert ours.model_states + ours.buckets == pytest.approx(rank[name]["held"], rel=0.01)


@pytest.mark.parametrize("name", CASES)
def test_the_budget_is_close_to_the_peak_of_a_whole_step(ranks, name):
    run = CASES[name]
    arguments = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": run["accumulation"]}
    arguments["optim"] = run["optim"]

    def fits(share):
        size = int(share * max(rank[name]["peak"] for rank in ranks))
        budget = tc.Budget(run["model"], gpu_memory=size, seq_len=run["seq_len"], reserve=0, **run["options"])
        report = tc.check(launcher_of(run), training_arguments=arguments, budget=budget)
        return all(finding.rule != "will-not-fit" for finding in report.findings)

    assert fits(1.1)
    assert not fits(0.95)
