"""Write Slurm job arrays for a sweep of train.py.

python slurm_jobs.py jobs && bash jobs/submit.sh
"""

import argparse
from pathlib import Path

import trainconf as tc

HERE = Path(__file__).resolve().parent


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-gpus", action="store_true", help="train on the CPU")
    options = parser.parse_args()

    axes = {
        ("zero_optimization.stage", "world_size"): [(1, 1), (2, 1), (3, 2)],
        # 3 does not divide the global batch, so half of the points never reach the queue.
        "train_micro_batch_size_per_gpu": [3, 4],
    }
    runs = tc.Sweep(HERE / "base.json", axes, deepspeed="installed", params={"seed": 1}).runs()
    result = options.folder.resolve() / "results" / "{id}.json"
    submit = runs.write_slurm(
        options.folder,
        [HERE / "train.py", "--deepspeed", "{config}", "--seed", "{params.seed}", "--result", result],
        gpus_per_node=2,
        request_gpus=not options.no_gpus,
        sbatch={"time": "0:10:00"},
    )
    print(f"{len(runs)} runs; submit them with: bash {submit}")


if __name__ == "__main__":
    main()
