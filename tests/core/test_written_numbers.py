"""Writing a config does not change what it does: floats stay floats, and counts become integers."""

import json
import random

import mutations
import pytest
import yaml
from core.generated import exact

import trainconf as tc
from support.command import trainconf

RELEASE = "0.20.3"
BETAS = "optimizer.params.betas"
NO_MOMENTUM = {
    "train_batch_size": 2,
    "zero_optimization": {"stage": 0},
    "optimizer": {"type": "AdamW", "params": {"lr": 0.01, "torch_adam": True, "betas": [0.0, 0.99]}},
}
TARGET = {"host": "transformers", "world_size": 1, "deepspeed": RELEASE}
FLAGS = ["--host", "transformers", "--world-size", 1, "--deepspeed", RELEASE]


def with_floats(value, draw):
    if isinstance(value, dict):
        return {key: with_floats(item, draw) for key, item in value.items()}
    return float(value) if type(value) is int and draw.random() < 0.3 else value


def errors(config, host):
    report = tc.check(config, host=host, world_size=2, deepspeed=RELEASE)
    return {(finding.rule, finding.path) for finding in report.findings if finding.severity == "error"}


def is_whole_float(config, path):
    for step in path.split("."):
        config = config.get(step) if isinstance(config, dict) else None
    return type(config) is float and config.is_integer()


@pytest.mark.parametrize("host", ["deepspeed", "transformers", "accelerate"])
def test_a_saved_file_gets_the_verdict_of_its_dict(host, tmp_path):
    generator, draw = mutations.Generator("written", training=False), random.Random(0)
    passing = mended = 0
    for _ in range(400):
        config = with_floats(generator.mutated(), draw)
        if draw.random() < 0.1:
            config["optimizer"] = NO_MOMENTUM["optimizer"]
        in_dict, in_file = errors(config, host), errors(tc.save(config, tmp_path), host)
        # A count that was a float is an integer in the file, where the rules may then judge its size.
        counts = {path for rule, path in in_dict if rule == "wrong-type" and is_whole_float(config, path)}
        differing = {path for _, path in in_dict ^ in_file} - counts
        assert differing <= ({BETAS} if host == "deepspeed" else set()), config
        passing += not in_dict
        mended += bool(in_dict and not in_file)
    assert passing > 40 and mended > 0


def test_only_counts_lose_their_point(tmp_path):
    def config(count):
        return {
            "train_batch_size": count(8),
            "gradient_clipping": 1.0,
            "zero_optimization": {"stage": count(3), "stage3_prefetch_bucket_size": count(5e8)},
            "optimizer": {"params": {"lr": 1.0, "weight_decay": 0, "betas": [0.0, 0.99], "mine": 2.0}},
            "scheduler": {"params": {"warmup_num_steps": count(1e3)}},
            "hybrid_engine": {"max_out_tokens": count(512)},
            "mine": {"stage": 3.0, "large": 1e18, "negative": -0.0},
        }

    for format, read in [("json", json.loads), ("json", yaml.safe_load), ("yaml", yaml.safe_load)]:
        assert exact(read(tc.save(config(float), tmp_path, format=format).read_text())) == exact(config(int))


def test_a_launcher_file_gets_integer_counts_too(tmp_path):
    def config(count):
        return {
            "distributed_type": "FSDP",
            "num_processes": count(8),
            "fsdp_config": {"fsdp_version": count(2), "min_num_params": count(1e8)},
            "deepspeed_config": {"zero_stage": count(3), "gradient_clipping": 1.0},
        }

    assert exact(yaml.safe_load(tc.save(config(float), tmp_path).read_text())) == exact(config(int))


def test_equal_configs_share_a_name_and_the_last_one_is_kept(tmp_path):
    paths = set()
    for zero in [0, 0.0, 0]:
        paths.add(path := tc.save({"gradient_clipping": zero}, tmp_path))
        assert exact(json.loads(path.read_text())) == exact({"gradient_clipping": zero})
    assert len(paths) == 1


def test_torch_takes_the_betas_from_every_output(tmp_path):
    import torch

    (tmp_path / "be.json").write_text(json.dumps(NO_MOMENTUM))

    def output(*arguments):
        done = trainconf(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    output("sweep", "be.json", "params.s=1", *FLAGS, "--out", "o")
    output("check", "o", *FLAGS)
    [run_file] = (tmp_path / "o").glob("*.json")
    new = ["--optimizer", "AdamW", "--betas", "[0.0, 0.99]", "--host", "transformers"]
    configs = [
        json.loads(run_file.read_text()),
        json.loads((tmp_path / "o/manifest.jsonl").read_text().splitlines()[1])["config"],
        json.loads(tc.save(NO_MOMENTUM, tmp_path).read_text()),
        json.loads(output("merge", "be.json")),
        yaml.safe_load(output("merge", "be.json", "--format", "yaml")),
        json.loads(output("resolve", "be.json", *FLAGS)),
        json.loads(output("new", "deepspeed", *new)),
    ]
    weights = [torch.nn.Parameter(torch.ones(1))]
    for config in configs:
        torch.optim.AdamW(weights, betas=config["optimizer"]["params"]["betas"])
    with pytest.raises(ValueError, match="betas"):
        torch.optim.AdamW(weights, betas=[0, 0.99])


def test_no_file_gives_plain_deepspeed_a_float_zero(tmp_path):
    import hjson

    for spelling in ["0.0", "-0.0", "0e0", "0.00", "1e-999"]:
        assert exact(hjson.loads(f'{{"a": {spelling}}}')) == exact({"a": 0})
    assert errors(NO_MOMENTUM, "deepspeed") == set()
    assert errors(tc.save(NO_MOMENTUM, tmp_path), "deepspeed") == {("optimizer-params", BETAS)}

    runs = tc.Sweep(NO_MOMENTUM, {"params.s": [1]}, **TARGET | {"host": "deepspeed"}).runs()
    assert len(runs) == 1
    with pytest.raises(tc.ConfigError, match="betas: point 0 works as a dict, but not from a file"):
        runs.write_configs(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_sweep_judges_counts_as_it_writes_them(tmp_path):
    steps = "scheduler.params.warmup_num_steps"
    base = NO_MOMENTUM | {"scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": 1e3}}}
    assert len(tc.Sweep(base, {"params.s": [1]}, **TARGET).runs()) == 1
    runs = tc.Sweep(base, {steps: [1e2, 2.5, 1e4], "params.steps": [1e3]}, **TARGET).runs()
    assert exact([run.values[steps] for run in runs]) == exact([100, 10000])
    runs.write_configs(tmp_path / "out")
    assert [tc.check(path, **TARGET).ok for path in (tmp_path / "out").glob("*.json")] == [True, True]
    command = "train.py --deepspeed {config} --steps {params.steps} --end"
    runs.write_slurm(tmp_path / "jobs", command, gpus_per_node=1)
    assert any("--steps 1000 --end" in path.read_text() for path in (tmp_path / "jobs").rglob("*.s*"))
