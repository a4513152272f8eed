"""Where the drop-ins differ from the originals on purpose, and what they add."""

import argparse
import collections
import json
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from compat.save_and_read import ROUNDS
from omegaconf import OmegaConf

from support.ranks import run
from trainconf import ConfigError, ConfigWarning
from trainconf.compat import beam, compvis, disco, foundry, launcher


def read(path):
    return yaml.safe_load(Path(path).read_text())


def test_eight_processes_never_read_a_torn_file(tmp_path):
    done = run([sys.executable, Path(__file__).with_name("save_and_read.py"), tmp_path])
    assert done.returncode == 0, done.stdout[-4000:]
    names = [path.name for path in tmp_path.rglob("*") if path.is_file()]
    assert len(names) == ROUNDS and {len(name) for name in names} == {len("deepspeed.01234567.json")}


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_a_second_config_with_the_same_8_digits_gets_a_longer_name(tmp_path, format):
    first, second = (launcher.get_train_ds_config(max_out_tokens=tokens) for tokens in (65238, 89119))
    paths = [launcher.save_temp_config(config, "ds", tmp_path, format) for config in (first, second) * 2]
    assert Path(paths[0]).name == f"ds.66414d47.{format}" and len(Path(paths[1]).name.split(".")[1]) == 32
    assert paths[2:] == paths[:2] and len(list(tmp_path.iterdir())) == 2
    assert [read(path)["hybrid_engine"]["max_out_tokens"] for path in paths[:2]] == [65238, 89119]


def test_configs_with_one_md5_but_other_yaml_are_both_kept(tmp_path):
    configs = [{1: "x"}, {"1": "x"}]
    assert [
        read(path) for path in [launcher.save_temp_config(c, "a", tmp_path, "yaml") for c in configs]
    ] == configs


@pytest.mark.parametrize(("config_type", "format"), [("deepspeed", "yml"), ("../up", "json")])
def test_a_refused_save_leaves_nothing(tmp_path, capsys, config_type, format):
    with pytest.raises(ValueError, match=r"^(format|config_type): "):
        launcher.save_temp_config({}, config_type, tmp_path / "new", format)
    assert list(tmp_path.iterdir()) == [] and capsys.readouterr().out == ""


def test_yaml_has_no_python_tags(tmp_path):
    config = collections.OrderedDict(betas=(0.9, np.float64(0.95)), empty=(), none=())
    path = launcher.save_temp_config(config, "a", tmp_path, "yaml")
    assert read(path) == {"betas": [0.9, 0.95], "empty": [], "none": []}


def test_infinity_is_written_with_a_warning(tmp_path):
    with pytest.warns(ConfigWarning, match="infinity"):
        path = launcher.save_temp_config({"steps_per_print": math.inf}, "a", tmp_path)
    assert json.loads(Path(path).read_text()) == {"steps_per_print": math.inf}


@pytest.mark.parametrize("size", [0, -8, True, False, np.int64(0), -2.0])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("global_batch_size", lambda size: foundry.calculate_batch_size_info(size, 2)),
        ("device_microbatch_size", lambda size: foundry.calculate_batch_size_info(8, size)),
        (
            "data.batch_size",
            lambda size: compvis.get_ds_config(
                OmegaConf.create({"data": {"batch_size": size}}, flags={"allow_objects": True})
            ),
        ),
        ("batch_size", lambda size: beam.deepspeed_config_generator({"batch_size": size})),
        (
            "batch_size_train",
            lambda size: beam.deepspeed_config_generator({"batch_size_train": size, "batch_size": 4}),
        ),
        (
            "local_train_batch_size",
            lambda size: disco.get_deepspeed_config(SimpleNamespace(local_train_batch_size=size)),
        ),
    ],
)
def test_zero_negative_and_bool_batch_sizes_are_refused(name, call, size):
    with pytest.raises(ConfigError, match=f"^{name}: "):
        call(size)


def test_batch_arithmetic_is_exact_and_keeps_the_callers_number_type(monkeypatch):
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    monkeypatch.setenv("SLURM_NTASKS", "7")
    assert foundry.calculate_batch_size_info(2**53 + 1, 1) == (2**53 + 1, 1, 2**53 + 1)
    assert type(foundry.calculate_batch_size_info(np.int64(8), 2)[0]) is np.int64
    assert foundry.calculate_batch_size_info(8, 10**30) == (8, 8, 1)


def test_a_merge_of_a_cycle_ends():
    cycle = {}
    cycle["a"] = cycle
    with pytest.raises(RecursionError, match="contains itself"):
        beam.recursive_dict_update({}, cycle)


def test_beams_parameters_can_be_added_to_a_parser():
    class Experiment(beam.DeepspeedConfig):
        parameters = (
            beam.BeamParam("lr-dense", float, 1e-3, "A rate, not in %."),
            beam.BeamParam("zero_stage", int, 1),
        )

    parser = Experiment.add_arguments(argparse.ArgumentParser())
    assert vars(parser.parse_args([])) == vars(Experiment()) and Experiment().zero_stage == 1
    flags = ["--zero-stage=3", "--lr_dense", "0.5", "--autotuning", "--no-offload-param-pin-memory"]
    hparams = Experiment(**vars(parser.parse_args(flags)))
    assert [hparams.get(key) for key in ("zero_stage", "lr-dense", "autotuning")] == [3, 0.5, True]
    assert hparams.offload_param_pin_memory is False
    shown = " ".join(parser.format_help().split())
    assert all(
        " ".join(p.help.split()[:3]) in shown
        for p in beam.DeepspeedConfig.parameters
        if p.name != "zero_stage"
    )


def test_nothing_heavy_is_imported(tmp_path):
    code = """if True:
        import sys
        from trainconf.compat import beam, compvis, disco, foundry, launcher
        launcher.get_accelerate_config(deepspeed=True)
        assert compvis.all_gather_my(1) == 1 and disco.fp32_to_fp16([1.0]) == [1.0]
        assert foundry.calculate_batch_size_info(8, 2) == (8, 2, 4)
        foundry.process_init_device({"init_device": "meta"}, {})
        heavy = {"torch", "deepspeed", "accelerate", "numpy", "omegaconf", "yaml"} & set(sys.modules)
        assert not heavy, heavy
    """
    done = run([sys.executable, "-c", code], cwd=tmp_path)
    assert done.returncode == 0, done.stdout
