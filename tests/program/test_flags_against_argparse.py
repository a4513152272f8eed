"""On generated command lines, trainconf refuses what argparse refuses and stores what it stores."""

import contextlib
import io
import random
import shlex

import pytest

import trainconf as tc

DECLARATIONS = """
import argparse
parser = argparse.ArgumentParser(allow_abbrev={abbreviates})
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--lr_decay", type=float)
parser.add_argument("-n", "--num_steps", type=int)
parser.add_argument("--name")
parser.add_argument("--mode", choices=["fast", "slow"])
parser.add_argument("--sizes", type=int, nargs="+")
parser.add_argument("--betas", type=float, nargs=2)
parser.add_argument("--resume", nargs="?", const="latest")
parser.add_argument("--quiet", action="store_true")
parser.add_argument("--amp", type=bool)
"""
FLAGS = "--lr --lr_decay --lr_d --l -n --num_steps --num --n --name "
FLAGS += "--mode --sizes --betas --resume --quiet --amp --other"
VALUES = [
    "1",
    "2",
    "16",
    "-3",
    "0.5",
    "1e-4",
    "1_000",
    "1__0",
    "fast",
    "False",
    "",
    "two words",
    "-x y",
    "--a=1 b",
]


def command_line(chance):
    words = ["--lr", "0.1"] if chance.random() < 0.9 else []
    for flag in chance.sample(FLAGS.split(), chance.randint(1, 2)):
        values = chance.choices(VALUES, k=chance.choice([0, 1, 1, 1, 1, 2]))
        if len(values) == 1 and values[0] and chance.random() < 0.3:
            words.append(flag + ("" if flag == "-n" else "=") + values[0])
        else:
            words += [flag, *values]
    return words


def real_values(parser, words):
    with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(SystemExit):
        stored = vars(parser.parse_args(words))
        return {name: value for name, value in stored.items() if value != parser.get_default(name)}
    return None


@pytest.mark.parametrize("abbreviates", [True, False])
def test_generated_command_lines(tmp_path, abbreviates):
    declarations, made = DECLARATIONS.format(abbreviates=abbreviates), {}
    exec(declarations, made)
    (tmp_path / "train.py").write_text(declarations + "parser.parse_args()\n")
    chance, script, accepted = random.Random(1), tmp_path / "train.sh", 0
    for _ in range(250):
        words = command_line(chance)
        script.write_text(f"torchrun --nproc_per_node 1 train.py {shlex.join(words)}\n")
        expected = real_values(made["parser"], words)
        assert tc.check(script, cwd=tmp_path).ok == (expected is not None), words
        if expected is not None:
            accepted += 1
            assert tc.launches(script, cwd=tmp_path)[0].arguments == expected, words
    assert 25 < accepted < 225


def test_a_program_that_changes_is_read_again(tmp_path):
    script = tmp_path / "train.sh"
    script.write_text("torchrun --nproc_per_node 1 train.py --lr 0.1 --seed 1\n")
    declarations = DECLARATIONS.format(abbreviates=True)
    for more, is_ok in [("", False), ('parser.add_argument("--seed")\n', True)]:
        (tmp_path / "train.py").write_text(f"{declarations}{more}parser.parse_args()\n")
        assert tc.check(script).ok == is_ok


@pytest.mark.parametrize(
    ("command", "is_launch"),
    [
        ("python run.py --do_train", True),
        ("python run.py --do_eval", False),
        ("python missing.py --learning_rate 1e-5", True),
        ("python merge.py --adapter out", False),
    ],
)
def test_plain_python_is_a_launch_only_if_it_trains(tmp_path, command, is_launch):
    (tmp_path / "run.py").write_text(
        "from transformers import HfArgumentParser, Trainer, TrainingArguments\n"
        "(args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()\n"
        "if args.do_train:\n    Trainer(args=args).train()\n"
    )
    (tmp_path / "job.sh").write_text(command + "\n")
    assert bool(tc.launches(tmp_path / "job.sh", cwd=tmp_path)) == is_launch


@pytest.mark.parametrize(("opens", "is_ok"), [("", False), ("config = open(args.deepspeed_config)\n", True)])
def test_a_program_that_calls_deepspeed_fills_nothing_unless_it_opens_the_config(tmp_path, opens, is_ok):
    (tmp_path / "train.py").write_text(
        "import argparse, deepspeed\n"
        "parser = deepspeed.add_config_arguments(argparse.ArgumentParser())\n"
        f"args = parser.parse_args()\n{opens}deepspeed.initialize(args=args)\n"
    )
    (tmp_path / "ds.json").write_text('{"train_batch_size": "auto"}')
    (tmp_path / "job.sh").write_text(
        "torchrun --nproc_per_node 2 train.py --deepspeed --deepspeed_config ds.json\n"
    )
    assert tc.launches(tmp_path / "job.sh", cwd=tmp_path)[0].deepspeed_config is not None
    assert tc.check(tmp_path / "job.sh", cwd=tmp_path).ok == is_ok
