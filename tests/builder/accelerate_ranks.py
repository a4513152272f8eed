"""Started by `accelerate launch`: trains a small model, and writes what Accelerate made of the files."""

import json
import os
import sys
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

with_deepspeed = os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true"
if with_deepspeed:
    import deepspeed

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would need a minute of compiling

# Without a GPU, DeepSpeed needs the backend named and DDP needs cpu=True.
gloo = InitProcessGroupKwargs(backend="gloo", timeout=timedelta(seconds=200))
accelerator = Accelerator(kwargs_handlers=[gloo], cpu=not with_deepspeed)
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 4))
computed_in = set()
model[0].register_forward_hook(lambda _module, _inputs, output: computed_in.add(str(output.dtype)))
rows = torch.utils.data.TensorDataset(torch.randn(8, 16), torch.randn(8, 4))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
model, optimizer, loader = accelerator.prepare(
    model, optimizer, torch.utils.data.DataLoader(rows, batch_size=4)
)

dtype, losses = next(model.parameters()).dtype, []
for _ in range(4):
    for x, y in loader:
        loss = torch.nn.functional.mse_loss(model(x.to(dtype)).float(), y)
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
with torch.no_grad():
    probe = model(torch.ones(1, 16, dtype=dtype)).tolist()

outcome = {
    "wrapper": type(model).__name__,
    "processes": accelerator.num_processes,
    "precision": accelerator.mixed_precision,
    "computed_in": sorted(computed_in),
    "zero3_init": with_deepspeed and accelerator.state.deepspeed_plugin.zero3_init_flag,
    "losses": losses,
    "probe": probe,
}
Path(sys.argv[1], f"{accelerator.process_index}.json").write_text(json.dumps(outcome))
torch.distributed.barrier()
torch.distributed.destroy_process_group()
