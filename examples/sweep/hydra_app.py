"""A Hydra app that sweeps a section of its own config, and writes a file for each run.

python hydra_app.py lr=3e-4 'axes.stage=[1,2,3]'
"""

import hydra
from omegaconf import DictConfig

import trainconf as tc


@hydra.main(config_path=".", config_name="hydra_app", version_base=None)
def main(cfg: DictConfig) -> None:
    axes = {
        "zero_optimization.stage": cfg.axes.stage,
        "train_micro_batch_size_per_gpu": cfg.axes.micro_batch,
        "world_size": cfg.axes.world_size,
    }
    runs = tc.Sweep(cfg.deepspeed, axes, deepspeed="0.20.3").runs()
    print(f"{len(runs)} runs of {len(runs.sweep)} points, in {runs.write_configs(cfg.out)}")


if __name__ == "__main__":
    main()
