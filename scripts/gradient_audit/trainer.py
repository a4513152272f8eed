"""One step of a release's Trainer on two ranks, compared with the mean gradient of the whole batch."""

import importlib
import itertools
import json
import os
import sys
import tempfile
import types
import zipfile
from pathlib import Path
from typing import Any

import torch
from generate import fetch
from torch import Tensor, nn

from gradient_audit.ranks import Outcome, Ranks

FILE = Path(__file__).resolve().parents[2] / "tests/advisories/trainer.json"

_MICRO_BATCH, _RANKS, _TOKENS, _NO_LABEL = 2, 2, 4, -100
# The last release that Transformers 4 can import.
_OLD_HUB = "0.36.0"


class _OwnLoss(nn.Module):
    """A model that returns the mean loss of its micro batch."""

    def __init__(self) -> None:
        super().__init__()
        torch.default_generator.manual_seed(0)
        self.logits = nn.Embedding(8, 8)
        # Without it the Trainer's group of undecayed weights is empty, which newer torch's scheduler refuses.
        self.bias = nn.Parameter(torch.zeros(8))

    def loss(self, input_ids: Tensor, labels: Tensor, tokens: Any = None) -> dict[str, Tensor]:
        logits = self.logits(input_ids) + self.bias
        total = nn.functional.cross_entropy(logits.transpose(1, 2), labels, reduction="sum")
        return {"loss": total / (tokens or labels.ne(_NO_LABEL).sum())}

    def forward(self, input_ids: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return self.loss(input_ids, labels)


class _TokenLoss(_OwnLoss):
    """A model that divides by the tokens of the whole step if it is told them, as language models do."""

    def forward(self, input_ids: Tensor, labels: Tensor, **loss_kwargs: Any) -> dict[str, Tensor]:
        return self.loss(input_ids, labels, loss_kwargs.get("num_items_in_batch"))


def _step(run: tuple[str, int, str]) -> Outcome:
    strategy, accumulation, loss = run
    state, transformers = sys.modules["accelerate.state"], sys.modules["transformers"]
    state.AcceleratorState._reset_state(True)
    state.GradientState._reset_state()
    for name in [name for name in os.environ if name.startswith("ACCELERATE_")]:
        del os.environ[name]
    model = _TokenLoss() if loss == "tokens" else _OwnLoss()
    inputs, labels = torch.randint(8, (2, _MICRO_BATCH * _RANKS * accumulation, _TOKENS))
    labels[:, 0] = _NO_LABEL  # which some releases leave out of their count
    start = model.logits.weight.detach().clone()
    (true,) = torch.autograd.grad(model(inputs, labels)["loss"], [model.logits.weight])
    config = {
        **dict.fromkeys(["train_micro_batch_size_per_gpu", "gradient_accumulation_steps"], "auto"),
        "zero_optimization": {"stage": 1, "reduce_bucket_size": 1000, "allgather_bucket_size": 1000},
        "zero_allow_untested_optimizer": True,
        "gradient_clipping": 0,
    }
    arguments = transformers.TrainingArguments(
        output_dir=".",
        use_cpu=True,
        ddp_backend="gloo",
        deepspeed=config if strategy == "deepspeed" else None,
        per_device_train_batch_size=_MICRO_BATCH,
        gradient_accumulation_steps=accumulation,
        max_steps=1,
        optim="sgd",
        learning_rate=1.0,
        max_grad_norm=0,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        ddp_find_unused_parameters=False,
    )
    samples = [{"input_ids": one, "labels": other} for one, other in zip(inputs, labels, strict=True)]
    transformers.Trainer(model=model, args=arguments, train_dataset=samples).train()
    taken = start - model.logits.weight.detach()
    size = float(taken.norm() / true.norm())
    return {"size": round(size, 2) if torch.allclose(taken, size * true, atol=1e-5) else "astray"}


def _import(release: str, folder: str) -> None:
    is_old = fetch.number(release) < (5,)
    for package, pin in {
        "transformers": release,
        **({"huggingface-hub": _OLD_HUB} if is_old else {}),
    }.items():
        zipfile.ZipFile(fetch.archive(package, pin)).extractall(folder)
    sys.path.insert(0, folder)
    for name in [
        name for name in sys.modules if name.partition(".")[0] in ("transformers", "huggingface_hub")
    ]:
        del sys.modules[name]
    # No tokenizer, adapter or tracker is used, so the releases that are installed of those need not suit.
    check = types.ModuleType("transformers.dependency_versions_check")
    vars(check)["dep_version_check"] = lambda *_: None
    absent: dict[str, Any] = dict.fromkeys(["peft", "optuna", "datasets", "torchvision", "kernels"])
    sys.modules.update(absent, **{check.__name__: check})
    importlib.import_module("transformers.trainer")


def audit(ranks: Ranks, release: str) -> None:
    """Record, for each run, the size of the Trainer's step as a share of the true one.

    A step that points elsewhere is `astray`. DeepSpeed and Accelerate are the installed releases.
    """
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        _import(release, folder)
        for run in itertools.product(["ddp", "deepspeed"], [1, 4], ["tokens", "own"]):
            outcome = ranks.call(_RANKS, _step, run)[0]
            print(release, *run, outcome, file=sys.stderr)
            found[" ".join(map(str, run))] = outcome.get("size", "raises")
    record = (json.loads(FILE.read_text()) if FILE.exists() else {}) | {release: found}
    lines = [f' "{name}": {json.dumps(record[name])}' for name in sorted(record, key=fetch.number)]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
