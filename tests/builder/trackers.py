"""Logs two configs with each function to real W&B and MLflow runs, and writes what the runs hold."""

import json
import os
import warnings
from pathlib import Path

import mlflow
import wandb
from omegaconf import OmegaConf

import trainconf
from trainconf.compat import foundry


def native(config):
    trainconf.log_config(config, wandb=True, mlflow=True)


def experiment(lr):
    return OmegaConf.create(
        {
            "loggers": {"wandb": {}, "mlflow": {}},
            "seed": 7,
            "optim": {"lr": lr, "seed": "${seed}"},
            "hub": {"token": "do-not-store-this"},
            "odd": {"a@b": 1, "a_b": 2, "../up": 3, "long": "x" * 7000},
        }
    )


outcomes = {}
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always", trainconf.ConfigWarning)
    native(experiment(0.1))
    foundry.log_config(experiment(0.1))
outcomes["without runs"] = [str(w.message) for w in caught if w.category is trainconf.ConfigWarning]

mlflow.set_tracking_uri(f"sqlite:///{Path.cwd() / 'mlflow.db'}")
for name, log in {"native": native, "drop-in": foundry.log_config}.items():
    with wandb.init(mode="offline") as wandb_run, mlflow.start_run() as mlflow_run:
        log(experiment(0.1))
        log(experiment(0.2))
        stored = mlflow.get_run(mlflow_run.info.run_id).data
        tags = {key: value for key, value in stored.tags.items() if not key.startswith("mlflow.")}
        outcomes[name] = {"wandb": wandb_run.config.as_dict(), "params": stored.params, "tags": tags}
with mlflow.start_run() as mlflow_run:
    trainconf.log_config({"max_grad_norm": 1}, mlflow=True, prefix="ds")
    mlflow.log_params({"max_grad_norm": 1.0})
    outcomes["prefixed"] = mlflow.get_run(mlflow_run.info.run_id).data.params

os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
mlflow.set_tracking_uri((Path.cwd() / "mlruns").as_uri())
with mlflow.start_run() as mlflow_run:
    for _ in range(2):
        trainconf.log_config({"a": 1, "a/b": 2, "c/d": 3, "c": 4}, mlflow=True)
    outcomes["file store"] = mlflow.get_run(mlflow_run.info.run_id).data.params
Path("outcomes.json").write_text(json.dumps(outcomes))
