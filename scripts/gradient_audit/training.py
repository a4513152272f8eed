"""One run on one rank: DeepSpeed trains the model, plain torch trains a copy, and the two are compared."""

import copy
import functools
import hashlib
import sys
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from gradient_audit import design

STEPS = 3
# In this step of a run with `scale=overflows`, one gradient of the last rank is infinite.
OVERFLOW_STEP = 1
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class _Model(nn.Module):
    def __init__(self, dtype: torch.dtype, recomputes: bool = False) -> None:
        super().__init__()
        torch.default_generator.manual_seed(0)
        # With odd sizes, partitions need padding and a matrix lies across two ranks.
        self.first, self.second = nn.Linear(7, 17).to(dtype), nn.Linear(17, 5).to(dtype)
        self.recomputes = recomputes

    def forward(self, inputs: Tensor) -> Any:
        if self.recomputes:
            return self.second(checkpoint(self.first, inputs.requires_grad_(), use_reentrant=True).tanh())
        return self.second(self.first(inputs).tanh())


def _groups(parameters: list[Tensor]) -> list[dict[str, Any]]:
    """As the Trainer groups them: no weight decay on biases."""
    return [
        {"params": [one for one in parameters if one.ndim == 2]},
        {"params": [one for one in parameters if one.ndim == 1], "weight_decay": 0.0},
    ]


def _loss(model: Any, dtype: torch.dtype, step: int, micro: int, rank: int) -> Tensor:
    # Each micro batch has a target of its own, so that none can stand in for another.
    generator = torch.Generator().manual_seed(100 * step + 10 * micro + rank)
    inputs, target = torch.randn(32, 7, generator=generator), torch.randn(7, 5, generator=generator)
    loss: Tensor = (model(inputs.to(dtype)).float() - inputs @ target).square().mean() * 2
    return loss


def _flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([one.detach().float().flatten() for one in tensors])


def _sgd(groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    return torch.optim.SGD(groups, design.LEARNING_RATE, design.MOMENTUM, weight_decay=design.WEIGHT_DECAY)


def _torch_optimizer(kind: str, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    if kind == "sgd":
        return _sgd(groups)
    settings: dict[str, Any] = design.ADAGRAD if kind == "adagrad" else design.ADAM
    others: dict[str, type[torch.optim.Optimizer]] = {
        "adam": torch.optim.Adam,
        "adagrad": torch.optim.Adagrad,
    }
    return others.get(kind, torch.optim.AdamW)(groups, **settings)


def _muon_step(matrix: Tensor, momentum: Tensor) -> None:
    assert matrix.grad is not None
    momentum.lerp_(matrix.grad, 1 - design.MOMENTUM)
    update = matrix.grad.lerp(momentum, design.MOMENTUM)
    update /= update.norm()
    for _ in range(5):
        gram = update @ update.T
        update = 3.4445 * update + (-4.775 * gram + 2.0315 * gram @ gram) @ update
    matrix.mul_(1 - design.LEARNING_RATE * design.WEIGHT_DECAY)
    matrix.sub_(update, alpha=design.LEARNING_RATE * max(1, len(matrix) / matrix.shape[1]) ** 0.5)


@functools.cache
def _reference(name: str, empty_first_step: bool) -> tuple[float, list[Tensor]]:
    """The norm of the first gradient, and the weights after each step, in plain torch on one process."""
    run = design.parse(name)
    dtype, kind = _DTYPES[design.level(run, "precision")], design.level(run, "optimizer")
    batches = [
        (micro, rank)
        for micro in range(int(design.level(run, "accumulation")))
        for rank in range(int(design.level(run, "ranks")))
    ]
    model = _Model(dtype)
    masters = [one.detach().float().clone() for one in model.parameters()]
    momenta = {one: torch.zeros_like(one) for one in masters if kind == "muon" and one.ndim == 2}
    groups = [{"params": [one for one in masters if one.ndim == 1]}] if momenta else _groups(masters)
    optimizer = _torch_optimizer(kind, groups)
    if empty_first_step:
        for master in masters:
            master.grad = torch.zeros_like(master)
        optimizer.step()
    norms, weights = [], []
    for step in range(STEPS):
        if step != OVERFLOW_STEP or design.level(run, "scale") != "overflows":
            each = [
                torch.autograd.grad(_loss(model, dtype, step, *at), [*model.parameters()]) for at in batches
            ]
            for master, gradients in zip(masters, zip(*each, strict=True), strict=True):
                master.grad = torch.stack(gradients).float().mean(0)
            if limit := design.CLIPPING[design.level(run, "clipping")]:
                nn.utils.clip_grad_norm_(masters, limit)
            norms.append(float(_flat(one.grad for one in masters if one.grad is not None).norm()))
            optimizer.step()
            for matrix, momentum in momenta.items():
                _muon_step(matrix, momentum)
            for parameter, master in zip(model.parameters(), masters, strict=True):
                parameter.data.copy_(master)
        weights.append(_flat(model.parameters()))
    return norms[0], weights


def reference(run: design.Run, empty_first_step: bool) -> tuple[float, list[Tensor]]:
    """What plain torch gives. A process that calls this before it forks spares each rank the work."""
    matters = ("precision", "accumulation", "clipping", "optimizer", "ranks", "scale")
    return _reference(
        design.name({factor: design.level(run, factor) for factor in matters}), empty_first_step
    )


def _weights(model: nn.Module, is_transposed: bool) -> Tensor:
    """The model's weights. Stage 3's own gathering would disturb its record of the order of use."""
    whole = []
    for parameter in model.parameters():
        if (shard := getattr(parameter, "ds_tensor", None)) is None:
            whole.append(parameter.data)
            continue
        shards = [torch.empty(shard.shape) for _ in range(torch.distributed.get_world_size())]
        torch.distributed.all_gather(shards, shard.float())
        stored = torch.cat(shards)[: vars(parameter)["ds_numel"]].view(vars(parameter)["ds_shape"])
        whole.append(stored.t() if is_transposed else stored)
    return _flat(whole)


def _watch_gradients(optimizer: Any) -> list[Tensor]:
    """A list that receives the gradients which DeepSpeed hands to the optimizer that it wraps."""
    seen: list[Tensor] = []
    real_step = optimizer.step

    def step(*arguments: Any, **keywords: Any) -> Any:
        parameters = [one for group in optimizer.param_groups for one in group["params"]]
        scale = keywords.get("grad_scale", 1.0)  # which CPU Adam applies itself
        seen.extend(one.grad.float().flatten() * scale for one in parameters if one.grad is not None)
        return real_step(*arguments, **keywords)

    optimizer.step = step
    return seen


def _whole_norm(seen: list[Tensor], size: int) -> float:
    squares = torch.tensor([sum(float(one.square().sum()) for one in seen), sum(map(len, seen))])
    torch.distributed.all_reduce(squares)
    # Without partitions every rank has seen the whole gradient.
    copies = max(1, round(float(squares[1]) / size))
    return float((squares[0] / copies).sqrt())


def _as_the_trainer_does(engine: Any, divided_loss: Tensor, is_last: bool) -> None:
    """The Trainer divides the loss itself, and Accelerate tells the engine where a batch ends."""
    engine.set_gradient_accumulation_boundary(is_last)
    engine.backward(divided_loss, scale_wrt_gas=False)
    if is_last:
        engine.step()


def _train(
    config: dict[str, Any], dtype: torch.dtype, run: design.Run, steps: int = STEPS
) -> tuple[float, list[Tensor], bool]:
    """As `_reference`, under DeepSpeed; and whether it took a step with empty gradients as it started."""
    model, rank = _Model(dtype, "checkpointing" in run), torch.distributed.get_rank()
    # An earlier run may have left this on.
    if autocast := sys.modules.get("deepspeed.runtime.torch_autocast"):
        vars(autocast)["TORCH_AUTOCAST_INITIALIZED"] = False
    # A fetch by all-reduce may add up unwritten memory. This fills that with NaN, so the verdict is no luck.
    torch.use_deterministic_algorithms("fetch" in run, warn_only=True)
    parameters: list[Any] = list(model.parameters())
    kind = config.get("optimizer", {}).get("type")
    for parameter in parameters:
        parameter.use_muon = kind == "Muon" and parameter.ndim == 2
    engine, *_ = sys.modules["deepspeed"].initialize(
        model=model,
        model_parameters=parameters if kind == "Muon" else _groups(parameters),
        optimizer=None if kind else _sgd(_groups(parameters)),
        config=copy.deepcopy(config),
    )
    # Old releases allocate the optimizer's state in this way, which shifts Adam's count of steps by one.
    empty_first_step = kind not in ("Muon", "Adagrad") and any(engine.basic_optimizer.state.values())
    seen = _watch_gradients(engine.basic_optimizer)
    weights: list[Tensor] = []
    if run.get("scale") == "overflows" and rank == torch.distributed.get_world_size() - 1:
        parameters[0].register_hook(lambda grad: _overflowed(grad) if len(weights) == OVERFLOW_STEP else grad)
    for step in range(steps):
        for micro in range(count := engine.gradient_accumulation_steps()):
            loss = _loss(engine, dtype, step, micro, rank)
            if "loop" in run:
                _as_the_trainer_does(engine, loss / count, micro == count - 1)
            else:
                engine.backward(loss)
                engine.step()
        weights.append(_weights(model, is_transposed=run.get("feature") == "zenflow"))
        if step == 0:
            norm = _whole_norm(seen, len(weights[0]))
    return norm, weights, empty_first_step


def _overflowed(gradient: Tensor) -> Tensor:
    spoilt = gradient.clone()
    spoilt[0, 0] = torch.inf
    return spoilt


def compare(run: design.Run) -> dict[str, float]:
    """DeepSpeed's first gradient as a share of torch's, and the worst relative error of the steps' sum."""
    dtype = _DTYPES[design.level(run, "precision")]
    norm, weights, empty_first_step = _train(design.config(run), dtype, run)
    true_norm, true_weights = reference(run, empty_first_step)
    start = _flat(_Model(dtype).parameters())
    errors = [
        (ours - true).norm() / (true - start).norm() for ours, true in zip(weights, true_weights, strict=True)
    ]
    # ZeRO hands Muon the finished update, builds Adagrad anew, and gives partial offload a second optimizer.
    is_unseen = run.get("optimizer") in ("muon", "adagrad") or run.get("feature") == "partial_offload"
    gradient = 1.0 if is_unseen else norm / true_norm
    return {"gradient": gradient, "update_error": float(torch.stack(errors).max())}


def digest(config: dict[str, Any]) -> dict[str, str]:
    """A hash of the weights after each step under any config."""
    precision = next((name for name in ("bf16", "fp16") if config.get(name, {}).get("enabled")), "fp32")
    # The first steps overflow at fp16's usual scale.
    _, weights, _ = _train(config, _DTYPES[precision], {}, steps=6)
    return {"weights": hashlib.sha256(_flat(weights).numpy().tobytes()).hexdigest()[:16]}
