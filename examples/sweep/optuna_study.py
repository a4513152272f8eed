"""Search a sweep with Optuna. Every trial is a valid run that has not been tried, and trains with train.py.

python optuna_study.py --trials 8
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import optuna

import trainconf as tc
from trainconf.optuna import RunSampler

HERE = Path(__file__).resolve().parent


def train(run: tc.Run) -> float:
    with tempfile.TemporaryDirectory() as folder:
        config, result = tc.save(run.config, folder), Path(folder, "result.json")
        launch = [sys.executable, "-m", "torch.distributed.run", f"--nproc_per_node={run.world_size}"]
        launch += ["--standalone", "--local_addr=127.0.0.1", str(HERE / "train.py")]
        subprocess.run(
            [*launch, f"--deepspeed={config}", f"--seed={run.params['seed']}", f"--result={result}"],
            check=True,
        )
        return float(json.loads(result.read_text())["loss"])


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=8)
    options = parser.parse_args()

    runs = tc.Sweep.load(HERE / "sweep.yaml", where="world_size == 1").runs()
    sampler = RunSampler(runs, seed=0)
    study = optuna.create_study(sampler=sampler)
    study.optimize(lambda trial: train(sampler.suggest(trial)), n_trials=options.trials)
    best = study.best_trial
    print(f"best of {len(study.trials)}: run {best.user_attrs['run_id']}, loss {best.value:.3f}")


if __name__ == "__main__":
    main()
