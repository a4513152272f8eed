"""Train a tiny Llama with the real Trainer, from the files and flags that trainconf writes."""

import json
from pathlib import Path

from support.ranks import environment, launch

SCRIPT = Path(__file__).with_name("trainer_ranks.py")
QUIET = ["--logging_steps", "1", "--save_strategy", "no", "--report_to", "none", "--disable_tqdm", "true"]


def tiny_llama(folder):
    """Save a model with random weights, and return its folder."""
    import transformers

    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=64, **sizes)).save_pretrained(folder)
    return folder


def flags_of(arguments):
    return [word for name, value in arguments.items() for word in (f"--{name}", str(value))]


def train_each(commands, folder):
    """Run named commands of `accelerate launch` on two ranks, and return what each run saw."""
    whole = [
        [*map(str, words), *QUIET, "--output_dir", str(folder / name)] for name, words in commands.items()
    ]
    (folder / "commands.json").write_text(json.dumps(whole))
    variables = environment(MODEL=str(tiny_llama(folder / "model")), HF_HUB_OFFLINE="1")
    launch(SCRIPT, folder / "commands.json", env=variables, cwd=folder)
    return {name: json.loads((folder / name / "seen.json").read_text()) for name in commands}
