"""Runs on each rank: trains a small model from each saved config, and writes what the engine did."""

import json
import sys
import traceback
from datetime import timedelta
from pathlib import Path

import deepspeed
import torch
import torch.distributed as dist
from deepspeed.accelerator import get_accelerator


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 4))

    def forward(self, x, labels):
        output = self.layers(x)
        self.output_dtype = str(output.dtype)
        return {"loss": torch.nn.functional.mse_loss(output.float(), labels)}


def data():
    draw = torch.Generator().manual_seed(dist.get_rank())
    return torch.randn(4, 16, generator=draw), torch.randn(4, 4, generator=draw)


def with_deepspeed(path, training):
    model, config = Model(), json.loads(path.read_text())
    own = training and "optimizer" not in config
    engine, *_ = deepspeed.initialize(
        model=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=0.2) if own else None,
        model_parameters=list(model.parameters()) if training and not own else None,
        config=str(path),
    )
    try:
        x, labels = data()
        if not config["fp16"].get("auto_cast"):
            x = x.to(next(model.parameters()).dtype)
        if not training:
            with torch.no_grad():
                return {"losses": [engine(x, labels)["loss"].item()], "output": model.output_dtype}
        losses, rates = [], []
        for _ in range(6 * engine.gradient_accumulation_steps()):
            loss = engine(x, labels)["loss"]
            engine.backward(loss)
            engine.step()
            losses.append(loss.item())
            rates.append(engine.get_lr()[0])
        saved = (
            engine.save_16bit_model(path.with_suffix("")) if engine.zero_optimization_stage() == 3 else None
        )
        return describe(engine, model) | {"losses": losses, "rates": rates, "saved": saved}
    finally:
        engine.destroy()


def with_trainer(path):
    from transformers import Trainer, TrainingArguments

    arguments = TrainingArguments(
        output_dir=path.with_suffix(""),
        deepspeed=str(path),
        use_cpu=True,
        bf16=True,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        max_grad_norm=0.5,
        learning_rate=2e-2,
        max_steps=6,
        warmup_steps=2,
        logging_steps=1,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    model = Model()
    rows = [{"x": x, "labels": labels} for x, labels in zip(*data(), strict=True)] * 2
    trainer = Trainer(model=model, args=arguments, train_dataset=rows)
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return describe(trainer.model_wrapped, model) | {"losses": losses}


def describe(engine, model):
    optimizer = engine.basic_optimizer
    return {
        "output": model.output_dtype,
        "stage": engine.zero_optimization_stage(),
        "global_batch": engine.train_batch_size(),
        "clipping": engine.gradient_clipping(),
        "accumulation_dtype": str(engine.get_data_types()[1]),
        "engine": type(engine).__name__,
        "optimizer": type(optimizer).__name__,
        "decoupled_decay": getattr(optimizer, "adam_w_mode", None),
        "offload": [bool(engine.zero_cpu_offload()), engine.zero_offload_param() is not None],
        "skipped": engine.skipped_steps,
    }


if __name__ == "__main__":
    # The shared-memory op would need a minute of compiling. torch computes in fp16 on any CPU, but DeepSpeed
    # asks for hardware support.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    get_accelerator().is_fp16_supported = lambda: True
    deepspeed.init_distributed("gloo", timeout=timedelta(seconds=400))
    folder, outcomes = Path(sys.argv[1]), {}
    for name, file in json.loads((folder / "cases.json").read_text()).items():
        try:
            if name == "trainer":
                outcomes[name] = with_trainer(Path(file))
            else:
                outcomes[name] = with_deepspeed(Path(file), training=not name.startswith("eval"))
        except Exception:
            outcomes[name] = {"error": traceback.format_exc()}
    (folder / f"{dist.get_rank()}.json").write_text(json.dumps(outcomes))
    dist.barrier()
    dist.destroy_process_group()
