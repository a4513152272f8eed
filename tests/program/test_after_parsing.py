"""What a program does with its arguments: leftovers, files of settings, overwriting and training."""

import pytest

START = """
import os, sys, elsewhere, dataclasses
from transformers import HfArgumentParser, Trainer, TrainingArguments
parser = HfArgumentParser(TrainingArguments)
"""
PARSED = START + "(args,) = parser.parse_args_into_dataclasses()\n"


@pytest.mark.parametrize(
    ("code", "ignored"),
    [
        ("", True),
        ("if rest: elsewhere.logger.warning(f'unused: {rest}')", True),
        ("if rest: raise ValueError(f'unused: {rest}')", False),
        ("if len(rest) > 0:\n  print(rest)\n  sys.exit(1)", False),
        ("if not rest: pass\nelse: parser.error(' '.join(rest))", False),
        ("assert len(rest) == 0", False),
        ("if elsewhere.strict:\n  assert not rest", True),
        ("parser.parse_args()", False),
    ],
)
def test_leftover_words(read, code, ignored):
    found = read(
        f"{START}args, rest = parser.parse_args_into_dataclasses(return_remaining_strings=True)\n{code}"
    )
    assert (found["open_because"], found["ignores_unknown"]) == (None, ignored)


@pytest.mark.parametrize(
    ("test", "way", "suffixes"),
    [
        ("len(sys.argv) == 2 and sys.argv[1].endswith('.json')", "only_argument", [".json"]),
        (
            "sys.argv[1].endswith('.yml') or sys.argv[1].endswith('.yaml')",
            "first_argument",
            [".yaml", ".yml"],
        ),
    ],
)
def test_a_file_in_place_of_flags(read, test, way, suffixes):
    found = read(
        f"{START}if {test}:\n  parser.parse_yaml_file(os.path.abspath(sys.argv[1]))\n"
        "else:\n  parser.parse_args_into_dataclasses()"
    )
    assert found["open_because"] is None
    assert (found["reads_config_file"], found["config_file_suffixes"]) == ([way], suffixes)
    assert not found["ignores_unknown_keys"]


def test_trl(read):
    found = read(
        """
        import dataclasses, trl
        from trl.trainer.sft_config import SFTConfig
        @dataclasses.dataclass
        class Mixin:
            packing: bool = True
        @dataclasses.dataclass
        class Mine(SFTConfig, Mixin):
            extra: int = 0
        parser = trl.TrlParser((Mine, trl.ModelConfig))
        mine, model = parser.parse_args_and_config(fail_with_unknown_args=False)
        trl.SFTTrainer(args=mine).train()
        """
    )
    assert (found["open_because"], found["parser"]) == (None, "TrlParser")
    assert found["library_classes"] == ["trl.SFTConfig", "trl.ModelConfig"]
    assert (found["reads_config_file"], found["ignores_unknown_keys"]) == (["--config"], True)
    yields = {option["name"]: option["unless_in_library"] for option in found["options"]}
    assert yields == {"packing": True, "extra": False}
    assert (found["trains_with"], found["calls_train"]) == (["transformers"], "unconditional")


def test_deepspeed_beside_a_folder_of_that_name(read):
    program = """
        import argparse, deepspeed
        from accelerate import Accelerator
        args = deepspeed.add_config_arguments(argparse.ArgumentParser()).parse_args()
        deepspeed.initialize(args=args), Accelerator()
        """
    found = read({"train.py": program, "deepspeed/zero3.json": "{}"})
    assert (found["open_because"], found["library_classes"]) == (None, ["deepspeed.add_config_arguments"])
    assert found["trains_with"] == ["accelerate", "deepspeed"]


@pytest.mark.parametrize(
    ("code", "names", "others"),
    [
        ("elsewhere.model.config.use_cache = False", [], False),
        ("if elsewhere.x: args.bf16, args.fp16 = True, False", ["bf16", "fp16"], False),
        ("args.seed += 1", ["seed"], False),
        ("import tuning\ntuning.scale(args)", ["learning_rate"], False),
        ("Trainer(args=args).args.max_steps = 1", ["max_steps"], False),
        ("args = dataclasses.replace(args, seed=1)\nsetattr(args, 'bf16', True)", ["bf16", "seed"], False),
        ("vars(args)['seed'] = 1", ["seed"], False),
        ("for key in elsewhere.keys: setattr(args, key, 1)", [], True),
        ("args.__dict__.update(elsewhere.more)", [], True),
    ],
)
def test_overwritten_arguments(read, code, names, others):
    found = read({"train.py": PARSED + code, "tuning.py": "def scale(given): given.learning_rate *= 2"})
    assert (found["open_because"], found["assigned"], found["assigns_unknown"]) == (None, names, others)


def test_overwritten_in_post_init(read):
    found = read(
        """
        import dataclasses, transformers
        @dataclasses.dataclass
        class Base(transformers.TrainingArguments):
            def __post_init__(self):
                self.bf16 = True
                super().__post_init__()
        class Mine(Base):
            def __post_init__(self):
                super().__post_init__()
                self.pick()
            def pick(self):
                self.optim = "sgd"
        transformers.HfArgumentParser(Mine).parse_args_into_dataclasses()
        """
    )
    assert found["assigned"] == ["bf16", "optim"]


@pytest.mark.parametrize(
    ("code", "when"),
    [
        ("trainer.train()", "unconditional"),
        ("if elsewhere.resume: trainer.train(True)\nelse: trainer.train()", "unconditional"),
        ("if args.do_train: trainer.train()", "do_train"),
        ("def fit():\n  if not args.do_train: return\n  trainer.train()\nfit()", "do_train"),
        ("if args.do_train and elsewhere.x: trainer.train()", "unknown"),
        ("if not args.do_train: trainer.train()", "unknown"),
        ("if args.do_train: trainer.train()\nelif elsewhere.x: trainer.train()", "unknown"),
        ("if elsewhere.x: sys.exit()\ntrainer.train()", "unknown"),
        ("elsewhere.model.train()", "unknown"),
    ],
)
def test_when_the_trainer_trains(read, code, when):
    mine = "import transformers\nclass Mine(transformers.Trainer): pass"
    found = read(
        {"train.py": f"{PARSED}from mine import Mine\ntrainer = Mine(args=args)\n{code}", "mine.py": mine}
    )
    assert (found["trains_with"], found["calls_train"]) == (["transformers"], when)
