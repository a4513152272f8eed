"""`check` gives an error exactly where the real releases, installed together, raise."""

import json
import sys
from importlib import metadata
from pathlib import Path

import pytest
from releases import folder, installed_apart

import trainconf as tc
from support import ranks

HERE = Path(__file__).parent
FLAGS = ["--output_dir=out", "--max_steps=2", "--report_to=none", "--use_cpu=true", "--save_strategy=no"]
OLD = "trainer transformers==4.37.2 tokenizers==0.15.2 huggingface-hub==0.26.5"
NEWER = "trainer transformers==4.46.3 tokenizers==0.20.3 huggingface-hub==0.26.5"
# A program with the releases that take the place of the installed ones, and a word of what it raises.
TRIALS = {
    f"{OLD} accelerate==0.34.2": None,
    f"{OLD} accelerate==1.2.1": "dispatch_batches",
    f"{OLD} accelerate==0.34.2 peft==0.14.0": "EncoderDecoderCache",
    f"{OLD} accelerate==0.34.2 tokenizers==0.20.3": "tokenizers",
    f"{NEWER} accelerate==0.34.2 peft==0.14.0": None,
    f"{NEWER} accelerate==0.33.0": "'train'",
    f"{NEWER} accelerate==0.34.2 --data_seed=1": "data_seed",
    "engine deepspeed==0.14.2": "elastic",
    "engine deepspeed==0.14.5": None,
}


def parts(trial):
    program, *words = trial.split()
    argv = [str(HERE / f"programs/{program}.py"), *FLAGS, *(word for word in words if word.startswith("--"))]
    return argv, dict(word.split("==") for word in words if "==" in word)


def installed(package, release):
    if package == "deepspeed":
        return folder(release)
    return installed_apart(f"alone-{package}-{release}", [f"{package}=={release}"])


@pytest.fixture(scope="module")
def raised(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("trials")
    trials = [
        {
            "argv": argv,
            "folders": [str(installed(*pin)) for pin in pins.items()],
            "absent": sorted({"peft", "deepspeed", "transformers", "wandb", "mlflow"} - set(pins)),
        }
        for argv, pins in map(parts, TRIALS)
    ]
    (scratch / "trials.json").write_text(json.dumps(trials))
    done = ranks.run([sys.executable, HERE / "run_trials.py"], cwd=scratch, timeout=900)
    assert done.returncode == 0, done.stdout[-4000:]
    return dict(zip(TRIALS, json.loads((scratch / "raised.json").read_text()), strict=True))


@pytest.mark.parametrize(("trial", "word"), TRIALS.items())
def test_a_conflict_is_an_error_if_the_run_raises(trial, word, raised, tmp_path):
    assert word in str(raised[trial]) if word else raised[trial] is None, raised[trial]
    argv, pins = parts(trial)
    script = tmp_path / "train.sh"
    script.write_text(" ".join(["deepspeed" if "deepspeed" in pins else "python", *argv]))
    others = {name: metadata.version(name) for name in ("torch", "numpy", "pydantic", "safetensors")}
    findings = tc.check(script, cwd=HERE / "programs", versions=others | pins).findings
    errors = [each for each in findings if (each.rule, each.severity) == ("release-conflict", "error")]
    assert bool(errors) == bool(word), findings
