"""The copies that `--out` makes of a launch, run by real bash."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import trainconf as tc
from support import ROOT
from support.sweeps import AUTO, RELEASE, STAGE, quietly

pytestmark = pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")

HOSTILE = [
    "two  words",
    'it\'s "$(touch gone)" `touch gone` $HOME \\ * ; & | # !',
    "line\n#SBATCH -N 9",
    "-x",
    "é",
]
FLAGS = "--deepspeed ds.json --learning_rate 1e-5 --bf16 --output_dir out"
# Each starts the same command. Those that hold it in a variable and split it can take only plain words.
SCRIPTS = {
    "typed": f"torchrun --nproc_per_node 2 train.py {FLAGS}",
    "continued": "torchrun --nproc_per_node=2 train.py \\\n  --deepspeed 'ds.json' \\\n"
    "  --learning_rate=1e-5 \\\n"
    '  --bf16 True \\\n  --output_dir "out" "$@" 2>&1 | cat  # the end',
    "variables": 'LR=${LR:-1e-5} N=2 OUT="out" DS=./ds.json\ntorchrun --nproc_per_node $N train.py '
    '--deepspeed "$DS" --learning_rate ${LR} --bf16 --output_dir "$OUT"',
    "array": 'LR=1e-5\nargs=(\n  --deepspeed ds.json  # the config\n  --learning_rate "$LR"\n  --bf16\n'
    '  --output_dir=out\n)\ntorchrun --nproc_per_node 2 train.py "${args[@]}"',
    "function": f'train() {{\n  torchrun --nproc_per_node 2 train.py "$@"\n}}\ntrain {FLAGS}',
    "split": f'ARGS="{FLAGS}"\ntorchrun --nproc_per_node 2 train.py $ARGS',
    "double": f'bash -c "torchrun --nproc_per_node 2 train.py {FLAGS}"',
    "single": f"bash -c 'torchrun --nproc_per_node 2 train.py {FLAGS}'",
    "eval": f'CMD="torchrun --nproc_per_node 2 train.py {FLAGS}"\necho "$CMD"\neval "$CMD"',
    "slurm": "#!/bin/bash\n#SBATCH --nodes=1\n#SBATCH --gpus-per-node=4\n"
    'export LAUNCHER="torchrun --nproc_per_node 2"\n'
    f'export CMD="train.py {FLAGS}"\nsrun bash -c "$LAUNCHER $CMD"',
    "own folder": f'#!/bin/bash\nset -eu\ncd "$(dirname "$0")"\ntorchrun --nproc_per_node 2 train.py {FLAGS}',
    "own source": 'HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)\ncd "$HERE"\n'
    f"torchrun --nproc_per_node 2 train.py {FLAGS.replace('ds.json', '$HERE/ds.json')}",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in (".git", "bin"):
        Path(folder).mkdir()
    shutil.copy(ROOT / "examples/launch/train.py", ".")
    Path("ds.json").write_text(json.dumps(AUTO, indent=1))
    for name, line in [("torchrun", 'printf "%s\\0" "$PWD" "$@" > "$WORDS"'), ("srun", '"$@"')]:
        Path("bin", name).write_text(f"#!/bin/bash\n{line}\n")
        Path("bin", name).chmod(0o755)


def copies(script, axes, out="runs", **options):
    Path("train.sh").write_text(script + "\n")
    runs = quietly(tc.Sweep("train.sh", axes, deepspeed=RELEASE, **options).runs)
    runs.write_configs(out)
    return [(run, Path(out, run.id).absolute()) for run in runs]


def flags_of(script):
    """What the launcher gets when bash runs a script."""
    variables = {
        "PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}",
        "WORDS": str(Path("words").absolute()),
    }
    subprocess.run(["bash", script], env=variables, check=True, timeout=60, capture_output=True)
    folder, *words = Path("words").read_text().split("\0")[:-1]
    assert Path(folder).samefile(".")
    flags, name = {}, None
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flags[name] = value if equals else True
        elif word != "train.py":
            flags[name] = word
    return flags


@pytest.mark.parametrize("form", SCRIPTS)
def test_a_copy_starts_its_run_however_the_script_is_written(form):
    axes = {
        "trainer.learning_rate": [3e-5],
        "trainer.bf16": [False],
        "trainer.seed": [7],
        STAGE: [2],
        "world_size": [4],
    }
    [(run, folder)] = copies(SCRIPTS[form], axes)
    assert flags_of(folder / "train.sh") == {
        "nproc_per_node": "4",
        "deepspeed": str(folder / "ds.json"),
        "learning_rate": "3e-5",
        "bf16": "false",
        "seed": "7",
        "output_dir": f"out/{run.id}",
    }
    assert (folder / "ds.json").read_text() == Path("ds.json").read_text().replace('"stage": 3', '"stage": 2')
    assert (folder / "train.sh").read_text().count("--learning_rate") == 1
    assert tc.check(folder / "train.sh", deepspeed=RELEASE).ok and os.access(folder / "train.sh", os.X_OK)


@pytest.mark.parametrize("form", SCRIPTS)
def test_text_stays_text(form):
    script, axes = SCRIPTS[form].replace("--bf16", "--run_name x --bf16"), {"trainer.run_name": HOSTILE}
    if form == "split":
        with pytest.raises(tc.ConfigError, match=r"trainer\.run_name: .* needs quotes"):
            copies(script, axes)
        return
    written = copies(script, axes, out="my $runs")
    assert [flags_of(folder / "train.sh")["run_name"] for _, folder in written] == HOSTILE
    assert not Path("gone").exists()


def test_only_the_swept_values_change():
    script = (
        "#!/bin/bash\n# Trains it.\nSIZE=4\nOUT=results/sft\nmkdir -p $OUT\n"
        "torchrun --nproc_per_node 2 train.py \\\n"
        "    --per_device_train_batch_size $SIZE \\\n    --per_device_eval_batch_size $SIZE \\\n"
        "    --warmup_steps 5 \\\n    --lr_scheduler_kwargs '{\"a\": 1}' \\\n    --report_to none \\\n"
        "    --output_dir $OUT > $OUT/log\ncp train.py $OUT"
    )
    axes = {
        "trainer.per_device_train_batch_size": [2],
        "trainer.warmup_steps": [None],
        "trainer.lr_scheduler_kwargs.b": [2],
    }
    [(run, folder)] = copies(script, axes)
    expected = script.replace("train_batch_size $SIZE", "train_batch_size 2").replace("--warmup_steps 5", "")
    expected = expected.replace('{"a": 1}', '{"a": 1, "b": 2}').replace("/sft", f"/sft/{run.id}")
    assert (folder / "train.sh").read_text() == expected + "\n"


def test_the_output_variable_stays_if_the_command_also_reads_from_it():
    [(run, folder)] = copies(
        "OUT=out\ntorchrun train.py --resume_from_checkpoint $OUT/last --output_dir $OUT", {}
    )
    assert flags_of(folder / "train.sh") == {
        "resume_from_checkpoint": "out/last",
        "output_dir": f"out/{run.id}",
    }


def test_a_script_without_an_output_folder_gets_one_or_a_warning():
    [(_, folder)] = copies("torchrun train.py", {})
    assert flags_of(folder / "train.sh") == {"output_dir": str(folder / "output")}
    Path("train.py").write_text(
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr', type=float)\n"
        "p.add_argument('--fast', action='store_true')\np.parse_args()\n"
    )
    with pytest.warns(tc.ConfigWarning, match="names no output folder"):
        written = copies(
            "torchrun train.py --fast --lr 1", {"trainer.fast": [True, False], "trainer.lr": [-0.5]}
        )
    assert [flags_of(folder / "train.sh") for _, folder in written] == [
        {"fast": True, "lr": "-0.5"},
        {"lr": "-0.5"},
    ]


def test_a_recipe_and_a_launcher_are_copied_with_the_configs_that_they_name():
    Path("recipe.yaml").write_text(
        "# The model\nmodel_name_or_path: m\nlearning_rate: 1.0e-5  # small\noutput_dir: out/\nrun_name: x\n"
    )
    Path("conf").mkdir()
    Path("conf/recipe.yaml").write_text(
        "distributed_type: DEEPSPEED\nnum_processes: 2\ndeepspeed_config:\n  deepspeed_config_file: ds.json\n"
    )
    script = "accelerate launch --config_file conf/recipe.yaml train.py --config recipe.yaml"
    Path("train.py").write_text("import tools\ntools.main()\n")
    names = [*HOSTILE, "no", "1e-5", "a: b", "${x}", "~"]
    written = copies(script, {"trainer.run_name": names, "learning_rate": [2e-5], STAGE: [2]})
    assert len(written) == len(names)
    for run, folder in written:
        [launch] = tc.launches(folder / "train.sh")
        assert {
            path.parent for path in (launch.recipe, launch.accelerate_config, launch.deepspeed_config)
        } == {folder}
        assert tc.load(launch.deepspeed_config)["zero_optimization"]["stage"] == 2
        assert yaml.safe_load(launch.recipe.read_text()) == {
            "model_name_or_path": "m",
            "learning_rate": 2e-5,
            "output_dir": f"out/{run.id}",
            "run_name": run.values["trainer.run_name"],
        }
        assert (
            launch.recipe.read_text().count("# The model") == launch.recipe.read_text().count("# small") == 1
        )


def test_an_output_never_erases_an_input():
    [(_, folder)] = copies(SCRIPTS["typed"], {})
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(tc.ConfigError, match="would take the place of this file of the base"):
        tc.Sweep(folder / "train.sh", {}, deepspeed=RELEASE).runs().write_configs("runs")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_script_that_cannot_be_moved_is_refused():
    with pytest.raises(tc.ConfigError, match="depends on its own path"):
        copies("torchrun train.py --output_dir out --hub_model_id $0", {})
    assert not Path("runs").exists()


def test_two_copies_train_with_the_real_trainer():
    pytest.importorskip("transformers")
    with Path("train.py").open("a") as program:
        program.write("open(arguments.output_dir + '/rate', 'w').write(str(arguments.learning_rate))\n")
    script = (
        '#!/bin/bash\nset -e\ncd "$(dirname "$0")"\nOUT=out\n'
        "python train.py --use_cpu --max_steps 2 --save_steps 2 \\\n"
        "    --learning_rate 1e-5 --per_device_train_batch_size 8 --report_to none --output_dir $OUT"
    )
    written = copies(
        script, {("trainer.learning_rate", "trainer.per_device_train_batch_size"): [(1e-3, 2), (1e-4, 4)]}
    )
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HF_HUB_OFFLINE": "1",
    }
    for run, folder in written:
        subprocess.run(["bash", folder / "train.sh"], cwd="/", env=variables, check=True, timeout=280)
        state = json.loads(Path("out", run.id, "checkpoint-2/trainer_state.json").read_text())
        trained = (float(Path("out", run.id, "rate").read_text()), state["train_batch_size"])
        assert trained == tuple(run.values.values())
    assert len(written) == 2


def test_a_config_never_replaces_the_base_that_it_came_from():
    def write(base, axes):
        runs = quietly(tc.Sweep(base, axes, deepspeed=RELEASE, world_size=2).runs)
        runs.write_configs("configs")
        return Path("configs", f"{runs[0].id}.json")

    config = write("ds.json", {STAGE: [2]})
    before = config.read_bytes()
    assert write(config, {STAGE: [2, 3]}) == config
    with pytest.raises(tc.ConfigError, match="would take the place of this base"):
        write(config, {"zero_optimization.stage3_prefetch_bucket_size": [1]})
    assert config.read_bytes() == before
