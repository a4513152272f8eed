"""The search, its files, and its refusals."""

import json
import os
import pickle
import shlex
import subprocess

import pytest
import yaml
from memory.common import GIB, LLAMA_7B, LLAMA_70B, MODELS, TINY

import trainconf as tc

CLUSTER = {"nodes": 2, "gpus_per_node": 8, "gpu_memory": "40GiB", "global_batch": 512, "seq_len": 4096}
OFFLOADS = ["none", "optimizer", "all"]


def plan(model=LLAMA_7B, **changes):
    return tc.plan(model, **CLUSTER | changes)


def estimate(chosen, settings):
    return tc.estimate(LLAMA_7B, settings, world_size=16, seq_len=4096, checkpointing=chosen.checkpointing)


def test_each_plan_fits_with_the_largest_micro_batch_that_does():
    plans = plan()
    assert len(plans) > 5
    for chosen in plans:
        assert chosen.micro_batch * chosen.accumulation * 16 == chosen.config["train_batch_size"] == 512
        assert chosen.estimate == estimate(chosen, chosen.config)
        assert chosen.estimate.peak <= 40 * GIB
        doubled = {"train_micro_batch_size_per_gpu": 2 * chosen.micro_batch}
        doubled["gradient_accumulation_steps"] = chosen.accumulation // 2
        larger = estimate(chosen, chosen.config.merge(doubled))
        if chosen.estimate.verdict(40 * GIB) == "fits":
            assert larger.verdict(40 * GIB) != "fits"
        else:
            assert larger.peak > 40 * GIB


def test_a_micro_batch_whose_activations_alone_overflow_is_not_chosen():
    # Sixteen samples peak at 41.4 GiB.
    (chosen,) = [p for p in plan(offload=False, checkpointing=True, reserve="3GiB") if p.stage == 3]
    assert chosen.micro_batch == 8


def test_the_order_is_the_stated_one():
    costs = [(OFFLOADS.index(p.offload), p.checkpointing, p.stage) for p in plan(TINY)]
    assert costs == sorted(set(costs))
    assert len(costs) == 12


def test_the_search_can_be_narrowed():
    assert {p.offload for p in plan(offload=False)} == {"none"}
    assert {p.checkpointing for p in plan(checkpointing=False)} == {False}
    limited = plan(host_memory="70GiB")
    assert 0 < max(p.estimate.host_memory for p in limited) <= 70 * GIB
    assert len(limited) < len(plan())


def test_precision_follows_the_gpu():
    assert plan(TINY, gpu_memory="H100")[0].config["bf16"]["enabled"] is True
    old = plan(TINY, gpu_memory="v100 32gb")[0]
    assert old.config["fp16"]["enabled"] is old.trainer_arguments["fp16"] is True
    assert plan(TINY, precision="fp32")[0].stage == 0


def test_lora_makes_room():
    full, adapted = (
        plan(nodes=1, gpus_per_node=1, gpu_memory="80GiB", **o)[0] for o in ({}, {"lora_rank": 8})
    )
    assert (full.offload, adapted.offload) == ("optimizer", "none")
    assert adapted.estimate.trainable_parameters == 4_194_304


def test_a_bare_count_plans_the_smallest_activations():
    for chosen in plan(None, parameters=7e9):
        assert (chosen.micro_batch, chosen.checkpointing, chosen.estimate.states_only) == (1, True, True)


@pytest.mark.parametrize("release", ["0.14.0", "0.16.9", "0.18.9", "0.20.3"])
@pytest.mark.parametrize("precision", ["bf16", "fp16", "fp32"])
@pytest.mark.parametrize(("nodes", "gpus_per_node"), [(1, 1), (1, 4), (2, 8)])
def test_every_plan_passes_check_with_no_warning(nodes, gpus_per_node, precision, release, tmp_path):
    cluster = {"nodes": nodes, "gpus_per_node": gpus_per_node, "precision": precision, "deepspeed": release}
    plans = plan(TINY, **cluster) + plan(MODELS / "llama-3.2-3b", gpu_memory="H100", **cluster)
    assert len(plans) > 12
    for chosen in plans:
        config, launcher = chosen.save(tmp_path)
        reports = [tc.check(launcher, deepspeed=release)]
        for host in (None, "transformers", "accelerate"):
            reports.append(tc.check(config, world_size=nodes * gpus_per_node, host=host, deepspeed=release))
        assert [f for report in reports for f in report.findings if str(f.severity) != "note"] == []


def test_the_files_name_each_other(tmp_path):
    best = next(each for each in plan() if each.stage == 3)
    config, launcher = best.save(tmp_path / "new" / "folder")
    assert json.loads(config.read_text()) == best.config.to_dict()
    launch = yaml.safe_load(launcher.read_text())
    assert (launch["num_processes"], launch["num_machines"]) == (16, 2)
    assert launch["deepspeed_config"]["deepspeed_config_file"] == str(config)
    assert launch["deepspeed_config"]["zero3_init_flag"] is True
    assert best.save(config.parent) == (config, launcher)


def test_the_command_keeps_paths_as_text(tmp_path):
    (tmp_path / "accelerate").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "accelerate").chmod(0o755)
    launcher, script = "my dir/$(echo x)'s.yaml", "-a;b.py"
    command = plan(checkpointing=True)[0].command(launcher, script=script)

    def run(**variables):
        variables["PATH"] = f"{tmp_path}{os.pathsep}{os.defpath}"
        return subprocess.run(
            ["sh", "-c", command], env=variables, capture_output=True, text=True, timeout=60
        )

    words = run(NODE_RANK="1", MASTER_ADDR="head").stdout.splitlines()
    assert words[:3] == ["launch", "--config_file", launcher]
    assert words[3:8] == ["--machine_rank", "1", "--main_process_ip", "head", f"./{script}"]
    assert words[-2:] == ["--gradient_checkpointing", "true"]
    assert "NODE_RANK" in run().stderr


def test_one_node_needs_no_variables():
    assert "--machine_rank" not in shlex.split(plan(nodes=1)[0].command("a.yaml"))


def shortfall(model, **changes):
    with pytest.raises(tc.DoesNotFitError) as caught:
        plan(model, **changes)
    return caught.value


def test_the_shortfall_and_the_fewest_gpus_are_exact():
    short = shortfall(LLAMA_70B, offload=False)
    assert plan(LLAMA_70B, offload=False, gpu_memory=40 * GIB + short.gpu_excess)
    assert shortfall(LLAMA_70B, offload=False, gpu_memory=40 * GIB + short.gpu_excess - 1).gpu_excess == 1
    assert short.fewest_gpus == 64
    assert plan(LLAMA_70B, offload=False, nodes=8)
    shortfall(LLAMA_70B, offload=False, nodes=4)
    assert f"{short.gpu_excess / GIB:.1f} GiB too much" in str(short)
    assert "64 (8 nodes of 8)." in str(short)


def test_when_the_fewest_gpus_need_another_global_batch():
    short = shortfall(LLAMA_70B, offload=False, global_batch=16)
    gpus = short.fewest_gpus
    assert f"multiple of {gpus}" in str(short)
    assert plan(LLAMA_70B, offload=False, nodes=gpus // 8, global_batch=gpus)
    shortfall(LLAMA_70B, offload=False, nodes=gpus // 8 - 1, global_batch=gpus - 8)


def test_when_host_memory_is_what_lacks():
    short = shortfall(LLAMA_70B, host_memory="650GiB")
    assert (short.gpu_excess, short.fewest_gpus) == (0, 32)
    assert plan(LLAMA_70B, host_memory=650 * GIB + short.host_excess)
    assert "host memory" in str(short)


def test_when_no_number_of_gpus_would_do():
    short = shortfall(LLAMA_7B, seq_len=131_072)
    assert short.fewest_gpus is None
    assert "No number of these GPUs" in str(short)


def test_plans_and_their_error_pickle():
    assert pickle.loads(pickle.dumps(plan())) == plan()
    short = shortfall(LLAMA_70B, offload=False)
    again = pickle.loads(pickle.dumps(short))
    assert (type(again), str(again), again.fewest_gpus) == (tc.DoesNotFitError, str(short), 64)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gpu_memory": "40"}, "has no unit"),
        ({"gpu_memory": 40}, "has no unit"),
        ({"gpu_memory": 40.5}, "has no unit"),
        ({"gpu_memory": "40G"}, "must be a size"),
        ({"gpu_memory": "-4GiB"}, "must be a size"),
        ({"gpu_memory": ""}, "must be a size"),
        ({"gpu_memory": "1e30GiB"}, "too large"),
        ({"gpu_memory": "0GiB"}, "more than zero"),
        ({"gpu_memory": "A100"}, "A100-40GB or A100-80GB"),
        ({"gpu_memory": "Z9"}, "H100, H200"),
        ({"host_memory": "512"}, "has no unit"),
        ({"gpus_per_node": 0}, "at least 1"),
        ({"nodes": 0}, "at least 1"),
        ({"nodes": 2**62}, "64 bits"),
        ({"global_batch": 500}, "496 or 512"),
        ({"precision": "fp8"}, "bf16"),
        ({"precision": "bf16", "gpu_memory": "T4"}, "no bf16"),
    ],
    ids=str,
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(tc.ConfigError, match=cause) as caught:
        plan(**changes)
    assert caught.value.key == next(iter(changes))


def test_a_model_that_cannot_run_gets_no_plan():
    with pytest.raises(tc.ConfigError, match="seq_len: 4096 is more than the 1024 positions"):
        plan(TINY | {"model_type": "gpt2"})


@pytest.mark.parametrize(
    ("given", "size"),
    [("40GiB", 40 * GIB), (" 1.5 gib", 1.5 * GIB), ("40GB", 40e9), (GIB, GIB), ("rtx_4090", 24564 * 2**20)],
)
def test_a_budget_reads_sizes_and_names(given, size):
    assert tc.Budget(TINY, gpu_memory=given, seq_len=8).gpu_memory == size


def test_a_budget_is_a_frozen_value_that_pickles_without_its_file(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(TINY))
    options = {"gpu_memory": "40GiB", "seq_len": 8, "lora_rank": 4, "lora_targets": ["q_proj"]}
    budget = tc.Budget(tmp_path, **options)
    (tmp_path / "config.json").unlink()
    assert pickle.loads(pickle.dumps(budget)) == budget == tc.Budget(TINY, **options)
    assert len({budget, tc.Budget(TINY, **options), tc.Budget(TINY, **options, checkpointing=True)}) == 2
    assert repr(budget).startswith("Budget(<llama>, gpu_memory='40.0 GiB', seq_len=8")
    for name in ("gpu_memory", "other"):
        with pytest.raises(AttributeError):
            setattr(budget, name, 1)
