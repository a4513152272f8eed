"""What is read from the frameworks' commands, and from programs that take a recipe."""

import pytest

import trainconf

LLAMAFACTORY = "model_name_or_path: m\nstage: sft\ndataset: d\noutput_dir: out\nlearning_rate: 1e-4\n"
PROGRAM = """
from trl import ModelConfig, SFTConfig, SFTTrainer, TrlParser

training, model = TrlParser((SFTConfig, ModelConfig)).parse_args_and_config()
SFTTrainer(model.model_name_or_path, args=training).train()
"""
VERSIONS = {"llamafactory": "0.9.5", "ms-swift": "4.6.0", "trl": "0.24.0", "transformers": "4.57.1"}


def script(folder, command, recipe):
    for name, text in {"train.sh": f"{command}\n", "r.yaml": recipe, "train.py": PROGRAM}.items():
        (folder / name).write_text(text)
    return folder / "train.sh"


@pytest.mark.parametrize(
    ("command", "launcher", "world_size", "rate"),
    [
        ("CUDA_VISIBLE_DEVICES=0,1,2 lmf train r.yaml", "llamafactory-cli", 3, 1e-4),
        (
            "FORCE_TORCHRUN=1 NNODES=2 NPROC_PER_NODE=4 lmf train r.yaml learning_rate=2e-5",
            "llamafactory-cli",
            8,
            2e-5,
        ),
        ("CUDA_VISIBLE_DEVICES=GPU-8932f937,GPU-a1b2c3d4 lmf train r.yaml", "llamafactory-cli", 2, 1e-4),
        ("llamafactory-cli train r.yaml", "llamafactory-cli", None, 1e-4),
        ("CUDA_VISIBLE_DEVICES=0,1 swift sft r.yaml --learning_rate 3e-5", "swift", 1, 3e-5),
        ("NNODES=2 NPROC_PER_NODE=2 swift rlhf r.yaml", "swift", 4, 1e-4),
        ("axolotl train r.yaml --launcher torchrun -- --nnodes=2 --nproc-per-node 4", "axolotl", 8, 1e-4),
        ("torchrun --nproc_per_node 2 -m axolotl.cli.train r.yaml --learning_rate=5e-5", "torchrun", 2, 5e-5),
        ("trl sft --config r.yaml --num_processes 2", "trl", 2, 1e-4),
        ("torchrun --nproc_per_node 2 train.py --config r.yaml", "torchrun", 2, 1e-4),
        ("torchrun --nproc_per_node 2 train.py --learning_rate 1e-6 --config r.yaml", "torchrun", 2, 1e-6),
    ],
)
def test_a_command_gives_its_processes_and_its_recipe(tmp_path, command, launcher, world_size, rate):
    (launch,) = trainconf.launches(script(tmp_path, command, LLAMAFACTORY), cwd=tmp_path, versions=VERSIONS)
    assert (launch.launcher, launch.world_size) == (launcher, world_size)
    assert str(launch.recipe) == str(tmp_path / "r.yaml")
    assert launch.arguments["learning_rate"] == rate


def test_a_key_that_the_script_edits_is_unknown(tmp_path):
    command = "sed -i 's/output_dir: .*/output_dir: new/' r.yaml\nlmf train r.yaml"
    (launch,) = trainconf.launches(script(tmp_path, command, LLAMAFACTORY), cwd=tmp_path, versions=VERSIONS)
    assert launch.arguments["learning_rate"] == 1e-4
    assert "output_dir" not in launch.arguments


def test_a_key_that_the_program_lacks_is_an_error_only_in_its_script(tmp_path):
    recipe = "model_name_or_path: m\noutput_dir: out\nmax_seq_length: 512\n"
    entry = script(tmp_path, "torchrun train.py --config r.yaml", recipe)
    findings = trainconf.check(entry, cwd=tmp_path, versions=VERSIONS).findings
    assert [(each.rule, str(each.severity)) for each in findings] == [("recipe-unknown-key", "error")]
    assert trainconf.check(tmp_path / "r.yaml", versions=VERSIONS).ok


JOB = "#!/bin/bash\n#SBATCH --nodes=2\n#SBATCH --gpus-per-node=4\n"
JOB += "export FORCE_TORCHRUN=1 NNODES=2 NPROC_PER_NODE=4\n"
MEETS = "export MASTER_ADDR=$(hostname)\n"


@pytest.mark.parametrize("start", ["lmf train r.yaml", "swift sft --model m --dataset d"])
@pytest.mark.parametrize(
    ("lines", "rule", "words"),
    [
        (MEETS + "srun bash -c 'NODE_RANK=$SLURM_NODEID START'", None, ""),
        ("srun bash -c 'NODE_RANK=$SLURM_NODEID START'", "rendezvous", "without MASTER_ADDR"),
        (MEETS + "export NODE_RANK=$SLURM_NODEID\nsrun START", "rendezvous", "before srun starts"),
        (MEETS + "srun START", "rendezvous", "its own NODE_RANK"),
        (MEETS + "START", "node-count", "without srun"),
        (MEETS + "srun bash -c 'NPROC_PER_NODE=8 NODE_RANK=$SLURM_NODEID START'", "gpu-count", "only 4 GPUs"),
    ],
)
def test_the_variables_of_a_framework_must_let_its_nodes_meet(tmp_path, start, lines, rule, words):
    file = script(tmp_path, JOB + lines.replace("START", start), LLAMAFACTORY)
    findings = trainconf.check(file, cwd=tmp_path, versions=VERSIONS).findings
    found = [finding for finding in findings if finding.rule in ("rendezvous", "node-count", "gpu-count")]
    assert [(finding.rule, finding.severity) for finding in found] == ([(rule, "error")] if rule else [])
    assert all(words in finding.message for finding in found)


@pytest.mark.parametrize(
    ("release", "variable", "meets"),
    [
        ("0.9.0", "RANK", True),
        ("0.9.1", "RANK", False),
        ("0.9.2", "RDZV_ID", False),
        ("0.9.3", "RDZV_ID", True),
    ],
)
def test_llamafactory_reads_the_variables_of_its_release(tmp_path, release, variable, meets):
    file = script(
        tmp_path, f"{JOB}{MEETS}srun bash -c '{variable}=$SLURM_NODEID lmf train r.yaml'", LLAMAFACTORY
    )
    findings = trainconf.check(file, cwd=tmp_path, versions={"llamafactory": release}).findings
    assert ("rendezvous" not in [finding.rule for finding in findings]) == meets


@pytest.mark.parametrize(
    "command", ["axolotl train r.yaml -- --rdzv_id 1", "trl sft --config r.yaml --rdzv_backend c10d"]
)
def test_flags_that_are_handed_to_a_launcher_are_said_to_be_unchecked(tmp_path, command):
    report = trainconf.check(script(tmp_path, command, LLAMAFACTORY), cwd=tmp_path, versions=VERSIONS)
    assert any(
        f"the flags that {command.split()[0]} hands to its launcher" in each for each in report.unchecked
    )
